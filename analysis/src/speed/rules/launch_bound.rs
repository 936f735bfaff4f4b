//! Launches cost more than the kernels that they start.
//!
//! Only launches of one kernel that follow each other closely can be merged; a step of many different
//! kernels is left alone. It can be wrong where each launch needs the whole result of the one before.

use std::collections::BTreeMap;
use std::ops::Range;

use clscope_format::{Argument, DeviceKind};
use itertools::Itertools;

use super::hidden_transfer::time_of_moves;
use super::underfilled_launch::filled_share;
use super::wording::first_at;
use super::*;
use crate::base::hardware::{
    LOOP_AROUND_CALL_NS, MAX_LAUNCH_LATENCY_NS, MAX_PREPARATION_NS, SETTING_ARGUMENTS_NS,
};
use crate::base::marks::Marks;
use crate::base::sample::Sample;
use crate::base::table::*;
use crate::base::units;
use crate::model::hardware::event_cost_ns;
use crate::model::replay::Cut;
use crate::trace::run::{Role, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "launch-bound",
    title: "launches that cost more than their kernels",
    new: |_| Box::new(Observed::default()),
};

const MANY: u64 = 50;
/// A kernel can be merged if it makes up one in this many of the commands in its stretch of the run.
const MAX_STRIDE: u64 = 4;
/// A launch that leaves the device part empty is weighed as if it filled this share at least.
const MIN_COUNTED_SHARE: f64 = 0.25;
/// What goes from the host's time when a launch goes.
const LOOP_NS: i64 = LOOP_AROUND_CALL_NS + SETTING_ARGUMENTS_NS;

#[derive(Default)]
struct Observed(BTreeMap<LaunchGroup, Launches>);

#[derive(Default)]
struct Launches {
    count: u64,
    /// The lowest id and the highest.
    ids: Option<(u64, u64)>,
    /// How long each ran, and what launching it cost.
    times_ns: Sample<[i64; 2]>,
    /// The two that were enqueued first, in that order.
    firsts: Vec<Example>,
}

struct Example {
    order: (i64, u64),
    offset: Option<[u64; 3]>,
    arguments: Vec<Argument>,
    filled_share: f64,
    stack: Option<StackIndex>,
    is_awaited: bool,
}

impl Example {
    fn of(run: &Run, command: CommandIndex) -> Self {
        Self {
            order: run.enqueue_order(command),
            offset: run.operation(command).launch.map(|launch| launch.offset),
            arguments: run.arguments(command).to_vec(),
            filled_share: filled_share(&run.catalog, run.operation(command)),
            stack: run.site(run.commands[command].call).stack,
            is_awaited: wait_after(run, command).is_some(),
        }
    }
}

/// A kernel whose launches would be merged into its first.
#[derive(Clone, Copy)]
struct Merge {
    first_id: u64,
    /// They cover different parts, and would fill the device together.
    are_tiles: bool,
    empty_kernel_ns: i64,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let (run, graph) = (context.run, context.graph);
        for (group, commands) in context.launches(|command| context.is_new(command)) {
            // On a CPU, a longer delay means that other work holds the cores.
            let is_cpu = context.catalog.devices[group.1].info.kind == DeviceKind::Cpu;
            let most_ns = if is_cpu { MAX_LAUNCH_LATENCY_NS } else { i64::MAX };
            let launches = self.0.entry(group).or_default();
            launches.count += commands.len() as u64;
            let ids =
                [commands.first(), commands.last()].into_iter().flatten().map(|&own| run.id(own));
            launches.ids = ids
                .chain(launches.ids.into_iter().flat_map(<[u64; 2]>::from))
                .minmax()
                .into_option();
            commands.iter().for_each(|&command| launches.times_ns.offer(run.id(command), command));
            launches.times_ns.measure(|command| {
                let waking_ns = wait_after(run, command).map_or(0, |call| {
                    let call = &run.calls[call];
                    (call.end_ns - graph.end_ns(command).max(call.begin_ns)).max(0)
                });
                let moving =
                    time_of_moves(context.analysis.residency.transfers_for(command).iter());
                let cost_ns = (graph.own_call_ns(command) - moving.call_ns).max(0)
                    + (graph.lag_ns(command) - moving.lag_ns).clamp(0, most_ns)
                    + waking_ns.min(most_ns);
                let event_ns = match run.commands[command].measured_span() {
                    Some(_) => event_cost_ns(context.catalog, run.operation(command).queue),
                    None => 0,
                };
                [context.duration_ns(command), (cost_ns - event_ns).max(cost_ns / 3)]
            });
            let firsts =
                commands.into_iter().k_smallest_by_key(2, |&own| (run.call_of(own).begin_ns, own));
            launches.firsts.extend(firsts.map(|command| Example::of(run, command)));
            launches.firsts.sort_by_key(|example| example.order);
            launches.firsts.truncate(2);
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let (mut merges, mut costly) = (BTreeMap::new(), Vec::new());
        for (group, launches) in self.0.iter().filter(|(_, launches)| launches.count >= MANY) {
            let medians_ns = [0, 1].map(|part| launches.times_ns.median(|times_ns| times_ns[part]));
            let ([first, second], [Some(kernel_ns), Some(launch_ns)]) =
                (&launches.firsts[..], medians_ns)
            else {
                continue;
            };
            let on_any_device = self
                .0
                .range((group.0.clone(), DeviceIndex(0))..)
                .take_while(|own| own.0.0 == group.0);
            let count: u64 = on_any_device.map(|(_, own)| own.count).sum();
            if launches.ids.is_none_or(|(lowest, highest)| highest - lowest > count * MAX_STRIDE) {
                continue;
            }
            // Repeats of the same launch would still take turns once they are one.
            let differ = first.offset != second.offset || first.arguments != second.arguments;
            let share = if differ { first.filled_share } else { 1.0 };
            if launch_ns as f64 > kernel_ns as f64 * share.max(MIN_COUNTED_SHARE) {
                let empty_kernel_ns = overall.hardware.empty_kernel_ns(group.1);
                let merge =
                    Merge { first_id: first.order.1, are_tiles: share < 1.0, empty_kernel_ns };
                merges.insert(group.clone(), merge);
                costly.push((group, launches, kernel_ns, launch_ns));
            }
        }
        let worst =
            costly.into_iter().max_by_key(|&(_, own, _, ns)| ns.saturating_mul(own.count as i64));
        let Some((group, launches, kernel_ns, launch_ns)) = worst else {
            return Conclusion::NOTHING;
        };
        let others = merges.keys().map(|(name, _)| name).dedup().count() as u64 - 1;
        let message = format!(
            "Kernel {} is launched {} times{}, and typically runs for {}{} while its launch costs \
             {}{}.{}{}",
            units::shortened(&group.0, 80),
            units::count(launches.count),
            if overall.working_devices() > 1 {
                format!(" on device {}", group.1.0)
            } else {
                String::new()
            },
            units::duration(kernel_ns),
            if merges[group].are_tiles { ", on only part of the device," } else { "" },
            units::duration(launch_ns),
            if launches.firsts[0].is_awaited { " with the wait that follows it" } else { "" },
            if others > 0 {
                format!(" The same goes for {}.", units::counted(others, "other kernel"))
            } else {
                String::new()
            },
            first_at(&overall.catalog, launches.firsts[0].stack),
        );
        let fix = "Do the work of many launches in one: cover the whole range with one NDRange, use \
                   your library's batched call, or move the loop into the kernel. Each works only if no \
                   launch needs what other work-groups of the one before it wrote.";
        // A first launch also compiles or uploads, which merging does not save.
        let lag_ns = launch_ns.saturating_mul(20);
        Conclusion::Candidates(vec![Candidate::claiming(
            move |_| Description::new(Weight::BySaving, message.clone(), fix),
            move |context| select(context, &merges, lag_ns),
        )])
    }
}

