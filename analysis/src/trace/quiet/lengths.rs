//! How long the timed commands of a trace took, by what they did and when.
//!
//! The times of like commands are summed in cells: a burst is one cell, or several if it is long. An untimed
//! command takes its length from a line between the nearest cells on both sides, so a kernel that slows down
//! over the run is followed. The scatter between the cells gives the interval.

use std::collections::BTreeMap;

use clscope_format::{self as format, Stretch};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::likeness::{Size, Work, size_of};
use crate::base::table::{CommandIndex, OperationIndex};
use crate::thresholds::{DRIFT_MARGIN, ROUGH_MARGIN};
use crate::trace::run::{Operation, Run};

/// A cell spans at least so many of a thread's commands, and there are at most so many to the run's length.
const CELL_COMMANDS: usize = 128;
const MAX_CELLS: i64 = 2048;
/// Each end of the line rests on this many commands, where there are as many.
const ENOUGH_COMMANDS: u64 = 32;
/// With this many commands in bursts, the less fair ones are not needed.
const ENOUGH_FAIR_COMMANDS: u64 = 16;
/// An untimed command is placed inside its enqueue call if this share of its peers ran there.
const INSIDE_CALL_SHARE: f64 = 0.9;
/// How finely sizes are told apart, to see how the length grows with them.
const STEPS_PER_DOUBLING: f64 = 4.0;

/// Integers, so that the sums do not depend on the order in which blocks are merged.
#[derive(Clone, Copy, Default)]
struct Cell {
    count: u64,
    total_ns: u128,
    total_square_ns: u128,
    total_size: u128,
    /// The sum of the times at which they were enqueued.
    total_at_ns: i128,
    /// Those that ran to their end inside the enqueue call.
    inside: u64,
    longest: Longest,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Longest {
    ns: u64,
    size: u64,
    at_ns: i64,
}

impl Cell {
    fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.total_ns += more.total_ns;
        self.total_square_ns = self.total_square_ns.saturating_add(more.total_square_ns);
        self.total_size += more.total_size;
        self.total_at_ns += more.total_at_ns;
        self.inside += more.inside;
        self.longest = self.longest.max(more.longest);
    }

    /// The sum of the first cells, up to `count` commands or a little more.
    fn sum<'a>(cells: impl Iterator<Item = &'a Self>, count: u64) -> Self {
        let mut sum = Self::default();
        for cell in cells {
            sum.add(cell);
            if sum.count >= count {
                break;
            }
        }
        sum
    }

    fn drop_longest(&mut self) {
        let ns = u128::from(self.longest.ns);
        self.count -= 1;
        self.total_ns -= ns;
        self.total_square_ns -= ns * ns;
        self.total_size -= u128::from(self.longest.size);
        self.total_at_ns -= i128::from(self.longest.at_ns);
        self.inside = self.inside.min(self.count);
    }

    fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count as f64
    }

    fn mean_size(&self) -> f64 {
        self.total_size as f64 / self.count as f64
    }

    /// The standard deviation of the lengths, as a share of their mean.
    fn scatter(&self) -> f64 {
        let variance = self.total_square_ns as f64 / self.count as f64 - self.mean_ns().powi(2);
        variance.max(0.0).sqrt() / self.mean_ns().max(1.0)
    }
}

/// By the time at which each begins.
type Cells = BTreeMap<i64, Cell>;

fn add_cells<Key: Ord>(cells: &mut BTreeMap<Key, Cell>, more: BTreeMap<Key, Cell>) {
    for (key, cell) in more {
        cells.entry(key).or_default().add(&cell);
    }
}

/// The timed commands of one work and size.
#[derive(Default)]
struct Timed {
    /// Those inside bursts.
    fair: Cells,
    /// Those that follow untimed ones, and find the driver's timing code cold.
    lone: Cells,
}

