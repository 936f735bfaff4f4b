//! The evidence of what a program did wrong: failed calls, waits that never returned, what kernels do
//! with their parameters and work-groups, overwritten arguments, changed sources, destructor callbacks
//! and piles of events.
//!
//! The recorder bounds how much of each there is, so all of it is read when the trace opens.

use clscope_format::{
    self as format, Awaiting, ChangedSource, Destroyed, DiedOf, EventBalance, Given,
    GroupDependence, LastSeen, ObjectId, ParameterUse, ParameterUses, Refusal, SideEffects,
};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::roles::{self, RolesByKernel};
use super::source::Source;
use super::{Catalog, Object, Process, StuckCall};
use crate::base::folded::Interned;
use crate::base::span::Span;
use crate::base::table::{KernelIndex, ProcessIndex, QueueIndex, ThreadIndex, UserEventIndex};

#[derive(Debug, Default)]
pub(super) struct Conduct {
    /// These two go by the time in the file at which the call began.
    refusals: FxHashMap<u64, Vec<Given>>,
    waits: FxHashMap<u64, Wait>,
    last_seen_ns: Option<i64>,
    fatal_signal: Option<i32>,
    uses: Interned<KernelIndex, Vec<ParameterUse>>,
    pub roles: RolesByKernel,
    depends_on_group: Interned<KernelIndex, bool>,
    side_effects: Interned<KernelIndex, SideEffects>,
    overwritten: Vec<OverwrittenArgument>,
    changed_sources: Vec<(u64, u64)>,
    held_events: Vec<HeldEvents>,
    destroyed_ns: FxHashMap<Object, i64>,
}

/// What a call that never returned was waiting for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wait {
    pub queue: Option<QueueIndex>,
    /// One of its events is a command, by id, or a user event.
    pub command: Option<u64>,
    pub user_event: Option<UserEventIndex>,
    pub event_count: u8,
    pub is_in_callback: bool,
}

/// A launch that got another thread's value for an argument.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OverwrittenArgument {
    pub launch: u64,
    pub kernel: KernelIndex,
    pub index: u32,
    pub thread: ThreadIndex,
    pub overwritten_by: ThreadIndex,
    /// From when `thread` set the argument to its launch.
    pub span: Span,
}

/// How many references to events a process held, and a few of those events' commands.
#[derive(Clone, Debug)]
pub(crate) struct HeldEvents {
    pub at_ns: i64,
    pub references: i64,
    /// `references` is a sum over threads, and may be this far off.
    pub error: i64,
    pub commands: Vec<u64>,
}

impl Conduct {
    pub fn read(source: &Source) -> Self {
        let ids = source.ids;
        let refusals =
            source.records::<Refusal>().map(|record| (record.begin_ns, record.evidence.given));
        let waits = source.records().map(|record| (record.begin_ns, wait(source, record.evidence)));
        let uses = source
            .evidence()
            .filter_map(|ParameterUses { kernel, uses }| Some((ids.kernel(kernel).ok()??, uses)));
        let dependences = source.evidence().filter_map(|GroupDependence { kernel, depends }| {
            Some((ids.kernel(kernel).ok()??, depends))
        });
        let side_effects = source.evidence().filter_map(|effects: SideEffects| {
            // Without its id, the record is the same for like kernels.
            Some((
                ids.kernel(effects.kernel).ok()??,
                SideEffects { kernel: ObjectId::default(), ..effects },
            ))
        });
        let changed_sources = source.evidence().filter_map(|changed: ChangedSource| {
            source.command_id(changed.later).zip(source.command_id(changed.earlier))
        });
        Self {
            refusals: refusals.collect(),
            waits: waits.collect(),
            last_seen_ns: source.records::<LastSeen>().last().map(|last| ids.time(last.end_ns)),
            fatal_signal: source.evidence().map(|DiedOf { signal }| signal).last(),
            uses: uses.collect(),
            roles: roles::read(source),
            depends_on_group: dependences.collect(),
            side_effects: side_effects.collect(),
            overwritten: overwritten_arguments(source),
            destroyed_ns: destroyed_ns(source),
            changed_sources: changed_sources.collect(),
            held_events: held_events(source),
        }
    }
}

fn wait(source: &Source, Awaiting { queue, event, event_count, is_in_callback }: Awaiting) -> Wait {
    Wait {
        queue: queue.and_then(|id| source.ids.queue(id).ok()?),
        command: event.and_then(|event| source.command_id(event)),
        user_event: event.and_then(|event| source.ids.user_event(event.as_user()?).ok()?),
        event_count,
        is_in_callback,
    }
}

