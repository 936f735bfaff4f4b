//! Platforms, devices and contexts.

use std::sync::Arc;

use super::table::{Life, object};
use crate::driver::Handle;

pub struct Platform {
    pub life: Life,
    /// SOCL hands its commands to other platforms, and crashes on queries beyond the basic ones.
    pub forwards: bool,
    pub is_nvidias: bool,
    pub is_at_least_1_2: bool,
}
object!(Platform);

pub struct Device {
    pub life: Life,
    pub handle: Handle,
    pub forwards: bool,
    /// Its platform is NVIDIA's own.
    pub is_nvidias: bool,
    pub is_cpu: bool,
    /// Both it and its platform: a device may claim more than its platform has.
    pub is_at_least_1_2: bool,
}
object!(Device);

pub struct Context {
    pub life: Life,
    pub devices: Vec<Arc<Device>>,
}
object!(Context);
