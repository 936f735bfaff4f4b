//! Nothing waits for a non-blocking read or map before its memory is used again, or the program ends.
//!
//! A trace does not show the host's loads. That a result was used too early follows only from there
//! being no moment at which it could have been used rightly, which is wrong about a program that never
//! looks at it, such as a benchmark.

use clscope_format::{AccessMode, CommandKind, Memory as Flags};
use rustc_hash::FxHashSet;

use super::order::may_be_held_back;
use super::pending::{Content, Pending, PendingTransfers};
use super::reach::{reach_of, reaches_anywhere};
use crate::base::marks::Marks;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, MemoryIndex, ProcessIndex, QueueIndex, Table};
use crate::faults::ending::{Death, sees_the_end};
use crate::faults::misuse::Tally;
use crate::faults::{Fault, LIKELY_WARNING, POSSIBLE_NOTE};
use crate::model::analysis::Analysis;
use crate::thresholds::MIN_REPLACED_READS;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Role, Run};

/// So many of a process's first non-blocking reads show whether it waits for any on purpose.
const SAMPLED_READS: usize = 1000;

const WAIT_FOR_READ: &str = "Wait for the read's event before the host uses the result, or make the \
                             read blocking. A read whose result is not needed can go, unless another \
                             command waits for its event.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    EarlyUnmap,
    /// The very next step reads into the same memory.
    Replaced,
    /// A later one does, as in a ring of slots.
    ReplacedInRing,
    NeverAwaited,
}

#[derive(Default)]
pub(super) struct Results {
    /// Counts the commands that may have written each object.
    versions: Sparse<MemoryIndex, u64>,
    /// Counts the reads that follow a launch.
    iteration: u64,
    has_launched: bool,
    /// When each process last enqueued a command that may use any of its memory.
    used_anywhere_ns: Table<ProcessIndex, i64>,
    /// The sampled reads that are not known to have ended, and how many each process has had.
    sample: Vec<Pending>,
    sampled: Table<ProcessIndex, usize>,
    /// The processes that have waited for a non-blocking read on purpose.
    awaiting: Marks,
    /// The queues of the [`Kind::Replaced`] reads, and of those that other commands wait for.
    replacing: Marks,
    chained: Marks,
    tally: Tally<Kind>,
}

