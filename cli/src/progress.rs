//! A progress bar that appears only on a terminal, and only once the work has taken a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
const STEPS: f64 = 1000.0;

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
}

impl Progress {
    pub fn new(doing: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:40} {percent}% {elapsed}");
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(doing)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, started: Instant::now() }
    }

    /// `share` runs from 0 to 1.
    pub fn reached(&self, share: f64) {
        if self.bar.is_hidden() && self.started.elapsed() > PATIENCE {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position((share * STEPS) as u64);
    }
}
