//! The host's side of a non-blocking transfer belongs to the driver until the program has learned that
//! the transfer ended.
//!
//! A trace does not show the host's loads and stores. Fingerprints prove that the source of a write
//! changed. That a result was used too early follows only from there being no moment at which it could
//! have been used rightly, which is wrong about a program that never looks at it, such as a benchmark.

use std::ops::Range;

use clscope_format::{AccessMode, CommandKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::super::ending::{Death, sees_the_end};
use super::*;
use crate::model::ordering::known_ns;
use crate::trace::run::{Operation, Role};

const USE_HOST_PTR: u64 = 1 << 3;
/// Fewer results that are replaced unseen are no pattern.
const MIN_REPLACED: u64 = 3;
/// Two commands count as ordered where finding out takes more steps.
const MAX_SEARCH_STEPS: usize = 256;
const MAX_CHANGED: usize = 1000;
const UNAWAITED: Tier = (Severity::Warning, Certainty::Likely);

const WAIT_FOR_READ: &str = "Make the read blocking, or wait for its event or for its queue before the \
                             host uses the result. If the result is not needed, leave the read out.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    ChangedSource,
    Unordered,
    UnawaitedMap,
    Replaced,
    ReplacedInPipeline,
    NeverAwaited,
}

#[derive(Clone)]
struct Transfer {
    cited: Cited,
    process: ProcessIndex,
    queue: QueueIndex,
    bytes: Range<u64>,
    /// When the program learned that it had ended; `i64::MAX` for not yet.
    known_ns: i64,
    /// Of a read: its offset, and how many commands may have written its buffer.
    content: (u64, u64),
    /// All of `bytes` are its own, which they are not where its rows have gaps.
    is_solid: bool,
    /// [`HostMemory::round`] when it was enqueued.
    round: u64,
}

impl Transfer {
    /// Whether it may still use some of the bytes when `later` is enqueued.
    fn meets(&self, later: &Self) -> bool {
        self.process == later.process
            && self.known_ns > later.cited.call.start_ns
            && self.bytes.start < later.bytes.end
            && later.bytes.start < self.bytes.end
    }
}

/// The latest transfers by address. None overlaps another.
#[derive(Default)]
struct Latest(BTreeMap<(ProcessIndex, u64), Transfer>);

impl Latest {
    fn under(&self, new: &Transfer) -> impl Iterator<Item = &Transfer> {
        let below = self.0.range((new.process, 0)..(new.process, new.bytes.end)).rev();
        below.map(|(_, own)| own).take_while(|own| own.bytes.end > new.bytes.start)
    }

    fn meeting(&self, new: &Transfer) -> Option<&Transfer> {
        self.under(new).find(|own| own.meets(new))
    }

    fn put(&mut self, new: Transfer) {
        for start in Vec::from_iter(self.under(&new).map(|own| own.bytes.start)) {
            self.0.remove(&(new.process, start));
        }
        self.0.insert((new.process, new.bytes.start), new);
    }
}

/// A write whose source changed, unless a command of the program's turns out to have changed it.
struct Changed {
    write: Transfer,
    is_proven: bool,
}

#[derive(Default)]
pub(super) struct HostMemory {
    reads: Latest,
    writes: Latest,
    maps: Latest,
    changed: Vec<Changed>,
    /// By the write that had another source than an earlier one, that one.
    earlier_of: FxHashMap<u64, u64>,
    earlier: FxHashSet<u64>,
    versions: FxHashMap<MemoryIndex, u64>,
    /// The processes that have waited for a non-blocking read on purpose.
    awaiting: FxHashSet<ProcessIndex>,
    /// Counts the reads that follow a launch.
    round: u64,
    has_launched: bool,
    /// A later window may wait for a read that an earlier one has forgotten.
    has_several_windows: bool,
    /// The ids of this window's reads that other commands wait for.
    in_wait_lists: FxHashSet<u64>,
    tally: Tally<Kind>,
}

