//! What a driver does outside any command's own time: staging pageable memory, and compiling late.
//!
//! Both look like latency, or like any other call. They are inferred from where time went missing, and are
//! booked by what they do.

use std::sync::Arc;

use clscope_format::CommandKind;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::{Edge, Graph, Link, Node, Phase};
use super::residency::Residency;
use crate::base::hardware::{MIN_COMPILE_NS, SLOWEST_STAGING_BYTES_PER_NS, USUAL_LATENCY_NS};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, TableIndex, ThreadIndex};
use crate::thresholds::SMALL_BYTES;
use crate::trace::run::{Class, Direction, Operation, Run};

/// The driver copied pageable memory through a buffer of its own: before a write, or after a read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Staging {
    pub transfer: CommandIndex,
    pub device: DeviceIndex,
    pub direction: Direction,
    /// The command or the return from a wait that it held back.
    pub delayed: Node,
    pub span: Span,
}

/// The time within `bounds`. Several nodes can wait for one read, whose staging counts once.
pub(crate) fn staging_ns<'a>(stagings: impl Iterator<Item = &'a Staging>, bounds: Span) -> i64 {
    let by_way =
        stagings.map(|staging| ((staging.device, staging.direction), staging.span.clip(bounds)));
    let spans = by_way.into_group_map().into_values().map(SpanSet::union_of);
    spans.map(|spans| spans.total_ns()).fold(0, i64::saturating_add)
}

/// The longest that staging so many bytes can take.
pub(crate) fn most_staging_ns(bytes: u64) -> i64 {
    (bytes / SLOWEST_STAGING_BYTES_PER_NS) as i64
}

/// The bytes that the driver stages for a read or a write. `None` where it stages none.
fn staged_bytes(run: &Run, operation: &Operation) -> Option<u64> {
    run.catalog.own_memory(operation.real_device()?)?;
    let is_pageable =
        matches!(operation.kind, CommandKind::Read | CommandKind::Write) && !operation.host?.pinned;
    operation.bytes.filter(|&bytes| is_pageable && bytes >= SMALL_BYTES)
}

/// From when on nothing but the driver held a command back. That can be inside its call. `None` for one
/// that waits for a user event, which may be set in a later window.
fn free_ns(run: &Run, graph: &Graph, command: CommandIndex) -> Option<i64> {
    if run.user_events(run.commands[command].call).next().is_some() {
        return None;
    }
    let mut free_ns = run.call_of(command).begin_ns;
    graph.each_holding_edge(command.into(), |edge, end_ns| {
        if edge.link() != Link::Issue {
            free_ns = free_ns.max(end_ns);
        }
    });
    Some(free_ns)
}

/// In the order of the nodes that they delayed.
pub(super) fn stagings(run: &Run, graph: &Graph) -> Vec<Staging> {
    let staged = run.operations.map(|operation| staged_bytes(run, operation));
    if staged.iter().all(Option::is_none) {
        return Vec::new();
    }
    let transfer = |node: Node, kind: CommandKind| {
        let command = graph.command(node).filter(|&command| graph.is_timed(command))?;
        let bytes = staged[run.commands[command].operation]?;
        (run.operation(command).kind == kind).then_some((command, bytes))
    };
    let staging_before = |node: Node| {
        if graph.step(node).is_some_and(|step| step.phase() != Phase::Return) {
            return None;
        }
        let (binding, mut ready_ns) = graph.binding_edge(node)?;
        let read = transfer(binding.from(), CommandKind::Read);
        let write = transfer(node, CommandKind::Write);
        let (transfer, _) = write.or(read)?;
        // A command without a time may stand for a user event, which a later window sets.
        let is_untimed =
            |edge: Edge| graph.command(edge.from()).is_some_and(|at| !graph.is_timed(at));
        if !run.catalog.user_events.is_empty() && graph.edges(node).any(is_untimed) {
            return None;
        }
        if let Some(command) = graph.command(node) {
            let free_ns = free_ns(run, graph, command)?;
            // A write is staged in its call too.
            if write.is_some() {
                ready_ns = free_ns;
            }
        }
        let start_ns = graph.span(node).start_ns;
        let bytes = read.iter().chain(&write).map(|&(_, bytes)| bytes).sum();
        let staging_ns = (start_ns - ready_ns - USUAL_LATENCY_NS).min(most_staging_ns(bytes));
        let from_ns = if write.is_some() { start_ns - staging_ns } else { ready_ns };
        let span = Span::new(from_ns, from_ns + staging_ns);
        let device = run.operation(transfer).device?;
        let direction =
            if write.is_some() { Direction::HostToDevice } else { Direction::DeviceToHost };
        (!span.is_empty()).then_some(Staging { transfer, device, direction, delayed: node, span })
    };
    graph.nodes().filter_map(staging_before).collect()
}

