//! The pass over a whole file that fits its device clocks. `record` stores the result, so that
//! opening can skip the pass.

use std::collections::BTreeMap;

use clscope_format::{CallSite, ChunkKind, CommandKind, Detail, codec};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::blocks::{Block, BlockVersion};
use super::{File, OpenError};
use crate::base::span::Span;
use crate::base::table::DeviceIndex;
use crate::trace::catalog::{Catalog, Resolver};
use crate::trace::clock::{Bases, ClockFit, Evidence, RawTimes, Witness};

/// Raise this when the fit changes, and stored fits are computed again.
const FITS_VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
struct StoredFits {
    version: u32,
    /// For each of the file's devices: its fit, and whether its stamps are constant.
    devices: Vec<(Option<ClockFit>, bool)>,
}

impl StoredFits {
    /// Version 2 differs only where a driver stamps with two clocks, and then has a large error.
    fn is_current(&self) -> bool {
        const MAX_ONE_CLOCK_ERROR_NS: i64 = 10_000_000;
        let mut fits = self.devices.iter().flat_map(|(fit, _)| fit);
        self.version == FITS_VERSION
            || (self.version == 2 && fits.all(|fit| fit.error_ns < MAX_ONE_CLOCK_ERROR_NS))
    }
}

pub(super) fn encode(catalog: &Catalog) -> Vec<u8> {
    let devices = catalog.devices.iter().map(|device| (device.clock, device.constant_stamps));
    codec::encode(&StoredFits { version: FITS_VERSION, devices: devices.collect() })
}

/// What the blocks of a growing file have shown so far, so that only those that grew are read again.
#[derive(Default)]
pub(super) struct ScannedBlocks {
    /// How many processes and devices there were. One more can change the others' indexes.
    numbering: (usize, usize),
    blocks: FxHashMap<BlockVersion, Seen>,
}

impl ScannedBlocks {
    fn update(
        &mut self,
        file: &File,
        blocks: &[Block],
        catalog: &Catalog,
    ) -> Result<Seen, OpenError> {
        let numbering = (catalog.processes.len(), catalog.devices.len());
        let mut known = std::mem::take(&mut self.blocks);
        if std::mem::replace(&mut self.numbering, numbering) != numbering {
            known.clear();
        }
        let seen = blocks.par_iter().map(|block| {
            let seen = known.get(&block.version()).cloned();
            Ok((block.version(), seen.map_or_else(|| Seen::in_block(file, block, catalog), Ok)?))
        });
        self.blocks = seen.collect::<Result<_, OpenError>>()?;
        Ok(self.blocks.values().cloned().fold(Seen::default(), Seen::merged))
    }
}

/// Sets the clock of each of the file's devices. Returns false if it met damage.
pub(super) fn fit_clocks(
    file: &File,
    blocks: &[Block],
    catalog: &mut Catalog,
    scanned: Option<&mut ScannedBlocks>,
) -> Result<bool, OpenError> {
    let (Some(first), Some(last)) = (blocks.first(), blocks.last()) else { return Ok(true) };
    let in_file = |&device: &DeviceIndex| {
        (first.process..=last.process).contains(&catalog.devices[device].process)
    };
    let devices: Vec<_> = catalog.devices.indexes().filter(in_file).collect();
    let stored =
        file.attachment(ChunkKind::CLOCK_FITS).and_then(|bytes| codec::decode(&bytes).ok());
    let stored = stored.filter(|fits: &StoredFits| {
        fits.is_current()
            && fits.devices.len() == devices.len()
            && fits.devices.iter().flat_map(|(fit, _)| fit).all(ClockFit::is_sane)
    });
    let (fits, intact) = match stored {
        Some(fits) => (fits.devices, true),
        None => {
            let seen = match scanned {
                Some(scanned) => scanned.update(file, blocks, catalog)?,
                None => (blocks.par_iter().map(|block| Seen::in_block(file, block, catalog)))
                    .try_reduce(Seen::default, |all, more| Ok(all.merged(more)))?,
            };
            (seen.fits(&devices, catalog), !seen.damaged)
        }
    };
    for (device, fit) in devices.into_iter().zip(fits) {
        let device = &mut catalog.devices[device];
        (device.clock, device.constant_stamps) = fit;
    }
    Ok(intact)
}

