//! Turns the ids and times of one process into the catalog's.

use std::sync::Arc;

use clscope_format::limits::MAX_TIME_NS;
use clscope_format::{Malformed, ObjectId, ThreadId};

use super::{Object, Process};
use crate::base::table::{
    ContextIndex, DeviceIndex, KernelIndex, MemoryIndex, PlatformIndex, ProgramIndex, QueueIndex,
    ThreadIndex, UserEventIndex,
};

#[derive(Clone, Copy)]
pub(crate) struct Resolver<'a> {
    pub process: &'a Process,
    /// Nothing was lost, so an id that names nothing is nonsense.
    pub strict: bool,
}

macro_rules! lookups {
    ($($name:ident: $variant:ident -> $index:ty),*) => {$(
        pub fn $name(&self, id: ObjectId) -> Result<Option<$index>, Malformed> {
            match self.process.object(id) {
                Some(Object::$variant(index)) => Ok(Some(index)),
                _ if id == ObjectId::default() => Ok(None),
                _ => self.dangling(),
            }
        }
    )*};
}

impl Resolver<'_> {
    lookups! {
        platform: Platform -> PlatformIndex,
        device: Device -> DeviceIndex,
        context: Context -> ContextIndex,
        queue: Queue -> QueueIndex,
        memory: Memory -> MemoryIndex,
        program: Program -> ProgramIndex,
        kernel: Kernel -> KernelIndex,
        user_event: UserEvent -> UserEventIndex
    }

    pub fn dangling<T>(&self) -> Result<Option<T>, Malformed> {
        if self.strict {
            Err(Malformed("it names an object that it does not hold"))
        } else {
            Ok(None)
        }
    }

    pub(super) fn devices(&self, ids: &[ObjectId]) -> Result<Vec<DeviceIndex>, Malformed> {
        ids.iter().filter_map(|&id| self.device(id).transpose()).collect()
    }

    /// `None` for a thread that made no call.
    pub(super) fn thread(&self, id: ThreadId) -> Option<ThreadIndex> {
        self.process.threads.get(&id).copied()
    }

    pub(super) fn time(&self, host_ns: u64) -> i64 {
        (host_ns.min(MAX_TIME_NS) as i64).saturating_add(self.process.shift_ns).max(0)
    }

    pub fn function(&self, index: u16) -> Arc<str> {
        let name = self.process.functions.get(usize::from(index));
        name.cloned().unwrap_or_else(|| "unknown function".into())
    }
}
