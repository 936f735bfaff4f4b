//! Shows how far long work has come, once it has taken a while: as a bar on a terminal, and where
//! that is asked for, as a line now and then in a log.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use clscope_analysis::units::printable;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::message::say;

const BAR_DELAY: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);
/// Each line in a log takes twice as long to come as the one before.
const FIRST_LINE_DELAY: Duration = Duration::from_secs(3);
const STEPS: f64 = 1000.0;
const BAR: &str = "{msg} {bar:30} {percent}% {elapsed}";

pub struct Progress {
    bar: ProgressBar,
    /// Shows the progress until the sender goes, however seldom the work reports.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

type Painter = fn(&ProgressBar, &Receiver<()>);

impl Progress {
    /// For work that tells [`Self::reached`] how far it has come.
    pub fn new(doing: &str) -> Self {
        Self::start(doing, BAR, None)
    }

    /// For work that cannot tell.
    pub fn spinner(doing: &str) -> Self {
        Self::start(doing, "{msg} {spinner} {elapsed}", None)
    }

    /// For the work that follows a recorded program, whose end it would otherwise seem to delay for
    /// no reason. With `is_quiet`, a log gets no lines.
    pub fn after_recording(doing: &str, is_quiet: bool) -> Self {
        let doing = format!("{doing} (Ctrl-C keeps it)");
        Self::start(&doing, &format!("clscope: {BAR}"), (!is_quiet).then_some(write_lines))
    }

    fn start(doing: &str, template: &str, in_log: Option<Painter>) -> Self {
        let style = ProgressStyle::with_template(template);
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(printable(doing).into_owned());
        let paint = if io::stderr().is_terminal() { Some(draw_bar as Painter) } else { in_log };
        let painter = paint.and_then(|paint| {
            let ((working, done), shown) = (mpsc::channel(), bar.clone());
            Some((working, thread::Builder::new().spawn(move || paint(&shown, &done)).ok()?))
        });
        Self { bar, painter }
    }

    /// `share` runs from 0 to 1.
    pub fn reached(&self, share: f64) {
        self.bar.set_position((share * STEPS) as u64);
    }
}

fn goes_on(done: &Receiver<()>, time: Duration) -> bool {
    done.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
}

fn draw_bar(bar: &ProgressBar, done: &Receiver<()>) {
    if goes_on(done, BAR_DELAY) {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while goes_on(done, TICK) {
            bar.tick();
        }
        bar.finish_and_clear();
    }
}

fn write_lines(bar: &ProgressBar, done: &Receiver<()>) {
    let mut delay = FIRST_LINE_DELAY;
    while goes_on(done, delay) {
        let percent = 100.0 * bar.position() as f64 / STEPS;
        say(format_args!("{}: {percent:.0}% after {} s", bar.message(), bar.elapsed().as_secs()));
        delay *= 2;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        // The line must be clear before anything else is printed.
        if let Some((working, thread)) = self.painter.take() {
            drop(working);
            let _ = thread.join();
        }
    }
}
