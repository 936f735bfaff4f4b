//! Estimates the times of the launches that `--sample` left without an event.
//!
//! A skipped launch gets the mean length of the timed ones of its shape. It is placed as early as
//! its queue allows, and then pulled back before whatever proves that it had ended.

use std::sync::Arc;

use clscope_format::Command;
use rustc_hash::FxHashMap;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, OperationIndex, QueueIndex, Table, ThreadIndex};
use crate::trace::clock::NoTime;
use crate::trace::run::{Launch, Operation, Outcome, Role, Run};

type Size = [u64; 3];

/// Launches of one shape take about as long as each other.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    device: Option<DeviceIndex>,
    /// The kernel's name, the global size and the local size.
    launch: Option<(Arc<str>, Size, Option<Size>)>,
}

impl Shape {
    fn of(run: &Run, operation: &Operation) -> Self {
        let describe = |launch: Launch| {
            (run.catalog.kernels[launch.kernel].name.clone(), launch.global, launch.local)
        };
        Self { device: operation.device, launch: operation.launch.map(describe) }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total_ns: i64,
    count: i64,
}

impl Sum {
    fn add(&mut self, ran: Span) {
        self.total_ns += ran.duration_ns();
        self.count += 1;
    }

    fn mean_ns(self) -> Option<i64> {
        (self.total_ns + self.count / 2).checked_div(self.count)
    }
}

/// Three ever fairer sets of timed launches.
#[derive(Clone, Copy, Default)]
struct Sums {
    all: Sum,
    /// Those after the first skipped one, which leaves out the warm-up.
    warm: Sum,
    /// Of these, the ones that did not open their burst.
    inside_burst: Sum,
}

/// Where one thread stands in the sampling of one shape.
#[derive(Clone, Copy, Default)]
struct Burst {
    has_skipped: bool,
    skipped_last: bool,
}

/// How long the timed launches of each shape took.
#[derive(Clone, Default)]
pub(crate) struct LaunchMeans {
    numbers: FxHashMap<Shape, usize>,
    sums: Vec<Sums>,
    bursts: FxHashMap<(usize, ThreadIndex), Burst>,
    /// For each queue, when the last call began that proves its earlier launches to have ended.
    last_proofs_ns: FxHashMap<QueueIndex, i64>,
}

impl LaunchMeans {
    /// Takes each thread's next calls. Only shapes of which a launch was skipped are followed.
    pub fn add(&mut self, run: &Run) {
        let skipped = run.operations.iter().filter(|operation| operation.skipped_by_sampling);
        for shape in skipped.map(|operation| Shape::of(run, operation)) {
            let next = self.numbers.len();
            self.numbers.entry(shape).or_insert(next);
        }
        if self.is_empty() {
            return;
        }
        self.sums.resize(self.numbers.len(), Sums::default());
        self.add_proofs(run);
        let number_of = self.number_of(run);
        for command in run.commands.iter() {
            let Some(number) = number_of[command.operation] else { continue };
            let burst = self.bursts.entry((number, run.site(command.call).thread)).or_default();
            let is_skipped = run.operations[command.operation].skipped_by_sampling;
            let opens_burst = std::mem::replace(&mut burst.skipped_last, is_skipped);
            burst.has_skipped |= is_skipped;
            // A long launch is always timed, and so stands for no skipped one.
            let is_short = |span: &Span| span.duration_ns() < Command::ALWAYS_TIMED_NS as i64;
            if let Some(span) = command.measured_span().filter(is_short) {
                let sums = &mut self.sums[number];
                sums.all.add(span);
                if burst.has_skipped {
                    sums.warm.add(span);
                    if !opens_burst {
                        sums.inside_burst.add(span);
                    }
                }
            }
        }
    }

    fn add_proofs(&mut self, run: &Run) {
        let finishes = run.calls.iter().filter_map(|call| match run.sites[call.site].role {
            Role::Finish(queue) => Some((queue, call.begin_ns)),
            _ => None,
        });
        let followers = run.commands.iter().filter_map(|command| {
            let queue = run.operations[command.operation].queue;
            (command.outcome != Outcome::Unfinished && !run.catalog.queues[queue].out_of_order)
                .then(|| (queue, run.calls[command.call].begin_ns))
        });
        for (queue, begin_ns) in finishes.chain(followers) {
            let last_ns = self.last_proofs_ns.entry(queue).or_default();
            *last_ns = begin_ns.max(*last_ns);
        }
    }

    /// Whether sampling has skipped nothing so far.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The same shapes with no launch counted, so that those before a shape's first skipped one
    /// count too when the calls are taken again.
    pub fn restarted(&self) -> Self {
        Self { numbers: self.numbers.clone(), ..Self::default() }
    }

