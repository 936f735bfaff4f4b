//! Why a file cannot be read.

use std::io;

/// Bytes that passed their checksum and still make no sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// Each message completes "cannot open FILE: ".
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(io::Error),
    #[error("it is {0}, not a clscope trace; make one with `clscope record -- PROGRAM`")]
    NotATrace(&'static str),
    #[error(
        "it has trace format {0}, and this clscope reads up to format {current}; upgrade clscope",
        current = crate::FORMAT_VERSION
    )]
    NewerFormat(u32),
    #[error("{0}; copy the trace again from where it was recorded, or record it again")]
    Damaged(&'static str),
    #[error("its content makes no sense ({0}); record it again")]
    Malformed(Malformed),
    #[error("it holds another part of a process that an earlier trace holds too; give one of them")]
    SameProcess,
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Malformed> for ReadError {
    fn from(error: Malformed) -> Self {
        Self::Malformed(error)
    }
}
