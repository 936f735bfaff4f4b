//! Which of the machine's devices a sample runs on.

use crate::cl::Device;
use crate::error::Result;

/// The strongest device.
pub fn strongest() -> Result<Device> {
    Ok(Device::all()?.swap_remove(0))
}

/// Two devices of any platforms; failing that, two parts of the one that there is.
pub fn any_pair() -> Result<Vec<Device>> {
    let all = Device::all()?;
    Ok(if all.len() >= 2 { all[..2].to_vec() } else { peers_among(all, 2) })
}

/// `count` devices of one platform that run side by side. Where there are too few, some are
/// listed more than once.
pub fn peers(count: usize) -> Result<Vec<Device>> {
    Ok(peers_among(Device::all()?, count))
}

fn peers_among(all: Vec<Device>, count: usize) -> Vec<Device> {
    let siblings = |first: &Device| -> Vec<Device> {
        let alike =
            |other: &&Device| other.platform == first.platform && other.is_cpu == first.is_cpu;
        all.iter().filter(alike).cloned().collect()
    };
    // Two CPU devices share their cores, so parts of one come first.
    let accelerators = all.iter().filter(|device| !device.is_cpu).map(siblings);
    let parts =
        all.iter().filter_map(|device| device.split(&vec![device.compute_units / count; count]));
    let mut choices = accelerators.chain(parts).chain(all.iter().map(siblings));
    let chosen = choices.find(|choice| choice.len() >= count).unwrap_or_else(|| siblings(&all[0]));
    chosen.into_iter().cycle().take(count).collect()
}

/// A stronger and a weaker device, as far as the machine allows.
pub fn unequal_pair() -> Result<Vec<Device>> {
    let all = Device::all()?;
    let first = &all[0];
    let weaker =
        all.iter().find(|other| are_unequal(first, other) && !(first.is_cpu && other.is_cpu));
    let quarter = first.compute_units / 4;
    let pair = weaker.map(|weaker| vec![first.clone(), weaker.clone()]);
    let pair = pair.or_else(|| first.split(&[3 * quarter, quarter]));
    Ok(pair.unwrap_or_else(|| peers_among(all, 2)))
}

pub fn are_unequal(stronger: &Device, weaker: &Device) -> bool {
    stronger.strength() >= 2 * weaker.strength()
}

/// Whether no two of `devices` share hardware.
pub fn are_separate(devices: &[Device]) -> bool {
    let shares = |a: &Device, b: &Device| a.is_same(b) || (a.is_whole_cpu() && b.is_whole_cpu());
    (0..devices.len())
        .all(|index| devices[..index].iter().all(|other| !shares(other, &devices[index])))
}
