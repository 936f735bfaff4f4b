//! The host sleeps on past the end of its commands, or burns a core on asking whether they have ended.
//!
//! A sleep that ends before the work does is healthy: people do that because some drivers spin. It is
//! wrong where the sleep sets the pace on purpose, as for a frame rate; and, without `--host`, where
//! the host computes for a round number of milliseconds between its polls.

use super::wording::percent;
use super::*;
use crate::base::hardware::USUAL_LATENCY_NS;
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::model::graph::{Link, Node, Phase};
use crate::model::replay::Cut;
use crate::trace::run::{Role, Site};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "slow-wait",
    title: "sleeping or spinning while the host waits",
    new: |_| Box::new(Observed::default()),
};

/// A thread that wakes later than this after its work has ended has overslept.
const MIN_LATE_NS: i64 = 50_000;
const MIN_SLEEPS: u64 = 3;
const MIN_SLEEPING_SHARE: f64 = 0.02;
const MIN_POLLING_SHARE: f64 = 0.2;
/// A timer is set in whole milliseconds, and wakes its thread within this time.
const TIMER_SLACK_NS: i64 = 250_000;

#[derive(Default)]
struct Observed {
    /// `None` until the parts of a step have shown that the host may sleep.
    sleeps: Option<Sleeps>,
}

#[derive(Default)]
struct Sleeps {
    count: u64,
    late_ns: i64,
    /// The commands that had ended. One can lie many windows before the call that learns of it.
    ended: IdSet,
    /// How many `--host` shows to be sleeps, and how many of the rest look like one.
    proven: u64,
    like_timers: u64,
    /// The latest to wake, of those that have a source line if any has.
    latest: Option<((bool, i64), Site)>,
}

/// A call that learned of a command's end long after it.
struct Oversleep {
    call: CallIndex,
    command: CommandIndex,
    late: Span,
    is_proven: bool,
}

fn oversleep(context: &Context, node: Node) -> Option<Oversleep> {
    let Context { run, graph, .. } = *context;
    let call = graph.step(node).filter(|step| step.phase() != Phase::Return)?.call(run);
    let (site, begin_ns) = (run.site(call), run.calls[call].begin_ns);
    let learns = match site.role {
        Role::SawEnd => node,
        Role::Finish(_) | Role::Wait => Node::new(node.position() + 1),
        _ => return None,
    };
    let previous = graph.edges(node).find(|edge| edge.link() == Link::Program)?.from();
    if begin_ns - graph.end_ns(previous) < MIN_LATE_NS || graph.step(learns)?.call(run) != call {
        return None;
    }
    let awaited =
        graph.edges(learns).filter(|edge| matches!(edge.link(), Link::Waited | Link::Learned));
    let command = awaited
        .filter_map(|edge| graph.command(edge.from()))
        .max_by_key(|&own| (graph.end_ns(own), run.id(own)))?;
    // After another wait, the thread sleeps for reasons of its own.
    let follows_wait =
        run.blocks(graph.call(previous)) || run.site(graph.call(previous)).role == Role::SawEnd;
    let late = Span::new(graph.end_ns(command).max(graph.end_ns(previous)), begin_ns);
    if late.duration_ns() < MIN_LATE_NS
        || !graph.is_timed(command)
        || (follows_wait && graph.end_ns(command) <= graph.end_ns(previous))
        || !context.looping.contains(begin_ns)
    {
        return None;
    }
    let sleeping_ns = run.catalog.sleeps(site.thread).map(|own| own.overlap_ns(late));
    let may_sleep = sleeping_ns.map_or(site.role == Role::SawEnd, |ns| ns * 2 > late.duration_ns());
    may_sleep.then_some(Oversleep { call, command, late, is_proven: sleeping_ns.is_some() })
}

