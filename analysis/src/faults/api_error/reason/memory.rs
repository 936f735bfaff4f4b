//! Reasons that lie in memory: ranges, flags, and allocations that do not fit.

use std::ops::Range;

use clscope_format::{Given, Limit, Memory as Flags, MemoryKind};
use itertools::Itertools;

use super::{Check, Reason, Refused, given, reason};
use crate::base::table::{DeviceIndex, MemoryIndex};
use crate::base::units;
use crate::model::host_memory::overlap;
use crate::thresholds::FULL_DEVICE_SHARE;

pub(super) const CHECKS: &[Check] = &[
    (&["INVALID_VALUE"], outside_buffer),
    (&["INVALID_VALUE", "INVALID_BUFFER_SIZE", "NULL"], no_bytes),
    (&["INVALID_VALUE"], region),
    (&["INVALID_VALUE"], pattern),
    (&["INVALID_VALUE"], not_mapped),
    (&["INVALID_VALUE"], flags),
    (&["MEM_COPY_OVERLAP"], copy_overlaps),
    (&["MISALIGNED_SUB_BUFFER_OFFSET"], misaligned),
    (&["INVALID_MEM_OBJECT"], nested_sub_buffer),
    (&["INVALID_OPERATION"], host_access),
    (&["INVALID_HOST_PTR"], host_pointer),
    (&["INVALID_IMAGE_SIZE", "INVALID_IMAGE_DESCRIPTOR"], image_size),
    (&["INVALID_BUFFER_SIZE"], too_large),
    (NO_ROOM, too_large),
    (NO_ROOM, device_is_full),
];

const NO_ROOM: &[&str] =
    &["MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_RESOURCES", "OUT_OF_HOST_MEMORY", "NULL"];

const READ_WRITE: u64 = 1;
const HOST_WRITE_ONLY: u64 = 1 << 7;
const HOST_READ_ONLY: u64 = 1 << 8;
const HOST_NO_ACCESS: u64 = 1 << 9;
const FLAG_NAMES: [(u64, &str); 9] = [
    (READ_WRITE, "CL_MEM_READ_WRITE"),
    (Flags::WRITE_ONLY, "CL_MEM_WRITE_ONLY"),
    (Flags::READ_ONLY, "CL_MEM_READ_ONLY"),
    (Flags::USE_HOST_PTR, "CL_MEM_USE_HOST_PTR"),
    (Flags::ALLOC_HOST_PTR, "CL_MEM_ALLOC_HOST_PTR"),
    (Flags::COPY_HOST_PTR, "CL_MEM_COPY_HOST_PTR"),
    (HOST_WRITE_ONLY, "CL_MEM_HOST_WRITE_ONLY"),
    (HOST_READ_ONLY, "CL_MEM_HOST_READ_ONLY"),
    (HOST_NO_ACCESS, "CL_MEM_HOST_NO_ACCESS"),
];
const IN_BYTES: &str =
    "Keep the offset plus the size within the buffer; all three count bytes, not elements.";

fn flag_names(flags: u64) -> String {
    FLAG_NAMES.iter().filter(|(bit, _)| flags & bit != 0).map(|(_, name)| name).join(" and ")
}

fn ranges(call: Refused) -> impl Iterator<Item = (MemoryIndex, Range<u64>)> {
    call.given.iter().filter_map(move |given| match *given {
        Given::Range { memory, offset_bytes, size_bytes } => {
            Some((call.memory(memory)?, offset_bytes..offset_bytes.saturating_add(size_bytes)))
        }
        _ => None,
    })
}

fn spelled(bytes: &Range<u64>) -> String {
    format!("bytes {} to {}", units::count(bytes.start), units::count(bytes.end))
}

fn past_the_end(call: Refused, memory: MemoryIndex, bytes: &Range<u64>) -> Option<String> {
    let size_bytes = call.catalog.memories[memory].size_bytes;
    if bytes.end <= size_bytes {
        return None;
    }
    let size = units::count(size_bytes);
    let label = call.catalog.memory_label(memory);
    Some(format!("it asks for {} of a {size}-byte buffer, {label}", spelled(bytes)))
}

fn outside_buffer(call: Refused) -> Option<Reason> {
    reason(ranges(call).find_map(|(memory, bytes)| past_the_end(call, memory, &bytes))?, IN_BYTES)
}

fn no_bytes(call: Refused) -> Option<Reason> {
    let is_new = given!(call, Given::NewMemory { size_bytes: Some(0), .. } => ()).is_some();
    let is_empty =
        ranges(call).any(|(_, bytes)| bytes.is_empty()) && call.function() != "clEnqueueFillBuffer";
    let is_the_reason = if is_new { !call.is("INVALID_VALUE") } else { is_empty };
    if !is_the_reason {
        return None;
    }
    reason("the size is 0".into(), "Skip the call where there is no data.")
}

fn crossed(sizes: [u64; 3]) -> String {
    sizes.map(units::count).join(" x ")
}

