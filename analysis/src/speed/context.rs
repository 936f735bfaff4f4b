//! One window of the range, as every rule sees it.
//!
//! A window also holds commands of its neighbours. A rule's sums must take each command once, and
//! so take the *new* ones; a selection takes all, since a fix reaches a call before its command.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::candidate::Claim;
use super::steady::Steadiness;
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::table::*;
use crate::model::analysis::Analysis;
use crate::model::graph::Graph;
use crate::model::loops::Structure;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Direction, Operation, Run};

/// A kernel's name, and the device that runs it.
pub(crate) type LaunchGroup = (Arc<str>, DeviceIndex);

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub command: CommandIndex,
    pub device: DeviceIndex,
    pub direction: Direction,
}

/// What a rule has asked that may yet change. It must then observe again.
#[derive(Default)]
pub(crate) struct Asked {
    pub kernel_claims: AtomicBool,
    pub transfer_claims: AtomicBool,
    /// Whether a transfer is steady, before the last kernel was known.
    pub too_early: AtomicBool,
}

/// Which kinds of command have had their claims changed, by the rules up to some point.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChangedClaims {
    pub kernels: bool,
    pub transfers: bool,
}

impl Asked {
    pub fn is_outdated(&self, changed: ChangedClaims) -> bool {
        self.too_early.load(Relaxed)
            || (self.kernel_claims.load(Relaxed) && changed.kernels)
            || (self.transfer_claims.load(Relaxed) && changed.transfers)
    }
}

pub(crate) struct Context<'a> {
    pub analysis: &'a Analysis,
    pub run: &'a Run,
    pub catalog: &'a Catalog,
    pub graph: &'a Graph,
    /// From the first loop that matters to the last; all of the range where nothing repeats.
    pub looping: Span,
    /// Of the main loop; 0 without one.
    pub step_count: u64,
    /// The kernels and the transfers that have a time, and count for the range.
    kernels: Marks,
    transfers: Marks,
    steady: Option<Marks>,
    claimed: Marks,
    transfers_in_order: Arc<OnceLock<Vec<CommandIndex>>>,
    pub asked: Asked,
}

impl<'a> Context<'a> {
    pub fn new(
        analysis: &'a Analysis,
        structure: &Structure,
        steadiness: Option<&mut Steadiness>,
    ) -> Self {
        let run = &*analysis.run;
        let mut context = Self {
            analysis,
            run,
            catalog: &run.catalog,
            graph: &analysis.graph,
            looping: structure.looping.unwrap_or(analysis.window.range),
            step_count: structure.steps.as_ref().map_or(0, |steps| steps.count),
            kernels: Marks::default(),
            transfers: Marks::default(),
            steady: None,
            claimed: Marks::default(),
            transfers_in_order: Arc::default(),
            asked: Asked::default(),
        };
        let is_real = run.operations.map(|own| own.device.is_some() && !own.forwarded);
        for (index, command) in run.commands.entries() {
            match command.class {
                _ if !is_real[command.operation] || command.span().is_none() => {}
                Class::Kernel if context.counts(index) => context.kernels.add(index),
                Class::Transfer(_) if context.counts(index) => context.transfers.add(index),
                _ => {}
            }
        }
        context.steady = steadiness.map(|steadiness| steadiness.of(&context));
        context
    }

    /// The same for a rule on another thread, which has asked nothing yet.
    pub fn fresh_copy(&self) -> Self {
        Self {
            kernels: self.kernels.clone(),
            transfers: self.transfers.clone(),
            steady: self.steady.clone(),
            claimed: self.claimed.clone(),
            transfers_in_order: self.transfers_in_order.clone(),
            asked: Asked::default(),
            ..*self
        }
    }

    /// Whether a command belongs to the range, in this window or another.
    pub fn counts(&self, command: CommandIndex) -> bool {
        self.run.falls_in(self.analysis.window.range, self.run.counts_at_ns(command))
    }

    pub fn is_new(&self, command: CommandIndex) -> bool {
        self.run.owns_command(command)
    }

    pub fn opens_range(&self) -> bool {
        self.run.span.start_ns == self.analysis.window.range.start_ns
    }

    pub fn closes_range(&self) -> bool {
        self.run.span.end_ns == self.analysis.window.range.end_ns
    }

    /// For rules to which order matters: window after window, this gives each command of the range
    /// that passes `keep` once, after all that precede it.
    pub fn in_order(
        &self,
        keep: impl Fn(CommandIndex) -> bool,
    ) -> impl Iterator<Item = CommandIndex> {
        self.analysis.commands_in_order().filter(move |&own| keep(own))
    }