impl Results {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            versions: catalog.memories.sparse(0),
            used_anywhere_ns: catalog.processes.map(|_| i64::MIN),
            sampled: catalog.processes.map(|_| 0),
            ..Self::default()
        }
    }

    /// Whether it must see the next window.
    pub fn is_waiting(&self) -> bool {
        !self.sample.is_empty()
    }

    pub fn pending_mut(&mut self) -> impl Iterator<Item = &mut Pending> {
        self.sample.iter_mut()
    }

    /// Takes every command from a non-blocking read to the next read of its memory.
    pub fn add_command(&mut self, run: &Run, command: CommandIndex) {
        let operation = run.operation(command);
        if operation.kind == CommandKind::Kernel {
            self.has_launched = true;
        } else if operation.kind == CommandKind::Read && self.has_launched {
            self.has_launched = false;
            self.iteration += 1;
        }
        for access in operation.accesses.iter().filter(|access| access.mode != AccessMode::Read) {
            self.versions[access.root] += 1;
        }
    }

    /// For a command that works on host memory itself, and so may use a result.
    pub fn add_user(&mut self, run: &Run, command: CommandIndex, reads: &mut PendingTransfers) {
        let operation = run.operation(command);
        if reaches_anywhere(operation) {
            let process = run.catalog.queues[operation.queue].process;
            self.used_anywhere_ns[process] = run.call_of(command).begin_ns;
        } else if operation.kind != CommandKind::Read && !reads.is_empty() {
            for reach in reach_of(run, command) {
                reads.mark_used(&reach.bytes);
            }
        }
    }

    /// Completes `new`. `earlier` is a read of the same memory that may still be in flight.
    pub fn add_read(
        &mut self,
        run: &Run,
        command: CommandIndex,
        new: &mut Pending,
        earlier: Option<Pending>,
    ) {
        let operation = run.operation(command);
        if let Some(access) = operation.accesses.first() {
            let version = self.versions[access.root];
            new.content = Content { offset_bytes: access.root_offset_bytes, version };
        }
        new.iteration = self.iteration;
        if !operation.blocking && self.sampled[new.process] < SAMPLED_READS {
            self.sampled[new.process] += 1;
            self.sample.push(*new);
        }
        let Some(earlier) = earlier else { return };
        let is_same_result =
            earlier.cited.memory == new.cited.memory && earlier.content == new.content;
        if is_same_result
            || earlier.is_used
            || self.used_anywhere_ns[new.process] > earlier.cited.call.start_ns
            || !earlier.surely_meets(new, &run.catalog)
            || may_be_held_back(run, command)
        {
            return;
        }
        let kind = if new.iteration - earlier.iteration <= 1 {
            self.replacing.add(earlier.queue);
            Kind::Replaced
        } else {
            Kind::ReplacedInRing
        };
        let describe = || replaced(&earlier, new, &run.catalog);
        self.tally.entry(kind).or_insert_with(describe).add(&earlier.cited);
    }

    /// For an unmap whose map may still be in flight.
    pub fn add_early_unmap(
        &mut self,
        run: &Run,
        command: CommandIndex,
        unmap: &Pending,
        map: &Pending,
    ) {
        // Such a pair brings the program's own array up to date, to be used after a later wait.
        let only_refreshes = run.operation(command).accesses.iter().all(|access| {
            let root = &run.catalog.memories[access.root];
            root.flags & Flags::USE_HOST_PTR != 0 || root.is_pointer()
        });
        let is_used = map.is_used || self.used_anywhere_ns[map.process] > map.cited.call.start_ns;
        if !only_refreshes && !is_used && map.surely_meets(unmap, &run.catalog) {
            let describe = || early_unmap(map, &run.catalog);
            self.tally.entry(Kind::EarlyUnmap).or_insert_with(describe).add(&map.cited);
        }
    }

    /// `has_pending_reads` says whether the host has yet to learn of the end of some read.
    pub fn end_window(&mut self, analysis: &Analysis, has_pending_reads: bool) {
        let run = &*analysis.run;
        let is_last = analysis.window.is_last;
        if is_last && !has_pending_reads && self.replacing.is_empty() {
            return;
        }
        if !is_last {
            self.versions.forget(run.is_gone());
        }
        let until_ns = if is_last { i64::MAX } else { run.span.end_ns };
        let ended = Vec::from_iter(self.sample.extract_if(.., |read| read.known_ns < until_ns));
        let mut on_purpose_ns = FxHashSet::from_iter(ended.iter().map(|read| read.known_ns));
        for (index, call) in run.calls.entries() {
            let site = &run.sites[call.site];
            // A blocking write waits for all before it, which shows no intent to wait for a read.
            if let Role::Enqueue(operation) = site.role
                && run.operations[operation].kind == CommandKind::Write
                && run.operations[operation].blocking
            {
                on_purpose_ns.remove(&call.end_ns);
            }
            for named in run.awaited_commands(index).map(|command| run.operation(command)) {
                if named.kind != CommandKind::Read || named.blocking || !run.owns(call.begin_ns) {
                    continue;
                }
                match site.role {
                    Role::Enqueue(_) => self.chained.add(named.queue),
                    _ => self.awaiting.add(run.catalog.queues[named.queue].process),
                }
            }
        }
        for read in ended.iter().filter(|read| on_purpose_ns.contains(&read.known_ns)) {
            self.awaiting.add(read.process);
        }
    }

    /// `reads` are those that the last window left.
    pub fn faults(&mut self, overall: &Overall, reads: &mut PendingTransfers) -> Vec<Fault> {
        let catalog = &*overall.catalog;
        let has_ended_well =
            sees_the_end(overall) && Death::of(catalog).is_none() && catalog.stuck_calls.is_empty();
        let mut left = Vec::from_iter(reads.iter_mut().filter(|read| read.known_ns == i64::MAX));
        left.sort_by_key(|read| (read.cited.call, read.cited.id));
        left.dedup_by_key(|read| read.cited.id);
        for read in left {
            let process = &catalog.processes[read.process];
            let is_sure = has_ended_well && !process.is_partial() && !process.has_holes();
            if is_sure && !self.awaiting.has(read.process) {
                let describe = || never_awaited(read, catalog);
                self.tally.entry(Kind::NeverAwaited).or_insert_with(describe).add(&read.cited);
            }
        }
        let mut faults = std::mem::take(&mut self.tally);
        // Benchmarks of pipelines look at no result. They go through a ring of slots, or have later
        // commands wait for the read.
        let is_chained = self.replacing.iter().all(|queue: QueueIndex| self.chained.has(queue));
        for (kind, is_pipeline) in [(Kind::Replaced, is_chained), (Kind::ReplacedInRing, true)] {
            let Some(fault) = faults.get_mut(&kind) else { continue };
            if fault.citation.count < MIN_REPLACED_READS {
                faults.remove(&kind);
            } else if is_pipeline {
                fault.tier = POSSIBLE_NOTE;
            } else {
                faults.remove(&Kind::NeverAwaited);
            }
        }
        faults.into_values().collect()
    }
}

fn replaced(read: &Pending, next: &Pending, catalog: &Catalog) -> Fault {
    let message = format!(
        "Nothing waits for a non-blocking {} before the next read (command {}) is given the same host \
         memory. So its result is used before it has arrived, or never.",
        read.cited.phrase(catalog),
        next.cited.id,
    );
    Fault::new(LIKELY_WARNING, message, WAIT_FOR_READ)
        .headed("non-blocking reads that nothing waits for".into())
}

fn never_awaited(read: &Pending, catalog: &Catalog) -> Fault {
    let message = format!(
        "The program ended without ever waiting for a non-blocking {}. So its result is used before \
         it has arrived, or never.",
        read.cited.phrase(catalog)
    );
    Fault::new(LIKELY_WARNING, message, WAIT_FOR_READ)
        .headed("a non-blocking read that nothing waits for".into())
}

fn early_unmap(map: &Pending, catalog: &Catalog) -> Fault {
    let message = format!(
        "Nothing waits for a non-blocking {} before it is unmapped. Its pointer is valid only once \
         the map has ended, so the host uses it too early, or never.",
        map.cited.phrase(catalog)
    );
    let fix =
        "Wait for the map's event before the host uses the pointer, or make the map blocking.";
    Fault::new(LIKELY_WARNING, message, fix)
        .headed("a non-blocking map that nothing waits for".into())
}
