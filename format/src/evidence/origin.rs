//! Evidence of how the trace itself was made.

use serde::{Deserialize, Serialize};

/// The user asked for the process's arguments with `--keep-arguments`. Without this record, any that
/// the trace holds were stored unasked, by an older recorder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptArguments;

/// The process ran for so long between loading the recorder and its first OpenCL call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeadIn {
    pub duration_ns: u64,
    /// Of all its threads.
    pub cpu_ns: u64,
}

/// The trace was made from others by `clscope export`, so it is not the only record of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exported;
