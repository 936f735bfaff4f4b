//! A span of a trace that is in memory, analysed, and laid out.

use std::collections::BTreeMap;

use super::link_index::LinkIndex;
use super::names::Names;
use super::shares::ActivityBuilder;
use super::{
    Bar, Categories, Gauges, HostRows, Item, Lane, Shares, Timeline, Track, overview, packing,
    placement,
};
use crate::base::span::Span;
use crate::base::table::CommandIndex;
use crate::findings::finding::Finding;
use crate::model::analysis::Analysis;
use crate::model::loops::StepTime;
use crate::report::{Modelled, Report};
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::SourceSite;
use crate::trace::run::Run;
use crate::trace::{OpenError, Trace};

pub struct Excerpt {
    pub analysis: Analysis,
    /// The same that `summary` prints for this span.
    pub report: Report,
    pub(super) overall: Overall,
    pub timeline: Timeline,
    pub gauges: Gauges,
    pub by_kernel: Categories,
    pub by_buffer: Categories,
    /// The steps that can be visited, in order: all, or of a very long loop a sample and the slowest.
    pub steps: Vec<StepTime>,
    pub host: HostRows,
    names: Names,
    pub(super) links: LinkIndex,
}

impl Excerpt {
    /// So many calls take about 1 GiB, with all that a viewer keeps.
    pub const MAX_CALLS: u64 = 2_500_000;

    pub fn load(trace: &Trace, span: Span) -> Result<Self, OpenError> {
        let Modelled { report, overall, only_window } = Report::with_model(trace, span)?;
        // A window of a range lacks the facts that a viewer asks of a run that stands alone.
        let analysis = match only_window {
            Some(analysis) if span == trace.span() => analysis,
            _ => Analysis::of(trace.load(span)?.into()),
        };
        // The path is found now, so that no frame has to wait for it.
        analysis.critical_nodes();
        let steps = report.time_use.steps.iter();
        let steps = steps.flat_map(|steps| steps.sample.iter().chain(&steps.slowest));
        let steps = BTreeMap::from_iter(steps.map(|&step| (step.index, step)));
        Ok(Self {
            steps: steps.into_values().collect(),
            // These two need room to sort in, and so come before the bars take theirs.
            gauges: Gauges::of(&analysis, 0),
            links: LinkIndex::of(&analysis),
            timeline: lay_out(&analysis, &report.totals),
            by_kernel: Categories::by_kernel(&analysis.run),
            by_buffer: Categories::by_buffer(&analysis.run),
            host: HostRows::of(&analysis.run),
            names: Names::of(&analysis.run),
            analysis,
            report,
            overall,
        })
    }

    pub fn run(&self) -> &Run {
        &self.analysis.run
    }

    pub fn findings(&self) -> &[Finding] {
        &self.report.findings
    }

    /// Whether it holds all of its trace.
    pub fn is_whole(&self) -> bool {
        self.run().span == Span::new(0, self.run().trace_duration_ns)
    }

    /// The position in [`Self::steps`] of the step with this index, or of the next one there.
    pub fn step_position(&self, index: u64) -> Option<usize> {
        let last = self.steps.len().checked_sub(1)?;
        Some(self.steps.partition_point(|step| step.index < index).min(last))
    }

    /// All the commands of a finding about speed, and those that any other finding lists.
    pub fn concerned(&self, finding: usize) -> impl Iterator<Item = CommandIndex> {
        let run = self.run();
        let finding = &self.findings()[finding];
        let listed = if finding.changed_commands.is_empty() { &finding.commands[..] } else { &[] };
        let changed = run.command_ids.indexes(&finding.changed_commands);
        changed.chain(listed.iter().filter_map(|&id| run.command_with_id(id)))
    }

    /// The lane of `item`, and its whole bar.
    pub fn place(&self, item: Item) -> Option<(Lane, Bar)> {
        placement::place(&self.analysis, item)
    }

    /// What to write on the bar of `item`. Printable.
    pub fn label(&self, item: Item) -> String {
        placement::label(&self.analysis, item)
    }

    /// For a kernel's label that starts like another's, the part that tells it apart.
    pub fn distinct_tail(&self, label: &str) -> Option<&str> {
        self.names.tails.get(label).map(String::as_str)
    }

    /// The sites of all launches of a command's kernel. Under a budget few have a stack.
    pub fn sites_of_kernel(&self, command: CommandIndex) -> impl Iterator<Item = &SourceSite> {
        let is_launch = self.run().operation(command).launch.is_some();
        let sites = if is_launch { self.names.sites.get(&self.run().label(command)) } else { None };
        sites.into_iter().flatten()
    }

    /// What `item` of `other` is here. Only commands have ids that last.
    pub fn find(&self, other: &Self, item: Item) -> Option<Item> {
        self.run().command_with_id(other.run().id(item.command()?)).map(Item::Command)
    }

    /// A finding's commands, with the calls that enqueued them and the transfers inferred for
    /// them. For a finding about no command, the calls where it points.
    pub fn evidence(&self, position: usize) -> Vec<Item> {
        let run = self.run();
        let Some(finding) = self.findings().get(position) else { return Vec::new() };
        if finding.commands.is_empty()
            && let Some(place) = finding.evidence
        {
            let inside = run.calls.entries().filter(|(_, call)| place.hull(call.span()) == place);
            return inside.map(|(call, _)| Item::Call(call)).collect();
        }
        let items = |command: CommandIndex| {
            let inferred = placement::inferred_for(&self.analysis, command).map(|(item, _)| item);
            let call = Item::Call(run.commands[command].call);
            [Item::Command(command), call].into_iter().chain(inferred)
        };
        self.concerned(position).flat_map(items).collect()
    }
}

fn lay_out(analysis: &Analysis, totals: &Totals) -> Timeline {
    let run = &*analysis.run;
    let stack = |(lane, bars)| {
        let rows = match lane {
            Lane::Untimed(_) => vec![packing::flatten(bars)],
            _ => packing::stack(bars),
        };
        (lane, rows.into_iter().map(Track::Exact).collect())
    };
    let mut lanes: BTreeMap<_, _> =
        placement::bars_by_lane(analysis).into_iter().map(stack).collect();
    let mut activity = ActivityBuilder::new(overview::bins(run.span));
    activity.add(analysis);
    lanes.insert(Lane::Activity, vec![Track::Coarse(activity.finish())]);
    let shares = Shares::of_each_device(totals);
    Timeline::new(run.catalog.clone(), run.span, placement::device_work(analysis), shares, lanes)
}
