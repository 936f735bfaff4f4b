//! What the tests of recording share.

mod contents;
mod lab;
pub mod programs;

pub use contents::{Contents, Enqueued};
pub use lab::{Lab, POCL, wait_until};
