//! What a frequent wait protects, and so which fix can take its place.

use clscope_format::{CommandKind, MemoryKind};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::feedback;
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, MemoryIndex, QueueIndex, ThreadIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::WaitsAfterKernel;
use crate::speed::fix::Condition;
use crate::speed::model::Model;
use crate::thresholds::{MAX_ARGUMENT_BYTES, MAX_PATTERN_BYTES};
use crate::trace::catalog::{Memory, Process};

const PROFILING_QUERY: &str = "clGetEventProfilingInfo";

/// How the loop's commands use one buffer.
#[derive(Default)]
struct Usage {
    queues: FxHashSet<QueueIndex>,
    threads: FxHashSet<ThreadIndex>,
    is_written: bool,
    /// Something other than an upload, or a kernel that only reads, uses it.
    is_more_than_input: bool,
}

pub(super) struct Protection {
    usages: FxHashMap<MemoryIndex, Usage>,
    /// A driver tells an event's times only once its command has ended.
    reads_event_times: bool,
    /// A kernel can reach any SVM or USM block through a pointer in another.
    has_pointers: bool,
    lacks_calls: bool,
    /// The host seems to make a kernel's argument from what it reads.
    has_feedback: bool,
}

impl Protection {
    pub fn of(model: &Model) -> Self {
        let run = model.run;
        let mut usages = FxHashMap::<_, Usage>::default();
        let mut seen_sites = Marks::default();
        for &command in model.commands.iter().filter(|&&command| model.is_in_loop(command)) {
            let (operation, call) = (run.operation(command), run.commands[command].call);
            if seen_sites.has(run.calls[call].site) {
                continue;
            }
            seen_sites.add(run.calls[call].site);
            for (access, effect) in model.uses(command) {
                let usage = usages.entry(access.root).or_default();
                usage.queues.insert(operation.queue);
                usage.threads.insert(run.site(call).thread);
                usage.is_written |= effect.may_write();
                usage.is_more_than_input |= match operation.kind {
                    CommandKind::Write => false,
                    CommandKind::Kernel => effect.may_write(),
                    _ => true,
                };
            }
        }
        let folded = run.catalog.folded_calls(run.span).iter().map(|calls| &calls.function);
        let mut functions = run.sites.iter().map(|site| &site.function).chain(folded);
        Self {
            usages,
            reads_event_times: functions.any(|name| &**name == PROFILING_QUERY),
            has_pointers: run.catalog.memories.distinct().any(Memory::is_pointer),
            has_feedback: feedback::is_seen(model),
            lacks_calls: !model.overall.losses.is_empty()
                || run.catalog.processes.iter().any(Process::has_holes),
        }
    }

    /// The fix for the waits after one kernel, and its conditions.
    pub fn fix_for(&self, model: &Model, waits: &WaitsAfterKernel) -> (FixKind, Vec<Condition>) {
        let run = model.run;
        let calls = waits.calls.iter().filter_map(|&call| model.waits.of_call(call));
        let covered = || calls.clone().flat_map(|wait| model.waits.covered(wait)).copied();
        let written = || {
            let accesses = covered().flat_map(|command| &run.operation(command).accesses);
            let usages = accesses.filter_map(|access| self.usages.get(&access.root));
            usages.filter(|usage| usage.is_written)
        };
        let is_out_of_order = covered()
            .any(|command| model.catalog.queues[run.operation(command).queue].out_of_order);
        let joins_queues = written().any(|usage| usage.queues.len() > 1);
        let reads =
            waits.transfers.iter().any(|&tiny| run.operation(tiny).kind == CommandKind::Read);
        let writes = waits.transfers.iter().map(|&write| self.fix_for_write(model, write));
        // Where the waits order commands, no other fix is safe before that order is kept otherwise.
        let kind = if reads && self.has_feedback {
            FixKind::UpdateInKernel
        } else if reads {
            FixKind::ReadLessOften
        } else if joins_queues {
            FixKind::OrderByEvents
        } else if is_out_of_order {
            FixKind::InOrderQueue
        } else {
            match writes.dedup().at_most_one() {
                Ok(kind) => kind.unwrap_or(FixKind::DropWaits),
                Err(_) => FixKind::NonBlockingWrite,
            }
        };
        let keeps_writes = !waits.transfers.is_empty()
            && matches!(
                kind,
                FixKind::OrderByEvents | FixKind::InOrderQueue | FixKind::NonBlockingWrite
            );
        let makes_order = joins_queues || is_out_of_order;
        let mut others = covered().filter(|command| !waits.transfers.contains(command));
        let protects_host_memory =
            self.has_pointers || others.any(|command| model.reaches_host_memory(command));
        let prints =
            covered().any(|command| model.has_side_effect(command, |effects| effects.prints));
        let checks = [
            (Condition::ValueOnlyDecidesStop, kind == FixKind::ReadLessOften),
            (Condition::ValueOnlyFeedsKernel, kind == FixKind::UpdateInKernel),
            (Condition::OrderKeptByEvents, reads && makes_order),
            (Condition::SourceLeftAlone, keeps_writes),
            (Condition::HostMemoryLeftAlone, protects_host_memory),
            (
                Condition::OtherThreadsDoNotRelyOnWaits,
                written().any(|usage| usage.threads.len() > 1),
            ),
            (
                Condition::UserEventsSetInOrder,
                !reads && makes_order && !model.catalog.user_events.is_empty(),
            ),
            (Condition::PrintedOrderDoesNotMatter, prints),
            (Condition::TimesReadLater, self.reads_event_times),
            (Condition::UnseenCallsDoNotRelyOnWaits, self.lacks_calls),
        ];
        let conditions = checks.into_iter().filter(|&(_, is_needed)| is_needed);
        (kind, conditions.map(|(condition, _)| condition).collect())
    }

    /// An argument cannot stand for a counter that a kernel changes, or for a part of a buffer.
    fn fix_for_write(&self, model: &Model, write: CommandIndex) -> FixKind {
        let [access] = &*model.run.operation(write).accesses else {
            return FixKind::NonBlockingWrite;
        };
        let bytes = access.length_bytes;
        let is_input = self.usages.get(&access.root).is_some_and(|usage| !usage.is_more_than_input);
        let is_whole = bytes == model.catalog.memories[access.root].size_bytes;
        let is_pattern = bytes.is_power_of_two()
            && bytes <= MAX_PATTERN_BYTES
            && access.root_offset_bytes.is_multiple_of(bytes);
        if access.rect.is_some() || model.catalog.memories[access.memory].kind != MemoryKind::Buffer
        {
            FixKind::NonBlockingWrite
        } else if is_input && is_whole && bytes <= MAX_ARGUMENT_BYTES {
            FixKind::PassAsArgument
        } else if is_pattern {
            FixKind::FillBuffer
        } else {
            FixKind::NonBlockingWrite
        }
    }
}
