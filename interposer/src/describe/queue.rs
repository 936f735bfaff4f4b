//! Command queues.

use std::rc::Rc;
use std::sync::Arc;

use clscope_format::{self as format, Fact, ObjectId};
use opencl_sys::*;

use super::used::Adoptable;
use crate::call::{ActiveCall, Process};
use crate::driver::{Handle, Live, kind};
use crate::objects::{Cache, Life, Local, Queue, Table};
use crate::timing::budget::{NVIDIA, OTHER_GPUS, stamping_ns};
use crate::timing::{Backlog, ProfilingSwitch};

/// A queue's properties as the program asked for them.
pub struct Requested {
    pub properties: u64,
    pub replaced_array: Option<Vec<u64>>,
    pub profiling_added: bool,
}

type Owners<'a> = (Option<Live<'a, kind::Context>>, Option<Live<'a, kind::Device>>);

impl Adoptable for Queue {
    type Kind = kind::Queue;

    fn tables(call: &ActiveCall) -> (&Table<Self>, &Cache<Self>) {
        (&call.objects.queues, &call.thread.caches.queues)
    }

    #[cold]
    fn adopt(call: &ActiveCall, live: Live<kind::Queue>) -> Local<Self> {
        let (query, inherited) = (call.ask(live), inherited_with_hidden_profiling(live.handle()));
        let hidden = if inherited.is_some() { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let requested = Requested {
            properties: query.value(CL_QUEUE_PROPERTIES).unwrap_or(0) & !hidden,
            profiling_added: inherited.is_some(),
            replaced_array: inherited.and_then(|queue| queue.replaced_array.clone()),
        };
        let new = call.describe_queue((query.context(), query.device()), requested, Life::adopted);
        let announce = |queue: &Queue| call.fact(Fact::Queue(queue.fact.clone()));
        Rc::new(call.objects.queues.adopt(live.handle(), new, announce))
    }
}

fn inherited_with_hidden_profiling(handle: Handle) -> Option<Arc<Queue>> {
    let queue = Process::before_fork()?.objects.queues.get_without_waiting(handle)?;
    queue.backlog.hides_profiling().then_some(queue)
}

impl ActiveCall {
    pub fn add_queue(&self, handle: Handle, owners: Owners, requested: Requested) -> ObjectId {
        let queue = self.describe_queue(owners, requested, Life::created);
        self.fact(Fact::Queue(queue.fact.clone()));
        self.objects.queues.insert(handle, queue).life.id
    }

    /// Whether we added profiling to this queue, which may no longer exist.
    pub fn hides_profiling(&self, handle: Handle) -> bool {
        match Queue::known(self, handle) {
            Some(queue) => queue.backlog.hides_profiling(),
            None => inherited_with_hidden_profiling(handle).is_some(),
        }
    }

    fn describe_queue(
        &self,
        (context, device): Owners,
        requested: Requested,
        life: fn(ObjectId) -> Life,
    ) -> Queue {
        let Requested { properties, replaced_array, profiling_added } = requested;
        let device = device.map(|device| self.device(device));
        let is_on_cpu = device.as_ref().is_some_and(|device| device.is_cpu);
        let is_nvidias = device.as_ref().is_some_and(|device| device.is_nvidias);
        if let Some(pacer) = self.thread.pacer
            && device.as_ref().is_some_and(|device| !device.is_cpu)
        {
            pacer.allow_for(if is_nvidias { NVIDIA } else { OTHER_GPUS });
        }
        let fact = format::Queue {
            context: self.context_id(context),
            device: device.map(|device| device.life.id),
            id: self.objects.next_id(),
            properties,
            created_ns: self.end_ns(),
        };
        let backlog = Arc::new(Backlog::new(self.route, properties, profiling_added, is_on_cpu));
        let life = life(fact.id);
        let switches = is_nvidias && profiling_added && life.is_counted && self.thread.is_paced;
        let is_stamped = profiling_added && !is_nvidias && self.thread.pacer.is_some();
        let stamping_ns = if is_stamped { stamping_ns() } else { 0 };
        Queue {
            life,
            backlog,
            stamping_ns,
            switch: switches.then(ProfilingSwitch::on),
            replaced_array,
            fact,
        }
    }
}