fn region(call: Refused) -> Option<Reason> {
    call.given.iter().find_map(|given| {
        let &Given::Region { memory, origin, size, pitches_bytes } = given else { return None };
        let memory = call.memory(memory)?;
        if size.contains(&0) {
            let text = format!("the region is {}", crossed(size));
            return reason(text, "Pass 1 for the dimensions that are not used.");
        }
        let last = [0, 1, 2].map(|axis| origin[axis].saturating_add(size[axis] - 1));
        let MemoryKind::Image { size: mut whole, .. } = call.catalog.memories[memory].kind else {
            return box_in_buffer(call, memory, [origin, last], size, pitches_bytes);
        };
        // The index into an array of rows stands second, and the catalog has it third.
        if whole[1] == 1 {
            whole[1] = whole[2];
        }
        if (0..3).all(|axis| last[axis] < whole[axis]) {
            return None;
        }
        let text = format!(
            "a region of {} from ({}) reaches outside {}, which is {}",
            crossed(size),
            origin.map(units::count).join("; "),
            call.catalog.memory_label(memory),
            crossed(whole)
        );
        reason(
            text,
            "Keep the origin plus the region within the image; both count pixels, not bytes.",
        )
    })
}

/// `corners` are the first and the last byte of the box.
fn box_in_buffer(
    call: Refused,
    memory: MemoryIndex,
    corners: [[u64; 3]; 2],
    size: [u64; 3],
    [row, slice]: [u64; 2],
) -> Option<Reason> {
    let row = if row == 0 { size[0] } else { row };
    let least_slice = row.saturating_mul(size[1]);
    let slice = if slice == 0 { least_slice } else { slice };
    for (name, pitch, least) in [("row", row, size[0]), ("slice", slice, least_slice)] {
        if pitch < least {
            let [pitch, least] = [pitch, least].map(units::count);
            return reason(
                format!(
                    "the {name} pitch is {pitch} bytes, and a {name} of the region takes {least}"
                ),
                "Pitches and the region's width count bytes; pass 0 for a packed layout.",
            );
        }
    }
    let [first, last] = corners.map(|[x, y, z]| {
        z.saturating_mul(slice).saturating_add(y.saturating_mul(row)).saturating_add(x)
    });
    reason(
        past_the_end(call, memory, &(first..last.saturating_add(1)))?,
        "Only the first of the origin and of the region counts bytes; the others count rows and slices.",
    )
}

fn pattern(call: Refused) -> Option<Reason> {
    let pattern_bytes = given!(call, &Given::PatternBytes(bytes) => bytes)?;
    let (_, bytes) = ranges(call).next()?;
    let pattern = units::counted(pattern_bytes, "byte");
    if !pattern_bytes.is_power_of_two() || pattern_bytes > 128 {
        let text = format!("a pattern of {pattern} is not a power of two up to 128");
        reason(text, "Fill elements of such a size with a kernel, or write them from the host.")
    } else if (bytes.start | bytes.end) % pattern_bytes != 0 {
        let text = format!("{} are no whole patterns of {pattern}", spelled(&bytes));
        reason(
            text,
            "The offset and the size count bytes, and are multiples of the pattern's size.",
        )
    } else {
        None
    }
}

fn not_mapped(call: Refused) -> Option<Reason> {
    given!(call, Given::NotMapped => ())?;
    let label = call.catalog.memory_label(call.memories().next()?);
    reason(
        format!("the pointer is no mapping of {label}"),
        "Unmap each mapping once, with the very pointer that the map returned.",
    )
}

fn flags(call: Refused) -> Option<Reason> {
    let exclusive = [
        READ_WRITE | Flags::WRITE_ONLY | Flags::READ_ONLY,
        Flags::USE_HOST_PTR | Flags::ALLOC_HOST_PTR,
        Flags::USE_HOST_PTR | Flags::COPY_HOST_PTR,
        HOST_WRITE_ONLY | HOST_READ_ONLY | HOST_NO_ACCESS,
    ];
    let flags = given!(call, &Given::NewMemory { flags, .. } => flags)?;
    let clash = exclusive.into_iter().map(|set| flags & set).find(|both| both.count_ones() > 1)?;
    reason(format!("{} exclude each other", flag_names(clash)), "Pass one of those flags.")
}

fn copy_overlaps(call: Refused) -> Option<Reason> {
    let in_root = ranges(call).map(|(memory, bytes)| {
        let offset_bytes = call.catalog.memories[memory].root_offset_bytes;
        let shift = |byte: u64| byte.saturating_add(offset_bytes);
        (call.catalog.root_of(memory), shift(bytes.start)..shift(bytes.end))
    });
    let ((root, source), (other, target)) = in_root.collect_tuple()?;
    if root != other || !overlap(&source, &target) {
        return None;
    }
    let label = call.catalog.memory_label(root);
    let [source, target] = [&source, &target].map(spelled);
    reason(
        format!("the source, {source}, overlaps the target, {target}, in {label}"),
        "Copy through a second buffer, with the copy back ordered after the first one.",
    )
}

