//! Phrases that several rules use.

use crate::base::table::DeviceIndex;
use crate::base::units;
use crate::trace::catalog::{CallSite, Catalog, SourceSite};

const MAX_NAMED: usize = 3;

/// `a`, `a and b`, `a, b, c and 4 more`.
pub(crate) fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_NAMED);
    let mut named: Vec<_> = items.take(MAX_NAMED).collect();
    named.extend((more > 0).then(|| units::counted(more as u64, "other")));
    match &named[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => named.concat(),
    }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().map(|first| first.to_uppercase().chain(chars).collect()).unwrap_or_default()
}

/// `device 0 (H100)`, or `devices 0 and 1`.
pub(crate) fn name_devices(catalog: &Catalog, devices: &[DeviceIndex]) -> String {
    match devices {
        [device] => catalog.device_phrase(*device),
        _ => format!("devices {}", list(devices.iter().map(|device| device.0.to_string()))),
    }
}

/// ` The call is at solver.c:41.`, or the costliest of several; nothing without stacks.
pub(crate) fn costliest_at(sites: &[CallSite]) -> String {
    let notable = sites.iter().filter(|site| site.is_notable);
    match &Vec::from_iter(notable.take(2).filter_map(place))[..] {
        [only] => format!(" The call is at {only}."),
        [first, second] => format!(" The costliest calls are at {first} and {second}."),
        _ => String::new(),
    }
}

/// `solver.c:41`, or `solver.c:41 through util.h:9`.
pub(crate) fn place(site: &CallSite) -> Option<String> {
    let helper = site.through.as_ref().and_then(SourceSite::brief);
    Some(site.source.brief()? + &helper.map(|line| format!(" through {line}")).unwrap_or_default())
}

/// `37%`, from a share of 1.
pub(crate) fn percent(share: f64) -> String {
    units::percent((share * 1e6).round() as i64, 1_000_000)
}
