//! A video filter on devices that work in the host's own memory: a CPU and an integrated GPU.
//!
//! Each device has its own video. The host draws a little into each frame, and looks at the result.

use opencl_sys::{CL_MAP_READ, CL_MAP_WRITE};

use crate::cl::Argument::Memory;
use crate::cl::{Buffer, Device, Grid, HostArray, Kernel, Queue};
use crate::error::Result;
use crate::reference::negative;
use crate::run::{Report, Settings};
use crate::worker::{self, Worker};

const SOURCE: &str = include_str!("../../../kernels/negative.cl");
const PIXELS: usize = 1280 * 720;
/// The pixels that change in a frame.
const STROKE: usize = 64;

pub fn copying(settings: Settings) -> Result<Report> {
    let all = Device::all()?;
    let unified =
        |is_cpu| all.iter().find(|device| device.unified_memory && device.is_cpu == is_cpu);
    let mut devices: Vec<_> = [false, true].into_iter().filter_map(unified).cloned().collect();
    let found = !devices.is_empty();
    devices.extend((!found).then(|| all[0].clone()));
    let mut report = Report::on(&devices).needs(found, "a CPU or an integrated GPU");
    let workers = worker::workers(&devices, SOURCE)?;
    let videos = workers.iter().map(|worker| Video::new(worker, settings.fixed));
    let videos = videos.collect::<Result<Vec<_>>>()?;

    let mut correct = true;
    report.time(|| {
        for frame in 0..settings.repeats(800, &devices[0]) {
            let stroke = frame * STROKE % PIXELS..frame * STROKE % PIXELS + STROKE;
            let colour = frame as u32;
            for video in &videos {
                video.submit(|pixels| pixels.part(stroke.clone()).fill(|_| colour))?;
            }
            for video in &videos {
                correct &= video.collect(|pixels| {
                    pixels[stroke.clone()].iter().all(|pixel| pixel.get() == negative(colour))
                })?;
            }
        }
        worker::finish_all(&workers)
    })?;
    report.checked(correct)
}

struct Video<'a> {
    queue: &'a Queue,
    kernel: Kernel,
    frame: Buffer,
    result: Buffer,
    /// The host's own frame and result, where it does not map the buffers.
    copies: Option<[HostArray; 2]>,
}

impl<'a> Video<'a> {
    fn new(worker: &'a Worker, maps: bool) -> Result<Self> {
        let buffer = || Buffer::pinned(&worker.context, PIXELS);
        let (frame, result, kernel) = (buffer()?, buffer()?, worker.program.kernel(c"negative")?);
        kernel.with(&[Memory(&frame), Memory(&result)])?;
        let copies = (!maps).then(|| [(); 2].map(|()| HostArray::blank(PIXELS)));
        if maps {
            worker.queue.map(&frame, CL_MAP_WRITE, |pixels| pixels.fill(|_| u32::MAX))?;
        }
        Ok(Self { queue: &worker.queue, kernel, frame, result, copies })
    }

    fn submit(&self, draw: impl FnOnce(&HostArray)) -> Result {
        match &self.copies {
            Some([frame, _]) => {
                draw(frame);
                self.queue.write(&self.frame, 0, frame)?;
            }
            None => self.queue.map(&self.frame, CL_MAP_WRITE, draw)?,
        }
        self.queue.launch(&self.kernel, Grid::line(PIXELS))?;
        self.queue.flush()
    }

    fn collect(&self, inspect: impl FnOnce(&HostArray) -> bool) -> Result<bool> {
        match &self.copies {
            Some([_, result]) => {
                self.queue.read_blocking(&self.result, result).map(|_| inspect(result))
            }
            None => self.queue.map(&self.result, CL_MAP_READ, inspect),
        }
    }
}