fn is_non_blocking_transfer(operation: &Operation) -> bool {
    matches!(operation.kind, CommandKind::Read | CommandKind::Write | CommandKind::Map)
        && !operation.blocking
}

impl HostMemory {
    pub fn new(catalog: &Catalog) -> Self {
        let earlier_of = FxHashMap::from_iter(catalog.changed_sources());
        Self { earlier: earlier_of.values().copied().collect(), earlier_of, ..Self::default() }
    }

    fn open(&mut self) -> impl Iterator<Item = &mut Transfer> {
        let latest = [&mut self.reads, &mut self.writes, &mut self.maps];
        let changed = self.changed.iter_mut().map(|own| &mut own.write);
        latest.into_iter().flat_map(|own| own.0.values_mut()).chain(changed)
    }

    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        self.has_several_windows |= !(analysis.run.span.start_ns == analysis.window.range.start_ns);
        if self.open().next().is_none() && !run.operations.iter().any(is_non_blocking_transfer) {
            return;
        }
        let known_ns = known_ns(run, &analysis.graph);
        self.learn(run, &known_ns);
        if !self.has_several_windows {
            self.find_awaiting(run, &known_ns);
        }
        let listed = run.commands.iter().flat_map(|own| run.awaited_commands(own.call));
        let listed = listed.filter(|&own| run.operation(own).kind == CommandKind::Read);
        self.in_wait_lists = listed.map(|own| run.id(own)).collect();
        let mut commands = Vec::from_iter(run.commands.indexes().filter(|&own| {
            run.owns(run.call_of(own).begin_ns) && !run.operation(own).accesses.is_empty()
        }));
        commands.sort_by_key(|&own| run.call_of(own).begin_ns);
        let is_read = |own: &&Operation| own.kind == CommandKind::Read && !own.blocking;
        let read = run.operations.iter().filter(is_read).flat_map(|own| &own.accesses);
        read.for_each(|access| _ = self.versions.entry(access.root).or_default());
        for command in commands {
            match run.operation(command).kind {
                CommandKind::Kernel => self.has_launched = true,
                CommandKind::Read => {
                    self.round += u64::from(std::mem::take(&mut self.has_launched))
                }
                _ => {}
            }
            for access in
                run.operation(command).accesses.iter().filter(|own| own.mode != AccessMode::Read)
            {
                self.versions.entry(access.root).and_modify(|version| *version += 1);
            }
            if let Some(transfer) = self.transfer(run, command, known_ns[command]) {
                self.judge_changed(transfer.cited.call.start_ns, &run.catalog);
                self.follow(analysis, command, transfer);
            }
        }
        for latest in [&mut self.reads, &mut self.writes, &mut self.maps] {
            latest.0.retain(|_, own| own.known_ns >= run.span.end_ns);
        }
    }

    /// Finds when this window learns of the end of earlier windows' transfers. One that it no longer
    /// holds is taken to be known after its first wait.
    fn learn(&mut self, run: &Run, known_ns: &Table<CommandIndex, i64>) {
        let waits = run.calls.entries().filter(|&(index, call)| {
            call.end_ns >= run.span.start_ns
                && (run.blocks(index)
                    || matches!(run.site(index).role, Role::SawEnd | Role::Callback))
        });
        let first_wait_ns = std::cell::LazyCell::new(|| waits.map(|(_, call)| call.begin_ns).min());
        for own in self.open() {
            let held_ns = run.command_with_id(own.cited.id).map(|command| known_ns[command]);
            own.known_ns = own.known_ns.min(held_ns.or_else(|| *first_wait_ns).unwrap_or(i64::MAX));
        }
    }

    /// A blocking write waits for all before it, which shows no intent to wait for a read.
    fn find_awaiting(&mut self, run: &Run, known_ns: &Table<CommandIndex, i64>) {
        let is = |command, kind, blocking| {
            (run.operation(command).kind, run.operation(command).blocking) == (kind, blocking)
        };
        let writes = run.commands.indexes().filter(|&own| is(own, CommandKind::Write, true));
        let by_chance_ns = FxHashSet::from_iter(writes.map(|own| run.call_of(own).end_ns));
        let known = (run.commands.indexes())
            .filter(|&own| known_ns[own] < i64::MAX && !by_chance_ns.contains(&known_ns[own]));
        let waits = run.calls.indexes().filter(|&call| {
            matches!(run.site(call).role, Role::Wait | Role::SawEnd | Role::Callback)
        });
        let awaited = known.chain(waits.flat_map(|call| run.awaited_commands(call)));
        let reads = awaited.filter(|&own| is(own, CommandKind::Read, false));
        self.awaiting.extend(reads.map(|own| run.catalog.queues[run.operation(own).queue].process));
    }

    fn transfer(&self, run: &Run, command: CommandIndex, known_ns: i64) -> Option<Transfer> {
        let operation = run.operation(command);
        let bytes = operation.host_range().filter(|own| !own.is_empty())?;
        let (access, cited) = (operation.accesses.first()?, Cited::new(run, command));
        let process = run.catalog.queues[operation.queue].process;
        let has_gaps = run.catalog.host_rows(process, cited.id).is_some()
            || run.site(run.commands[command].call).function.ends_with("Rect");
        let version = self.versions.get(&access.root).copied().unwrap_or(0);
        (!operation.forwarded).then_some(Transfer {
            cited,
            process,
            queue: operation.queue,
            bytes,
            known_ns: if operation.blocking { cited.call.end_ns } else { known_ns },
            content: (access.root_offset_bytes, version),
            is_solid: !has_gaps && access.rect.is_none(),
            round: self.round,
        })
    }

    fn follow(&mut self, analysis: &Analysis, command: CommandIndex, new: Transfer) {
        let (catalog, operation) = (&*analysis.run.catalog, analysis.run.operation(command));
        // A wait may hide in a hole, and order in the commands that a window has left behind.
        let is_plain = |earlier: &&Transfer| {
            let between = Span::new(earlier.cited.call.start_ns, new.cited.call.start_ns);
            earlier.is_solid
                && new.is_solid
                && analysis.run.owns(between.start_ns)
                && earlier.cited.call.end_ns <= between.end_ns
                && !catalog.processes[new.process].has_hole_in(between)
        };
        let is_unordered = |earlier: &&Transfer| !precedes(analysis, earlier, command);
        let (read, write) = (self.reads.meeting(&new), self.writes.meeting(&new));
        match operation.kind {
            CommandKind::Write => {
                if let Some(read) = read.filter(is_plain).filter(is_unordered) {
                    self.tally.add(Kind::Unordered, new.cited, || {
                        unordered(("read", read), ("write", &new), catalog)
                    });
                }
                let earlier = self.earlier_of.get(&new.cited.id);
                for own in self.changed.iter_mut().filter(|_| earlier.is_some()) {
                    own.is_proven |= earlier == Some(&own.write.cited.id) && own.write.meets(&new);
                }
                let is_proven =
                    catalog.changed_in_flight(new.cited.id).is_some_and(|bytes| bytes > 0);
                if (is_proven || self.earlier.contains(&new.cited.id))
                    && read.is_none()
                    && self.changed.len() < MAX_CHANGED
                    && !may_be_held_back(analysis, command)
                    && !catalog.processes[new.process].has_holes()
                {
                    self.changed.push(Changed { write: new.clone(), is_proven });
                }
                if !operation.blocking {
                    self.writes.put(new);
                }
            }
            CommandKind::Read => {
                if let Some(write) = write.filter(is_plain).filter(is_unordered) {
                    self.tally.add(Kind::Unordered, new.cited, || {
                        unordered(("write", write), ("read", &new), catalog)
                    });
                }
                let is_other = |own: &&Transfer| {
                    (own.cited.memory, own.content) != (new.cited.memory, new.content)
                };
                // Between two reads, a write may pass the first one's result on, or a callback use it.
                let is_unused = |own: &&Transfer| {
                    write.is_none_or(|write| write.cited.call.start_ns < own.cited.call.start_ns)
                };
                if let Some(read) = read.filter(is_plain).filter(is_other).filter(is_unused)
                    && !may_be_held_back(analysis, command)
                {
                    // Benchmarks of pipelines look at no result. They go through a ring of slots, or
                    // have later commands wait for the read.
                    let (kind, tier) = match new.round - read.round {
                        ..=1 if !self.in_wait_lists.contains(&read.cited.id) => {
                            (Kind::Replaced, UNAWAITED)
                        }
                        _ => (Kind::ReplacedInPipeline, POSSIBLE),
                    };
                    self.tally.add(kind, read.cited, || replaced(tier, read, &new, catalog));
                }
                self.changed.retain(|own| !own.write.meets(&new));
                self.reads.put(new);
            }
            CommandKind::Map => {
                self.changed.retain(|own| !own.write.meets(&new));
                self.maps.put(new);
            }
            CommandKind::Unmap => {
                // Such a pair brings the program's own array up to date, to be used after a later wait.
                let root = &catalog.memories[operation.accesses[0].root];
                let only_refreshes = root.flags & USE_HOST_PTR != 0 || root.is_pointer();
                if let Some(map) = self.maps.meeting(&new).filter(is_plain)
                    && !only_refreshes
                    && self.reads.under(&new).chain(self.writes.under(&new)).next().is_none()
                    && !may_be_held_back(analysis, command)
                {
                    self.tally.add(Kind::UnawaitedMap, map.cited, || unawaited_map(map, catalog));
                }
                self.maps.0.remove(&(new.process, new.bytes.start));
            }
            _ => {}
        }
    }

    /// Takes the changed writes that were known to have ended by then.
    fn judge_changed(&mut self, now_ns: i64, catalog: &Catalog) {
        let ended = self.changed.extract_if(.., |own| own.write.known_ns <= now_ns);
        for Changed { write, .. } in ended.filter(|own| own.is_proven) {
            self.tally.add(Kind::ChangedSource, write.cited, || changed_source(&write, catalog));
        }
    }

    pub fn faults(&mut self, overall: &Overall) -> Vec<Fault> {
        let catalog = &*overall.catalog;
        self.judge_changed(i64::MAX, catalog);
        let has_ended_well =
            sees_the_end(overall) && Death::of(catalog).is_none() && catalog.stuck_calls.is_empty();
        for read in self.reads.0.values().filter(|own| own.known_ns == i64::MAX && has_ended_well) {
            let process = &catalog.processes[read.process];
            if !self.has_several_windows
                && !self.awaiting.contains(&read.process)
                && !process.is_partial()
                && !process.has_holes()
            {
                self.tally.add(Kind::NeverAwaited, read.cited, || never_awaited(read, catalog));
            }
        }
        let mut faults = BTreeMap::from_iter(std::mem::take(&mut self.tally).faults());
        faults.retain(|&kind, own| {
            !matches!(kind, Kind::Replaced | Kind::ReplacedInPipeline)
                || own.citation.count >= MIN_REPLACED
        });
        if faults.contains_key(&Kind::Replaced) {
            faults.remove(&Kind::NeverAwaited);
        }
        faults.into_values().collect()
    }
}

