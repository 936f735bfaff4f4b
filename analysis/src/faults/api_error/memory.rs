//! Reasons that lie in memory: ranges, flags, and allocations that do not fit.

use std::ops::Range;

use clscope_format::{Given, Limit, Memory as Flags, MemoryKind};
use itertools::Itertools;

use super::reason::{Check, Reason, Refused, given, reason};
use crate::base::table::*;
use crate::base::units;
use crate::trace::catalog::Object;

pub(super) const CHECKS: &[Check] = &[
    ("INVALID_VALUE", outside_buffer),
    ("INVALID_VALUE INVALID_BUFFER_SIZE", no_bytes),
    ("INVALID_VALUE", region),
    ("INVALID_VALUE", pattern),
    ("INVALID_VALUE", not_mapped),
    ("INVALID_VALUE", flags),
    ("MEM_COPY_OVERLAP", overlap),
    ("MISALIGNED_SUB_BUFFER_OFFSET", misaligned),
    ("INVALID_MEM_OBJECT", nested_sub_buffer),
    ("INVALID_OPERATION", host_access),
    ("INVALID_HOST_PTR", host_pointer),
    ("INVALID_IMAGE_SIZE INVALID_IMAGE_DESCRIPTOR", image_size),
    (
        "INVALID_BUFFER_SIZE MEM_OBJECT_ALLOCATION_FAILURE OUT_OF_RESOURCES OUT_OF_HOST_MEMORY",
        too_large,
    ),
    ("MEM_OBJECT_ALLOCATION_FAILURE OUT_OF_RESOURCES OUT_OF_HOST_MEMORY", device_is_full),
];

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

fn first_memory(call: Refused) -> Option<MemoryIndex> {
    call.objects().find_map(|own| if let Object::Memory(index) = own { Some(index) } else { None })
}

fn spelled(bytes: &Range<u64>) -> String {
    format!("bytes {} to {}", units::count(bytes.start), units::count(bytes.end))
}

fn past_the_end(call: Refused, memory: MemoryIndex, bytes: &Range<u64>) -> Option<String> {
    let size_bytes =
        Some(call.catalog.memories[memory].size_bytes).filter(|&size| bytes.end > size)?;
    let (size, label) = (units::count(size_bytes), call.catalog.memory_label(memory));
    Some(format!("it asks for {} of a {size}-byte buffer, {label}", spelled(bytes)))
}

fn outside_buffer(call: Refused) -> Option<Reason> {
    reason(ranges(call).find_map(|(memory, bytes)| past_the_end(call, memory, &bytes))?, IN_BYTES)
}

fn no_bytes(call: Refused) -> Option<Reason> {
    let is_new = given!(call, Given::NewMemory { size_bytes: Some(0), .. } => ()).is_some();
    let is_empty =
        ranges(call).any(|(_, bytes)| bytes.is_empty()) && call.function != "clEnqueueFillBuffer";
    (if is_new { call.is("INVALID_BUFFER_SIZE") } else { is_empty }).then_some(())?;
    reason("the size is 0".into(), "Skip the call where there is no data.")
}

fn region(call: Refused) -> Option<Reason> {
    let crossed = |sizes: [u64; 3]| sizes.map(units::count).join(" x ");
    call.given.iter().find_map(|given| {
        let &Given::Region { memory, origin, size, pitches_bytes: [row, slice] } = given else { return None };
        let memory = call.memory(memory)?;
        if size.contains(&0) {
            return reason(format!("the region is {}", crossed(size)), "Pass 1 for the dimensions that are not used.");
        }
        let last = [0, 1, 2].map(|axis| origin[axis].saturating_add(size[axis] - 1));
        if let MemoryKind::Image { size: mut whole, .. } = call.catalog.memories[memory].kind {
            // The index into an array of rows stands second, and the catalog has it third.
            whole[1] = if whole[1] == 1 { whole[2] } else { whole[1] };
            (0..3).find(|&axis| last[axis] >= whole[axis])?;
            let (label, origin) = (call.catalog.memory_label(memory), origin.map(units::count).join("; "));
            return reason(
                format!("a region of {} from ({origin}) reaches outside {label}, which is {}", crossed(size), crossed(whole)),
                "Keep the origin plus the region within the image; both count pixels, not bytes.",
            );
        }
        let row = if row == 0 { size[0] } else { row };
        let least_slice = row.saturating_mul(size[1]);
        let slice = if slice == 0 { least_slice } else { slice };
        let pitches = [("row", row, size[0]), ("slice", slice, least_slice)];
        if let Some((name, pitch, least)) = pitches.into_iter().find(|(_, pitch, least)| pitch < least) {
            let [pitch, least] = [pitch, least].map(units::count);
            return reason(
                format!("the {name} pitch is {pitch} bytes, and a {name} of the region takes {least}"),
                "Pitches and the region's width count bytes; pass 0 for a packed layout.",
            );
        }
        let byte = |[x, y, z]: [u64; 3]| z.saturating_mul(slice).saturating_add(y.saturating_mul(row)).saturating_add(x);
        let text = past_the_end(call, memory, &(byte(origin)..byte(last).saturating_add(1)))?;
        reason(text, "Only the first of the origin and of the region counts bytes; the others count rows and slices.")
    })
}

