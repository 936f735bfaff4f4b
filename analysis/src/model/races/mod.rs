//! Pairs of commands that touch the same bytes, where one may write and nothing orders them.
//!
//! Commands are taken in the order in which the host released them, and each byte remembers its
//! last writer and its readers since. A command that the host knows to have ended precedes all that
//! come later. Only the accesses of the others need go on to the next window, so a race is found
//! however far apart its two commands are.
//!
//! A pair is left out where the trace cannot tell: see [`holes`].

mod basis;
mod clocks;
mod history;
mod holes;
mod implied;
mod order;

use std::ops::Range;

use clscope_format::{AccessMode, CommandKind, MemoryKind};
use rustc_hash::FxHashMap;

pub(crate) use self::basis::{Basis, effect_on};
use self::history::{History, Touch};
use self::holes::{Holes, both_reach};
pub(crate) use self::implied::implied_order;
use self::order::Order;
use crate::base::range_map::RangeMap;
use crate::base::span::Span;
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, MemoryIndex, OperationIndex, Table};
use crate::model::effect::{Effect, effects};
use crate::model::ordering::Ordered;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Run};

/// What keeping one more [`History`] counts against the budget, apart from its readers.
const HISTORY_WORK: usize = 8;
/// How many rows of a rectangle are searched for the end of the bytes that a race names.
const MAX_SEARCHED_ROWS: usize = 1 << 16;

/// The first race of one kind on one object, and how often it recurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Race {
    pub memory: MemoryIndex,
    pub bytes: Range<u64>,
    pub first: (CommandIndex, AccessMode),
    pub second: (CommandIndex, AccessMode),
    pub count: u64,
    /// How often the second was measured to start before the first had ended.
    pub struck_count: u64,
    /// Some of its commands have no measured time.
    pub has_untimed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Races {
    pub found: Vec<Race>,
    /// The search ran out of its budget, so later races may be missing.
    pub cut_short: bool,
}

/// Races on one object, with the same use by the first and by the second command, and the same
/// basis, are of one kind.
pub(crate) type RaceKind = (MemoryIndex, AccessMode, AccessMode, Basis);

/// Who has used some bytes, by command id.
struct OpenAccesses {
    memory: MemoryIndex,
    bytes: Range<u64>,
    history: History<u64>,
}

/// The search, through any number of windows.
#[derive(Default)]
pub(crate) struct RaceSearch {
    /// The accesses of commands that the host does not yet know to have ended.
    open: Vec<OpenAccesses>,
    /// Some order could not be kept for the next window.
    has_lost_order: bool,
    holes: Holes,
}

impl RaceSearch {
    /// Whether a program with these queues can have a race at all.
    pub fn applies_to(catalog: &Catalog) -> bool {
        catalog.queues.len() > 1 || catalog.queues.distinct().any(|queue| queue.out_of_order)
    }

    /// The ids of the commands that the next window must still hold.
    pub fn open_commands(&self) -> impl Iterator<Item = u64> {
        self.open.iter().flat_map(|open| open.history.commands())
    }

    /// Gives up on races with the commands so far, since missing order would look like one.
    pub fn give_up(&mut self) {
        self.open.clear();
        self.has_lost_order = true;
    }

