//! A scaling run: integrates to pi on a device that is split into one, two and four parts.

use std::f32::consts::PI;
use std::ffi::CStr;

use crate::cl::Argument::{Memory, Number};
use crate::cl::{Buffer, Device, Grid, HostArray};
use crate::error::{Error, Result};
use crate::run::{Report, Settings};
use crate::worker;

const SOURCE: &str = include_str!("../../../kernels/pi.cl");
const OPTIONS: &CStr = c"-DREAL=float";
/// What one compute unit needs for the whole integral.
const INTEGRAL_US: usize = 50_000;

pub fn one_group_each(settings: Settings) -> Result<Report> {
    scale(settings, OPTIONS, settings.fixed)
}

pub fn failing_to_build(settings: Settings) -> Result<Report> {
    match scale(settings, if settings.fixed { OPTIONS } else { c"" }, true) {
        Err(fault @ Error::Build { .. }) if !settings.fixed => {
            let mut report = Report::default();
            report.fault = Some(fault);
            Ok(report)
        }
        other => other,
    }
}

fn scale(settings: Settings, options: &CStr, fills_devices: bool) -> Result<Report> {
    let all = Device::all()?;
    let splittable = all.iter().find(|device| device.can_split());
    let whole = splittable.unwrap_or(&all[0]);
    let mut report = Report::on(std::slice::from_ref(whole))
        .needs(splittable.is_some(), "a device that can be split into sub-devices");
    let mut correct = true;
    for count in [1, 2, 4] {
        let parts = match count {
            1 => Some(vec![whole.clone()]),
            _ => whole.split(&vec![whole.compute_units / count; count]),
        };
        if let Some(parts) = parts {
            let integral = integrate(settings, &parts, options, fills_devices, &mut report)?;
            correct &= (integral - PI).abs() < 0.01;
        }
    }
    report.checked(correct)
}

fn integrate(
    settings: Settings,
    devices: &[Device],
    options: &CStr,
    fills_devices: bool,
    report: &mut Report,
) -> Result<f32> {
    let workers = worker::workers_with_options(devices, SOURCE, options)?;
    let device = &devices[0];
    let items = 1 << device.max_group_size.min(1024).ilog2();
    let slices = items * devices.len();
    let steps = (INTEGRAL_US * device.strength() / device.compute_units / slices).max(1);
    let groups =
        if fills_devices { device.compute_units.next_power_of_two().min(items) } else { 1 };

    let areas = HostArray::blank(slices);
    let mut shares = Vec::new();
    for (worker, first) in workers.iter().zip((0..).step_by(items)) {
        let (kernel, buffer) =
            (worker.program.kernel(c"integrate")?, Buffer::new(&worker.context, items)?);
        kernel.with(&[Memory(&buffer), Number(first), Number(slices), Number(steps)])?;
        shares.push((&worker.queue, kernel, buffer, areas.part(first..first + items)));
    }
    report.time(|| {
        for _ in 0..settings.exactly(8) {
            for (queue, kernel, ..) in &shares {
                queue.launch(kernel, Grid { group: items / groups, ..Grid::line(items) })?;
            }
            worker::finish_all(&workers)?;
        }
        Ok(())
    })?;
    shares
        .iter()
        .try_for_each(|(queue, _, buffer, areas)| queue.read(buffer, 0, areas).map(drop))?;
    worker::finish_all(&workers)?;
    Ok(areas.iter().map(|area| f32::from_bits(area.get())).sum())
}
