//! What a frequent wait protects, and so which fix can take its place.

use clscope_format::CommandKind;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::WaitsAfterKernel;
use crate::speed::fix::Condition;
use crate::speed::model::Model;
use crate::thresholds::{MAX_ARGUMENT_BYTES, MAX_PATTERN_BYTES};

const PROFILING_QUERY: &str = "clGetEventProfilingInfo";

/// How the loop's commands use one buffer.
#[derive(Default)]
struct Usage {
    queues: Marks,
    threads: Marks,
    is_written: bool,
    /// Something other than an upload, or a kernel that only reads, uses it.
    is_more_than_input: bool,
}

pub(super) struct Protection {
    usages: FxHashMap<MemoryIndex, Usage>,
    /// A driver tells an event's times only once its command has ended.
    reads_event_times: bool,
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
                usage.queues.add(operation.queue);
                usage.threads.add(run.site(call).thread);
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
        Self { usages, reads_event_times: functions.any(|name| &**name == PROFILING_QUERY) }
    }

    pub fn fix_for(&self, model: &Model, waits: &WaitsAfterKernel) -> (FixKind, Option<Condition>) {
        let run = model.run;
        if waits.transfers.iter().any(|&tiny| run.operation(tiny).kind == CommandKind::Read) {
            return (FixKind::ReadLessOften, Some(Condition::ValueOnlyDecidesStop));
        }
        let calls = waits.calls.iter().filter_map(|&call| model.waits.of_call(call));
        let covered = calls.flat_map(|wait| model.waits.covered(wait)).copied().collect_vec();
        let accesses = || covered.iter().flat_map(|&command| &run.operation(command).accesses);
        let written = || {
            let usages = accesses().filter_map(|access| self.usages.get(&access.root));
            usages.filter(|usage| usage.is_written)
        };
        let mut others = covered.iter().filter(|command| !waits.transfers.contains(command));
        let mut queues = covered.iter().map(|&command| run.operation(command).queue);
        let is_out_of_order = queues.any(|queue| model.catalog.queues[queue].out_of_order);
        let condition = if others.any(|&command| model.reaches_host_memory(command)) {
            Some(Condition::HostMemoryLeftAlone)
        } else if written().any(|usage| usage.threads.count() > 1) {
            Some(Condition::OtherThreadsDoNotRelyOnWaits)
        } else if is_out_of_order && !model.catalog.user_events.is_empty() {
            Some(Condition::UserEventsSetInOrder)
        } else if self.reads_event_times {
            Some(Condition::TimesReadLater)
        } else {
            None
        };
        // Where the waits order commands, that comes first: no other fix is safe without it.
        let keeps_uploads = |kind| match waits.transfers[..] {
            [] => (kind, condition),
            _ => (kind, condition.or(Some(Condition::SourceLeftAlone))),
        };
        if written().any(|usage| usage.queues.count() > 1) {
            return keeps_uploads(FixKind::OrderByEvents);
        }
        if is_out_of_order {
            return keeps_uploads(FixKind::InOrderQueue);
        }
        let kinds = waits.transfers.iter().map(|&write| self.fix_for_write(model, write));
        match kinds.dedup().at_most_one() {
            Ok(None) => (FixKind::DropWaits, condition),
            Ok(Some(FixKind::NonBlockingWrite)) | Err(_) => {
                (FixKind::NonBlockingWrite, Some(Condition::SourceLeftAlone))
            }
            Ok(Some(kind)) => (kind, condition),
        }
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
        if access.rect.is_some() {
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
