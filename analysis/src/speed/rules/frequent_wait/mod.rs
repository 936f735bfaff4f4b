//! The host waits after almost every short command, so the queue keeps running dry.
//!
//! A `clFinish` and a blocking read of a few bytes are the same fault: it is latency, and no problem
//! of transfers. The replay keeps one wait in fifty, or more where the loop changes course more often.
//! That is wrong where the host needs every one of the results, and cannot leave them on the device;
//! the fix says so.

mod rounds;

use clscope_format::CommandKind;

use self::rounds::{Course, Rounds};
use super::wording::percent;
use super::*;
use crate::base::hardware::{LOOP_AROUND_CALL_NS, QUEUED_GAP_NS};
use crate::base::marks::Marks;
use crate::base::table::*;
use crate::base::units;
use crate::model::graph::{Link, Node, Phase};
use crate::model::replay::Cut;
use crate::trace::run::{Class, Direction, Role};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "frequent-wait",
    title: "a wait after almost every short command",
    new: |_| Box::new(Observed::default()),
};

/// Beside a longer kernel, a wait costs little.
pub(super) const SHORT_NS: i64 = 200_000;
/// A smaller transfer is all latency.
pub(super) const TINY_BYTES: u64 = 4 << 10;
const MAX_COMMANDS_PER_WAIT: f64 = 8.0;
const MIN_WAITS: u64 = 32;
const MIN_LATENCY_SHARE: f64 = 0.05;
const KEPT_ONE_IN: u64 = 50;
/// A wait for an event empties the queue if it comes within so many calls of the enqueue.
const MAX_CALLS_TO_WAIT: u64 = 4;

#[derive(Default)]
struct Observed {
    rounds: Rounds,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        self.rounds.add(context);
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let main = &overall.time_use.main;
        let applies = main.share(&[Part::Latency, Part::Transfers]) >= MIN_LATENCY_SHARE
            && overall.structure.commands_per_wait.is_some_and(|own| own <= MAX_COMMANDS_PER_WAIT);
        let latency = percent(main.share(&[Part::Latency]));
        let course = self.rounds.course();
        Conclusion::of([applies.then(|| {
            Candidate::claiming(
                move |own| describe(own, &latency, course),
                move |context| select(context, read_interval(course)),
            )
        })])
    }
}

fn read_interval(course: Course) -> u64 {
    course.longest_interval().clamp(2, KEPT_ONE_IN)
}

fn describe(commands: &Evidence, latency: &str, course: Course) -> Option<Description> {
    let [writes, reads] =
        [Direction::HostToDevice, Direction::DeviceToHost].map(|way| commands.towards(way));
    let launches = commands.all.count - reads.count - writes.count;
    if launches < MIN_WAITS {
        return None;
    }
    let kernel_ns = (commands.all.total_ns - reads.total_ns - writes.total_ns) / launches as i64;
    let tiny = [(reads, "blocking read"), (writes, "blocking write")].into_iter();
    let tiny = tiny.max_by_key(|(own, _)| own.count).filter(|(own, _)| own.count * 2 >= launches);
    let how = tiny.map_or("clFinish or clWaitForEvents".into(), |(own, noun)| {
        format!(
            "{} of {} each",
            units::counted(own.count, noun),
            units::bytes(own.bytes / own.count)
        )
    });
    let message = format!(
        "The host waits after each of {}, which take {} on average, in {how}. Each time the queue runs \
         dry, and the device stands until the next launch reaches it. Latency is {latency} of a step.{}",
        units::counted(launches, "launch"),
        units::duration(kernel_ns),
        commands.first_at(),
    );
    let fix = match tiny {
        Some((_, "blocking read")) => &fix_for_reads(course),
        Some(_) => "Pass the value as a kernel argument, which needs no transfer and no wait.",
        None if commands.all.catalog.queues.len() > 1 => {
            "An in-order queue keeps the order by itself, so wait only before the host reads a result, \
             or changes memory that a pending write still sends. Where a wait orders two queues, use one \
             queue instead, or pass the first command's event to the second and clFlush the first."
        }
        None => {
            "An in-order queue keeps the order by itself, so wait only before the host reads a result, \
             or changes memory that a pending write still sends."
        }
    };
    Description::new(Weight::BySaving, message, fix)
}

