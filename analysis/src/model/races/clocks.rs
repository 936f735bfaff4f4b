//! Vector clocks, which tell the order between the commands of different queues.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, QueueIndex, Table};
use crate::model::graph::{Graph, QueueOrders, waits_for_all};

use crate::trace::run::Run;

/// For each queue's slot, how many of its first commands are known to precede.
type Clock = Rc<Vec<u32>>;

/// Clocks of up to this many queues take memory in proportion to the commands.
const USUAL_SLOTS: usize = 64;
/// What all clocks may hold beyond that: 256 MiB.
const MAX_HELD_COUNTS: usize = 1 << 26;
/// Merging so many slots of two clocks is one unit of work.
const SLOTS_PER_UNIT_OF_WORK: u64 = 16;

/// Takes the commands one by one, each after all that precede it.
pub(super) struct VectorClocks<'a> {
    run: &'a Run,
    graph: &'a Graph,
    /// Each command's position in its queue.
    positions: Table<CommandIndex, u32>,
    /// How many of each command's direct successors are still to come. Its clock is kept for them.
    successors_left: Table<CommandIndex, u32>,
    kept: FxHashMap<CommandIndex, Clock>,
    /// A queue gets a slot when another first waits for it, which keeps clocks short.
    slots: Sparse<QueueIndex, Option<usize>>,
    slot_count: usize,
    /// That of the last command taken. `None` if it has no predecessor.
    current: Option<Clock>,
    pub commands_taken: usize,
}

impl<'a> VectorClocks<'a> {
    pub fn new(run: &'a Run, graph: &'a Graph) -> Self {
        let mut positions = run.commands.map(|_| 0);
        for commands in QueueOrders::of(run).commands.iter() {
            for (&command, position) in commands.iter().zip(0..) {
                positions[command] = position;
            }
        }
        let mut successors_left = run.commands.map(|_| 0);
        for command in run.commands.indexes() {
            graph.ordered_before(command).for_each(|earlier| successors_left[earlier] += 1);
        }
        Self {
            run,
            graph,
            positions,
            successors_left,
            kept: FxHashMap::default(),
            slots: run.catalog.queues.sparse(None),
            slot_count: 0,
            current: None,
            commands_taken: 0,
        }
    }

    /// Returns the work that it took, or `u64::MAX` if the clocks have grown too large.
    pub fn take(&mut self, command: CommandIndex) -> u64 {
        let run = self.run;
        // Letting go of the last command's clock first saves copying it.
        self.current = None;
        let mut work = 0;
        for earlier in self.graph.ordered_before(command) {
            self.successors_left[earlier] -= 1;
            let theirs = if self.successors_left[earlier] == 0 {
                self.kept.remove(&earlier)
            } else {
                self.kept.get(&earlier).cloned()
            };
            let ours = match (&mut self.current, theirs) {
                (Some(ours), Some(theirs)) if !Rc::ptr_eq(ours, &theirs) => {
                    work += theirs.len() as u64 / SLOTS_PER_UNIT_OF_WORK;
                    for (count, &other) in with_slots(ours, theirs.len()).iter_mut().zip(&*theirs) {
                        *count = other.max(*count);
                    }
                    ours
                }
                (ours, theirs) => ours.get_or_insert_with(|| theirs.unwrap_or_default()),
            };
            let queue = run.operation(earlier).queue;
            let tells_of_queue = if run.catalog.queues[queue].out_of_order {
                waits_for_all(run, earlier)
            } else {
                queue != run.operation(command).queue
            };
            if tells_of_queue {
                let slot = *self.slots[queue].get_or_insert_with(|| {
                    self.slot_count += 1;
                    self.slot_count - 1
                });
                let count = &mut with_slots(ours, slot + 1)[slot];
                *count = (self.positions[earlier] + 1).max(*count);
            }
        }
        if let Some(clock) = &self.current
            && self.successors_left[command] > 0
        {
            self.kept.insert(command, clock.clone());
        }
        self.commands_taken += 1;
        let extra_slots = self.slot_count.saturating_sub(USUAL_SLOTS);
        if self.kept.len().saturating_mul(extra_slots) > MAX_HELD_COUNTS { u64::MAX } else { work }
    }

    /// Whether the clock of the last command taken has passed `earlier`.
    pub fn has_passed(&self, earlier: CommandIndex) -> bool {
        let slot = self.slots[self.run.operation(earlier).queue];
        let count = self.current.as_ref().zip(slot).and_then(|(clock, slot)| clock.get(slot));
        count.is_some_and(|&count| self.positions[earlier] < count)
    }
}

fn with_slots(clock: &mut Clock, slot_count: usize) -> &mut [u32] {
    let counts = Rc::make_mut(clock);
    counts.resize(counts.len().max(slot_count), 0);
    counts
}
