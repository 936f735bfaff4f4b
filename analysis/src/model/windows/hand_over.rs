//! Chooses the calls, with their commands, that the next window holds too.
//!
//! It must keep every node that an unsettled one has an edge from, or that a call which is not yet
//! loaded may get one from. Keeping more is harmless; it only costs memory.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::base::marks::Marks;
use crate::base::table::{CallIndex, CommandIndex, Table, TableIndex, UserEventIndex};
use crate::model::graph::{Graph, waits_for_all};
use crate::model::ordering::Ordered;
use crate::model::window::Window;
use crate::trace::feed::LOOK_AHEAD_CALLS;
use crate::trace::run::{Role, Run};

/// How many of its thread's previous calls stay with a call that is not over.
const LOOK_BEHIND_CALLS: usize = 8;

struct HandOver<'a> {
    run: &'a Run,
    graph: &'a Graph,
    kept: Marks,
}

/// The calls to keep, with those of the `wanted` commands.
pub(super) fn kept_calls(ordered: Ordered, wanted: impl Iterator<Item = CommandIndex>) -> Marks {
    let Ordered { run, graph, window, sequence, .. } = ordered;
    let kept = wanted.map(|command| run.commands[command].call).collect();
    let mut hand_over = HandOver { run, graph, kept };
    hand_over.keep_latest_calls();
    hand_over.keep_unfinished_nodes(window);
    hand_over.keep_queue_ends(window, sequence);
    if run.catalog.queues.distinct().any(|queue| queue.out_of_order) {
        hand_over.keep_loose_ends(sequence, ordered.known_ns());
    }
    hand_over.keep_setters();
    if graph.has_untimed() {
        hand_over.keep_sources_of_untimed();
    }
    hand_over.kept
}

