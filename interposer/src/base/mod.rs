//! What the recorder needs of the process that it lives in. Nothing here knows of OpenCL.

pub mod checked_copy;
pub mod clock;
pub mod exit;
pub mod guard;
#[cfg(not(feature = "system-heap"))]
mod heap;
pub mod helper_thread;
pub mod lead_in;
pub mod lock;
pub mod module;
pub mod quick_clock;
pub mod settings;
pub mod threads;
mod try_lock;
