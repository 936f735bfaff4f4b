//! How long the timed commands of a budgeted trace took, by what they did and when.
//!
//! Commands are alike if they do the same work on one device, on sizes within a factor of two. Their
//! times are summed in cells: a burst is one cell, or several if it is long. An untimed command takes
//! its length from the nearest cells on both sides, so a kernel that slows down over the run is
//! followed. The scatter between the cells gives the interval.

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::{CommandKind, Stretch};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::table::{CallIndex, DeviceIndex, OperationIndex, ProcessIndex};
use crate::trace::run::{Operation, Role, Run};

const CELL_NS: i64 = 50_000_000;
/// A mean rests on this many commands, where there are as many.
const ENOUGH_COMMANDS: f64 = 16.0;
/// A cell counts for at most this many, so that a long burst does not drown its neighbour.
const HEAVIEST_CELL: f64 = 64.0;
/// Timing a command changes its length a little, which no scatter shows.
const LEAST_MARGIN: f64 = 0.02;
/// For a length that rests on one command, or on commands of another size.
const ROUGH_MARGIN: f64 = 0.5;
/// An untimed command is placed inside its enqueue call if this share of its peers ran there.
const INSIDE_CALL_SHARE: f64 = 0.9;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Work {
    device: Option<DeviceIndex>,
    kind: CommandKind,
    kernel: Option<Arc<str>>,
    is_pinned: bool,
}

/// How closely sizes must agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Size {
    Exactly(u64, Option<[u64; 3]>),
    Class(u32),
    Any,
}

/// In work-items or bytes.
fn size_of(operation: &Operation) -> u64 {
    operation.launch.map(|launch| launch.work_items()).or(operation.bytes).unwrap_or(1).max(1)
}

/// From the closest likeness to the loosest.
fn likenesses(run: &Run, operation: &Operation) -> [(Work, Size); 3] {
    let work = Work {
        device: operation.device,
        kind: operation.kind,
        kernel: operation.launch.map(|launch| run.catalog.kernels[launch.kernel].name.clone()),
        is_pinned: operation.host.is_some_and(|host| host.pinned),
    };
    let size = size_of(operation);
    let local = operation.launch.and_then(|launch| launch.local);
    [Size::Exactly(size, local), Size::Class(size.ilog2()), Size::Any]
        .map(|size| (work.clone(), size))
}

/// Integers, so that the sums do not depend on the order in which blocks are merged.
#[derive(Clone, Copy, Default)]
struct Cell {
    count: u64,
    total_ns: u128,
    total_square_ns: u128,
    total_size: u128,
    /// Those that ran to their end inside the enqueue call.
    inside: u64,
    longest: Longest,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Longest {
    ns: u64,
    size: u64,
}

impl Cell {
    fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.total_ns += more.total_ns;
        self.total_square_ns = self.total_square_ns.saturating_add(more.total_square_ns);
        self.total_size += more.total_size;
        self.inside += more.inside;
        self.longest = self.longest.max(more.longest);
    }

    fn drop_longest(&mut self) {
        let ns = u128::from(self.longest.ns);
        self.count -= 1;
        self.total_ns -= ns;
        self.total_square_ns -= ns * ns;
        self.total_size -= u128::from(self.longest.size);
        self.inside = self.inside.min(self.count);
    }

    fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count as f64
    }
}

/// By the time at which each begins.
type Cells = BTreeMap<i64, Cell>;

#[derive(Default)]
pub(crate) struct Lengths {
    /// The commands of bursts, and the lone ones of quiet stretches, which measure less fairly.
    cells: FxHashMap<(Work, Size), [Cells; 2]>,
    /// When each process was last told that commands had ended.
    last_waits_ns: FxHashMap<ProcessIndex, i64>,
}

/// The timed commands that stand for one operation.
#[derive(Clone, Copy)]
pub(super) struct Peers<'a> {
    cells: &'a Cells,
    size: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub duration_ns: i64,
    pub runs_inside_call: bool,
    /// It holds for the commands that are enqueued before this.
    pub valid_until_ns: i64,
}

impl Lengths {
    pub fn of(run: &Run) -> Self {
        let mut lengths = Self::default();
        let mut by_operation = FxHashMap::<(OperationIndex, bool, i64), Cell>::default();
        for command in run.commands.iter() {
            let Some(ran) = command.measured_span() else { continue };
            let call = &run.calls[command.call];
            let operation = &run.operations[command.operation];
            let all = run.catalog.stretches(run.catalog.queues[operation.queue].process);
            let begun = all.partition_point(|(span, _)| span.start_ns <= call.begin_ns);
            let Some(&(span, stretch)) = all[..begun].last() else { continue };
            let cell_ns = call.begin_ns - (call.begin_ns - span.start_ns) % CELL_NS;
            let ns = ran.duration_ns().max(0) as u128;
            let key = (command.operation, stretch == Stretch::Quiet, cell_ns);
            by_operation.entry(key).or_default().add(&Cell {
                count: 1,
                total_ns: ns,
                total_square_ns: ns * ns,
                total_size: size_of(operation).into(),
                inside: (ran.end_ns <= call.end_ns && !operation.blocking).into(),
                longest: Longest { ns: ns as u64, size: size_of(operation) },
            });
        }
        for ((operation, is_lone, cell_ns), cell) in by_operation {
            for likeness in likenesses(run, &run.operations[operation]) {
                let cells = &mut lengths.cells.entry(likeness).or_default()[usize::from(is_lone)];
                cells.entry(cell_ns).or_default().add(&cell);
            }
        }
        let tells_of_end = |&call: &CallIndex| {
            run.blocks(call) || matches!(run.site(call).role, Role::SawEnd | Role::Callback)
        };
        if let Some(last) = run.calls.indexes().rev().find(tells_of_end) {
            let process = run.catalog.threads[run.site(last).thread].process;
            lengths.last_waits_ns.insert(process, run.calls[last].end_ns);
        }
        lengths
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (likeness, more) in other.cells {
            for (cells, more) in self.cells.entry(likeness).or_default().iter_mut().zip(more) {
                for (ns, cell) in more {
                    cells.entry(ns).or_default().add(&cell);
                }
            }
        }
        for (process, at_ns) in other.last_waits_ns {
            let last_ns = self.last_waits_ns.entry(process).or_default();
            *last_ns = at_ns.max(*last_ns);
        }
        self
    }

