//! The evidence of what a program did wrong: failed calls, waits that never returned, what kernels do
//! with their parameters and work-groups, overwritten arguments, changed sources and piles of events.
//!
//! The recorder bounds how much of each there is, so all of it is read when the trace opens.

use std::collections::BTreeMap;

use clscope_format::{
    self as format, Awaiting, ChangedSource, EventBalance, EventId, Fact, Given, GroupDependence,
    LastSeen, ObjectId, ParameterUse, ParameterUses, ReadError, Reader, Refusal, ThreadId,
};
use rustc_hash::FxHashMap;

use super::coverage::each;
use super::{Catalog, Lifetime, Object, Process, Resolver, StuckCall};
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;

/// Ids and times are the process's own, as in the file.
#[derive(Debug, Default)]
pub(crate) struct Conduct {
    /// By the time at which the call began.
    refusals: FxHashMap<u64, Vec<Given>>,
    awaiting: FxHashMap<u64, Awaiting>,
    last_seen_ns: Option<u64>,
    /// Moved to `uses` once kernels have their indexes.
    uses_by_id: Vec<ParameterUses>,
    uses: FxHashMap<KernelIndex, Vec<ParameterUse>>,
    /// Moved to `depends_on_group` likewise.
    dependence_by_id: Vec<GroupDependence>,
    depends_on_group: FxHashMap<KernelIndex, bool>,
    overwritten: Vec<(ThreadId, [u64; 2], format::OverwrittenArgument)>,
    changed_sources: Vec<ChangedSource>,
    balances: Vec<(ThreadId, u64, EventBalance)>,
    lifetimes: Vec<(Object, Lifetime)>,
}

/// What a call that never returned was waiting for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wait {
    pub queue: Option<QueueIndex>,
    /// One of its events is a command, by id, or a user event.
    pub command: Option<u64>,
    pub user_event: Option<UserEventIndex>,
    pub event_count: u8,
    pub is_in_callback: bool,
}

/// A launch that got another thread's value for an argument.
pub(crate) struct OverwrittenArgument {
    pub launch: u64,
    pub kernel: KernelIndex,
    pub index: u32,
    pub thread: ThreadIndex,
    pub overwritten_by: ThreadIndex,
    /// From the thread's own setting to its launch.
    pub span: Span,
}

/// How many references to events a process held, and a few of those events' commands.
pub(crate) struct HeldEvents {
    pub at_ns: i64,
    pub references: i64,
    /// `references` is a sum over threads, and may be this far off.
    pub error: i64,
    pub commands: Vec<u64>,
}

impl Conduct {
    pub fn read(source: (&Reader, u32), is_damaged: &mut bool) -> Result<Self, ReadError> {
        let mut own = Self::default();
        each::<Refusal>(source, is_damaged, |record| {
            own.refusals.insert(record.begin_ns, record.evidence.given);
        })?;
        each::<Awaiting>(source, is_damaged, |record| {
            own.awaiting.insert(record.begin_ns, record.evidence);
        })?;
        each::<LastSeen>(source, is_damaged, |record| own.last_seen_ns = Some(record.end_ns))?;
        each::<ParameterUses>(source, is_damaged, |record| own.uses_by_id.push(record.evidence))?;
        each::<GroupDependence>(source, is_damaged, |record| {
            own.dependence_by_id.push(record.evidence)
        })?;
        each::<format::OverwrittenArgument>(source, is_damaged, |record| {
            own.overwritten.push((
                record.thread,
                [record.begin_ns, record.end_ns],
                record.evidence,
            ));
        })?;
        each::<ChangedSource>(source, is_damaged, |record| {
            own.changed_sources.push(record.evidence)
        })?;
        each::<EventBalance>(source, is_damaged, |record| {
            own.balances.push((record.thread, record.end_ns, record.evidence));
        })?;
        own.overwritten.sort_by_key(|&(thread, [_, end_ns], _)| (end_ns, thread));
        own.balances.sort_by_key(|&(thread, at_ns, _)| (at_ns, thread));
        Ok(own)
    }
}

impl Process {
    fn conduct(&self) -> &Conduct {
        &self.coverage.conduct
    }

