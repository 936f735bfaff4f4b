//! What clscope says on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use clscope_analysis::units::printable;

/// One line in one write, since a traced program may share the stream. Paths and logs in `message`
/// cannot steer the terminal.
pub fn say(message: impl Display) {
    let line = format!("clscope: {}\n", printable(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}
