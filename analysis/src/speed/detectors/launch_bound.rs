//! Launches cost more than the kernels that they start.
//!
//! Only launches of one kernel that follow each other closely can be merged; a step of many different
//! kernels is left alone. So are launches that the trace shows to build on each other, and those
//! whose end the host awaits before it makes the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use clscope_format::DeviceKind;
use itertools::Itertools;

use crate::base::hardware::MAX_LAUNCH_LATENCY_NS;
use crate::base::sample::percentile;
use crate::base::table::{CommandIndex, MemoryIndex, TableIndex};
use crate::findings::fix_kind::FixKind;
use crate::model::effect::{Effect, loads};
use crate::model::host_memory::overlap;
use crate::model::kernel::Occupancy;
use crate::model::replay::Cut;
use crate::model::waits::Wait;
use crate::speed::cause::{Cause, CostlyLaunches};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::{LaunchGroup, Model};
use crate::thresholds::{
    MAX_TRACING_SHARE_OF_LAUNCH, MIN_COUNTED_FILL_SHARE, MIN_MERGED_LAUNCHES, MIN_MERGED_SHARE,
};
use crate::trace::run::Access;

/// So many launches of a kernel, spread over all, are looked at.
const SAMPLED_LAUNCHES: usize = 101;
/// The result of a launch is followed through so many commands.
const MAX_FOLLOWED_COMMANDS: usize = 32;

/// How one launch stands to the next.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Relation {
    /// They have other ranges or arguments, and may work on other parts of the data.
    Parts,
    /// They are the same launch.
    Repeats,
    /// The second needs the result of the first, or the host does.
    Chained,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let mut by_kind = BTreeMap::<FixKind, Vec<CostlyLaunches>>::new();
    for (&group, launches) in &model.launches {
        if launches.len() < MIN_MERGED_LAUNCHES || !are_close(model, group, launches) {
            continue;
        }
        let pairs = sampled_pairs(launches).map(|(one, next)| relation(model, one, next));
        let counts = pairs.counts().into_iter();
        let kind = match counts.max_by_key(|&(relation, count)| (count, relation)) {
            Some((Relation::Parts, _)) => FixKind::MergeLaunches,
            Some((Relation::Repeats, _)) => FixKind::LoopInKernel,
            Some((Relation::Chained, _)) | None => continue,
        };
        by_kind.entry(kind).or_default().extend(costly(model, group, launches, kind));
    }
    let fixes = by_kind.into_iter().filter_map(|(kind, mut kernels)| {
        kernels.sort_by_key(|costly| {
            Reverse(costly.launch_ns.saturating_mul(costly.launches.len() as i64))
        });
        let in_place = changed_in_place(model, kernels.first()?.launches[0]);
        let condition = match kind {
            FixKind::LoopInKernel => Condition::ItemsReadOnlyTheirOwn(in_place),
            _ => Condition::LaunchesIndependent(in_place),
        };
        let merged = kernels.iter().flat_map(|costly| &costly.launches[1..]).copied().collect();
        let mut pairs = kernels.iter().flat_map(|costly| costly.launches.iter().tuple_windows());
        let is_interrupted = pairs.any(|(&one, &next)| is_used_between(model, one, next));
        let fix = Fix::new(kind, Cause::CostlyLaunches(kernels), merged).only_if(condition);
        Some(match kind {
            _ if !is_interrupted => fix,
            FixKind::LoopInKernel => fix.only_if(Condition::LoopEndsForOtherCommands),
            _ => fix.only_if(Condition::EachLaunchGetsItsPart),
        })
    });
    fixes.collect()
}

