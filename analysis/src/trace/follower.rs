//! Opens a file again and again while it is being recorded.

use std::path::Path;

use clscope_format::Reader;

use super::clock_scan::ScannedBlocks;
use super::{File, OpenError, Trace};

/// Remembers what one file's commands said about its clocks, so that each is read once.
#[derive(Default)]
pub struct Follower(ScannedBlocks);

impl Follower {
    /// The trace as `reader` finds it now. `path` only names the file in errors.
    pub fn open(&mut self, path: &Path, reader: Reader) -> Result<Trace, OpenError> {
        // A fact can come after the calls that name it, so a finished file is read afresh.
        let scanned = if reader.is_whole() { None } else { Some(&mut self.0) };
        Trace::from_files(vec![File::new(path, Ok(reader))?], None, scanned)
    }
}
