//! Evidence of how the trace itself was made.

use serde::{Deserialize, Serialize};

/// The user asked for the process's arguments with `--keep-arguments`. Without this record, any that
/// the trace holds were stored unasked, by an older recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptArguments;

/// The trace was made from others by `clscope export`, so it is not the only record of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exported;
