//! Where the recorder saved effort: the stretches of a budget, the recorded part of a run, and the
//! runs of status polls that it folded.

use clscope_format::{Polls, RecordedPart, Spending, Stretch};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::overhead::{Account, TracingCost};
use super::source::Source;
use super::{Catalog, Process};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{ProcessIndex, ThreadIndex};

/// One thread asked for the status of events again and again, with no pause and no other call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollRun {
    pub span: Span,
    /// These calls are in no [`crate::Run`].
    pub count: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Pacing {
    /// From the process's first recorded call to its last.
    pub calls: Span,
    stretches: Vec<(Span, Stretch)>,
    /// When the process gave its devices nothing for long, and waited for nothing.
    pub rests: SpanSet,
    pub spending: Option<Spending>,
    pub account: Account,
    pub part: Option<RecordedPart>,
    polls: FxHashMap<ThreadIndex, Vec<PollRun>>,
}

impl Pacing {
    pub(super) fn read(source: &Source) -> Self {
        let threads = source.ids.process.threads.values();
        let calls = threads
            .filter_map(|&thread| source.catalog.threads[thread].active)
            .reduce(Span::hull)
            .unwrap_or_default();
        let spending = source.records().max_by_key(|record| record.begin_ns);
        Self {
            calls,
            stretches: stretches(source, calls),
            rests: SpanSet::default(),
            spending: spending.map(|latest| latest.evidence),
            account: Account::read(source),
            part: source.evidence().last(),
            polls: poll_runs(source),
        }
    }
}

/// Each stretch lasts until the next begins, and together they cover `calls`.
fn stretches(source: &Source, calls: Span) -> Vec<(Span, Stretch)> {
    let records = source.records().sorted_by_key(|record| record.begin_ns).collect_vec();
    let ends_ns = records.iter().skip(1).map(|next| source.ids.time(next.begin_ns));
    let mut start_ns = calls.start_ns;
    let mut stretches = Vec::new();
    for (record, end_ns) in records.iter().zip(ends_ns.chain([calls.end_ns])) {
        let span = Span::new(start_ns, end_ns).clip(calls);
        start_ns = span.end_ns;
        if !span.is_empty() {
            stretches.push((span, record.evidence));
        }
    }
    stretches
}

fn poll_runs(source: &Source) -> FxHashMap<ThreadIndex, Vec<PollRun>> {
    let mut by_thread = FxHashMap::<_, Vec<PollRun>>::default();
    for (thread, span, Polls { count }) in source.by_threads().sorted_by_key(|&(_, span, _)| span) {
        let runs = by_thread.entry(thread).or_default();
        let span = span.clip(Span::new(runs.last().map_or(0, |last| last.span.end_ns), i64::MAX));
        match runs.last_mut() {
            // A long run is written in pieces.
            Some(last) if last.span.end_ns == span.start_ns => {
                last.span.end_ns = span.end_ns;
                last.count = last.count.saturating_add(count);
            }
            _ => runs.push(PollRun { span, count }),
        }
    }
    by_thread
}

impl Process {
    pub(crate) fn has_budget(&self) -> bool {
        !self.pacing.stretches.is_empty()
    }

    /// Whether `--delay` or `--duration` left a part of its run out.
    pub fn is_partial(&self) -> bool {
        self.pacing.part.is_some()
    }
}

impl Catalog {
    /// How the process was recorded, from its first call to its last. Empty without a budget.
    pub(crate) fn stretches(&self, process: ProcessIndex) -> &[(Span, Stretch)] {
        &self.processes[process].pacing.stretches
    }

    /// `None` without a budget, and outside the process's calls.
    pub(crate) fn stretch_at(&self, process: ProcessIndex, time_ns: i64) -> Option<Stretch> {
        let all = self.stretches(process);
        let (span, stretch) = all.get(all.partition_point(|(span, _)| span.end_ns <= time_ns))?;
        span.contains(time_ns).then_some(*stretch)
    }

    /// The parts of `span` in which most of the process's commands were not timed.
    pub fn quiet_spans(&self, process: ProcessIndex, span: Span) -> impl Iterator<Item = Span> {
        let all = self.stretches(process);
        let later = &all[all.partition_point(|(part, _)| part.end_ns <= span.start_ns)..];
        let inside = later.iter().take_while(move |(part, _)| part.start_ns < span.end_ns);
        let quiet = inside.filter(|(_, kind)| *kind == Stretch::Quiet);
        let rests = &self.processes[process].pacing.rests;
        quiet.flat_map(move |(part, _)| rests.gaps(part.clip(span)))
    }

    /// What these spans paid for tracing by the recorder's account, in the process that paid most.
    pub(crate) fn accounted_cost(&self, spans: &[Span]) -> Option<TracingCost> {
        let each =
            self.processes.iter().filter_map(|process| process.pacing.account.cost_in(spans));
        each.max_by_key(|cost| cost.total_ns())
    }

    /// For how much of `span` any thread was spinning on the status of events.
    pub fn polling_ns(&self, span: Span) -> i64 {
        let runs = self.threads.indexes().flat_map(|thread| self.polls_touching(thread, span));
        SpanSet::from_iter(runs.map(|polls| polls.span.clip(span))).total_ns()
    }

    /// In order of time.
    pub fn polls_touching(&self, thread: ThreadIndex, span: Span) -> &[PollRun] {
        let Some(all) = self.process_of(thread).pacing.polls.get(&thread) else { return &[] };
        let later = &all[all.partition_point(|run| run.span.end_ns < span.start_ns)..];
        &later[..later.partition_point(|run| run.span.start_ns <= span.end_ns)]
    }
}
