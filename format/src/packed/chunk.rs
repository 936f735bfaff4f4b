//! The 68-byte header in front of every chunk.
//!
//! ```text
//! "CHNK" kind:u32 process:u32 thread:u32 rows:u32 commands:u32 stored_bytes:u32 raw_bytes:u32
//! payload_crc32:u32 first_command:u64 first_ns:u64 last_ns:u64 reserved:u32 header_crc32:u32
//! ```

use crate::ThreadId;

pub(super) const CHUNK_MAGIC: &[u8; 4] = b"CHNK";
pub(super) const CHUNK_HEADER_BYTES: usize = 68;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ChunkKind(pub u32);

impl ChunkKind {
    pub const FACTS: Self = Self(1);
    pub const CALLS: Self = Self(2);
    pub const COMPLETIONS: Self = Self(3);
    pub const DIRECTORY: Self = Self(4);
    /// Derived data that makes opening fast. A reader can always compute it again.
    pub const CLOCK_FITS: Self = Self(5);
    pub const OVERVIEW: Self = Self(6);
    const FIRST_EVIDENCE: u32 = 1 << 16;

    /// The chunks that hold the [`crate::Evidence`] with this tag.
    pub const fn evidence(tag: u16) -> Self {
        Self(Self::FIRST_EVIDENCE + tag as u32)
    }

    pub fn evidence_tag(self) -> Option<u16> {
        self.0.checked_sub(Self::FIRST_EVIDENCE)?.try_into().ok()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChunkHeader {
    pub kind: ChunkKind,
    /// Which process of the file, as the writer numbered them. Not a pid.
    pub process: u32,
    pub thread: ThreadId,
    pub rows: u32,
    /// Calls: how many of the rows enqueue a command.
    pub commands: u32,
    pub stored_bytes: u32,
    pub raw_bytes: u32,
    pub payload_checksum: u32,
    /// Calls: the ordinal of the first command. Completions: the first ordinal of their block.
    pub first_command: u64,
    /// The earliest and the latest host time in the rows.
    pub first_ns: u64,
    pub last_ns: u64,
    /// Where the chunk starts in the file. Not stored: chunks lie end to end.
    pub offset: u64,
}

impl ChunkHeader {
    pub fn end_offset(&self) -> u64 {
        self.offset + CHUNK_HEADER_BYTES as u64 + u64::from(self.stored_bytes)
    }

    /// About what the chunk takes in memory. A column of zeros is stored in one byte, so rows count
    /// as well as bytes.
    pub(super) fn expanded_bytes(&self) -> u64 {
        u64::from(self.raw_bytes) + u64::from(self.rows) * 64
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(CHUNK_MAGIC);
        let words = [
            self.kind.0,
            self.process,
            self.thread.0,
            self.rows,
            self.commands,
            self.stored_bytes,
            self.raw_bytes,
            self.payload_checksum,
        ];
        out.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        let long_words = [self.first_command, self.first_ns, self.last_ns];
        out.extend(long_words.iter().flat_map(|word| word.to_le_bytes()));
        out.extend([0; 4]);
        let checksum = crc32fast::hash(&out[start..]);
        out.extend(checksum.to_le_bytes());
    }

    /// `None` unless the bytes verify.
    pub(super) fn parse(bytes: &[u8; CHUNK_HEADER_BYTES], offset: u64) -> Option<Self> {
        let (words, _) = bytes.as_chunks::<4>();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let long_word = |index: usize| u64::from(word(index)) | u64::from(word(index + 1)) << 32;
        let verifies = &words[0] == CHUNK_MAGIC && word(16) == crc32fast::hash(&bytes[..64]);
        verifies.then(|| Self {
            kind: ChunkKind(word(1)),
            process: word(2),
            thread: ThreadId(word(3)),
            rows: word(4),
            commands: word(5),
            stored_bytes: word(6),
            raw_bytes: word(7),
            payload_checksum: word(8),
            first_command: long_word(9),
            first_ns: long_word(11),
            last_ns: long_word(13),
            offset,
        })
    }
}
