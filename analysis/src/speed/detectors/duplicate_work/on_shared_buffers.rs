//! Equal launches on the same buffers, one on each of several devices or queues, with no other kernel
//! writing their memory between, and no new input.

use std::ops::Range;

use clscope_format::{AccessMode, Argument};
use rustc_hash::FxHashMap;

use crate::base::marks::Marks;
use crate::base::table::{CallIndex, CommandIndex, KernelIndex, MemoryIndex};
use crate::model::effect::Effect;
use crate::model::host_memory::overlap;
use crate::speed::model::Model;
use crate::trace::run::Access;

/// Two launches on one device that are more calls apart are not compared.
const MAX_CALLS_BETWEEN: u32 = 64;

/// What makes launches equal.
#[derive(PartialEq, Eq, Hash)]
struct Work<'a> {
    kernel: KernelIndex,
    offset: [u64; 3],
    global: [u64; 3],
    accesses: &'a [Access],
    arguments: &'a [Argument],
}

pub(super) fn groups(model: &Model) -> Vec<Vec<CommandIndex>> {
    let run = model.run;
    let shared = used_by_several_queues(model);
    if shared.is_empty() {
        return Vec::new();
    }
    let mut closed = Vec::new();
    let mut open = FxHashMap::<Work, Vec<CommandIndex>>::default();
    let mut last_writers = FxHashMap::<MemoryIndex, CommandIndex>::default();
    // The bytes of each object that a transfer or a fill wrote last.
    let mut last_loaded = FxHashMap::<MemoryIndex, Range<u64>>::default();
    for &command in model.commands.iter().filter(|&&command| !run.operation(command).forwarded) {
        let operation = run.operation(command);
        let accesses = &*operation.accesses;
        if let Some(launch) = operation.launch
            && !accesses.is_empty()
            && accesses.iter().all(|access| shared.has(access.root))
        {
            let work = Work {
                kernel: model.shared.first_kernels[launch.kernel],
                offset: launch.offset,
                global: launch.global,
                accesses,
                arguments: run.arguments(command),
            };
            let group = open.entry(work).or_default();
            let is_overwritten = group.last().is_some_and(|&last| {
                let mut writers =
                    accesses.iter().filter_map(|access| last_writers.get(&access.root));
                writers.any(|&writer| run.call_of(writer).begin_ns > run.call_of(last).begin_ns)
            });
            // Waiting for the other launch's event says that this one builds on its result. It is
            // then the end of a chain, and no twin of a later launch either.
            let builds_on_last = group.last().is_some_and(|&last| {
                run.operation(last).queue != operation.queue
                    && run
                        .awaited_commands(run.commands[command].call)
                        .any(|awaited| awaited == last)
            });
            if is_overwritten
                || builds_on_last
                || !group.iter().all(|&twin| are_twins(model, twin, command))
            {
                closed.push(std::mem::take(group));
            }
            if !builds_on_last {
                group.push(command);
            }
        }
        for access in accesses.iter().filter(|access| access.mode != AccessMode::Read) {
            // Bytes that are loaded anew make other work. A further part, one for each device, does not.
            let is_further_part = operation.launch.is_none()
                && (last_loaded.insert(access.root, access.extent()))
                    .is_some_and(|last| !overlap(&last, &access.extent()));
            if !is_further_part {
                last_writers.insert(access.root, command);
            }
        }
    }
    closed.extend(open.into_values());
    closed.sort();
    closed
}

fn used_by_several_queues(model: &Model) -> Marks {
    let mut first_queues = FxHashMap::default();
    let mut shared = Marks::default();
    for operation in model.run.operations.iter().filter(|operation| operation.launch.is_some()) {
        for access in &operation.accesses {
            if *first_queues.entry(access.root).or_insert(operation.queue) != operation.queue {
                shared.add(access.root);
            }
        }
    }
    shared
}

/// On one device, a second launch is mostly the next iteration, or adds to the first with atomics. It
/// is a twin only if it is on another queue, and the host did nothing to put it after the first.
fn are_twins(model: &Model, first: CommandIndex, second: CommandIndex) -> bool {
    let run = model.run;
    let (one, other) = (run.operation(first), run.operation(second));
    if one.device != other.device {
        return true;
    }
    let (first_call, second_call) = (run.commands[first].call.0, run.commands[second].call.0);
    let may_order = |call: CallIndex| run.blocks(call) || !run.events(call).is_empty();
    one.queue != other.queue
        && (first_call..first_call + MAX_CALLS_BETWEEN).contains(&second_call)
        && !(first_call..=second_call).map(CallIndex).any(may_order)
        && model.uses(second).all(|(_, effect)| effect != Effect::Accumulates)
}
