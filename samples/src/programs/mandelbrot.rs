//! Pictures of the Mandelbrot set.

use std::ops::Range;

use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Grid, HostArray, Kernel};
use crate::error::Result;
use crate::lineup;
use crate::reference::escape_time;
use crate::run::{Report, Settings, spot_checks};
use crate::worker::{self, Worker};

const SOURCE: &str = include_str!("../../../kernels/mandelbrot.cl");
const FIRST_ROW_PARAMETER: u32 = 3;

/// Thumbnails, whose rows are far too little work for a launch.
pub fn row_by_row(settings: Settings) -> Result<Report> {
    let devices = [lineup::strongest()?];
    let workers = worker::workers(&devices, SOURCE)?;
    let picture = Picture::new(64, 8);
    let band = picture.band(&workers[0], 0..picture.side)?;
    let rows_per_launch = if settings.fixed { picture.side } else { 1 };
    let mut report = Report::on(&devices);
    report.time(|| {
        for _ in 0..settings.repeats(600, &devices[0]) {
            for row in band.rows.clone().step_by(rows_per_launch) {
                band.draw(row..row + rows_per_launch)?;
            }
            band.worker.queue.finish()?;
        }
        Ok(())
    })?;
    picture.check(&[band], report)
}

pub fn split_evenly(settings: Settings) -> Result<Report> {
    let devices = lineup::unequal_pair()?;
    let unequal = lineup::are_unequal(&devices[0], &devices[1]);
    let mut report =
        Report::on(&devices).needs(unequal, "unequal devices, or four processor cores");
    let workers = worker::workers(&devices, SOURCE)?;
    let [strong, weak] = [0, 1].map(|index| devices[index].strength());
    let picture = Picture::new(if weak < 500 { 256 } else { 1024 }, (weak / 16).clamp(32, 1024));
    let side = picture.side;
    let weak_rows = if settings.fixed { (side * weak / (strong + weak)).max(1) } else { side / 2 };
    let bands =
        [picture.band(&workers[0], weak_rows..side)?, picture.band(&workers[1], 0..weak_rows)?];
    report.time(|| {
        for _ in 0..settings.exactly(24) {
            bands.iter().try_for_each(|band| band.draw(band.rows.clone()))?;
            worker::finish_all(&workers)?;
        }
        Ok(())
    })?;
    picture.check(&bands, report)
}

struct Picture {
    side: usize,
    limit: usize,
    pixels: HostArray,
}

/// The rows that one device draws.
struct Band<'a> {
    worker: &'a Worker,
    kernel: Kernel,
    buffer: Buffer,
    columns: usize,
    rows: Range<usize>,
}

impl Band<'_> {
    fn draw(&self, rows: Range<usize>) -> Result {
        self.kernel.set_number(FIRST_ROW_PARAMETER, rows.start)?;
        self.worker.queue.launch(&self.kernel, Grid::rows(self.columns, rows.len())).map(drop)
    }
}

impl Picture {
    fn new(side: usize, limit: usize) -> Self {
        Self { side, limit, pixels: HostArray::blank(side * side) }
    }

    fn band<'a>(&self, worker: &'a Worker, rows: Range<usize>) -> Result<Band<'a>> {
        let buffer = Buffer::new(&worker.context, self.pixels.len())?;
        let kernel = worker.program.kernel(c"mandelbrot")?;
        kernel.with(&[Memory(&buffer), Number(self.side), Number(self.limit)])?;
        Ok(Band { worker, kernel, buffer, columns: self.side, rows })
    }

    fn check(&self, bands: &[Band], report: Report) -> Result<Report> {
        for band in bands {
            let words = band.rows.start * self.side..band.rows.end * self.side;
            band.worker.queue.read(&band.buffer, words.start, &self.pixels.part(words))?;
        }
        worker::finish_all(bands.iter().map(|band| band.worker))?;
        let side = self.side as u32;
        let expected =
            |pixel: u32| escape_time(pixel % side, pixel / side, side, self.limit as u32);
        let right = |pixel: usize| self.pixels[pixel].get() == expected(pixel as u32);
        report.checked(spot_checks(self.pixels.len()).all(right))
    }
}