/// Whether a user event may keep the command from starting until the host is done with the memory.
fn may_be_held_back(analysis: &Analysis, command: CommandIndex) -> bool {
    let begin_ns = analysis.run.call_of(command).begin_ns;
    let events = &analysis.run.catalog.user_events;
    let made = events.partition_point(|own| own.created_ns <= begin_ns);
    let mut recent = (**events)[..made].iter().rev().take(MAX_SEARCH_STEPS);
    (analysis.run.catalog.processes.len() > 1 && !events.is_empty())
        || recent.any(|own| own.released_ns.is_none_or(|at_ns| at_ns > begin_ns))
}

/// Whether queues and wait lists put `earlier` before the command. It says so where it cannot tell.
fn precedes(analysis: &Analysis, earlier: &Transfer, command: CommandIndex) -> bool {
    let run = &*analysis.run;
    let is_behind = |own| {
        let queue = run.operation(own).queue;
        run.id(own) == earlier.cited.id
            || (queue == earlier.queue && !run.catalog.queues[queue].out_of_order)
    };
    if is_behind(command)
        || run.command_with_id(earlier.cited.id).is_none()
        || may_be_held_back(analysis, command)
    {
        return true;
    }
    let (mut seen, mut unseen) = (FxHashSet::default(), vec![command]);
    while let Some(own) = unseen.pop() {
        if is_behind(own) || seen.len() > MAX_SEARCH_STEPS {
            return true;
        }
        let is_later =
            |own: &CommandIndex| run.call_of(*own).begin_ns >= earlier.cited.call.start_ns;
        unseen.extend(
            analysis.graph.ordered_before(own).filter(is_later).filter(|&own| seen.insert(own)),
        );
    }
    false
}

