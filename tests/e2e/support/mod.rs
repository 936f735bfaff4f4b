//! The folder that a test runs in, the programs that it records, and readers of what comes out.

mod contents;
pub mod findings;
mod lab;
mod process_group;
pub mod programs;
mod streams;

pub use contents::{Contents, Enqueued};
pub use lab::{Lab, POCL, checkout, python, wait_until};
pub use streams::{assert_one_message, stderr, stdout};
