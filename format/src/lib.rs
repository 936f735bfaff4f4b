//! What a clscope trace is: its records, and the packed file that holds them.

mod call;
pub mod codec;
mod error;
mod evidence;
mod fact;
mod id;
#[cfg(target_os = "linux")]
pub mod journal;
pub mod limits;
#[cfg(feature = "packed")]
mod packed;
pub mod privacy;
pub mod sampling;
mod text;
mod zigzag;

pub use call::*;
pub use error::{Malformed, ReadError};
pub use evidence::*;
pub use fact::*;
pub use id::{EventId, ObjectId, StackId, ThreadId};
#[cfg(feature = "packed")]
pub use packed::{
    BLOCK_COMMANDS, CallRow, CallSite, CallTable, ChunkHeader, ChunkKind, Declarations, MAGIC,
    Reader, Writer,
};
pub use text::text_from_bytes;

pub const FORMAT_VERSION: u32 = 1;
