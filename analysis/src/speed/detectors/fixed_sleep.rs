//! The host enqueues its work, sleeps for a fixed time that outlasts it, and goes on without asking.
//!
//! `slow_wait` has the sleeps that end in a poll or a wait. Here the next call is any, so only its
//! steady length tells a timer from a wait for a file or a lock. Without `--host`, code that always
//! takes a round number of milliseconds looks the same.

use super::slow_wait::is_whole_milliseconds;
use crate::base::sample::percentile;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, ThreadIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::graph::{Link, Node, Phase};
use crate::speed::cause::{Cause, Oversleep};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::{
    MIN_ALIKE_SLEEP_SHARE, MIN_LATE_NS, MIN_OVERSLEEPS, MIN_SLEEPING_SHARE, SLEEP_JITTER_SHARE,
    TIMER_SLACK_NS,
};
use crate::totals::time_use::Part;
use crate::trace::run::Role;

struct Sleep {
    oversleep: Oversleep,
    length_ns: i64,
    /// The thread's command that ended last.
    outlasted: CommandIndex,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    if model.overall.time_use.main.share(&[Part::Sleeping, Part::Host]) < MIN_SLEEPING_SHARE {
        return Vec::new();
    }
    let mut sleeps = sleeps(model);
    let Some(usual_ns) = percentile(sleeps.iter().map(|sleep| sleep.length_ns), 50) else {
        return Vec::new();
    };
    let is_watched = model.catalog.is_host_watched();
    let jitter_ns = TIMER_SLACK_NS.max((usual_ns as f64 * SLEEP_JITTER_SHARE) as i64);
    let all_count = sleeps.len();
    sleeps.retain(|&Sleep { length_ns, .. }| {
        let is_usual = (length_ns - usual_ns).abs() <= jitter_ns;
        let is_round = is_whole_milliseconds(length_ns);
        if is_watched { is_usual || is_round } else { is_usual && is_round }
    });
    if sleeps.len() < MIN_OVERSLEEPS
        || (sleeps.len() as f64) < all_count as f64 * MIN_ALIKE_SLEEP_SHARE
    {
        return Vec::new();
    }
    let commands = sleeps.iter().map(|sleep| sleep.outlasted).collect();
    let oversleeps = sleeps.into_iter().map(|sleep| sleep.oversleep).collect();
    let cause = Cause::FixedSleeps { oversleeps, usual_ns };
    let fix = Fix::new(FixKind::WaitForEvent, cause, commands).only_if(Condition::SleepSetsNoPace);
    if is_watched {
        return vec![fix];
    }
    vec![Fix { certainty: Certainty::Possible, standing: Standing::Doubtful, ..fix }]
}

fn sleeps(model: &Model) -> Vec<Sleep> {
    let graph = model.graph;
    let mut sleeps = Vec::new();
    let mut thread = None::<ThreadIndex>;
    let mut latest = None::<CommandIndex>;
    for node in graph.step_nodes() {
        let caller = model.run.site(graph.call(node)).thread;
        if thread.replace(caller) != Some(caller) {
            latest = None;
        }
        sleeps.extend(latest.and_then(|latest| sleep_before(model, node, latest)));
        let step = graph.step(node).filter(|step| step.phase() != Phase::Return);
        if let Some(command) = step.and_then(|step| step.command()) {
            latest = latest.into_iter().chain([command]).max_by_key(|&at| graph.end_ns(at));
        }
    }
    sleeps
}

fn sleep_before(model: &Model, node: Node, outlasted: CommandIndex) -> Option<Sleep> {
    let (run, graph) = (model.run, model.graph);
    let (call, pause) = (graph.call(node), model.pause_before(node)?);
    let (site, ended_ns) = (run.site(call), graph.end_ns(outlasted));
    let late = Span::new(ended_ns.max(pause.start_ns), pause.end_ns);
    if late.duration_ns() < MIN_LATE_NS {
        return None;
    }
    let may_sleep = match (run.catalog.sleeps(site.thread), site.role) {
        (_, Role::SawEnd | Role::Callback) | (Some(_), Role::Finish(_) | Role::Wait) => false,
        (Some(sleeps), _) => sleeps.overlap_ns(late) * 2 > late.duration_ns(),
        (None, _) => !run.catalog.is_host_watched(),
    };
    let is_for_command = graph.is_timed(outlasted)
        && !model.is_known_ended(outlasted, pause.start_ns)
        && (ended_ns > pause.start_ns || run.blocks(call));
    let is_woken = graph.edges(node).any(|edge| edge.link() == Link::Handoff);
    let oversleep = Oversleep { call, late_ns: late.duration_ns() };
    let length_ns = pause.duration_ns() - run.catalog.own_work(site.thread).overlap_ns(pause);
    (may_sleep && is_for_command && !is_woken && model.shared.looping.contains(pause.start_ns))
        .then_some(Sleep { oversleep, length_ns, outlasted })
}
