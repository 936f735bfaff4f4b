//! The library inside a traced program.
//!
//! A call arrives through [`entry`], and runs its hook in [`hooks`]. The hook forwards it to the
//! driver, keeps the tables in [`objects`] current, and writes to the thread's [`journal`].
//! [`timing`] reads each command's timestamps once it has ended.
//!
//! One rule keeps the program safe: **no lock of ours is held while the driver runs, and we do not
//! call the driver from inside its own callback.** Drivers call back while they hold their locks,
//! and from inside any call, so breaking either half is a deadlock on some driver. Every call of
//! our own needs a [`driver::Permit`], which upholds the second half and asserts the first.

#![cfg(target_os = "linux")]

// Each module uses only those above it.
mod base;

mod driver;

mod journal;

mod stacks;

mod host;

mod timing;

mod objects;

mod contents;

mod call;

mod describe;

mod hooks;

mod entry;
