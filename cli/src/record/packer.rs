//! Copies the records of a journal into a trace, while the journal grows.
//!
//! Each thread's segments are packed in order, because a command is numbered by its place among its
//! thread's calls. A segment is deleted only after a checkpoint, which flushes the trace and notes
//! in the journal how far each segment was packed. So if `record` is killed at any moment, every
//! record is in the trace or still in the journal, and `clscope pack` takes each exactly once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek};
use std::path::{Path, PathBuf};

use clscope_format::journal::{
    Folder, PidNamespace, Record, SegmentEnd, SegmentName, SegmentReader,
};
use clscope_format::{
    DiedOf, Evidence, Exit, Fact, LastSeen, NewKernel, Reader, SamplingRequest, ThreadId, Writer,
    codec,
};
use serde::{Deserialize, Serialize};

use super::indexing::Attachments;
use super::kernels::Kernels;
use super::long_calls::{OpenCall, now_ns};
use super::output::{Appender, Output, identity};
use super::sampler::{Sampler, TracedThread};
use super::symbols::Symbols;
use super::{child, machine, say, unrecorded};

const CHECKPOINT: &str = "checkpoint";
/// Facts about the whole run are stored with the first process.
const WHOLE_RUN: u32 = 0;
/// Opening a trace takes memory for each object that it ever had, each record of evidence and each
/// second of the run, and time for each call. Past any of these, `record` leaves that to the commands
/// that read the trace.
const MAX_OPENED: Size =
    Size { facts: 60_000, evidence: 500_000, checkpoints: 10_000, calls: 500_000_000 };
const STOPPED: &str =
    "the recording stopped early, since a part of it could not be written or read back";

/// How far a trace had got when it was last flushed, so that another packer can go on from there.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The device and inode of the trace, which may be renamed.
    pub trace_identity: (u64, u64),
    pub trace_bytes: u64,
    /// The number of each process, by its start and pid.
    processes: BTreeMap<(u64, u32), u32>,
    packed_bytes: BTreeMap<SegmentName, usize>,
}

impl Checkpoint {
    pub fn read(journal: &Path) -> Option<Self> {
        codec::decode(&fs::read(journal.join(CHECKPOINT)).ok()?).ok()
    }
}

#[derive(Default)]
struct Size {
    facts: u64,
    evidence: u64,
    checkpoints: u64,
    calls: u64,
}

pub struct Packer {
    folder: Folder,
    writer: Writer<BufWriter<Appender>>,
    /// Shares its position with the writer's file.
    file: File,
    path: PathBuf,
    pid_namespace: PidNamespace,
    progress: Checkpoint,
    open: BTreeMap<SegmentName, SegmentReader>,
    /// The segments whose thread's earlier ones are packed.
    ready: BTreeSet<SegmentName>,
    /// Packed, and to be deleted at the next checkpoint.
    closed: BTreeSet<SegmentName>,
    symbols: Symbols,
    sampler: Sampler,
    kernels: Kernels,
    losses: BTreeSet<String>,
    size: Size,
    /// The names of the functions, which are the same in every process.
    functions: Vec<String>,
    /// By process, when a poll last found it running.
    last_seen_ns: BTreeMap<u32, u64>,
}

impl Packer {
    pub fn new(folder: Folder, output: &Output) -> io::Result<Self> {
        let mut writer = Writer::new(BufWriter::new(output.appender()?))?;
        writer.flush()?;
        writer.set_scratch_file(tempfile::tempfile_in(output.growing.with_file_name(""))?);
        Ok(Self {
            kernels: Kernels::new(&folder),
            folder,
            writer,
            file: output.file.try_clone()?,
            path: output.growing.clone(),
            pid_namespace: PidNamespace::here(),
            progress: Checkpoint {
                trace_identity: identity(&output.file.metadata()?),
                ..Default::default()
            },
            open: BTreeMap::new(),
            ready: BTreeSet::new(),
            closed: BTreeSet::new(),
            symbols: Symbols::default(),
            sampler: Sampler::default(),
            losses: BTreeSet::new(),
            size: Size::default(),
            functions: Vec::new(),
            last_seen_ns: BTreeMap::new(),
        })
    }

    /// Takes over what another packer had put in `trace` by its checkpoint.
    pub fn resume(&mut self, trace: &Reader, checkpoint: Checkpoint) -> anyhow::Result<()> {
        for chunk in trace.chunks().iter().filter(|c| c.end_offset() <= checkpoint.trace_bytes) {
            self.writer.copy_chunk(chunk, trace.payload(chunk)?)?;
        }
        self.progress = checkpoint;
        Ok(())
    }

    /// Whether any process has recorded, or has failed to.
    pub fn has_records(&self) -> bool {
        !self.progress.processes.is_empty() || self.folder.is_stopped()
    }

    pub fn has_calls(&self) -> bool {
        self.size.calls > 0
    }

    /// Whether a process had to give up recording.
    pub fn has_stopped_early(&self) -> bool {
        self.folder.is_stopped() || self.losses.contains(STOPPED)
    }

