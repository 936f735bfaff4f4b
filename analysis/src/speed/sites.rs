//! The calls whose lines a fix would change, and what each line costs.

use clscope_format::CommandKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::{Cause, HeldTasks};
use super::fix::Fix;
use super::model::Model;
use crate::base::table::{CallIndex, CommandIndex, SiteIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::repeats::makes_object;
use crate::trace::catalog::{Object, SiteCosts};
use crate::trace::run::{Role, Run};

/// A call, and the time for which it answers.
pub(crate) type CallCost = (CallIndex, i64);

pub(crate) fn calls_to_change(model: &Model, fix: &Fix) -> Vec<CallCost> {
    let run = model.run;
    let timed = |call: CallIndex| (call, run.calls[call].span().duration_ns());
    match &fix.cause {
        Cause::FrequentWaits(_) | Cause::BlockingCalls(_) | Cause::HostTurns(_) => {
            fix.cause.waits().into_iter().map(timed).collect()
        }
        Cause::DeviceTurns(ties) => ties.iter().map(|tie| (tie.call, 1)).collect(),
        // A poll has no stack, and follows the enqueue of what it asks about.
        Cause::Oversleeps(oversleeps) if !oversleeps.iter().any(|at| run.blocks(at.call)) => {
            fix.commands.iter().map(|command| enqueue_cost(model, command)).collect()
        }
        Cause::Oversleeps(oversleeps) | Cause::FixedSleeps { oversleeps, .. } => {
            oversleeps.iter().map(|oversleep| (oversleep.call, oversleep.late_ns)).collect()
        }
        Cause::RepeatedSetUp(facts) => {
            let calls = facts.calls.iter().map(|&(call, _)| call);
            calls.filter(|&call| makes_object(run, call)).map(timed).collect()
        }
        Cause::DebugBuilds(facts) => calls_in_role(
            run,
            |role| matches!(role, Role::Build(Some(program)) if facts.programs.has(program)),
        ),
        Cause::WrongDevice(_) if !model.has_forwarding_platform() => {
            let queues = fix.commands.iter().map(|launch| run.operation(launch).queue);
            let contexts = queues.filter_map(|queue| model.catalog.queues[queue].context);
            creations(run, contexts.map(Object::Context))
        }
        Cause::HeldTasks(facts) => of_held_tasks(model, facts),
        Cause::Stages(facts) => {
            // The wait for an item's last stage keeps the next item out of the first.
            let last = facts.stages.last().map_or(&[][..], |stage| &stage.launches);
            let waits = last.iter().filter_map(|&launch| model.waits.covering(launch));
            waits.map(|wait| timed(wait.call)).collect()
        }
        // The flags are those of the map, and not of the unmap that pays for them.
        _ if fix.kind == FixKind::MapForReading => {
            let maps = fix.commands.iter().flat_map(|unmap| model.host_history.filled_by(unmap));
            let maps = maps.filter(|&&map| run.operation(map).kind == CommandKind::Map);
            maps.map(|&map| enqueue_cost(model, map)).collect()
        }
        _ if model.has_forwarding_platform() => of_tasks_behind(model, fix),
        _ => fix.commands.iter().map(|command| enqueue_cost(model, command)).collect(),
    }
}

fn enqueue_cost(model: &Model, command: CommandIndex) -> CallCost {
    let cost_ns = model.graph.call_overhead_ns(command).saturating_add(model.duration_ns(command));
    (model.run.commands[command].call, cost_ns)
}

fn calls_in_role(run: &Run, is_wanted: impl Fn(Role) -> bool) -> Vec<CallCost> {
    run.calls.indexes().filter(|&call| is_wanted(run.site(call).role)).map(|at| (at, 1)).collect()
}

fn creations(run: &Run, objects: impl Iterator<Item = Object>) -> Vec<CallCost> {
    let objects = FxHashSet::from_iter(objects);
    calls_in_role(run, |role| matches!(role, Role::Create(object) if objects.contains(&object)))
}

/// Where the objects that hold the tasks back were made.
fn of_held_tasks(model: &Model, facts: &HeldTasks) -> Vec<CallCost> {
    let (run, catalog) = (model.run, model.catalog);
    let buffers = facts.buffers.iter().map(|buffer| Object::Memory(buffer.memory(run)));
    let mut objects = Vec::from_iter(buffers);
    let queue = run.operation(facts.tasks[0]).queue;
    let is_tied = facts.reached_devices < facts.devices;
    if facts.is_queue_in_order || (is_tied && catalog.queues[queue].device.is_some()) {
        objects.push(Object::Queue(queue));
    }
    objects.extend(facts.narrow_context(run).map(Object::Context));
    creations(run, objects.into_iter())
}

/// Behind a platform such as SOCL, the real launches are the scheduler's. The program's lines are those
/// that submit kernels of the same names.
fn of_tasks_behind(model: &Model, fix: &Fix) -> Vec<CallCost> {
    let run = model.run;
    let name = |command| Some(&model.catalog.kernels[run.operation(command).launch?.kernel].name);
    let names = FxHashSet::from_iter(fix.commands.iter().filter_map(name));
    let tasks = model.commands.iter().filter(|&&command| {
        run.operation(command).forwarded && name(command).is_some_and(|name| names.contains(name))
    });
    tasks.map(|&task| (run.commands[task].call, 1)).collect()
}

/// What calls from one line have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness<'a> {
    function: &'a str,
    kernel: Option<&'a str>,
    size_class: Option<u32>,
}

