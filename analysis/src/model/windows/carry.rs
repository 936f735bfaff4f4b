//! Models one window after another, each with what the earlier ones left.

use std::sync::{Arc, OnceLock};

use super::hand_over::kept_calls;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::CallIndex;
use crate::model::analysis::{Analysis, Details};
use crate::model::driver_work::{self, FirstLaunches};
use crate::model::graph::{Graph, Inherited, Node};
use crate::model::late_facts::LateFacts;
use crate::model::ordering::{Ordered, Ordering, Releases};
use crate::model::races::{RaceSearch, implied_order};
use crate::model::residency::tracker::BufferTracker;
use crate::model::window::Window;
use crate::trace::run::Run;

impl Analysis {
    /// Knows nothing of the trace around `run`.
    pub fn of(run: Arc<Run>) -> Self {
        Self::alone(run, true)
    }

    /// The same, for a run whose races nobody will ask for.
    pub(crate) fn without_races(run: Arc<Run>) -> Self {
        Self::alone(run, false)
    }

    pub(super) fn alone(run: Arc<Run>, searches_races: bool) -> Self {
        Carry::before(&run, searches_races).analyse_alone(run).analysis
    }
}

/// A window's analysis, with what else came of making it.
pub(crate) struct Analysed {
    pub(super) analysis: Analysis,
    /// The calls that the next window's run must hold.
    pub(super) kept: Marks,
    releases: Releases,
}

impl Analysed {
    /// The first half of [`Analysis::of`].
    pub fn before_races(run: Arc<Run>) -> Self {
        Carry::before(&run, false).analyse_alone(run)
    }

    /// The second half. The search takes one core, so `beside` runs meanwhile, and sees no races.
    pub fn search_races_beside(self, beside: impl FnOnce(&Analysis) + Send) -> Analysis {
        let Self { mut analysis, ref releases, .. } = self;
        let Analysis { run, graph, window, sequence, known_ns, .. } = &analysis;
        let ordered = Ordered { run, graph, window, sequence, releases, known_ns };
        let search =
            || RaceSearch::applies_to(&run.catalog).then(|| RaceSearch::default().add(ordered));
        let (races, ()) = rayon::join(search, || beside(&analysis));
        analysis.races = races.unwrap_or_default();
        analysis
    }
}

/// What follows a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Successor {
    /// Nothing: the window settles all that it holds.
    Nothing,
    /// More of the trace, which the pass does not read.
    Unread,
    Window,
}

/// What goes from one window to the next. It holds ids and no index of a run, so the next run
/// may hold any of the last one's calls.
pub(crate) struct Carry {
    is_first: bool,
    inherited: Inherited,
    pub buffers: BufferTracker,
    first_launches: FirstLaunches,
    /// `None` where races are not asked for, or cannot occur.
    races: Option<RaceSearch>,
    /// The user events that a released command waits for, and that nothing has set so far.
    assumed_unset: Marks,
}

impl Carry {
    pub fn before(first: &Run, searches_races: bool) -> Self {
        let searches_races = searches_races && RaceSearch::applies_to(&first.catalog);
        Self {
            is_first: true,
            inherited: Inherited::default(),
            buffers: BufferTracker::at_start_of(first),
            first_launches: FirstLaunches::at_start_of(first),
            races: searches_races.then(RaceSearch::default),
            assumed_unset: Marks::default(),
        }
    }

    fn analyse_alone(mut self, run: Arc<Run>) -> Analysed {
        let range = run.span;
        self.analyse(run, range, Successor::Nothing, &Marks::default(), &mut LateFacts::default())
    }

    /// `awaited` are the commands that the next window's new calls name.
    pub(super) fn analyse(
        &mut self,
        run: Arc<Run>,
        range: Span,
        successor: Successor,
        awaited: &Marks,
        late_facts: &mut LateFacts,
    ) -> Analysed {
        let graph = Graph::of(&run, &self.inherited);
        let ordering = Ordering::of(&run, &graph, &late_facts.set_ns);
        let is_first = std::mem::take(&mut self.is_first);
        let mut window = place(&run, &graph, &ordering, range, is_first, successor);
        let known_ns = OnceLock::new();
        let ordered = Ordered {
            run: &run,
            graph: &graph,
            sequence: &ordering.sequence,
            releases: &ordering.releases,
            window: &window,
            known_ns: &known_ns,
        };
        if !is_first || successor != Successor::Nothing {
            self.note_user_events(ordered, late_facts);
        }
        let ((races, stagings), residency) = rayon::join(
            || {
                let races = self.races.as_mut().map(|search| search.add(ordered));
                (races.unwrap_or_default(), driver_work::stagings(&run, &graph))
            },
            || self.buffers.add(ordered, late_facts),
        );
        let late_builds = self.first_launches.late_builds(&run, &graph, &residency);
        let mut kept = Marks::default();
        if successor == Successor::Window {
            let open = self.races.iter().flat_map(RaceSearch::open_commands);
            let late = late_facts.last_awaited_ns.iter().filter(|&(_, &ns)| ns >= run.span.end_ns);
            let ids = open.chain(late.map(|(&id, _)| id));
            kept = kept_calls(
                ordered,
                ids.filter_map(|id| run.command_with_id(id)).chain(awaited.iter()),
            );
            self.hand_on_order(ordered, &kept);
            let is_handed_on =
                |&node: &Node| !window.future.has(node) && kept.has(graph.call(node));
            window.handed_on = graph.sorted_nodes().filter(is_handed_on).collect();
        }
        let Ordering { sequence, releases } = ordering;
        let details = Details::default();
        let analysis = Analysis {
            run,
            residency,
            races,
            graph,
            stagings,
            late_builds,
            sequence,
            window,
            known_ns,
            details,
        };
        Analysed { analysis, kept, releases }
    }