impl HandOver<'_> {
    fn keep(&mut self, call: CallIndex) {
        self.kept.add(call);
    }

    fn keep_all(&mut self, calls: Range<usize>) {
        for call in calls {
            self.keep(CallIndex::new(call));
        }
    }

    /// A command without a device time has that of the node that held it back, so that stays too.
    fn keep_sources_of_untimed(&mut self) {
        let Self { run, graph, .. } = *self;
        let mut unchecked: Vec<CallIndex> = self.kept.iter().collect();
        while let Some(call) = unchecked.pop() {
            let untimed = run.command_of(call).filter(|&command| !graph.is_timed(command));
            let binding = untimed.and_then(|command| graph.binding_edge(command));
            let source = binding.map(|(edge, _)| graph.call(edge.from()));
            if let Some(source) = source.filter(|&source| !self.kept.has(source)) {
                self.keep(source);
                unchecked.push(source);
            }
        }
    }

    /// Each thread's calls that are not over, and the last few that are.
    fn keep_latest_calls(&mut self) {
        let run = self.run;
        for thread in run.catalog.threads.indexes() {
            let calls = run.calls_of(thread);
            let over =
                (*run.calls)[calls.clone()].partition_point(|call| call.end_ns < run.span.end_ns);
            let behind = if over < calls.len() { LOOK_BEHIND_CALLS } else { 1 };
            self.keep_all(calls.start + over.saturating_sub(behind)..calls.end);
        }
    }

    /// The nodes that are future or still running, with their predecessors. The one that ended last
    /// may turn out to end the critical path.
    fn keep_unfinished_nodes(&mut self, window: &Window) {
        let Self { run, graph, .. } = *self;
        let mut last_ended = None;
        let mut looked_until = 0;
        for node in graph.nodes() {
            let call = graph.call(node);
            let end_ns = graph.end_ns(node);
            // A marker counts where its driver stamped it, which can be after it was ready.
            let stamped_ns =
                graph.command(node).map_or(end_ns, |command| run.commands[command].end_ns);
            if !window.future.has(node) && end_ns.max(stamped_ns) < run.span.end_ns {
                last_ended = last_ended.max(Some((end_ns, node)));
                continue;
            }
            self.keep(call);
            graph.edges(node).for_each(|edge| self.keep(graph.call(edge.from())));
            // Rules ask what a thread did after enqueuing a command, once that command has started.
            if graph.command(node).is_some() {
                let until = run.calls.len().min(call.position() + 1 + LOOK_AHEAD_CALLS);
                self.keep_all(call.position().max(looked_until)..until);
                looked_until = until;
            }
        }
        if let Some((_, node)) = last_ended {
            self.keep(graph.call(node));
        }
    }

    /// What a queue's next command will come after: its last command of each kind, which covers its
    /// barriers and each engine of its device, and the last one that waited for all before it.
    /// Released queues get no next command, so those of one device count as one.
    fn keep_queue_ends(&mut self, window: &Window, sequence: &[CommandIndex]) {
        let run = self.run;
        let mut slots = FxHashMap::default();
        let mut fences = FxHashMap::default();
        let slot_of = run.operations.map(|operation| {
            let released_ns = run.catalog.queues.lifetime(operation.queue).released_ns;
            let is_live = released_ns.is_none_or(|at_ns| at_ns >= run.span.end_ns);
            let key = (is_live.then_some(operation.queue), operation.device, operation.kind);
            let next = slots.len();
            (*slots.entry(key).or_insert(next), is_live)
        });
        let mut lasts: Vec<Option<CommandIndex>> = vec![None; slots.len()];
        for &command in sequence.iter().filter(|&&command| !window.future.has(command)) {
            let (slot, is_live) = slot_of[run.commands[command].operation];
            let ends_earlier =
                |last: CommandIndex| run.commands[last].end_ns <= run.commands[command].end_ns;
            if is_live || lasts[slot].is_none_or(ends_earlier) {
                lasts[slot] = Some(command);
            }
            if is_live && waits_for_all(run, command) {
                fences.insert(run.operation(command).queue, command);
            }
        }
        for command in lasts.into_iter().flatten().chain(fences.into_values()) {
            self.keep(run.commands[command].call);
        }
    }

    /// In an out-of-order queue, the commands that nothing there follows and nobody has waited for.
    /// The next `clFinish` or marker will wait for each of them.
    fn keep_loose_ends(&mut self, sequence: &[CommandIndex], known_ns: &Table<CommandIndex, i64>) {
        let run = self.run;
        // Order is followed through other queues for the first queues, which each get a bit, and
        // within the queue for all.
        let mut queue_bits = FxHashMap::default();
        let mut following_queues = run.commands.map(|_| 0_u64);
        let mut followed = Marks::default();
        for &command in sequence.iter().rev() {
            if known_ns[command] <= run.span.end_ns {
                continue;
            }
            let queue = run.operation(command).queue;
            let mut queues = following_queues[command];
            if run.is_out_of_order(command) {
                let next_bit = 1_u64.unbounded_shl(queue_bits.len() as u32);
                let bit = *queue_bits.entry(queue).or_insert(next_bit);
                if !followed.has(command) && queues & bit == 0 {
                    self.keep(run.commands[command].call);
                }
                queues |= bit;
            }
            for earlier in self.graph.ordered_before(command) {
                following_queues[earlier] |= queues;
                if run.operation(earlier).queue == queue {
                    followed.add(earlier);
                }
            }
        }
    }

    /// The calls that set a user event which the program still holds, and so may yet wait for.
    fn keep_setters(&mut self) {
        let run = self.run;
        let is_held = |event: UserEventIndex| {
            run.catalog
                .user_events
                .lifetime(event)
                .released_ns
                .is_none_or(|at_ns| at_ns >= run.span.end_ns)
        };
        if run.catalog.user_events.is_empty() {
            return;
        }
        for call in run.calls.indexes() {
            let mut events = run.user_events(call);
            if matches!(run.site(call).role, Role::SetUserEvent { .. }) && events.any(is_held) {
                self.keep(call);
            }
        }
    }
}