    /// Where the file may be wrong, a name that leads nowhere is no reason to refuse it.
    pub(crate) fn lenient_ids(&self) -> Resolver<'_> {
        Resolver { process: self, strict: false }
    }

    pub(super) fn number_kernel_uses(&mut self) {
        let conduct = &mut self.coverage.conduct;
        for ParameterUses { kernel, uses } in std::mem::take(&mut conduct.uses_by_id) {
            if let Some(&Object::Kernel(kernel)) = self.objects.get(&kernel) {
                conduct.uses.insert(kernel, uses);
            }
        }
        for GroupDependence { kernel, depends } in std::mem::take(&mut conduct.dependence_by_id) {
            if let Some(&Object::Kernel(kernel)) = self.objects.get(&kernel) {
                conduct.depends_on_group.insert(kernel, depends);
            }
        }
    }

    pub(super) fn note_lifetimes(
        &mut self,
        objects: &BTreeMap<ObjectId, Fact>,
        released: &FxHashMap<ObjectId, u64>,
    ) {
        let ids = self.lenient_ids();
        let lifetimes = objects.iter().filter_map(|(id, fact)| {
            let created_ns = match fact {
                Fact::Context(own) => own.created_ns,
                Fact::Queue(own) => own.created_ns,
                Fact::Memory(own) => own.created_ns,
                Fact::Program(own) => own.created_ns,
                Fact::Kernel(own) => own.created_ns,
                _ => return None,
            };
            let released_ns = released.get(id).map(|&at_ns| ids.time(at_ns));
            Some((self.object(*id)?, Lifetime { created_ns: ids.time(created_ns), released_ns }))
        });
        self.coverage.conduct.lifetimes = lifetimes.collect();
    }

    /// Of its contexts, queues, memory objects, programs and kernels.
    pub(crate) fn lifetimes(&self) -> &[(Object, Lifetime)] {
        &self.conduct().lifetimes
    }

    pub(crate) fn object(&self, id: ObjectId) -> Option<Object> {
        self.objects.get(&id).copied()
    }

    /// What the failed call that began then was given.
    pub(crate) fn refusal(&self, begin_ns: i64) -> Option<&[Given]> {
        self.conduct().refusals.get(&self.own_ns(begin_ns)).map(Vec::as_slice)
    }

    /// A time just before its end, which can lie long after the trace's last call.
    pub(crate) fn last_seen_ns(&self) -> Option<i64> {
        self.conduct().last_seen_ns.map(|at_ns| self.lenient_ids().time(at_ns))
    }

    /// `None` where the kernel's source is unknown.
    pub(crate) fn parameter_uses(&self, kernel: KernelIndex) -> Option<&[ParameterUse]> {
        self.conduct().uses.get(&kernel).map(Vec::as_slice)
    }
}

impl Catalog {
    /// Whether the kernel's result can depend on the size of its work-groups. `None` where the trace
    /// does not say.
    pub fn depends_on_group(&self, kernel: KernelIndex) -> Option<bool> {
        let mut processes = self.processes.iter();
        processes.find_map(|process| process.conduct().depends_on_group.get(&kernel).copied())
    }

    pub(crate) fn id_of_command(&self, process: &Process, event: EventId) -> Option<u64> {
        let (thread, ordinal) = event.as_command()?;
        let thread = &self.threads[*process.threads.get(&thread)?];
        (ordinal < thread.commands).then(|| thread.first_command_id + ordinal)
    }

    pub(crate) fn process_of(&self, thread: ThreadIndex) -> &Process {
        &self.processes[self.threads[thread].process]
    }

    /// `None` where the trace does not say.
    pub(crate) fn wait_of(&self, call: &StuckCall) -> Option<Wait> {
        let process = self.process_of(call.thread);
        let &Awaiting { queue, event, event_count, is_in_callback } =
            process.conduct().awaiting.get(&process.own_ns(call.begin_ns))?;
        let ids = process.lenient_ids();
        Some(Wait {
            queue: queue.and_then(|id| ids.queue(id).ok()?),
            command: event.and_then(|event| self.id_of_command(process, event)),
            user_event: event.and_then(|event| ids.user_event(event.as_user()?).ok()?),
            event_count,
            is_in_callback,
        })
    }

