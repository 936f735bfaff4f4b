//! Follows every byte of every buffer from place to place, through any number of windows.

use clscope_format::{AccessMode, CommandKind, MemoryKind};

use super::fetch::{Fetch, Need};
use super::{Locations, Migration, Place, Residency};
use crate::base::range_map::RangeMap;
use crate::base::span::Span;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex, Table};
use crate::model::late_facts::LateFacts;
use crate::model::latency::{Latencies, Latency};
use crate::model::ordering::Ordered;
use crate::trace::run::{Class, Run};

/// How many of a command's latest needs are searched for one that a new need can join.
const MAX_MERGED_NEEDS: usize = 8;

/// Where some bytes are.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Copies {
    latest: Place,
    /// One bit a place. Devices past the 63rd share bits, which can only hide a transfer.
    valid: u64,
}

fn bit(place: Place) -> u64 {
    match place {
        Place::Host => 1,
        Place::Device(device) => 2 << (device.0 % 63),
    }
}

/// Where a command leaves its memory.
#[derive(Clone, Copy)]
struct Destination {
    place: Place,
    /// The driver must first fetch the memory there, and no event shows from where.
    is_fetched: bool,
}

pub(crate) struct BufferTracker {
    /// From an object's first use on. `None` for bytes that hold nothing yet, or whose past was not
    /// loaded.
    copies: Sparse<MemoryIndex, Option<RangeMap<Option<Copies>>>>,
    /// Each object's last two, which tell a first upload from a later one.
    locations: Locations,
    /// By command id, for the commands that the last window held.
    fetches: Vec<(u64, Fetch)>,
    latencies: Latencies,
    /// The usual latencies that inferences have rested on, while more were still being measured.
    assumed_latencies: Vec<Table<DeviceIndex, Latency>>,
    /// The memory in which each device works.
    places: Table<DeviceIndex, Place>,
    /// Some queue's device does not share the host's memory. Otherwise nothing ever moves.
    has_device_memory: bool,
    /// Nothing is known of the time before.
    from_ns: i64,
    /// A command in the range used bytes whose earlier place is unknown, or had to fetch some.
    pub depends_on_whole_trace: bool,
}

impl BufferTracker {
    /// Knows nothing of the time before `run`.
    pub fn at_start_of(run: &Run) -> Self {
        let catalog = &run.catalog;
        let place_of = |device| catalog.own_memory(device).map_or(Place::Host, Place::Device);
        let places: Table<DeviceIndex, _> = catalog.devices.indexes().map(place_of).collect();
        let mut used_devices = catalog.queues.distinct().filter_map(|queue| queue.device);
        Self {
            copies: catalog.memories.sparse(None),
            locations: Locations::new(catalog, run.span.start_ns),
            fetches: Vec::new(),
            latencies: Latencies::new(catalog),
            assumed_latencies: Vec::new(),
            has_device_memory: used_devices.any(|device| places[device] != Place::Host),
            places,
            from_ns: run.span.start_ns,
            depends_on_whole_trace: false,
        }
    }

    /// Takes the commands that the window released.
    pub fn add(&mut self, ordered: Ordered, late_facts: &mut LateFacts) -> Residency {
        let Ordered { run, graph, window, .. } = ordered;
        if !window.is_first {
            self.forget_released(run);
        }
        if !self.has_device_memory {
            self.note_first_uses(run, ordered.released());
            return Residency { stays: self.locations.clone(), ..Residency::default() };
        }
        self.review_fetches(ordered);
        let mut residency = Residency { stays: self.locations.clone(), ..Residency::default() };
        self.follow(ordered, &mut residency);
        self.locations = residency.stays.last_two();
        let has_fetched = !self.fetches.is_empty() || !self.assumed_latencies.is_empty();
        if late_facts.latencies.is_none() && (has_fetched || !window.is_last) {
            self.latencies.add(run, graph, window);
        }
        for (id, fetch) in &self.fetches {
            if fetch.was_misjudged
                && let Some(command) = run.command_with_id(*id)
                && (window.is_last || window.settles(command))
            {
                late_facts.learn_fetch(*id, fetch);
            }
        }
        let fresh = self.fetches.iter().filter(|(id, _)| !late_facts.fetches.contains_key(id));
        let fetches = fresh.map(|(id, fetch)| (id, fetch)).chain(&late_facts.fetches);
        let mut fetches =
            fetches.filter_map(|(&id, fetch)| Some((run.command_with_id(id)?, fetch))).peekable();
        if fetches.peek().is_some() {
            let usual = late_facts.latencies.clone().unwrap_or_else(|| self.latencies.usual());
            for (command, fetch) in fetches {
                if is_timed_migration(run, command) {
                    let migration = fetch.source_device().map(|from| Migration { command, from });
                    residency.migrations.extend(migration);
                } else if let Some(device) = run.operation(command).device {
                    fetch.infer(run, graph, command, usual[device], &mut residency.transfers);
                }
            }
            if self.assumed_latencies.last().is_none_or(|last| **last != *usual) {
                self.assumed_latencies.push(usual);
            }
        }
        residency.transfers.sort_by_key(|transfer| transfer.command);
        residency.migrations.sort_by_key(|migration| migration.command);
        residency
    }

    /// Tells `late_facts` the usual latencies of all the windows, if some window assumed others.
    pub fn finish(&self, late_facts: &mut LateFacts) {
        let usual = self.latencies.usual();
        let assumed_others = self.assumed_latencies.iter().any(|assumed| **assumed != *usual);
        if late_facts.latencies.is_none() && assumed_others {
            late_facts.learn_latencies(usual);
        }
    }

    /// Lets go of the objects that are released, and that the window does not use.
    fn forget_released(&mut self, run: &Run) {
        let is_gone = run.is_gone();
        self.copies.forget(&is_gone);
        self.locations.forget(&is_gone);
    }

