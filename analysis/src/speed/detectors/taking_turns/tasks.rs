//! What keeps SOCL from spreading the program's launches over its devices, under any scheduler.
//!
//! Each launch is a task of StarPU's. SOCL declares every buffer that is not `CL_MEM_READ_ONLY` as
//! written, so tasks that share one run in turn, as do those of an in-order queue. A queue or a context
//! that names devices keeps its tasks on those.
//!
//! A *batch* is the commands between two waits, and a *round* is the time of one task.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::Memory;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::graph::Link;
use crate::speed::cause::{Cause, HeldTasks, SharedBuffer};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{MAX_FREED_ROUNDS_SHARE, MIN_TURNS};

/// The program's launches in the loop, and how many rounds they need.
pub(super) struct Tasks {
    launches: Vec<CommandIndex>,
    /// The platform's devices, and how many of them the program's queues can reach.
    devices: usize,
    reached_devices: usize,
    rounds: usize,
    /// With all devices, and with only the order that the tasks' data needs.
    freed_rounds: usize,
    shared_buffers: BTreeMap<MemoryIndex, SharedBuffer>,
    has_chained_queue: bool,
}

/// The latest commands that use one buffer, and could all run at once.
struct Users {
    last: CommandIndex,
    /// Of the buffer among the last one's accesses.
    position: usize,
    /// The rounds that must pass before any of them starts, and until all have ended.
    start_round: usize,
    end_round: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    AsGiven,
    /// As given, but on out-of-order queues.
    WithoutQueues,
    /// Also without the buffers that tasks share for no reason.
    Freed,
}

impl Tasks {
    pub fn of(model: &Model) -> Self {
        let (run, catalog) = (model.run, model.catalog);
        let forwarded = model.commands.iter().copied();
        let forwarded =
            forwarded.filter(|&at| run.operation(at).forwarded && model.is_in_loop(at)).sorted();
        let is_launch = |command: &CommandIndex| run.operation(*command).launch.is_some();
        let launches = forwarded.clone().filter(is_launch).collect_vec();
        let reached = launches.iter().map(|&launch| run.operation(launch).queue).unique();
        let reached: BTreeSet<DeviceIndex> = (reached.map(|queue| &catalog.queues[queue]))
            .flat_map(|queue| match (queue.device, queue.context) {
                (None, Some(context)) => catalog.contexts[context].devices.clone(),
                (device, _) => Vec::from_iter(device),
            })
            .collect();
        let process = launches.first().map(|&launch| run.process_of(launch));
        let offered =
            catalog.devices.iter().filter(|at| at.forwards && Some(at.process) == process);
        let fed = catalog.queues.iter().filter(|at| !at.forwards && Some(at.process) == process);
        let mut tasks = Self {
            launches,
            devices: offered.count().max(fed.map(|queue| queue.device).unique().count()).max(1),
            reached_devices: reached.len().max(1),
            rounds: 0,
            freed_rounds: 0,
            shared_buffers: BTreeMap::new(),
            has_chained_queue: false,
        };
        let next_waits = model.next_waits();
        for (_, batch) in &forwarded.chunk_by(|&command| next_waits[run.commands[command].call]) {
            let batch = batch.collect_vec();
            let count = batch.iter().filter(|command| is_launch(command)).count();
            let least_rounds = count.div_ceil(tasks.devices);
            let mut sharers = BTreeMap::new();
            let [given, without_queues, freed] =
                [Order::AsGiven, Order::WithoutQueues, Order::Freed]
                    .map(|order| longest_chain(model, &batch, order, &mut sharers))
                    .map(|rounds| rounds.max(least_rounds));
            tasks.rounds += given.max(count.div_ceil(tasks.reached_devices));
            tasks.freed_rounds += freed;
            let is_in_order = batch.iter().any(|&command| !run.is_out_of_order(command));
            tasks.has_chained_queue |= is_in_order && freed < given;
            if freed < without_queues {
                tasks.shared_buffers.extend(sharers);
            }
        }
        tasks
    }

    /// Whether the scheduler had several tasks to place at a time.
    pub fn leave_a_choice(&self) -> bool {
        self.rounds as f64 <= self.launches.len() as f64 * MAX_FREED_ROUNDS_SHARE
    }

