//! The timeline as it should be with one finding's fix.
//!
//! Each step gains on the last, so the predicted run soon lies far ahead of the real one. To set a step
//! under its own prediction, a chart shifts the prediction by the lead that it has at the step's start.

use std::collections::BTreeMap;

use super::{Bar, Excerpt, Item, Lane, Timeline, Track, packing};
use crate::base::span::Span;
use crate::model::replay::Schedule;
use crate::speed::{self, model::Shared};

pub struct Prediction {
    /// Its bars have the items of the real ones. What the fix takes out, or hides, has none.
    pub timeline: Timeline,
    /// A real time and the lead there, for each call's begin and for each command's end. Sorted.
    call_leads_ns: Vec<(i64, i64)>,
    command_leads_ns: Vec<(i64, i64)>,
}

impl Excerpt {
    /// When each call and command should run with a finding's fix. `None` for a finding without a
    /// predicted saving.
    pub fn schedule(&self, finding: usize) -> Option<Schedule<'_>> {
        let id = self.findings().get(finding)?.fix_id?;
        speed::predict(&self.analysis, &Shared::new(&self.overall, &self.report.totals), id)
    }

    /// The [`Self::schedule`], laid out.
    pub fn predict(&self, finding: usize) -> Option<Prediction> {
        let (run, schedule) = (self.run(), self.schedule(finding)?);
        let commands = run.commands.indexes();
        let commands =
            commands.filter_map(|own| Some((Item::Command(own), schedule.command(own)?)));
        let calls = schedule.calls().map(|(call, span)| (Item::Call(call), span));
        let mut lanes = BTreeMap::<Lane, Vec<Bar>>::new();
        let (mut call_leads_ns, mut command_leads_ns) = (Vec::new(), Vec::new());
        for (item, span) in calls.chain(commands) {
            let Some((lane, real)) = self.place(item) else { continue };
            let Span { start_ns, end_ns } = real.span;
            match item {
                Item::Call(_) => call_leads_ns.push((start_ns, start_ns - span.start_ns)),
                _ => command_leads_ns.push((end_ns, end_ns - span.end_ns)),
            }
            if !span.is_empty() {
                lanes.entry(lane).or_default().push(Bar::new(span, real.kind, Some(item)));
            }
        }
        call_leads_ns.sort_unstable();
        command_leads_ns.sort_unstable();
        let flatten = |(lane, bars)| (lane, vec![Track::Exact(packing::flatten(bars))]);
        let timeline = Timeline::new(
            run.catalog.clone(),
            Span::new(run.span.start_ns, schedule.end_ns()),
            None,
            run.catalog.devices.map(|_| Default::default()),
            lanes.into_iter().map(flatten).collect(),
        );
        Some(Prediction { timeline, call_leads_ns, command_leads_ns })
    }
}

impl Prediction {
    /// How much sooner the run would get to where it really was at this time: to the call that
    /// begins then, or else to the end of the last command.
    pub fn lead_ns(&self, real_ns: i64) -> i64 {
        let ended = self.command_leads_ns.partition_point(|own| own.0 <= real_ns);
        match self.call_leads_ns.binary_search_by_key(&real_ns, |own| own.0) {
            Ok(call) => self.call_leads_ns[call].1,
            Err(_) => ended.checked_sub(1).map_or(0, |last| self.command_leads_ns[last].1),
        }
    }

    /// How long this part of the real run would take.
    pub fn duration_ns(&self, real: Span) -> i64 {
        (real.duration_ns() - (self.lead_ns(real.end_ns) - self.lead_ns(real.start_ns))).max(0)
    }
}
