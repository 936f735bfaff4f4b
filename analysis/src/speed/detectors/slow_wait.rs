//! The host sleeps on past the end of its commands, or burns a core on asking whether they have ended.
//!
//! A sleep that ends before the work does is healthy: people do that because some drivers spin. This
//! is wrong where the sleep sets the pace on purpose, as for a frame rate; and, without `--host`,
//! where the host computes for a round number of milliseconds between its polls.

use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CallIndex, TableIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::graph::{Link, Node};
use crate::model::waits::Wait;
use crate::speed::cause::{Cause, Oversleep};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{
    MIN_ALIKE_SLEEP_SHARE, MIN_LATE_NS, MIN_OVERSLEEPS, MIN_POLLING_SHARE, MIN_SLEEPING_SHARE,
    TIMER_SLACK_NS,
};
use crate::totals::time_use::{Part, TimeUse};
use crate::trace::run::{Role, Run};

const MILLISECOND_NS: i64 = 1_000_000;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    sleeping(model).into_iter().chain(spinning(model)).collect()
}

fn sleeping(model: &Model) -> Option<Fix> {
    let run = model.run;
    let TimeUse { main, steps, .. } = &model.overall.time_use;
    if main.share(&[Part::Sleeping, Part::Host]) < MIN_SLEEPING_SHARE
        || steps.as_ref().is_some_and(|steps| steps.mean_ns <= MIN_LATE_NS)
    {
        return None;
    }
    let mut oversleeps = Vec::new();
    let mut ended = Marks::default();
    for wait in &model.waits.all {
        if let Some(late_ns) = late_ns(model, wait) {
            oversleeps.push(Oversleep { call: wait.call, late_ns });
            ended.add(wait.last);
        }
    }
    if oversleeps.len() < MIN_OVERSLEEPS {
        return None;
    }
    let holds_for_most = |holds: &dyn Fn(CallIndex) -> bool| {
        let count = oversleeps.iter().filter(|oversleep| holds(oversleep.call)).count();
        count as f64 >= oversleeps.len() as f64 * MIN_ALIKE_SLEEP_SHARE
    };
    let is_watched = |call| run.catalog.sleeps(run.site(call).thread).is_some();
    let (certainty, standing) = if holds_for_most(&is_watched) {
        (Certainty::Proven, Standing::BySaving)
    } else if holds_for_most(&|call| is_watched(call) || follows_timer(run, call)) {
        (Certainty::Likely, Standing::BySaving)
    } else {
        (Certainty::Possible, Standing::Doubtful)
    };
    let fix = Fix::new(FixKind::WaitForEvent, Cause::Oversleeps(oversleeps), ended);
    Some(Fix { certainty, standing, ..fix.only_if(Condition::SleepSetsNoPace) })
}

/// How long the thread may have slept between the end of its commands and the call that learned of it.
fn late_ns(model: &Model, wait: &Wait) -> Option<i64> {
    let (run, graph) = (model.run, model.graph);
    let (site, begin_ns) = (run.site(wait.call), run.calls[wait.call].begin_ns);
    let entry = match site.role {
        Role::SawEnd => wait.node,
        Role::Finish(_) | Role::Wait => Node::new(wait.node.position() - 1),
        _ => return None,
    };
    let previous = graph.edges(entry).find(|edge| edge.link() == Link::Program)?.from();
    let (ended_ns, previous_ns) = (graph.end_ns(wait.last), graph.end_ns(previous));
    let late = Span::new(ended_ns.max(previous_ns), begin_ns);
    // After another wait, the thread sleeps for reasons of its own.
    let follows_wait =
        run.blocks(graph.call(previous)) || run.site(graph.call(previous)).role == Role::SawEnd;
    if late.duration_ns() < MIN_LATE_NS
        || !graph.is_timed(wait.last)
        || (follows_wait && ended_ns <= previous_ns)
        || !model.shared.looping.contains(begin_ns)
    {
        return None;
    }
    let may_sleep = match run.catalog.sleeps(site.thread) {
        Some(sleeps) => sleeps.overlap_ns(late) * 2 > late.duration_ns(),
        None => site.role == Role::SawEnd,
    };
    may_sleep.then_some(late.duration_ns())
}

/// Whether a poll follows another after a pause, or follows a pause of whole milliseconds.
fn follows_timer(run: &Run, call: CallIndex) -> bool {
    let Some(before) = call.0.checked_sub(1).map(CallIndex) else { return false };
    let pause_ns = run.calls[call].begin_ns - run.calls[before].end_ns;
    is_whole_milliseconds(pause_ns)
        || (pause_ns >= MIN_LATE_NS && run.site(before).function == run.site(call).function)
}

/// Whether a timer that was set in milliseconds would make such a pause.
pub(super) fn is_whole_milliseconds(pause_ns: i64) -> bool {
    pause_ns >= MILLISECOND_NS && pause_ns % MILLISECOND_NS < TIMER_SLACK_NS
}

/// Spinning wastes a core and not the run's time, so it is a note.
fn spinning(model: &Model) -> Option<Fix> {
    let span = model.overall.structure.looping.or(model.overall.working)?;
    let polling_ns = model.catalog.polling_ns(span);
    if (polling_ns as f64) < span.duration_ns().max(1) as f64 * MIN_POLLING_SHARE {
        return None;
    }
    let polls =
        model.waits.all.iter().filter(|wait| model.run.site(wait.call).role == Role::SawEnd);
    let commands = polls.map(|wait| wait.last).collect();
    Some(Fix {
        certainty: Certainty::Proven,
        standing: Standing::AtLeastNote,
        ..Fix::new(FixKind::WaitForEvent, Cause::Spinning { span, polling_ns }, commands)
    })
}
