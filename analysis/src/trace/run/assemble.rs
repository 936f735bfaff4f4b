//! Builds a [`Run`] from parts: those that were decoded in parallel, and what a window keeps of the
//! one before it.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Call, Command, Role, Run, Site};
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{
    CallIndex, CommandIndex, MemoryIndex, OperationIndex, SiteIndex, TableIndex,
};
use crate::trace::catalog::Catalog;

impl Run {
    pub(crate) fn empty(catalog: Arc<Catalog>, span: Span, trace_duration_ns: i64) -> Self {
        Self { catalog, span, trace_duration_ns, ..Self::default() }
    }

    /// With no calls, over the same trace.
    pub(crate) fn emptied(&self, span: Span) -> Self {
        Self::empty(self.catalog.clone(), span, self.trace_duration_ns)
    }

    pub(crate) fn push_call(&mut self, id: u64, call: Call) -> CallIndex {
        self.call_ids.push(id..id + 1);
        self.calls.push(call)
    }

    pub(crate) fn push_command(&mut self, id: u64, command: Command) {
        self.command_ids.push(id..id + 1);
        self.commands.push(command);
    }

    /// Adds a part that comes later in thread order.
    pub(crate) fn append(&mut self, part: Self) {
        let calls = self.calls.len() as u32;
        let sites = self.sites.len() as u32;
        let operations = self.operations.len() as u32;
        let arguments = self.argument_lists.len() as u32;
        let events = self.events.len() as u32;
        part.call_ids.stretches().for_each(|ids| self.call_ids.push(ids));
        part.command_ids.stretches().for_each(|ids| self.command_ids.push(ids));
        self.calls.items.extend(part.calls.iter().map(|call| Call {
            site: SiteIndex(call.site.0 + sites),
            first_event: call.first_event + events,
            ..*call
        }));
        self.commands.items.extend(part.commands.iter().map(|command| Command {
            call: CallIndex(command.call.0 + calls),
            operation: OperationIndex(command.operation.0 + operations),
            arguments: command.arguments + arguments,
            ..*command
        }));
        self.sites.items.extend(part.sites.items.into_iter().map(|site| match site.role {
            Role::Enqueue(operation) => {
                Site { role: Role::Enqueue(OperationIndex(operation.0 + operations)), ..site }
            }
            _ => site,
        }));
        self.operations.items.extend(part.operations.items);
        self.argument_lists.extend(part.argument_lists);
        self.events.extend(part.events);
        self.stages_ns.extend(part.stages_ns);
        self.losses.extend(part.losses);
    }

    /// A run of only these calls, which are in rising order, and of their commands.
    pub(crate) fn copy_of(&self, calls: impl Iterator<Item = CallIndex>) -> Self {
        let mut copy = self.emptied(self.span);
        let mut sites = FxHashMap::default();
        let mut argument_lists = FxHashMap::default();
        for index in calls {
            let site = *sites.entry(self.calls[index].site).or_insert_with(|| {
                let mut site = self.site(index).clone();
                if let Role::Enqueue(operation) = &mut site.role {
                    *operation = copy.operations.push(self.operations[*operation].clone());
                }
                copy.sites.push(site)
            });
            let call = Call { site, first_event: copy.events.len() as u32, ..self.calls[index] };
            let call = copy.push_call(self.call_ids.id(index), call);
            copy.events.extend(self.events(index));
            if let Role::Enqueue(operation) = copy.sites[site].role
                && let Some(original) = self.command_of(index)
            {
                let command = self.commands[original];
                let arguments = *argument_lists.entry(command.arguments).or_insert_with(|| {
                    copy.argument_lists.push(self.arguments(original).into());
                    copy.argument_lists.len() as u32 - 1
                });
                let command = Command { call, operation, arguments, ..command };
                copy.push_command(self.id(original), command);
                copy.stages_ns.extend(self.stages_ns.get(original.position()));
            }
        }
        copy
    }

    /// Keeps the first `count` calls, and returns the rest.
    pub(crate) fn split_off(&mut self, count: usize) -> Self {
        let rest = self.copy_of(self.calls.indexes().skip(count));
        let commands = self.commands.len() - rest.commands.len();
        self.events.truncate(self.events.len() - rest.events.len());
        self.calls.items.truncate(count);
        self.call_ids.truncate(count);
        self.commands.items.truncate(commands);
        self.command_ids.truncate(commands);
        self.stages_ns.truncate(commands);
        rest
    }

    /// Tells whether a memory object was released before the span, and no command here names it or
    /// a view of it.
    pub(crate) fn is_gone(&self) -> impl Fn(MemoryIndex) -> bool {
        let accesses = self.operations.iter().flat_map(|operation| &operation.accesses);
        let named: Marks = accesses.map(|access| access.root).collect();
        move |memory| {
            let released_ns = self.catalog.memories.lifetime(memory).released_ns;
            released_ns.is_some_and(|at_ns| at_ns < self.span.start_ns) && !named.has(memory)
        }
    }

    /// A program gets an event only from the call that enqueued its command.
    pub(crate) fn waits_only_for_earlier_commands(&self) -> bool {
        let is_earlier = |awaited: CommandIndex, call: CallIndex| {
            let source = self.commands[awaited].call;
            source != call && self.calls[source].begin_ns <= self.calls[call].end_ns
        };
        let waits_for_earlier = |command: &Command| {
            self.awaited_commands(command.call).all(|awaited| is_earlier(awaited, command.call))
        };
        self.events.is_empty() || self.commands.par_iter().all(waits_for_earlier)
    }
}
