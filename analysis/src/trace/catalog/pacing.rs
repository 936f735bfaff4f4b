//! Where the recorder saved effort: the stretches of a budget, the recorded part of a run, and the
//! runs of status polls that it folded.

use clscope_format::{
    ChunkHeader, Polls, ReadError, Reader, RecordedPart, Spending, Stretch, ThreadId,
};
use rustc_hash::FxHashMap;

use super::coverage::each;
use super::{Catalog, Process, Resolver};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{ProcessIndex, ThreadIndex};

/// One thread asked for the status of events again and again, with no pause and no other call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollRun {
    pub span: Span,
    /// These calls are in no [`crate::Run`].
    pub count: u64,
}

/// As the file has them, on the process's own clock.
#[derive(Default)]
pub(crate) struct PacingRecords {
    /// From the process's first recorded call to its last.
    calls_ns: (u64, u64),
    stretches: Vec<(u64, Stretch)>,
    spending: Option<(u64, Spending)>,
    part: Option<RecordedPart>,
    polls: Vec<(ThreadId, u64, u64, u64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Pacing {
    /// From the process's first recorded call to its last.
    pub calls: Span,
    stretches: Vec<(Span, Stretch)>,
    pub spending: Option<Spending>,
    pub part: Option<RecordedPart>,
    polls: FxHashMap<ThreadIndex, Vec<PollRun>>,
}

impl PacingRecords {
    /// Also says whether part of them is damaged.
    pub fn read<'a>(
        source: (&Reader, u32),
        calls: impl Iterator<Item = &'a ChunkHeader>,
    ) -> Result<(Self, bool), ReadError> {
        let calls_ns = calls.map(|chunk| (chunk.first_ns, chunk.last_ns));
        let calls_ns = calls_ns.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let (mut own, mut damaged) = (Self { calls_ns, ..Self::default() }, false);
        each::<Stretch>(source, &mut damaged, |record| {
            own.stretches.push((record.begin_ns, record.evidence));
        })?;
        each::<Spending>(source, &mut damaged, |record| {
            if own.spending.is_none_or(|(at_ns, _)| at_ns <= record.begin_ns) {
                own.spending = Some((record.begin_ns, record.evidence));
            }
        })?;
        each::<RecordedPart>(source, &mut damaged, |record| own.part = Some(record.evidence))?;
        each::<Polls>(source, &mut damaged, |record| {
            own.polls.push((record.thread, record.begin_ns, record.end_ns, record.evidence.count));
        })?;
        Ok((own, damaged))
    }

    pub(super) fn resolve(mut self, ids: Resolver) -> Pacing {
        let calls = Span::new(ids.time(self.calls_ns.0), ids.time(self.calls_ns.1));
        self.stretches.sort_by_key(|&(begin_ns, _)| begin_ns);
        let ends_ns = self.stretches.iter().skip(1).map(|&(begin_ns, _)| ids.time(begin_ns));
        let mut start_ns = calls.start_ns;
        let stretches = self.stretches.iter().zip(ends_ns.chain([calls.end_ns]));
        let stretches = stretches.filter_map(|(&(_, stretch), end_ns)| {
            let span = Span::new(start_ns, end_ns).clip(calls);
            start_ns = span.end_ns;
            (!span.is_empty()).then_some((span, stretch))
        });

        let mut polls = FxHashMap::<_, Vec<PollRun>>::default();
        self.polls.sort_unstable();
        for (thread, begin_ns, end_ns, count) in self.polls {
            let Some(&thread) = ids.process.threads.get(&thread) else { continue };
            let own = polls.entry(thread).or_default();
            let free = Span::new(own.last().map_or(0, |last| last.span.end_ns), i64::MAX);
            let span = Span::new(ids.time(begin_ns), ids.time(end_ns)).clip(free);
            // A long run is written in pieces.
            match own.last_mut().filter(|last| last.span.end_ns == span.start_ns) {
                Some(last) => {
                    (last.span.end_ns, last.count) =
                        (span.end_ns, last.count.saturating_add(count));
                }
                None => own.push(PollRun { span, count }),
            }
        }
        let spending = self.spending.map(|(_, spending)| spending);
        Pacing { calls, stretches: stretches.collect(), spending, part: self.part, polls }
    }
}

impl Process {
    pub fn has_budget(&self) -> bool {
        !self.pacing.stretches.is_empty()
    }

    /// Whether `--delay` or `--duration` left a part of its run out.
    pub fn is_partial(&self) -> bool {
        self.pacing.part.is_some()
    }
}

impl Catalog {
    /// How the process was recorded, from its first call to its last. Empty without a budget.
    pub fn stretches(&self, process: ProcessIndex) -> &[(Span, Stretch)] {
        &self.processes[process].pacing.stretches
    }

    /// `None` without a budget, and outside the process's calls.
    pub fn stretch_at(&self, process: ProcessIndex, time_ns: i64) -> Option<Stretch> {
        let all = self.stretches(process);
        let (span, stretch) = all.get(all.partition_point(|(span, _)| span.end_ns <= time_ns))?;
        span.contains(time_ns).then_some(*stretch)
    }

    /// The parts of `span` in which most of the process's commands were not timed.
    pub fn quiet_spans(&self, process: ProcessIndex, span: Span) -> impl Iterator<Item = Span> {
        let all = self.stretches(process);
        let later = &all[all.partition_point(|(own, _)| own.end_ns <= span.start_ns)..];
        let inside = later.iter().take_while(move |(own, _)| own.start_ns < span.end_ns);
        inside.filter(|(_, kind)| *kind == Stretch::Quiet).map(move |(own, _)| own.clip(span))
    }

    /// In order of time.
    pub fn polls(&self, thread: ThreadIndex) -> &[PollRun] {
        let process = &self.processes[self.threads[thread].process];
        process.pacing.polls.get(&thread).map_or(&[], Vec::as_slice)
    }

    /// For how much of `span` any thread was spinning on the status of events.
    pub fn polling_ns(&self, span: Span) -> i64 {
        let runs = self.threads.indexes().flat_map(|thread| self.polls_touching(thread, span));
        SpanSet::union_of(runs.map(|polls| polls.span.clip(span)).collect()).total_ns()
    }

    pub fn polls_touching(&self, thread: ThreadIndex, span: Span) -> &[PollRun] {
        let all = self.polls(thread);
        let later = &all[all.partition_point(|run| run.span.end_ns < span.start_ns)..];
        &later[..later.partition_point(|run| run.span.start_ns <= span.end_ns)]
    }
}