    /// The first command of a kind finds caches and the driver cold, and stands for no other.
    pub fn without_warm_up(mut self) -> Self {
        for both in self.cells.values_mut() {
            let firsts = both.iter_mut().filter_map(|cells| cells.iter_mut().next());
            if let Some((_, cell)) =
                firsts.min_by_key(|&(&ns, _)| ns).filter(|(_, cell)| cell.count > 1)
            {
                cell.drop_longest();
            }
        }
        self
    }

    pub(super) fn last_wait_ns(&self, process: ProcessIndex) -> i64 {
        self.last_waits_ns.get(&process).copied().unwrap_or(0)
    }

    /// The fairest commands to estimate from, and the half-width of a 95% interval around a total of
    /// such estimates, as a share of it. `None` where nothing like it was timed.
    pub(super) fn peers(&self, run: &Run, operation: &Operation) -> Option<(Peers<'_>, f32)> {
        let size = size_of(operation) as f64;
        let count = |cells: &Cells| cells.values().map(|cell| cell.count).sum::<u64>();
        let known = likenesses(run, operation).map(|likeness| self.cells.get(&likeness));
        let fairest = known.map(|both| {
            let [of_bursts, lone] = both?;
            let has_enough = count(of_bursts) >= count(lone).min(ENOUGH_COMMANDS as u64);
            Some(if has_enough { of_bursts } else { lone })
        });
        // Where sizes vary from command to command, the few of exactly this size say little.
        let class_count = fairest[1].map_or(0, count);
        let is_enough = |cells: &&Cells| count(cells) >= class_count.min(3);
        let close = fairest[0].filter(is_enough).or(fairest[1]);
        let cells = close.or(fairest[2])?;
        let margin = if close.is_some() { margin(cells) } else { ROUGH_MARGIN.max(margin(cells)) };
        Some((Peers { cells, size }, margin as f32))
    }
}

/// Commands in one burst are alike by chance of time, so the cells are the samples. A drift is
/// followed and so is no error: the scatter is taken from neighbours.
fn margin(cells: &Cells) -> f64 {
    let mut all = Cell::default();
    cells.values().for_each(|cell| all.add(cell));
    let mean_ns = all.mean_ns();
    let count = all.count as f64;
    if all.count < 2 || mean_ns == 0.0 {
        return ROUGH_MARGIN;
    }
    let within = (all.total_square_ns as f64 / count - mean_ns * mean_ns).max(0.0) / (count - 1.0);
    let means_ns = cells.values().map(Cell::mean_ns);
    let pairs = (means_ns.clone().count() - 1) as f64;
    let steps = means_ns.tuple_windows().map(|(a, b): (f64, f64)| (a - b).powi(2) / 2.0);
    let between = steps.sum::<f64>() / pairs.max(1.0) / (pairs + 1.0);
    // Close to Student's t, which widens the interval where there are few cells.
    let factor = 2.0 + 4.0 / pairs.max(1.0);
    let unknown_drift = if pairs == 0.0 { ROUGH_MARGIN / 5.0 } else { 0.0 };
    (factor * within.max(between).sqrt() / mean_ns).max(LEAST_MARGIN).max(unknown_drift)
}

impl Peers<'_> {
    /// For a command that was enqueued at this time.
    pub fn around(&self, time_ns: i64) -> Estimate {
        let mut before = self.cells.range(..=time_ns).rev();
        let mut after = self.cells.range(time_ns.saturating_add(1)..).peekable();
        let valid_until_ns = after.peek().map_or(i64::MAX, |&(&ns, _)| ns);
        let mut weight = 0.0;
        let mut ns = 0.0;
        let mut size = 0.0;
        let mut inside = 0.0;
        while weight < ENOUGH_COMMANDS {
            let nearest = [before.next(), after.next()];
            if nearest.iter().all(Option::is_none) {
                break;
            }
            for (_, cell) in nearest.into_iter().flatten() {
                let share = (HEAVIEST_CELL / cell.count as f64).min(1.0);
                weight += share * cell.count as f64;
                ns += share * cell.total_ns as f64;
                size += share * cell.total_size as f64;
                inside += share * cell.inside as f64;
            }
        }
        Estimate {
            duration_ns: (ns * self.size / size).round() as i64,
            runs_inside_call: inside > INSIDE_CALL_SHARE * weight,
            valid_until_ns,
        }
    }
}
