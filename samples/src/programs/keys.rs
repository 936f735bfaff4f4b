//! Derives a vector of keys from two vectors, split over devices with sub-buffers.

use super::{HASH_SOURCE, SEPARATE_DEVICES};
use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Grid, HostArray};
use crate::error::Result;
use crate::lineup;
use crate::reference::stretch;
use crate::run::{Report, Settings, spot_checks};
use crate::worker;

const WORDS: usize = 1 << 16;
const DEVICES: usize = 2;
const SHARE: usize = WORDS / DEVICES;
/// What one device needs for its share of a batch.
const SHARE_US: usize = 20_000;

pub fn whole_range_and_blocking(settings: Settings) -> Result<Report> {
    derive(settings, !settings.fixed)
}

pub fn blocking(settings: Settings) -> Result<Report> {
    derive(settings, false)
}

fn derive(settings: Settings, on_parents: bool) -> Result<Report> {
    let devices = lineup::peers(DEVICES)?;
    let mut report = Report::on(&devices).needs(lineup::are_separate(&devices), SEPARATE_DEVICES);
    let workers = worker::workers(&devices, HASH_SOURCE)?;
    let rounds = SHARE_US * devices[0].strength() / SHARE;
    let batches = settings.exactly(12);

    let secrets = HostArray::from_fn(WORDS, |index| index as u32);
    let salts = HostArray::from_fn(WORDS, |index| stretch(index as u32, 1) >> 1);
    let keys = HostArray::blank(WORDS);
    let buffer = || Buffer::new(&workers[0].context, WORDS);
    let parents = [buffer()?, buffer()?, buffer()?];
    let mut shares = Vec::new();
    for (worker, first) in workers.iter().zip((0..).step_by(SHARE)) {
        let words = || first..first + SHARE;
        let parts =
            parents.iter().map(|parent| parent.sub_buffer(words())).collect::<Result<Vec<_>>>()?;
        worker.queue.write(&parts[0], 0, &secrets.part(words()))?;
        worker.queue.write(&parts[1], 0, &salts.part(words()))?;
        worker.queue.finish()?;
        shares.push((
            &worker.queue,
            worker.program.kernel(c"derive_keys")?,
            parts,
            keys.part(words()),
        ));
    }

    let batch = |batch: usize| {
        for (queue, kernel, parts, keys) in &shares {
            let vectors = if on_parents { &parents[..] } else { parts };
            let [secrets, salts, derived] = [0, 1, 2].map(|index| Memory(&vectors[index]));
            kernel.with(&[secrets, salts, derived, Number(rounds + batch % 2)])?;
            queue.launch(kernel, Grid::line(vectors[0].words))?;
            queue.flush()?;
            if !settings.fixed {
                queue.read_blocking(&parts[2], keys)?;
            }
        }
        if settings.fixed {
            shares
                .iter()
                .try_for_each(|(queue, _, parts, keys)| queue.read(&parts[2], 0, keys).map(drop))?;
        }
        worker::finish_all(&workers)
    };
    report.time(|| (0..batches).rev().try_for_each(batch))?;
    let expected = |index: usize| stretch(secrets[index].get() + salts[index].get(), rounds as u32);
    report.checked(spot_checks(WORDS).all(|index| keys[index].get() == expected(index)))
}
