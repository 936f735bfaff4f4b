//! The passes over a trace that gather its report.

use std::sync::Arc;

use super::ranks::{self, Ranks};
use super::verdict::VerdictFacts;
use super::{Report, advice};
use crate::base::span::Span;
use crate::faults::{FaultSearch, LEAST_TOLD_NS};
use crate::findings::finding::Rule;
use crate::model::analysis::Analysis;
use crate::model::late_facts::RerunReason;
use crate::model::loops::{Steps, Structure};
use crate::model::windows::{Analysed, Pass};
use crate::speed::cause::{DUPLICATE_WORK, IMBALANCE};
use crate::speed::model::Shared;
use crate::speed::stretches;
use crate::speed::stretches::Stretch;
use crate::totals::RunningTotals;
use crate::totals::overall::Overall;
use crate::trace::load::Stages;
use crate::trace::{OpenError, Trace};

/// A range of up to so many calls is one window, of about 3 GiB. Its replays then read nothing again.
const MAX_LOADED_CALLS: u64 = 25_000_000;
/// The same for each rank of a job and for all together, which are to fit a small node.
const MAX_LOADED_CALLS_OF_JOB: u64 = 5_000_000;
/// How many calls a window of a longer range holds.
const WINDOW_CALLS: u64 = 500_000;
/// Calls that each name a new object share nothing, and take ten times the usual memory. A trace with
/// more objects than this is read in smaller windows, whatever its length.
const MAX_LOADED_OBJECTS: usize = 50_000;
const WINDOW_CALLS_AMONG_MANY_OBJECTS: u64 = 200_000;

/// Takes each window of a range, with the range's loop.
type Visitor<'a> = &'a mut dyn FnMut(&Analysis, Option<&Steps>);

fn window_calls(trace: &Trace, span: Span, max_loaded_calls: u64) -> u64 {
    if trace.catalog.object_count() > MAX_LOADED_OBJECTS {
        WINDOW_CALLS_AMONG_MANY_OBJECTS
    } else if trace.calls_in(span) > max_loaded_calls {
        WINDOW_CALLS
    } else {
        u64::MAX
    }
}

impl Report {
    /// How long the program stayed inside calls that never returned, past the end of the trace's time.
    pub fn standstill_ns(&self) -> Option<i64> {
        let stuck = self.catalog.stuck_calls.iter();
        let seen_ns = stuck.filter_map(|call| self.catalog.process_of(call.thread).last_seen_ns());
        Some(seen_ns.max()? - self.trace_duration_ns).filter(|&ns| ns >= LEAST_TOLD_NS)
    }

    /// `progress` hears the share that is done, from 0 to 1.
    pub fn of(trace: &Trace, span: Span, progress: &mut dyn FnMut(f64)) -> Result<Self, OpenError> {
        let is_job = !ranks::members(&trace.catalog).is_empty();
        let limit = if is_job { MAX_LOADED_CALLS_OF_JOB } else { MAX_LOADED_CALLS };
        Self::in_windows(trace, span, window_calls(trace, span, limit), progress)
    }

    /// For a trace of [`Trace::of_process`]. `visit` gets the very windows that the totals are of,
    /// with the times at which their commands were queued and submitted.
    pub fn of_rank(trace: &Trace, span: Span, visit: Option<Visitor>) -> Result<Self, OpenError> {
        let window_calls = window_calls(trace, span, MAX_LOADED_CALLS_OF_JOB);
        Ok(Self::of_all_together(trace, span, window_calls, &mut |_| (), visit)?.report)
    }