fn select<'a>(
    context: &Context<'a>,
    merges: &BTreeMap<LaunchGroup, Merge>,
    lag_ns: i64,
) -> Selection<'a> {
    let run = context.run;
    // Each operation's merge, and the share of its run that is left by that.
    let merge_of = run.operations.map(|operation| {
        let merge = *merges.get(&context.group_of(operation)?)?;
        Some((merge, if merge.are_tiles { filled_share(&run.catalog, operation) } else { 1.0 }))
    });
    let (mut merged, mut waits, mut preparing) = <(Marks, Marks, Marks)>::default();
    for command in context.all_kernels().filter(|&command| !context.is_claimed(command)) {
        if let Some((merge, _)) = merge_of[run.commands[command].operation] {
            wait_after(run, command).into_iter().for_each(|call| waits.add(call));
            if run.id(command) != merge.first_id {
                merged.add(command);
                preparation(run, command).for_each(|call| preparing.add(CallIndex::new(call)));
            }
        }
    }
    Selection::changing(merged.clone(), move |call, command| {
        let before_ns = if preparing.has(call) { MAX_PREPARATION_NS } else { LOOP_NS };
        let gone = Cut { before_ns, call_ns: Cut::ALL_NS, ..Cut::default() };
        let Some(command) = command else {
            return if waits.has(call) || preparing.has(call) { gone } else { Cut::default() };
        };
        let own = &run.commands[command];
        merge_of[own.operation].filter(|_| merged.has(command)).map_or_else(
            Cut::default,
            |(merge, share)| {
                let working_ns =
                    (own.known_duration_ns() - merge.empty_kernel_ns).max(0) as f64 * share;
                Cut { lag_ns, run_ns: own.known_duration_ns() - working_ns as i64, ..gone }
            },
        )
    })
}

/// The positions of a launch's call and of those since the last command or wait, where they take so
/// little time that the host can have done nothing else.
fn preparation(run: &Run, command: CommandIndex) -> Range<usize> {
    let call = run.commands[command].call;
    let earlier = (0..call.position()).rev();
    let is_recent = |&other: &CallIndex| {
        run.calls[call].begin_ns - run.calls[other].end_ns <= MAX_PREPARATION_NS
            && run.site(other).thread == run.site(call).thread
    };
    let last = earlier.map(CallIndex::new).take_while(is_recent).find(|&other| {
        matches!(run.site(other).role, Role::Enqueue(_) | Role::Finish(_) | Role::Wait)
    });
    last.map_or(0..0, |last| last.position() + 1..call.position() + 1)
}

/// The `clFinish` or `clWaitForEvents` that follows a launch before any other command, unless it is
/// for another queue.
fn wait_after(run: &Run, command: CommandIndex) -> Option<CallIndex> {
    const MAX_CALLS_BETWEEN: usize = 4;
    let call = run.commands[command].call;
    let later = (call.position() + 1..run.calls.len()).take(MAX_CALLS_BETWEEN).map(CallIndex::new);
    let mut later = later.take_while(|&other| run.site(other).thread == run.site(call).thread);
    let next =
        later.find(|&other| !matches!(run.site(other).role, Role::Plain | Role::Flush(_)))?;
    let queue = run.operation(command).queue;
    let is_for_its_queue = match run.site(next).role {
        Role::Finish(finished) => finished == queue,
        Role::Wait => run.awaited_commands(next).all(|own| run.operation(own).queue == queue),
        _ => false,
    };
    is_for_its_queue.then_some(next)
}
