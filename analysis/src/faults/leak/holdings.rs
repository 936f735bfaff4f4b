//! The objects of one process, and how its commands fall between their creations.

use std::hash::BuildHasher;

use clscope_format::MemoryKind;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::base::span::Span;
use crate::base::table::{OperationIndex, ProcessIndex, StackIndex, Table, ThreadIndex};
use crate::thresholds::{MIN_LEAKED_EVENTS, MIN_PILE_GROWTHS};
use crate::trace::Trace;
use crate::trace::catalog::{Catalog, HeldEvents, Lifetime, Object};
use crate::trace::run::{Operation, Run, Site};

pub(super) struct Made {
    pub object: Object,
    pub life: Lifetime,
    pub noun: &'static str,
    /// The function that gives it up.
    pub release: &'static str,
    /// Equal for the objects that one line of a loop makes.
    pub likeness: u64,
    pub bytes: u64,
}

impl Made {
    pub fn new(catalog: &Catalog, object: Object, life: Lifetime) -> Option<Self> {
        let made =
            |noun, release, likeness| Self { object, life, noun, release, likeness, bytes: 0 };
        Some(match object {
            Object::Memory(index) => {
                let memory = &catalog.memories[index];
                let is_root = catalog.owns_storage(index);
                let (noun, release) = match memory.kind {
                    MemoryKind::Image { .. } => ("image", "clReleaseMemObject"),
                    MemoryKind::Buffer | MemoryKind::Pipe => {
                        (if is_root { "buffer" } else { "sub-buffer" }, "clReleaseMemObject")
                    }
                    MemoryKind::Svm => ("SVM block", "clSVMFree"),
                    _ => ("USM block", "clMemFreeINTEL"),
                };
                let bytes = if is_root { memory.size_bytes } else { 0 };
                Self { bytes, ..made(noun, release, memory.size_bytes) }
            }
            Object::Kernel(kernel) => {
                let name_hash = FxBuildHasher.hash_one(&catalog.kernels[kernel].name);
                made("kernel", "clReleaseKernel", name_hash)
            }
            Object::Program(program) => {
                made("program", "clReleaseProgram", catalog.programs[program].content_hash)
            }
            Object::Queue(_) => made("queue", "clReleaseCommandQueue", 0),
            Object::Context(_) => made("context", "clReleaseContext", 0),
            _ => return None,
        })
    }
}

/// What the calls show of an object.
#[derive(Clone, Copy, Default)]
pub(super) struct Use {
    /// Its last enqueue.
    pub last_ns: Option<i64>,
    /// Where it was made.
    pub stack: Option<StackIndex>,
}

#[derive(Default)]
pub(super) struct Holdings {
    /// Those that may still be held at the last enqueue, in order of time.
    pub made: Vec<Made>,
    pub events: Vec<HeldEvents>,
    /// When each object was made, and each count of events was taken. Sorted.
    marks_ns: Vec<i64>,
    /// How many commands were enqueued before each mark, and in all. Until [`Self::finish`], each
    /// counts only those since the mark before.
    commands: Vec<u64>,
    /// From the first enqueue to the last.
    pub working: Option<Span>,
    /// For each of `made`.
    pub uses: FxHashMap<Object, Use>,
    /// The enqueue calls behind some events that the program held, by command id.
    pub examples: FxHashMap<u64, Option<Site>>,
}

impl Holdings {
    /// `None` where the process made too few objects for a pile.
    pub fn of(trace: &Trace, process: ProcessIndex, range: Span) -> Option<Self> {
        let catalog = &*trace.catalog;
        let last_enqueue = trace.around_last_enqueue(process, range);
        let lifetimes = catalog.lifetimes(process).filter(|(_, life)| {
            life.released_ns.is_none_or(|at_ns| {
                at_ns > last_enqueue.start_ns && life.created_ns <= last_enqueue.end_ns
            })
        });
        let mut made =
            lifetimes.filter_map(|(object, life)| Made::new(catalog, object, life)).collect_vec();
        made.sort_by_key(|made| made.life.created_ns);
        let counts = made.iter().counts_by(|made| made.noun);
        made.retain(|made| counts[made.noun] as u64 >= MIN_PILE_GROWTHS);
        let mut events = catalog.held_events(process);
        if events.iter().all(|held| held.references < MIN_LEAKED_EVENTS) {
            events.clear();
        }
        let times_ns = made.iter().map(|made| made.life.created_ns);
        let marks_ns = times_ns.chain(events.iter().map(|held| held.at_ns)).sorted().collect_vec();
        if marks_ns.is_empty() {
            return None;
        }
        let examples =
            events.iter().flat_map(|held| &held.commands).map(|&id| (id, None)).collect();
        let commands = vec![0; marks_ns.len() + 1];
        let uses = made.iter().map(|made| (made.object, Use::default())).collect();
        Some(Self { made, uses, events, marks_ns, commands, examples, ..Self::default() })
    }

    /// Counts a thread's commands, and notes when each operation was last enqueued.
    pub fn add_commands(
        &mut self,
        run: &Run,
        thread: ThreadIndex,
        last_uses_ns: &mut Table<OperationIndex, Option<i64>>,
    ) {
        // The time between two marks in which the last command fell, which most share.
        let mut between = Span::default();
        let mut place = 0;
        for command in &(*run.commands)[run.commands_of(thread)] {
            let at_ns = run.calls[command.call].begin_ns;
            if !run.owns(at_ns) {
                continue;
            }
            if !between.contains(at_ns) {
                place = self.marks_ns.partition_point(|&mark_ns| mark_ns <= at_ns);
                let from_ns = self.marks_ns[..place].last().copied().unwrap_or(i64::MIN);
                between = Span::new(from_ns, self.marks_ns.get(place).copied().unwrap_or(i64::MAX));
            }
            self.commands[place] += 1;
            last_uses_ns[command.operation] = Some(at_ns);
            let now = Span::new(at_ns, at_ns);
            self.working = Some(self.working.map_or(now, |so_far| so_far.hull(now)));
        }
    }

    pub fn add_use(&mut self, run: &Run, operation: &Operation, at_ns: i64) {
        let memories = operation.accesses.iter().flat_map(|access| [access.memory, access.root]);
        let used = (memories.map(Object::Memory))
            .chain(operation.launch.map(|launch| Object::Kernel(launch.kernel)))
            .chain([Object::Queue(operation.queue)])
            .chain(run.catalog.queues[operation.queue].context.map(Object::Context));
        for object in used {
            if let Some(Use { last_ns, .. }) = self.uses.get_mut(&object) {
                *last_ns = Some(at_ns).max(*last_ns);
            }
        }
    }

    pub fn add_examples(&mut self, run: &Run) {
        for (&id, example) in &mut self.examples {
            if let Some(command) = run.command_with_id(id) {
                *example = Some(run.site(run.commands[command].call).clone());
            }
        }
    }

    /// After the last window.
    pub fn finish(&mut self) {
        for place in 1..self.commands.len() {
            self.commands[place] += self.commands[place - 1];
        }
    }

    /// How many commands were enqueued before a mark.
    pub fn commands_before(&self, mark_ns: i64) -> u64 {
        self.commands[self.marks_ns.partition_point(|&other_ns| other_ns < mark_ns)]
    }

    /// The same as a share of all commands.
    pub fn share_before(&self, mark_ns: i64) -> f64 {
        self.commands_before(mark_ns) as f64 / self.commands[self.marks_ns.len()].max(1) as f64
    }
}