impl Timed {
    fn fairest(&self) -> &Cells {
        let count = |cells: &Cells| Cell::sum(cells.values(), ENOUGH_FAIR_COMMANDS).count;
        let has_enough = count(&self.fair) >= count(&self.lone).min(ENOUGH_FAIR_COMMANDS);
        if has_enough { &self.fair } else { &self.lone }
    }
}

#[derive(Default)]
struct OfWork {
    timed: FxHashMap<Size, Timed>,
    /// By the logarithm of the size, in [`STEPS_PER_DOUBLING`].
    by_size: BTreeMap<u32, Cell>,
}

#[derive(Default)]
pub(super) struct Lengths(FxHashMap<Work, OfWork>);

/// The timed commands that stand for one operation.
#[derive(Clone, Copy)]
pub(super) struct Peers<'a> {
    cells: &'a Cells,
    size: f64,
    /// The length grows with this power of the size.
    exponent: f64,
    /// Half the width of a 95% interval around their mean, as a share of it.
    margin: f64,
}

/// The lengths of the commands that are enqueued between two cells.
#[derive(Clone, Copy)]
pub(super) struct Line {
    from: Point,
    to: Point,
    /// Half the width of a 95% interval around a sum of such lengths, as a share of it.
    pub margin: f64,
    /// How much one length differs from the next: the standard deviation, as a share of the mean.
    pub scatter: f64,
    pub runs_inside_call: bool,
    pub valid_until_ns: i64,
}

#[derive(Clone, Copy)]
struct Point {
    at_ns: f64,
    length_ns: f64,
}

/// Tells which of a block's timed commands are lone. `None` for one that stands for no untimed command.
struct Fairness<'a> {
    run: &'a Run,
    /// Under `--sample`, by the number of each work: whether its last command was skipped, once one has been.
    skipped_last: Vec<Option<bool>>,
}

impl Fairness<'_> {
    fn is_lone(&mut self, command: CommandIndex, work: usize) -> Option<bool> {
        let (run, operation) = (self.run, self.run.operation(command));
        if operation.is_left_untimed() {
            self.skipped_last[work] = Some(true);
            return None;
        }
        let ran = run.commands[command].measured_span()?;
        let process = run.process_of(command);
        if run.catalog.processes[process].has_budget() {
            let stretch = run.catalog.stretch_at(process, run.call_of(command).begin_ns);
            return Some(stretch == Some(Stretch::Quiet));
        }
        let skipped_last = self.skipped_last[work];
        self.skipped_last[work] = skipped_last.map(|_| false);
        // Sampling times every long launch.
        let is_short = ran.duration_ns() < format::Command::ALWAYS_TIMED_NS as i64;
        is_short.then_some(skipped_last != Some(false))
    }
}

