//! What a clscope trace is: its records, and the packed file that holds them.

mod call;
pub mod codec;
mod error;
mod fact;
mod id;
pub mod limits;
mod packed;
mod text;

pub use call::*;
pub use error::{Malformed, ReadError};
pub use fact::*;
pub use id::{EventId, ObjectId, StackId, ThreadId};
pub use packed::{
    BLOCK_COMMANDS, CallRow, CallSite, CallTable, ChunkHeader, ChunkKind, FORMAT_VERSION, Reader,
    Writer,
};
pub use text::text_from_bytes;