    pub fn transfers_in_order(&self) -> impl Iterator<Item = Transfer> {
        let find = || self.in_order(|command| self.transfers.has(command)).collect();
        self.transfers_in_order.get_or_init(find).iter().filter_map(|&own| self.transfer(own))
    }

    /// Likewise for the calls of one thread: the positions of those that returned in this window.
    pub fn new_calls(&self, thread: ThreadIndex) -> Range<usize> {
        let (own, span) = (self.run.calls_of(thread), self.run.span);
        let calls = &(*self.run.calls)[own.clone()];
        let first = calls.partition_point(|call| call.end_ns < span.start_ns);
        let end = match self.closes_range() {
            true => {
                calls.iter().rposition(|call| call.begin_ns <= span.end_ns).map_or(0, |at| at + 1)
            }
            false => calls.partition_point(|call| call.end_ns < span.end_ns),
        };
        own.start + first..own.start + end.max(first)
    }

    pub fn claim(&mut self, claim: Claim, commands: &Marks) {
        match claim {
            Claim::Nothing => {}
            Claim::Transfers => {
                let transfers =
                    commands.iter().filter(|&own: &CommandIndex| self.transfers.has(own));
                transfers.for_each(|own| self.claimed.add(own));
            }
            Claim::All => self.claimed.add_all(commands),
        }
    }

    /// Whether an earlier finding explains this kernel or transfer.
    pub fn is_claimed(&self, command: CommandIndex) -> bool {
        let Asked { kernel_claims, transfer_claims, .. } = &self.asked;
        (if self.kernels.has(command) { kernel_claims } else { transfer_claims })
            .store(true, Relaxed);
        self.claimed.has(command)
    }

    /// Whether a transfer is part of a loop, and so neither loads input nor fetches a result.
    pub fn is_steady(&self, command: CommandIndex) -> bool {
        self.asked.too_early.store(self.steady.is_none(), Relaxed);
        self.steady.as_ref().is_some_and(|steady| steady.has(command))
    }

    /// `None` unless it is a transfer that has a time, and counts.
    pub fn transfer(&self, command: CommandIndex) -> Option<Transfer> {
        match self.run.class(command) {
            Class::Transfer(direction) if self.transfers.has(command) => {
                Some(Transfer { command, device: self.run.operation(command).device?, direction })
            }
            _ => None,
        }
    }

    pub fn all_transfers(&self) -> impl Iterator<Item = Transfer> {
        self.transfers.iter().filter_map(|command| self.transfer(command))
    }

    /// Those that pass `keep`, and that no earlier finding explains.
    pub fn transfers(&self, keep: impl Fn(&Transfer) -> bool) -> impl Iterator<Item = Transfer> {
        self.all_transfers().filter(keep).filter(|transfer| !self.is_claimed(transfer.command))
    }

    /// The device of a kernel that has a time, and counts.
    pub fn kernel_device(&self, command: CommandIndex) -> Option<DeviceIndex> {
        self.kernels.has(command).then(|| self.run.operation(command).device)?
    }

    pub fn all_kernels(&self) -> impl Iterator<Item = CommandIndex> {
        self.kernels.iter()
    }

    pub fn group_of(&self, operation: &Operation) -> Option<LaunchGroup> {
        Some((self.catalog.kernels[operation.launch?.kernel].name.clone(), operation.device?))
    }

    /// The launches that pass `keep`, and that no earlier finding explains.
    pub fn launches(
        &self,
        keep: impl Fn(CommandIndex) -> bool,
    ) -> BTreeMap<LaunchGroup, Vec<CommandIndex>> {
        let (mut numbers, mut groups) = (BTreeMap::new(), Vec::new());
        let mut number_of = self.run.operations.map(|_| None);
        for command in self.all_kernels().filter(|&own| keep(own) && !self.is_claimed(own)) {
            let number = number_of[self.run.commands[command].operation].get_or_insert_with(|| {
                Some(*numbers.entry(self.group_of(self.run.operation(command))?).or_insert_with(
                    || {
                        groups.push(Vec::new());
                        groups.len() - 1
                    },
                ))
            });
            number.iter().for_each(|&number| groups[number].push(command));
        }
        numbers
            .into_iter()
            .map(|(key, number)| (key, std::mem::take(&mut groups[number])))
            .collect()
    }

    /// The commands with these ids that the window holds.
    pub fn commands_in(&self, ids: &IdSet) -> Marks {
        self.run.command_ids.indexes::<CommandIndex>(ids).collect()
    }

    pub fn duration_ns(&self, command: CommandIndex) -> i64 {
        self.run.commands[command].known_duration_ns()
    }

    pub fn bytes(&self, command: CommandIndex) -> u64 {
        self.run.operation(command).bytes.unwrap_or(0)
    }
}