/// What some blocks show of the clocks.
#[derive(Clone, Default)]
struct Seen {
    devices: BTreeMap<(DeviceIndex, Reliability), SeenOnDevice>,
    damaged: bool,
}

/// Weak stamps count only where a device has no others. Drivers stamp markers carelessly, and so does
/// one that cannot tell when a command was queued.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reliability {
    Strong,
    Weak,
}

/// The clock that a site's commands tell of, if it has any and their device is known.
fn clock_of(
    site: &CallSite,
    ids: Resolver,
    catalog: &Catalog,
) -> Option<(DeviceIndex, Reliability)> {
    let Detail::Enqueue(command) = &site.detail else { return None };
    let device = catalog.queues[ids.queue(command.queue).ok()??].device?;
    let is_weak = matches!(command.kind, CommandKind::Marker | CommandKind::Barrier);
    Some((device, if is_weak { Reliability::Weak } else { Reliability::Strong }))
}

#[derive(Clone)]
struct SeenOnDevice {
    bases: Bases,
    commands: usize,
    /// The earliest and the latest START.
    starts: Span,
}

impl Seen {
    fn in_block(file: &File, block: &Block, catalog: &Catalog) -> Result<Self, OpenError> {
        let ids = catalog.processes[block.process].lenient_ids();
        let completions = block.read_completions(file)?;
        let mut damaged = completions.damaged;
        let mut timed = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for chunk in block.calls.iter().filter(|chunk| chunk.commands > 0) {
            let Some(table) = file.salvage(file.reader.calls(chunk))? else {
                damaged = true;
                continue;
            };
            let clocks =
                Vec::from_iter(table.sites.iter().map(|site| clock_of(site, ids, catalog)));
            let commands = table
                .rows
                .iter()
                .filter(|row| matches!(table.sites[row.site as usize].detail, Detail::Enqueue(_)));
            for (row, ordinal) in commands.zip(chunk.first_command..) {
                let Some((device, mut reliability)) = clocks[row.site as usize] else { continue };
                let Some(completion) = completions.of(ordinal) else { continue };
                let Ok(raw) = RawTimes::of(completion) else { continue };
                if raw.queued.is_none() {
                    reliability = Reliability::Weak;
                }
                let (starts, witnesses) = timed.entry((device, reliability)).or_default();
                starts.push(raw.start);
                if !completions.repeats_stamps(ordinal) {
                    let seen_ns = completion.observed_ns.max(row.begin_ns);
                    let alive = Span::new(row.begin_ns as i64, seen_ns as i64);
                    witnesses.push(Witness { raw, alive, call_end_ns: row.end_ns as i64 });
                }
            }
        }
        let devices = timed.into_iter().filter_map(|(key, (starts, witnesses))| {
            let seen = SeenOnDevice {
                bases: Bases::of(witnesses),
                commands: starts.len(),
                starts: Span::new(*starts.iter().min()?, *starts.iter().max()?),
            };
            Some((key, seen))
        });
        Ok(Self { devices: devices.collect(), damaged })
    }

    fn merged(mut self, other: Self) -> Self {
        self.damaged |= other.damaged;
        for (device, more) in other.devices {
            if let Some(seen) = self.devices.get_mut(&device) {
                seen.bases.merge(more.bases);
                seen.commands += more.commands;
                seen.starts = seen.starts.hull(more.starts);
            } else {
                self.devices.insert(device, more);
            }
        }
        self
    }

    fn fits(&self, devices: &[DeviceIndex], catalog: &Catalog) -> Vec<(Option<ClockFit>, bool)> {
        let family = |device| (catalog.devices[device].process, catalog.devices[device].platform);
        let mut families = BTreeMap::<_, Evidence>::new();
        let best = |device| {
            let seen = |reliability| self.devices.get(&(device, reliability));
            seen(Reliability::Strong).or(seen(Reliability::Weak))
        };
        let believed =
            devices.iter().filter_map(|&device| Some((device, best(device)?.bases.believed())));
        let believed: BTreeMap<_, _> = believed.collect();
        for (&device, evidence) in &believed {
            families.entry(family(device)).or_default().merge(evidence);
        }
        let fits = devices.iter().map(|device| match best(*device) {
            Some(seen) if seen.commands > 1 && seen.starts.is_empty() => (None, true),
            Some(_) => (believed[device].fit(&families[&family(*device)]), false),
            None => (None, false),
        });
        fits.collect()
    }
}
