//! The library inside a traced program.
//!
//! A call arrives through [`entry`], and runs its hook in [`hooks`]. The hook forwards it to the
//! driver, keeps the tables in [`objects`] current, and writes to the thread's journal. [`timing`]
//! reads each command's timestamps once it has ended.

#![cfg(target_os = "linux")]

mod api;
mod call;
mod declaration;
mod driver;
mod enqueue;
mod entry;
mod hooks;
mod lock;
mod objects;
mod repeats;
mod session;
mod settings;
mod stacks;
mod thread;
mod timing;
