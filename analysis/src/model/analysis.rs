//! The model of one run, from which totals and findings are drawn.

use std::sync::{Arc, OnceLock};

use super::activity::DeviceActivity;
use super::driver_work::{LateBuild, Staging};
use super::graph::{Graph, Phase};
use super::idle::{IdleGap, IdleReasons};
use super::ordering;
use super::races::Races;
use super::residency::Residency;
use super::start_cause::StartCause;
use super::window::Window;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, Table};
use crate::trace::run::{Class, Direction, Run};

pub struct Analysis {
    pub run: Arc<Run>,
    pub residency: Residency,
    pub races: Races,
    pub(crate) graph: Graph,
    pub(crate) stagings: Vec<Staging>,
    pub(crate) late_builds: Vec<LateBuild>,
    /// Every command, after all that must precede it.
    pub(crate) sequence: Vec<CommandIndex>,
    pub(crate) window: Window,
    pub(super) known_ns: OnceLock<Table<CommandIndex, i64>>,
    pub(super) details: Details,
}

/// Only a viewer asks for these, so a summary does not pay for them.
#[derive(Default)]
pub(super) struct Details {
    critical_nodes: OnceLock<Marks>,
    slacks_ns: OnceLock<Table<CommandIndex, i64>>,
    activities: OnceLock<Table<DeviceIndex, DeviceActivity>>,
    idle_reasons: OnceLock<IdleReasons>,
}

impl Analysis {
    /// When the host first knew that each command had ended; `i64::MAX` for never.
    pub(crate) fn known_ns(&self) -> &Table<CommandIndex, i64> {
        self.known_ns.get_or_init(|| ordering::known_ns(&self.run, &self.graph))
    }

    /// Whether this window is part of the range that its pass is about.
    pub(crate) fn is_in_range(&self) -> bool {
        self.window.range.hull(self.run.span) == self.window.range
    }

    /// Window after window, this gives each command of the range once, after all that precede it.
    pub(crate) fn commands_in_order(&self) -> impl Iterator<Item = CommandIndex> {
        let run = &*self.run;
        let range = self.window.range;
        let released = &self.window.released;
        let first = if run.span.start_ns == range.start_ns { 0 } else { released.start };
        let end = if run.span.end_ns == range.end_ns { self.sequence.len() } else { released.end };
        let counts = move |&command: &CommandIndex| run.falls_in(range, run.counts_at_ns(command));
        self.sequence[first..end].iter().copied().filter(counts)
    }

    /// The first call makes a pass over the whole run.
    pub(crate) fn critical_nodes(&self) -> &Marks {
        self.details.critical_nodes.get_or_init(|| self.graph.critical_path().collect())
    }

    pub fn is_critical(&self, command: CommandIndex) -> bool {
        self.critical_nodes().has(command)
    }

    /// The calls that the critical path runs through, by thread and time.
    pub(crate) fn critical_calls(&self) -> impl Iterator<Item = CallIndex> {
        let held = self.graph.step_nodes().filter(|&node| self.critical_nodes().has(node));
        let steps = held.filter_map(|node| self.graph.step(node));
        steps.filter(|step| step.phase() != Phase::Enter).map(|step| step.call(&self.run))
    }

    /// How much later the command could have ended without the run ending later. The first call
    /// makes a pass over the whole run.
    pub fn slack_ns(&self, command: CommandIndex) -> Option<i64> {
        self.run.commands[command].span()?;
        Some(self.details.slacks_ns.get_or_init(|| self.graph.slacks_ns())[command])
    }

    pub fn start_cause(&self, command: CommandIndex) -> StartCause {
        StartCause::of(&self.run, &self.graph, command)
    }

    /// The first call makes a pass over the whole run.
    pub fn activity(&self, device: DeviceIndex) -> &DeviceActivity {
        let work = &self.idle_reasons().work;
        let of_device = |device| work.activity(&self.run, device, 0..work.slices.len());
        let of_all = || self.run.catalog.devices.indexes().map(of_device).collect();
        &self.details.activities.get_or_init(of_all)[device]
    }

    /// When data moved to or from each device outside any command: unasked, or through a staging buffer.
    pub(crate) fn unseen_transfers(&self) -> impl Iterator<Item = (DeviceIndex, Span)> {
        let moves = self.residency.transfers.iter();
        let moves =
            moves.flat_map(|moved| moved.devices(&self.run).map(|device| (device, moved.span)));
        moves.chain(self.stagings.iter().map(|staging| (staging.device, staging.span)))
    }

    /// Which way a transfer's data went. Only the model knows where a migration's came from.
    pub fn direction(&self, command: CommandIndex) -> Option<Direction> {
        let Class::Transfer(direction) = self.run.class(command) else { return None };
        let source = self.residency.source_of_migration(command);
        Some(source.map_or(direction, |_| Direction::DeviceToDevice))
    }

    pub(crate) fn new_idle_reasons(&self) -> IdleReasons {
        IdleReasons::of(&self.run, self.unseen_transfers().collect(), &self.late_builds)
    }

    fn idle_reasons(&self) -> &IdleReasons {
        self.details.idle_reasons.get_or_init(|| self.new_idle_reasons())
    }

    /// The gap around `time_ns`, if the device was idle then. The first call makes a pass over the
    /// whole run.
    pub fn idle_gap(&self, device: DeviceIndex, time_ns: i64) -> Option<IdleGap> {
        let DeviceActivity { kernels, exposed, other, .. } = self.activity(device);
        let mut gap = self.run.span;
        for busy in [kernels, exposed, other].map(|set| set.spans()) {
            let (before, after) =
                busy.split_at(busy.partition_point(|span| span.start_ns <= time_ns));
            let start_ns = before.last().map_or(gap.start_ns, |span| span.end_ns);
            gap = Span::new(start_ns, after.first().map_or(gap.end_ns, |span| span.start_ns))
                .clip(gap);
        }
        gap.contains(time_ns)
            .then(|| self.idle_reasons().explain(&self.run, &self.graph, device, gap))
    }
}
