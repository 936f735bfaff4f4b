//! Opens a packed file, and reads its chunks on demand from any thread.
//!
//! The file may be cut, damaged, still growing or made up. Opening reads only chunk headers, and
//! holds each to the limits before anything is unpacked, so that work stays in proportion to the
//! file's size. Damage costs only the chunks that it hits. Nonsense behind valid checksums is
//! refused.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::{Bound, RangeBounds};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::chunk::{CHUNK_HEADER_BYTES, CHUNK_MAGIC};
use super::recent::RecentPayloads;
use super::version::{self, Decoders};
use super::{
    BLOCK_COMMANDS, CallTable, ChunkHeader, ChunkKind, END_MAGIC, FORMAT_VERSION, HEADER_BYTES,
    MAGIC, TRAILER_BYTES, file_header,
};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS, MAX_EXPANSION, MAX_TIME_NS};
use crate::{
    Completion, EncodedEvidence, EventId, Evidence, EvidenceRecord, Fact, Malformed, ReadError,
    codec,
};

const SCAN_BYTES: u64 = 1 << 16;
const FAILED_CHECKSUM: ReadError = ReadError::Damaged("a part of it fails its checksum");

type TimeRange = (Bound<u64>, Bound<u64>);

trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// A packed trace. Reading a chunk that fails its checksum gives [`ReadError::Damaged`], and leaves
/// the other chunks readable.
#[derive(Clone)]
pub struct Reader {
    source: Arc<Mutex<dyn Source>>,
    file_bytes: u64,
    decoders: &'static Decoders,
    chunks: Vec<ChunkHeader>,
    /// By kind and process.
    evidence_chunks: BTreeMap<(ChunkKind, u32), Vec<ChunkHeader>>,
    whole: bool,
    /// Only while the file grows.
    recent: Option<Arc<RecentPayloads>>,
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
        let decoders = version::decoders(read_version(&mut source)?)?;
        let reader = Self {
            source: Arc::new(Mutex::new(source)),
            file_bytes: 0,
            decoders,
            chunks: Vec::new(),
            evidence_chunks: BTreeMap::new(),
            whole: false,
            recent: None,
        };
        reader.with_new_chunks()
    }

    /// The file as it is now, if it is still being written. Only the new chunk headers are read,
    /// and what was unpacked since the last call is not read again.
    pub fn grown(mut self) -> Result<Self, ReadError> {
        self.recent.get_or_insert_default().begin_look();
        self.with_new_chunks()
    }

    fn with_new_chunks(mut self) -> Result<Self, ReadError> {
        let file_bytes = self.lock_source().seek(SeekFrom::End(0))?;
        self.file_bytes = file_bytes;
        let directory = self.read_directory();
        self.whole = directory.is_some();
        if self.whole {
            (self.chunks, self.evidence_chunks, self.recent) = Default::default();
        }
        for chunk in directory.map_or_else(|| self.scan(), Ok)? {
            check_limits(&chunk)?;
            self.chunks.push(chunk);
            if chunk.kind.evidence_tag().is_some() {
                self.evidence_chunks.entry((chunk.kind, chunk.process)).or_default().push(chunk);
            }
        }
        Ok(self)
    }

    fn lock_source(&self) -> MutexGuard<'_, dyn Source + 'static> {
        self.source.lock().unwrap_or_else(PoisonError::into_inner)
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
        Ok((self.decoders.facts)(chunk, &self.payload(chunk)?)?)
    }

    pub fn calls(&self, chunk: &ChunkHeader) -> Result<CallTable, ReadError> {
        Ok((self.decoders.calls)(chunk, &self.payload(chunk)?)?)
    }

    pub fn completions(&self, chunk: &ChunkHeader) -> Result<Vec<Completion>, ReadError> {
        Ok((self.decoders.completions)(chunk, &self.payload(chunk)?)?)
    }

    /// A process's evidence of one kind that touches the host times `during_ns`; `..` gives all of
    /// it. Each thread's records come in the order of their writing. A chunk that cannot be read
    /// gives one error, and the other chunks follow.
    pub fn evidence<E: Evidence>(
        &self,
        process: u32,
        during_ns: impl RangeBounds<u64>,
    ) -> impl Iterator<Item = Result<EvidenceRecord<E>, ReadError>> {
        let during_ns = (during_ns.start_bound().cloned(), during_ns.end_bound().cloned());
        let chunks = self.evidence_chunks.get(&(ChunkKind::evidence(E::TAG), process));
        (chunks.into_iter().flatten())
            .filter(move |chunk| touches(during_ns, chunk.first_ns, chunk.last_ns))
            .flat_map(move |chunk| match self.evidence_in(chunk, during_ns) {
                Ok(records) => records.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            })
    }

    /// Hands `take` each record of a chunk of evidence, whatever its kind.
    pub fn each_encoded_evidence<Failure: From<ReadError>>(
        &self,
        chunk: &ChunkHeader,
        take: impl FnMut(&EncodedEvidence) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let payload = self.payload(chunk)?;
        (self.decoders.evidence)(chunk, &payload)
            .map_err(ReadError::from)?
            .iter()
            .try_for_each(take)
    }

    fn evidence_in<E: Evidence>(
        &self,
        chunk: &ChunkHeader,
        during_ns: TimeRange,
    ) -> Result<Vec<EvidenceRecord<E>>, ReadError> {
        let payload = self.payload(chunk)?;
        let records = (self.decoders.evidence)(chunk, &payload)?.into_iter();
        records
            .filter(|record| touches(during_ns, record.begin_ns, record.end_ns))
            .map(|EncodedEvidence { begin_ns, end_ns, bytes, .. }| {
                let evidence = codec::decode(bytes)?;
                Ok(EvidenceRecord { thread: chunk.thread, begin_ns, end_ns, evidence })
            })
            .collect()
    }

    /// A chunk's bytes, verified and decompressed.
    pub fn payload(&self, chunk: &ChunkHeader) -> Result<Vec<u8>, ReadError> {
        match &self.recent {
            Some(recent) => recent.get_or_read(chunk.offset, || self.unpack(chunk)),
            None => self.unpack(chunk),
        }
    }

    /// A chunk's header and stored bytes, if they pass their checksums.
    pub fn verified_bytes(&self, chunk: &ChunkHeader) -> Result<Vec<u8>, ReadError> {
        let bytes = self.read_at(chunk.offset, chunk.end_offset() - chunk.offset)?;
        let (header, stored) = bytes.split_first_chunk().ok_or(FAILED_CHECKSUM)?;
        if ChunkHeader::parse(header, chunk.offset) != Some(*chunk)
            || crc32fast::hash(stored) != chunk.payload_checksum
        {
            return Err(FAILED_CHECKSUM);
        }
        Ok(bytes)
    }

    fn unpack(&self, chunk: &ChunkHeader) -> Result<Vec<u8>, ReadError> {
        let stored = &self.verified_bytes(chunk)?[CHUNK_HEADER_BYTES..];
        let raw = decompress(stored, chunk.raw_bytes as usize).ok();
        let raw = raw.filter(|raw| raw.len() == chunk.raw_bytes as usize);
        Ok(raw.ok_or(Malformed("a chunk does not unpack to its stated size"))?)
    }

    /// Up to `length` bytes; fewer at the end of the file.
    fn read_at(&self, offset: u64, length: u64) -> Result<Vec<u8>, ReadError> {
        let mut bytes = vec![0; length.min(self.file_bytes.saturating_sub(offset)) as usize];
        let mut source = self.lock_source();
        source.seek(SeekFrom::Start(offset))?;
        source.read_exact(&mut bytes)?;
        Ok(bytes)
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
        let mut offset = directory_offset;
        let mut entries = Vec::new();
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

    /// The chunks after the last known one.
    fn scan(&self) -> Result<Vec<ChunkHeader>, ReadError> {
        let mut offset = self.chunks.last().map_or(HEADER_BYTES as u64, ChunkHeader::end_offset);
        let mut chunks = Vec::new();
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

fn decompress(stored: &[u8], raw_bytes: usize) -> std::io::Result<Vec<u8>> {
    // Making a context asks the processor for its features, which is slow in a virtual machine.
    thread_local! {
        static CONTEXT: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
    }
    CONTEXT.with_borrow_mut(|context| context.decompress(stored, raw_bytes))
}

fn read_version(source: &mut (impl Read + Seek)) -> Result<u32, ReadError> {
    let mut start = Vec::new();
    source.rewind()?;
    source.take(HEADER_BYTES as u64).read_to_end(&mut start)?;
    if start.is_empty() {
        return Err(ReadError::NotATrace("an empty file"));
    }
    if !start.starts_with(MAGIC) && !MAGIC.starts_with(&start) {
        return Err(ReadError::NotATrace("a file of another kind"));
    }
    let header: &[u8; HEADER_BYTES] =
        start.first_chunk().ok_or(ReadError::Damaged("it is cut off inside its header"))?;
    let version = u32::from_le_bytes([header[8], header[9], header[10], header[11]]);
    // A later format may go on differently after its version.
    if version <= FORMAT_VERSION && *header != file_header(version) {
        return Err(ReadError::Damaged("its header is damaged"));
    }
    Ok(version)
}

fn touches((from, until): TimeRange, first_ns: u64, last_ns: u64) -> bool {
    (from, Bound::Unbounded).contains(&last_ns) && (Bound::Unbounded, until).contains(&first_ns)
}

fn check_limits(chunk: &ChunkHeader) -> Result<(), Malformed> {
    let is_evidence = chunk.kind.evidence_tag().is_some();
    if !is_evidence && !(ChunkKind::FACTS..=ChunkKind::OVERVIEW).contains(&chunk.kind) {
        return Ok(());
    }
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(Malformed(what)) };
    require(chunk.raw_bytes as usize <= MAX_CHUNK_BYTES, "a chunk is larger than 64 MiB")?;
    let allowed_bytes = u64::from(chunk.stored_bytes) * MAX_EXPANSION;
    require(chunk.expanded_bytes() <= allowed_bytes, "a chunk expands more than 256 times")?;
    let fits_its_block = |commands: u64| {
        chunk.first_command % BLOCK_COMMANDS + commands <= BLOCK_COMMANDS
            && chunk.first_command < EventId::MAX_COMMANDS
            && chunk.thread.0 < EventId::MAX_THREADS
    };
    let commands_fit = match chunk.kind {
        ChunkKind::CALLS => fits_its_block(chunk.commands.into()),
        ChunkKind::COMPLETIONS => fits_its_block(BLOCK_COMMANDS),
        _ if is_evidence => true,
        _ => return Ok(()),
    };
    let rows_fit = chunk.rows as usize <= MAX_CHUNK_ROWS && chunk.commands <= chunk.rows;
    require(commands_fit && rows_fit, "a chunk's counts are out of range")?;
    let times_fit = chunk.first_ns <= chunk.last_ns && chunk.last_ns < MAX_TIME_NS;
    require(times_fit, "a chunk's times are out of range")
}
