//! Follows every byte of every buffer from place to place, through any number of windows.

use clscope_format::{self as format, AccessMode, CommandKind, MemoryKind};

use super::fetch::{Fetch, Need};
use super::{BufferLocation, Place, Residency};
use crate::base::range_map::RangeMap;
use crate::base::span::Span;
use crate::base::table::*;
use crate::model::graph::Graph;
use crate::model::late_facts::LateFacts;
use crate::model::latency::{Latencies, Latency};
use crate::model::window::Window;
use crate::trace::run::{Access, Class, Run};

/// Where some bytes are. `None` for bytes that hold nothing yet, or whose past was not loaded.
type Whereabouts = Option<Copies>;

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

pub(crate) struct BufferTracker {
    whereabouts: Table<MemoryIndex, RangeMap<Whereabouts>>,
    /// Each object's last two, which tell a first upload from a later one.
    locations: Table<MemoryIndex, Vec<BufferLocation>>,
    /// By command id, for the commands that the last window held.
    fetches: Vec<(u64, Fetch)>,
    latencies: Latencies,
    /// The usual latencies that inferences have rested on, while more were still being measured.
    assumed_latencies: Vec<Table<DeviceIndex, Latency>>,
    /// Nothing is known of the time before.
    from_ns: i64,
    /// A command in the range used bytes whose earlier place is unknown, or had to fetch some.
    pub depends_on_whole_trace: bool,
}

impl BufferTracker {
    /// Knows nothing of the time before `run`.
    pub fn at_start_of(run: &Run) -> Self {
        let (mut whereabouts, mut locations) = (Table::default(), Table::default());
        for (index, memory) in run.catalog.memories.entries() {
            let filled =
                memory.flags & (format::Memory::COPY_HOST_PTR | format::Memory::USE_HOST_PTR) != 0;
            let since_ns = memory.lifetime.created_ns;
            let on_host = filled && memory.root == index && since_ns >= run.span.start_ns;
            let location = BufferLocation { since_ns, place: Place::Host };
            locations.push(Vec::from_iter(on_host.then_some(location)));
            let copies = on_host.then_some(Copies { latest: Place::Host, valid: bit(Place::Host) });
            whereabouts.push(RangeMap::new(memory.size_bytes, copies));
        }
        Self {
            whereabouts,
            locations,
            fetches: Vec::new(),
            latencies: Latencies::new(&run.catalog),
            assumed_latencies: Vec::new(),
            from_ns: run.span.start_ns,
            depends_on_whole_trace: false,
        }
    }

    /// Takes the commands that the window `released`, in order.
    pub fn add(
        &mut self,
        run: &Run,
        graph: &Graph,
        window: &Window,
        released: &[CommandIndex],
        late_facts: &mut LateFacts,
    ) -> Residency {
        self.review_fetches(run, graph, window);
        let mut residency = Residency { stays: self.locations.clone(), ..Residency::default() };
        self.follow(run, graph, window, released, &mut residency);
        self.locations = residency.stays.map(|all| all[all.len().saturating_sub(2)..].to_vec());
        if late_facts.latencies.is_none() && !(window.is_last && self.has_timed_nothing()) {
            self.latencies.add(run, graph, window);
        }
        for (id, fetch) in self.fetches.iter().filter(|(_, fetch)| fetch.was_misjudged) {
            if run.command_with_id(*id).is_some_and(|own| window.is_last || window.settles(own)) {
                late_facts.learn_fetch(*id, fetch);
            }
        }
        let own = self.fetches.iter().filter(|(id, _)| !late_facts.fetches.contains_key(id));
        let fetches = own.map(|(id, fetch)| (id, fetch)).chain(&late_facts.fetches);
        let mut fetches =
            fetches.filter_map(|(&id, fetch)| Some((run.command_with_id(id)?, fetch))).peekable();
        if fetches.peek().is_some() {
            let usual = late_facts.latencies.clone().unwrap_or_else(|| self.latencies.usual());
            for (command, fetch) in fetches {
                if let Some(device) = run.operation(command).device {
                    fetch.infer(run, graph, command, usual[device], &mut residency.transfers);
                }
            }
            if self.assumed_latencies.last().is_none_or(|last| **last != *usual) {
                self.assumed_latencies.push(usual);
            }
        }
        residency.transfers.sort_by_key(|transfer| transfer.command);
        residency
    }

    fn has_timed_nothing(&self) -> bool {
        self.fetches.is_empty() && self.assumed_latencies.is_empty()
    }

    /// Tells `late_facts` the usual latencies of all the windows, if some window assumed others.
    pub fn finish(&self, late_facts: &mut LateFacts) {
        let usual = self.latencies.usual();
        if late_facts.latencies.is_none() && self.assumed_latencies.iter().any(|at| **at != *usual)
        {
            late_facts.learn_latencies(usual);
        }
    }

