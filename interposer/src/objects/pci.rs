//! Where a device sits on PCI Express, and how fast that link is.

use std::fs;
use std::path::Path;

use opencl_sys::*;

use crate::driver::Query;

/// In the form that sysfs uses.
pub fn address(device: Query) -> Option<String> {
    let extensions = device.text(CL_DEVICE_EXTENSIONS);
    let has = |name| extensions.split(' ').any(|extension| extension == name);
    let mut parts = [0u32; 4];
    if has("cl_khr_pci_bus_info") {
        device.fill(CL_DEVICE_PCI_BUS_INFO_KHR, &mut parts)?;
    } else if has("cl_nv_device_attribute_query") {
        const BUS_ID_NV: u32 = 0x4008;
        const SLOT_ID_NV: u32 = 0x4009;
        const DOMAIN_ID_NV: u32 = 0x400a;
        let (domain, slot) = (device.value(DOMAIN_ID_NV), device.value::<u32>(SLOT_ID_NV)?);
        parts = [domain.unwrap_or(0), device.value(BUS_ID_NV)?, slot >> 3, slot & 7];
    } else if has("cl_amd_device_attribute_query") {
        const TOPOLOGY_AMD: u32 = 0x4037;
        let mut topology = [0u8; 24];
        device.fill(TOPOLOGY_AMD, &mut topology)?;
        let [1, .., bus, slot, function] = topology else { return None };
        parts = [0, bus, slot, function].map(u32::from);
    } else {
        return None;
    }
    let [domain, bus, slot, function] = parts;
    Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}"))
}

/// The best that the device and the port above it can both do. An idle link runs slower.
pub fn link_bytes_per_second(address: &str) -> Option<u64> {
    let device = Path::new("/sys/bus/pci/devices").join(address);
    let limit = |name: &str| {
        let read = |folder: &Path| {
            let text = fs::read_to_string(folder.join(name)).ok()?;
            text.split_whitespace().next()?.parse::<f64>().ok()
        };
        let own = read(&device)?;
        Some(read(&device.join("..")).map_or(own, |port| port.min(own)))
    };
    let (gigatransfers, lanes) = (limit("max_link_speed")?, limit("max_link_width")?);
    let payload_share = if gigatransfers < 8.0 { 8.0 / 10.0 } else { 128.0 / 130.0 };
    let is_known = (1.0..=32.0).contains(&lanes);
    is_known.then_some((gigatransfers * 1e9 * payload_share * lanes / 8.0) as u64)
}