fn overwritten_arguments(source: &Source) -> Vec<OverwrittenArgument> {
    let records = source.by_threads::<format::OverwrittenArgument>();
    let arguments = records.filter_map(|(thread, span, evidence)| {
        Some(OverwrittenArgument {
            launch: source.command_id(evidence.launch)?,
            kernel: source.ids.kernel(evidence.kernel).ok()??,
            index: evidence.index,
            thread,
            overwritten_by: source.ids.thread(evidence.overwritten_by)?,
            span,
        })
    });
    arguments.sorted_by_key(|argument| (argument.span.end_ns, argument.thread)).collect()
}

fn destroyed_ns(source: &Source) -> FxHashMap<Object, i64> {
    let callbacks = source.records::<Destroyed>().filter_map(|record| {
        Some((source.ids.process.object(record.evidence.object)?, source.ids.time(record.begin_ns)))
    });
    callbacks.into_grouping_map().min().into_iter().collect()
}

/// Each record replaces its thread's balance in a running sum.
fn held_events(source: &Source) -> Vec<HeldEvents> {
    /// Past any real count, and far from overflow.
    const MAX_REFERENCES: i64 = 1 << 36;
    // A thread writes its balance in steps, so the true one may be this far from the last record.
    let error_of = |balance: i64| balance.abs() / 32 + 16;
    let mut balances = FxHashMap::default();
    let mut references = 0;
    let mut error = 0;
    let records = source.records::<EventBalance>();
    let held = records.sorted_by_key(|record| (record.end_ns, record.thread)).map(|record| {
        let new = record.evidence.references.clamp(-MAX_REFERENCES, MAX_REFERENCES);
        let old = balances.insert(record.thread, new);
        references += new - old.unwrap_or(0);
        error += error_of(new) - old.map_or(0, error_of);
        let examples = record.evidence.examples.iter();
        let commands = examples.filter_map(|&event| source.command_id(event)).collect();
        HeldEvents { at_ns: source.ids.time(record.end_ns), references, error, commands }
    });
    held.collect()
}

impl Process {
    /// When a destructor callback first told the program that each object was gone.
    pub(crate) fn destroyed_ns(&self) -> &FxHashMap<Object, i64> {
        &self.conduct.destroyed_ns
    }

    /// What the failed call that began then was given.
    pub(crate) fn refusal(&self, begin_ns: i64) -> Option<&[Given]> {
        self.conduct.refusals.get(&self.file_ns(begin_ns)).map(Vec::as_slice)
    }

    /// A time just before the process's end, which can lie long after the trace's last call.
    pub(crate) fn last_seen_ns(&self) -> Option<i64> {
        self.conduct.last_seen_ns
    }

    /// The signal that ended it, where another process of the program had started it.
    pub(crate) fn fatal_signal(&self) -> Option<i32> {
        self.conduct.fatal_signal
    }

    /// `None` where the kernel's source is unknown.
    pub(crate) fn parameter_uses(&self, kernel: KernelIndex) -> Option<&[ParameterUse]> {
        self.conduct.uses.get(kernel).map(Vec::as_slice)
    }
}

impl Catalog {
    /// Whether the kernel's result can depend on the size of its work-groups. `None` where the trace
    /// does not say.
    pub fn depends_on_group(&self, kernel: KernelIndex) -> Option<bool> {
        let mut processes = self.processes.iter();
        processes.find_map(|process| process.conduct.depends_on_group.get(kernel).copied())
    }

    /// What the source of a kernel shows it to do apart from using its arguments.
    pub(crate) fn side_effects(&self, kernel: KernelIndex) -> Option<&SideEffects> {
        self.processes.iter().find_map(|process| process.conduct.side_effects.get(kernel))
    }

    /// `None` where the trace does not say.
    pub(crate) fn wait_of(&self, call: &StuckCall) -> Option<Wait> {
        let process = self.process_of(call.thread);
        process.conduct.waits.get(&process.file_ns(call.begin_ns)).copied()
    }

    /// By process, and then by time. A thread that had made its last call before the launch has
    /// handed the kernel over, as by a join, so the values that it set are left out.
    pub(crate) fn overwritten_arguments(&self) -> impl Iterator<Item = OverwrittenArgument> {
        let all = self.processes.iter().flat_map(|process| &process.conduct.overwritten).copied();
        all.filter(|argument| {
            let active = self.threads[argument.overwritten_by].active;
            active.is_none_or(|active| active.end_ns >= argument.span.end_ns)
        })
    }

    /// The ids of a later and an earlier write, between whose enqueues their source changed.
    pub(crate) fn changed_sources(&self) -> impl Iterator<Item = (u64, u64)> {
        self.processes.iter().flat_map(|process| &process.conduct.changed_sources).copied()
    }

    /// In order of time. Empty for a process that never held more than a few.
    pub(crate) fn held_events(&self, process: ProcessIndex) -> Vec<HeldEvents> {
        self.processes[process].conduct.held_events.clone()
    }
}