/// Whether few other commands lie between a kernel's launches, on any device.
fn are_close(model: &Model, group: LaunchGroup, launches: &[CommandIndex]) -> bool {
    let of_kernel = model.launches.iter().skip_while(|(other, _)| other.kernel != group.kernel);
    let of_kernel = of_kernel.take_while(|(other, _)| other.kernel == group.kernel);
    let count: usize = of_kernel.map(|(_, launches)| launches.len()).sum();
    let Some((first, last)) = launches.iter().minmax().into_option() else { return false };
    count as f64 >= f64::from(last.0 - first.0) * MIN_MERGED_SHARE
}

/// Launches with the ones that follow them. The step is odd, so that it keeps time with no short loop.
fn sampled_pairs(launches: &[CommandIndex]) -> impl Iterator<Item = (CommandIndex, CommandIndex)> {
    launches.iter().copied().tuple_windows().step_by((launches.len() / SAMPLED_LAUNCHES) | 1)
}

/// The wait through which the host learned of this launch's end in particular.
fn wait_for<'a>(model: &'a Model, launch: CommandIndex) -> Option<&'a Wait> {
    let wait = model.waits.covering(launch).filter(|wait| model.run.blocks(wait.call))?;
    (model.awaited_kernel(wait)?.0 == launch).then_some(wait)
}

fn relation(model: &Model, one: CommandIndex, next: CommandIndex) -> Relation {
    let run = model.run;
    let (Some(range), Some(next_range)) = (run.operation(one).launch, run.operation(next).launch)
    else {
        return Relation::Chained;
    };
    if is_passed_on(model, one) {
        return Relation::Chained;
    }
    if range.offset != next_range.offset {
        return Relation::Parts;
    }
    let is_awaited = wait_for(model, one).is_some_and(|wait| wait.call < run.commands[next].call);
    // A range that grows or shrinks over one buffer is a wavefront, or a reduction.
    let is_front = range.global != next_range.global && changed_in_place(model, one).is_some();
    if is_awaited || is_front {
        Relation::Chained
    } else if run.arguments(one) == run.arguments(next)
        && run.operation(one).accesses == run.operation(next).accesses
    {
        if is_used_between(model, one, next) { Relation::Chained } else { Relation::Repeats }
    } else {
        Relation::Parts
    }
}

/// Whether other work, before the next launch, changes what that uses or uses what it changes. Such work
/// could not come between the two if they were one.
fn is_used_between(model: &Model, one: CommandIndex, next: CommandIndex) -> bool {
    let between = (one.0 + 1..next.0).take(MAX_FOLLOWED_COMMANDS).map(CommandIndex);
    between.flat_map(|command| model.uses(command)).any(|(other, other_effect)| {
        model.uses(next).any(|(access, effect)| {
            (effect.may_write() || other_effect.may_write()) && meets(access, other)
        })
    })
}

fn meets(one: &Access, other: &Access) -> bool {
    one.root == other.root && overlap(&one.extent(), &other.extent())
}

/// For each of a command's accesses.
fn may_load<'a>(model: &'a Model, command: CommandIndex) -> impl Iterator<Item = bool> + 'a {
    loads(model.run, command).map(|loads| loads != Some(false))
}

/// A buffer that a launch may both load from and store to.
fn changed_in_place(model: &Model, launch: CommandIndex) -> Option<MemoryIndex> {
    let mut uses = model.uses(launch).zip(may_load(model, launch));
    let found = uses.find(|&((_, effect), loads)| {
        loads && matches!(effect, Effect::Stores | Effect::MayWrite | Effect::Unknown)
    });
    found.map(|((access, _), _)| access.memory)
}

/// Bytes that hold a launch's result, or something that was made from it.
struct Output<'a> {
    access: &'a Access,
    /// The position of the argument through which the launch itself wrote them.
    argument: Option<usize>,
}

