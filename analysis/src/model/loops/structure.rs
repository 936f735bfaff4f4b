//! Picks the main loop among those of all threads, and cuts the run into phases around it.

use std::cmp::Reverse;

use itertools::Itertools;

use super::series::{Group, MAX_SLOWEST, Series};
use super::stream::Stream;
use super::{PhaseKind, RunPhase, StepTime, Steps};
use crate::base::sample::percentile;
use crate::base::span::{Span, SpanSet};
use crate::base::table::ProcessIndex;
use crate::base::units;
use crate::thresholds::{
    LIKE_STEP_SHARE, MAX_PAUSES, MAX_TIMING_COST_NS, MIN_LOOP_SHARE, MIN_QUIET_STEP_SHARE,
    MIN_QUIET_STEPS, PAUSE_FACTOR, PAUSE_SHARE, STALL_FACTOR, STALL_SHARE, TYPICAL_STEP_SHARE,
};

/// How a range of a run is built.
#[derive(Clone, Debug, Default)]
pub(crate) struct Structure {
    pub steps: Option<Steps>,
    /// They tile the range, and none is empty.
    pub phases: Vec<RunPhase>,
    /// The steady phases; or, where nothing repeats, all between start-up and shutdown.
    pub main: SpanSet,
    /// From the first loop that matters to the last.
    pub looping: Option<Span>,
    /// The one or two steps that took far longer than any other, though they did no more.
    pub stalls: Vec<Span>,
    /// How many commands the loops beside the main one, and that itself, enqueued.
    pub loop_commands: u64,
    /// How many commands come to one wait, in the loop that waits most often.
    pub commands_per_wait: Option<f64>,
}

struct Loop<'a> {
    process: ProcessIndex,
    series: &'a Series,
    is_pooled: bool,
}

impl Loop<'_> {
    /// Short threads that work throughout the loop of a lasting thread are parts of its steps.
    fn serves(&self, other: &Self) -> bool {
        let steps = &self.series.sample;
        let within = steps.iter().filter(|step| other.series.span.touches(step.span));
        self.is_pooled
            && !other.is_pooled
            && self.process == other.process
            && within.count() > steps.len() / 2
    }
}

impl Structure {
    pub(super) fn new(
        streams: &[(ProcessIndex, Stream)],
        range: Span,
        trace_duration_ns: i64,
    ) -> Self {
        let mut structure = Self::default();
        let loops = loops_that_matter(streams);
        let leading = loops.iter().filter(|found| !loops.iter().any(|other| found.serves(other)));
        let main = leading.min_by_key(|Loop { series, .. }| {
            (series.name.is_none(), Reverse(stepping_ns(series)))
        });
        let mut busy = working_span(streams, range);
        let mut steady = Vec::new();
        if let Some(&Loop { process, series: main, .. }) = main {
            let beside = loops.iter().filter(|other| other.process == process);
            let steps = steps_of(main, process, beside.map(|other| other.series));
            let pauses = pauses(main, steps.median_ns);
            structure.stalls = stalls(main);
            let all_series = loops.iter().map(|other| other.series);
            let spans = all_series.clone().map(|series| series.span);
            busy = spans.fold(main.span, Span::hull).clip(range);
            structure.loop_commands =
                steps.commands_per_step.saturating_mul(steps.count).max(main.commands());
            structure.steps = Some(steps);
            structure.commands_per_wait =
                all_series.map(|series| series.commands_per_wait).reduce(f64::min);
            structure.looping = Some(busy);
            let pauses = SpanSet::from_iter(pauses.iter().map(|step| step.span));
            steady = pauses.gaps(main.span.clip(range)).collect();
        }
        // A range that is cut out of a run has no start-up or shutdown.
        let edge = |is_real, kind| if is_real { kind } else { PhaseKind::Other };
        let mut ends = vec![(edge(range.start_ns == 0, PhaseKind::Startup), busy.start_ns)];
        for span in &steady {
            ends.extend([(PhaseKind::Other, span.start_ns), (PhaseKind::Steady, span.end_ns)]);
        }
        ends.push((PhaseKind::Other, busy.end_ns));
        ends.push((edge(range.end_ns >= trace_duration_ns, PhaseKind::Shutdown), range.end_ns));
        structure.phases = tile(range, ends);
        let others = structure.phases.iter().filter(|phase| phase.kind == PhaseKind::Other);
        let main =
            if steady.is_empty() { others.map(|phase| phase.span).collect() } else { steady };
        structure.main = SpanSet::union_of(main);
        structure
    }
}

