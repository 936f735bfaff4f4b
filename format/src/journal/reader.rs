//! Reads a segment, also while it is being written.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use memmap2::{MmapOptions, MmapRaw};

use super::decoder::Decoder;
use super::header::{HEADER_BYTES, Header, MAGIC, OLDEST_MAGIC};
use super::{PidNamespace, Record, SegmentEnd, SegmentName};
use crate::{Awaiting, Malformed, ThreadId};

pub struct SegmentReader {
    map: MmapRaw,
    decoder: Decoder,
    published_bytes: usize,
    /// `None` for the thread that the segment is named after.
    thread: Option<ThreadId>,
    next_command: u64,
}

impl SegmentReader {
    /// `None` for a segment that its writer has not finished setting up.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = File::open(path)?;
        if file.metadata()?.len() < HEADER_BYTES as u64 {
            return Ok(None);
        }
        let map = MmapOptions::new().map_raw_read_only(&file)?;
        match Header::of(&map).magic.load(Acquire) {
            0 => Ok(None),
            // The file may have been mapped before it had its full length.
            _ if file.metadata()?.len() != map.len() as u64 => Ok(None),
            // The version is the highest byte.
            magic @ OLDEST_MAGIC..=MAGIC if magic << 8 == MAGIC << 8 => {
                let (decoder, next_command) =
                    (Decoder::default(), Header::of(&map).first_command.load(Relaxed));
                Ok(Some(Self { map, decoder, published_bytes: 0, thread: None, next_command }))
            }
            _ => Err(io::Error::other("it is damaged, or another version of clscope wrote it")),
        }
    }

    pub fn origin(&self) -> PidNamespace {
        PidNamespace(Header::of(&self.map).origin.load(Relaxed))
    }

    /// Whose records come next. `name` is this segment's.
    pub fn thread(&self, name: SegmentName) -> ThreadId {
        self.thread.unwrap_or(ThreadId(name.thread))
    }

    /// The ordinal of that thread's next command.
    pub fn next_command(&self) -> u64 {
        self.next_command
    }

    /// The function and begin of the call that the thread is in.
    pub fn open_call(&self) -> Option<(u16, u64)> {
        let header = Header::of(&self.map);
        let begin_ns = header.call_begin_ns.load(Relaxed);
        (begin_ns != 0).then(|| (header.call_function.load(Relaxed), begin_ns))
    }

    /// What that call waits for.
    pub fn awaiting(&self) -> Awaiting {
        Header::of(&self.map).awaiting()
    }

    /// How many bytes of records have been read.
    pub fn offset(&self) -> usize {
        self.decoder.offset
    }

    /// Makes what has been published so far readable. With an ending, that is all there will be.
    pub fn refresh(&mut self) -> Option<SegmentEnd> {
        let header = Header::of(&self.map);
        let ending = SegmentEnd::from_code(header.ending.load(Acquire));
        let published_bytes = header.published_bytes.load(Acquire) as usize;
        self.published_bytes = published_bytes.min(self.map.len() - HEADER_BYTES);
        ending
    }

    /// `None` at the end of what has been published.
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Malformed> {
        // SAFETY: the range lies in the mapping, and the writer never changes what it published.
        let published = unsafe {
            std::slice::from_raw_parts(self.map.as_ptr().add(HEADER_BYTES), self.published_bytes)
        };
        let record = self.decoder.next_record(published)?;
        match record {
            Some(Record::Call(call)) => self.next_command += u64::from(call.enqueues()),
            Some(Record::Thread { id, first_command }) => {
                (self.thread, self.next_command) = (Some(id), first_command);
            }
            _ => {}
        }
        Ok(record)
    }
}
