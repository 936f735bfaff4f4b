//! The derived data that `record` stores with a trace.

use std::path::Path;

use clscope_format::ChunkKind;

use super::overview;
use crate::trace::{OpenError, Trace};

/// A smaller trace loads faster than a window opens, and needs no stored overview.
const MIN_STORED_CALLS: u64 = 200_000;
/// Keeps a stored overview far below the limit on a chunk's size.
const MAX_STORED_LANES: usize = 2_000;

/// The derived data that lets the trace at `path` open quickly, for its writer to store.
/// `progress` hears the share that is done.
pub fn attachments(
    path: &Path,
    progress: impl Fn(f32),
) -> Result<Vec<(ChunkKind, Vec<u8>)>, OpenError> {
    let trace = Trace::open(&[path])?;
    let mut attachments = vec![(ChunkKind::CLOCK_FITS, trace.encoded_clocks())];
    let lanes = trace.catalog.threads.len() + trace.catalog.queues.len();
    let go_on = |done| {
        progress(done);
        true
    };
    if trace.calls_in(trace.span()) >= MIN_STORED_CALLS
        && lanes <= MAX_STORED_LANES
        && let Some(overview) = overview::compute(&trace, trace.span(), go_on)?
    {
        attachments.push((ChunkKind::OVERVIEW, overview::encode(&overview)));
    }
    Ok(attachments)
}
