//! The journal: what traced processes write, before it is packed into a trace.
//!
//! A journal is a folder. Each thread appends to a memory-mapped segment file of its own, and then
//! publishes the new length in the segment's header, so what is published survives `SIGKILL`.
//! Only the clscope that wrote a journal needs to read it.
//!
//! ```text
//! segment    = header record*
//! record     = 0 call | 1 fact:blob | 2 completion stamp*4 | 3 completion | 4 completion
//! call       = function result stack begin duration detail:blob arguments:blob count event*
//! completion = event status observed
//! blob       = length*2 byte* | offset*2+1          (the offset of an equal blob in the segment)
//! ```
//!
//! Numbers are varints. Times, stamps and events are differences from the last of their kind.

mod folder;
mod header;
mod reader;
mod record;
mod writer;

pub use folder::{Folder, SegmentName};
pub use header::{Ending, Origin};
pub use reader::SegmentReader;
pub use record::Record;
pub use writer::ThreadWriter;

/// Names the journal's folder. Without it, the interposer records nothing.
pub const FOLDER_VARIABLE: &str = "CLSCOPE_JOURNAL";
/// Holds the `N` of `--sample N`.
pub const SAMPLE_VARIABLE: &str = "CLSCOPE_SAMPLE";
/// Is `1` for `--stacks`.
pub const STACKS_VARIABLE: &str = "CLSCOPE_STACKS";
