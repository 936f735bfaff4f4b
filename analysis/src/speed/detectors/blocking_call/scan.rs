//! Goes through each thread's calls, and finds the waits that kept it from its next visit.

use std::ops::Range;

use clscope_format::CommandKind;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::footprint::Footprint;
use crate::base::hardware::FASTEST_HOST_WRITE_BYTES_PER_NS;
use crate::base::marks::Marks;
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, QueueIndex};
use crate::model::host_memory::HostBytes;
use crate::speed::model::Model;
use crate::thresholds::MAX_VISIT_COMMANDS;
use crate::trace::run::{Class, Operation, Role};

/// What a thread visits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Queue(QueueIndex),
    Device(Option<DeviceIndex>),
}

impl Lane {
    fn holds(self, operation: &Operation) -> bool {
        match self {
            Self::Queue(queue) => operation.queue == queue,
            Self::Device(device) => operation.device == device,
        }
    }
}

struct Visit {
    lane: Lane,
    /// A thread's commands have consecutive indexes.
    commands: Range<CommandIndex>,
    /// The waits of the visit before, which this one may have had no need of.
    waits_before: Vec<CallIndex>,
    /// It meets a lane of its round again, or needs its data, and so begins a new round.
    ends_round: bool,
    /// It does more than tidy up.
    has_work: bool,
}

/// The visits before the current one that one wait would do for.
#[derive(Default)]
struct Round {
    lanes: FxHashSet<Lane>,
    first_command: Option<CommandIndex>,
    footprint: Footprint,
    has_needless_waits: bool,
}

/// The waits that kept a thread from its next visit, each with the first command of that.
#[derive(Default)]
pub(super) struct Found {
    pub needless: Vec<(CallIndex, CommandIndex)>,
    /// The blocking uploads in the last visit of each round that has such waits.
    pub last_uploads: Vec<CallIndex>,
    /// The waits that protect host memory which their round uses again; and those of them where
    /// another visit does.
    pub protecting: Marks,
    pub sharing: Marks,
}

pub(super) struct Scan<'a> {
    model: &'a Model<'a>,
    round: Round,
    /// Of the current visit.
    footprint: Footprint,
    waits: Vec<CallIndex>,
    /// For each array that went to one queue after another, whether it always held the same. Under a
    /// budget, the few steps with fingerprints speak for those that follow.
    broadcasts: FxHashMap<HostBytes, bool>,
    /// For each array that was read from one device and sent to another, whether it ever held the same.
    relays: FxHashMap<HostBytes, bool>,
    /// Several devices run like-named kernels, and so each its share of one job.
    splits_work: bool,
    pub found: Found,
}

impl<'a> Scan<'a> {
    pub fn new(model: &'a Model<'a>) -> Self {
        let groups = model.launches.keys();
        let groups = groups.map(|group| (&model.catalog.kernels[group.kernel].name, group.device));
        let names = groups.unique().map(|(name, _)| name);
        Self {
            model,
            round: Round::default(),
            footprint: Footprint::default(),
            waits: Vec::new(),
            broadcasts: FxHashMap::default(),
            relays: FxHashMap::default(),
            splits_work: !names.into_iter().all_unique(),
            found: Found::default(),
        }
    }

    pub fn add_thread(&mut self, calls: impl Iterator<Item = CallIndex>, has_one_device: bool) {
        let run = self.model.run;
        let mut visit = None::<Visit>;
        for call in calls {
            if let Role::Enqueue(operation) = run.site(call).role
                && let Some(command) = run.command_of(call)
            {
                let operation = &run.operations[operation];
                let lane = if has_one_device {
                    Lane::Queue(operation.queue)
                } else {
                    Lane::Device(operation.device)
                };
                let mut current = match visit.take() {
                    Some(current) if current.lane == lane => {
                        self.forget_barrier(&current);
                        current
                    }
                    previous => self.open_visit(previous, command, lane),
                };
                self.add_command(&mut current, command);
                visit = Some(current);
            }
            let awaits_user_event = run.site(call).role == Role::Wait
                && run.events(call).iter().any(|event| event.command_id().is_none());
            if run.blocks(call) && !awaits_user_event && visit.is_some() {
                self.waits.push(call);
            }
        }
        if let Some(visit) = visit {
            self.close_visit(visit);
        }
        self.round = Round::default();
        self.waits.clear();
    }

    /// Waits in the middle of a visit that take in other lanes too end a stage on purpose. They are not
    /// what keeps the thread from the next lane.
    fn forget_barrier(&mut self, visit: &Visit) {
        let run = self.model.run;
        let is_for_other_lane = |&wait: &CallIndex| match (run.site(wait).role, visit.lane) {
            (Role::Finish(queue), Lane::Queue(visited)) => queue != visited,
            (Role::Finish(queue), Lane::Device(visited)) => {
                run.catalog.queues[queue].device != visited
            }
            _ => false,
        };
        let last_call = run.commands[CommandIndex(visit.commands.end.0 - 1)].call;
        if self.waits.iter().rev().take_while(|&&wait| wait > last_call).any(is_for_other_lane) {
            self.waits.clear();
        }
    }

