//! Contexts.

use std::sync::Arc;

use clscope_format::{self as format, Fact, ObjectId};
use opencl_sys::CL_CONTEXT_DEVICES;

use super::table::object;
use super::{Device, Life};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::driver::Handle;

pub struct Context {
    pub life: Life,
    pub devices: Vec<Arc<Device>>,
}
object!(Context);

impl ActiveCall {
    /// With no `devices`, asks the driver for them.
    pub fn add_context(&self, handle: Handle, devices: &[Handle]) -> ObjectId {
        let context = self.describe_context(handle, devices, Life::created);
        self.announce_context(&context);
        self.objects.contexts.insert(handle, context).life.id
    }

    pub fn context(&self, handle: Handle) -> Arc<Context> {
        self.objects.contexts.get(handle).unwrap_or_else(|| {
            let new = self.describe_context(handle, &[], Life::adopted);
            self.objects.contexts.adopt(handle, new, |context| self.announce_context(context))
        })
    }

    pub fn context_id(&self, handle: Option<Handle>) -> ObjectId {
        handle.map(|handle| self.context(handle).life.id).unwrap_or_default()
    }

    fn describe_context(
        &self,
        handle: Handle,
        given: &[Handle],
        life: fn(ObjectId) -> Life,
    ) -> Context {
        let query = self.route.query(Function::clGetContextInfo, handle);
        let asked = given.is_empty().then(|| query.list(CL_CONTEXT_DEVICES)).flatten();
        let mut devices: Vec<Arc<Device>> = Vec::new();
        for device in asked.as_deref().unwrap_or(given).iter().filter_map(|d| d.non_null()) {
            if devices.iter().all(|known| known.handle != device) {
                devices.push(self.device(device));
            }
        }
        Context { life: life(self.objects.next_id()), devices }
    }

    fn announce_context(&self, context: &Context) {
        self.thread.fact(Fact::Context(format::Context {
            id: context.life.id,
            devices: context.devices.iter().map(|device| device.life.id).collect(),
            created_ns: self.end_ns(),
        }));
    }
}