    /// `real_launches` are those that the scheduler made of the tasks.
    pub fn fix(self, real_launches: impl Iterator<Item = CommandIndex>) -> Option<Fix> {
        let left_share = self.freed_rounds as f64 / self.rounds.max(1) as f64;
        if self.launches.len() < MIN_TURNS || left_share > MAX_FREED_ROUNDS_SHARE {
            return None;
        }
        let is_tied = self.reached_devices < self.devices;
        let buffers = Vec::from_iter(self.shared_buffers.into_values());
        let is_written = buffers.iter().any(|buffer| !buffer.is_only_read);
        let kind = if is_tied || self.has_chained_queue {
            FixKind::FreeQueue
        } else if is_written {
            FixKind::BufferPerTask
        } else {
            FixKind::MarkReadOnly
        };
        let conditions = [
            (Condition::TasksKeepToParts, is_written),
            (Condition::EachTaskIsAwaited, self.has_chained_queue),
            (Condition::NoKernelWrites, buffers.iter().any(|buffer| buffer.is_only_read)),
            (Condition::AnyDeviceWillDo, is_tied),
        ];
        let facts = HeldTasks {
            tasks: self.launches,
            devices: self.devices,
            reached_devices: self.reached_devices,
            is_queue_in_order: self.has_chained_queue,
            buffers,
            left_share,
        };
        Some(Fix {
            conditions: conditions
                .into_iter()
                .filter(|&(_, is_needed)| is_needed)
                .map(|(condition, _)| condition)
                .collect(),
            standing: Standing::AtLeastNote,
            ..Fix::new(kind, Cause::HeldTasks(facts), real_launches.collect())
        })
    }
}

/// In rounds. The buffers that only [`Order::Freed`] lets tasks share go into `sharers`.
fn longest_chain(
    model: &Model,
    batch: &[CommandIndex],
    order: Order,
    sharers: &mut BTreeMap<MemoryIndex, SharedBuffer>,
) -> usize {
    let (run, graph) = (model.run, model.graph);
    let mut end_rounds = FxHashMap::<CommandIndex, usize>::default();
    let mut users = FxHashMap::<MemoryIndex, Users>::default();
    for &command in batch {
        let operation = run.operation(command);
        let keeps_queue = order == Order::AsGiven || run.is_out_of_order(command);
        let edges = graph.edges(command).filter(|edge| {
            edge.link() == Link::WaitList || (edge.link() == Link::Queue && keeps_queue)
        });
        let before = edges.filter_map(|edge| end_rounds.get(&graph.command(edge.from())?).copied());
        let mut start_round = before.max().unwrap_or(0);
        for (position, access) in operation.accesses.iter().enumerate() {
            let first = || Users { last: command, position, start_round: 0, end_round: 0 };
            let users = users.entry(access.root).or_insert_with(first);
            let are_launches =
                operation.launch.is_some() && run.operation(users.last).launch.is_some();
            let is_read_only = model.catalog.memories[access.root].flags & Memory::READ_ONLY != 0;
            let mut joins = users.last == command || (are_launches && is_read_only);
            if !joins
                && order == Order::Freed
                && let Some(shared) = needlessly_shared(model, users, command, position)
            {
                sharers.insert(access.root, shared);
                joins = true;
            }
            if !joins {
                users.start_round = users.end_round;
            }
            (users.last, users.position) = (command, position);
            start_round = start_round.max(users.start_round);
        }
        let end_round = start_round + usize::from(operation.launch.is_some());
        for access in &operation.accesses {
            users.entry(access.root).and_modify(|at| at.end_round = at.end_round.max(end_round));
        }
        end_rounds.insert(command, end_round);
    }
    end_rounds.into_values().max().unwrap_or(0)
}

/// Two tasks need not take turns on a buffer that both only read, or in which one kernel does two
/// different pieces of work. On an in-order queue, other arguments alone suggest the next time step.
fn needlessly_shared(
    model: &Model,
    users: &Users,
    task: CommandIndex,
    position: usize,
) -> Option<SharedBuffer> {
    let run = model.run;
    let (earlier, later) = (run.operation(users.last).launch?, run.operation(task).launch?);
    let is_only_read =
        only_reads(model, users.last, users.position) && only_reads(model, task, position);
    let name = |kernel| &model.catalog.kernels[kernel].name;
    let is_other_piece = name(earlier.kernel) == name(later.kernel)
        && users.position == position
        && (earlier.offset != later.offset
            || (run.is_out_of_order(task) && run.arguments(users.last) != run.arguments(task)));
    (is_only_read || is_other_piece).then_some(SharedBuffer { task, position, is_only_read })
}

fn only_reads(model: &Model, task: CommandIndex, position: usize) -> bool {
    [Some(task), model.real_launch_like(task)].into_iter().flatten().any(|launch| {
        model.uses(launch).nth(position).is_some_and(|(_, effect)| !effect.may_write())
    })
}