impl<'a> Likeness<'a> {
    fn of(run: &'a Run, site: SiteIndex) -> Self {
        let (site, catalog) = (&run.sites[site], &run.catalog);
        let (kernel, bytes) = match site.role {
            Role::Enqueue(operation) => {
                let operation = &run.operations[operation];
                (operation.launch.map(|launch| launch.kernel), operation.bytes)
            }
            Role::Create(Object::Kernel(kernel)) => (Some(kernel), None),
            Role::Create(Object::Memory(at)) => (None, Some(catalog.memories[at].size_bytes)),
            _ => (None, None),
        };
        Self {
            function: &site.function,
            kernel: kernel.map(|kernel| &*catalog.kernels[kernel].name),
            size_class: bytes.and_then(u64::checked_ilog2),
        }
    }

    fn of_function(self) -> Self {
        Self { function: self.function, kernel: None, size_class: Some(u32::MAX) }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    count: u64,
    ns: f64,
}

/// Under a budget, set-up calls have stacks and most of the loop's have none. So the cost of calls
/// without one goes to the lines of like calls, by how often each was seen.
pub(crate) fn costs(run: &Run, calls: impl IntoIterator<Item = CallCost>) -> SiteCosts {
    let mut by_site = FxHashMap::<SiteIndex, Sum>::default();
    for (call, ns) in calls {
        let sum = by_site.entry(run.calls[call].site).or_default();
        sum.count += 1;
        sum.ns += ns as f64;
    }
    // For each likeness, how many calls have a stack, and the cost of those that have none.
    let mut likes = FxHashMap::<Likeness, Sum>::default();
    let placed = || by_site.iter().filter_map(|(&at, sum)| Some((at, run.sites[at].stack?, sum)));
    for (site, _, sum) in placed() {
        let likeness = Likeness::of(run, site);
        for key in [likeness, likeness.of_function()] {
            likes.entry(key).or_default().count += sum.count;
        }
    }
    for (&site, sum) in by_site.iter().filter(|&(&site, _)| run.sites[site].stack.is_none()) {
        let likeness = Likeness::of(run, site);
        let key = if likes.contains_key(&likeness) { likeness } else { likeness.of_function() };
        likes.entry(key).and_modify(|like| like.ns += sum.ns);
    }
    let mut costs = SiteCosts::default();
    for (site, stack, sum) in placed() {
        let likeness = Likeness::of(run, site);
        let each_ns =
            [likeness, likeness.of_function()].map(|key| likes[&key].ns / likes[&key].count as f64);
        let ns = sum.ns + each_ns.iter().sum::<f64>() * sum.count as f64;
        costs.add_calls(stack, sum.count, ns as i64);
    }
    costs
}
