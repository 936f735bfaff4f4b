//! Finds the rank that works longest, and says what it does that the median rank does not.
//!
//! It is wrong where ranks have different roles, so only a rank that shares a kernel with the median
//! one counts. It misses a rank that is slow in its own host code while the others wait for it,
//! unless `--host` has shown them inside MPI.

use itertools::Itertools;

use super::median;
use super::rank::{self, KernelWork, Rank, Times};
use crate::base::units;
use crate::thresholds::{
    MIN_STRAGGLER_EXCESS_NS, STRAGGLER_CAUSE_FACTOR, STRAGGLER_DEVIATIONS, STRAGGLER_EXCESS_SHARE,
    STRAGGLER_SAMPLING_ERRORS, WAITING_RANK_SHARE,
};
use crate::totals::time_use::Part;

/// A time by which ranks are compared.
#[derive(Clone, Copy)]
struct Measure {
    of: fn(&Times) -> i64,
    words: &'static str,
    is_sampled: bool,
}

/// The surest first.
const MEASURES: [Measure; 3] = [
    Measure { of: Times::in_opencl_ns, words: "its OpenCL work takes", is_sampled: false },
    Measure { of: Times::total_ns, words: "it takes", is_sampled: false },
    Measure {
        of: Times::outside_mpi_ns,
        words: "its work outside MPI takes about",
        is_sampled: true,
    },
];

#[derive(Clone, Debug)]
pub struct Straggler {
    /// In [`super::Ranks::all`].
    pub position: usize,
    /// Over the median rank, in all of the loop.
    pub excess_ns: i64,
    /// The part of a step that holds most of the excess.
    pub part: Part,
    /// Printable sentences that name the rank and the cause.
    pub sentence: String,
    /// The positions of all ranks that stand out, its own among them.
    pub(super) peers: Vec<usize>,
}

impl Straggler {
    pub(super) fn among(all: &[Rank]) -> Option<Self> {
        let usual_steps = rank::usual_steps(all);
        let times = all.iter().map(|rank| rank.times(usual_steps)).collect_vec();
        MEASURES.into_iter().find_map(|measure| Self::by(measure, all, &times, usual_steps))
    }

    fn by(
        Measure { of: measure, words, is_sampled }: Measure,
        all: &[Rank],
        times: &[Times],
        usual_steps: Option<u64>,
    ) -> Option<Self> {
        let rising = (0..all.len()).sorted_by_key(|&at| measure(&times[at])).collect_vec();
        let middle = rising[(rising.len() - 1) / 2];
        let usual = &all[middle];
        let usual_times = &times[middle];
        let excess_ns = |at: usize| measure(&times[at]) - measure(usual_times);
        let deviation_ns = median((0..all.len()).map(|at| excess_ns(at).abs()));
        let least_ns = ((STRAGGLER_EXCESS_SHARE * usual_times.total_ns() as f64) as i64)
            .max(deviation_ns.saturating_mul(STRAGGLER_DEVIATIONS))
            .max(MIN_STRAGGLER_EXCESS_NS);
        let has_same_role = |rank: &Rank| {
            rank.kernels.is_empty() && usual.kernels.is_empty()
                || rank.kernels.keys().any(|name| usual.kernels.contains_key(name))
        };
        let is_sure = |at: usize| {
            let error_ns = all[at].mpi_error_ns.hypot(usual.mpi_error_ns);
            !is_sampled
                || all[at].in_mpi_ns.is_some()
                    && excess_ns(at) as f64 > STRAGGLER_SAMPLING_ERRORS * error_ns
        };
        let stands_out =
            |&at: &usize| excess_ns(at) > least_ns && is_sure(at) && has_same_role(&all[at]);
        let peers = rising.into_iter().filter(stands_out).collect_vec();
        let position = *peers.last()?;
        let rank = &all[position];
        let rank_times = &times[position];
        let more_ns = |&part: &Part| rank_times.part_ns(part) - usual_times.part_ns(part);
        let part = Part::all().max_by_key(more_ns)?;

        let steps = usual_steps.filter(|&count| rank.ran_like(count) && usual.ran_like(count));
        let each = |ns: i64| units::duration(ns / steps.unwrap_or(1) as i64);
        let mut sentence = format!(
            "Rank {} ({}, pid {}) is the straggler: {words} {}{}, and the median rank's {}. {}",
            rank.number,
            rank.host,
            rank.pid,
            each(measure(rank_times)),
            if steps.is_some() { " a step" } else { "" },
            each(measure(usual_times)),
            cause(part, rank, usual),
        );
        if let Some((rule, title)) =
            rank.warnings.iter().find(|warning| !usual.warnings.contains(warning))
        {
            sentence += &format!(" Unlike that rank, it has the warning {rule}: {title}.");
        }
        let is_beside = !rank.alive.clip(usual.alive).is_empty();
        let slower_ns = rank_times.total_ns() - usual_times.total_ns();
        if is_beside && (slower_ns as f64) < WAITING_RANK_SHARE * excess_ns(position) as f64 {
            sentence += " The others are no faster in all, so they probably wait for it.";
        }
        if peers.len() > 1 {
            let others = units::counted(peers.len() as u64 - 1, "other rank");
            sentence += &format!(" Behind too, by less: {others}.");
        }
        Some(Self { position, excess_ns: excess_ns(position), part, sentence, peers })
    }
}

/// `2.0 times`, where the first is clearly more.
fn factor(amount: u64, usual: u64) -> Option<String> {
    let factor = amount as f64 / usual as f64;
    (usual > 0 && factor > STRAGGLER_CAUSE_FACTOR).then(|| format!("{factor:.1} times"))
}

fn cause(part: Part, rank: &Rank, usual: &Rank) -> String {
    let why = match part {
        Part::Kernels => slower_kernel(rank, usual),
        Part::Transfers => Some(factor(rank.transfer_bytes, usual.transfer_bytes).map_or_else(
            || "it moves no more bytes, so look at its link and its host memory".into(),
            |factor| format!("it moves {factor} the bytes"),
        )),
        Part::Running | Part::Sleeping | Part::Host => {
            rank.host_place.as_ref().map(|place| format!("mostly {place}"))
        }
        _ => None,
    };
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    format!("The difference is {}{why}.", part.label())
}

fn slower_kernel(rank: &Rank, usual: &Rank) -> Option<String> {
    let usual_work = |name: &String| usual.kernels.get(name).copied().unwrap_or_default();
    let more_ns =
        |&(name, work): &(&String, &KernelWork)| work.total_ns - usual_work(name).total_ns;
    let (name, work) = rank.kernels.iter().max_by_key(more_ns)?;
    let other = usual_work(name);
    let longer = factor(work.total_ns as u64, other.total_ns as u64).unwrap_or("about".into());
    Some(if other.count == 0 {
        format!("it also runs {name}")
    } else if let Some(factor) = factor(work.count, other.count) {
        format!("it launches {name} {factor} as often; spread the work more evenly")
    } else if let Some(factor) = factor(work.work_items, other.work_items) {
        format!("it gives {name} {factor} the work-items; spread the work more evenly")
    } else if rank.device != usual.device {
        format!("{name} takes {longer} as long on its {} as on {}", rank.device, usual.device)
    } else {
        format!(
            "the same launches of {name} take {longer} as long, so its data is harder, or its \
             device is shared or throttled"
        )
    })
}