    /// By process, and then by time.
    pub(crate) fn overwritten_arguments(&self) -> impl Iterator<Item = OverwrittenArgument> {
        self.processes.iter().flat_map(|process| {
            process.conduct().overwritten.iter().filter_map(|(thread, times_ns, evidence)| {
                let ids = process.lenient_ids();
                let [set_ns, launch_ns] = times_ns.map(|at_ns| ids.time(at_ns));
                Some(OverwrittenArgument {
                    launch: self.id_of_command(process, evidence.launch)?,
                    kernel: ids.kernel(evidence.kernel).ok()??,
                    index: evidence.index,
                    thread: *process.threads.get(thread)?,
                    overwritten_by: *process.threads.get(&evidence.overwritten_by)?,
                    span: Span::new(set_ns, launch_ns),
                })
            })
        })
    }

    /// The ids of a later and an earlier write, between whose enqueues their source changed.
    pub(crate) fn changed_sources(&self) -> impl Iterator<Item = (u64, u64)> {
        self.processes.iter().flat_map(|process| {
            process.conduct().changed_sources.iter().filter_map(|changed| {
                let id = |event| self.id_of_command(process, event);
                id(changed.later).zip(id(changed.earlier))
            })
        })
    }

    /// In order of time. Empty for a process that never held more than a few.
    pub(crate) fn held_events(&self, process: ProcessIndex) -> Vec<HeldEvents> {
        /// Past any real count, and far from overflow.
        const MAX_REFERENCES: i64 = 1 << 36;
        let (process, mut by_thread) = (&self.processes[process], FxHashMap::default());
        let (mut references, mut error) = (0, 0);
        let error_of = |balance: i64| balance.abs() / 32 + 16;
        let held = process.conduct().balances.iter().map(|(thread, at_ns, balance)| {
            let new = balance.references.clamp(-MAX_REFERENCES, MAX_REFERENCES);
            let old = by_thread.insert(*thread, new);
            references += new - old.unwrap_or(0);
            error += error_of(new) - old.map_or(0, error_of);
            let commands = balance.examples.iter().filter_map(|&e| self.id_of_command(process, e));
            let at_ns = process.lenient_ids().time(*at_ns);
            HeldEvents { at_ns, references, error, commands: commands.collect() }
        });
        held.collect()
    }

    /// `thread 1 (worker)`, with its process where there are several: for sentences.
    pub(crate) fn thread_phrase(&self, index: ThreadIndex) -> String {
        let thread = &self.threads[index];
        let name = units::shortened(&thread.name, 24);
        let name = if name.is_empty() { name } else { format!(" ({name})") };
        match self.processes.len() {
            1 => format!("thread {}{name}", index.0),
            _ => format!("thread {}{name} of process {}", index.0, self.process_of(index).info.pid),
        }
    }

    /// ``argument 2 (`out`)``: for sentences.
    pub(crate) fn argument_phrase(&self, kernel: KernelIndex, index: usize) -> String {
        match self.kernels[kernel].parameters.get(index).filter(|own| !own.name.is_empty()) {
            Some(own) => format!("argument {index} (`{}`)", units::shortened(&own.name, 40)),
            None => format!("argument {index}"),
        }
    }
}

impl Catalog {
    /// How many objects with storage of their own were alive then in the device's contexts, and
    /// their bytes.
    pub(crate) fn live_memory(&self, device: DeviceIndex, at_ns: i64) -> (u64, u64) {
        let has_device = self.contexts.map(|context| context.devices.contains(&device));
        let live = self.memories.entries().filter(|&(index, memory)| {
            memory.root == index
                && memory.context.is_some_and(|context| has_device[context])
                && memory.lifetime.created_ns <= at_ns
                && memory.lifetime.released_ns.is_none_or(|released_ns| released_ns > at_ns)
        });
        live.fold((0, 0), |(count, bytes), (_, own)| {
            (count + 1, own.size_bytes.saturating_add(bytes))
        })
    }
}
