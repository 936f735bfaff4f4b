//! The commands that may have been running when something went wrong. None is singled out: a driver
//! tells of a command's end only some time later, so even the first of them may have ended well.

use std::collections::BTreeMap;

use clscope_format::{CommandKind, DeviceKind};

use super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::totals::MAX_LISTED_COMMANDS;
use crate::trace::run::{Class, Run, kind_key};

/// A message names so many kernels and kinds of transfer.
const MAX_NAMED: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Suspect {
    pub call: Span,
    id: u64,
    kind: CommandKind,
    kernel: Option<KernelIndex>,
    memory: Option<MemoryIndex>,
    device: Option<DeviceIndex>,
    stack: Option<StackIndex>,
}

impl Suspect {
    /// `None` for a command that does no work itself.
    pub fn of(run: &Run, command: CommandIndex) -> Option<Self> {
        let operation = run.operation(command);
        (run.class(command) != Class::Ordering && !operation.forwarded).then(|| Self {
            call: run.call_of(command).span(),
            id: run.id(command),
            kind: operation.kind,
            kernel: operation.launch.map(|launch| launch.kernel),
            memory: operation.accesses.first().map(|access| access.memory),
            device: operation.device,
            stack: run.site(run.commands[command].call).stack,
        })
    }

    fn is_kernel(&self) -> bool {
        matches!(
            self.kind,
            CommandKind::Kernel | CommandKind::NativeKernel | CommandKind::CommandBuffer
        )
    }

    fn label(&self, catalog: &Catalog) -> String {
        let kind = kind_key(self.kind).replace('_', " ");
        match (self.kernel, self.memory) {
            (Some(kernel), _) => format!("kernel {}", catalog.kernel_label(kernel)),
            (_, Some(memory)) if !self.is_kernel() => {
                format!("{kind} of {}", catalog.memory_label(memory))
            }
            _ => kind,
        }
    }
}

/// In the order in which they were enqueued.
pub(super) struct Suspects<'a> {
    all: Vec<Suspect>,
    catalog: &'a Catalog,
}

impl<'a> Suspects<'a> {
    pub fn new(catalog: &'a Catalog, all: impl IntoIterator<Item = Suspect>) -> Self {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|own| (own.call.start_ns, own.id));
        Self { all, catalog }
    }

    pub fn first_enqueued_ns(&self) -> Option<i64> {
        self.all.first().map(|first| first.call.start_ns)
    }

    pub fn has_kernel(&self) -> bool {
        self.all.iter().any(Suspect::is_kernel)
    }

    /// Such a kernel runs inside the program, where a stray access is the program's crash.
    pub fn has_kernel_on_cpu(&self) -> bool {
        let is_cpu =
            |device: DeviceIndex| self.catalog.devices[device].info.kind == DeviceKind::Cpu;
        self.all.iter().any(|own| own.is_kernel() && own.device.is_some_and(is_cpu))
    }

    pub fn has_host_transfer(&self) -> bool {
        self.all.iter().any(|own| matches!(own.kind, CommandKind::Read | CommandKind::Write))
    }

    /// The labels, kernels first, each with its commands.
    fn groups(&self) -> Vec<(String, Vec<&Suspect>)> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for own in &self.all {
            let name = own.kernel.map(|kernel| &self.catalog.kernels[kernel].name);
            groups
                .entry((name, own.kind, own.memory.filter(|_| !own.is_kernel())))
                .or_default()
                .push(own);
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| (!group[0].is_kernel(), group[0].call.start_ns, group[0].id));
        groups.into_iter().map(|group| (group[0].label(self.catalog), group)).collect()
    }

    /// `kernel grind or kernel scatter`: for a headline.
    pub fn alternatives(&self) -> String {
        let labels = Vec::from_iter(self.groups().into_iter().map(|(label, _)| label));
        match labels.len() {
            ..=3 => labels.join(" or "),
            _ => format!("one of {}", units::counted(self.all.len() as u64, "command")),
        }
    }

    /// `3 commands may have been running: kernel grind (commands 3 and 5), kernel scatter (command 4).`
    pub fn sentence(&self) -> String {
        let groups = self.groups();
        let named = groups.iter().take(MAX_NAMED).map(|(label, group)| {
            let ids = wording::list(group.iter().map(|own| own.id.to_string()));
            let line = group[0].stack.and_then(|stack| self.catalog.source_line(stack));
            let line = line.map(|line| format!(", {line}")).unwrap_or_default();
            format!("{label} (command{} {ids}{line})", if group.len() > 1 { "s" } else { "" })
        });
        let mut named = Vec::from_iter(named);
        let more = groups.len().saturating_sub(MAX_NAMED) as u64;
        named.extend((more > 0).then(|| format!("and {}", units::counted(more, "other kind"))));
        let count = units::counted(self.all.len() as u64, "command");
        match self.all.len() {
            0 => "No command was running.".into(),
            _ => format!("{count} may have been running: {}.", named.join(", ")),
        }
    }

    pub fn citation(&self) -> Citation {
        let listed = || self.all.iter().take(MAX_LISTED_COMMANDS);
        Citation {
            commands: listed().map(|own| own.id).collect(),
            count: self.all.len() as u64,
            place: listed().map(|own| own.call).reduce(Span::hull),
            subjects: Subjects {
                kernels: self.all.iter().filter_map(|own| own.kernel).collect(),
                memories: listed().filter_map(|own| own.memory).collect(),
                stacks: listed().filter_map(|own| own.stack).collect(),
                ..Subjects::default()
            },
            ..Citation::default()
        }
    }
}
