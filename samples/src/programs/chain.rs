//! A checksum of pseudo-random numbers: three kernels on one large buffer, and then a native kernel.

use super::HASH_SOURCE;
use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Device, Grid, HostArray};
use crate::error::{Error, Result};
use crate::lineup;
use crate::reference::stretch;
use crate::run::{Report, Settings};
use crate::worker;

const WORDS: usize = 2 << 20;
const BLOCK_WORDS: usize = 256;
const BLOCKS: usize = WORDS / BLOCK_WORDS;
const ROUNDS: usize = 1;

pub fn migrating(settings: Settings) -> Result<Report> {
    let devices = lineup::peers(3)?;
    let placement = if settings.fixed { [0; 3] } else { [0, 1, 2] };
    let (report, correct) = run(settings, &devices, placement, true)?;
    let own_memories = !devices[0].unified_memory && !devices[0].is_same(&devices[1]);
    report.needs(own_memories, "GPUs of one platform with their own memory").checked(correct)
}

pub fn lacking_an_event(settings: Settings) -> Result<Report> {
    let (mut report, correct) = run(settings, &lineup::peers(3)?, [0, 1, 2], settings.fixed)?;
    if settings.fixed {
        return report.checked(correct);
    }
    report.fault = (!correct).then_some(Error::WrongResult);
    Ok(report)
}

/// `placement` gives the device of each kernel.
fn run(
    settings: Settings,
    devices: &[Device],
    placement: [usize; 3],
    waits_for_seed: bool,
) -> Result<(Report, bool)> {
    let mut report = Report::on(devices);
    let workers = worker::workers(devices, HASH_SOURCE)?;
    let [first, second, third] = placement.map(|index| &workers[index].queue);
    let (context, program) = (&workers[0].context, &workers[0].program);
    let (state, sums) = (Buffer::new(context, WORDS)?, Buffer::new(context, BLOCKS)?);
    let (seed, scramble) = (program.kernel(c"seed")?, program.kernel(c"scramble")?);
    let sum_blocks = program.kernel(c"sum_blocks")?;
    scramble.with(&[Memory(&state), Number(ROUNDS)])?;
    sum_blocks.with(&[Memory(&state), Memory(&sums), Number(BLOCK_WORDS)])?;

    let native = devices[placement[2]].runs_native_kernels;
    let result = HostArray::blank(if native { 1 } else { BLOCKS });
    let chain = |start: usize| {
        let seeded =
            first.launch(seed.with(&[Memory(&state), Number(start)])?, Grid::line(WORDS))?;
        let scrambled =
            second.after(waits_for_seed.then_some(&seeded)).launch(&scramble, Grid::line(WORDS))?;
        third.after([&scrambled]).launch(&sum_blocks, Grid::line(BLOCKS))?;
        if native {
            third.launch_native(total_into_first, &sums)?;
        }
        worker::finish_all(&workers)
    };
    report.time(|| (0..settings.repeats(100, &devices[0])).rev().try_for_each(chain))?;
    third.read_blocking(&sums, &result)?;
    let expected = total((0..WORDS as u32).map(|index| stretch(index, ROUNDS as u32)));
    Ok((report, total(result.iter().map(|sum| sum.get())) == expected))
}

fn total_into_first(sums: &mut [u32]) {
    sums[0] = total(sums.iter().copied());
}

fn total(words: impl Iterator<Item = u32>) -> u32 {
    words.fold(0, u32::wrapping_add)
}