/// A thread was held up while the driver compiled for a kernel's first launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LateBuild {
    pub thread: ThreadIndex,
    pub span: Span,
}

/// What a driver may compile for by itself. PoCL does so for each size of work-group.
#[derive(PartialEq, Eq, Hash)]
struct Variant {
    kernel: Arc<str>,
    program: Option<usize>,
    device: DeviceIndex,
    local: Option<[u64; 3]>,
    /// Only where the driver chooses the work-group, which it does by this.
    global: Option<[u64; 3]>,
}

/// Finds the first launches that took as long as a build, through any number of windows.
pub(crate) struct FirstLaunches {
    /// When each variant's was enqueued.
    first_ns: FxHashMap<Variant, i64>,
    /// Nothing is known of the time before.
    from_ns: i64,
    /// A slow launch was taken for the first, though earlier ones may not have been read.
    pub depends_on_whole_trace: bool,
}

impl FirstLaunches {
    /// A program with more variants than this is no longer starting up.
    const MAX_VARIANTS: usize = 100_000;

    pub fn at_start_of(run: &Run) -> Self {
        let from_ns = run.span.start_ns;
        Self { first_ns: FxHashMap::default(), from_ns, depends_on_whole_trace: false }
    }

    pub fn late_builds(&mut self, run: &Run, graph: &Graph, moves: &Residency) -> Vec<LateBuild> {
        let mut builds = Vec::new();
        for launch in self.first_launches(run) {
            if moves.transfers_for(launch).is_empty() {
                builds.extend(holdups(run, graph, launch));
            }
        }
        let Some(hull) = builds.iter().map(|build| build.span).reduce(Span::hull) else {
            return builds;
        };
        self.depends_on_whole_trace |= self.from_ns > 0;
        // While another kernel ran, the launch may only have waited for the cores or the device.
        let kernels = run.commands.iter().filter(|command| command.class == Class::Kernel);
        let running = kernels.filter_map(|command| command.span()).filter(|ran| ran.touches(hull));
        let running = SpanSet::from_iter(running);
        let alone = |LateBuild { thread, span }| {
            running.gaps(span).map(move |span| LateBuild { thread, span })
        };
        builds.into_iter().flat_map(alone).collect()
    }

    fn first_launches(&mut self, run: &Run) -> Vec<CommandIndex> {
        let mut is_seen = run.operations.map(|operation| operation.launch.is_none());
        let mut launches = Vec::new();
        for (index, command) in run.commands.entries() {
            if !std::mem::replace(&mut is_seen[command.operation], true) {
                launches.push(index);
            }
        }
        launches.sort_by_key(|&launch| run.call_of(launch).begin_ns);
        launches.retain(|&launch| {
            let at_ns = run.call_of(launch).begin_ns;
            let Some(variant) = variant_of(run, run.operation(launch)) else { return false };
            if self.first_ns.len() < Self::MAX_VARIANTS {
                return *self.first_ns.entry(variant).or_insert(at_ns) >= at_ns;
            }
            self.first_ns.get(&variant) == Some(&at_ns)
        });
        launches
    }
}

fn variant_of(run: &Run, operation: &Operation) -> Option<Variant> {
    let launch = operation.launch?;
    let kernel = &run.catalog.kernels[launch.kernel];
    Some(Variant {
        kernel: kernel.name.clone(),
        program: kernel.program.map(TableIndex::position),
        device: operation.real_device()?,
        local: launch.local,
        global: launch.local.is_none().then_some(launch.global),
    })
}

/// The long parts of its enqueue call, and of its thread's next waits, in which a launch could have started.
fn holdups(run: &Run, graph: &Graph, launch: CommandIndex) -> Vec<LateBuild> {
    let Some(ran) = run.commands[launch].measured_span() else { return Vec::new() };
    let enqueue = run.commands[launch].call;
    let missing = Span::new(free_ns(run, graph, launch).unwrap_or(ran.start_ns), ran.start_ns);
    let follows_untimed = graph.ordered_before(launch).any(|before| !graph.is_timed(before));
    if missing.duration_ns() < MIN_COMPILE_NS || follows_untimed {
        return Vec::new();
    }
    let thread = run.site(enqueue).thread;
    let later = (enqueue.position()..run.calls_of(thread).end).map(CallIndex::new);
    let calls = later.take_while(|&call| run.calls[call].begin_ns < ran.start_ns);
    let holding = calls.filter(|&call| call == enqueue || run.blocks(call));
    let spans = holding.map(|call| run.calls[call].span().clip(missing));
    let long = spans.filter(|span| span.duration_ns() >= MIN_COMPILE_NS);
    long.map(|span| LateBuild { thread, span }).collect()
}
