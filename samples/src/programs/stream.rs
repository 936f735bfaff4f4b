//! Encrypts a stream: each chunk is uploaded, computed and downloaded.

use opencl_sys::{CL_MAP_READ, CL_MAP_WRITE};

use super::HASH_SOURCE;
use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Event, Grid, HostArray, Queue};
use crate::error::Result;
use crate::lineup;
use crate::reference::stretch;
use crate::run::{Report, Settings, spot_checks};
use crate::worker::{self, Worker};

const CHUNK_WORDS: usize = 1 << 20;
/// The chunks that the host holds at a time, in each direction.
const HOST_CHUNKS: usize = 4;
/// The chunks that the device holds: one for each stage.
const SLOTS: usize = 3;

pub fn pageable_on_one_queue(settings: Settings) -> Result<Report> {
    run(settings, Design { pinned: settings.fixed, three_queues: settings.fixed })
}

pub fn pageable(settings: Settings) -> Result<Report> {
    run(settings, Design { pinned: settings.fixed, three_queues: false })
}

pub fn on_one_queue(settings: Settings) -> Result<Report> {
    run(settings, Design { pinned: true, three_queues: settings.fixed })
}

struct Design {
    pinned: bool,
    three_queues: bool,
}

fn run(settings: Settings, design: Design) -> Result<Report> {
    let devices = [lineup::strongest()?];
    let device = &devices[0];
    let report = Report::on(&devices).needs(!device.unified_memory, "a GPU with its own memory");
    let worker = &worker::workers(&devices, HASH_SOURCE)?[0];
    let more_queues =
        (0..if design.three_queues { 2 } else { 0 }).map(|_| Queue::new(&worker.context, device));
    let more_queues = more_queues.collect::<Result<Vec<_>>>()?;
    let stream = Stream {
        worker,
        uploads: more_queues.first().unwrap_or(&worker.queue),
        downloads: more_queues.last().unwrap_or(&worker.queue),
        chunks: settings.repeats(if device.strength() > 100_000 { 1200 } else { 300 }, device),
        // On a large GPU, about as long as a pinned transfer.
        rounds: device.strength() / 4000,
    };
    let words = 2 * HOST_CHUNKS * CHUNK_WORDS;
    if !design.pinned {
        return stream.encrypt(&HostArray::blank(words), report);
    }
    let pinned = Buffer::pinned(&worker.context, words)?;
    let report = worker
        .queue
        .map(&pinned, CL_MAP_READ | CL_MAP_WRITE, |host| stream.encrypt(host, report))?;
    worker.queue.finish()?;
    report
}

struct Stream<'a> {
    worker: &'a Worker,
    uploads: &'a Queue,
    downloads: &'a Queue,
    chunks: usize,
    rounds: usize,
}

/// The buffers of a chunk on the device, each with the last command that read it.
struct Slot {
    plain: Buffer,
    cipher: Buffer,
    encrypted: Option<Event>,
    downloaded: Option<Event>,
}

impl Stream<'_> {
    /// The first half of `host` is the input, and the second takes the output.
    fn encrypt(&self, host: &HostArray, mut report: Report) -> Result<Report> {
        host.fill(|index| index as u32);
        let part = |index: usize| host.part(index * CHUNK_WORDS..(index + 1) * CHUNK_WORDS);
        let plain = |chunk: usize| part(chunk % HOST_CHUNKS);
        let cipher = |chunk: usize| part(HOST_CHUNKS + chunk % HOST_CHUNKS);
        let Worker { context, program, queue: kernels } = self.worker;
        let kernel = program.kernel(c"encrypt")?;
        let buffer = || Buffer::new(context, CHUNK_WORDS);
        let slot =
            |_| Ok(Slot { plain: buffer()?, cipher: buffer()?, encrypted: None, downloaded: None });
        let mut slots = (0..SLOTS).map(slot).collect::<Result<Vec<_>>>()?;
        let queues = [self.uploads, kernels, self.downloads];

        report.time(|| {
            for chunk in 0..self.chunks {
                let slot = &mut slots[chunk % SLOTS];
                let uploaded =
                    self.uploads.after(&slot.encrypted).write(&slot.plain, 0, &plain(chunk))?;
                kernel.with(&[
                    Memory(&slot.plain),
                    Memory(&slot.cipher),
                    Number(chunk),
                    Number(self.rounds),
                ])?;
                kernels.after([&uploaded]).after(&slot.downloaded);
                slot.encrypted = Some(kernels.launch(&kernel, Grid::line(CHUNK_WORDS))?);
                slot.downloaded = Some(self.downloads.after(&slot.encrypted).read(
                    &slot.cipher,
                    0,
                    &cipher(chunk),
                )?);
                queues.into_iter().try_for_each(Queue::flush)?;
            }
            queues.into_iter().rev().try_for_each(Queue::finish)
        })?;

        let is_right = |chunk: usize| {
            let (plain, cipher) = (plain(chunk), cipher(chunk));
            let pad = |index: usize| stretch((chunk + index) as u32, self.rounds as u32);
            spot_checks(CHUNK_WORDS)
                .all(|index| cipher[index].get() == plain[index].get() ^ pad(index))
        };
        report.checked((0..self.chunks).rev().take(HOST_CHUNKS).all(is_right))
    }
}
