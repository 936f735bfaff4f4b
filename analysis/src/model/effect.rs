//! What a command does to the memory that it names, as far as the trace knows.
//!
//! A kernel's declaration says what it may do, and its source what it does. Where the recorder could
//! follow a parameter through the source, that decides.

use clscope_format::{AccessMode, ParameterUse};

use crate::base::table::*;
use crate::trace::run::Run;

/// From the most certain write down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Effect {
    /// A transfer's target, a fill, or a mapping for writing.
    Writes,
    /// The kernel's source stores there, or it may do nothing else.
    Stores,
    /// It changes the memory with atomic functions alone.
    Accumulates,
    /// The argument is not `const`, and its use is unknown.
    MayWrite,
    /// Not even the declaration is known.
    Unknown,
    Reads,
    /// The kernel's source does not touch the parameter.
    Nothing,
}

impl Effect {
    pub fn may_write(self) -> bool {
        self < Self::Reads
    }
}

/// The kernel's parameter behind one of a launch's accesses.
#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub index: usize,
    /// `None` where the source is unknown.
    pub used: Option<ParameterUse>,
}

/// One for each of the command's accesses, in their order.
pub(crate) fn bindings(run: &Run, command: CommandIndex) -> impl Iterator<Item = Option<Binding>> {
    let operation = run.operation(command);
    let process = &run.catalog.processes[run.process_of(command)];
    let uses = operation.launch.and_then(|launch| process.parameter_uses(launch.kernel));
    let mut arguments = run.arguments(command).iter().enumerate();
    operation.accesses.iter().map(move |access| {
        let (index, _) = arguments
            .find(|(_, argument)| run.argument_memory(command, argument) == Some(access.memory))?;
        Some(Binding { index, used: uses.and_then(|uses| uses.get(index).copied()) })
    })
}

/// One for each of the command's accesses, in their order.
pub(crate) fn effects(run: &Run, command: CommandIndex) -> impl Iterator<Item = Effect> {
    use clscope_format::CommandKind::{CommandBuffer, Kernel, NativeKernel};
    let operation = run.operation(command);
    let is_kernel = matches!(operation.kind, Kernel | NativeKernel | CommandBuffer);
    operation.accesses.iter().zip(bindings(run, command)).map(move |(access, binding)| {
        match (access.mode, binding.and_then(|binding| binding.used)) {
            (_, Some(used)) if used == ParameterUse::default() => Effect::Nothing,
            (AccessMode::Read, _) => Effect::Reads,
            (_, Some(ParameterUse { stores: true, .. })) => Effect::Stores,
            (_, Some(ParameterUse { has_atomics: true, escapes: false, .. })) => {
                Effect::Accumulates
            }
            (_, Some(ParameterUse { escapes: false, .. })) => Effect::Reads,
            (AccessMode::Unknown, _) => Effect::Unknown,
            _ if !is_kernel => Effect::Writes,
            (AccessMode::Write, _) => Effect::Stores,
            (AccessMode::ReadWrite, _) => Effect::MayWrite,
        }
    })
}

/// For each of the command's accesses, whether it uses what the memory held. `None` where that is unknown.
pub(crate) fn loads(run: &Run, command: CommandIndex) -> impl Iterator<Item = Option<bool>> {
    let accesses = run.operation(command).accesses.iter();
    accesses.zip(bindings(run, command)).map(|(access, binding)| {
        match (binding.and_then(|binding| binding.used), access.mode) {
            (Some(used), _) if used.loads || used.has_atomics => Some(true),
            // Some recorders took the product `a * x[i]` for a declaration, and so saw no use at all.
            (Some(used), _) if used.stores && !used.escapes => Some(false),
            (_, AccessMode::Write) => Some(false),
            (_, AccessMode::Read) => Some(true),
            (_, AccessMode::ReadWrite | AccessMode::Unknown) => None,
        }
    })
}
