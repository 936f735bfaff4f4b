//! Command queues, and the order that they impose.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::context::Context;
use super::device::Device;
use crate::abi::{ClResult, In, Info, Out, answer, created, require, status};
use crate::handles::{self, Handle, Object};
use crate::model::schedule::{self, Progress, Request};
use crate::model::truth;
use crate::quirks::{Quirk, crash_if_fragile};

pub const KNOWN_PROPERTIES: u64 =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub struct Queue {
    pub handle: Handle,
    pub context: Arc<Context>,
    pub device: Arc<Device>,
    /// As it was made.
    properties: cl_command_queue_properties,
    profiles: AtomicBool,
    /// How many enqueue calls and `clFinish` are under way.
    open_calls: AtomicU32,
    property_array: Vec<u64>,
    order: Mutex<Order>,
}

#[derive(Default)]
struct Order {
    /// What every later command waits for.
    barrier: Option<Arc<Progress>>,
    /// The commands that no later one is known to wait for.
    open: Vec<Arc<Progress>>,
}

impl Object for Queue {
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;
}

impl Queue {
    pub fn profiles(&self) -> bool {
        self.profiles.load(Relaxed)
    }

    pub fn as_open_call<T>(&self, call: impl FnOnce() -> T) -> T {
        self.open_calls.fetch_add(1, Relaxed);
        let result = call();
        self.open_calls.fetch_sub(1, Relaxed);
        result
    }

    /// Puts `request` behind what it has to follow in this queue, and schedules it.
    pub fn submit(&self, kind: cl_command_type, mut request: Request) {
        let in_order = self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let joins = matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
        let mut order = self.order.lock().unwrap();
        request.behind = if in_order || (joins && request.wait_list.is_empty()) {
            std::mem::take(&mut order.open)
        } else {
            order.barrier.iter().cloned().collect()
        };
        if kind == CL_COMMAND_BARRIER {
            order.barrier = Some(request.progress.clone());
        }
        order.open.push(request.progress.clone());
        schedule::submit(request);
    }
}

fn make(
    context: usize,
    device: usize,
    properties: u64,
    property_array: Vec<u64>,
) -> ClResult<usize> {
    let (context, device) = (handles::find::<Context>(context)?, handles::find(device)?);
    require(context.devices.iter().any(|member| Arc::ptr_eq(member, &device)), CL_INVALID_DEVICE)?;
    require(properties & !KNOWN_PROPERTIES == 0, CL_INVALID_VALUE)?;
    let order = Mutex::default();
    Ok(handles::create(|handle| Queue {
        handle,
        context,
        device,
        properties,
        profiles: AtomicBool::new(properties & CL_QUEUE_PROFILING_ENABLE != 0),
        open_calls: AtomicU32::new(0),
        property_array,
        order,
    }))
}

pub extern "C" fn create(
    context: usize,
    device: usize,
    properties: u64,
    error: Out<cl_int>,
) -> usize {
    created(error, || make(context, device, properties, Vec::new()))
}

pub extern "C" fn create_with_properties(
    context: usize,
    device: usize,
    list: In<u64>,
    error: Out<cl_int>,
) -> usize {
    crash_if_fragile("clCreateCommandQueueWithProperties");
    created(error, || {
        let list = list.properties();
        let properties = match list[..] {
            [] | [0] => 0,
            [key, value, 0] if key == u64::from(CL_QUEUE_PROPERTIES) => value,
            _ => return Err(CL_INVALID_VALUE),
        };
        make(context, device, properties, list)
    })
}

pub extern "C" fn info(
    raw: usize,
    key: u32,
    room: usize,
    out: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer(room, out, size, || {
        let queue = handles::find::<Queue>(raw)?;
        Ok(match key {
            CL_QUEUE_CONTEXT => Info::of(queue.context.handle.raw()),
            CL_QUEUE_DEVICE => Info::of(queue.device.handle.raw()),
            CL_QUEUE_REFERENCE_COUNT => Info::of(queue.handle.references()),
            CL_QUEUE_PROPERTIES => {
                let profiling = if queue.profiles() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
                Info::of(queue.properties & !CL_QUEUE_PROFILING_ENABLE | profiling)
            }
            CL_QUEUE_PROPERTIES_ARRAY => Info::list(queue.property_array.clone()),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}

pub extern "C" fn set_property(raw: usize, bits: u64, on: cl_bool, _before: Out<u64>) -> cl_int {
    assert!(Quirk::SwitchableProfiling.is_on(), "clSetCommandQueueProperty crashes this driver");
    status(|| {
        require(bits == CL_QUEUE_PROFILING_ENABLE, CL_INVALID_QUEUE_PROPERTIES)?;
        let queue = handles::find::<Queue>(raw)?;
        assert_eq!(queue.open_calls.load(Relaxed), 0, "profiling is switched during a call");
        queue.profiles.store(on != CL_FALSE, Relaxed);
        truth::log_side_effect(if on == CL_FALSE { "profiling_off" } else { "profiling_on" });
        Ok(())
    })
}

/// Commands start without it.
pub extern "C" fn flush(raw: usize) -> cl_int {
    status(|| handles::find::<Queue>(raw).map(drop))
}

pub extern "C" fn finish(raw: usize) -> cl_int {
    status(|| {
        let queue = handles::find::<Queue>(raw)?;
        let open = queue.order.lock().unwrap().open.clone();
        queue.as_open_call(|| {
            for command in open {
                command.wait();
            }
        });
        require(!super::command::has_faulted(), CL_INVALID_COMMAND_QUEUE)
    })
}