impl Lengths {
    /// `run` is one block.
    pub fn of(run: &Run) -> Self {
        let mut works = FxHashMap::default();
        let numbers = run.operations.map(|operation| {
            let next = works.len();
            *works.entry(Work::of(run, operation)).or_insert(next)
        });
        let mut fairness = Fairness { run, skipped_last: vec![None; works.len()] };
        let mut by_operation = FxHashMap::<(OperationIndex, bool, i64), Cell>::default();
        let mut cell_start = None::<(usize, i64)>;
        let mut untimed_in_row = 0;
        for (position, (index, command)) in run.commands.entries().enumerate() {
            let Some(is_lone) = fairness.is_lone(index, numbers[command.operation]) else {
                untimed_in_row += 1;
                continue;
            };
            let (call, operation) = (&run.calls[command.call], &run.operations[command.operation]);
            let follows_pause = std::mem::take(&mut untimed_in_row) >= CELL_COMMANDS;
            cell_start.take_if(|&mut (first, start_ns)| {
                position - first >= CELL_COMMANDS
                    && (follows_pause
                        || call.begin_ns - start_ns >= run.trace_duration_ns / MAX_CELLS)
            });
            let (_, cell_ns) = *cell_start.get_or_insert((position, call.begin_ns));
            let ns = command.known_duration_ns().max(0) as u64;
            let size = size_of(operation);
            by_operation.entry((command.operation, is_lone, cell_ns)).or_default().add(&Cell {
                count: 1,
                total_ns: ns.into(),
                total_square_ns: u128::from(ns).pow(2),
                total_size: size.into(),
                total_at_ns: call.begin_ns.into(),
                inside: (command.end_ns <= call.end_ns && !operation.blocking).into(),
                longest: Longest { ns, size, at_ns: call.begin_ns },
            });
        }
        let mut lengths = Self::default();
        for ((operation, is_lone, cell_ns), cell) in by_operation {
            let operation = &run.operations[operation];
            let of_work = lengths.0.entry(Work::of(run, operation)).or_default();
            let step = (size_of(operation) as f64).log2() * STEPS_PER_DOUBLING;
            of_work.by_size.entry(step as u32).or_default().add(&cell);
            for size in [Size::exact(operation), Size::class(operation)] {
                let timed = of_work.timed.entry(size).or_default();
                let cells = if is_lone { &mut timed.lone } else { &mut timed.fair };
                cells.entry(cell_ns).or_default().add(&cell);
            }
        }
        lengths
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (work, more) in other.0 {
            let of_work = self.0.entry(work).or_default();
            add_cells(&mut of_work.by_size, more.by_size);
            for (size, more) in more.timed {
                let timed = of_work.timed.entry(size).or_default();
                add_cells(&mut timed.fair, more.fair);
                add_cells(&mut timed.lone, more.lone);
            }
        }
        self
    }

    /// The first command of a kind finds caches and the driver cold, and stands for no other.
    pub fn drop_warm_up(&mut self) {
        for Timed { fair, lone } in self.0.values_mut().flat_map(|work| work.timed.values_mut()) {
            let firsts = [fair, lone].into_iter().filter_map(|cells| cells.iter_mut().next());
            if let Some((_, cell)) = firsts.min_by_key(|&(&ns, _)| ns)
                && cell.count > 1
            {
                cell.drop_longest();
            }
        }
    }

    /// The fairest commands to estimate from. `None` where nothing like it was timed.
    pub fn peers(&self, run: &Run, operation: &Operation) -> Option<Peers<'_>> {
        let of_work = self.0.get(&Work::of(run, operation))?;
        let cells_of = |size| of_work.timed.get(&size).map(Timed::fairest);
        let count = |cells: &Cells| Cell::sum(cells.values(), ENOUGH_FAIR_COMMANDS).count;
        let of_class = cells_of(Size::class(operation));
        // Where sizes vary from command to command, the few of exactly this size say little.
        let least_count = of_class.map_or(0, count).min(3);
        let exact = cells_of(Size::exact(operation)).filter(|cells| count(cells) >= least_count);
        let close = exact.or(of_class);
        let size = size_of(operation);
        let cells = close.or_else(|| {
            let classes = (0..u64::BITS).sorted_by_key(|class| class.abs_diff(size.ilog2()));
            classes.map(Size::Class).find_map(cells_of)
        })?;
        let least_margin = if close.is_some() { 0.0 } else { ROUGH_MARGIN };
        Some(Peers {
            cells,
            size: size as f64,
            exponent: if exact.is_some() { 0.0 } else { exponent(&of_work.by_size, size as f64) },
            margin: margin(cells).max(least_margin),
        })
    }
}

