//! Maps and unmaps, and so which host memory is pinned.

use std::sync::Mutex;

use opencl_sys::*;

use super::buffer::Region;
use super::command::{Command, Events, Uses, enqueue};
use crate::abi::{In, Out, created, require};
use crate::model::residency::HOST;

struct Mapping {
    buffer: usize,
    addresses: std::ops::Range<usize>,
    offset: usize,
    written: bool,
    pinned: bool,
}

static MAPPINGS: Mutex<Vec<Mapping>> = Mutex::new(Vec::new());

pub fn is_pinned(address: usize) -> bool {
    MAPPINGS.lock().unwrap().iter().any(|each| each.pinned && each.addresses.contains(&address))
}

pub extern "C" fn map(
    queue: usize,
    buffer: usize,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    bytes: usize,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
    error: Out<cl_int>,
) -> usize {
    created(error, || {
        let region = Region::find(buffer, offset, bytes)?;
        let address = region.address();
        let mapping = Mapping {
            buffer,
            addresses: address..address + bytes,
            offset,
            written: flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0,
            pinned: region.buffer.flags & CL_MEM_ALLOC_HOST_PTR != 0,
        };
        let keeps_content = flags & CL_MAP_WRITE_INVALIDATE_REGION == 0;
        let status = enqueue(queue, Events(count, waits, event), |_| {
            Ok(Command {
                uses: Uses::Download,
                place: Some(HOST),
                bytes,
                blocking: blocking != CL_FALSE,
                reads: Vec::from_iter(keeps_content.then_some(region)),
                ..Command::new(CL_COMMAND_MAP_BUFFER, "map")
            })
        });
        require(status == CL_SUCCESS, status)?;
        MAPPINGS.lock().unwrap().push(mapping);
        Ok(address)
    })
}

pub extern "C" fn unmap(
    queue: usize,
    buffer: usize,
    address: usize,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    enqueue(queue, Events(count, waits, event), |device| {
        let mut mappings = MAPPINGS.lock().unwrap();
        let index = mappings
            .iter()
            .position(|each| (each.buffer, each.addresses.start) == (buffer, address));
        let mapping = mappings.swap_remove(index.ok_or(CL_INVALID_VALUE)?);
        let bytes = mapping.addresses.len();
        let region = Region::find(buffer, mapping.offset, bytes)?;
        // A pinned buffer stays on the host until a kernel needs it.
        let stays = mapping.pinned || device.settings.unified_memory;
        Ok(Command {
            uses: Uses::Upload,
            place: stays.then_some(HOST),
            bytes,
            duration_ns: if stays || !mapping.written {
                0
            } else {
                device.transfer_ns(bytes, true)
            },
            writes: Vec::from_iter(mapping.written.then_some(region)),
            ..Command::new(CL_COMMAND_UNMAP_MEM_OBJECT, "unmap")
        })
    })
}
