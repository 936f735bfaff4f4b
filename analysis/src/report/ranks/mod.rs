//! The processes of a parallel job: which are alike, and which one holds the others back.
//!
//! Each rank is analysed as a trace of its own, one after the other, and only a few sums are kept of
//! it. The trace has no MPI messages. Ranks that wait for each other all have the same step time, so
//! the straggler is the one that works longest in a step, and not the one whose step is longest.

mod rank;
mod straggler;

use std::collections::BTreeMap;

use itertools::Itertools;

pub use self::rank::Rank;
pub use self::straggler::Straggler;
use crate::base::sample::percentile;
use crate::base::span::Span;
use crate::base::table::{ProcessIndex, Table};
use crate::report::Report;
use crate::thresholds::{LIKE_RANK_SHARE, MIN_CONCURRENT_RANK_SHARE, MIN_UNNUMBERED_RANKS};
use crate::trace::catalog::Catalog;
use crate::trace::{OpenError, Trace};

/// A list of ranks names so many runs of consecutive numbers.
const MAX_NAMED_RUNS: usize = 3;

#[derive(Clone, Debug)]
pub struct Ranks {
    /// By number.
    pub all: Vec<Rank>,
    /// The straggler's first, and then by falling size.
    pub groups: Vec<RankGroup>,
    pub straggler: Option<Straggler>,
}

/// Ranks that run the same kernels on the same kind of device, in about the same time.
#[derive(Clone, Debug)]
pub struct RankGroup {
    /// Positions in [`Ranks::all`], rising.
    pub members: Vec<usize>,
    /// The position of the member in the middle, which stands for them.
    pub typical: usize,
}

/// The processes that make up a job; none where the trace holds no job.
pub(super) fn members(catalog: &Catalog) -> Vec<ProcessIndex> {
    let working = catalog.threads.iter().filter(|thread| thread.commands > 0);
    let working = working.map(|thread| thread.process).dedup().collect_vec();
    if working.len() < 2 {
        return Vec::new();
    }
    let lives = lives(catalog);
    let most_at_once = |processes: &[ProcessIndex]| {
        most_at_once(processes.iter().filter_map(|&process| lives[process]))
    };
    let numbers = working.iter().filter_map(|&process| catalog.rank(process));
    // The clocks of two hosts may be far apart.
    let hosts = working.iter().map(|&process| &catalog.processes[process].info.host);
    let is_launched =
        numbers.unique().count() > 1 && (most_at_once(&working) > 1 || hosts.unique().count() > 1);
    let programs =
        working.iter().copied().into_group_map_by(|&process| catalog.process_label(process));
    let has_crowd = programs.values().any(|processes| {
        processes.len() >= MIN_UNNUMBERED_RANKS
            && most_at_once(processes) as f64 >= MIN_CONCURRENT_RANK_SHARE * processes.len() as f64
    });
    if is_launched || has_crowd { working } else { Vec::new() }
}

/// From each process's first call to the last time that it is known to have run.
fn lives(catalog: &Catalog) -> Table<ProcessIndex, Option<Span>> {
    let mut lives =
        catalog.processes.map(|process| process.last_seen_ns().map(|ns| Span::new(ns, ns)));
    for thread in catalog.threads.iter() {
        let life = &mut lives[thread.process];
        *life = life.iter().copied().chain(thread.active).reduce(Span::hull);
    }
    lives
}

fn most_at_once(spans: impl Iterator<Item = Span>) -> usize {
    let changes = spans.flat_map(|span| [(span.start_ns, 1), (span.end_ns, -1)]).sorted();
    let mut alive = 0;
    let mut most = 0;
    for (_, change) in changes {
        alive += change;
        most = alive.max(most);
    }
    most as usize
}