/// The slope of the length over the size, both in logarithms, fitted to the sizes near this one. A kernel
/// that leaves the device part empty takes no longer with more work-items. With nothing to go by, it is 1.
fn exponent(by_size: &BTreeMap<u32, Cell>, size: f64) -> f64 {
    /// As much as two commands whose sizes differ by a quarter.
    const WEIGHT_OF_DEFAULT: f64 = 0.025;
    let mut weights = 0.0;
    let [mut x_sum, mut y_sum, mut xx_sum, mut xy_sum] = [0.0; 4];
    for cell in by_size.values() {
        let (x, y) = ((cell.mean_size() / size).ln(), cell.mean_ns().max(1.0).ln());
        let weight = cell.count.min(ENOUGH_FAIR_COMMANDS) as f64 / (1.0 + x * x).powi(2);
        weights += weight;
        x_sum += weight * x;
        y_sum += weight * y;
        xx_sum += weight * x * x;
        xy_sum += weight * x * y;
    }
    let covariance = xy_sum - x_sum * y_sum / weights + WEIGHT_OF_DEFAULT;
    let variance = xx_sum - x_sum * x_sum / weights + WEIGHT_OF_DEFAULT;
    (covariance / variance).clamp(0.0, 1.5)
}

/// Commands in one cell are alike by chance of time, so the cells are the samples. A drift is followed and
/// so is no error: the scatter is taken from neighbours.
fn margin(cells: &Cells) -> f64 {
    /// More cells than this change the result little.
    const MAX_COMPARED_CELLS: usize = 64;
    let cells = cells.values().take(MAX_COMPARED_CELLS);
    let all = Cell::sum(cells.clone(), u64::MAX);
    if all.count < 2 || all.total_ns == 0 {
        return ROUGH_MARGIN;
    }
    let within = all.scatter().powi(2) / (all.count - 1) as f64;
    let means = cells.map(|cell| cell.mean_ns() / all.mean_ns());
    let pairs = (means.clone().count() - 1) as f64;
    let steps = means.tuple_windows().map(|(a, b): (f64, f64)| (a - b).powi(2) / 2.0);
    let between = steps.sum::<f64>() / pairs.max(1.0) / (pairs + 1.0);
    // Close to Student's t, which widens the interval where there are few commands.
    let factor = 2.0 + 4.0 / (all.count - 1) as f64;
    factor * within.max(between).sqrt()
}

impl Peers<'_> {
    /// For a command that was enqueued at this time.
    pub fn around(&self, time_ns: i64) -> Line {
        let before = self.cells.range(..=time_ns).rev().map(|(_, cell)| cell);
        let mut after = self.cells.range(time_ns.saturating_add(1)..).peekable();
        let valid_until_ns = after.peek().map_or(i64::MAX, |&(&ns, _)| ns);
        let before = Cell::sum(before, ENOUGH_COMMANDS);
        let after = Cell::sum(after.map(|(_, cell)| cell), ENOUGH_COMMANDS);
        let mut both = before;
        both.add(&after);
        // A few commands on one side say less about it than the many on the other.
        let point = |side: &Cell| self.point(if side.count < 3 { &both } else { side });
        let (from, to) = (point(&before), point(&after));
        let drift = if before.count.min(after.count) < 3 {
            DRIFT_MARGIN
        } else {
            (to.length_ns - from.length_ns).abs() / (to.length_ns + from.length_ns).max(1.0) / 2.0
        };
        Line {
            from,
            to,
            margin: self.margin.hypot(drift),
            scatter: if both.count < 2 { ROUGH_MARGIN } else { both.scatter() },
            runs_inside_call: both.inside as f64 > INSIDE_CALL_SHARE * both.count as f64,
            valid_until_ns,
        }
    }

    fn point(&self, cell: &Cell) -> Point {
        Point {
            at_ns: cell.total_at_ns as f64 / cell.count as f64,
            length_ns: cell.mean_ns() * (self.size / cell.mean_size()).powf(self.exponent),
        }
    }
}

impl Line {
    pub fn length_ns(&self, time_ns: i64) -> f64 {
        let Self { from, to, .. } = self;
        let share = (time_ns as f64 - from.at_ns) / (to.at_ns - from.at_ns).max(1.0);
        from.length_ns + share.clamp(0.0, 1.0) * (to.length_ns - from.length_ns)
    }
}
