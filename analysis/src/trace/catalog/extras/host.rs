//! When threads slept, where they ran, and when they worked for the recorder.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::{HostSample, OwnWork, Slept, ThreadWatched};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::span::{Span, SpanSet};
use crate::base::table::{StackIndex, ThreadIndex};
use crate::trace::catalog::source::Source;
use crate::trace::catalog::{Catalog, SourceSite};

/// About 18 minutes. Keeps the sums of a made-up file from overflowing.
const MAX_WEIGHT_NS: u64 = 1 << 40;

#[derive(Clone, Copy, Debug)]
struct Sample {
    at_ns: i64,
    stack: StackIndex,
    weight_ns: u64,
}

#[derive(Debug, Default)]
pub(super) struct OfThread {
    is_watched: bool,
    sleeps: SpanSet,
    own_work: SpanSet,
    samples: Vec<Sample>,
}

pub(super) type HostEvidence = FxHashMap<ThreadIndex, OfThread>;

pub(super) fn read(threads: &mut HostEvidence, source: &Source) {
    for (thread, _, ThreadWatched) in source.by_threads() {
        threads.entry(thread).or_default().is_watched = true;
    }
    let sleeps = source.by_threads().map(|(thread, pause, Slept { asleep_ns })| {
        // The trace does not say when in the pause. A thread mostly wakes up to make its call.
        let asleep = Span::new(pause.end_ns.saturating_sub_unsigned(asleep_ns), pause.end_ns);
        (thread, asleep.clip(pause))
    });
    for (thread, spans) in sleeps.into_group_map() {
        threads.entry(thread).or_default().sleeps = SpanSet::union_of(spans);
    }
    let own_work = source.by_threads().map(|(thread, span, OwnWork)| (thread, span));
    for (thread, spans) in own_work.into_group_map() {
        threads.entry(thread).or_default().own_work = SpanSet::union_of(spans);
    }
    let samples = source.by_threads::<HostSample>().filter_map(|(thread, span, sample)| {
        let stack = *source.ids.process.stacks.get(&sample.stack)?;
        let weight_ns = sample.weight_ns.clamp(1, MAX_WEIGHT_NS);
        Some((thread, Sample { at_ns: span.start_ns, stack, weight_ns }))
    });
    for (thread, mut samples) in samples.into_group_map() {
        samples.sort_by_key(|sample| sample.at_ns);
        threads.entry(thread).or_default().samples = samples;
    }
}

impl Catalog {
    fn watched(&self, thread: ThreadIndex) -> Option<&OfThread> {
        self.extras.host.get(&thread).filter(|evidence| evidence.is_watched)
    }

    pub(crate) fn is_host_watched(&self) -> bool {
        self.extras.host.values().any(|evidence| evidence.is_watched)
    }

    /// From the thread's first call to its last. `None` without `--host`, and for a thread that only
    /// ran callbacks.
    pub(crate) fn watched_span(&self, thread: ThreadIndex) -> Option<Span> {
        self.watched(thread).and(self.threads[thread].active)
    }

    /// When the thread slept between its calls; `None` where it was not watched. How long it slept
    /// in a pause is measured. That it did so at the pause's end is assumed.
    pub(crate) fn sleeps(&self, thread: ThreadIndex) -> Option<&SpanSet> {
        Some(&self.watched(thread)?.sleeps)
    }

    /// When the thread took stacks or fingerprints for the recorder. That is no part of any call,
    /// unless it was in a callback inside one.
    pub fn own_work(&self, thread: ThreadIndex) -> &SpanSet {
        static NONE: SpanSet = SpanSet::EMPTY;
        self.extras.host.get(&thread).map_or(&NONE, |evidence| &evidence.own_work)
    }
}

/// Sums the samples of running threads by function.
#[derive(Clone, Debug, Default)]
pub struct HostFunctions {
    weights_ns: FxHashMap<StackIndex, u64>,
    sample_count: u64,
}

impl HostFunctions {
    /// Takes the thread's samples in a span.
    pub fn add(&mut self, catalog: &Catalog, thread: ThreadIndex, span: Span) {
        let all = catalog.watched(thread).map_or(&[][..], |evidence| &evidence.samples);
        let later = &all[all.partition_point(|sample| sample.at_ns < span.start_ns)..];
        for sample in later.iter().take_while(|sample| sample.at_ns < span.end_ns) {
            let weight_ns = self.weights_ns.entry(sample.stack).or_default();
            *weight_ns = weight_ns.saturating_add(sample.weight_ns);
            self.sample_count += 1;
        }
    }

    /// The share of the running time that was spent inside an MPI library, or one of its transports.
    pub(crate) fn share_in_mpi(&self, catalog: &Catalog) -> f64 {
        const LIBRARIES: [&str; 5] = ["/libmpi", "/mca_", "/libopen-pal", "/libucp", "/libfabric"];
        let mut inside_ns = 0.0;
        let mut all_ns = 0.0;
        for (&stack, &weight_ns) in &self.weights_ns {
            let mut modules = catalog.stacks[stack].iter().map(|frame| &frame.module);
            if modules.any(|module| LIBRARIES.iter().any(|name| module.contains(name))) {
                inside_ns += weight_ns as f64;
            }
            all_ns += weight_ns as f64;
        }
        inside_ns / f64::max(all_ns, 1.0)
    }

    pub fn sample_count(&self) -> u64 {
        self.sample_count
    }

    /// The user's own functions, each at its busiest line and with its estimated share of the running
    /// time, the largest first. Time in a library counts for the function that called it. Where no
    /// function of the user's is on a stack, the library or the interpreter is named instead.
    pub fn ranked(&self, catalog: &Catalog) -> Vec<(SourceSite, f64)> {
        let mut functions = BTreeMap::<_, BTreeMap<_, u128>>::new();
        for (&stack, &weight_ns) in &self.weights_ns {
            let site = catalog.sampled_site(stack);
            let lines = functions.entry((site.function.clone(), site.file.clone())).or_default();
            *lines.entry(site).or_default() += u128::from(weight_ns);
        }
        let summed = functions.into_values().filter_map(|lines| {
            let weight_ns: u128 = lines.values().sum();
            Some((lines.into_iter().max_by_key(|&(_, weight_ns)| weight_ns)?.0, weight_ns))
        });
        let summed = summed.sorted_by_key(|&(_, weight_ns)| Reverse(weight_ns));
        let total_ns: f64 = self.weights_ns.values().map(|&weight_ns| weight_ns as f64).sum();
        summed.map(|(site, weight_ns)| (site, weight_ns as f64 / total_ns)).collect()
    }
}
