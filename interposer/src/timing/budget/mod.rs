//! `--budget`: times whole steps in bursts, and leaves the rest of the run quiet.
//!
//! Each thread's [`Meter`] counts its calls and commands, and picks the rare commands that are timed
//! even in a quiet stretch. Every so often it hands its counts to the process's [`Pacer`], which
//! keeps two accounts. Time that passes pays in; timing and deep evidence draw out. A burst lasts
//! until it holds whole steps and its account is empty, so where timing is cheap, it never ends.

mod cost;
mod meter;
mod overhead;
mod pacer;
mod schedule;
#[cfg(test)]
mod tests;

pub use cost::{NVIDIA, OTHER_GPUS, stamping_ns};
pub use meter::{CommandKind, KindIndex, Meter, size_class};
pub use pacer::Pacer;
