//! Exit statuses, and how an error becomes one.

use std::io::{self, Write};
use std::process::ExitCode;

/// A `--fail-*` check tripped.
const CHECK_FAILED: u8 = 1;
/// Bad usage, or an input that cannot be read.
const BAD_INPUT: u8 = 2;

/// Prints `error` as one message and returns the status to exit with.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    // `clscope summary | head` has done its job.
    if io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "clscope: {error:#}");
    ExitCode::from(BAD_INPUT)
}

/// Says why a check tripped, and returns the status to exit with.
pub fn check_failed(reason: &str) -> ExitCode {
    let _ = writeln!(io::stderr(), "clscope: {reason}");
    ExitCode::from(CHECK_FAILED)
}
