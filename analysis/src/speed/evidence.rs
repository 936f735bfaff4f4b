//! Sums over the commands that a finding is about, and the phrases that are made of them.

use std::sync::Arc;

use super::WARNING_SHARE;
use super::candidate::Weight;
use super::context::Context;
use super::wording::{costliest_at, list, name_devices};
use crate::base::marks::Marks;
use crate::base::sample::Sample;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::findings::citation::{Citation, SHOWN_COMMANDS, extent};
use crate::findings::subjects::Subjects;
use crate::totals::MAX_LISTED_COMMANDS;
use crate::trace::catalog::{Catalog, SiteCosts};
use crate::trace::run::{Class, Direction};

/// Some commands, summed.
#[derive(Clone)]
pub(crate) struct Amount {
    pub catalog: Arc<Catalog>,
    pub count: u64,
    pub bytes: u64,
    pub total_ns: i64,
    devices: Marks,
    memories: Marks,
    kernels: Marks,
}

impl Amount {
    fn add(&mut self, context: &Context, command: CommandIndex) {
        let operation = context.run.operation(command);
        self.count += 1;
        self.bytes = self.bytes.saturating_add(operation.bytes.unwrap_or(0));
        self.total_ns = self.total_ns.saturating_add(context.duration_ns(command));
        operation.device.into_iter().for_each(|device| self.devices.add(device));
        operation.launch.into_iter().for_each(|launch| self.kernels.add(launch.kernel));
        operation.accesses.iter().for_each(|access| self.memories.add(access.root));
    }

    /// `40 transfers (2.50 GiB, 310 ms)`.
    pub fn of(&self, noun: &str) -> String {
        let (bytes, time) = (units::bytes(self.bytes), units::duration(self.total_ns));
        format!("{} ({bytes}, {time})", units::counted(self.count, noun))
    }

    pub fn devices(&self) -> String {
        name_devices(&self.catalog, &Vec::from_iter(self.devices.iter()))
    }

    /// Whether all the memory is SVM or USM, to which advice about buffers does not apply.
    pub fn is_of_pointers(&self) -> bool {
        let mut kinds =
            self.memories.iter().map(|own| self.catalog.memories[own].is_pointer()).peekable();
        kinds.peek().is_some() && kinds.all(|is_pointer| is_pointer)
    }

    pub fn memories(&self) -> String {
        let memories = Vec::from_iter(self.memories.iter());
        list(memories.into_iter().map(|memory| self.catalog.memory_label(memory)))
    }
}

#[derive(Clone, Copy)]
struct Listed {
    /// When it was enqueued, and its id.
    order: (i64, u64),
    extent: Span,
}

/// One transfer, with its call and its latency.
#[derive(Clone, Copy)]
pub(crate) struct TransferCost {
    pub bytes: i64,
    pub ns: i64,
}

pub(crate) struct Evidence {
    pub all: Amount,
    /// The transfers among them, for each of [`Direction::ALL`].
    by_direction: [Amount; 3],
    pub transfer_costs: Sample<TransferCost>,
    /// The time of the transfers that are part of a loop; `None` without any.
    pub steady_ns: Option<i64>,
    /// The earliest, in no order, and the time of a call after which none can be among them.
    listed: Vec<Listed>,
    last_begin_ns: i64,
    sites: SiteCosts,
    range: Span,
}

impl Evidence {
    pub fn new(catalog: &Arc<Catalog>, range: Span) -> Self {
        let (catalog, devices, memories) = (catalog.clone(), Marks::default(), Marks::default());
        let all = Amount {
            catalog,
            count: 0,
            bytes: 0,
            total_ns: 0,
            devices,
            memories,
            kernels: Marks::default(),
        };
        Self {
            by_direction: Direction::ALL.map(|_| all.clone()),
            all,
            transfer_costs: Sample::default(),
            steady_ns: None,
            listed: Vec::new(),
            last_begin_ns: i64::MAX,
            sites: SiteCosts::default(),
            range,
        }
    }

    /// Takes commands of the next window.
    pub fn extend(&mut self, context: &Context, commands: impl IntoIterator<Item = CommandIndex>) {
        let graph = context.graph;
        commands.into_iter().for_each(|command| self.add(context, command));
        self.transfer_costs.measure(|command| TransferCost {
            bytes: context.bytes(command) as i64,
            ns: graph.own_call_ns(command) + graph.lag_ns(command) + context.duration_ns(command),
        });
    }

    fn add(&mut self, context: &Context, command: CommandIndex) {
        let run = context.run;
        self.all.add(context, command);
        if let Class::Transfer(direction) = run.class(command) {
            let duration_ns = context.duration_ns(command);
            self.by_direction[direction as usize].add(context, command);
            self.transfer_costs.offer(run.id(command), command);
            if context.is_steady(command) {
                self.steady_ns = Some(self.steady_ns.unwrap_or(0).saturating_add(duration_ns));
            }
        }
        if let stack @ Some(_) = run.site(run.commands[command].call).stack {
            self.sites.add(
                stack,
                context.graph.own_call_ns(command).saturating_add(context.duration_ns(command)),
            );
        }
        if run.call_of(command).begin_ns <= self.last_begin_ns {
            let order = run.enqueue_order(command);
            self.listed.push(Listed { order, extent: extent(context.analysis, command) });
            if self.listed.len() == 2 * MAX_LISTED_COMMANDS {
                self.listed = self.earliest();
                self.last_begin_ns = self.listed[MAX_LISTED_COMMANDS - 1].order.0;
            }
        }
    }

    fn earliest(&self) -> Vec<Listed> {
        let mut listed = self.listed.clone();
        listed.sort_by_key(|listed| listed.order);
        listed.truncate(MAX_LISTED_COMMANDS);
        listed
    }

    pub fn towards(&self, direction: Direction) -> &Amount {
        &self.by_direction[direction as usize]
    }

    pub fn has_transfers(&self) -> bool {
        self.by_direction.iter().any(|amount| amount.count > 0)
    }

    pub fn has_only_transfers(&self) -> bool {
        self.by_direction.iter().map(|amount| amount.count).sum::<u64>() == self.all.count
    }

    /// ` The costliest call is at solver.c:41.`, where stacks were recorded.
    pub fn first_at(&self) -> String {
        costliest_at(&self.sites.ranked(&self.all.catalog))
    }

    /// [`Weight::StartUp`] unless the transfers between kernels are worth a warning by themselves.
    pub(super) fn weight_of_transfers(&self) -> Weight {
        let steady_ns = self.steady_ns.unwrap_or(0);
        let mostly_steady = steady_ns > self.all.total_ns / 2;
        if mostly_steady || steady_ns >= self.range.duration_ns() / WARNING_SHARE {
            Weight::BySaving
        } else {
            Weight::StartUp
        }
    }

    pub fn citation(&self) -> Citation {
        let listed = self.earliest();
        Citation {
            commands: listed.iter().map(|listed| listed.order.1).collect(),
            count: self.all.count,
            sites: self.sites.ranked(&self.all.catalog),
            place: listed.iter().take(SHOWN_COMMANDS).map(|own| own.extent).reduce(Span::hull),
            subjects: Subjects {
                kernels: self.all.kernels.iter().collect(),
                memories: self.all.memories.iter().collect(),
                stacks: self.sites.stacks().collect(),
                ..Subjects::default()
            },
        }
    }
}