    /// Whether the trace can be opened in the little memory that `record` keeps to.
    pub fn is_light(&self) -> bool {
        self.size.facts <= MAX_OPENED.facts
            && self.size.evidence <= MAX_OPENED.evidence
            && self.size.checkpoints <= MAX_OPENED.checkpoints
            && self.size.calls <= MAX_OPENED.calls
    }

    /// The recording processes that had not ended at the last poll.
    pub fn running_pids(&self) -> BTreeSet<u32> {
        let local = self.open.iter().filter(|(_, segment)| segment.origin() == self.pid_namespace);
        local.map(|(name, _)| name.pid).collect()
    }

    /// The calls that their threads are in.
    pub fn open_calls(&self) -> impl Iterator<Item = OpenCall<'_>> {
        let local = self.open.iter().filter(|(_, segment)| segment.origin() == self.pid_namespace);
        local.filter_map(|(name, segment)| {
            let (function, begin_ns) = segment.open_call()?;
            let function = self.functions.get(usize::from(function))?;
            Some(OpenCall { pid: name.pid, function, begin_ns })
        })
    }

    /// The processes that loaded a driver, and recorded nothing.
    pub fn escaped_pids(&self) -> Vec<u32> {
        let mut pids = self.folder.pids_that_loaded_a_driver().unwrap_or_default();
        pids.retain(|&pid| self.progress.processes.keys().all(|&(_, known)| known != pid));
        pids
    }

    /// Packs what has been published. After the last poll, no segment is open.
    pub fn poll(&mut self, is_last: bool) -> io::Result<()> {
        let (mut running, polled_ns) = (BTreeMap::new(), now_ns());
        let names = self.folder.segments().unwrap_or_else(|error| {
            self.losses.insert(format!("the journal could not be read: {error}"));
            self.open.keys().copied().collect()
        });
        for name in names {
            let is_ready = name.sequence == 0 || self.ready.contains(&name) || is_last;
            let Some(mut segment) = self.take_segment(name, is_ready)? else { continue };
            // Asked before reading: what a dead process has published is all that there will be.
            let is_running = (segment.origin() == self.pid_namespace)
                .then(|| *running.entry(name.pid).or_insert_with(|| child::is_running(name.pid)));
            self.note_life(name, (is_running == Some(true)).then_some(polled_ns))?;
            let mut ending = segment.refresh();
            if !self.copy_records(name, &mut segment)? {
                ending = Some(SegmentEnd::Broken);
            }
            if ending.is_none() && is_running != Some(false) && !is_last {
                self.open.insert(name, segment);
                continue;
            }
            self.closed.insert(name);
            match ending {
                Some(SegmentEnd::Continued) => drop(self.ready.insert(name.next())),
                Some(SegmentEnd::ThreadEnded) => {}
                Some(SegmentEnd::Broken) => drop(self.losses.insert(STOPPED.to_owned())),
                None if is_running == Some(true) => {
                    self.losses
                        .insert(format!("process {} was still running at the end", name.pid));
                }
                None => self.note_stuck_call(name, &segment)?,
            }
        }
        if is_last { Ok(()) } else { self.sampler.poll(&mut self.writer, &mut self.symbols) }
    }

    fn take_segment(
        &mut self,
        name: SegmentName,
        is_ready: bool,
    ) -> io::Result<Option<SegmentReader>> {
        let open = self.open.remove(&name);
        if open.is_some() || !is_ready || self.closed.contains(&name) {
            return Ok(open);
        }
        let opened = SegmentReader::open(&self.folder.segment_path(name)).unwrap_or_else(|error| {
            self.losses.insert(format!("a part of the journal could not be read: {error}"));
            self.closed.insert(name);
            None
        });
        let Some(mut segment) = opened else { return Ok(None) };
        let follows_on = self.ready.remove(&name) || name.sequence == 0;
        let packed_bytes = self.progress.packed_bytes.get(&name).copied().unwrap_or(0);
        if packed_bytes > 0 || !follows_on {
            segment.refresh();
            while segment.offset() < packed_bytes && matches!(segment.next_record(), Ok(Some(_))) {}
            let process = self.process(name);
            self.writer.skip_to(process, segment.thread(name), segment.next_command())?;
        }
        Ok(Some(segment))
    }

    fn process(&mut self, name: SegmentName) -> u32 {
        let next = self.progress.processes.len() as u32;
        *self.progress.processes.entry((name.started_wall_ns, name.pid)).or_insert(next)
    }

    /// False if the segment is damaged.
    fn copy_records(&mut self, name: SegmentName, segment: &mut SegmentReader) -> io::Result<bool> {
        let process = self.process(name);
        let local_pid = (segment.origin() == self.pid_namespace).then_some(name.pid);
        loop {
            let thread = segment.thread(name);
            match segment.next_record() {
                Ok(Some(Record::Evidence(request))) if request.tag == SamplingRequest::TAG => {
                    self.sampler.request(TracedThread { process, thread }, local_pid, &request);
                }
                Ok(Some(record)) => self.copy_record(process, thread, record)?,
                Ok(None) => {
                    self.progress.packed_bytes.insert(name, segment.offset());
                    return Ok(true);
                }
                Err(_) => return Ok(false),
            }
        }
    }

    fn copy_record(&mut self, process: u32, thread: ThreadId, record: Record) -> io::Result<()> {
        self.size.facts += u64::from(matches!(record, Record::Fact(_)));
        self.size.calls += u64::from(matches!(record, Record::Call(_)));
        self.size.evidence += u64::from(matches!(record, Record::Evidence(_)));
        match record {
            Record::Evidence(kernel) if kernel.tag == NewKernel::TAG => {
                self.size.facts += 1;
                self.kernels.write(&mut self.writer, process, thread, &kernel)
            }
            Record::Evidence(evidence) => self.writer.encoded_evidence(process, thread, &evidence),
            Record::Thread { id, first_command } => self.writer.skip_to(process, id, first_command),
            Record::Call(call) => self.writer.call(process, thread, &call),
            Record::Completion(ended) => self.writer.completion(process, &ended),
            Record::Fact(Fact::Stack { id, frames }) => {
                let frames = self.symbols.resolve(frames);
                self.writer.fact(process, &Fact::Stack { id, frames })
            }
            Record::Fact(Fact::Functions(names)) => {
                self.functions.clone_from(&names);
                self.writer.fact(process, &Fact::Functions(names))
            }
            Record::Fact(fact) => self.writer.fact(process, &fact),
        }
    }

    fn note_stuck_call(&mut self, name: SegmentName, segment: &SegmentReader) -> io::Result<()> {
        let Some((function, begin_ns)) = segment.open_call() else { return Ok(()) };
        let (process, thread) = (self.process(name), segment.thread(name));
        self.writer.evidence(process, thread, begin_ns, begin_ns, &segment.awaiting())?;
        self.writer.fact(process, &Fact::StuckCall { thread, function, begin_ns })
    }

    /// How long a process lived tells a hang from a call that a signal happened to interrupt.
    /// `seen_ns` is `None` once it has ended.
    fn note_life(&mut self, name: SegmentName, seen_ns: Option<u64>) -> io::Result<()> {
        let process = self.process(name);
        if let Some(seen_ns) = seen_ns {
            self.last_seen_ns.insert(process, seen_ns);
        } else if let Some(at_ns) = self.last_seen_ns.remove(&process) {
            self.writer.evidence(process, ThreadId(name.thread), at_ns, at_ns, &LastSeen)?;
        }
        Ok(())
    }

    /// Where a pid was that of several processes, as after an `exec`, the last one died.
    pub fn note_death(&mut self, pid: u32, signal: i32) -> io::Result<()> {
        let process = self.progress.processes.iter().rfind(|((_, known), _)| *known == pid);
        let Some((_, &process)) = process else { return Ok(()) };
        let at_ns = now_ns();
        self.writer.evidence(process, ThreadId::default(), at_ns, at_ns, &DiedOf { signal })
    }

    /// Makes all that is packed readable, and frees its space in the journal.
    pub fn checkpoint(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        let trace_bytes = self.file.stream_position()?;
        self.size.checkpoints += u64::from(trace_bytes != self.progress.trace_bytes);
        self.progress.trace_bytes = trace_bytes;
        let path = self.folder.path().join(CHECKPOINT);
        let new_path = path.with_extension("new");
        let written = fs::write(&new_path, codec::encode(&self.progress));
        // A stale checkpoint would pass the trace off as whole without the segments deleted below.
        if written.and_then(|()| fs::rename(new_path, &path)).is_err() {
            let _ = fs::remove_file(path);
        }
        self.closed.retain(|&name| fs::remove_file(self.folder.segment_path(name)).is_err());
        let is_present =
            |name: &SegmentName| self.open.contains_key(name) || self.closed.contains(name);
        self.progress.packed_bytes.retain(|name, _| is_present(name));
        Ok(())
    }

    /// Ends the trace, after the last poll. `index` derives attachments from the file so far.
    pub fn finish(
        mut self,
        exit: Option<Exit>,
        index: impl FnOnce(&Path) -> Attachments,
    ) -> io::Result<()> {
        self.kernels.finish();
        self.sampler.finish(exit.is_some(), &mut self.writer, &mut self.symbols)?;
        for pid in self.escaped_pids() {
            say(unrecorded::escaped(pid));
            self.losses.insert(unrecorded::escaped(pid));
        }
        self.losses.extend(self.folder.is_stopped().then(|| STOPPED.to_owned()));
        let is_light = self.is_light();
        for fact in self.losses.into_iter().map(Fact::Loss).chain(exit.map(Fact::Exit)) {
            self.writer.fact(WHOLE_RUN, &fact)?;
        }
        // `pack` has no exit, and may run on another machine.
        if let Some(gpu) = exit.and_then(|_| machine::gpu("/".as_ref())) {
            for &process in self.progress.processes.values() {
                self.writer.evidence(process, ThreadId::default(), 0, 0, &gpu)?;
            }
        }
        self.writer.flush()?;
        // Attachments only make the trace open faster.
        let attachments = if is_light { index(&self.path) } else { Vec::new() };
        for (kind, bytes) in attachments {
            self.writer.attachment(kind, bytes)?;
        }
        self.writer.finish().map(drop)
    }
}
