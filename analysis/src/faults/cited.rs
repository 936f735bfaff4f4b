//! Commands as faults speak of them, after the window that held them is gone.

use clscope_format::{Argument, CommandKind};

use crate::base::span::Span;
use crate::base::table::{CommandIndex, DeviceIndex, KernelIndex, MemoryIndex, StackIndex};
use crate::findings::citation::{Citation, SHOWN_COMMANDS};
use crate::totals::MAX_LISTED_COMMANDS;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Run, kind_key};

/// `, solver.c:41`, where stacks were recorded.
pub(super) fn source_suffix(catalog: &Catalog, stack: Option<StackIndex>) -> String {
    let line = stack.and_then(|stack| catalog.source_line(stack));
    line.map(|line| format!(", {line}")).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub(super) struct Cited {
    pub id: u64,
    /// The call that enqueued it.
    pub call: Span,
    pub kind: CommandKind,
    pub kernel: Option<KernelIndex>,
    /// The first memory object that it names.
    pub memory: Option<MemoryIndex>,
    pub device: Option<DeviceIndex>,
    pub stack: Option<StackIndex>,
}

impl Cited {
    pub fn new(run: &Run, command: CommandIndex) -> Self {
        let operation = run.operation(command);
        Self {
            id: run.id(command),
            call: run.call_of(command).span(),
            kind: operation.kind,
            kernel: operation.launch.map(|launch| launch.kernel),
            memory: operation.accesses.first().map(|access| access.memory),
            device: operation.device,
            stack: run.site(run.commands[command].call).stack,
        }
    }

    pub fn runs_code(&self) -> bool {
        use CommandKind::{CommandBuffer, Kernel, NativeKernel};
        matches!(self.kind, Kernel | NativeKernel | CommandBuffer)
    }

    /// `kernel grind`, `read of buffer 2`.
    pub fn label(&self, catalog: &Catalog) -> String {
        let kind = kind_key(self.kind).replace('_', " ");
        match (self.kernel, self.memory) {
            (Some(kernel), _) => format!("kernel {}", catalog.kernel_label(kernel)),
            (None, Some(memory)) if !self.runs_code() => {
                format!("{kind} of {}", catalog.memory_label(memory))
            }
            _ => kind,
        }
    }

    /// `read of buffer 2 (command 3, solver.c:41)`.
    pub fn phrase(&self, catalog: &Catalog) -> String {
        let line = source_suffix(catalog, self.stack);
        format!("{} (command {}{line})", self.label(catalog), self.id)
    }

    /// Counts the command, and lists it if it is among the first.
    pub fn add_to(&self, citation: &mut Citation) {
        citation.count += 1;
        citation.sites.add(self.stack, self.call.duration_ns());
        if citation.commands.len() < SHOWN_COMMANDS {
            citation.place = Some(citation.place.map_or(self.call, |place| place.hull(self.call)));
        }
        if citation.commands.len() < MAX_LISTED_COMMANDS {
            citation.commands.push(self.id);
            citation.subjects.kernels.extend(self.kernel);
            citation.subjects.memories.extend(self.memory);
            citation.subjects.stacks.extend(self.stack);
        }
    }
}

/// The addresses that a launch is given for pointer parameters and that lie in no memory object: 0
/// for a null buffer, and the program's own memory under system SVM.
pub(super) fn pointers_by_value(run: &Run, command: CommandIndex) -> impl Iterator<Item = u64> {
    let kernel = run.operation(command).launch.map(|launch| &run.catalog.kernels[launch.kernel]);
    let parameters = kernel.into_iter().flat_map(|kernel| &kernel.parameters);
    parameters.zip(run.arguments(command)).filter_map(|(parameter, argument)| match argument {
        Argument::Value(bytes) if parameter.type_name.ends_with('*') => {
            Some(u64::from_le_bytes(bytes[..].try_into().ok()?))
        }
        _ => None,
    })
}
