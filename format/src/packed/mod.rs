//! The packed trace file. Integers are little-endian.
//!
//! ```text
//! file    = header chunk* [directory-chunk+ trailer]
//! header  = "\x89CLSCOPE" version:u32 crc32:u32
//! chunk   = chunk-header payload                  (see `chunk`; the payload is zstd)
//! trailer = directory-offset:u64 "CLSC-END"
//! ```
//!
//! Every chunk decodes alone. The directory repeats the chunk headers, so opening reads little.
//! Without it the reader scans, and keeps each chunk that verifies. Unknown kinds are skipped.

mod calls;
mod chunk;
mod columns;
mod completions;
mod directory;
mod evidence;
mod reader;
mod recent;
mod roles;
mod version;
mod writer;

pub use calls::{CallRow, CallSite, CallTable};
pub use chunk::{ChunkHeader, ChunkKind};
pub use reader::Reader;
pub use roles::Declarations;
pub use writer::Writer;

use crate::FORMAT_VERSION;

/// No chunk straddles a multiple of this many commands of its thread, so a command's completion is
/// found among a few chunks however late it came.
pub const BLOCK_COMMANDS: u64 = 1 << 14;

/// What every trace starts with.
pub const MAGIC: &[u8; 8] = b"\x89CLSCOPE";
const END_MAGIC: &[u8; 8] = b"CLSC-END";
const HEADER_BYTES: usize = 16;
const TRAILER_BYTES: usize = 16;

fn file_header(version: u32) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..8].copy_from_slice(MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    let checksum = crc32fast::hash(&header[..12]);
    header[12..].copy_from_slice(&checksum.to_le_bytes());
    header
}