/// Whether a poll follows another, or a pause of whole milliseconds.
fn is_like_timer(context: &Context, call: CallIndex) -> bool {
    let run = context.run;
    call.0.checked_sub(1).map(CallIndex).is_some_and(|before| {
        let pause_ns = run.calls[call].begin_ns - run.calls[before].end_ns;
        pause_ns >= MIN_LATE_NS
            && (run.site(before).function == run.site(call).function
                || (pause_ns >= 1_000_000 && pause_ns % 1_000_000 < TIMER_SLACK_NS))
    })
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let Some(sleeps) = &mut self.sleeps else { return };
        let nodes =
            context.graph.step_nodes().filter(|&node| context.analysis.window.settles(node));
        for Oversleep { call, command, late, is_proven } in
            nodes.filter_map(|node| oversleep(context, node))
        {
            sleeps.count += 1;
            sleeps.ended.insert(context.run.id(command));
            sleeps.late_ns = sleeps.late_ns.saturating_add(late.duration_ns());
            sleeps.proven += u64::from(is_proven);
            sleeps.like_timers += u64::from(!is_proven && is_like_timer(context, call));
            let site = context.run.site(call);
            let rank = (site.stack.is_some(), late.duration_ns());
            if sleeps.latest.as_ref().is_none_or(|own| rank > own.0) {
                sleeps.latest = Some((rank, site.clone()));
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let TimeUse { main, steps, .. } = &overall.time_use;
        let may_sleep = main.share(&[Part::Sleeping, Part::Host]) >= MIN_SLEEPING_SHARE
            && steps.as_ref().is_none_or(|steps| steps.mean_ns > MIN_LATE_NS);
        if may_sleep && self.sleeps.is_none() {
            self.sleeps = Some(Sleeps::default());
            return Conclusion::LookAgain;
        }
        Conclusion::of([
            self.sleeps.take().and_then(|own| sleeping(&overall.catalog, own)),
            spinning(overall),
        ])
    }
}

fn sleeping(catalog: &Catalog, sleeps: Sleeps) -> Option<Candidate> {
    let (_, site) = sleeps.latest.filter(|_| sleeps.count >= MIN_SLEEPS)?;
    let most = |count: u64| count * 4 >= sleeps.count * 3;
    let (weight, certainty, what) = match () {
        _ if most(sleeps.proven) => (Weight::BySaving, Certainty::Proven, "It sleeps until then."),
        _ if most(sleeps.like_timers) => {
            (Weight::BySaving, Certainty::Likely, "Its pauses look like a timer's.")
        }
        _ => (
            Weight::Doubtful,
            Certainty::Possible,
            "It may be computing meanwhile; `clscope explain` tells.",
        ),
    };
    let message = format!(
        "{} times the host learns late that its commands have ended, in {}: by {} on average, and {} in \
         all. {what}",
        units::count(sleeps.count),
        site.phrase(catalog),
        units::duration(sleeps.late_ns / sleeps.count as i64),
        units::duration(sleeps.late_ns),
    );
    let fix = "Unless the sleep sets a pace on purpose, wait in clWaitForEvents or clFinish. Where the \
               driver spins in those, sleep for less than the kernel takes, and then wait.";
    Some(Candidate::citing(
        move |_| Some(Description::new(weight, message.clone(), fix)?.with(certainty)),
        move |context| {
            let found = context.graph.step_nodes().filter_map(|node| oversleep(context, node));
            let late_ns: rustc_hash::FxHashMap<_, _> =
                found.map(|own| (own.call, own.late.duration_ns())).collect();
            Selection::changing(context.commands_in(&sleeps.ended), move |call, _| Cut {
                before_ns: late_ns.get(&call).map_or(0, |ns| ns - USUAL_LATENCY_NS),
                ..Cut::default()
            })
        },
    ))
}

/// Spinning wastes a core and not the run's time, so it is a note.
fn spinning(overall: &Overall) -> Option<Candidate> {
    let (catalog, span) = (&overall.catalog, overall.structure.looping.or(overall.working)?);
    let polling_ns = catalog.polling_ns(span);
    let share = polling_ns as f64 / span.duration_ns().max(1) as f64;
    let runs = catalog.threads.indexes().flat_map(|thread| catalog.polls_touching(thread, span));
    let uses_cores = overall.devices.entries().any(|(device, kernels)| {
        kernels.count > 0 && catalog.devices[device].info.kind == clscope_format::DeviceKind::Cpu
    });
    let message = format!(
        "The host spins on clGetEventInfo for {} ({} of the time in which it has work out), in {}. That \
         keeps a core busy{}.",
        units::duration(polling_ns),
        percent(share),
        units::counted(runs.fold(0, |count, own| count.saturating_add(own.count)), "poll"),
        if uses_cores {
            ", and slows kernels on the CPU if they need that core"
        } else {
            ", and does not lengthen the run"
        },
    );
    let fix = "Wait in clWaitForEvents, or set a callback with clSetEventCallback.";
    (share >= MIN_POLLING_SHARE).then(|| {
        Candidate::citing(
            move |_| {
                Some(
                    Description::new(Weight::AtLeastNote, message.clone(), fix)?
                        .with(Certainty::Proven),
                )
            },
            |context| {
                let run = context.run;
                let polls = run.calls.indexes().filter(|&call| run.site(call).role == Role::SawEnd);
                let commands: Marks = polls.flat_map(|call| run.awaited_commands(call)).collect();
                Selection::cutting(commands, |_| Cut::default())
            },
        )
    })
}