/// The phases that end at these times.
fn tile(range: Span, ends_ns: Vec<(PhaseKind, i64)>) -> Vec<RunPhase> {
    let mut phases = Vec::<RunPhase>::new();
    let mut start_ns = range.start_ns;
    for (kind, end_ns) in ends_ns {
        let span = Span::new(start_ns, end_ns).clip(range);
        start_ns = span.end_ns;
        if span.is_empty() {
            continue;
        }
        match phases.last_mut() {
            Some(last) if last.kind == kind => last.span.end_ns = span.end_ns,
            _ => phases.push(RunPhase { kind, span }),
        }
    }
    phases
}

/// From the first launch, or else the first command, to the end of the last command.
fn working_span(streams: &[(ProcessIndex, Stream)], range: Span) -> Span {
    let streams = streams.iter().map(|(_, stream)| stream);
    let first_launch_ns = streams.clone().filter_map(|stream| stream.first_launch_ns).min();
    let first_command_ns = streams.clone().filter_map(|stream| stream.first_command_ns).min();
    let first_ns = first_launch_ns.or(first_command_ns).unwrap_or(range.end_ns);
    let last_ns = streams.map(|stream| stream.last_end_ns).max().unwrap_or(range.end_ns);
    Span::new(first_ns, last_ns).clip(range)
}

fn loops_that_matter(streams: &[(ProcessIndex, Stream)]) -> Vec<Loop<'_>> {
    let mut loops = Vec::new();
    for (process, stream) in streams {
        let lasting = stream.loops.iter().filter(|series| !series.span.is_empty());
        loops.extend(lasting.map(|series| Loop {
            process: *process,
            series,
            is_pooled: stream.is_pooled,
        }));
    }
    let duration_ns = |found: &Loop| found.series.span.duration_ns() as f64;
    let longest_ns = loops.iter().map(duration_ns).fold(0.0, f64::max);
    loops.retain(|found| duration_ns(found) >= longest_ns * MIN_LOOP_SHARE);
    // Beside a loop of kernels, one of transfers alone loads its input or fetches its result.
    if loops.iter().any(|found| found.series.has_kernel) {
        loops.retain(|found| found.series.has_kernel);
    }
    let outside_ns: f64 = streams.iter().map(|(_, stream)| stream.kernel_outside_ns).sum();
    let inside_ns: f64 = loops.iter().map(duration_ns).sum();
    if outside_ns > inside_ns { Vec::new() } else { loops }
}

/// The steps that stand for the program as it runs untraced.
fn measured_groups(series: &Series) -> Vec<&Group> {
    let enough = MIN_QUIET_STEPS.max((series.count() as f64 * MIN_QUIET_STEP_SHARE) as u64);
    if series.quiet.count >= enough && !differs_beyond_timing(series) {
        vec![&series.quiet]
    } else {
        vec![&series.quiet, &series.timed]
    }
}

/// Whether the timed steps did other work than the quiet ones, as in a loop whose work shrinks.
fn differs_beyond_timing(series: &Series) -> bool {
    let medians_ns = [true, false].map(|is_timed| {
        let alike = series.sample.iter().filter(|step| step.is_timed == is_timed);
        percentile(alike.map(StepTime::untraced_ns), 50)
    });
    let [Some(timed_ns), Some(quiet_ns)] = medians_ns else { return false };
    let timing_ns = i64::from(series.usual_commands()) * MAX_TIMING_COST_NS;
    (timed_ns - quiet_ns).abs() > timing_ns + (quiet_ns as f64 * LIKE_STEP_SHARE) as i64
}

/// Of the steps' lengths; 0 without any.
fn percentile_ns<'a>(steps: impl Iterator<Item = &'a StepTime>, percent: usize) -> i64 {
    percentile(steps.map(|step| step.span.duration_ns()), percent).unwrap_or(0)
}

