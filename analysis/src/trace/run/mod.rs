//! The calls and commands of a span of a trace, in memory and on the one clock.

mod assemble;
mod call;
mod command;
mod groups;
mod operation;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use clscope_format::{Argument, CommandKind};

pub use call::{Call, Event, Role, Site};
pub(crate) use command::UNKNOWN_NS;
pub use command::{Command, Outcome};
pub(crate) use groups::CommandGroup;
pub(crate) use operation::MAX_BYTES;
pub use operation::{Access, Class, Direction, Launch, Operation, kind_key};

use self::groups::CommandGroups;
use crate::base::hardware::MIN_COMPILE_NS;
use crate::base::numbering::Numbering;
use crate::base::span::Span;
use crate::base::table::{
    CallIndex, CommandIndex, MemoryIndex, OperationIndex, ProcessIndex, SiteIndex, Table,
    TableIndex, ThreadIndex, UserEventIndex,
};
use crate::base::units;
use crate::trace::catalog::{Catalog, NamedRange};

/// The most calls that one run can number.
pub(crate) const MAX_RUN_CALLS: usize = 1 << 26;

/// Whether to load each command's QUEUED and SUBMIT. No total needs them, and without them a
/// command takes a third less memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stages {
    With,
    Without,
}

#[derive(Default)]
pub struct Run {
    pub catalog: Arc<Catalog>,
    /// What was asked for. Calls and commands that straddle its edges are held whole.
    pub span: Span,
    pub trace_duration_ns: i64,
    /// What is missing, as printable sentences. Empty for a complete trace.
    pub losses: BTreeSet<String>,
    /// By thread, and in each thread in the order in which they returned.
    pub calls: Table<CallIndex, Call>,
    /// In the order of their calls.
    pub commands: Table<CommandIndex, Command>,
    /// Shared by repeated calls. Equal sites can still have different indexes.
    pub sites: Table<SiteIndex, Site>,
    /// Shared by repeated commands. Equal operations can still have different indexes.
    pub operations: Table<OperationIndex, Operation>,
    pub(crate) argument_lists: Vec<Box<[Argument]>>,
    pub(crate) events: Vec<Event>,
    /// Each command's QUEUED and SUBMIT. Empty where they were not asked for.
    pub(crate) stages_ns: Vec<[i64; 2]>,
    pub(crate) command_ids: Numbering,
    /// Calls are numbered through the trace as commands are, though users never see that.
    pub(crate) call_ids: Numbering,
    /// Made when first asked for, which must be after the last change to a command.
    groups: OnceLock<CommandGroups>,
}

impl Run {
    /// The number that users see. It is the same whatever span was loaded.
    pub fn id(&self, command: CommandIndex) -> u64 {
        self.command_ids.id(command)
    }

    /// Like a command's, it is the same whatever span was loaded.
    pub fn call_id(&self, call: CallIndex) -> u64 {
        self.call_ids.id(call)
    }

    pub fn command_with_id(&self, id: u64) -> Option<CommandIndex> {
        self.command_ids.index(id)
    }

    /// Whether something that happens at `time_ns` counts for this span and not for the next.
    pub fn owns(&self, time_ns: i64) -> bool {
        self.falls_in(self.span, time_ns)
    }

    /// The last instant of the trace belongs to the span that ends there.
    pub(crate) fn falls_in(&self, span: Span, time_ns: i64) -> bool {
        span.contains(time_ns) || (time_ns == span.end_ns && time_ns == self.trace_duration_ns)
    }

    /// A command counts where it started, or without a measured start, where it was enqueued.
    pub fn owns_command(&self, command: CommandIndex) -> bool {
        self.owns(self.counts_at_ns(command))
    }

    pub(crate) fn counts_at_ns(&self, command: CommandIndex) -> i64 {
        let measured = self.commands[command].measured_span();
        measured.map_or_else(|| self.call_of(command).begin_ns, |span| span.start_ns)
    }

    /// The commands that count for this span. The first call makes a pass over all commands.
    pub(crate) fn command_groups(&self) -> &[CommandGroup] {
        &self.groups.get_or_init(|| CommandGroups::of(self)).groups
    }

    pub(crate) fn has_failed_commands(&self) -> bool {
        self.groups.get_or_init(|| CommandGroups::of(self)).has_failures
    }

    /// Orders commands as they were enqueued, the same way in every span.
    pub(crate) fn enqueue_order(&self, command: CommandIndex) -> (i64, u64) {
        (self.call_of(command).begin_ns, self.id(command))
    }

    /// How many steps a pass over byte ranges may take. It keeps the analysis linear on any file.
    pub(crate) fn work_budget(&self) -> u64 {
        20_000_000 + 64 * self.commands.len() as u64
    }

    pub fn operation(&self, command: CommandIndex) -> &Operation {
        &self.operations[self.commands[command].operation]
    }

    pub(crate) fn process_of(&self, command: CommandIndex) -> ProcessIndex {
        self.catalog.queues[self.operation(command).queue].process
    }

    pub(crate) fn is_out_of_order(&self, command: CommandIndex) -> bool {
        self.catalog.queues[self.operation(command).queue].out_of_order
    }

    pub fn call_of(&self, command: CommandIndex) -> &Call {
        &self.calls[self.commands[command].call]
    }

    pub fn site(&self, call: CallIndex) -> &Site {
        &self.sites[self.calls[call].site]
    }

    /// The command that a call enqueued.
    pub(crate) fn command_of(&self, call: CallIndex) -> Option<CommandIndex> {
        let position = self.commands.binary_search_by_key(&call, |command| command.call).ok()?;
        Some(CommandIndex::new(position))
    }

