//! What a raw pointer points into: an SVM or USM allocation, or the mapping of a memory object.

use std::collections::BTreeMap;
use std::sync::{PoisonError, RwLock};

use clscope_format::{self as format, Access, AccessMode, Fact, HostMemory, MemoryKind, ObjectId};

use crate::call::ActiveCall;
use crate::driver::Handle;

/// Mappings may overlap, so the one that holds an address need not be the nearest below it.
const MAPPINGS_SEARCHED: usize = 16;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub id: ObjectId,
    pub kind: MemoryKind,
    pub address: u64,
    pub size_bytes: u64,
}

impl Allocation {
    /// From `address` on; to the end where there is no length.
    pub fn access(&self, mode: AccessMode, address: u64, length_bytes: Option<u64>) -> Access {
        let offset_bytes = address - self.address;
        let length_bytes = length_bytes.unwrap_or(self.size_bytes - offset_bytes);
        Access { memory: self.id, mode, offset_bytes, length_bytes, rect: None }
    }
}

#[derive(Clone, Copy)]
pub struct Mapping {
    pub access: Access,
    /// How far it reaches in host memory.
    pub host_bytes: u64,
}

#[derive(Default)]
struct Maps {
    allocations: BTreeMap<u64, Allocation>,
    /// One object may be mapped at one address several times.
    mappings: BTreeMap<(u64, ObjectId), Vec<Mapping>>,
}

#[derive(Default)]
pub struct Regions(RwLock<Maps>);

impl Regions {
    fn read<T>(&self, look: impl FnOnce(&Maps) -> T) -> T {
        look(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn write<T>(&self, change: impl FnOnce(&mut Maps) -> T) -> T {
        change(&mut self.0.write().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        let below =
            self.read(|maps| maps.allocations.range(..=address).next_back().map(|(_, a)| *a));
        below.filter(|allocation| address - allocation.address < allocation.size_bytes)
    }

    pub fn free(&self, address: u64) -> Option<ObjectId> {
        self.write(|maps| maps.allocations.remove(&address)).map(|allocation| allocation.id)
    }

    pub fn map(&self, address: u64, mapping: Mapping) {
        let key = (address, mapping.access.memory);
        self.write(|maps| maps.mappings.entry(key).or_default().push(mapping));
    }

    pub fn unmap(&self, address: u64, memory: ObjectId) -> Option<Mapping> {
        self.write(|maps| {
            let mappings = maps.mappings.get_mut(&(address, memory))?;
            let mapping = mappings.pop();
            if mappings.is_empty() {
                maps.mappings.remove(&(address, memory));
            }
            mapping
        })
    }

    /// For an object that is released while it is mapped.
    pub fn forget_mappings(&self, memory: ObjectId) {
        if self.read(|maps| maps.mappings.keys().any(|&(_, mapped)| mapped == memory)) {
            self.write(|maps| maps.mappings.retain(|&(_, mapped), _| mapped != memory));
        }
    }

    pub fn host_memory(&self, address: u64) -> HostMemory {
        let is_mapped = self.read(|maps| {
            let below = maps.mappings.range(..=(address, ObjectId(u32::MAX))).rev();
            below.take(MAPPINGS_SEARCHED).any(|(&(start, _), mappings)| {
                mappings.iter().any(|mapping| address - start < mapping.host_bytes)
            })
        });
        HostMemory { address, pinned: is_mapped || self.allocation(address).is_some() }
    }
}

impl ActiveCall {
    pub fn add_allocation(
        &self,
        pointer: Handle,
        context: Handle,
        kind: MemoryKind,
        flags: u64,
        size: usize,
    ) -> ObjectId {
        let (context, id) = (self.context(context).life.id, self.objects.next_id());
        let (address, size_bytes) = (pointer.0 as u64, size as u64);
        self.thread.fact(Fact::Memory(format::Memory {
            id,
            context,
            kind,
            flags,
            size_bytes,
            parent: None,
            address: Some(address),
            created_ns: self.end_ns(),
        }));
        let allocation = Allocation { id, kind, address, size_bytes };
        self.objects.regions.write(|maps| maps.allocations.insert(address, allocation));
        id
    }
}
