//! What a thread's lane shows besides its calls: its state between them, and its NVTX ranges.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bar, BarKind, Row, Track, packing};
use crate::base::span::{Span, SpanSet};
use crate::base::table::ThreadIndex;
use crate::model::host_states::HostStates;
use crate::trace::run::Run;

/// A shorter pause between two calls gets no bar, or there would be one for every call.
const MIN_STATE_NS: i64 = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostState {
    Running,
    Sleeping,
    Polling,
}

impl HostState {
    pub fn name(self) -> &'static str {
        ["running", "sleeping", "polling"][self as usize]
    }
}

/// The `kind` of the bars in these rows is not used.
#[derive(Default)]
pub struct HostRows {
    states: BTreeMap<ThreadIndex, Vec<(HostState, Track)>>,
    ranges: BTreeMap<ThreadIndex, Vec<Track>>,
}

impl HostRows {
    pub(super) fn of(run: &Run) -> Self {
        let catalog = &run.catalog;
        let states = catalog.threads.indexes().map(|thread| (thread, states_of(run, thread)));
        let mut ranges = BTreeMap::<_, Vec<_>>::new();
        for (range, position) in catalog.ranges().iter().zip(0..) {
            // A range of a whole process is shown under its first thread.
            let first = catalog.threads.partition_point(|thread| thread.process < range.process);
            let thread = range.thread.unwrap_or(ThreadIndex(first as u32));
            if range.span.touches(run.span) {
                ranges.entry(thread).or_default().push(Bar::of_range(range.span, position));
            }
        }
        let stack = |bars| packing::stack(bars).into_iter().map(Track::Exact).collect();
        Self {
            states: states.filter(|(_, rows)| !rows.is_empty()).collect(),
            ranges: ranges.into_iter().map(|(thread, bars)| (thread, stack(bars))).collect(),
        }
    }

    pub fn states(&self, thread: ThreadIndex) -> &[(HostState, Track)] {
        self.states.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// The states that any thread has, for a legend.
    pub fn all_states(&self) -> impl Iterator<Item = HostState> + use<> {
        let states = self.states.values().flatten().map(|&(state, _)| state);
        BTreeSet::from_iter(states).into_iter()
    }

    /// The outermost first. [`Bar::range`] says which range a bar is.
    pub fn ranges(&self, thread: ThreadIndex) -> &[Track] {
        self.ranges.get(&thread).map_or(&[], Vec::as_slice)
    }
}

fn states_of(run: &Run, thread: ThreadIndex) -> Vec<(HostState, Track)> {
    let polls = run.catalog.polls_touching(thread, run.span).iter().map(|polls| polls.span);
    let mut sets = vec![(HostState::Polling, SpanSet::union_of(polls.collect()))];
    if let Some(states) = HostStates::of(run, thread) {
        sets.extend([(HostState::Running, states.running), (HostState::Sleeping, states.sleeping)]);
    }
    let row = |(state, set): (HostState, SpanSet)| {
        let long = set.spans().iter().filter(|span| span.duration_ns() >= MIN_STATE_NS);
        let bars = Vec::from_iter(long.map(|&span: &Span| Bar::new(span, BarKind::Call, None)));
        (!bars.is_empty()).then(|| (state, Track::Exact(Row::new(bars))))
    };
    sets.into_iter().filter_map(row).collect()
}
