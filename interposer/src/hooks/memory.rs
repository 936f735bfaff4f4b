//! Making buffers, images and pipes.

use clscope_format::{AccessMode, ObjectId};
use opencl_sys::*;

use super::Opaque;
use crate::base::guard::guarded;
use crate::call::ActiveCall;
use crate::contents::HostBytes;
use crate::describe::{Stated, stated_image};
use crate::driver::{Handle, Live};
use crate::objects::{Memory, Shape, rect_access};
use crate::timing::Depth;

/// Of `cl_ext_buffer_device_address`.
const MEM_DEVICE_ADDRESS: cl_uint = 0x5001;

/// What every call that makes a buffer or an image says: the context, the flags and host memory.
type Common = (Handle, u64, Opaque);

impl ActiveCall {
    /// # Safety
    /// The driver has just made `buffer` from these.
    unsafe fn add_buffer(
        &self,
        buffer: Handle,
        (context, flags, host): Common,
        size: usize,
    ) -> ObjectId {
        // SAFETY: by this function's contract.
        let context = self.context(unsafe { Live::new(context) }).life.id;
        let id = self.add_stated(buffer, Stated { context, host, ..Stated::buffer(flags, size) });
        let (address, bytes) = (host as u64, size as u64);
        self.note_initial_content(
            id,
            flags,
            HostBytes { address, bytes, rows: None, device_offset_bytes: 0 },
        );
        id
    }

    /// # Safety
    /// The driver has just made `image` from these.
    unsafe fn add_image(
        &self,
        image: Handle,
        (context, flags, host): Common,
        format: *const cl_image_format,
        pitches: [usize; 2],
        shape: impl FnOnce() -> Option<(cl_mem_object_type, [usize; 4], Handle)>,
    ) -> ObjectId {
        // SAFETY: by this function's contract.
        let (image, context, format) =
            unsafe { (Live::new(image), Live::new(context), format.as_ref()) };
        let id = self.add_memory(image, || {
            let (image_type, extents, parent) = shape()?;
            let form = stated_image(format?, image_type, extents)?;
            let (context, parent) = (self.context(context).life.id, parent.non_null());
            Some(Stated { context, parent: parent.map(|parent| (parent, 0)), flags, host, form })
        });
        if let Some(made) = self.objects.memory.get(image.handle()).filter(|_| host != 0) {
            let Shape { size_bytes: bytes, pitches: [row_bytes, slice_bytes], .. } = made.shape;
            let region = [row_bytes, slice_bytes / row_bytes.max(1), bytes / slice_bytes.max(1)];
            let rows = rect_access(
                id,
                AccessMode::Read,
                [0; 3],
                region,
                pitches.map(|pitch| pitch as u64),
            );
            let (address, rows) = (host as u64, rows.rect.map(|rect| (row_bytes, rect)));
            self.note_initial_content(
                id,
                flags,
                HostBytes { address, bytes, rows, device_offset_bytes: 0 },
            );
        }
        id
    }
}

fn pitches(shape: Option<&cl_image_desc>) -> [usize; 2] {
    shape.map_or([0; 2], |shape| [shape.image_row_pitch, shape.image_slice_pitch])
}

fn described(shape: &cl_image_desc) -> (cl_mem_object_type, [usize; 4], Handle) {
    let extents =
        [shape.image_width, shape.image_height, shape.image_depth, shape.image_array_size];
    (shape.image_type, extents, Handle(shape.buffer.addr()))
}

create_hook!(
    clCreateBuffer(context: Handle, flags: u64, size: usize, host: Opaque),
    |call, buffer| call.add_buffer(buffer, (context, flags, host), size)
);
create_hook!(
    clCreateBufferWithProperties | clCreateBufferWithPropertiesINTEL
        (context: Handle, properties: Opaque, flags: u64, size: usize, host: Opaque),
    |call, buffer| call.add_buffer(buffer, (context, flags, host), size)
);
create_hook!(
    clCreateBufferNV(context: Handle, flags: u64, vendor_flags: u64, size: usize, host: Opaque),
    |call, buffer| call.add_buffer(buffer, (context, flags, host), size)
);
create_hook!(
    clCreateSubBuffer(parent: Handle, flags: u64, kind: cl_uint, region: *const cl_buffer_region),
    |call, buffer| call.add_memory(Live::new(buffer), || {
        let region = region.as_ref().filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION)?;
        Some(Stated { parent: Some((parent, region.origin)), ..Stated::buffer(flags, region.size) })
    })
);
create_hook!(
    clCreateImage(
        context: Handle, flags: u64, format: *const cl_image_format, shape: *const cl_image_desc,
        host: Opaque
    ),
    |call, image| {
        let shape = shape.as_ref();
        call.add_image(image, (context, flags, host), format, pitches(shape), || shape.map(described))
    }
);
create_hook!(
    clCreateImageWithProperties(
        context: Handle, properties: Opaque, flags: u64, format: *const cl_image_format,
        shape: *const cl_image_desc, host: Opaque
    ),
    |call, image| {
        let shape = shape.as_ref();
        call.add_image(image, (context, flags, host), format, pitches(shape), || shape.map(described))
    }
);
create_hook!(
    clCreateImage2D(
        context: Handle, flags: u64, format: *const cl_image_format, width: usize, height: usize,
        row_pitch: usize, host: Opaque
    ),
    |call, image| call.add_image(image, (context, flags, host), format, [row_pitch, 0], || {
        Some((CL_MEM_OBJECT_IMAGE2D, [width, height, 1, 1], Handle::NULL))
    })
);
create_hook!(
    clCreateImage3D(
        context: Handle, flags: u64, format: *const cl_image_format, width: usize, height: usize,
        depth: usize, row_pitch: usize, slice_pitch: usize, host: Opaque
    ),
    |call, image| call.add_image(image, (context, flags, host), format, [row_pitch, slice_pitch], || {
        Some((CL_MEM_OBJECT_IMAGE3D, [width, height, depth, 1], Handle::NULL))
    })
);
create_hook!(
    clCreatePipe(
        context: Handle, flags: u64, packet: cl_uint, packets: cl_uint, properties: Opaque
    ),
    |call, pipe| call.add_memory(Live::new(pipe), || None)
);

hook!(
    clGetMemObjectInfo(
        memory: Handle, name: cl_uint, size: usize, value: *mut u64, size_out: *mut usize
    ) -> cl_int,
    |call, real| {
        if name == CL_MEM_REFERENCE_COUNT {
            guarded(|| call.thread.sweep_everywhere(Depth::AfterWait));
        }
        if name != MEM_DEVICE_ADDRESS || value.is_null() {
            return call.plain(|| real(memory, name, size, value, size_out));
        }
        let mut own_size = 0;
        let size_out = if size_out.is_null() { &raw mut own_size } else { size_out };
        call.record_if_ok(call.forward(|| real(memory, name, size, value, size_out)), || {
            // There is one address for each device of the context.
            let buffer = call.object::<Memory>(Live::new(memory));
            for at in 0..size.min(*size_out) / size_of::<u64>() {
                call.objects.regions.address_buffer(&buffer, value.add(at).read_unaligned());
            }
            None
        })
    },
    counted {
        let is_plain = ![CL_MEM_REFERENCE_COUNT, MEM_DEVICE_ADDRESS].contains(&name);
        is_plain.then(|| call.forward(|| real(memory, name, size, value, size_out)))
    }
);