fn pattern(call: Refused) -> Option<Reason> {
    let (pattern_bytes, (_, bytes)) =
        (given!(call, &Given::PatternBytes(own) => own)?, ranges(call).next()?);
    let pattern = units::counted(pattern_bytes, "byte");
    let text = match pattern_bytes {
        _ if !pattern_bytes.is_power_of_two() || pattern_bytes > 128 => {
            format!("a pattern of {pattern} is not a power of two up to 128")
        }
        _ if (bytes.start | bytes.end) % pattern_bytes != 0 => {
            format!("{} are no whole patterns of {pattern}", spelled(&bytes))
        }
        _ => return None,
    };
    reason(
        text,
        "Pass the size of one element as the pattern's, and an offset and a size that are multiples of it.",
    )
}

fn not_mapped(call: Refused) -> Option<Reason> {
    given!(call, Given::NotMapped => ())?;
    reason(
        format!("the pointer is no mapping of {}", call.catalog.memory_label(first_memory(call)?)),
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

fn overlap(call: Refused) -> Option<Reason> {
    let in_root = ranges(call).map(|(memory, bytes)| {
        let own = &call.catalog.memories[memory];
        let shift = |byte: u64| byte.saturating_add(own.root_offset_bytes);
        (own.root, shift(bytes.start)..shift(bytes.end))
    });
    let ((root, source), (other, target)) = in_root.collect_tuple()?;
    (root == other && source.start < target.end && target.start < source.end).then_some(())?;
    let label = call.catalog.memory_label(root);
    reason(
        format!(
            "the source, {}, overlaps the target, {}, in {label}",
            spelled(&source),
            spelled(&target)
        ),
        "Copy through a second buffer.",
    )
}

fn misaligned(call: Refused) -> Option<Reason> {
    let (origin, alignment) = (ranges(call).next()?.1.start, call.limit(Limit::AlignmentBytes)?);
    origin.checked_rem(alignment).filter(|&rest| rest != 0)?;
    let [origin, alignment] = [origin, alignment].map(units::count);
    reason(
        format!("origin {origin} is no multiple of {alignment} bytes, which the device needs"),
        "Align the sub-buffer's origin to CL_DEVICE_MEM_BASE_ADDR_ALIGN, which counts bits.",
    )
}

fn nested_sub_buffer(call: Refused) -> Option<Reason> {
    let memory = first_memory(call).filter(|_| call.function == "clCreateSubBuffer")?;
    (call.catalog.memories[memory].root != memory).then_some(())?;
    reason(
        format!("{} cannot have sub-buffers of its own", call.catalog.memory_label(memory)),
        "Make it from the parent, and add the two origins.",
    )
}

fn host_access(call: Refused) -> Option<Reason> {
    let (reads, writes) = given!(call, &Given::HostAccess { reads, writes } => (reads, writes))?;
    let memory = first_memory(call)?;
    let forbidding = HOST_NO_ACCESS
        | (u64::from(reads) * HOST_WRITE_ONLY)
        | (u64::from(writes) * HOST_READ_ONLY);
    let flag = Some(call.catalog.memories[memory].flags & forbidding).filter(|&flag| flag != 0)?;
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
    let (side, [asked, limit]) =
        (["width", "height", "depth"][axis], [size[axis], largest[axis]].map(units::count));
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
    let (catalog, context) = (call.catalog, call.context()?);
    let largest = || {
        catalog.contexts[context]
            .devices
            .iter()
            .copied()
            .max_by_key(|&own| catalog.devices[own].info.memory_bytes)
    };
    let device = call.device().or_else(largest)?;
    let (count, live_bytes) = catalog.live_memory(device, call.begin_ns);
    let (asked, room) = (asked_bytes(call), catalog.devices[device].info.memory_bytes);
    // The other two codes have many causes, so they need the figures to bear this one out.
    let is_full = live_bytes.saturating_add(asked.unwrap_or(0)) > room - room / 10;
    (is_full || call.is("MEM_OBJECT_ALLOCATION_FAILURE")).then_some(())?;
    let asked = asked
        .map(|bytes| format!(" and asked for {} more", units::bytes(bytes)))
        .unwrap_or_default();
    let (held, count) = (units::bytes(live_bytes), units::counted(count, "memory object"));
    let text = format!(
        "the program held {held} in {count}{asked}, and {} has {}",
        catalog.device_phrase(device),
        units::bytes(room)
    );
    match is_full {
        true => reason(
            text,
            "Release buffers once they are no longer needed, or work on the data in parts.",
        ),
        false => reason(
            text,
            "That should fit, so check what other programs hold of the device's memory.",
        ),
    }
}