    fn open_visit(&mut self, previous: Option<Visit>, command: CommandIndex, lane: Lane) -> Visit {
        let run = self.model.run;
        let queue_of = |command| &run.catalog.queues[run.operation(command).queue];
        let queue = queue_of(command);
        let mut waits_before = std::mem::take(&mut self.waits);
        if let Some(previous) = previous {
            // A long visit or another context, before the next queue even exists, is a phase of its
            // own, as in a benchmark.
            let Range { start, end } = previous.commands;
            let is_long = (end.0 - start.0) as usize > MAX_VISIT_COMMANDS;
            if is_long || queue_of(CommandIndex(end.0 - 1)).context != queue.context {
                let made_ns = run.catalog.queues.lifetime(run.operation(command).queue).created_ns;
                waits_before.retain(|&wait| run.calls[wait].begin_ns >= made_ns);
            }
            self.close_visit(previous);
        }
        // Waits for this lane's own work show that the thread had fed it first, as the fix would.
        let waits = waits_before.iter().filter_map(|&call| self.model.waits.of_call(call));
        let mut awaited = waits.flat_map(|wait| self.model.waits.covered(wait));
        let ends_round = self.round.lanes.contains(&lane)
            || awaited.any(|&command| lane.holds(run.operation(command)));
        Visit { lane, commands: command..command, waits_before, ends_round, has_work: false }
    }

    fn add_command(&mut self, visit: &mut Visit, command: CommandIndex) {
        let (model, run) = (self.model, self.model.run);
        let operation = run.operation(command);
        visit.commands.end = CommandIndex(command.0 + 1);
        visit.has_work |= match run.class(command) {
            Class::Kernel => true,
            Class::Transfer(_) => operation.kind != CommandKind::Unmap,
            Class::Other | Class::Ordering => false,
        };
        let mut first = visit.commands.start;
        if !visit.ends_round
            && let Some(first_of_round) = self.round.first_command
        {
            let round = first_of_round..visit.commands.start;
            let mut awaited = run.awaited_commands(run.commands[command].call);
            visit.ends_round = awaited.any(|awaited| round.contains(&awaited))
                || (model.host_history.filled_by(command).iter())
                    .any(|&read| round.contains(&read) && self.passes_on(read, command))
                || self.round.footprint.feeds(model.catalog, &mut self.footprint, operation);
            first = first_of_round;
        }
        // The host may have refilled or read that memory since, which only the wait made safe.
        for &earlier in model.host_history.previous(command) {
            if (first..command).contains(&earlier)
                && !(earlier < visit.commands.start && self.sends_again(earlier, command))
                && let Some(wait) = model.waits.covering(earlier)
                && wait.call < run.commands[command].call
            {
                self.found.protecting.add(wait.call);
                if earlier < visit.commands.start {
                    self.found.sharing.add(wait.call);
                }
            }
        }
        self.footprint.add(operation);
    }

    /// Whether an upload may send what a read brought. Where devices split one job, it does not if
    /// fingerprints show that the host refills the array; or, without any, if it has the time to.
    fn passes_on(&mut self, read: CommandIndex, upload: CommandIndex) -> bool {
        let (model, run) = (self.model, self.model.run);
        let Some(array) = HostBytes::of(run, upload) else { return true };
        if !self.splits_work || HostBytes::of(run, read).as_ref() != Some(&array) {
            return true;
        }
        if let Some((brought, sent)) = model.fingerprints([read, upload]) {
            *self.relays.entry(array.clone()).or_default() |= brought == sent;
        }
        let refill_ns = (array.len() / FASTEST_HOST_WRITE_BYTES_PER_NS) as i64;
        let has_no_time = !model.is_known_ended(read, run.call_of(upload).begin_ns - refill_ns);
        self.relays.get(&array).copied().unwrap_or(has_no_time)
    }

    /// Whether both transfers send one array, and fingerprints show that the host leaves it alone in
    /// between. All such writes can be under way at once.
    fn sends_again(&mut self, earlier: CommandIndex, later: CommandIndex) -> bool {
        let run = self.model.run;
        let are_writes =
            [earlier, later].map(|write| run.operation(write).kind) == [CommandKind::Write; 2];
        let Some(array) = HostBytes::of(run, later) else { return false };
        if !are_writes || HostBytes::of(run, earlier).as_ref() != Some(&array) {
            return false;
        }
        if let Some((one, other)) = self.model.fingerprints([earlier, later]) {
            *self.broadcasts.entry(array.clone()).or_insert(true) &= one == other && !one.is_sample;
        }
        self.broadcasts.get(&array) == Some(&true)
    }

    fn close_visit(&mut self, visit: Visit) {
        if visit.ends_round {
            if std::mem::take(&mut self.round.has_needless_waits) {
                let run = self.model.run;
                let is_upload = |&&wait: &&CallIndex| matches!(run.site(wait).role, Role::Enqueue(at) if run.operations[at].kind == CommandKind::Write);
                let before_last = visit.waits_before.iter().dropping_back(1);
                self.found.last_uploads.extend(before_last.filter(is_upload));
            }
            self.round.lanes.clear();
            self.round.footprint.clear();
            self.round.first_command = None;
        } else if visit.has_work {
            self.round.has_needless_waits |= !visit.waits_before.is_empty();
            self.found
                .needless
                .extend(visit.waits_before.iter().map(|&wait| (wait, visit.commands.start)));
        }
        self.round.lanes.insert(visit.lane);
        self.round.first_command.get_or_insert(visit.commands.start);
        self.round.footprint.take_in(&mut self.footprint);
    }
}
