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

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use self::named::NamedLoop;
use self::stream::Stream;
pub(crate) use self::structure::Structure;
use self::tokens::{Alphabet, Kind, Moment, Reader};
use crate::base::span::Span;
use crate::base::table::{ProcessIndex, Table, ThreadIndex};
use crate::thresholds::{MAX_SHORT_THREAD_COMMANDS, MIN_SHORT_THREADS};
use crate::trace::catalog::Catalog;
use crate::trace::run::{Run, Stages};
use crate::trace::{OpenError, Trace};

/// The main loop of a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// The program's NVTX range that makes the step, printable. `None` where it is inferred.
    pub name: Option<String>,
    /// Without the slow first ones, which belong to the start-up.
    pub count: u64,
    pub warm_up_count: u64,
    pub span: Span,
    /// How many steps the times below are of. Where many steps were not timed, and differ from the
    /// others only by what timing costs, they are of those alone.
    pub measured_count: u64,
    pub min_ns: i64,
    pub median_ns: i64,
    pub mean_ns: i64,
    pub max_ns: i64,
    /// A tenth of the steps are shorter than the first, and a tenth longer than the second.
    pub spread_ns: [i64; 2],
    /// Most of those steps have lengths of their own. Otherwise only their mean is known.
    pub has_spread: bool,
    /// The median, with the commands of other threads' loops that run beside this one.
    pub commands_per_step: u64,
    /// A step near the median: of the usual shape, and timed, where such a one is near it.
    pub typical: StepTime,
    /// The one to draw: typical of the timed steps, which can all be slower than the median.
    pub typical_timed: StepTime,
    /// By falling [`StepTime::untraced_ns`]. None is an even share.
    pub slowest: Vec<StepTime>,
    /// All steps, or an even sample of some 30,000. In order.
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
    /// `span` is an even share of the time between two known ends, and its commands may lie elsewhere.
    pub is_even_share: bool,
    /// For how much of `span` the recorder took stacks and fingerprints.
    pub tracing_ns: i64,
}

impl StepTime {
    /// Its length without the recorder's stacks and fingerprints.
    pub fn untraced_ns(&self) -> i64 {
        self.span.duration_ns() - self.tracing_ns
    }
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

/// Whose tokens make one stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Thread(ThreadIndex),
    ShortThreads(ProcessIndex),
}

/// A token of one of several short threads, which make one stream in the order of their returns.
struct PooledToken {
    returned_ns: i64,
    source: Source,
    kind: Kind,
    moment: Moment,
}

/// Takes the windows of a range in order.
struct LoopFinder {
    alphabet: Alphabet,
    sources: Table<ThreadIndex, Option<Source>>,
    streams: BTreeMap<Source, Stream>,
    /// The sources that gave commands to a platform that schedules them, such as SOCL.
    forwarding: BTreeSet<Source>,
    named: Option<NamedLoop>,
}

impl LoopFinder {
    fn new(catalog: &Catalog, range: Span) -> Self {
        let is_short = |commands| (1..=MAX_SHORT_THREAD_COMMANDS).contains(&commands);
        let short = catalog.threads.iter().filter(|thread| is_short(thread.commands));
        let short_threads = short.counts_by(|thread| thread.process);
        let sources = catalog.threads.entries().map(|(index, thread)| match thread.commands {
            0 => None,
            few if is_short(few) && short_threads[&thread.process] >= MIN_SHORT_THREADS => {
                Some(Source::ShortThreads(thread.process))
            }
            _ => Some(Source::Thread(index)),
        });
        Self {
            alphabet: Alphabet::new(catalog),
            sources: sources.collect(),
            streams: BTreeMap::new(),
            forwarding: BTreeSet::new(),
            named: NamedLoop::of(catalog, range),
        }
    }

    fn add(&mut self, run: &Run) {
        let reader = Reader::new(run, &mut self.alphabet);
        let traits = &self.alphabet.traits;
        let mut pooled = Vec::new();
        for (thread, &source) in self.sources.entries() {
            let calls = reader.new_calls(thread);
            match source {
                Some(source @ Source::Thread(_)) if !calls.is_empty() => {
                    let new = || Stream::new(run.catalog.own_work(thread).clone());
                    let stream = self.streams.entry(source).or_insert_with(new);
                    reader.read(calls, |kind, moment| stream.push(kind, moment, traits));
                }
                Some(source) => {
                    for call in calls {
                        let returned_ns = (*run.calls)[call].end_ns;
                        reader.read(call..call + 1, |kind, moment| {
                            pooled.push(PooledToken { returned_ns, source, kind, moment });
                        });
                    }
                }
                None => {}
            }
        }
        if let Some(named) = &mut self.named {
            let calls = reader.new_calls(named.thread);
            reader.read(calls, |kind, moment| named.push(kind, moment, traits));
        }
        pooled.sort_by_key(|token| token.returned_ns);
        for PooledToken { source, kind, moment, .. } in pooled {
            self.streams.entry(source).or_default().push(kind, moment, traits);
        }
        if run.catalog.queues.distinct().any(|queue| queue.forwards) {
            let forwarded =
                run.commands.iter().filter(|command| run.operations[command.operation].forwarded);
            self.forwarding.extend(
                forwarded.filter_map(|command| self.sources[run.site(command.call).thread]),
            );
        }
    }

    fn finish(mut self, catalog: &Catalog, range: Span, trace_duration_ns: i64) -> Structure {
        // A scheduler's threads only carry out what the program's loop asks for.
        if !self.forwarding.is_empty() {
            self.streams.retain(|source, _| self.forwarding.contains(source));
        }
        let traits = &self.alphabet.traits;
        let mut streams = Vec::new();
        for (source, mut stream) in self.streams {
            stream.end_segment(traits, true);
            let named = self.named.take_if(|named| source == Source::Thread(named.thread));
            if let Some(series) = named.and_then(|named| named.finish(traits)) {
                stream.prefer(series);
            }
            let process = match source {
                Source::Thread(thread) => catalog.threads[thread].process,
                Source::ShortThreads(process) => process,
            };
            stream.is_pooled = matches!(source, Source::ShortThreads(_));
            streams.push((process, stream));
        }
        Structure::new(&streams, range, trace_duration_ns)
    }
}

impl Structure {
    pub fn of_run(run: &Run) -> Self {
        let mut finder = LoopFinder::new(&run.catalog, run.span);
        finder.add(run);
        finder.finish(&run.catalog, run.span, run.trace_duration_ns)
    }

    /// The same for a range that is read as these consecutive windows.
    pub fn of_windows(
        trace: &Trace,
        range: Span,
        windows: &[Span],
        mut progress: impl FnMut(f32),
    ) -> Result<Self, OpenError> {
        let mut finder = LoopFinder::new(&trace.catalog, range);
        for (position, &window) in windows.iter().enumerate() {
            finder.add(&trace.load_run(window, Stages::Without)?);
            progress((position + 1) as f32 / windows.len() as f32);
        }
        Ok(finder.finish(&trace.catalog, range, trace.duration_ns))
    }
}
