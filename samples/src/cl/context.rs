//! Contexts.

use std::ptr::{null, null_mut};

use super::Device;
use super::loader::{Owned, create};
use crate::error::Result;

#[derive(Clone)]
pub struct Context {
    pub(super) handle: Owned,
    pub(super) devices: Vec<Device>,
}

impl Context {
    pub fn new(devices: &[Device]) -> Result<Self> {
        let mut ids = Vec::new();
        for id in devices.iter().map(|device| device.id) {
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        // SAFETY: the devices are alive, and the context comes with one reference.
        let handle = unsafe {
            let raw =
                create!(clCreateContext(null(), ids.len() as u32, ids.as_ptr(), None, null_mut()))?;
            Owned::new(raw, |cl| cl.clReleaseContext)
        };
        Ok(Self { handle, devices: devices.to_vec() })
    }
}
