//! Writes the records of one process, each thread to files of its own.

mod folds;
mod polls;
mod repeats;
mod session;
mod window;
mod writer;

pub use folds::{Folds, Turn};
pub use polls::PollRun;
pub use repeats::{Key, Repeats};
pub use session::Session;
pub use window::Window;
pub use writer::Journal;
