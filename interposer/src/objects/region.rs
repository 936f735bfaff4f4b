//! What a raw pointer points into: an SVM or USM allocation, the mapping of a memory object, or a
//! buffer on its device.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::{Access, AccessMode, HostMemory, MemoryKind, ObjectId};

use super::memory::Memory;
use crate::base::lock::SharedLock;

/// Mappings may overlap, and so do sub-buffers, so the one that holds an address need not be the nearest below it.
const OVERLAPS_SEARCHED: usize = 16;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub id: ObjectId,
    pub kind: MemoryKind,
    pub address: u64,
    pub size_bytes: u64,
}

impl Allocation {
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size_bytes
    }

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
    /// The allocations that have been a kernel's argument.
    bound: BTreeSet<ObjectId>,
    /// One object may be mapped at one address several times.
    mappings: BTreeMap<(u64, ObjectId), Vec<Mapping>>,
    /// By context and device address.
    addressed: BTreeMap<(ObjectId, u64, ObjectId), Allocation>,
}

#[derive(Default)]
pub struct Regions(SharedLock<Maps>);

impl Regions {
    fn read<T>(&self, look: impl FnOnce(&Maps) -> T) -> T {
        look(&self.0.read())
    }

    fn write<T>(&self, change: impl FnOnce(&mut Maps) -> T) -> T {
        change(&mut self.0.write())
    }

    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        let below =
            self.read(|maps| maps.allocations.range(..=address).next_back().map(|(_, a)| *a));
        below.filter(|allocation| allocation.contains(address))
    }

    pub fn allocate(&self, allocation: Allocation) {
        self.write(|maps| maps.allocations.insert(allocation.address, allocation));
    }

    /// True the first time that it is asked of an allocation.
    pub fn is_first_binding(&self, allocation: ObjectId) -> bool {
        !self.read(|maps| maps.bound.contains(&allocation))
            && self.write(|maps| maps.bound.insert(allocation))
    }

    pub fn free(&self, address: u64) -> Option<ObjectId> {
        self.write(|maps| {
            let id = maps.allocations.remove(&address)?.id;
            maps.bound.remove(&id);
            maps.mappings.retain(|&(_, mapped), _| mapped != id);
            Some(id)
        })
    }

    pub fn map(&self, address: u64, mapping: Mapping) {
        let key = (address, mapping.access.memory);
        self.write(|maps| maps.mappings.entry(key).or_default().push(mapping));
    }

    pub fn is_mapped(&self, address: u64, memory: ObjectId) -> bool {
        self.read(|maps| maps.mappings.contains_key(&(address, memory)))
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

    /// Notes where a buffer lies on a device.
    pub fn address_buffer(&self, buffer: &Memory, address: u64) {
        let (id, size_bytes) = (buffer.life.id, buffer.shape.size_bytes);
        let allocation = Allocation { id, kind: MemoryKind::Buffer, address, size_bytes };
        let key = (buffer.context, address, id);
        if self.write(|maps| maps.addressed.insert(key, allocation)).is_none() {
            buffer.device_addresses.lock().push(address);
        }
    }

    pub fn addressed_buffer(&self, context: ObjectId, address: u64) -> Option<Allocation> {
        let keys = (context, 0, ObjectId(0))..=(context, address, ObjectId(u32::MAX));
        self.read(|maps| {
            let below = maps.addressed.range(keys).rev().take(OVERLAPS_SEARCHED);
            below.map(|(_, buffer)| *buffer).find(|buffer| buffer.contains(address))
        })
    }

    /// For an object that is released, perhaps while it is mapped.
    pub fn forget(&self, memory: &Memory) {
        let id = memory.life.id;
        if self.read(|maps| maps.mappings.keys().any(|&(_, mapped)| mapped == id)) {
            self.write(|maps| maps.mappings.retain(|&(_, mapped), _| mapped != id));
        }
        for address in memory.device_addresses.lock().drain(..) {
            self.write(|maps| maps.addressed.remove(&(memory.context, address, id)));
        }
    }

    pub fn host_memory(&self, address: u64) -> HostMemory {
        let is_mapped = self.read(|maps| {
            let below = maps.mappings.range(..=(address, ObjectId(u32::MAX))).rev();
            below.take(OVERLAPS_SEARCHED).any(|(&(start, _), mappings)| {
                mappings.iter().any(|mapping| address - start < mapping.host_bytes)
            })
        });
        HostMemory { address, pinned: is_mapped || self.allocation(address).is_some() }
    }
}
