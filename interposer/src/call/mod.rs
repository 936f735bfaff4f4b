//! The recorder's state, from the whole process down to one call.

mod active;
mod counted;
mod draw;
mod fingerprints;
mod first_objects;
mod pacing;
mod process;
mod thread;
mod watch;

pub use active::{ActiveCall, with_status};
pub use counted::CountedCall;
pub use fingerprints::position;
pub use process::{Process, retire};
pub use thread::Thread;
pub use watch::PendingWrite;