/// Whether a later launch of the kernel reads what this one wrote, as another argument, as when two
/// buffers swap roles; or reads what other commands, or the host, have made of that.
fn is_passed_on(model: &Model, launch: CommandIndex) -> bool {
    let run = model.run;
    let written = |command| {
        let uses = model.uses(command).enumerate().filter(|(_, (_, effect))| effect.may_write());
        uses.map(|(position, (access, _))| Output { access, argument: Some(position) })
    };
    let kernel_of = |command| model.launch_group(command).map(|group| group.kernel);
    let mut results = written(launch).collect_vec();
    let mut reads = Vec::new();
    let later = run.commands.indexes().skip(launch.position() + 1).take(MAX_FOLLOWED_COMMANDS);
    for command in later {
        let is_same_kernel = kernel_of(command) == kernel_of(launch);
        let inputs = run.operation(command).accesses.iter().zip(may_load(model, command));
        let takes_result = inputs.enumerate().any(|(position, (input, loads))| {
            let is_new_input =
                |result: &Output| !is_same_kernel || result.argument != Some(position);
            loads
                && results.iter().any(|result| is_new_input(result) && meets(result.access, input))
        });
        if is_same_kernel {
            if takes_result {
                return true;
            }
        } else if takes_result
            || model.host_history.filled_by(command).iter().any(|read| reads.contains(read))
        {
            reads.push(command);
            results.extend(written(command).map(|result| Output { argument: None, ..result }));
        } else {
            results.retain(|result| !written(command).any(|new| new.access == result.access));
        }
    }
    false
}

/// `None` where the median launch costs less than the median run would on the full device.
fn costly(
    model: &Model,
    group: LaunchGroup,
    launches: &[CommandIndex],
    kind: FixKind,
) -> Option<CostlyLaunches> {
    let sampled = || sampled_pairs(launches).map(|(_, launch)| launch);
    let kernel_ns = percentile(sampled().map(|launch| model.duration_ns(launch)), 50)?;
    let launch_ns = percentile(sampled().map(|launch| launch_cost_ns(model, group, launch)), 50)?;
    // Repeats of the same launch would still take turns once they are one.
    let filled_share = match kind {
        FixKind::MergeLaunches => {
            Occupancy::of(model.catalog, model.run.operation(launches[0]))?.unit_share()
        }
        _ => 1.0,
    };
    if launch_ns as f64 <= kernel_ns as f64 * filled_share.max(MIN_COUNTED_FILL_SHARE) {
        return None;
    }
    let waits = launches.iter().filter_map(|&launch| wait_for(model, launch));
    let waits = waits.filter(|wait| wait.command.is_none()).map(|wait| wait.call).collect();
    Some(CostlyLaunches { launches: launches.to_vec(), kernel_ns, launch_ns, filled_share, waits })
}

/// A launch's call, the delay until it starts, and the waking of a host that waits for it; without
/// hidden transfers and the cost of timing it.
fn launch_cost_ns(model: &Model, group: LaunchGroup, launch: CommandIndex) -> i64 {
    let (run, graph) = (model.run, model.graph);
    // On a CPU, a longer delay means that other work holds the cores.
    let is_cpu = model.catalog.devices[group.device].info.kind == DeviceKind::Cpu;
    let most_ns = if is_cpu { MAX_LAUNCH_LATENCY_NS } else { i64::MAX };
    let waking_ns =
        wait_for(model, launch).filter(|wait| wait.command.is_none()).map_or(0, |wait| {
            let call = &run.calls[wait.call];
            call.end_ns - graph.end_ns(launch).max(call.begin_ns)
        });
    let moves = Cut::of_moves(model.analysis.residency.transfers_for(launch));
    let cost_ns = (graph.call_overhead_ns(launch) - moves.call_ns).max(0)
        + (graph.lag_ns(launch) - moves.lag_ns).clamp(0, most_ns)
        + waking_ns.clamp(0, most_ns);
    if run.commands[launch].measured_span().is_none() {
        return cost_ns;
    }
    let event_ns = model.catalog.event_cost_ns(run.operation(launch).queue);
    cost_ns - event_ns.min((cost_ns as f64 * MAX_TRACING_SHARE_OF_LAUNCH) as i64)
}
