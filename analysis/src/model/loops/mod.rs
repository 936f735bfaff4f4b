//! Finds the program's loop, with no help from the program.
//!
//! Nearly every OpenCL program is a start-up and then a loop, and its owner thinks in time a step.
//! Each thread's commands and waits become `tokens`; `pattern` finds what repeats in them, and
//! `nesting` picks the step; `series` times the steps; and `structure` picks the main loop and cuts
//! the run into phases. Only measured times are used, and the cost is linear in the calls.

mod named;
mod nesting;
mod pattern;
mod series;
mod stream;
mod structure;
mod tokens;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use self::named::NamedLoop;
use self::stream::Stream;
pub(crate) use self::structure::Structure;
use self::tokens::{Alphabet, Reader};
use crate::base::span::Span;
use crate::base::table::*;
use crate::trace::catalog::Catalog;
use crate::trace::load::Stages;
use crate::trace::run::Run;
use crate::trace::{OpenError, Trace};

/// The main loop of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// The program's own NVTX range that makes the step, printable. `None` where it is inferred.
    pub name: Option<String>,
    /// Without the slow first ones, which belong to the start-up.
    pub count: u64,
    pub warm_up_count: u64,
    pub span: Span,
    /// How many steps the times below are of. Where most steps were not timed, they are of those
    /// alone, since timing slows a step down.
    pub measured_count: u64,
    pub min_ns: i64,
    pub median_ns: i64,
    pub mean_ns: i64,
    pub max_ns: i64,
    /// A tenth of the steps are shorter than the first, and a tenth longer than the second.
    pub spread_ns: [i64; 2],
    /// The median, with the commands of other threads' loops that run beside this one.
    pub commands_per_step: u64,
    /// A timed step of the usual shape and length.
    pub typical: StepTime,
    /// By falling length.
    pub slowest: Vec<StepTime>,
    /// All steps, or an even draw of some 30,000. In order.
    pub sample: Vec<StepTime>,
    /// The process that runs the loop.
    pub process: ProcessIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepTime {
    /// From 0, after the warm-up.
    pub index: u64,
    pub span: Span,
    /// When the host made its calls, which is earlier where the host runs ahead.
    pub calls: Span,
    pub commands: u32,
    /// Most of its commands were given an event.
    pub is_timed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PhaseKind {
    /// Starting the driver, builds, first uploads and slow first steps.
    Startup,
    /// The main loop.
    Steady,
    /// Other loops, a long pause in the main one, and work that does not repeat.
    Other,
    Shutdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunPhase {
    pub kind: PhaseKind,
    pub span: Span,
}

/// A program that starts a thread for each step has threads of at most this many commands.
const MAX_SHORT_THREAD_COMMANDS: u64 = 16;
/// It takes this many of them to be such a program.
const MIN_SHORT_THREADS: usize = 8;

/// Whose tokens make one stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Thread(ThreadIndex),
    ShortThreads(ProcessIndex),
}

/// Takes the windows of a range in order.
struct LoopFinder {
    alphabet: Alphabet,
    sources: Table<ThreadIndex, Option<Source>>,
    streams: BTreeMap<Source, Stream>,
    /// The sources that gave commands to a platform that schedules them, such as SOCL.
    forwarding: Vec<Source>,
    named: Option<NamedLoop>,
}

impl LoopFinder {
    fn new(catalog: &Catalog, range: Span) -> Self {
        let is_short = |commands| (1..=MAX_SHORT_THREAD_COMMANDS).contains(&commands);
        let mut short_threads = FxHashMap::<_, usize>::default();
        for thread in catalog.threads.iter().filter(|thread| is_short(thread.commands)) {
            *short_threads.entry(thread.process).or_default() += 1;
        }
        let sources = catalog.threads.entries().map(|(index, thread)| match thread.commands {
            0 => None,
            few if is_short(few) && short_threads[&thread.process] >= MIN_SHORT_THREADS => {
                Some(Source::ShortThreads(thread.process))
            }
            _ => Some(Source::Thread(index)),
        });
        let (streams, forwarding) = Default::default();
        Self {
            alphabet: Alphabet::new(catalog),
            sources: sources.collect(),
            streams,
            forwarding,
            named: NamedLoop::of(catalog, range),
        }
    }

    fn add(&mut self, run: &Run) {
        let reader = Reader::new(run, &mut self.alphabet);
        let (traits, mut pooled) = (&self.alphabet.traits, Vec::new());
        for (thread, &source) in self.sources.entries() {
            match (source, reader.new_calls(thread)) {
                (Some(source @ Source::Thread(_)), calls) if !calls.is_empty() => {
                    let stream = self.streams.entry(source).or_default();
                    reader.read(calls, |kind, moment| stream.push(kind, moment, traits));
                }
                (Some(source), calls) => {
                    for call in calls {
                        let end_ns = (*run.calls)[call].end_ns;
                        reader.read(call..call + 1, |kind, own| {
                            pooled.push((end_ns, source, kind, own))
                        });
                    }
                }
                (None, _) => {}
            }
        }
        if let Some(named) = &mut self.named {
            reader.read(reader.new_calls(named.thread), |kind, moment| {
                named.push(kind, moment, traits)
            });
        }
        pooled.sort_by_key(|&(end_ns, ..)| end_ns);
        for (_, source, kind, moment) in pooled {
            self.streams.entry(source).or_default().push(kind, moment, traits);
        }
        if run.catalog.queues.iter().any(|queue| queue.forwards) {
            let forwarded =
                run.commands.iter().filter(|own| run.operations[own.operation].forwarded);
            for source in forwarded.filter_map(|own| self.sources[run.site(own.call).thread]) {
                if !self.forwarding.contains(&source) {
                    self.forwarding.push(source);
                }
            }
        }
    }

    fn finish(mut self, catalog: &Catalog, range: Span, trace_duration_ns: i64) -> Structure {
        // A scheduler's own threads only carry out what the program's loop asks for.
        self.streams
            .retain(|source, _| self.forwarding.is_empty() || self.forwarding.contains(source));
        let traits = &self.alphabet.traits;
        let mut named =
            self.named.and_then(|own| Some((Source::Thread(own.thread), own.finish(traits)?)));
        let streams = self.streams.into_iter().map(|(source, mut stream)| {
            stream.end_segment(traits, true);
            named.take_if(|own| own.0 == source).into_iter().for_each(|own| stream.prefer(own.1));
            match source {
                Source::Thread(thread) => (catalog.threads[thread].process, stream),
                Source::ShortThreads(process) => (process, stream),
            }
        });
        Structure::new(streams.collect(), range, trace_duration_ns)
    }
}

impl Structure {
    pub fn of_run(run: &Run) -> Self {
        let mut finder = LoopFinder::new(&run.catalog, run.span);
        finder.add(run);
        finder.finish(&run.catalog, run.span, run.trace_duration_ns)
    }

    /// The same for a range that is read as these consecutive windows.
    pub fn of_windows(trace: &Trace, range: Span, windows: &[Span]) -> Result<Self, OpenError> {
        let mut finder = LoopFinder::new(&trace.catalog, range);
        for &window in windows {
            finder.add(&trace.load_run(window, Stages::Without)?);
        }
        Ok(finder.finish(&trace.catalog, range, trace.duration_ns))
    }
}
