//! A progress bar that appears only on a terminal, and only once the work has taken a while.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);
const STEPS: f64 = 1000.0;

pub struct Progress {
    bar: ProgressBar,
    /// Draws the bar until the sender goes, however seldom the work reports.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// For work that tells [`Self::reached`] how far it has come.
    pub fn new(doing: &'static str) -> Self {
        Self::styled(doing, "{msg} {bar:40} {percent}% {elapsed}")
    }

    /// For work that cannot tell.
    pub fn spinner(doing: &'static str) -> Self {
        Self::styled(doing, "{msg} {spinner} {elapsed}")
    }

    fn styled(doing: &'static str, template: &str) -> Self {
        let style = ProgressStyle::with_template(template);
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(doing);
        let ((working, done), shown) = (mpsc::channel(), bar.clone());
        let paint = move || {
            let goes_on = |time| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on(PATIENCE) {
                shown.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(TICK) {
                    shown.tick();
                }
                shown.finish_and_clear();
            }
        };
        let thread = io::stderr().is_terminal().then(|| thread::Builder::new().spawn(paint).ok());
        Self { bar, painter: thread.flatten().map(|thread| (working, thread)) }
    }

    /// `share` runs from 0 to 1.
    pub fn reached(&self, share: f64) {
        self.bar.set_position((share * STEPS) as u64);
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
