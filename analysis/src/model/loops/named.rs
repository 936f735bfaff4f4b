//! Where the program has named its steps itself, by a range that it opens again and again.
//!
//! The outermost such range is the step. Each step lasts from one of them to the next, so the steps
//! tile the loop, as those that are found in the calls do.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::series::{Batch, Series};
use super::stream::SEGMENT_TOKENS;
use super::tokens::{CUT, Kind, Moment, Traits};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{ProcessIndex, ThreadIndex};
use crate::thresholds::{
    LAST_NAMED_STEP_FACTOR, MIN_COMMANDS_PER_NAMED_STEP, MIN_STEPS, NAMED_LOOP_SHARE,
};
use crate::trace::catalog::Catalog;

pub(super) struct NamedLoop {
    pub thread: ThreadIndex,
    name: Arc<str>,
    recorder_work: SpanSet,
    /// The starts of the steps to come and the end of the last, the latest first.
    cuts_ns: Vec<i64>,
    kinds: Vec<Kind>,
    moments: Vec<Moment>,
    boundaries: Vec<usize>,
    series: Option<Series>,
}

/// The ranges that may be the steps of one loop have this in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RangeKey<'a> {
    depth: u32,
    process: ProcessIndex,
    thread: Option<ThreadIndex>,
    name: &'a str,
}

impl NamedLoop {
    pub fn of(catalog: &Catalog, range: Span) -> Option<Self> {
        let mut by_name = BTreeMap::<_, Vec<Span>>::new();
        for named in catalog.ranges() {
            if named.is_mark || !range.contains(named.span.start_ns) {
                continue;
            }
            // "step 17" and "step 18" are the same range to their author.
            let is_numbering = |letter: char| letter.is_ascii_digit() || " #_-:=".contains(letter);
            let name = named.name.trim_end_matches(is_numbering);
            let key =
                RangeKey { depth: named.depth, process: named.process, thread: named.thread, name };
            by_name.entry(key).or_default().push(named.span);
        }
        by_name.retain(|_, spans| spans.len() >= MIN_STEPS);
        let extent_ns = |spans: &[Span]| spans[spans.len() - 1].end_ns - spans[0].start_ns;
        let longest_ns = by_name.values().map(|spans| extent_ns(spans)).max()?;
        by_name.retain(|_, spans| extent_ns(spans) as f64 >= longest_ns as f64 * NAMED_LOOP_SHARE);
        // Of ranges that follow each other in a step, the first opens it.
        let (key, spans) =
            by_name.into_iter().min_by_key(|(key, spans)| (key.depth, spans[0].start_ns))?;
        let threads = catalog.threads.entries();
        let (thread, _) = threads
            .filter(|(_, thread)| thread.process == key.process && thread.commands > 0)
            .min_by_key(|&(index, thread)| (Some(index) != key.thread, Reverse(thread.commands)))?;

        let last = spans[spans.len() - 1];
        let usual_ns = (last.start_ns - spans[0].start_ns) / (spans.len() as i64 - 1);
        let longest_last_ns = (usual_ns as f64 * LAST_NAMED_STEP_FACTOR) as i64;
        let mut end_ns = last.end_ns;
        for named in catalog.ranges().iter().filter(|named| named.process == key.process) {
            let Span { start_ns, end_ns: named_end_ns } = named.span;
            if start_ns >= last.start_ns && named_end_ns - last.start_ns < longest_last_ns {
                end_ns = end_ns.max(named_end_ns);
            }
        }
        let starts_ns = spans.iter().map(|span| span.start_ns);
        Some(Self {
            thread,
            name: key.name.into(),
            recorder_work: catalog.own_work(thread).clone(),
            cuts_ns: starts_ns.chain([end_ns.min(range.end_ns)]).rev().collect(),
            kinds: Vec::new(),
            moments: Vec::new(),
            boundaries: Vec::new(),
            series: None,
        })
    }

    pub fn push(&mut self, kind: Kind, moment: Moment, traits: &[Traits]) {
        self.cut_until(moment.begin_ns, traits);
        if !self.boundaries.is_empty() && !self.cuts_ns.is_empty() {
            self.kinds.push(kind);
            self.moments.push(moment);
        }
    }

    fn cut_until(&mut self, time_ns: i64, traits: &[Traits]) {
        while let Some(cut_ns) = self.cuts_ns.pop_if(|cut_ns| *cut_ns <= time_ns) {
            self.boundaries.push(self.kinds.len());
            self.kinds.push(CUT);
            self.moments.push(Moment::on_host(Span::new(cut_ns, cut_ns)));
            if self.kinds.len() >= SEGMENT_TOKENS || self.cuts_ns.is_empty() {
                self.end_batch(traits);
            }
        }
    }

    fn end_batch(&mut self, traits: &[Traits]) {
        let Self { kinds, moments, boundaries, recorder_work, .. } = self;
        let batch = Batch { kinds, moments, traits, recorder_work, boundaries, goes_on: true };
        let is_kernel = |&kind: &Kind| traits[kind as usize].is_kernel;
        match &mut self.series {
            Some(series) => series.extend(&batch),
            None => self.series = Some(Series::new(&batch, kinds.iter().any(is_kernel))),
        }
        // The last cut opens the next batch.
        self.kinds.drain(..self.kinds.len() - 1);
        self.moments.drain(..self.moments.len() - 1);
        self.boundaries = vec![0];
    }

    /// `None` where the ranges hold too few commands to be steps.
    pub fn finish(mut self, traits: &[Traits]) -> Option<Series> {
        self.cut_until(i64::MAX, traits);
        let mut series = self.series?;
        series.name = Some(self.name);
        let has_commands =
            series.commands() as f64 >= series.count() as f64 * MIN_COMMANDS_PER_NAMED_STEP;
        (has_commands && !series.span.is_empty()).then_some(series)
    }
}
