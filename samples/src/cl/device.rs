//! Devices and sub-devices.

use std::cmp::Reverse;
use std::ptr::null_mut;

use opencl_sys::*;

use super::loader::{call, functions, text};
use crate::error::{Error, Result};

/// The most platforms, and devices of each, that are looked at.
const MOST: usize = 64;

#[derive(Clone)]
pub struct Device {
    pub(super) id: cl_device_id,
    pub platform: cl_platform_id,
    pub name: String,
    pub is_cpu: bool,
    pub unified_memory: bool,
    pub runs_native_kernels: bool,
    pub compute_units: usize,
    pub max_group_size: usize,
    clock_mhz: usize,
    is_part: bool,
}

impl Device {
    /// At least one, the strongest first.
    pub fn all() -> Result<Vec<Self>> {
        functions()?;
        // SAFETY: `handles` passes an array and its length.
        let platforms =
            handles(|room, out, count| unsafe { call!(clGetPlatformIDs(room, out, count)) });
        let mut devices = Vec::new();
        for platform in platforms {
            // SAFETY: as above, and the platform is the loader's.
            let ids = handles(|room, out, count| unsafe {
                call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, out, count))
            });
            for id in ids {
                devices.push(Self::describe(id, false)?);
            }
        }
        devices.sort_by_key(|device| Reverse(device.strength()));
        if devices.is_empty() { Err(Error::NoDevice) } else { Ok(devices) }
    }

    pub fn can_split(&self) -> bool {
        let ways = number::<[isize; 8]>(self.id, CL_DEVICE_PARTITION_PROPERTIES);
        self.compute_units > 1
            && ways.is_ok_and(|ways| ways.contains(&CL_DEVICE_PARTITION_BY_COUNTS))
    }

    /// Sub-devices with these numbers of compute units, where the device can be split like that.
    ///
    /// They are never released: PoCL 7 can crash when one goes soon after its last command.
    pub fn split(&self, units: &[usize]) -> Option<Vec<Self>> {
        // Asked first, because a refused call would show in the trace as an error.
        if units.contains(&0) || !self.can_split() {
            return None;
        }
        let counts = units.iter().map(|&count| count as isize);
        let list: Vec<_> =
            [CL_DEVICE_PARTITION_BY_COUNTS].into_iter().chain(counts).chain([0, 0]).collect();
        // SAFETY: the list is terminated, and `handles` has room for more than is asked.
        let ids = handles(|room, out, count| unsafe {
            let room = room.min(units.len() as u32);
            call!(clCreateSubDevices(self.id, list.as_ptr(), room, out, count))
        });
        let parts: Vec<_> =
            ids.into_iter().filter_map(|id| Self::describe(id, true).ok()).collect();
        (parts.len() == units.len()).then_some(parts)
    }

    /// A rough guess at the rounds of a small integer loop that it does in a microsecond.
    pub fn strength(&self) -> usize {
        let megacycles = self.compute_units * self.clock_mhz;
        if self.is_cpu { megacycles / 4 } else { megacycles * 4 }.max(1)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.id == other.id
    }

    pub fn is_whole_cpu(&self) -> bool {
        self.is_cpu && !self.is_part
    }

    fn describe(id: cl_device_id, is_part: bool) -> Result<Self> {
        let is_cpu = number::<u64>(id, CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_CPU != 0;
        let compute_units = number::<u32>(id, CL_DEVICE_MAX_COMPUTE_UNITS)? as usize;
        // SAFETY: `text` passes a buffer and its size.
        let name = text(|room, out, size| unsafe {
            call!(clGetDeviceInfo(id, CL_DEVICE_NAME, room, out, size))
        })?;
        let abilities = number::<u64>(id, CL_DEVICE_EXECUTION_CAPABILITIES)?;
        Ok(Self {
            platform: number(id, CL_DEVICE_PLATFORM)?,
            name: if is_part {
                format!("{name}, sub-device of size {compute_units}")
            } else {
                name
            },
            is_cpu,
            unified_memory: is_cpu || number::<u32>(id, CL_DEVICE_HOST_UNIFIED_MEMORY)? != 0,
            runs_native_kernels: abilities & CL_EXEC_NATIVE_KERNEL != 0,
            compute_units,
            max_group_size: number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE)?,
            clock_mhz: match number::<u32>(id, CL_DEVICE_MAX_CLOCK_FREQUENCY)? {
                0 => 2000,
                known => known as usize,
            },
            is_part,
            id,
        })
    }
}

/// The handles that `list` gives, or none where it fails.
fn handles(list: impl FnOnce(u32, *mut cl_device_id, *mut u32) -> Result) -> Vec<cl_device_id> {
    let (mut handles, mut count) = (vec![null_mut(); MOST], 0);
    let listed = list(MOST as u32, handles.as_mut_ptr(), &mut count);
    handles.truncate(if listed.is_ok() { count as usize } else { 0 });
    handles
}

fn number<T: Default>(device: cl_device_id, key: cl_device_info) -> Result<T> {
    let mut value = T::default();
    // SAFETY: the driver writes at most the size of `value`, which is only ever plain numbers.
    unsafe {
        call!(clGetDeviceInfo(device, key, size_of::<T>(), (&raw mut value).cast(), null_mut()))?
    };
    Ok(value)
}
