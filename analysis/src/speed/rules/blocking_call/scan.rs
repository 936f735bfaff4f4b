//! Goes through one thread's calls, and finds the waits that kept it from its next visit.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use clscope_format::CommandKind;
use rustc_hash::FxHashSet;

use super::host_arrays::{Broadcasts, HostArray};
use super::round::Footprint;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::table::*;
use crate::speed::context::Context;
use crate::trace::run::{Class, Role, Run, Site};

/// More commands than one device's share of a step usually has.
const MAX_STEP_COMMANDS: usize = 16;
/// Only this many of a visit's last waits can have held up the next one.
const MAX_WAITS: usize = 4096;
/// So many waits, and so many transfers of each, are checked for host memory that is used again.
const MAX_PROTECTING: usize = 16;

/// What a thread visits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Queue(QueueIndex),
    Device(Option<DeviceIndex>),
}

#[derive(Clone)]
pub(super) struct Wait {
    call_id: u64,
    pub span: Span,
    pub site: Site,
    /// The id and the device of the command that the call enqueued.
    command: Option<(u64, Option<DeviceIndex>)>,
    /// The host memory of the transfers that it is the first to wait for.
    protects: Vec<HostArray>,
}

/// The first command of a visit.
#[derive(Clone)]
pub(super) struct Opening {
    id: u64,
    pub queue: QueueIndex,
    /// Whether it is a kernel or a steady transfer, which a set-up loop has none of.
    is_in_loop: bool,
    /// Made when it is needed, or when its window ends.
    pub phrase: Option<String>,
}

impl Opening {
    fn put_into_words(&mut self, run: &Run) {
        if self.phrase.is_none() {
            self.phrase = run.command_with_id(self.id).map(|command| run.phrase(command));
        }
    }
}

/// Needless waits, each with the first command that it kept from being enqueued.
#[derive(Default)]
pub(super) struct Holdups {
    pub calls: IdSet,
    pub commands: IdSet,
    pub total_ns: i64,
    pub functions: BTreeSet<Arc<str>>,
    pub devices: BTreeSet<Option<DeviceIndex>>,
    pub delays_loop: bool,
    /// A wait that must stay, because the host uses its transfer's memory again.
    pub protecting: Option<Site>,
    pub longest: Option<(Wait, Opening)>,
}

impl Holdups {
    fn add(&mut self, run: &Run, wait: Wait, opening: &mut Opening) {
        self.calls.insert(wait.call_id);
        self.total_ns = self.total_ns.saturating_add(wait.span.duration_ns());
        self.functions.insert(wait.site.function.clone());
        self.delays_loop |= opening.is_in_loop;
        let delayed = (opening.id, run.catalog.queues[opening.queue].device);
        for (id, device) in wait.command.into_iter().chain([delayed]) {
            self.commands.insert(id);
            self.devices.insert(device);
        }
        if self.is_outlasted_by(&wait) {
            opening.put_into_words(run);
            self.longest = Some((wait, opening.clone()));
        }
    }

    fn is_outlasted_by(&self, wait: &Wait) -> bool {
        self.longest
            .as_ref()
            .is_none_or(|(own, _)| wait.span.duration_ns() > own.span.duration_ns())
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.calls |= other.calls;
        self.commands |= other.commands;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.functions.extend(other.functions);
        self.devices.extend(other.devices);
        self.delays_loop |= other.delays_loop;
        self.protecting = self.protecting.take().or(other.protecting);
        self.longest =
            other.longest.filter(|(wait, _)| self.is_outlasted_by(wait)).or(self.longest);
        self
    }
}

struct Visit {
    lane: Lane,
    opening: Opening,
    commands: usize,
    last_context: Option<ContextIndex>,
    /// The waits of the visit before, which this one may have had no need of.
    waits_before: VecDeque<Wait>,
    /// It meets a lane of its round again, or needs its data, and so begins a new round.
    ends_round: bool,
    /// It does more than tidy up, or make transfers that another finding would remove.
    matters: bool,
}

#[derive(Default)]
pub(super) struct Scan {
    /// The round so far, without the current visit: its lanes, its first command's id, its memory.
    lanes: FxHashSet<Lane>,
    first_id: Option<u64>,
    round: Footprint,
    visit: Option<Visit>,
    footprint: Footprint,
    waits: VecDeque<Wait>,
    /// The host memory of the transfers since the last wait.
    unprotected: Vec<HostArray>,
    broadcasts: Broadcasts,
    holdups: Holdups,
}