    /// The races whose second command the window released.
    pub fn add(&mut self, ordered: Ordered) -> Races {
        let Ordered { run, window, sequence, .. } = ordered;
        let contested = contested_memories(run);
        let earlier_accesses = std::mem::take(&mut self.open);
        self.holes.add(run);
        let mut found = Found::default();
        found.races.cut_short = std::mem::take(&mut self.has_lost_order);
        if window.is_last && !contested.iter().any(|&is_contested| is_contested) {
            return found.races;
        }
        let known_ns = ordered.known_ns();
        let stays_open = |command| !window.is_last && known_ns[command] > run.span.end_ns;
        let mut order = Order::new(ordered);
        let mut histories = run.catalog.memories.sparse(None);
        let unused = |memory: MemoryIndex| {
            RangeMap::new(run.catalog.memories[memory].size_bytes, History::EMPTY)
        };
        for open in earlier_accesses {
            let history = open.history.filter_map(|id| run.command_with_id(id));
            let histories = histories[open.memory].get_or_insert_with(|| unused(open.memory));
            histories.update(open.bytes, |_, slot| *slot = history.clone());
        }
        let mut effects = EffectCache::new(run);
        for position in window.released.clone() {
            order.advance_to(position);
            let command = sequence[position];
            for (number, access) in touches(run, command).iter().enumerate() {
                // An object that one queue has to itself here may be shared in a later window.
                if !contested[access.root] && !stays_open(command) {
                    continue;
                }
                let effect = effects.of(run, command, number);
                let mode = match effect {
                    Effect::Nothing => continue,
                    Effect::Reads => AccessMode::Read,
                    _ => access.mode,
                };
                let second = (command, mode);
                let report = |first: Touch, bytes: Range<u64>| {
                    if both_reach(run, [first.0, command], access.root, bytes.start)
                        && !self.holes.may_order(run, first.0, command)
                    {
                        found.add(run, window.range, access.root, bytes, first, second);
                    }
                };
                let histories = histories[access.root].get_or_insert_with(|| unused(access.root));
                check(access, second, effect, histories, &mut order, report);
                if !order.has_budget() {
                    return Races { cut_short: true, ..found.races };
                }
            }
        }
        if !window.is_last {
            let open_id = |command| stays_open(command).then(|| run.id(command));
            for (memory, histories) in histories.entries_mut() {
                let Some(histories) = histories else { continue };
                histories.update(0..u64::MAX, |bytes, history| {
                    let history = history.filter_map(open_id);
                    if history != History::EMPTY {
                        self.open.push(OpenAccesses { memory, bytes, history });
                    }
                });
            }
        }
        found.races
    }
}

/// The effects of each operation's accesses, found when they are first asked for.
struct EffectCache {
    firsts: Table<OperationIndex, Option<u32>>,
    effects: Vec<Effect>,
}

impl EffectCache {
    fn new(run: &Run) -> Self {
        Self { firsts: run.operations.map(|_| None), effects: Vec::new() }
    }

    #[inline]
    fn of(&mut self, run: &Run, command: CommandIndex, access_number: usize) -> Effect {
        let first = *self.firsts[run.commands[command].operation].get_or_insert_with(|| {
            let first = self.effects.len() as u32;
            self.effects.extend(effects(run, command));
            first
        });
        self.effects[first as usize + access_number]
    }
}

/// Adds one access to its object's histories, and reports each earlier one that it races with.
/// It stops where the budget ends.
fn check(
    access: &Access,
    touch: Touch,
    effect: Effect,
    histories: &mut RangeMap<History>,
    order: &mut Order,
    mut report: impl FnMut(Touch, Range<u64>),
) {
    let mut check_row = |row: Range<u64>| {
        let boundaries = histories.boundaries();
        let mut most_readers = 0;
        let stretches = histories.update(row.clone(), |bytes, history| {
            most_readers = history.listed().max(most_readers);
            history.touch(touch, effect, order, &mut |first| report(first, bytes.start..row.end));
        });
        // Each new boundary copies a history, so this bounds the memory too.
        let copies = histories.boundaries().saturating_sub(boundaries);
        order.spend(stretches + 1 + (copies * (HISTORY_WORK + most_readers / 2)) as u64)
    };
    if access.rect.is_none() {
        check_row(access.extent());
        return;
    }
    for row in access.ranges() {
        if !check_row(row) {
            break;
        }
    }
}

/// The races of one window, by kind.
#[derive(Default)]
struct Found {
    races: Races,
    kinds: FxHashMap<RaceKind, Tally>,
    bases: FxHashMap<BasisKey, Basis>,
}