fn steps_of<'a>(
    main: &Series,
    process: ProcessIndex,
    beside: impl Iterator<Item = &'a Series>,
) -> Steps {
    let groups = measured_groups(main);
    let measured = main.sample.iter().filter(|step| groups.len() > 1 || !step.is_timed);

    let median_ns = percentile_ns(measured.clone(), 50);
    let has_timed = main.sample.iter().any(|step| step.is_timed);
    let timed = main.sample.iter().filter(|step| step.is_timed || !has_timed);
    let even_shares = measured.clone().filter(|step| step.is_even_share).count();
    let has_spread = even_shares * 2 <= measured.clone().count();
    let ranked = if has_spread { groups.clone() } else { vec![&main.quiet, &main.timed] };
    let slowest = ranked.iter().flat_map(|group| &group.slowest).copied();
    let slowest = slowest.filter(|step| !step.is_even_share);
    let slowest = slowest.sorted_by_key(|step| Reverse(step.untraced_ns())).take(MAX_SLOWEST);
    let measured_count: u64 = groups.iter().map(|group| group.count).sum();
    let commands = beside.map(|series| {
        let shared =
            series.span.clip(main.span).duration_ns() as f64 / series.span.duration_ns() as f64;
        f64::from(series.usual_commands()) * series.count() as f64 * shared / main.count() as f64
    });
    Steps {
        name: main.name.as_deref().map(|name| units::shortened(name, 40)),
        count: main.count(),
        warm_up_count: main.warm_up_count,
        span: main.span,
        measured_count,
        min_ns: groups.iter().filter_map(|group| group.min_ns).min().unwrap_or(0),
        median_ns,
        mean_ns: groups.iter().map(|group| group.total_ns).sum::<i64>() / measured_count as i64,
        max_ns: groups.iter().map(|group| group.max_ns).max().unwrap_or(0),
        spread_ns: [10, 90].map(|percent| percentile_ns(measured.clone(), percent)),
        has_spread,
        commands_per_step: commands.sum::<f64>().round() as u64,
        typical: typical(main.sample.iter(), main.usual_commands(), median_ns),
        typical_timed: typical(timed.clone(), main.usual_commands(), percentile_ns(timed, 50)),
        slowest: slowest.collect(),
        sample: main.sample.clone(),
        process,
    }
}

fn typical<'a>(
    steps: impl Iterator<Item = &'a StepTime> + Clone,
    commands: u32,
    median_ns: i64,
) -> StepTime {
    let distance_ns = |step: &&StepTime| (step.span.duration_ns() - median_ns).abs();
    let is_near =
        |step: &&StepTime| distance_ns(step) as f64 <= median_ns as f64 * TYPICAL_STEP_SHARE;
    let best_near = steps.clone().filter(is_near).min_by_key(|step| {
        let shape = step.commands.abs_diff(commands);
        (shape, step.is_even_share, !step.is_timed, step.tracing_ns, distance_ns(step))
    });
    *best_near.or_else(|| steps.min_by_key(distance_ns)).expect("a loop has steps")
}

/// The one or two steps in which the program did something else for a long time.
fn pauses(series: &Series, median_ns: i64) -> Vec<StepTime> {
    let least_ns = median_ns
        .saturating_mul(PAUSE_FACTOR)
        .max((series.span.duration_ns() as f64 * PAUSE_SHARE) as i64);
    let slowest = series.timed.slowest.iter().chain(&series.quiet.slowest).copied();
    let pauses = slowest.filter(|step| step.untraced_ns() > least_ns).collect_vec();
    if pauses.len() > MAX_PAUSES { Vec::new() } else { pauses }
}

fn stalls(series: &Series) -> Vec<Span> {
    let least_ns = percentile_ns(series.sample.iter(), 90).saturating_mul(STALL_FACTOR);
    let least_ns = least_ns.max((series.span.duration_ns() as f64 * STALL_SHARE) as i64);
    let slowest = series.timed.slowest.iter().chain(&series.quiet.slowest);
    let slow = slowest.filter(|step| step.untraced_ns() > least_ns).collect_vec();
    if slow.len() > MAX_PAUSES {
        return Vec::new();
    }
    let commands = series.usual_commands();
    slow.into_iter().filter(|step| step.commands <= commands).map(|step| step.span).collect()
}

/// How long a loop lasts without its pauses, in which another thread's loop may run.
fn stepping_ns(series: &Series) -> i64 {
    let median_ns = percentile_ns(series.sample.iter(), 50);
    let pauses_ns = pauses(series, median_ns).into_iter().map(|step| step.span.duration_ns());
    series.span.duration_ns() - pauses_ns.sum::<i64>()
}
