//! The host changes the source of a non-blocking write that is still in flight.
//!
//! Fingerprints prove that the bytes changed, and not who changed them. So a write is excused if any
//! command that may fill those bytes was in flight with it, which misses a change by the host beside
//! a native kernel.

use clscope_format::CommandKind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::order::may_be_held_back;
use super::pending::Pending;
use super::reach::reach_of;
use crate::base::marks::Marks;
use crate::base::table::CommandIndex;
use crate::faults::{Fault, PROVEN_ERROR};
use crate::model::host_memory::HostBytes;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::run::Run;

/// Of the changed writes, and of the commands that may fill host memory, in flight at once.
const MAX_IN_FLIGHT: usize = 1000;

/// A write whose source changed, perhaps only after the host knew that it had ended.
struct Changed {
    write: Pending,
    bytes: HostBytes,
    /// The next write from the same source found other bytes while this one was in flight.
    has_changed_by_next: bool,
    /// The driver allocated the source, and a kernel was in flight that was not given it.
    may_be_reached_indirectly: bool,
    is_pinned: bool,
}

/// A command other than a read or a map that may write host memory.
struct Filler {
    command: Pending,
    /// `None` for what a kernel reaches through pointers in its data.
    bytes: Option<HostBytes>,
}

#[derive(Default)]
pub(super) struct ChangedSources {
    /// The ids of the writes still to come of which the recorder has evidence.
    ahead: FxHashSet<u64>,
    /// By the id of a write that found other bytes than an earlier one, the id of that one.
    earlier_of: FxHashMap<u64, u64>,
    in_flight: Vec<Changed>,
    ended: Vec<Changed>,
    fillers: Vec<Filler>,
    /// The processes that let kernels follow pointers, with `clSetKernelExecInfo`.
    indirect: Marks,
}

impl ChangedSources {
    pub fn new(catalog: &Catalog) -> Self {
        let earlier_of = FxHashMap::from_iter(catalog.changed_sources());
        let pairs = earlier_of.iter().flat_map(|(&later, &earlier)| [later, earlier]);
        let ahead = pairs.chain(catalog.writes_changed_in_flight()).collect();
        Self { ahead, earlier_of, ..Self::default() }
    }

    /// Whether it must see the next commands.
    pub fn is_waiting(&self) -> bool {
        !self.ahead.is_empty() || !self.in_flight.is_empty()
    }

    pub fn pending_mut(&mut self) -> impl Iterator<Item = &mut Pending> {
        let writes = self.in_flight.iter_mut().map(|changed| &mut changed.write);
        writes.chain(self.fillers.iter_mut().map(|filler| &mut filler.command))
    }

    fn drop_ended(&mut self, now_ns: i64) {
        self.ended
            .extend(self.in_flight.extract_if(.., |changed| changed.write.known_ns <= now_ns));
        self.fillers.retain(|filler| filler.command.known_ns > now_ns);
    }

    pub fn end_window(&mut self, run: &Run) {
        self.drop_ended(run.span.end_ns - 1);
        if !self.is_waiting() {
            self.fillers.clear();
        }
    }

    /// `is_being_filled` says whether a read or a map of its source is in flight.
    pub fn add_write(
        &mut self,
        run: &Run,
        command: CommandIndex,
        write: &Pending,
        bytes: &HostBytes,
        is_being_filled: bool,
    ) {
        if !self.ahead.remove(&write.cited.id) {
            return;
        }
        self.drop_ended(write.cited.call.start_ns);
        let earlier = self.earlier_of.get(&write.cited.id);
        for changed in &mut self.in_flight {
            changed.has_changed_by_next |= earlier == Some(&changed.write.cited.id);
        }
        let fills =
            |filler: &Filler| filler.bytes.as_ref().is_some_and(|filled| filled.may_meet(bytes));
        if is_being_filled
            || self.fillers.iter().any(fills)
            || self.in_flight.len() >= MAX_IN_FLIGHT
            || may_be_held_back(run, command)
            || run.catalog.processes[write.process].has_holes()
        {
            return;
        }
        let is_pinned = run.operation(command).host.is_some_and(|host| host.pinned);
        let is_kernel =
            |filler: &Filler| filler.bytes.is_none() && filler.command.process == write.process;
        self.in_flight.push(Changed {
            write: *write,
            bytes: bytes.clone(),
            has_changed_by_next: false,
            may_be_reached_indirectly: is_pinned && self.fillers.iter().any(is_kernel),
            is_pinned,
        });
    }