    /// Notes what the next window's graph could not find among the `kept` calls alone.
    fn hand_on_order(&mut self, ordered: Ordered, kept: &Marks) {
        let Ordered { run, graph, .. } = ordered;
        let commands =
            kept.iter().filter(|&call: &CallIndex| run.calls[call].begin_ns < run.span.end_ns);
        let commands = commands.filter_map(|call| run.command_of(call));
        let held = commands.filter(|&command| !graph.returned_at_once(command));
        self.inherited.held_calls = held.map(|command| run.id(command)).collect();
        self.inherited.order.clear();
        if let Some(search) = &mut self.races {
            match implied_order(ordered, kept) {
                Some(order) => self.inherited.order = order,
                None => search.give_up(),
            }
        }
    }

    /// A command whose user event is not set in time is taken to wait for nothing, which a later
    /// window can prove wrong.
    fn note_user_events(&mut self, ordered: Ordered, late_facts: &mut LateFacts) {
        let Ordered { run, graph, .. } = ordered;
        if run.catalog.user_events.is_empty() {
            return;
        }
        let mut is_set = Marks::default();
        for call in graph.step_nodes().map(|node| graph.call(node)) {
            if run.site(call).sets_user_event() {
                for event in run.user_events(call) {
                    is_set.add(event);
                    if self.assumed_unset.has(event) {
                        late_facts.learn_set_time(event, run.calls[call].begin_ns);
                    }
                }
            }
        }
        for &command in ordered.released() {
            for event in run.user_events(run.commands[command].call) {
                if !is_set.has(event) && !late_facts.set_ns.contains_key(&event) {
                    self.assumed_unset.add(event);
                }
            }
        }
    }

    /// A wait for a command that is no longer held may be what orders two others.
    pub fn lose_order(&mut self) {
        if let Some(search) = &mut self.races {
            search.give_up();
        }
    }

    /// Whether the windows so far could look different with all the trace around them.
    pub fn depends_on_whole_trace(&self) -> bool {
        self.buffers.depends_on_whole_trace
            || self.first_launches.depends_on_whole_trace
            || !self.assumed_unset.is_empty()
    }
}

/// Sorts the nodes into past, settled and future. A command is not settled before it is released.
fn place(
    run: &Run,
    graph: &Graph,
    ordering: &Ordering,
    range: Span,
    is_first: bool,
    successor: Successor,
) -> Window {
    let from_ns = if is_first { i64::MIN } else { run.span.start_ns };
    let until_ns = if successor == Successor::Nothing { i64::MAX } else { run.span.end_ns };
    let released_before = |ns| {
        ordering.sequence.partition_point(|&command| ordering.releases.at_ns(run, command) < ns)
    };
    let mut window = Window {
        range,
        is_first,
        is_last: successor != Successor::Window,
        released: released_before(from_ns)..released_before(until_ns),
        ..Window::default()
    };
    if !run.catalog.user_events.is_empty() {
        for command in run.commands.indexes() {
            let released_ns = ordering.releases.at_ns(run, command);
            if released_ns > run.call_of(command).begin_ns {
                window.held_until_ns.insert(command, released_ns);
            }
        }
    }
    if is_first && successor == Successor::Nothing {
        return window;
    }
    for node in graph.nodes() {
        let mut start_ns = graph.span(node).start_ns;
        if let Some(command) = graph.command(node) {
            start_ns = start_ns.max(ordering.releases.at_ns(run, command));
        }
        if start_ns < from_ns {
            window.past.add(node);
        } else if start_ns >= until_ns {
            window.future.add(node);
        }
    }
    window
}
