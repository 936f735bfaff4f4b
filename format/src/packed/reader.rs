//! Opens a packed file, and reads its chunks on demand from any thread.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::chunk::{CHUNK_HEADER_BYTES, CHUNK_MAGIC};
use super::{
    BLOCK_COMMANDS, CallTable, ChunkHeader, ChunkKind, END_MAGIC, FORMAT_VERSION, HEADER_BYTES,
    MAGIC, TRAILER_BYTES, completions, file_header, foreign,
};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, MAX_EXPANSION, MAX_TIME_NS};
use crate::{Completion, EventId, Fact, Malformed, ReadError, codec};

const SCAN_BYTES: u64 = 1 << 16;
const FAILED_CHECKSUM: ReadError = ReadError::Damaged("a part of it fails its checksum");

trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// A packed trace. Reading a chunk that fails its checksum gives [`ReadError::Damaged`], and leaves
/// the other chunks readable.
pub struct Reader {
    source: Mutex<Box<dyn Source>>,
    file_bytes: u64,
    chunks: Vec<ChunkHeader>,
    whole: bool,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Err(ReadError::NotATrace("a folder"));
        }
        if !metadata.is_file() {
            return Err(ReadError::NotATrace("a pipe or device (save it to a file first)"));
        }
        Self::new(File::open(path)?)
    }

    pub fn new(mut source: impl Read + Seek + Send + 'static) -> Result<Self, ReadError> {
        let file_bytes = source.seek(SeekFrom::End(0))?;
        let source = Mutex::new(Box::new(source) as Box<dyn Source>);
        let mut reader = Self { source, file_bytes, chunks: Vec::new(), whole: false };
        reader.check_file_header()?;
        let directory = reader.read_directory();
        reader.whole = directory.is_some();
        reader.chunks = directory.map_or_else(|| reader.scan(), Ok)?;
        reader.chunks.iter().try_for_each(check_limits)?;
        Ok(reader)
    }

    /// Whether the file ends as a finished one does. If not, it was cut or is still being written.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    pub fn file_bytes(&self) -> u64 {
        self.file_bytes
    }

    pub fn chunks(&self) -> &[ChunkHeader] {
        &self.chunks
    }

    pub fn facts(&self, chunk: &ChunkHeader) -> Result<Vec<Fact>, ReadError> {
        let payload = self.payload(chunk)?;
        let mut rest = &payload[..];
        (0..chunk.rows).map(|_| Ok(codec::decode_next(&mut rest)?)).collect()
    }

    pub fn calls(&self, chunk: &ChunkHeader) -> Result<CallTable, ReadError> {
        Ok(CallTable::decode(chunk, &self.payload(chunk)?)?)
    }

    pub fn completions(&self, chunk: &ChunkHeader) -> Result<Vec<Completion>, ReadError> {
        Ok(completions::decode(chunk, &self.payload(chunk)?)?)
    }

    /// A chunk's bytes, verified and decompressed.
    pub fn payload(&self, chunk: &ChunkHeader) -> Result<Vec<u8>, ReadError> {
        let bytes = self.read_at(chunk.offset, chunk.end_offset() - chunk.offset)?;
        let (header, stored) = bytes.split_first_chunk().ok_or(FAILED_CHECKSUM)?;
        if ChunkHeader::parse(header, chunk.offset) != Some(*chunk)
            || crc32fast::hash(stored) != chunk.payload_checksum
        {
            return Err(FAILED_CHECKSUM);
        }
        let raw = zstd::bulk::decompress(stored, chunk.raw_bytes as usize).ok();
        let raw = raw.filter(|raw| raw.len() == chunk.raw_bytes as usize);
        Ok(raw.ok_or(Malformed("a chunk does not unpack to its stated size"))?)
    }

    /// Up to `length` bytes; fewer at the end of the file.
    fn read_at(&self, offset: u64, length: u64) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; length.min(self.file_bytes.saturating_sub(offset)) as usize];
        let mut source = self.source.lock().unwrap_or_else(PoisonError::into_inner);
        source.seek(SeekFrom::Start(offset))?;
        source.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn check_file_header(&self) -> Result<(), ReadError> {
        let start = self.read_at(0, 1024)?;
        let cut_in_magic = !start.is_empty() && MAGIC.starts_with(&start);
        if !start.starts_with(MAGIC) && !cut_in_magic {
            return Err(ReadError::NotATrace(foreign::identify(&start)));
        }
        let header: &[u8; HEADER_BYTES] =
            start.first_chunk().ok_or(ReadError::Damaged("it is cut off inside its header"))?;
        let version = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
        match version {
            _ if *header != file_header(version) && version <= FORMAT_VERSION => {
                Err(ReadError::Damaged("its header is damaged"))
            }
            0 => Err(Malformed("format version 0").into()),
            1..=FORMAT_VERSION => Ok(()),
            _ => Err(ReadError::NewerFormat(version)),
        }
    }

    fn header_at(&self, offset: u64) -> Option<ChunkHeader> {
        let bytes = self.read_at(offset, CHUNK_HEADER_BYTES as u64).ok()?;
        let header = ChunkHeader::parse(bytes.first_chunk()?, offset)?;
        (header.end_offset() <= self.file_bytes).then_some(header)
    }

    /// `None` unless the directory verifies and its chunks tile the file.
    fn read_directory(&self) -> Option<Vec<ChunkHeader>> {
        let trailer_offset = self.file_bytes.checked_sub(TRAILER_BYTES as u64)?;
        let trailer = self.read_at(trailer_offset, TRAILER_BYTES as u64).ok()?;
        let directory_offset =
            u64::from_le_bytes(trailer.strip_suffix(END_MAGIC)?.try_into().ok()?);
        let (mut offset, mut entries) = (directory_offset, Vec::new());
        loop {
            let part = self.header_at(offset).filter(|part| part.kind == ChunkKind::DIRECTORY)?;
            check_limits(&part).ok()?;
            entries.extend(self.payload(&part).ok()?);
            offset = part.end_offset();
            if entries.len() as u64 > self.file_bytes {
                return None;
            }
            if offset == trailer_offset {
                break;
            }
        }
        let mut offset = HEADER_BYTES as u64;
        let chunks = entries.as_chunks().0.iter().map(|entry| {
            let chunk = ChunkHeader::parse(entry, offset)?;
            offset = chunk.end_offset();
            Some(chunk)
        });
        let chunks = chunks.collect::<Option<Vec<_>>>()?;
        (offset == directory_offset).then_some(chunks)
    }

    fn scan(&self) -> Result<Vec<ChunkHeader>, ReadError> {
        let (mut chunks, mut offset) = (Vec::new(), HEADER_BYTES as u64);
        while offset < self.file_bytes {
            match self.header_at(offset) {
                Some(chunk) => {
                    offset = chunk.end_offset();
                    chunks.push(chunk);
                }
                None => offset = self.next_candidate(offset + 1)?,
            }
        }
        Ok(chunks)
    }

    /// The next offset at which a chunk header verifies, or from which to search on.
    fn next_candidate(&self, from: u64) -> Result<u64, ReadError> {
        let bytes = self.read_at(from, SCAN_BYTES + CHUNK_HEADER_BYTES as u64)?;
        let found = bytes.windows(CHUNK_HEADER_BYTES).zip(from..).find(|&(window, offset)| {
            window.starts_with(CHUNK_MAGIC)
                && (window.first_chunk().and_then(|header| ChunkHeader::parse(header, offset)))
                    .is_some_and(|chunk| chunk.end_offset() <= self.file_bytes)
        });
        Ok(found.map_or(from + SCAN_BYTES, |(_, offset)| offset))
    }
}

