//! Finds where the program's threads run between their OpenCL calls, for `--host`.
//!
//! It works from outside, in ways that a thread cannot notice: the kernel copies its registers and
//! stack at a timer's interrupt ([`counter`]), and Python's frames are read from its memory while it
//! runs. There is no signal and no `ptrace` stop, since either makes system calls fail with `EINTR`.
//! Those are also the only other ways to learn where native code is running, so where
//! `perf_event_open` is refused, only Python threads have samples.

mod address_space;
mod counter;
mod task;
mod thread;
mod worker;

use std::collections::BTreeSet;
use std::io::{self, Write};

use clscope_format::{
    EncodedEvidence, Fact, Frame, HostSample, Limitation, SamplingRequest, StackId, ThreadId,
    Writer, codec,
};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use self::worker::Worker;
use super::symbols::Symbols;

/// The interposer counts its stacks up from 1.
const FIRST_STACK_ID: u32 = 1 << 31;

const NOT_FOLLOWED: &str = "The host's functions were not sampled in what `clscope pack` took from \
    the journal, since that needs `clscope record` or `clscope explain` to run beside the program.";
const OUT_OF_REACH: &str = "The host's functions were not sampled in a process that ran in a \
    container of its own. Run clscope inside that container.";
const NO_THREAD: &str =
    "The host's functions were not sampled, since clscope could start no thread.";

/// A thread, as the trace numbers it.
#[derive(Clone, Copy)]
pub struct TracedThread {
    pub process: u32,
    pub thread: ThreadId,
}

struct Target {
    traced: TracedThread,
    pid: u32,
    request: SamplingRequest,
}

enum Report {
    Sample {
        at_ns: u64,
        weight_ns: u64,
        frames: Vec<Frame>,
    },
    /// A sentence for the user.
    NotSampled(&'static str),
}

type Reports = Vec<(TracedThread, Report)>;

#[derive(Default)]
pub struct Sampler {
    /// Not yet handed to the worker.
    targets: Vec<Target>,
    /// Started for the first target.
    worker: Option<Worker>,
    reports: Reports,
    /// By process, and a hash of the frames.
    stacks: FxHashMap<(u32, u64), StackId>,
    said: BTreeSet<&'static str>,
}

impl Sampler {
    /// Takes a [`SamplingRequest`]. There is no `pid` for a process in another namespace.
    pub fn request(&mut self, traced: TracedThread, pid: Option<u32>, record: &EncodedEvidence) {
        match (codec::decode(record.bytes), pid) {
            (Ok(request), Some(pid)) => self.targets.push(Target { traced, pid, request }),
            (Ok(_), None) => self.reports.push((traced, Report::NotSampled(OUT_OF_REACH))),
            (Err(_), _) => {}
        }
    }

    /// Starts on the threads that have asked, and writes the samples so far.
    pub fn poll(
        &mut self,
        writer: &mut Writer<impl Write>,
        symbols: &mut Symbols,
    ) -> io::Result<()> {
        if self.worker.is_none() && !self.targets.is_empty() {
            self.worker = Worker::start().ok();
        }
        match &mut self.worker {
            Some(worker) => {
                worker.follow(std::mem::take(&mut self.targets));
                self.reports.extend(worker.reports());
            }
            None => self.refuse_targets(NO_THREAD),
        }
        self.write_reports(writer, symbols)
    }

    /// `has_followed` is false for a journal that is packed afterwards.
    pub fn finish(
        &mut self,
        has_followed: bool,
        writer: &mut Writer<impl Write>,
        symbols: &mut Symbols,
    ) -> io::Result<()> {
        if !has_followed {
            self.reports.clear();
            self.refuse_targets(NOT_FOLLOWED);
        }
        self.reports.extend(self.worker.take().into_iter().flat_map(Worker::finish));
        self.write_reports(writer, symbols)
    }

    fn refuse_targets(&mut self, sentence: &'static str) {
        let refused =
            self.targets.drain(..).map(|target| (target.traced, Report::NotSampled(sentence)));
        self.reports.extend(refused);
    }

    fn write_reports(
        &mut self,
        writer: &mut Writer<impl Write>,
        symbols: &mut Symbols,
    ) -> io::Result<()> {
        for (TracedThread { process, thread }, report) in self.reports.drain(..) {
            match report {
                Report::Sample { at_ns, weight_ns, frames } => {
                    let new = StackId(FIRST_STACK_ID + self.stacks.len() as u32);
                    let key = (process, xxh3_64(&codec::encode(&frames)));
                    let stack = *self.stacks.entry(key).or_insert(new);
                    if stack == new {
                        let frames = symbols.resolve(frames);
                        writer.fact(process, &Fact::Stack { id: stack, frames })?;
                    }
                    writer.evidence(
                        process,
                        thread,
                        at_ns,
                        at_ns,
                        &HostSample { stack, weight_ns },
                    )?;
                }
                Report::NotSampled(sentence) if self.said.insert(sentence) => {
                    writer.evidence(
                        process,
                        thread,
                        0,
                        0,
                        &Limitation { sentence: sentence.into() },
                    )?;
                }
                Report::NotSampled(_) => {}
            }
        }
        Ok(())
    }
}
