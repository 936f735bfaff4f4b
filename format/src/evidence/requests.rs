//! What the interposer asks of the packer. These pass through the journal, and reach no trace.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Kernel;

/// Stands for a [`crate::Fact::Kernel`], which the packer completes from the program's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewKernel {
    /// It has parameters only where the driver describes them.
    pub fact: Kernel,
    /// Its number among the journal's sources.
    pub source: Option<u64>,
    pub parameter_count: Option<u32>,
    /// No device still has an earlier build, with other options.
    pub is_built_alike: bool,
}

/// The thread that wrote this is to be sampled from now on, or no longer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SamplingRequest {
    pub is_wanted: bool,
    pub os_id: u32,
    /// The address of a `u64` that holds when the thread's present OpenCL call began, and 0 between
    /// calls.
    pub call_begin_address: u64,
    pub interposer: Range<u64>,
    pub python: Option<(PythonInterpreter, PythonThread)>,
}

/// Addresses in a process that has loaded CPython.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonInterpreter {
    /// 12 for 3.12.
    pub minor_version: u8,
    /// Of `_PyRuntime`.
    pub runtime: u64,
    /// Of `PyCode_Type`.
    pub code_type: u64,
    /// Of the executable or library that it is in.
    pub module: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonThread {
    /// The address of its `PyThreadState`.
    pub state: u64,
    /// Tells whether that is still this thread's.
    pub pthread: u64,
}
