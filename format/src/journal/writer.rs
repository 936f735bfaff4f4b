//! Appends one thread's records to its segments.
//!
//! This runs inside the traced program, on every call. So it takes no lock, makes no system call
//! except to begin a segment, and keeps no file open. A record counts only once its length is
//! published, so a process that dies in the middle of one leaves a journal that is still valid.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapRaw};
use serde::Serialize;

use super::encoder::{
    Encoder, MAX_BINDING_BYTES, MAX_FIXED_BYTES, MAX_SIZES_BYTES, MAX_VARINT_BYTES,
};
use super::header::{HEADER_BYTES, Header, MAGIC};
use super::launch::{KernelArguments, LaunchCall};
use super::{Folder, PidNamespace, SegmentEnd, SegmentName, Uncancellable};
use crate::{Awaiting, Call, Completion, EncodedEvidence, Evidence, Fact, ThreadId, codec};

/// Segments start small, for short-lived threads, and double up to the largest size.
const FIRST_SEGMENT_BYTES: usize = 8 << 10;
const LARGEST_SEGMENT_BYTES: usize = 512 << 10;
const LEAST_SEGMENT_BYTES: usize = HEADER_BYTES + MAX_FIXED_BYTES;

/// Where a call was written, so that [`ThreadWriter::repeat`] can refer to it. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct RepeatableCall {
    /// Its segment's sequence number, plus one.
    segment: u32,
    offset: u32,
    enqueues: bool,
}

/// The call that a thread is in. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenCall {
    pub function: u64,
    pub begin_ns: u64,
}

/// After an error it must not be used again: its segment says that records are missing.
pub struct ThreadWriter {
    folder: Folder,
    name: SegmentName,
    map: MmapRaw,
    encoder: Encoder,
    /// At first that of `name`.
    thread: ThreadId,
    commands: u64,
    spare_bytes: Vec<u8>,
    time_on_files: Duration,
}

impl ThreadWriter {
    pub fn create(folder: Folder, name: SegmentName, origin: PidNamespace) -> io::Result<Self> {
        let map = create_segment(&folder, name, FIRST_SEGMENT_BYTES, origin.0, 0)?;
        Ok(Self {
            folder,
            name,
            map,
            encoder: Encoder::new(),
            thread: ThreadId(name.thread),
            commands: 0,
            spare_bytes: Vec::new(),
            time_on_files: Duration::ZERO,
        })
    }

    /// Goes on for a new thread, now that the last has ended. To make a file takes longer than many
    /// threads live.
    pub fn hand_over(&mut self, thread: ThreadId) -> io::Result<()> {
        self.append(0, |encoder, out| encoder.thread(out, thread, 0))?;
        (self.thread, self.commands) = (thread, 0);
        Ok(())
    }

    /// How long it has taken to begin further segments.
    pub fn time_on_files(&self) -> Duration {
        self.time_on_files
    }

    /// The ordinal of the next command.
    pub fn commands(&self) -> u64 {
        self.commands
    }

    #[inline]
    pub fn set_open_call(&self, OpenCall { function, begin_ns }: OpenCall) {
        let header = Header::of(&self.map);
        header.call_function.store(function as u16, Relaxed);
        header.call_begin_ns.store(begin_ns, Relaxed);
    }

    /// Notes what the thread's next call waits for. The default is nothing.
    #[inline]
    pub fn set_awaiting(&self, awaiting: Awaiting) {
        Header::of(&self.map).set_awaiting(awaiting);
    }

    pub fn call(&mut self, call: &Call) -> io::Result<RepeatableCall> {
        let bytes = call.detail.len() + call.arguments.len() + call.events.len() * MAX_VARINT_BYTES;
        let offset = self.append(bytes, |encoder, out| {
            let offset = encoder.length as u32;
            encoder.call(out, call);
            offset
        })?;
        self.commands += u64::from(call.enqueues());
        Ok(RepeatableCall { segment: self.name.sequence + 1, offset, enqueues: call.enqueues() })
    }

    #[inline(always)]
    pub fn launch(
        &mut self,
        call: &LaunchCall,
        arguments: &impl KernelArguments,
    ) -> io::Result<()> {
        // The version comes first, so that it covers no argument past the count.
        let (version, count) = (arguments.version(), arguments.count());
        self.append(
            MAX_SIZES_BYTES + count * MAX_BINDING_BYTES + call.events.len() * MAX_VARINT_BYTES,
            #[inline(always)]
            |encoder, out| encoder.launch(out, call, arguments, (version, count)),
        )?;
        self.commands += 1;
        Ok(())
    }

    /// Writes a call that has no events, and is otherwise the same as `earlier`, in a few
    /// instructions. Where this says that it could not, the call must be written whole.
    #[inline(always)]
    pub fn repeat(&mut self, earlier: RepeatableCall, begin_ns: u64, end_ns: u64) -> bool {
        let is_written = earlier.segment == self.name.sequence + 1
            && self.has_room(0)
            && self.publish(
                #[inline(always)]
                |encoder, out| encoder.repeat(out, earlier.offset, begin_ns, end_ns),
            );
        self.commands += u64::from(is_written && earlier.enqueues);
        is_written
    }

    #[inline(always)]
    pub fn completion(&mut self, completion: &Completion) -> io::Result<()> {
        self.append(
            0,
            #[inline(always)]
            |encoder, out| encoder.completion(out, completion),
        )
    }

