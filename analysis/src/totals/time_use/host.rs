//! What the host did, and where in the program, while no device worked and it was in no call.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::split::{Part, TimeSplit};
use crate::base::span::{Span, SpanSet};
use crate::base::table::{StackIndex, ThreadIndex};
use crate::thresholds::{MIN_HOST_SAMPLES, MIN_PLACED_NS, MIN_RUNNING_SHARE};
use crate::trace::catalog::{Catalog, HostFunctions};
use crate::trace::run::{Role, Run, Site};

/// Only so many threads are asked: those with the most commands.
const MAX_THREADS: usize = 8;
/// How many plain calls are skipped to find one that says where the program is.
const MAX_PLAIN_CALLS: usize = 32;
const MAX_PLACES: usize = 3;

/// A function, or the code before a call, with its share of the host's time outside OpenCL.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPlace {
    /// Printable. `in decode (video.c:80)`, or `before clFinish (main.c:12)`.
    pub phrase: String,
    pub share: f64,
}

#[derive(Default)]
struct BeforeCall {
    total_ns: i64,
    by_stack: BTreeMap<StackIndex, i64>,
}

#[derive(Default)]
pub(super) struct HostTime {
    threads: Vec<ThreadIndex>,
    /// By the function of the next call.
    before_calls: BTreeMap<Arc<str>, BeforeCall>,
    functions: HostFunctions,
    total_ns: i64,
    running_ns: i64,
}

impl HostTime {
    pub fn new(catalog: &Catalog) -> Self {
        let busiest = catalog.threads.entries().k_largest_by_key(MAX_THREADS, |(index, thread)| {
            (thread.commands, std::cmp::Reverse(*index))
        });
        Self { threads: busiest.map(|(index, _)| index).collect(), ..Self::default() }
    }

    pub fn add(&mut self, run: &Run, spans: &SpanSet, split: &mut TimeSplit) {
        self.add_states(&run.catalog, spans, split);
        let calls = self.threads.iter().map(|&thread| run.calls_of(thread)).collect_vec();
        for &span in spans.spans() {
            self.total_ns += span.duration_ns();
            let is_cut = span.start_ns == run.span.start_ns || span.end_ns == run.span.end_ns;
            if (is_cut || span.duration_ns() >= MIN_PLACED_NS)
                && let Some(site) = next_site(run, &calls, span)
            {
                let before = self.before_calls.entry(site.function.clone()).or_default();
                before.total_ns += span.duration_ns();
                if let Some(stack) = site.stack {
                    *before.by_stack.entry(stack).or_default() += span.duration_ns();
                }
            }
        }
    }

    /// Takes the time in which the program waited for one of its threads to set a user event.
    pub fn add_held(&mut self, held_ns: i64, split: &mut TimeSplit) {
        if held_ns > 0 {
            split[Part::Host] += held_ns;
            self.total_ns += held_ns;
            self.before_calls.entry("clSetUserEventStatus".into()).or_default().total_ns += held_ns;
        }
    }

    /// The host runs if any thread does, and sleeps if all that `--host` watched then do.
    fn add_states(&mut self, catalog: &Catalog, spans: &SpanSet, split: &mut TimeSplit) {
        let mut watched = Vec::new();
        let mut awake = Vec::new();
        for thread in catalog.threads.indexes() {
            let Some((life, sleeps)) = catalog.watched_span(thread).zip(catalog.sleeps(thread))
            else {
                continue;
            };
            for span in spans.within(life) {
                self.functions.add(catalog, thread, span);
                awake.extend(sleeps.gaps(span));
                watched.push(span);
            }
        }
        let watched_ns = SpanSet::union_of(watched).total_ns();
        let awake_ns = SpanSet::union_of(awake).total_ns();
        split[Part::Running] += awake_ns;
        split[Part::Sleeping] += watched_ns - awake_ns;
        split[Part::Host] += spans.total_ns() - watched_ns;
        self.running_ns += awake_ns;
    }

    /// The largest first. Sampled functions, where the host mostly ran; else the calls that ended
    /// its pauses.
    pub fn places(&self, catalog: &Catalog) -> Vec<HostPlace> {
        let running = self.running_ns as f64 / self.total_ns.max(1) as f64;
        if running > MIN_RUNNING_SHARE && self.functions.sample_count() >= MIN_HOST_SAMPLES {
            let largest = self.functions.ranked(catalog).into_iter().take(MAX_PLACES);
            let place = |(site, share): (_, f64)| HostPlace {
                phrase: format!("in {site}"),
                share: share * running,
            };
            return largest.map(place).collect();
        }
        let largest =
            self.before_calls.iter().k_largest_by_key(MAX_PLACES, |(_, before)| before.total_ns);
        let place = |(function, before): (&Arc<str>, &BeforeCall)| {
            let stack = before.by_stack.iter().max_by_key(|(_, ns)| **ns).map(|(&stack, _)| stack);
            HostPlace {
                phrase: format!("before {}", catalog.call_phrase(function, stack)),
                share: before.total_ns as f64 / self.total_ns.max(1) as f64,
            }
        };
        largest.map(place).collect()
    }
}

/// The places of several phases as those of their union.
pub(super) fn combined<'a>(
    phases: impl Iterator<Item = (&'a Vec<HostPlace>, &'a TimeSplit)>,
) -> Vec<HostPlace> {
    let mut places_ns = BTreeMap::<&str, f64>::new();
    let mut total_ns = 0.0;
    for (places, split) in phases {
        let host_ns = split.sum_ns(&[Part::Running, Part::Sleeping, Part::Host]) as f64;
        total_ns += host_ns;
        for place in places {
            *places_ns.entry(&place.phrase).or_default() += place.share * host_ns;
        }
    }
    let largest = places_ns.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).take(MAX_PLACES);
    let place = |(phrase, ns): (&str, f64)| HostPlace {
        phrase: phrase.into(),
        share: ns / f64::max(total_ns, 1.0),
    };
    largest.map(place).collect()
}

/// The call with which a thread next takes up its work with OpenCL.
fn next_site<'a>(run: &'a Run, threads: &[std::ops::Range<usize>], span: Span) -> Option<&'a Site> {
    let later = threads.iter().map(|positions| {
        let calls = &(*run.calls)[positions.clone()];
        &calls[calls.partition_point(|call| call.end_ns < span.end_ns)..]
    });
    let later = later.filter(|calls| !calls.is_empty()).min_by_key(|calls| calls[0].begin_ns)?;
    let mut sites = later.iter().take(MAX_PLAIN_CALLS).map(|call| &run.sites[call.site]);
    sites.find(|site| site.role != Role::Plain).or(Some(&run.sites[later[0].site]))
}