impl Scan {
    pub fn add_command(&mut self, context: &Context, command: CommandIndex, lane: Lane) {
        let (run, operation) = (context.run, context.run.operation(command));
        let mut visit = match self.visit.take() {
            Some(visit) if visit.lane == lane => visit,
            previous => self.open_visit(context, previous, command, lane),
        };
        if let Some(array) = HostArray::of(run, command) {
            // The host may have refilled or read that memory since, which only the wait made safe.
            for (waits, is_elsewhere) in [(&mut visit.waits_before, true), (&mut self.waits, false)]
            {
                let mut is_reused = |own: &HostArray| {
                    own.meets(&array) && !(is_elsewhere && self.broadcasts.sends_again(own, &array))
                };
                let mut latest = waits.iter().rev().take(MAX_PROTECTING);
                let age = latest.position(|wait| wait.protects.iter().any(&mut is_reused));
                if let Some(kept) = age.and_then(|age| waits.remove(waits.len() - 1 - age)) {
                    self.holdups.protecting.get_or_insert(kept.site);
                }
            }
            self.unprotected.truncate(MAX_PROTECTING);
            self.unprotected.push(array);
        }
        visit.commands += 1;
        visit.last_context = run.catalog.queues[operation.queue].context;
        // Nothing more is asked of a visit that has no wait before it.
        if !visit.waits_before.is_empty() && !visit.matters {
            visit.matters = match run.class(command) {
                Class::Kernel => true,
                Class::Transfer(_) => {
                    operation.kind != CommandKind::Unmap && !context.is_claimed(command)
                }
                Class::Other | Class::Ordering => false,
            };
        }
        if let Some(first_id) = self.first_id.filter(|_| !visit.ends_round) {
            let mut awaited = run
                .events(run.commands[command].call)
                .iter()
                .filter_map(|event| event.command_id());
            visit.ends_round = awaited.any(|id| (first_id..visit.opening.id).contains(&id))
                || self.round.feeds(run, &mut self.footprint, operation);
        }
        self.footprint.add(operation);
        self.visit = Some(visit);
    }

    pub fn add_wait(&mut self, context: &Context, call: CallIndex, command: Option<CommandIndex>) {
        let (run, range) = (context.run, context.analysis.window.range);
        let protects = std::mem::take(&mut self.unprotected);
        let waits_for_user = run.site(call).role == Role::Wait
            && run.events(call).iter().any(|event| event.command_id().is_none());
        if self.visit.is_some() && !waits_for_user && run.falls_in(range, run.calls[call].begin_ns)
        {
            if self.waits.len() == MAX_WAITS {
                self.waits.pop_front();
            }
            self.waits.push_back(Wait {
                call_id: run.call_ids.id(call),
                span: run.calls[call].span(),
                site: run.site(call).clone(),
                command: command.map(|own| (run.id(own), run.operation(own).device)),
                protects,
            });
        }
    }

    pub fn end_window(&mut self, context: &Context) {
        match self.visit.take() {
            Some(visit) if context.closes_range() => self.close_visit(context.run, visit),
            Some(mut visit) => {
                visit.opening.put_into_words(context.run);
                self.visit = Some(visit);
            }
            None => {}
        }
    }

    pub fn into_holdups(self) -> Holdups {
        self.holdups
    }

    fn open_visit(
        &mut self,
        context: &Context,
        previous: Option<Visit>,
        command: CommandIndex,
        lane: Lane,
    ) -> Visit {
        let (run, queue) = (context.run, context.run.operation(command).queue);
        let (own, mut waits_before) = (&run.catalog.queues[queue], std::mem::take(&mut self.waits));
        if let Some(previous) = previous {
            // A long visit or another context, before the next queue even exists, is a phase of its
            // own, as in a benchmark.
            if previous.commands > MAX_STEP_COMMANDS || previous.last_context != own.context {
                waits_before.retain(|wait| wait.span.start_ns >= own.lifetime.created_ns);
            }
            self.close_visit(run, previous);
        }
        let ends_round = self.lanes.contains(&lane);
        if ends_round {
            waits_before.clear();
        }
        let is_in_loop = !waits_before.is_empty()
            && (run.class(command) == Class::Kernel || context.is_steady(command));
        let opening = Opening { id: run.id(command), queue, is_in_loop, phrase: None };
        Visit {
            lane,
            opening,
            commands: 0,
            last_context: None,
            waits_before,
            ends_round,
            matters: false,
        }
    }

    fn close_visit(&mut self, run: &Run, mut visit: Visit) {
        if visit.ends_round {
            self.lanes.clear();
            self.round.clear();
            self.first_id = None;
        } else if visit.matters {
            visit
                .waits_before
                .into_iter()
                .for_each(|wait| self.holdups.add(run, wait, &mut visit.opening));
        }
        self.lanes.insert(visit.lane);
        self.first_id.get_or_insert(visit.opening.id);
        self.round.take_in(&mut self.footprint);
    }
}
