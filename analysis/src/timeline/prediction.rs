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
    /// The lead at each call's begin, and at each command's end. Sorted.
    call_leads: Vec<Lead>,
    command_leads: Vec<Lead>,
}

/// How much sooner the predicted run gets to where the real one was at `real_ns`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lead {
    real_ns: i64,
    ns: i64,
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
        let run = self.run();
        let schedule = self.schedule(finding)?;
        let commands = run.commands.indexes();
        let commands =
            commands.filter_map(|index| Some((Item::Command(index), schedule.command(index)?)));
        let calls = schedule.calls().map(|(call, span)| (Item::Call(call), span));
        let mut lanes = BTreeMap::<Lane, Vec<Bar>>::new();
        let mut call_leads = Vec::new();
        let mut command_leads = Vec::new();
        for (item, span) in calls.chain(commands) {
            let Some((lane, real)) = self.place(item) else { continue };
            let Span { start_ns, end_ns } = real.span;
            match item {
                Item::Call(_) => {
                    call_leads.push(Lead { real_ns: start_ns, ns: start_ns - span.start_ns })
                }
                _ => command_leads.push(Lead { real_ns: end_ns, ns: end_ns - span.end_ns }),
            }
            if !span.is_empty() {
                lanes.entry(lane).or_default().push(Bar::new(span, real.kind, Some(item)));
            }
        }
        call_leads.sort_unstable();
        command_leads.sort_unstable();
        let flatten = |(lane, bars)| (lane, vec![Track::Exact(packing::flatten(bars))]);
        let lanes = lanes.into_iter().map(flatten).collect();
        let span = Span::new(run.span.start_ns, schedule.end_ns());
        let unknown_shares = run.catalog.devices.map(|_| Default::default());
        let timeline = Timeline::new(run.catalog.clone(), span, None, unknown_shares, lanes);
        Some(Prediction { timeline, call_leads, command_leads })
    }
}

impl Prediction {
    /// How much sooner the run would get to where it really was at this time: to the call that
    /// begins then, or else to the end of the last command.
    pub fn lead_ns(&self, real_ns: i64) -> i64 {
        let ended = self.command_leads.partition_point(|lead| lead.real_ns <= real_ns);
        match self.call_leads.binary_search_by_key(&real_ns, |lead| lead.real_ns) {
            Ok(call) => self.call_leads[call].ns,
            Err(_) => self.command_leads[..ended].last().map_or(0, |lead| lead.ns),
        }
    }

    /// How long this part of the real run would take.
    pub fn duration_ns(&self, real: Span) -> i64 {
        (real.duration_ns() - (self.lead_ns(real.end_ns) - self.lead_ns(real.start_ns))).max(0)
    }
}