/// The launcher's numbers, or else those that end the files' names, or else places in the trace.
fn numbers(trace: &Trace, processes: &[ProcessIndex]) -> Vec<u32> {
    let in_name = |process| {
        let name = trace.path_of(process).file_stem()?.to_str()?;
        name.split(|c: char| !c.is_ascii_digit()).rfind(|part| !part.is_empty())?.parse().ok()
    };
    let distinct = |number: &dyn Fn(ProcessIndex) -> Option<u32>| {
        let all: Vec<_> =
            processes.iter().map(|&process| number(process)).collect::<Option<_>>()?;
        all.iter().all_unique().then_some(all)
    };
    distinct(&|process| trace.catalog.rank(process))
        .or_else(|| distinct(&in_name))
        .unwrap_or_else(|| (0..processes.len() as u32).collect())
}

/// The lower of two in the middle, so that half of the ranks can be slow and still stand out.
fn median(values: impl Iterator<Item = i64>) -> i64 {
    percentile(values, 50).unwrap_or(0)
}

impl Ranks {
    pub(super) fn of(
        trace: &Trace,
        span: Span,
        progress: &mut dyn FnMut(f64),
    ) -> Result<Option<Self>, OpenError> {
        let processes = members(&trace.catalog);
        let mut all = Vec::new();
        for (done, (&process, number)) in
            processes.iter().zip(numbers(trace, &processes)).enumerate()
        {
            let (alone, span) = trace.of_process(process, span)?;
            let report = Report::of_rank(&alone, span, None)?;
            if report.totals.commands > 0 {
                all.push(Rank::new(number, process, &report));
            }
            progress((done + 1) as f64 / processes.len() as f64);
        }
        all.sort_by_key(|rank| rank.number);
        if all.len() < 2 {
            return Ok(None);
        }
        let straggler = Straggler::among(&all);
        Ok(Some(Self { groups: groups(&all, straggler.as_ref()), all, straggler }))
    }

    /// `0-16, 18-63`, or `1, 3, 5 and 29 more`.
    pub fn list(&self, group: &RankGroup) -> String {
        let numbers = group.members.iter().map(|&at| self.all[at].number).collect_vec();
        let mut runs = numbers.chunk_by(|&one, &next| one + 1 == next);
        let named = runs.by_ref().take(MAX_NAMED_RUNS).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run.iter().join(""),
        });
        let named = named.collect_vec().join(", ");
        match runs.map(<[_]>::len).sum() {
            0_usize => named,
            more => format!("{named} and {more} more"),
        }
    }
}

fn groups(all: &[Rank], straggler: Option<&Straggler>) -> Vec<RankGroup> {
    let usual_steps = rank::usual_steps(all);
    let times = all.iter().map(|rank| rank.times(usual_steps)).collect_vec();
    let is_behind = |at: usize| straggler.is_some_and(|straggler| straggler.peers.contains(&at));
    let mut kinds = BTreeMap::<_, Vec<Vec<usize>>>::new();
    for at in (0..all.len()).sorted_by_key(|&at| times[at].in_opencl_ns()) {
        let kernels = all[at].kernels.keys().collect_vec();
        let kind = kinds.entry((is_behind(at), &all[at].device, kernels)).or_default();
        let is_like = |members: &&mut Vec<usize>| {
            let first = &times[members[0]];
            let new = &times[at];
            let limit_ns = (LIKE_RANK_SHARE * new.total_ns().max(first.total_ns()) as f64) as i64;
            new.in_opencl_ns() - first.in_opencl_ns() <= limit_ns
                && (new.total_ns() - first.total_ns()).abs() <= limit_ns
        };
        match kind.iter_mut().find(is_like) {
            Some(members) => members.push(at),
            None => kind.push(vec![at]),
        }
    }
    let groups = kinds.into_values().flatten().map(|members| RankGroup {
        typical: members[members.len() / 2],
        members: members.into_iter().sorted().collect(),
    });
    let order = |group: &RankGroup| {
        let has_straggler =
            straggler.is_some_and(|straggler| group.members.contains(&straggler.position));
        (!has_straggler, std::cmp::Reverse(group.members.len()), group.members[0])
    };
    groups.sorted_by_cached_key(order).collect()
}
