//! Platforms, devices and sub-devices.

use std::sync::Arc;

use clscope_format::{self as format, DeviceKind, Fact, ObjectId};
use opencl_sys::*;

use super::table::object;
use super::{Life, pci};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::driver::{Handle, Query};

pub struct Platform {
    life: Life,
    /// SOCL hands its commands to other platforms, and crashes on queries beyond the basic ones.
    forwards: bool,
    is_at_least_1_2: bool,
}
object!(Platform);

pub struct Device {
    pub life: Life,
    pub handle: Handle,
    pub forwards: bool,
    /// Both it and its platform: a device may claim more than its platform has.
    pub is_at_least_1_2: bool,
}
object!(Device);

impl ActiveCall {
    fn platform(&self, handle: Handle) -> Arc<Platform> {
        self.objects.platforms.get(handle).unwrap_or_else(|| {
            let query = self.route.query(Function::clGetPlatformInfo, handle);
            let (id, name) = (self.objects.next_id(), query.text(CL_PLATFORM_NAME));
            let (vendor, version) =
                (query.text(CL_PLATFORM_VENDOR), query.text(CL_PLATFORM_VERSION));
            let (forwards, is_at_least_1_2) = (name.starts_with("SOCL"), is_at_least_1_2(&version));
            let new = Platform { life: Life::adopted(id), forwards, is_at_least_1_2 };
            self.objects.platforms.adopt(handle, new, |_| {
                self.thread.fact(Fact::Platform(format::Platform {
                    id,
                    name,
                    vendor,
                    version,
                    forwards,
                }))
            })
        })
    }

    pub fn device(&self, handle: Handle) -> Arc<Device> {
        self.objects.devices.get(handle).unwrap_or_else(|| {
            let (new, mut fact) = self.describe_device(handle, Life::adopted);
            let query = self.route.query(Function::clGetDeviceInfo, handle);
            let parent = new.is_at_least_1_2.then(|| query.handle(CL_DEVICE_PARENT_DEVICE));
            let parent = parent.flatten().filter(|&parent| parent != handle);
            fact.parent = parent.map(|parent| self.device(parent).life.id);
            self.objects.devices.adopt(handle, new, |_| self.thread.fact(Fact::Device(fact)))
        })
    }

    /// `scheme` says in words how the parent was split.
    pub fn add_sub_device(&self, handle: Handle, parent: Handle, scheme: &str) -> ObjectId {
        let parent = Some(self.device(parent).life.id);
        let (device, fact) = self.describe_device(handle, Life::created);
        let plural = if fact.compute_units == 1 { "" } else { "s" };
        let partition = Some(format!("{scheme}, {} compute unit{plural}", fact.compute_units));
        self.thread.fact(Fact::Device(format::Device { parent, partition, ..fact }));
        self.objects.devices.insert(handle, device).life.id
    }

    fn describe_device(
        &self,
        handle: Handle,
        life: fn(ObjectId) -> Life,
    ) -> (Device, format::Device) {
        let query = self.route.query(Function::clGetDeviceInfo, handle);
        let platform = query.handle(CL_DEVICE_PLATFORM).map(|platform| self.platform(platform));
        let (kind, pci_address) = (kind(query), pci::address(query));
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
        let device = Device {
            life: life(fact.id),
            handle,
            forwards: platform.as_ref().is_some_and(|platform| platform.forwards),
            is_at_least_1_2: is_at_least_1_2(&fact.version)
                && platform.is_some_and(|platform| platform.is_at_least_1_2 && !platform.forwards),
        };
        (device, fact)
    }
}

fn kind(device: Query) -> DeviceKind {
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