/// A command adds at most once to each count of a kind, however many others it races with.
struct Tally {
    /// In [`Races::found`].
    position: usize,
    last_counted: Option<CommandIndex>,
    last_struck: Option<CommandIndex>,
}

/// All that the [`Basis`] of a race depends on.
#[derive(PartialEq, Eq, Hash)]
struct BasisKey {
    operations: [OperationIndex; 2],
    modes: [AccessMode; 2],
    memory: MemoryIndex,
}

impl Found {
    /// `bytes` run from the first that both touch to the end of the second's row.
    fn add(
        &mut self,
        run: &Run,
        range: Span,
        memory: MemoryIndex,
        bytes: Range<u64>,
        first @ (earlier, earlier_mode): Touch,
        second @ (later, later_mode): Touch,
    ) {
        let call = run.call_of(later);
        if !Span::new(call.begin_ns, call.end_ns.max(run.commands[later].end_ns)).touches(range) {
            return;
        }
        let operations = [earlier, later].map(|command| run.commands[command].operation);
        let key = BasisKey { operations, modes: [earlier_mode, later_mode], memory };
        let basis =
            *self.bases.entry(key).or_insert_with(|| Basis::of(run, [first, second], memory));
        let kind = (memory, earlier_mode, later_mode, basis);
        let tally = self.kinds.entry(kind).or_insert_with(|| {
            let accesses = touches(run, earlier).iter().filter(|access| access.root == memory);
            let mut rows = accesses.flat_map(|access| access.ranges().take(MAX_SEARCHED_ROWS));
            let row = rows.find(|row| row.contains(&bytes.start));
            self.races.found.push(Race {
                memory,
                bytes: bytes.start..row.map_or(bytes.start + 1, |row| row.end.min(bytes.end)),
                first,
                second,
                count: 0,
                struck_count: 0,
                has_untimed: false,
            });
            Tally { position: self.races.found.len() - 1, last_counted: None, last_struck: None }
        });
        let race = &mut self.races.found[tally.position];
        race.count += u64::from(tally.last_counted.replace(later) != Some(later));
        match starts_too_soon(run, earlier, later) {
            Some(true) => {
                race.struck_count += u64::from(tally.last_struck.replace(later) != Some(later))
            }
            Some(false) => {}
            None => race.has_untimed = true,
        }
    }
}

/// `None` unless both were measured.
fn starts_too_soon(run: &Run, first: CommandIndex, second: CommandIndex) -> Option<bool> {
    let first = run.commands[first].measured_span()?;
    let second = run.commands[second].measured_span()?;
    Some(second.start_ns < first.end_ns)
}

/// What a command does to the content of memory. A migration changes none.
fn touches(run: &Run, command: CommandIndex) -> &[Access] {
    let operation = run.operation(command);
    let moves = matches!(operation.kind, CommandKind::Migrate | CommandKind::MigrateToHost);
    if moves || run.commands[command].status != 0 { &[] } else { &operation.accesses }
}

/// The objects that are not confined to one in-order queue.
fn contested_memories(run: &Run) -> Sparse<MemoryIndex, bool> {
    let catalog = &run.catalog;
    // A forwarding platform orders the real commands by means that a trace cannot see.
    let mut is_forwarding = catalog.processes.map(|_| false);
    for queue in catalog.queues.distinct() {
        is_forwarding[queue.process] |= queue.forwards;
    }
    let mut contested = catalog.memories.sparse(false);
    let mut first_users = catalog.memories.sparse(None);
    for operation in run.operations.iter() {
        let queue = &catalog.queues[operation.queue];
        if is_forwarding[queue.process] {
            continue;
        }
        for &Access { root, .. } in &operation.accesses {
            let is_shared = *first_users[root].get_or_insert(operation.queue) != operation.queue;
            let is_pipe = catalog.memories[root].kind == MemoryKind::Pipe;
            contested[root] |= (is_shared || queue.out_of_order) && !is_pipe;
        }
    }
    contested
}