    /// Holds only about `window_calls` calls at a time, which changes nothing in the result.
    pub fn in_windows(
        trace: &Trace,
        span: Span,
        window_calls: u64,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Self, OpenError> {
        let ranks = Ranks::of(trace, span, &mut |share| progress(share / 2.0))?;
        let done = if ranks.is_some() { 0.5 } else { 0.0 };
        let mut progress = |share| progress(done + share * (1.0 - done));
        let mut report =
            Self::of_all_together(trace, span, window_calls, &mut progress, None)?.report;
        report.ranks = ranks;
        report.update_verdict();
        Ok(report)
    }

    /// For a viewer, which holds all of `span` in memory and wants the model too.
    pub(crate) fn with_model(trace: &Trace, span: Span) -> Result<Modelled, OpenError> {
        let mut modelled =
            Self::of_all_together(trace, span, u64::MAX, &mut |_| (), Some(&mut |_, _| ()))?;
        modelled.report.ranks = Ranks::of(trace, span, &mut |_| ())?;
        modelled.report.update_verdict();
        Ok(modelled)
    }

    fn of_all_together(
        trace: &Trace,
        span: Span,
        window_calls: u64,
        progress: &mut dyn FnMut(f64),
        mut visit: Option<Visitor>,
    ) -> Result<Modelled, OpenError> {
        // Nobody knows how many passes it will take, so each gets half of what is left.
        let mut left = 1.0;
        let mut progress = |done: f32| {
            progress(1.0 - left * (1.0 - f64::from(done) / 2.0));
            left /= if done < 1.0 { 1.0 } else { 2.0 };
            true
        };
        let keeps_model = visit.is_some();
        let (mut pass, first) =
            FirstPass::settled(trace, span, window_calls, keeps_model, &mut progress)?;
        let FirstPass { totals, mut overall, mut faults, mut only_window, stretches, .. } = first;
        let mut totals = totals.totals;
        overall.finish(&mut totals);
        let steps = overall.time_use.steps.as_ref();
        pass.searches_races = false;
        let mut has_open_rules = faults.end_pass(&overall, &totals);
        while has_open_rules || visit.is_some() {
            let mut visit = visit.take();
            let mut add = |analysis: &Analysis| {
                faults.add(analysis);
                if let Some(visit) = &mut visit {
                    visit(analysis, steps);
                }
            };
            match &only_window {
                Some(analysis) => add(analysis),
                None => pass.each_window_of_range(&mut progress, add)?,
            }
            has_open_rules = faults.end_pass(&overall, &totals);
        }
        let mut findings = faults.found;
        let shared = Shared::new(&overall, &totals);
        if !keeps_model && !stretches::is_modelled_whole(trace, span) {
            // Giving so many pages back takes a while, and need not hold up the rest.
            let unneeded = only_window.take();
            rayon::spawn(move || drop(unneeded));
        }
        match &only_window {
            Some(whole) if span == trace.span() && stretches::is_modelled_whole(trace, span) => {
                advice::add(&shared, &[(whole, 1.0)], &mut findings);
            }
            _ => {
                let loaded = stretches.map_or_else(|| stretches::load(trace, span), Ok)?;
                let loaded = loaded.iter().map(|stretch| (&stretch.analysis, stretch.weight));
                advice::add(&shared, &Vec::from_iter(loaded), &mut findings);
            }
        }
        let mut time_use = overall.time_use.clone();
        if let Some(scaling) = &mut time_use.scaling {
            let saved_share = |rule: Rule| {
                let of_rule = findings.iter().filter(|finding| finding.rule == rule.name);
                of_rule.filter_map(|finding| finding.saving_share).sum()
            };
            scaling.count_duplicates(saved_share(DUPLICATE_WORK));
            scaling.count_imbalance(saved_share(IMBALANCE));
        }
        let mut report = Self {
            catalog: trace.catalog.clone(),
            totals,
            time_use,
            verdict: String::new(),
            verdict_facts: VerdictFacts::default(),
            findings,
            losses: overall.losses.clone(),
            trace_duration_ns: trace.duration_ns,
            aligned_by_wall_clock: trace.aligned_by_wall_clock,
            budget: None,
            ranks: None,
            is_speed_estimated: !stretches::is_modelled_whole(trace, span),
            may_lack_races: faults.may_lack_races,
        };
        report.budget = trace.budget().map(|outcome| {
            outcome.at_cost(
                overall.own_cost.spent,
                span.duration_ns(),
                report.time_use.loop_slow_down(),
            )
        });
        debug_assert_eq!(report.broken_laws(), [""; 0]);
        report.update_verdict();
        Ok(Modelled { report, overall, only_window })
    }
}

/// A report, with what it was made from.
pub(crate) struct Modelled {
    pub report: Report,
    pub overall: Overall,
    /// `None` where the range was read in several windows, or nobody visited a long one.
    pub only_window: Option<Analysis>,
}

/// What the pass that makes the totals gathers.
struct FirstPass {
    totals: RunningTotals,
    overall: Overall,
    faults: FaultSearch,
    /// Whether the range is one window, which is then kept.
    keeps_window: bool,
    only_window: Option<Analysis>,
    /// Those for the advice on speed, where they are loaded already.
    stretches: Option<Vec<Stretch>>,
}

impl FirstPass {
    /// Reads a little around `span`, and all of the trace if the answer depends on more.
    fn settled<'a>(
        trace: &'a Trace,
        span: Span,
        window_calls: u64,
        has_stages: bool,
        progress: &mut dyn FnMut(f32) -> bool,
    ) -> Result<(Pass<'a>, Self), OpenError> {
        // The sums of a window depend on where the loop lies, so that is found first.
        let windows = trace.windows(span, window_calls);
        if windows == [trace.span()] {
            let first =
                Self::of_whole(trace, if has_stages { Stages::With } else { Stages::Without })?;
            progress(1.0);
            return Ok((Pass::in_windows(trace, windows), first));
        }
        let structure = (windows.len() > 1)
            .then(|| Structure::of_windows(trace, span, &windows, |done| _ = progress(done)));
        let structure = structure.transpose()?.map(Arc::new);
        let empty = || {
            let mut overall = Overall::new(&trace.catalog, span, trace.duration_ns);
            if let Some(structure) = &structure {
                overall.set_structure(structure.clone());
            }
            Self {
                totals: RunningTotals::new(&trace.catalog, span),
                overall,
                faults: FaultSearch::new(trace, span),
                keeps_window: structure.is_none(),
                only_window: None,
                stretches: None,
            }
        };
        let mut pass = Pass::new(trace, span, window_calls).with_surroundings(window_calls);
        loop {
            if has_stages {
                pass = pass.with_stages();
            }
            pass.searches_races = true;
            let first = pass.fold(RerunReason::Refinement, &mut *progress, empty, Self::add)?;
            let first = first.expect("nothing gives it up");
            if pass.reads_whole_trace()
                || !(pass.depends_on_whole_trace || first.totals.depends_on_whole_trace())
            {
                return Ok((pass, first));
            }
            pass = Pass::new(trace, span, window_calls)
                .within(trace.span(), window_calls.min(WINDOW_CALLS));
        }
    }

