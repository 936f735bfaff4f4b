//! Whether one command is guaranteed to precede another.
//!
//! Most order is an edge or two deep. The rest of the order between queues is looked up in vector
//! clocks, which are brought up to date only then. Only the events of an out-of-order queue take a
//! search.

use super::clocks::VectorClocks;
use crate::base::table::{CommandIndex, Table};
use crate::model::ordering::Ordered;
use crate::trace::run::Run;

/// How many predecessors of a command are looked at before the clocks are asked.
const MAX_NEAR_PREDECESSORS: usize = 6;

/// Answers whether an earlier command precedes the current one.
pub(super) struct Order<'a> {
    ordered: Ordered<'a>,
    known_ns: &'a Table<CommandIndex, i64>,
    /// The current command, and its position in `sequence`.
    current: CommandIndex,
    position: usize,
    clocks: Option<VectorClocks<'a>>,
    searches: Option<SearchCache>,
    work_left: u64,
}

/// What the searches through out-of-order queues have found so far.
#[derive(Default)]
struct SearchCache {
    /// The commands that a search found before each command, as a stretch of `ancestors`.
    stretches: Table<CommandIndex, [u32; 2]>,
    /// Each stretch is sorted, except that of the current command.
    ancestors: Vec<CommandIndex>,
    /// Where the current command's stretch starts.
    first_of_current: usize,
    /// The number of the last search that reached each command.
    visits: Table<CommandIndex, u32>,
    search_count: u32,
    stack: Vec<CommandIndex>,
}

impl SearchCache {
    fn new(run: &Run) -> Self {
        let count = run.commands.len();
        Self {
            stretches: vec![[0; 2]; count].into(),
            visits: vec![0; count].into(),
            ..Self::default()
        }
    }

    fn has_found(&self, ancestor: CommandIndex, command: CommandIndex) -> bool {
        let [first, end] = self.stretches[command];
        self.ancestors[first as usize..end as usize].binary_search(&ancestor).is_ok()
    }

    fn close_stretch(&mut self, command: CommandIndex) {
        if self.first_of_current < self.ancestors.len() {
            self.ancestors[self.first_of_current..].sort_unstable();
            self.stretches[command] = [self.first_of_current as u32, self.ancestors.len() as u32];
            self.first_of_current = self.ancestors.len();
        }
    }
}

impl<'a> Order<'a> {
    pub fn new(ordered: Ordered<'a>) -> Self {
        Self {
            ordered,
            known_ns: ordered.known_ns(),
            current: CommandIndex(0),
            position: 0,
            clocks: None,
            searches: None,
            work_left: ordered.run.work_budget(),
        }
    }

    /// Returns whether any of the budget is left.
    pub fn spend(&mut self, work: u64) -> bool {
        self.work_left = self.work_left.saturating_sub(work);
        self.has_budget()
    }

    pub fn has_budget(&self) -> bool {
        self.work_left > 0
    }

    /// Makes the command at a later position of the sequence the current one.
    pub fn advance_to(&mut self, position: usize) {
        if let Some(searches) = &mut self.searches {
            searches.close_stretch(self.current);
        }
        self.position = position;
        self.current = self.ordered.sequence[position];
    }

    /// Without a budget left, the answer is yes: no race is better than a wrong one.
    pub fn precedes(&mut self, earlier: CommandIndex) -> bool {
        self.precedes_without_search(earlier)
            || (self.ordered.run.is_out_of_order(earlier) && self.search(earlier))
    }

    /// Misses only order that runs through the events of an out-of-order queue.
    pub fn precedes_without_search(&mut self, earlier: CommandIndex) -> bool {
        let Ordered { run, releases, .. } = self.ordered;
        if !run.is_out_of_order(earlier) {
            let shares_queue = run.operation(earlier).queue == run.operation(self.current).queue;
            if shares_queue || self.is_near_predecessor(earlier) {
                return true;
            }
        }
        earlier == self.current
            || self.known_ns[earlier] <= releases.at_ns(run, self.current)
            || self.clocks_have_passed(earlier)
    }

    /// Whether one or two edges lead from `earlier` to the current command.
    fn is_near_predecessor(&self, earlier: CommandIndex) -> bool {
        let graph = self.ordered.graph;
        let follows_directly =
            |command| graph.is_ordered_directly(earlier, command, MAX_NEAR_PREDECESSORS);
        follows_directly(self.current)
            || graph.ordered_before(self.current).take(MAX_NEAR_PREDECESSORS).any(follows_directly)
    }

    fn clocks_have_passed(&mut self, earlier: CommandIndex) -> bool {
        let Ordered { run, graph, sequence, .. } = self.ordered;
        let clocks = self.clocks.get_or_insert_with(|| VectorClocks::new(run, graph));
        for &command in &sequence[clocks.commands_taken..=self.position] {
            if self.work_left == 0 {
                return true;
            }
            self.work_left = self.work_left.saturating_sub(clocks.take(command));
        }
        clocks.has_passed(earlier)
    }

    fn search(&mut self, target: CommandIndex) -> bool {
        let Ordered { run, graph, releases, .. } = self.ordered;
        let released_ns = |command| releases.at_ns(run, command);
        let not_before_ns = released_ns(target);
        let cache = self.searches.get_or_insert_with(|| SearchCache::new(run));
        cache.search_count += 1;
        cache.stack.clear();
        cache.stack.push(self.current);
        while let Some(command) = cache.stack.pop() {
            for earlier in graph.ordered_before(command) {
                if earlier == target || cache.has_found(target, earlier) {
                    if earlier != target || command != self.current {
                        cache.ancestors.push(target);
                    }
                    return true;
                }
                self.work_left = self.work_left.saturating_sub(1);
                if self.work_left == 0 {
                    return true;
                }
                if cache.visits[earlier] != cache.search_count
                    && released_ns(earlier) >= not_before_ns
                {
                    cache.visits[earlier] = cache.search_count;
                    cache.stack.push(earlier);
                }
            }
        }
        false
    }
}