    /// A pending command may turn out to have waited for something that was not loaded before.
    fn review_fetches(&mut self, run: &Run, graph: &Graph, window: &Window) {
        self.fetches.retain_mut(|(id, fetch)| {
            let Some(command) = run.command_with_id(*id) else { return false };
            let ran = run.commands[command].measured_span().filter(|_| !window.past.has(command));
            if let Some(ran) = ran.filter(|_| graph.lag_ns(command) < fetch.lag_ns) {
                fetch.was_misjudged |= ran.start_ns - fetch.lag_ns < run.span.start_ns;
                fetch.lag_ns = graph.lag_ns(command);
            }
            true
        });
    }

    fn follow(
        &mut self,
        run: &Run,
        graph: &Graph,
        window: &Window,
        released: &[CommandIndex],
        residency: &mut Residency,
    ) {
        let places = run.catalog.devices.indexes().map(|device| run.catalog.own_memory(device));
        let places: Table<DeviceIndex, _> =
            places.map(|own| own.map_or(Place::Host, Place::Device)).collect();
        let mut used = run.catalog.queues.iter().filter_map(|queue| queue.device);
        let misses_past = self.from_ns > 0 && used.any(|device| places[device] != Place::Host);
        let mut work_left = run.work_budget();
        for &command in released {
            let operation = run.operation(command);
            let Some(device) = operation.device.filter(|_| !operation.forwarded) else { continue };
            let Some((to, fetches)) = destination(run, command, places[device]) else { continue };
            let (mut needs, mut is_unknown) = (Vec::new(), false);
            for access in operation.accesses.iter().filter(|access| can_move(run, access)) {
                let (memory, mode) = (access.root, access.mode);
                let wanted = fetches && (mode != AccessMode::Write || operation.launch.is_some());
                let stretches = self.whereabouts[memory].update(access.extent(), |range, copies| {
                    if let Some(old) = copies.filter(|old| wanted && old.latest != to) {
                        let (bytes, doubtful) = (range.end - range.start, old.valid & bit(to) != 0);
                        let first_upload =
                            matches!(residency.stays[memory][..], [only] if only.place == Place::Host);
                        let from = old.latest;
                        add_need(&mut needs, Need { memory, from, bytes, doubtful, first_upload });
                    }
                    is_unknown |= misses_past
                        && wanted
                        && copies.is_none()
                        && run.catalog.memories[memory].lifetime.created_ns < self.from_ns;
                    let kept = copies.filter(|_| mode == AccessMode::Read).map_or(0, |at| at.valid);
                    *copies = Some(Copies { latest: to, valid: kept | bit(to) });
                });
                work_left = work_left.saturating_sub(stretches);
            }
            if is_unknown || !needs.is_empty() {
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
            note_locations(&mut residency.stays, run, command, to);
            if work_left == 0 {
                residency.cut_short = true;
                break;
            }
        }
    }
}

fn note_locations(
    locations: &mut Table<MemoryIndex, Vec<BufferLocation>>,
    run: &Run,
    command: CommandIndex,
    place: Place,
) {
    for access in &run.operation(command).accesses {
        let own = &mut locations[access.root];
        if own.last().is_none_or(|last| last.place != place) {
            let ran = run.commands[command].span();
            let at_ns = ran.map_or(run.call_of(command).end_ns, |ran| ran.start_ns);
            let since_ns = at_ns.max(own.last().map_or(0, |last| last.since_ns));
            own.push(BufferLocation { since_ns, place });
        }
    }
}

fn add_need(needs: &mut Vec<Need>, need: Need) {
    let same = |other: &&mut Need| {
        (other.memory, other.from, other.doubtful) == (need.memory, need.from, need.doubtful)
    };
    match needs.iter_mut().rev().take(8).find(same) {
        Some(other) => other.bytes = other.bytes.saturating_add(need.bytes),
        None => needs.push(need),
    }
}

/// USM host and device blocks stay where they were made.
fn can_move(run: &Run, access: &Access) -> bool {
    !matches!(run.catalog.memories[access.root].kind, MemoryKind::UsmHost | MemoryKind::UsmDevice)
}

/// Where a command leaves its memory, and whether the driver must first fetch it there unseen.
fn destination(run: &Run, command: CommandIndex, device: Place) -> Option<(Place, bool)> {
    let shown = matches!(run.class(command), Class::Transfer(_));
    match run.operation(command).kind {
        _ if run.commands[command].status != 0 => None,
        CommandKind::Kernel
        | CommandKind::NativeKernel
        | CommandKind::CommandBuffer
        | CommandKind::Copy => Some((device, true)),
        CommandKind::Write | CommandKind::Fill => Some((device, false)),
        CommandKind::Migrate => Some((device, !shown)),
        CommandKind::MigrateToHost => Some((Place::Host, !shown)),
        // A mapping for reading leaves the device's copy in use.
        CommandKind::Map => {
            (run.operation(command).accesses.iter().any(|a| a.mode != AccessMode::Read))
                .then_some((Place::Host, false))
        }
        CommandKind::Unmap => shown.then_some((device, false)),
        _ => None,
    }
}