    /// Of a trace that is one window. Building its graph takes one core, so what needs no model is
    /// done on another meanwhile.
    fn of_whole(trace: &Trace, stages: Stages) -> Result<Self, OpenError> {
        let span = trace.span();
        let run = Arc::new(trace.load_run(span, stages)?);
        let mut totals = RunningTotals::new(&trace.catalog, span);
        let mut overall = Overall::new(&trace.catalog, span, trace.duration_ns);
        let mut faults = FaultSearch::new(trace, span);
        let mut stretches = None;
        let (unfinished, _) = rayon::join(
            || Analysed::before_races(run.clone()),
            || {
                rayon::join(|| overall.add_counts(&run), || totals.add_counts(&run));
                if !stretches::is_modelled_whole(trace, span) {
                    stretches = Some(stretches::load(trace, span));
                }
            },
        );
        // Races, faults and the critical path cannot be shared out, so they start first.
        let analysis = unfinished.search_races_beside(|analysis| {
            rayon::join(
                || rayon::join(|| faults.add_to_rules(analysis), || overall.add_modelled(analysis)),
                || totals.add_modelled(analysis),
            );
        });
        faults.add_races(&analysis);
        let only_window = Some(analysis);
        let stretches = stretches.transpose()?;
        Ok(Self { totals, overall, faults, keeps_window: true, only_window, stretches })
    }

    fn add(&mut self, analysis: Analysis) {
        rayon::join(
            || self.totals.add(&analysis),
            || rayon::join(|| self.overall.add(&analysis), || self.faults.add(&analysis)),
        );
        if self.keeps_window && analysis.is_in_range() {
            self.only_window = Some(analysis);
        }
    }
}
