//! Command queues.

use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{self as format, Fact, ObjectId};
use opencl_sys::*;

use super::Life;
use super::table::{Local, object};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::driver::Handle;
use crate::entry::Route;
use crate::session::Session;
use crate::timing::Backlog;

#[repr(align(128))]
pub struct Queue {
    pub life: Life,
    pub handle: Handle,
    pub route: &'static Route,
    pub backlog: Backlog,
    /// As the program believes them to be.
    properties: AtomicU64,
    /// The program's own array, where we passed the driver another.
    pub replaced_array: Option<Vec<u64>>,
    /// Whether the driver's queue profiles.
    profiles: bool,
    fact: format::Queue,
}
object!(Queue);

/// A queue as the program asked for it.
pub struct Requested {
    pub context: Option<Handle>,
    pub device: Option<Handle>,
    pub properties: u64,
    pub replaced_array: Option<Vec<u64>>,
    pub profiling_added: bool,
}

impl Queue {
    pub fn is_in_order(&self) -> bool {
        self.properties.load(Relaxed) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    pub fn hides_profiling(&self) -> bool {
        self.profiles && self.properties.load(Relaxed) & CL_QUEUE_PROFILING_ENABLE == 0
    }

    /// Follows `clSetCommandQueueProperty`, and returns the queue's new description.
    pub fn switch(&self, bits: u64, on: bool) -> Fact {
        let before = self.properties.load(Relaxed);
        let properties = if on { before | bits } else { before & !bits };
        self.properties.store(properties, Relaxed);
        Fact::Queue(format::Queue { properties, ..self.fact.clone() })
    }
}

impl ActiveCall {
    pub fn add_queue(&self, handle: Handle, requested: Requested) -> ObjectId {
        let queue = self.describe_queue(handle, requested, Life::created);
        self.thread.fact(Fact::Queue(queue.fact.clone()));
        self.objects.queues.insert(handle, queue).life.id
    }

    #[inline]
    pub fn known_queue(&self, handle: Handle) -> Option<Local<Queue>> {
        self.thread.caches.queues.get(&self.objects.queues, handle)
    }

    #[inline]
    pub fn queue(&self, handle: Handle) -> Local<Queue> {
        self.known_queue(handle).unwrap_or_else(|| self.adopt_queue(handle))
    }

    #[cold]
    fn adopt_queue(&self, handle: Handle) -> Local<Queue> {
        let query = self.route.query(Function::clGetCommandQueueInfo, handle);
        let inherited = Session::before_fork()
            .and_then(|parent| parent.objects.queues.get_without_waiting(handle))
            .filter(|queue| queue.hides_profiling());
        let hidden = if inherited.is_some() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let requested = Requested {
            context: query.handle(CL_QUEUE_CONTEXT),
            device: query.handle(CL_QUEUE_DEVICE),
            properties: query.value(CL_QUEUE_PROPERTIES).unwrap_or(0) & !hidden,
            profiling_added: inherited.is_some(),
            replaced_array: inherited.and_then(|queue| queue.replaced_array.clone()),
        };
        let new = self.describe_queue(handle, requested, Life::adopted);
        Rc::new(
            self.objects
                .queues
                .adopt(handle, new, |queue| self.thread.fact(Fact::Queue(queue.fact.clone()))),
        )
    }

    fn describe_queue(
        &self,
        handle: Handle,
        requested: Requested,
        life: fn(ObjectId) -> Life,
    ) -> Queue {
        let Requested { context, device, properties, replaced_array, profiling_added } = requested;
        let fact = format::Queue {
            context: self.context_id(context),
            device: device.map(|device| self.device(device).life.id),
            id: self.objects.next_id(),
            properties,
            created_ns: self.end_ns(),
        };
        Queue {
            life: life(fact.id),
            handle,
            route: self.route,
            backlog: Backlog::default(),
            properties: AtomicU64::new(properties),
            replaced_array,
            profiles: profiling_added || properties & CL_QUEUE_PROFILING_ENABLE != 0,
            fact,
        }
    }
}
