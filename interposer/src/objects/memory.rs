//! Buffers, images and pipes, and the bytes of them that a command touches.

use std::rc::Rc;

use clscope_format::{self as format, Access, AccessMode, Fact, MemoryKind, ObjectId, Rect};
use opencl_sys::*;

use super::Life;
use super::table::{Local, object};
use crate::api::Function;
use crate::call::ActiveCall;
use crate::driver::Handle;

pub struct Memory {
    pub life: Life,
    pub flags: cl_mem_flags,
    pub shape: Shape,
}
object!(Memory);

/// The size of an object, and for an image how coordinates become bytes.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub size_bytes: u64,
    element_bytes: u64,
    pitches: [u64; 2],
}

impl Memory {
    pub fn range(&self, mode: AccessMode, offset_bytes: u64, length_bytes: u64) -> Access {
        Access { memory: self.life.id, mode, offset_bytes, length_bytes, rect: None }
    }

    pub fn whole(&self, mode: AccessMode) -> Access {
        self.range(mode, 0, self.shape.size_bytes)
    }

    pub fn pixels(&self, mode: AccessMode, mut origin: [u64; 3], mut region: [u64; 3]) -> Access {
        origin[0] = origin[0].saturating_mul(self.shape.element_bytes);
        region[0] = region[0].saturating_mul(self.shape.element_bytes);
        rect_access(self.life.id, mode, origin, region, self.shape.pitches)
    }
}

/// A box of bytes, as one range where it is contiguous. A pitch of 0 means tightly packed.
pub fn rect_access(
    memory: ObjectId,
    mode: AccessMode,
    [x, y, z]: [u64; 3],
    [width, rows, slices]: [u64; 3],
    [row_pitch, slice_pitch]: [u64; 2],
) -> Access {
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    let slice_pitch = if slice_pitch == 0 { rows.saturating_mul(row_pitch) } else { slice_pitch };
    let slice_bytes = width.saturating_mul(rows);
    let is_contiguous =
        (rows == 1 || row_pitch == width) && (slices == 1 || slice_pitch == slice_bytes);
    let rect = Rect { rows, row_pitch_bytes: row_pitch, slices, slice_pitch_bytes: slice_pitch };
    let row_start = z.saturating_mul(slice_pitch).saturating_add(y.saturating_mul(row_pitch));
    Access {
        memory,
        mode,
        offset_bytes: row_start.saturating_add(x),
        length_bytes: if is_contiguous { slice_bytes.saturating_mul(slices) } else { width },
        rect: (!is_contiguous).then_some(rect),
    }
}

impl ActiveCall {
    /// Enters a plain buffer, which needs no query.
    pub fn add_buffer(
        &self,
        handle: Handle,
        context: Handle,
        flags: u64,
        size: usize,
        host: usize,
    ) -> ObjectId {
        let fact = format::Memory {
            context: self.context(context).life.id,
            id: self.objects.next_id(),
            flags,
            size_bytes: size as u64,
            address: (host != 0).then_some(host as u64),
            created_ns: self.end_ns(),
            ..format::Memory::default()
        };
        let shape = Shape { size_bytes: fact.size_bytes, ..Shape::default() };
        let memory = Memory { life: Life::created(fact.id), flags, shape };
        self.thread.fact(Fact::Memory(fact));
        self.objects.memory.insert(handle, memory).life.id
    }

    /// Enters any memory object, as the driver describes it.
    pub fn add_memory(&self, handle: Handle) -> ObjectId {
        let (memory, fact) = self.describe_memory(handle, Life::created);
        self.thread.fact(Fact::Memory(fact));
        self.objects.memory.insert(handle, memory).life.id
    }

    pub fn known_memory(&self, handle: Handle) -> Option<Local<Memory>> {
        self.thread.caches.memory.get(&self.objects.memory, handle)
    }

    pub fn memory(&self, handle: Handle) -> Local<Memory> {
        self.known_memory(handle).unwrap_or_else(|| {
            let (new, fact) = self.describe_memory(handle, Life::adopted);
            Rc::new(
                self.objects.memory.adopt(handle, new, |_| self.thread.fact(Fact::Memory(fact))),
            )
        })
    }

    fn describe_memory(
        &self,
        handle: Handle,
        life: fn(ObjectId) -> Life,
    ) -> (Memory, format::Memory) {
        let query = self.route.query(Function::clGetMemObjectInfo, handle);
        let flat = Shape { size_bytes: query.value(CL_MEM_SIZE).unwrap_or(0), ..Shape::default() };
        let (kind, shape) = match query.value(CL_MEM_TYPE) {
            None | Some(CL_MEM_OBJECT_BUFFER) => (MemoryKind::Buffer, flat),
            Some(CL_MEM_OBJECT_PIPE) => (MemoryKind::Pipe, flat),
            Some(image_type) => self.describe_image(handle, image_type),
        };
        let parent = query.handle(CL_MEM_ASSOCIATED_MEMOBJECT).filter(|&parent| parent != handle);
        let offset_bytes = query.value(CL_MEM_OFFSET).unwrap_or(0);
        let fact = format::Memory {
            context: self.context_id(query.handle(CL_MEM_CONTEXT)),
            parent: parent.map(|parent| (self.memory(parent).life.id, offset_bytes)),
            id: self.objects.next_id(),
            kind,
            flags: query.value(CL_MEM_FLAGS).unwrap_or(0),
            size_bytes: shape.size_bytes,
            address: query.value(CL_MEM_HOST_PTR).filter(|&address| address != 0),
            created_ns: self.end_ns(),
        };
        (Memory { life: life(fact.id), flags: fact.flags, shape }, fact)
    }

    fn describe_image(
        &self,
        handle: Handle,
        image_type: cl_mem_object_type,
    ) -> (MemoryKind, Shape) {
        let query = self.route.query(Function::clGetImageInfo, handle);
        let extent = |name| query.value::<u64>(name).unwrap_or(0).max(1);
        let size = match image_type {
            CL_MEM_OBJECT_IMAGE2D => [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, 0],
            CL_MEM_OBJECT_IMAGE3D => [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH],
            CL_MEM_OBJECT_IMAGE2D_ARRAY => [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_ARRAY_SIZE],
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [CL_IMAGE_WIDTH, 0, CL_IMAGE_ARRAY_SIZE],
            _ => [CL_IMAGE_WIDTH, 0, 0],
        };
        let size = size.map(|name| if name == 0 { 1 } else { extent(name) });
        let element_bytes = extent(CL_IMAGE_ELEMENT_SIZE);
        let row_bytes = size[0].saturating_mul(element_bytes);
        let slice_bytes = row_bytes.saturating_mul(size[1]);
        let size_bytes = slice_bytes.saturating_mul(size[2]);
        let shape = Shape { size_bytes, element_bytes, pitches: [row_bytes, slice_bytes] };
        (MemoryKind::Image { size, element_bytes: element_bytes as u32 }, shape)
    }
}
