//! What the encoder and the decoder of a segment's records agree on.

use crate::{Call, Completion, EncodedEvidence, Fact, ThreadId};

pub(super) const CALL: u64 = 0;
pub(super) const FACT: u64 = 1;
pub(super) const STAMPS_READ: u64 = 2;
pub(super) const STAMPS_REFUSED: u64 = 3;
pub(super) const STAMPS_UNTOUCHED: u64 = 4;
pub(super) const REPEAT: u64 = 5;
pub(super) const NEXT: u64 = 6;
pub(super) const EVIDENCE: u64 = 7;
pub(super) const THREAD: u64 = 8;
/// With any of the flags below added.
pub(super) const LAUNCH: u64 = 16;
pub(super) const IS_SKIPPED: u64 = 1;
pub(super) const HAS_SIZES: u64 = 2;
pub(super) const HAS_BINDINGS: u64 = 4;
pub(super) const HAS_EVENTS: u64 = 8;
/// Its first numbers have fixed widths, and it has no stack.
pub(super) const IS_SHORT: u64 = 32;
pub(super) const LAST_LAUNCH: u64 = LAUNCH + 15;
pub(super) const SHORT_LAUNCH: u64 = LAUNCH + IS_SHORT;
pub(super) const LAST_SHORT_LAUNCH: u64 = LAST_LAUNCH + IS_SHORT;

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Call(Call<'a>),
    Completion(Completion),
    Fact(Fact),
    Evidence(EncodedEvidence<'a>),
    /// The records after this are of another thread than the segment is named after.
    Thread {
        id: ThreadId,
        first_command: u64,
    },
}

/// What the next differences count from.
#[derive(Default)]
pub(super) struct Previous {
    pub host_ns: u64,
    pub stamps: [u64; 4],
    pub event: u64,
}
