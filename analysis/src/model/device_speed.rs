//! The rough speed of devices, from their data sheets.

use clscope_format::DeviceKind;
use itertools::Itertools;

use crate::base::hardware::GPU_UNIT_IN_CORES;
use crate::base::table::DeviceIndex;
use crate::trace::catalog::Catalog;

/// The speed of several devices together, in cores times megahertz. Those on the host's cores have
/// only those cores.
pub(crate) fn joint_speed(catalog: &Catalog, devices: &[DeviceIndex]) -> f64 {
    let mut gpu_speed = 0.0;
    let mut cpu_speed = 0.0;
    let mut cpu_units = 0.0;
    let mut cores = f64::INFINITY;
    for device in devices.iter().map(|&device| &catalog.devices[device]) {
        let units = f64::from(device.info.compute_units.max(1));
        let speed = units * f64::from(device.info.clock_mhz.max(1));
        if device.info.kind != DeviceKind::Cpu {
            gpu_speed += speed * GPU_UNIT_IN_CORES;
            continue;
        }
        cpu_speed += speed;
        cpu_units += units;
        if let host_cpus @ 1.. = catalog.processes[device.process].info.host_cpus {
            cores = f64::from(host_cpus);
        }
    }
    gpu_speed + cpu_speed * f64::min(cores / cpu_units, 1.0)
}

/// How many processor cores a device is worth, clock for clock.
pub(crate) fn worth_in_cores(catalog: &Catalog, device: DeviceIndex) -> f64 {
    joint_speed(catalog, &[device]) / f64::from(catalog.devices[device].info.clock_mhz.max(1))
}

/// Equal devices are equally fast, so unequal times mean that some work-items are heavier.
pub(crate) fn are_alike(catalog: &Catalog, devices: impl Iterator<Item = DeviceIndex>) -> bool {
    let infos = devices.map(|device| &catalog.devices[device].info);
    infos.map(|info| (&info.name, info.compute_units, info.clock_mhz)).all_equal()
}
