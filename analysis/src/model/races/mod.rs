//! Pairs of commands that touch the same bytes, where one may write and nothing orders them.
//!
//! Commands are taken in the order in which the host released them, and each byte remembers its
//! last writer and its readers since. A command that the host knows to have ended precedes all that
//! come later. Only the accesses of the others need go on to the next window, so a race is found
//! however far apart its two commands are.
//!
//! A pair is left out where the trace cannot tell: see [`holes`].

mod basis;
mod history;
mod holes;
mod implied;
mod order;

use std::ops::Range;

use clscope_format::{AccessMode, CommandKind};
use rustc_hash::FxHashMap;

pub(crate) use self::basis::{Basis, effect_on};
use self::history::{History, Touch};
use self::holes::{Holes, both_reach};
pub(crate) use self::implied::implied_order;
use self::order::Order;
use crate::base::range_map::RangeMap;
use crate::base::span::Span;
use crate::base::table::*;
use crate::model::effect::{Effect, effects};
use crate::model::graph::{Graph, QueueOrders};
use crate::model::ordering::Ordering;
use crate::model::window::Window;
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

/// The search, through any number of windows.
#[derive(Default)]
pub(crate) struct RaceSearch {
    /// The accesses of commands that the host does not yet know to have ended.
    open: Vec<(MemoryIndex, Range<u64>, History<u64>)>,
    /// Some order could not be kept for the next window.
    has_lost_order: bool,
    holes: Holes,
}

impl RaceSearch {
    /// Whether a program with these queues can have a race at all.
    pub fn applies_to(catalog: &Catalog) -> bool {
        catalog.queues.len() > 1 || catalog.queues.iter().any(|queue| queue.out_of_order)
    }

    /// The ids of the commands that the next window must still hold.
    pub fn open_commands(&self) -> impl Iterator<Item = u64> {
        self.open.iter().flat_map(|(_, _, history)| history.commands())
    }

    /// Gives up on races with the commands so far, since missing order would look like one.
    pub fn give_up(&mut self) {
        *self =
            Self { open: Vec::new(), has_lost_order: true, holes: std::mem::take(&mut self.holes) };
    }

    /// The races whose second command the window released. `known_ns` is asked for only if needed.
    pub fn add<'a>(
        &mut self,
        run: &Run,
        graph: &Graph,
        window: &Window,
        queues: QueueOrders,
        ordering: &Ordering,
        known_ns: impl FnOnce() -> &'a Table<CommandIndex, i64>,
    ) -> Races {
        let (earlier, contested) = (std::mem::take(self), contested_memories(run));
        self.holes = earlier.holes;
        self.holes.add(run);
        let (mut found, holes) = (Found::default(), &self.holes);
        found.races.cut_short = earlier.has_lost_order;
        if window.is_last && !contested.contains(&true) {
            return found.races;
        }
        let known_ns = known_ns();
        let stays_open = |command| !window.is_last && known_ns[command] > run.span.end_ns;
        let mut order = Order::new(run, graph, queues, ordering, known_ns);
        let mut histories =
            run.catalog.memories.map(|memory| RangeMap::new(memory.size_bytes, History::EMPTY));
        for (memory, bytes, history) in earlier.open {
            let history = history.filter_map(|id| run.command_with_id(id));
            histories[memory].update(bytes, |_, slot| *slot = history.clone());
        }
        let mut effects_of = run.operations.map(|_| None::<Box<[Effect]>>);
        for (position, &command) in ordering.sequence[..window.released.end].iter().enumerate() {
            order.advance_to(command);
            let is_new = position >= window.released.start;
            // An object that one queue has to itself here may be shared in a later window.
            let is_followed =
                |access: &Access| is_new && (contested[access.root] || stays_open(command));
            let own_effects = match touches(run, command).any(is_followed) {
                true => &effects_of[run.commands[command].operation]
                    .get_or_insert_with(|| effects(run, command).collect())[..],
                false => &[],
            };
            let mut accesses = (touches(run, command).zip(own_effects.iter().copied()))
                .filter(|&(access, effect)| is_followed(access) && effect != Effect::Nothing);
            let has_budget = order.spend(0)
                && accesses.all(|(access, effect)| {
                    let mode = if effect == Effect::Reads { AccessMode::Read } else { access.mode };
                    let access = &Access { mode, ..*access };
                    check(
                        (access, effect),
                        command,
                        &mut histories[access.root],
                        &mut order,
                        |first, bytes| {
                            if both_reach(run, [first.0, command], access.root, bytes.start)
                                && !holes.may_order(run, first.0, command)
                            {
                                found.add(run, window.range, access, bytes, first, command);
                            }
                        },
                    )
                });
            if !has_budget {
                return Races { cut_short: true, ..found.races };
            }
        }
        for (memory, histories) in histories.iter_mut().enumerate().filter(|_| !window.is_last) {
            histories.update(0..u64::MAX, |bytes, history| {
                let open = history.filter_map(|own| stays_open(own).then(|| run.id(own)));
                if open != History::EMPTY {
                    self.open.push((MemoryIndex::new(memory), bytes, open));
                }
            });
        }
        found.races
    }
}