    /// Whether that many can be written without opening a file.
    pub fn has_room_for_completions(&self, count: usize) -> bool {
        self.has_room(count * MAX_FIXED_BYTES)
    }

    pub fn make_room_for_completions(&mut self, count: usize) -> io::Result<()> {
        self.append(count * MAX_FIXED_BYTES, |_, _| ())
    }

    pub fn fact(&mut self, fact: &Fact) -> io::Result<()> {
        self.encode(fact, |own, bytes| {
            own.append(bytes.len(), |encoder, out| encoder.fact(out, bytes))
        })
    }

    fn encode<T>(
        &mut self,
        value: &impl Serialize,
        write: impl FnOnce(&mut Self, &[u8]) -> T,
    ) -> T {
        let mut bytes = std::mem::take(&mut self.spare_bytes);
        bytes.clear();
        codec::encode_into(value, &mut bytes);
        let written = write(self, &bytes);
        self.spare_bytes = bytes;
        written
    }

    /// Writes evidence that speaks of the host times from `begin_ns` to `end_ns`.
    pub fn evidence<E: Evidence>(
        &mut self,
        begin_ns: u64,
        end_ns: u64,
        evidence: &E,
    ) -> io::Result<()> {
        self.encode(evidence, |own, bytes| {
            let record = EncodedEvidence { tag: E::TAG, begin_ns, end_ns, bytes };
            own.append(bytes.len(), |encoder, out| encoder.evidence(out, &record))
        })
    }

    /// Says that the thread has ended.
    pub fn finish(self) {
        Header::of(&self.map).ending.store(SegmentEnd::ThreadEnded as u64, Release);
    }

    #[inline(always)]
    fn has_room(&self, variable_bytes: usize) -> bool {
        self.encoder.length + LEAST_SEGMENT_BYTES + variable_bytes <= self.map.len()
    }

    #[inline(always)]
    fn append<T>(
        &mut self,
        variable_bytes: usize,
        encode: impl FnOnce(&mut Encoder, &mut [u8]) -> T,
    ) -> io::Result<T> {
        if !self.has_room(variable_bytes) {
            self.continue_in_next_segment(LEAST_SEGMENT_BYTES + variable_bytes)?;
        }
        Ok(self.publish(encode))
    }

    #[inline(always)]
    fn publish<T>(&mut self, encode: impl FnOnce(&mut Encoder, &mut [u8]) -> T) -> T {
        // SAFETY: the range lies in the mapping, after the header. Only this writer writes to it.
        let records = unsafe {
            let start = self.map.as_mut_ptr().add(HEADER_BYTES);
            std::slice::from_raw_parts_mut(start, self.map.len() - HEADER_BYTES)
        };
        let encoded = encode(&mut self.encoder, records);
        Header::of(&self.map).published_bytes.store(self.encoder.length as u64, Release);
        encoded
    }

    #[cold]
    fn continue_in_next_segment(&mut self, needed_bytes: usize) -> io::Result<()> {
        let since = Instant::now();
        let bytes = (self.map.len() * 2).min(LARGEST_SEGMENT_BYTES);
        let bytes = bytes.max(needed_bytes + MAX_FIXED_BYTES);
        let (old, name) = (Header::of(&self.map), self.name.next());
        let created =
            create_segment(&self.folder, name, bytes, old.origin.load(Relaxed), self.commands);
        let map = created.inspect_err(|_| old.ending.store(SegmentEnd::Broken as u64, Release))?;
        let open_call = OpenCall {
            function: old.call_function.load(Relaxed).into(),
            begin_ns: old.call_begin_ns.load(Relaxed),
        };
        Header::of(&map).set_awaiting(old.awaiting());
        old.ending.store(SegmentEnd::Continued as u64, Release);
        (self.name, self.map, self.encoder) = (name, map, Encoder::new());
        self.set_open_call(open_call);
        let (thread, commands) = (self.thread, self.commands);
        if thread.0 != name.thread {
            self.publish(|encoder, out| encoder.thread(out, thread, commands));
        }
        self.time_on_files += since.elapsed();
        Ok(())
    }
}

/// Keeps no descriptor open: the program may count or close them.
fn create_segment(
    folder: &Folder,
    name: SegmentName,
    bytes: usize,
    origin: u64,
    first_command: u64,
) -> io::Result<MmapRaw> {
    let _opens_a_file = Uncancellable::begin();
    if folder.is_stopped() {
        return Err(io::Error::other("the recording was stopped"));
    }
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(0o600);
    let file = options.open(folder.segment_path(name))?;
    reserve(&file, bytes)?;
    let map = MmapRaw::map_raw(&file)?;
    // One call costs less than a fault a page. Kernels before 5.14 refuse it.
    let _ = map.advise(Advice::PopulateWrite);
    let header = Header::of(&map);
    header.origin.store(origin, Relaxed);
    header.first_command.store(first_command, Relaxed);
    header.magic.store(MAGIC, Release);
    Ok(map)
}

/// Claims the space now, so that a full disk is an error here and not a `SIGBUS` later.
pub(super) fn reserve(file: &File, bytes: usize) -> io::Result<()> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is a valid place for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    // Growing a file past the limit would kill the program with SIGXFSZ.
    if bytes as libc::rlim_t > limit.rlim_cur {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    loop {
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes as libc::off_t) } {
            0 => return Ok(()),
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}