fn misaligned(call: Refused) -> Option<Reason> {
    let origin = ranges(call).next()?.1.start;
    let alignment = call.limit(Limit::AlignmentBytes)?;
    if origin.checked_rem(alignment)? == 0 {
        return None;
    }
    let [origin, alignment] = [origin, alignment].map(units::count);
    reason(
        format!("origin {origin} is no multiple of {alignment} bytes, which the device needs"),
        "Pad the data so that each part starts at a multiple of CL_DEVICE_MEM_BASE_ADDR_ALIGN, which \
         counts bits; or give the kernel the whole buffer and an offset.",
    )
}

fn nested_sub_buffer(call: Refused) -> Option<Reason> {
    let memory = call.memories().next()?;
    if call.function() != "clCreateSubBuffer" || call.catalog.owns_storage(memory) {
        return None;
    }
    reason(
        format!("{} cannot have sub-buffers of its own", call.catalog.memory_label(memory)),
        "Make it from the parent, and add the two origins.",
    )
}

fn host_access(call: Refused) -> Option<Reason> {
    let (reads, writes) = given!(call, &Given::HostAccess { reads, writes } => (reads, writes))?;
    let memory = call.memories().next()?;
    let forbidding = HOST_NO_ACCESS
        | (u64::from(reads) * HOST_WRITE_ONLY)
        | (u64::from(writes) * HOST_READ_ONLY);
    let flag = call.catalog.memories[memory].flags & forbidding;
    if flag == 0 {
        return None;
    }
    reason(
        format!("{} was made with {}", call.catalog.memory_label(memory), flag_names(flag)),
        "Make the buffer without that flag.",
    )
}

fn host_pointer(call: Refused) -> Option<Reason> {
    let (flags, is_given) = given!(call, &Given::NewMemory { flags, has_host_pointer, .. } => (flags, has_host_pointer))?;
    let text = match (flags & (Flags::USE_HOST_PTR | Flags::COPY_HOST_PTR), is_given) {
        (0, true) => {
            "it has a host pointer, and neither CL_MEM_COPY_HOST_PTR nor CL_MEM_USE_HOST_PTR".into()
        }
        (needing @ 1.., false) => {
            format!("it has {}, and a null host pointer", flag_names(needing))
        }
        _ => return None,
    };
    reason(text, "Pass a host pointer together with one of those flags, or neither.")
}

fn image_size(call: Refused) -> Option<Reason> {
    let (size, largest) = given!(call, &Given::ImageSize { size, largest } => (size, largest))?;
    let axis = (0..3).find(|&axis| !(1..=largest[axis]).contains(&size[axis]))?;
    let side = ["width", "height", "depth"][axis];
    let [asked, limit] = [size[axis], largest[axis]].map(units::count);
    reason(
        format!("the image's {side} is {asked}, and must be from 1 to {limit}"),
        "Split the image into tiles within the device's limits, or use a buffer.",
    )
}

fn asked_bytes(call: Refused) -> Option<u64> {
    given!(call, &Given::NewMemory { size_bytes, .. } => size_bytes)?
}

fn too_large(call: Refused) -> Option<Reason> {
    let asked = asked_bytes(call)?;
    let limit = call.limit(Limit::AllocationBytes).filter(|&limit| asked > limit)?;
    let [asked, limit] = [asked, limit]
        .map(|bytes| format!("{} bytes ({})", units::count(bytes), units::bytes(bytes)));
    reason(
        format!("it asks for {asked}, and the device allocates at most {limit} at once"),
        "Split the data over buffers within CL_DEVICE_MAX_MEM_ALLOC_SIZE, and check the size for an overflow.",
    )
}

/// Drivers allocate when a buffer is first used, so any call can be the one that finds no room.
fn device_is_full(call: Refused) -> Option<Reason> {
    let catalog = call.catalog;
    let room_bytes = |device: &DeviceIndex| catalog.devices[*device].info.memory_bytes;
    let devices = catalog.contexts[call.context()?].devices.iter().copied();
    let device = call.device().or_else(|| devices.max_by_key(room_bytes))?;
    let (count, live_bytes) = catalog.live_memory(device, call.failed.span.start_ns);
    let asked = asked_bytes(call);
    let more = asked.map(|bytes| format!(" and asked for {} more", units::bytes(bytes)));
    let text = format!(
        "the program held {} in {}{}, and {} has {}",
        units::bytes(live_bytes),
        units::counted(count, "memory object"),
        more.unwrap_or_default(),
        catalog.device_phrase(device),
        units::bytes(room_bytes(&device))
    );
    let needed_bytes = live_bytes.saturating_add(asked.unwrap_or(0));
    if needed_bytes as f64 > FULL_DEVICE_SHARE * room_bytes(&device) as f64 {
        reason(
            text,
            "Release buffers once they are no longer needed, or work on the data in parts.",
        )
    } else if call.is("MEM_OBJECT_ALLOCATION_FAILURE") {
        reason(text, "That should fit, so check what other programs hold of the device's memory.")
    } else {
        // The other results have many causes, so they need the figures to bear this one out.
        None
    }
}
