//! Exit statuses, and how an error becomes one.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use crate::message::say;

/// A `--fail-*` check tripped.
const CHECK_FAILED: u8 = 1;
/// Bad usage, or an input that cannot be read.
pub const BAD_INPUT: u8 = 2;
/// `record` leaves the lower statuses to the program, and takes these three from `env`.
pub const RECORDER_FAILED: u8 = 125;
pub const CANNOT_RUN: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// Prints `error` as one message and returns the status to exit with.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    // `clscope summary | head` has done its job.
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    with_message(BAD_INPUT, format_args!("{error:#}"))
}

/// Says why a check tripped, and returns the status to exit with.
pub fn check_failed(reason: &str) -> ExitCode {
    with_message(CHECK_FAILED, reason)
}

pub fn with_message(status: u8, message: impl Display) -> ExitCode {
    say(message);
    ExitCode::from(status)
}