/// Adds one access to its object's histories, and reports each earlier one that it races with.
/// Returns whether there is any budget left.
fn check(
    (access, effect): (&Access, Effect),
    command: CommandIndex,
    histories: &mut RangeMap<History>,
    order: &mut Order,
    mut report: impl FnMut(Touch, Range<u64>),
) -> bool {
    access.ranges().all(|range| {
        let (boundaries, mut most_readers) = (histories.boundaries(), 0);
        let stretches = histories.update(range.clone(), |bytes, history| {
            most_readers = history.listed().max(most_readers);
            let report = &mut |first| report(first, bytes.start..range.end);
            history.touch((command, access.mode), effect, order, report);
        });
        // Each new boundary copies a history, so this bounds the memory too.
        let copies = histories.boundaries().saturating_sub(boundaries);
        order.spend(stretches + 1 + (copies * (HISTORY_WORK + most_readers / 2)) as u64)
    })
}

/// The races of one window, by kind.
#[derive(Default)]
struct Found {
    races: Races,
    /// Each kind's position, and the last commands that added to its count and its strikes.
    kinds: FxHashMap<RaceKind, (usize, [Option<CommandIndex>; 2])>,
    bases: FxHashMap<([(OperationIndex, AccessMode); 2], MemoryIndex), Basis>,
}

impl Found {
    /// `bytes` run from the first that both touch to the end of the second's row.
    fn add(
        &mut self,
        run: &Run,
        range: Span,
        access: &Access,
        bytes: Range<u64>,
        first: Touch,
        second: CommandIndex,
    ) {
        let call = run.call_of(second);
        if !Span::new(call.begin_ns, call.end_ns.max(run.commands[second].end_ns)).touches(range) {
            return;
        }
        let pair = [first, (second, access.mode)];
        let operations = pair.map(|(command, mode)| (run.commands[command].operation, mode));
        let basis = self.bases.entry((operations, access.root));
        let basis = *basis.or_insert_with(|| Basis::of(run, pair, access.root));
        let kind = (access.root, first.1, access.mode, basis);
        let (position, [counted, struck]) = self.kinds.entry(kind).or_insert_with(|| {
            let theirs = touches(run, first.0).filter(|theirs| theirs.root == access.root);
            let mut rows = theirs.flat_map(|theirs| theirs.ranges().take(MAX_SEARCHED_ROWS));
            let row = rows.find(|row| row.contains(&bytes.start));
            self.races.found.push(Race {
                memory: access.root,
                bytes: bytes.start..row.map_or(bytes.start + 1, |row| row.end.min(bytes.end)),
                first,
                second: (second, access.mode),
                count: 0,
                struck_count: 0,
                has_untimed: false,
            });
            (self.races.found.len() - 1, [None; 2])
        });
        let race = &mut self.races.found[*position];
        race.count += u64::from(counted.replace(second) != Some(second));
        match starts_too_soon(run, first.0, second) {
            Some(true) => race.struck_count += u64::from(struck.replace(second) != Some(second)),
            Some(false) => {}
            None => race.has_untimed = true,
        }
    }
}

fn starts_too_soon(run: &Run, first: CommandIndex, second: CommandIndex) -> Option<bool> {
    Some(
        run.commands[second].measured_span()?.start_ns
            < run.commands[first].measured_span()?.end_ns,
    )
}

/// What a command does to the content of memory. A migration changes none.
fn touches(run: &Run, command: CommandIndex) -> impl Iterator<Item = &Access> {
    let operation = run.operation(command);
    let moves = matches!(operation.kind, CommandKind::Migrate | CommandKind::MigrateToHost);
    operation.accesses.iter().filter(move |_| !moves && run.commands[command].status == 0)
}

/// The objects that are not confined to one in-order queue.
fn contested_memories(run: &Run) -> Table<MemoryIndex, bool> {
    let (mut contested, mut users) =
        (run.catalog.memories.map(|_| false), run.catalog.memories.map(|_| None));
    // A forwarding platform orders the real commands by means that a trace cannot see.
    let mut forwarding = run.catalog.processes.map(|_| false);
    run.catalog.queues.iter().for_each(|queue| forwarding[queue.process] |= queue.forwards);
    for operation in run.operations.iter() {
        let queue = &run.catalog.queues[operation.queue];
        for access in operation.accesses.iter().filter(|_| !forwarding[queue.process]) {
            let shared = *users[access.root].get_or_insert(operation.queue) != operation.queue;
            let is_pipe =
                run.catalog.memories[access.root].kind == clscope_format::MemoryKind::Pipe;
            contested[access.root] |= (shared || queue.out_of_order) && !is_pipe;
        }
    }
    contested
}
