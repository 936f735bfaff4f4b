//! The derived data that `record` stores with a trace.

use std::path::Path;

use clscope_format::ChunkKind;

use super::overview;
use crate::trace::{OpenError, Trace};

/// The derived data that lets the trace at `path` open quickly, for its writer to store.
/// `progress` hears the share that is done.
pub fn attachments(
    path: &Path,
    progress: impl Fn(f32),
) -> Result<Vec<(ChunkKind, Vec<u8>)>, OpenError> {
    let trace = Trace::open(&[path])?;
    let mut attachments = vec![(ChunkKind::CLOCK_FITS, trace.encoded_clocks())];
    let overview = overview::attachment(&trace, progress)?;
    attachments.extend(overview.map(|bytes| (ChunkKind::OVERVIEW, bytes)));
    Ok(attachments)
}