fn fix_for_reads(course: Course) -> String {
    let (interval, rounds) = (read_interval(course), course.rounds);
    let limit = match interval {
        KEPT_ONE_IN => String::new(),
        _ => format!(
            "; a longer gap would overshoot, since the work changes or ends after about {rounds}"
        ),
    };
    format!(
        "If the value only decides when to stop, and a few more iterations do no harm, fetch it once in \
         {interval} iterations{limit}. If the next kernel needs it, leave it in its buffer and let that \
         kernel read it there."
    )
}

/// The short kernel that a call waited for, and the tiny transfer through which it did so, if any.
fn waited_for(context: &Context, node: Node) -> Option<(CommandIndex, Option<CommandIndex>)> {
    let Context { run, graph, .. } = *context;
    let step = graph.step(node).filter(|step| step.phase() == Phase::Return)?;
    let call = step.call(run);
    let (kernel, transfer) = match step.command() {
        Some(own) => {
            let operation = run.operation(own);
            let is_tiny = operation.blocking
                && matches!(operation.kind, CommandKind::Read | CommandKind::Write)
                && context.bytes(own) < TINY_BYTES;
            (graph.ordered_before(own).last().filter(|_| is_tiny)?, Some(own))
        }
        None => {
            let waited = graph.edges(node).filter(|edge| edge.link() == Link::Waited);
            let last = waited
                .filter_map(|edge| graph.command(edge.from()))
                .max_by_key(|&own| run.id(own))?;
            let is_latest = || {
                let ids = [run.commands[last].call, call].map(|own| run.call_ids.id(own));
                ids[1].abs_diff(ids[0]) <= MAX_CALLS_TO_WAIT
            };
            if !matches!(run.site(call).role, Role::Finish(_)) && !is_latest() {
                return None;
            }
            match run.class(last) {
                Class::Transfer(_) if context.bytes(last) < TINY_BYTES => {
                    (graph.ordered_before(last).last()?, Some(last))
                }
                _ => (last, None),
            }
        }
    };
    // Launches at an offset are tiles, which are better merged.
    let is_whole = run.operation(kernel).launch?.offset == [0; 3];
    let is_short =
        context.kernel_device(kernel).is_some() && context.duration_ns(kernel) <= SHORT_NS;
    (is_whole && is_short && context.looping.touches(run.calls[call].span()))
        .then_some((kernel, transfer))
}

fn select<'a>(context: &Context<'a>, read_interval: u64) -> Selection<'a> {
    let Context { run, graph, .. } = *context;
    let (mut commands, mut spared, mut waits) = <(Marks, Marks, Marks)>::default();
    for node in graph.step_nodes() {
        let Some((kernel, transfer)) = waited_for(context, node) else { continue };
        if transfer.is_some_and(|own| context.is_claimed(own)) {
            continue;
        }
        [kernel].into_iter().chain(transfer).for_each(|own| commands.add(own));
        let is_read = transfer.is_some_and(|own| run.operation(own).kind == CommandKind::Read);
        let interval = if is_read { read_interval } else { KEPT_ONE_IN };
        // Hashed, so that no loop's period keeps always the same wait of its step.
        if (run.id(kernel).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % interval != 0 {
            [kernel].into_iter().chain(transfer).for_each(|own| spared.add(own));
            waits.add(graph.call(node));
        }
    }
    Selection::changing(commands, move |call, command| {
        let defers_wait = waits.has(call);
        let gone = Cut {
            before_ns: LOOP_AROUND_CALL_NS,
            call_ns: Cut::ALL_NS,
            defers_wait,
            ..Cut::default()
        };
        match command.filter(|&own| spared.has(own)) {
            Some(kernel) if run.class(kernel) == Class::Kernel => {
                Cut { lag_ns: (graph.lag_ns(kernel) - QUEUED_GAP_NS).max(0), ..Cut::default() }
            }
            Some(_) => Cut { lag_ns: Cut::ALL_NS, run_ns: Cut::ALL_NS, ..gone },
            None if defers_wait => gone,
            None => Cut::default(),
        }
    })
}
