//! Jacobi's method on a grid that is cut into strips, one for each device.

use std::f64::consts::PI;
use std::ops::Range;

use super::SEPARATE_DEVICES;
use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Device, Grid, HostArray, Kernel};
use crate::error::Result;
use crate::lineup;
use crate::run::{Report, Settings};
use crate::worker::{self, Worker};

const SOURCE: &str = include_str!("../../../kernels/jacobi.cl");
const COLUMNS: usize = 2048;
/// With the border.
const PITCH: usize = COLUMNS + 2;
/// Half-waves of the starting values, down and across. So many decay visibly within the run.
const WAVES: f64 = 41.0;

pub fn on_one_device(settings: Settings) -> Result<Report> {
    let devices = lineup::peers(2)?;
    let report = Report::on(&devices).needs(lineup::are_separate(&devices), SEPARATE_DEVICES);
    let workers = worker::workers(&devices, SOURCE)?;
    let second = if settings.fixed { &workers[1] } else { &workers[0] };
    let steps = settings.repeats(200, &devices[0]);
    Solver::new([&workers[0], second], strip_rows(&devices[0]))?.solve(
        steps,
        Exchange::Edges,
        report,
    )
}

pub fn shuttling(settings: Settings) -> Result<Report> {
    let devices = lineup::any_pair()?;
    let workers = worker::workers(&devices, SOURCE)?;
    let exchange = if settings.fixed { Exchange::Edges } else { Exchange::Everything };
    // Few enough to tell apart in a picture of the whole run.
    let steps = settings.repeats(80, &devices[0]);
    Solver::new([&workers[0], &workers[1]], strip_rows(&devices[1]))?.solve(
        steps,
        exchange,
        Report::on(&devices),
    )
}

fn strip_rows(device: &Device) -> usize {
    device.strength().clamp(256, 2048).next_power_of_two()
}

/// What goes through the host between two steps.
#[derive(Clone, Copy, PartialEq)]
enum Exchange {
    Everything,
    Edges,
}

struct Strip<'a> {
    worker: &'a Worker,
    kernel: Kernel,
    /// Each step reads one and writes the other. Both have a row of the neighbours above and below.
    grids: [Buffer; 2],
    /// Where the row above the strip lies in the whole grid.
    top: usize,
}

impl Strip<'_> {
    fn upload(&self, step: usize, host: &HostArray, rows: Range<usize>) -> Result {
        self.worker
            .queue
            .write(&self.grids[step % 2], rows.start * PITCH, &self.part(host, rows))
            .map(drop)
    }

    fn download(&self, step: usize, host: &HostArray, rows: Range<usize>) -> Result {
        self.worker
            .queue
            .read(&self.grids[step % 2], rows.start * PITCH, &self.part(host, rows))
            .map(drop)
    }

    fn part(&self, host: &HostArray, rows: Range<usize>) -> HostArray {
        host.part((self.top + rows.start) * PITCH..(self.top + rows.end) * PITCH)
    }
}

struct Solver<'a> {
    strips: [Strip<'a>; 2],
    /// Of one strip.
    rows: usize,
    /// The whole grid, before and after a step.
    host: [HostArray; 2],
}

impl<'a> Solver<'a> {
    fn new(workers: [&'a Worker; 2], rows: usize) -> Result<Self> {
        let start = standing_wave(2 * rows, 0);
        let host = [(); 2]
            .map(|()| HostArray::from_fn((2 * rows + 2) * PITCH, |cell| start(cell).to_bits()));
        let strip = |index: usize| -> Result<Strip> {
            let worker = workers[index];
            let grid = || Buffer::new(&worker.context, (rows + 2) * PITCH);
            let kernel = worker.program.kernel(c"jacobi")?;
            let strip = Strip { worker, kernel, grids: [grid()?, grid()?], top: index * rows };
            (0..2).try_for_each(|step| strip.upload(step, &host[step], 0..rows + 2))?;
            Ok(strip)
        };
        let strips = [strip(0)?, strip(1)?];
        worker::finish_all(workers)?;
        Ok(Self { strips, rows, host })
    }

    fn solve(self, steps: usize, exchange: Exchange, mut report: Report) -> Result<Report> {
        report.time(|| (0..steps).try_for_each(|step| self.step(step, exchange)))?;
        let result = &self.host[steps % 2];
        self.strips.iter().try_for_each(|strip| strip.download(steps, result, 1..self.rows + 1))?;
        self.finish()?;
        let exact = standing_wave(2 * self.rows, steps);
        let close = |cell: usize| (f32::from_bits(result[cell].get()) - exact(cell)).abs() < 1e-4;
        report.checked((0..result.len()).step_by(7).all(close))
    }

    fn step(&self, step: usize, exchange: Exchange) -> Result {
        let (rows, before, after) = (self.rows, &self.host[step % 2], &self.host[(step + 1) % 2]);
        // The rows that each strip sends and receives.
        let (sent, received) = match exchange {
            Exchange::Everything => ([1..rows + 1, 1..rows + 1], [0..rows + 2, 0..rows + 2]),
            Exchange::Edges => ([rows..rows + 1, 1..2], [rows + 1..rows + 2, 0..1]),
        };
        for (strip, received) in self.strips.iter().zip(received) {
            strip.upload(step, before, received)?;
            let grids = [step, step + 1].map(|step| &strip.grids[step % 2]);
            let kernel = strip.kernel.with(&[Memory(grids[0]), Memory(grids[1]), Number(PITCH)])?;
            strip.worker.queue.launch(kernel, Grid::rows(COLUMNS, rows))?;
            strip.worker.queue.flush()?;
        }
        self.strips
            .iter()
            .zip(sent)
            .try_for_each(|(strip, sent)| strip.download(step + 1, after, sent))?;
        self.finish()
    }

    fn finish(&self) -> Result {
        worker::finish_all(self.strips.iter().map(|strip| strip.worker))
    }
}

/// The exact grid after `steps`, by cell: each sweep scales a standing wave by a known factor.
fn standing_wave(rows: usize, steps: usize) -> impl Fn(usize) -> f32 {
    let [down, across] = [rows, COLUMNS].map(|cells| WAVES * PI / (cells + 1) as f64);
    let height = f64::midpoint(down.cos(), across.cos()).powi(steps as i32);
    let by_row: Vec<_> =
        (0..rows + 2).map(|row| (height * (down * row as f64).sin()) as f32).collect();
    let by_column: Vec<_> =
        (0..PITCH).map(|column| (across * column as f64).sin() as f32).collect();
    move |cell| by_row[cell / PITCH] * by_column[cell % PITCH]
}