    /// The positions in [`Run::calls`] of one thread's calls.
    pub fn calls_of(&self, thread: ThreadIndex) -> Range<usize> {
        let thread_of = |call: &Call| self.sites[call.site].thread;
        self.calls.partition_point(|call| thread_of(call) < thread)
            ..self.calls.partition_point(|call| thread_of(call) <= thread)
    }

    /// The positions in [`Run::commands`] of one thread's commands.
    pub(crate) fn commands_of(&self, thread: ThreadIndex) -> Range<usize> {
        let calls = self.calls_of(thread);
        self.commands.partition_point(|command| command.call.position() < calls.start)
            ..self.commands.partition_point(|command| command.call.position() < calls.end)
    }

    /// A call's wait list, or the events that it waited for, saw or set.
    pub fn events(&self, call: CallIndex) -> &[Event] {
        let next = self.calls.get(call.position() + 1);
        let end = next.map_or(self.events.len(), |next| next.first_event as usize);
        &self.events[self.calls[call].first_event as usize..end]
    }

    /// The loaded commands among a call's events.
    pub(crate) fn awaited_commands(&self, call: CallIndex) -> impl Iterator<Item = CommandIndex> {
        self.events(call).iter().filter_map(|event| self.command_with_id(event.command_id()?))
    }

    /// The user events among a call's events.
    pub(crate) fn user_events(&self, call: CallIndex) -> impl Iterator<Item = UserEventIndex> {
        self.events(call).iter().filter_map(|event| event.user_event())
    }

    /// Whether the call holds its thread until commands end.
    pub fn blocks(&self, call: CallIndex) -> bool {
        self.role_blocks(self.site(call).role)
    }

    /// Whether the driver compiled in the call.
    #[inline]
    pub(crate) fn builds(&self, call: CallIndex) -> bool {
        let site = self.site(call);
        matches!(site.role, Role::Build(_))
            || (self.calls[call].span().duration_ns() >= MIN_COMPILE_NS && site.may_compile())
    }

    pub(crate) fn role_blocks(&self, role: Role) -> bool {
        match role {
            Role::Enqueue(operation) => self.operations[operation].blocking,
            Role::Finish(_) | Role::Wait => true,
            _ => false,
        }
    }

    /// A launch's argument values. [`Run::argument_memory`] resolves the objects that they name.
    pub fn arguments(&self, command: CommandIndex) -> &[Argument] {
        &self.argument_lists[self.commands[command].arguments as usize]
    }

    pub fn argument_memory(
        &self,
        command: CommandIndex,
        argument: &Argument,
    ) -> Option<MemoryIndex> {
        let (Argument::Memory(id) | Argument::Pointer { memory: id, .. }) = argument else {
            return None;
        };
        self.catalog.processes[self.process_of(command)].lenient_ids().memory(*id).ok()?
    }

    /// What an estimated command adds to each side of the interval around a total.
    pub(crate) fn margin_ns(&self, command: CommandIndex) -> Option<i64> {
        let margin = self.operation(command).margin?;
        let command = &self.commands[command];
        (command.outcome == Outcome::Estimated)
            .then(|| (command.known_duration_ns() as f32 * margin) as i64)
    }

    pub fn class(&self, command: CommandIndex) -> Class {
        self.commands[command].class
    }

    pub fn queued_ns(&self, command: CommandIndex) -> Option<i64> {
        Some(self.stages_ns.get(command.position())?[0]).filter(|&ns| ns != UNKNOWN_NS)
    }

    pub fn submit_ns(&self, command: CommandIndex) -> Option<i64> {
        Some(self.stages_ns.get(command.position())?[1]).filter(|&ns| ns != UNKNOWN_NS)
    }

    /// The kernel's name, or else the kind of command. Printable and short.
    pub fn label(&self, command: CommandIndex) -> String {
        let operation = self.operation(command);
        match (operation.launch, operation.kind) {
            (Some(launch), _) => self.catalog.kernel_label(launch.kernel),
            (_, CommandKind::Other) => {
                let function = &self.site(self.commands[command].call).function;
                units::shortened(function.strip_prefix("clEnqueue").unwrap_or(function), 80)
            }
            (_, kind) => kind_key(kind).replace('_', " "),
        }
    }

    /// `kernel step (command 12, solver.c:41)`, `write of buffer 2 (command 3)`: for sentences.
    pub fn phrase(&self, command: CommandIndex) -> String {
        let operation = self.operation(command);
        let label = self.label(command);
        let what = match (operation.launch, operation.accesses.first()) {
            (Some(_), _) => format!("kernel {label}"),
            (_, Some(access)) if operation.kind != CommandKind::NativeKernel => {
                format!("{label} of {}", self.catalog.memory_label(access.memory))
            }
            _ => label,
        };
        let line = self.source_line(self.commands[command].call).map(|line| format!(", {line}"));
        format!("{what} (command {}{})", self.id(command), line.unwrap_or_default())
    }

    pub(crate) fn call_phrase(&self, call: CallIndex) -> String {
        self.site(call).phrase(&self.catalog)
    }

    /// The innermost NVTX range in which the command was enqueued.
    pub fn range_of(&self, command: CommandIndex) -> Option<&NamedRange> {
        let thread = self.site(self.commands[command].call).thread;
        self.catalog.ranges_at(thread, self.call_of(command).begin_ns).next()
    }

    /// Where the program made the call, if it was recorded with `--stacks`.
    pub fn source_line(&self, call: CallIndex) -> Option<String> {
        self.catalog.source_line(self.site(call).stack?)
    }
}
