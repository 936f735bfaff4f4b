//! Platforms, devices and sub-devices.

use std::sync::Arc;

use clscope_format::{self as format, DeviceKind, Fact, ObjectId, UnitClusters};
use opencl_sys::*;

use super::pci;
use crate::call::ActiveCall;
use crate::driver::{Live, Query, kind};
use crate::objects::{Device, Life, Platform};

type LiveDevice<'a> = Live<'a, kind::Device>;

impl ActiveCall {
    fn platform(&self, live: Live<kind::Platform>) -> Arc<Platform> {
        let handle = live.handle();
        self.objects.platforms.get(handle).unwrap_or_else(|| {
            let query = self.ask(live);
            let (id, name) = (self.objects.next_id(), query.text(CL_PLATFORM_NAME));
            let (vendor, version) =
                (query.text(CL_PLATFORM_VENDOR), query.text(CL_PLATFORM_VERSION));
            let (forwards, is_at_least_1_2) = (name.starts_with("SOCL"), is_at_least_1_2(&version));
            let is_nvidias = name == "NVIDIA CUDA";
            let new = Platform { life: Life::adopted(id), forwards, is_nvidias, is_at_least_1_2 };
            self.objects.platforms.adopt(handle, new, |_| {
                self.fact(Fact::Platform(format::Platform { id, name, vendor, version, forwards }))
            })
        })
    }

    pub fn device(&self, live: LiveDevice) -> Arc<Device> {
        let handle = live.handle();
        self.objects.devices.get(handle).unwrap_or_else(|| {
            let (new, mut fact) = self.describe_device(live, Life::adopted);
            let parent = new.is_at_least_1_2.then(|| self.ask(live).parent()).flatten();
            fact.parent = parent.map(|parent| self.device(parent).life.id);
            self.objects.devices.adopt(handle, new, |_| self.fact(Fact::Device(fact)))
        })
    }

    /// Drivers accept a list that names a device twice.
    pub fn distinct_devices(&self, given: &[LiveDevice]) -> Vec<Arc<Device>> {
        let mut devices: Vec<Arc<Device>> = Vec::new();
        for device in given.iter().filter_map(|device| device.non_null()) {
            if devices.iter().all(|known| known.handle != device.handle()) {
                devices.push(self.device(device));
            }
        }
        devices
    }

    /// `scheme` says in words how the parent was split.
    pub fn add_sub_device(&self, live: LiveDevice, parent: LiveDevice, scheme: &str) -> ObjectId {
        let parent = Some(self.device(parent).life.id);
        let (device, fact) = self.describe_device(live, Life::created);
        let plural = if fact.compute_units == 1 { "" } else { "s" };
        let partition = Some(format!("{scheme}, {} compute unit{plural}", fact.compute_units));
        self.fact(Fact::Device(format::Device { parent, partition, ..fact }));
        self.objects.devices.insert(live.handle(), device).life.id
    }

    fn describe_device(
        &self,
        live: LiveDevice,
        life: fn(ObjectId) -> Life,
    ) -> (Device, format::Device) {
        let query = self.ask(live);
        let platform = query.platform().map(|platform| self.platform(platform));
        let (kind, pci_address) = (device_kind(query), pci::address(query));
        let fact = format::Device {
            id: self.objects.next_id(),
            platform: platform.as_ref().map(|platform| platform.life.id).unwrap_or_default(),
            name: query.text(CL_DEVICE_NAME),
            vendor: query.text(CL_DEVICE_VENDOR),
            version: query.text(CL_DEVICE_VERSION),
            driver_version: query.text(CL_DRIVER_VERSION),
            kind,
            parent: None,
            partition: None,
            compute_units: query.value(CL_DEVICE_MAX_COMPUTE_UNITS).unwrap_or(0),
            clock_mhz: query.value(CL_DEVICE_MAX_CLOCK_FREQUENCY).unwrap_or(0),
            max_work_group_size: query.value(CL_DEVICE_MAX_WORK_GROUP_SIZE).unwrap_or(0),
            memory_bytes: query.value(CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0),
            unified_memory: kind == DeviceKind::Cpu
                || query.value(CL_DEVICE_HOST_UNIFIED_MEMORY) == Some(CL_TRUE),
            link_bytes_per_second: pci_address.as_deref().and_then(pci::link_bytes_per_second),
            pci_address,
        };
        if kind == DeviceKind::Gpu
            && query.has_extension("cl_intel_device_attribute_query")
            && let Some(units_per_cluster) = query.value(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL)
        {
            let clusters = UnitClusters { device: fact.id, units_per_cluster };
            self.thread.journal.evidence(self.begin_ns(), self.end_ns(), &clusters);
        }
        let device = Device {
            life: life(fact.id),
            handle: live.handle(),
            forwards: platform.as_ref().is_some_and(|platform| platform.forwards),
            is_nvidias: platform.as_ref().is_some_and(|platform| platform.is_nvidias),
            is_cpu: kind == DeviceKind::Cpu,
            is_at_least_1_2: is_at_least_1_2(&fact.version)
                && platform.is_some_and(|platform| platform.is_at_least_1_2 && !platform.forwards),
        };
        (device, fact)
    }
}

fn device_kind(device: Query<kind::Device>) -> DeviceKind {
    let bits: cl_device_type = device.value(CL_DEVICE_TYPE).unwrap_or(0);
    let kinds = [
        (CL_DEVICE_TYPE_CPU, DeviceKind::Cpu),
        (CL_DEVICE_TYPE_GPU, DeviceKind::Gpu),
        (CL_DEVICE_TYPE_ACCELERATOR, DeviceKind::Accelerator),
    ];
    kinds.into_iter().find(|(bit, _)| bits & bit != 0).map_or(DeviceKind::Other, |(_, kind)| kind)
}

/// `version` reads "OpenCL 3.0 ...".
fn is_at_least_1_2(version: &str) -> bool {
    version.split(' ').nth(1).is_some_and(|number| number >= "1.2")
}