    /// The mean of each shape, from the fairest set that has a launch.
    pub fn means_ns(&self) -> Vec<Option<i64>> {
        let mean_ns = |sums: &Sums| {
            [sums.inside_burst, sums.warm, sums.all].into_iter().find_map(Sum::mean_ns)
        };
        self.sums.iter().map(mean_ns).collect()
    }

    fn number_of(&self, run: &Run) -> Table<OperationIndex, Option<usize>> {
        run.operations.map(|operation| self.numbers.get(&Shape::of(run, operation)).copied())
    }

    /// Launches that were enqueued before `from_ns` keep the estimate that they have. Unless these
    /// means have seen the rest of the trace, a proof of each launch's end is taken to lie there.
    pub fn estimate_skipped(&self, run: &mut Run, from_ns: i64, have_seen_all: bool) {
        if !run.operations.iter().any(|operation| operation.skipped_by_sampling) {
            return;
        }
        let means_ns = self.means_ns();
        let durations_ns = self.number_of(run).map(|&number| *means_ns.get(number?)?);
        let mut free_ns = run.catalog.queues.sparse(0);
        for index in run.commands.indexes() {
            let command = &mut run.commands[index];
            let call = &run.calls[command.call];
            let operation = &run.operations[command.operation];
            let has_no_event = matches!(
                command.outcome,
                Outcome::Unfinished | Outcome::Estimated | Outcome::Untimed(NoTime::NotSampled)
            );
            if operation.skipped_by_sampling && has_no_event && call.begin_ns >= from_ns {
                command.outcome = Outcome::Untimed(NoTime::NotSampled);
                if let Some(duration_ns) = durations_ns[command.operation] {
                    let start_ns = call.end_ns.max(free_ns[operation.queue]);
                    command.start_ns = start_ns.min(run.trace_duration_ns);
                    command.end_ns = command.start_ns + duration_ns;
                    command.outcome = Outcome::Estimated;
                }
            }
            let is_out_of_order = run.catalog.queues[operation.queue].out_of_order;
            free_ns[operation.queue] = if is_out_of_order { 0 } else { command.end_ns.max(0) };
        }
        let proven_until_ns = |queue| {
            let last_proof_ns = self.last_proofs_ns.get(&queue).copied().unwrap_or(0);
            if have_seen_all { last_proof_ns } else { i64::MAX }
        };
        end_before_what_follows(run, from_ns, proven_until_ns);
    }
}

/// Pulls each estimate back before whatever proves that the launch had ended. A launch that nothing
/// follows was never seen to end.
fn end_before_what_follows(
    run: &mut Run,
    from_ns: i64,
    proven_until_ns: impl Fn(QueueIndex) -> i64,
) {
    let mut finishes = run.catalog.queues.sparse(Vec::new());
    for call in run.calls.iter() {
        if let Role::Finish(queue) = run.sites[call.site].role {
            finishes[queue].push(call.span());
        }
    }
    for (_, calls) in finishes.entries_mut() {
        calls.sort_unstable();
    }
    let mut next_start_ns = run.catalog.queues.sparse(None);
    for index in run.commands.indexes().rev() {
        let command = &mut run.commands[index];
        let call = &run.calls[command.call];
        let queue = run.operations[command.operation].queue;
        if call.begin_ns >= from_ns
            && matches!(command.outcome, Outcome::Estimated | Outcome::Untimed(NoTime::NotSampled))
        {
            let later = finishes[queue].partition_point(|finish| finish.start_ns < call.end_ns);
            let finished_ns = finishes[queue].get(later).map(|finish| finish.end_ns);
            let followed_ns = next_start_ns[queue].filter(|&ns| ns >= call.begin_ns);
            let beyond_ns =
                (call.begin_ns < proven_until_ns(queue)).then_some(run.trace_duration_ns);
            match followed_ns.into_iter().chain(finished_ns).min().or(beyond_ns) {
                None => command.outcome = Outcome::Unfinished,
                Some(limit_ns) if command.outcome == Outcome::Estimated => {
                    let early_ns =
                        (command.end_ns - limit_ns).clamp(0, command.start_ns - call.begin_ns);
                    command.start_ns -= early_ns;
                    command.end_ns -= early_ns;
                }
                Some(_) => {}
            }
        }
        if !run.catalog.queues[queue].out_of_order && command.outcome != Outcome::Unfinished {
            let start_ns = command.span().map(|span| span.start_ns);
            next_start_ns[queue] =
                start_ns.or(next_start_ns[queue]).or(Some(run.trace_duration_ns));
        }
    }
}