fn changed_source(write: &Transfer, catalog: &Catalog) -> Fault {
    let message = format!(
        "The host changed the source of a non-blocking {} before anything had waited for it, as \
         fingerprints of its bytes show. The device may get the old bytes, the new ones, or a mix.",
        write.cited.phrase("write", catalog)
    );
    let fix = "Make the write blocking, wait for its event before the host changes or frees that \
               memory, or give each write in flight memory of its own.";
    Fault::new(PROVEN, message, fix)
        .headed("host memory changes while a non-blocking write still reads it".into())
}

fn unordered(
    (first_noun, first): (&str, &Transfer),
    (then_noun, then): (&str, &Transfer),
    catalog: &Catalog,
) -> Fault {
    let message = format!(
        "A non-blocking {} on queue {} and a later {} on queue {} use the same host memory, and \
         nothing orders them. The write may send the bytes from before the read, or from after it.",
        first.cited.phrase(first_noun, catalog),
        first.queue.0,
        then.cited.phrase(then_noun, catalog),
        then.queue.0,
    );
    let fix = "Put the first transfer's event in the second one's wait list, or across contexts, wait \
               for it on the host.";
    Fault::new(PROVEN, message, fix)
        .headed("a read and a write of the same host memory, in no order".into())
}

fn replaced(tier: Tier, read: &Transfer, next: &Transfer, catalog: &Catalog) -> Fault {
    let message = format!(
        "Nothing waits for a non-blocking {} before the next read (command {}) is given the same host \
         memory. So its result is used before it has arrived, or never.",
        read.cited.phrase("read", catalog),
        next.cited.id,
    );
    Fault::new(tier, message, WAIT_FOR_READ)
        .headed("non-blocking reads that nothing waits for".into())
}

fn never_awaited(read: &Transfer, catalog: &Catalog) -> Fault {
    let message = format!(
        "The program ended without ever waiting for a non-blocking {}. So its result is used before \
         it has arrived, or never.",
        read.cited.phrase("read", catalog)
    );
    Fault::new(UNAWAITED, message, WAIT_FOR_READ)
        .headed("a non-blocking read that nothing waits for".into())
}

fn unawaited_map(map: &Transfer, catalog: &Catalog) -> Fault {
    let message = format!(
        "Nothing waits for a non-blocking {} before it is unmapped. Its pointer is valid only once \
         the map has ended, so the host uses it too early, or never.",
        map.cited.phrase("map", catalog)
    );
    let fix = "Make the map blocking, or wait for its event before the host uses the pointer.";
    Fault::new(UNAWAITED, message, fix).headed("a non-blocking map that nothing waits for".into())
}