fn check_limits(chunk: &ChunkHeader) -> Result<(), Malformed> {
    if !(ChunkKind::FACTS..=ChunkKind::OVERVIEW).contains(&chunk.kind) {
        return Ok(());
    }
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(Malformed(what)) };
    require(chunk.raw_bytes as usize <= MAX_CHUNK_BYTES, "a chunk is larger than 64 MiB")?;
    let allowed_bytes = u64::from(chunk.stored_bytes) * MAX_EXPANSION;
    require(chunk.expanded_bytes() <= allowed_bytes, "a chunk expands more than 256 times")?;
    let in_block = match chunk.kind {
        ChunkKind::CALLS => chunk.first_command % BLOCK_COMMANDS + u64::from(chunk.commands),
        ChunkKind::COMPLETIONS => chunk.first_command % BLOCK_COMMANDS + BLOCK_COMMANDS,
        _ => return Ok(()),
    };
    let counts_fit = chunk.rows as usize <= MAX_CHUNK_ROWS
        && chunk.commands <= chunk.rows
        && in_block <= BLOCK_COMMANDS
        && chunk.first_command < EventId::MAX_COMMANDS
        && chunk.thread.0 < EventId::MAX_THREADS;
    require(counts_fit, "a chunk's counts are out of range")?;
    let times_fit = chunk.first_ns <= chunk.last_ns && chunk.last_ns < MAX_TIME_NS;
    require(times_fit, "a chunk's times are out of range")
}