    /// Where nothing moves, an object has one location, from its first use on.
    fn note_first_uses(&mut self, run: &Run, released: &[CommandIndex]) {
        let mut accesses = run.operations.iter().flat_map(|operation| &operation.accesses);
        if accesses.all(|access| self.locations.is_used(access.root)) {
            return;
        }
        let mut is_noted = run.operations.map(|_| false);
        for &command in released {
            let operation = run.commands[command].operation;
            if !is_noted[operation] && self.destination(run, command).is_some() {
                self.locations.note(run, command, Place::Host);
                is_noted[operation] = true;
            }
        }
    }

    /// A pending command may turn out to have waited for something that was not loaded before.
    fn review_fetches(&mut self, Ordered { run, graph, window, .. }: Ordered) {
        self.fetches.retain_mut(|(id, fetch)| {
            let Some(command) = run.command_with_id(*id) else { return false };
            if let Some(ran) = run.commands[command].measured_span()
                && !window.past.has(command)
                && graph.lag_ns(command) < fetch.lag_ns
            {
                fetch.was_misjudged |= ran.start_ns - fetch.lag_ns < run.span.start_ns;
                fetch.lag_ns = graph.lag_ns(command);
            }
            true
        });
    }

    fn follow(&mut self, ordered: Ordered, residency: &mut Residency) {
        let Ordered { run, graph, window, .. } = ordered;
        let mut work_left = run.work_budget();
        for &command in ordered.released() {
            let Some(Destination { place: to, is_fetched }) = self.destination(run, command) else {
                continue;
            };
            let operation = run.operation(command);
            let mut needs = Vec::new();
            let mut has_unknown_past = false;
            for access in &operation.accesses {
                let memory = access.root;
                let object = &run.catalog.memories[memory];
                // USM host and device blocks stay where they were made.
                if matches!(object.kind, MemoryKind::UsmHost | MemoryKind::UsmDevice) {
                    continue;
                }
                let needs_content =
                    is_fetched && (access.mode != AccessMode::Write || operation.launch.is_some());
                let copies = self.copies[memory].get_or_insert_with(|| {
                    let on_host = Copies { latest: Place::Host, valid: bit(Place::Host) };
                    let first = residency.stays.when_made(&run.catalog, memory);
                    RangeMap::new(object.size_bytes, first.map(|_| on_host))
                });
                let stretches = copies.update(access.extent(), |range, copies| {
                    let mut valid = bit(to);
                    if let Some(old) = *copies {
                        if needs_content && old.latest != to {
                            let stays = residency.stays.of(&run.catalog, memory);
                            let need = Need {
                                memory,
                                from: old.latest,
                                bytes: range.end - range.start,
                                doubtful: old.valid & bit(to) != 0,
                                first_upload: matches!(*stays, [only] if only.place == Place::Host),
                            };
                            add_need(&mut needs, need);
                        }
                        if access.mode == AccessMode::Read {
                            valid |= old.valid;
                        }
                    } else if needs_content && self.from_ns > 0 {
                        has_unknown_past |=
                            run.catalog.memories.lifetime(memory).created_ns < self.from_ns;
                    }
                    *copies = Some(Copies { latest: to, valid });
                });
                work_left = work_left.saturating_sub(stretches);
            }
            if has_unknown_past || !needs.is_empty() {
                let call = run.call_of(command).span();
                let until_ns = run.commands[command].end_ns.max(call.end_ns);
                self.depends_on_whole_trace |=
                    Span::new(call.start_ns, until_ns).touches(window.range);
            }
            if !needs.is_empty() {
                let was_misjudged =
                    !window.is_first && run.call_of(command).begin_ns < run.span.start_ns;
                let fetch = Fetch { to, needs, lag_ns: graph.lag_ns(command), was_misjudged };
                self.fetches.push((run.id(command), fetch));
            }
            residency.stays.note(run, command, to);
            if work_left == 0 {
                residency.cut_short = true;
                break;
            }
        }
    }

    /// `None` for a command that moves nothing.
    #[inline]
    fn destination(&self, run: &Run, command: CommandIndex) -> Option<Destination> {
        let operation = run.operation(command);
        let device = self.places[operation.real_device()?];
        if run.commands[command].status != 0 {
            return None;
        }
        let is_shown = matches!(run.class(command), Class::Transfer(_));
        let writes = || operation.accesses.iter().any(|access| access.mode != AccessMode::Read);
        let (place, is_fetched) = match operation.kind {
            CommandKind::Kernel
            | CommandKind::NativeKernel
            | CommandKind::CommandBuffer
            | CommandKind::Copy => (device, true),
            CommandKind::Write | CommandKind::Fill => (device, false),
            CommandKind::Migrate => (device, true),
            CommandKind::MigrateToHost => (Place::Host, !is_shown),
            // A mapping for reading leaves the device's copy in use.
            CommandKind::Map if writes() => (Place::Host, false),
            CommandKind::Unmap if is_shown => (device, false),
            _ => return None,
        };
        Some(Destination { place, is_fetched })
    }
}

/// Its own time is that of the move to its device.
fn is_timed_migration(run: &Run, command: CommandIndex) -> bool {
    run.operation(command).kind == CommandKind::Migrate
        && matches!(run.class(command), Class::Transfer(_))
}

fn add_need(needs: &mut Vec<Need>, need: Need) {
    let is_alike = |other: &&mut Need| {
        other.memory == need.memory && other.from == need.from && other.doubtful == need.doubtful
    };
    match needs.iter_mut().rev().take(MAX_MERGED_NEEDS).find(is_alike) {
        Some(other) => other.bytes = other.bytes.saturating_add(need.bytes),
        None => needs.push(need),
    }
}