    /// For a command that is enqueued now, and that may fill these bytes.
    pub fn excuse(&mut self, bytes: &HostBytes, now_ns: i64) {
        self.in_flight.retain(|changed| {
            let write = &changed.write;
            write.known_ns <= now_ns
                || write.cited.call.start_ns == now_ns
                || !changed.bytes.may_meet(bytes)
        });
    }

    /// Takes any command, after [`Self::add_write`] has.
    pub fn add_filler(&mut self, run: &Run, index: CommandIndex, known_ns: i64) {
        let command = Pending::new(run, index, known_ns);
        let now_ns = command.cited.call.start_ns;
        self.drop_ended(now_ns);
        for reach in reach_of(run, index).into_iter().filter(|reach| reach.may_write) {
            self.excuse(&reach.bytes, now_ns);
            self.keep(run, Filler { command, bytes: Some(reach.bytes) });
        }
        if matches!(command.cited.kind, CommandKind::Kernel | CommandKind::CommandBuffer) {
            for changed in &mut self.in_flight {
                changed.may_be_reached_indirectly |=
                    changed.is_pinned && changed.write.process == command.process;
            }
            self.keep(run, Filler { command, bytes: None });
        }
    }

    fn keep(&mut self, run: &Run, new: Filler) {
        // Any kernel stands for the others of its queue, in what they may reach indirectly.
        if new.bytes.is_none() || !run.catalog.queues[new.command.queue].out_of_order {
            self.fillers
                .retain(|old| old.command.queue != new.command.queue || old.bytes != new.bytes);
        }
        if self.fillers.len() < MAX_IN_FLIGHT {
            self.fillers.push(new);
        } else {
            // The command that is left out could have changed any later source.
            self.ahead.clear();
        }
    }

    /// Takes every window, since the call may come long before the change.
    pub fn note_indirect_access(&mut self, run: &Run) {
        if self.is_waiting() || !self.ended.is_empty() {
            for site in
                run.sites.iter().filter(|site| site.function.starts_with("clSetKernelExecInfo"))
            {
                self.indirect.add(run.catalog.threads[site.thread].process);
            }
        }
    }

    pub fn fault(&mut self, catalog: &Catalog) -> Option<Fault> {
        self.drop_ended(i64::MAX);
        self.ended.sort_by_key(|changed| (changed.write.cited.call, changed.write.cited.id));
        let destructors = catalog.processes.iter().flat_map(|process| process.destroyed_ns());
        let destroyed_at =
            FxHashMap::from_iter(destructors.map(|(&object, &at_ns)| (at_ns, object)));
        let mut fault = None;
        for changed in &self.ended {
            let write = &changed.write;
            // The recorder looks again at a wait, or at the destructor callback of the write's buffer.
            let was_compared_in_time = destroyed_at
                .get(&write.known_ns)
                .is_none_or(|&object| Some(object) == write.cited.memory.map(Object::Memory));
            let has_changed_by_end = catalog.changed_in_flight(write.cited.id) > Some(0);
            if (changed.has_changed_by_next || has_changed_by_end && was_compared_in_time)
                && !(changed.may_be_reached_indirectly && self.indirect.has(write.process))
            {
                fault.get_or_insert_with(|| describe(write, catalog)).add(&write.cited);
            }
        }
        fault
    }
}

fn describe(write: &Pending, catalog: &Catalog) -> Fault {
    let message = format!(
        "The host changed the source of a non-blocking {} before anything had waited for it, as \
         fingerprints of its bytes show. The device may get the old bytes, the new ones, or a mix.",
        write.cited.phrase(catalog)
    );
    let fix = "Wait for the write's event before the host changes or frees that memory, make the write \
               blocking, or give each write in flight memory of its own.";
    Fault::new(PROVEN_ERROR, message, fix)
        .headed("host memory changes while a non-blocking write still reads it".into())
}
