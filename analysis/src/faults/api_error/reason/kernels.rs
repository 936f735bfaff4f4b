//! Reasons that lie in a kernel's arguments and work sizes.

use clscope_format::{Argument, Given, Limit};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Check, Reason, Refused, given, matching, reason};
use crate::base::table::{DeviceIndex, KernelIndex};
use crate::base::units;
use crate::findings::phrases::list;
use crate::trace::run::Run;

pub(super) const CHECKS: &[Check] = &[
    (&["INVALID_ARG_INDEX"], argument_index),
    (&["INVALID_ARG_SIZE"], argument_size),
    (&["INVALID_ARG_VALUE"], argument_value),
    (&["INVALID_KERNEL_ARGS"], unset_arguments),
    (&["INVALID_WORK_DIMENSION"], dimensions),
    // NVIDIA's driver gives the general code for an empty range.
    (&["INVALID_GLOBAL_WORK_SIZE", "INVALID_VALUE"], empty_range),
    (&["INVALID_WORK_GROUP_SIZE"], required_size),
    (&["INVALID_WORK_GROUP_SIZE", "OUT_OF_RESOURCES"], too_large_for_device),
    (&["INVALID_WORK_ITEM_SIZE", "INVALID_WORK_GROUP_SIZE", "INVALID_VALUE"], too_long_a_side),
    (&["INVALID_WORK_GROUP_SIZE"], uneven_groups),
    (&["OUT_OF_RESOURCES"], local_memory),
];

type Size = [u64; 3];

/// Another local size changes the result of a kernel that is written for one.
const SMALLER_GROUP: &str = "Choose a local size within that limit. If the kernel uses local memory, \
                             barriers or group ids, change what it keeps for each group to match.";

/// The bytes of a built-in scalar or vector type, such as `float4`.
fn type_bytes(name: &str) -> Option<u64> {
    let scalar = name.trim_end_matches(|last: char| last.is_ascii_digit());
    let lanes = match &name[scalar.len()..] {
        "" => 1,
        "3" => 4,
        lanes => lanes.parse::<u8>().ok()?.into(),
    };
    let bytes = match scalar.strip_prefix('u').unwrap_or(scalar) {
        "char" => 1,
        "short" | "half" => 2,
        "int" | "float" => 4,
        "long" | "double" => 8,
        _ => return None,
    };
    Some(bytes * lanes)
}

/// The argument that `clSetKernelArg` was given.
struct Setting<'a> {
    phrase: String,
    type_name: &'a str,
    size_bytes: u64,
    is_null: bool,
    takes_memory: bool,
    is_local: bool,
}

fn setting<'a>(call: Refused<'a>) -> Option<Setting<'a>> {
    let (index, size_bytes, is_null, takes_memory) = given!(
        call,
        &Given::Argument { index, size_bytes, is_null, takes_memory } => (index, size_bytes, is_null, takes_memory)
    )?;
    let kernel = call.kernel()?;
    let declared = || call.catalog.declared_role(kernel, index as usize)?.takes_memory();
    let takes_memory = takes_memory.or_else(declared)?;
    let type_name = &call.catalog.kernels[kernel].parameters.get(index as usize)?.type_name;
    let argument = call.catalog.argument_phrase(kernel, index as usize);
    let phrase = format!("{argument} of kernel {}", call.catalog.kernel_label(kernel));
    let is_local = !takes_memory && type_name.ends_with('*');
    Some(Setting { phrase, type_name, size_bytes, is_null, takes_memory, is_local })
}

fn argument_index(call: Refused) -> Option<Reason> {
    let index = given!(call, &Given::Argument { index, .. } => index)?;
    let count = call.limit(Limit::KernelParameters).filter(|&count| u64::from(index) >= count)?;
    let kernel = call.catalog.kernel_label(call.kernel()?);
    let count = units::counted(count, "parameter");
    reason(
        format!("kernel {kernel} has {count}, so there is no argument {index}"),
        "Count arguments from 0, and check that the host code and the kernel are of one version.",
    )
}

fn argument_size(call: Refused) -> Option<Reason> {
    let Setting { phrase, type_name, size_bytes, takes_memory, is_local, .. } = setting(call)?;
    let given = units::counted(size_bytes, "byte");
    if is_local && size_bytes == 0 {
        let text = format!("{phrase} is local memory, and was given a size of 0");
        return reason(text, "Give local memory a size of at least one element.");
    }
    if (takes_memory || type_name == "sampler_t") && size_bytes != 8 {
        return reason(
            format!("{phrase} takes a handle of 8 bytes, and was given {given}"),
            "Pass the size and the address of the handle, as in sizeof(cl_mem), not of the data.",
        );
    }
    let bytes = type_bytes(type_name).filter(|&bytes| bytes != size_bytes)?;
    let bytes = units::counted(bytes, "byte");
    reason(
        format!("{phrase} is of type {type_name}, which has {bytes}, and was given {given}"),
        "Pass a value of the matching cl_ type: a size_t or a double is wider than an int or a float.",
    )
}

fn argument_value(call: Refused) -> Option<Reason> {
    match setting(call)? {
        Setting { phrase, is_local: true, is_null: false, .. } => reason(
            format!("{phrase} is local memory, and was given a value"),
            "For local memory, pass its size and a null pointer.",
        ),
        Setting { phrase, is_local: false, is_null: true, takes_memory, type_name, .. }
            if !takes_memory || type_name.starts_with("image") =>
        {
            reason(
                format!("{phrase} needs a value, and was given a null pointer"),
                "Pass the address of the value, not the value.",
            )
        }
        _ => None,
    }
}

fn unset_arguments(call: Refused) -> Option<Reason> {
    /// No driver allows more.
    const MAX_PARAMETERS: u64 = 1 << 14;
    let arguments = call.arguments()?;
    let kernel = call.kernel()?;
    let count = call.limit(Limit::KernelParameters)?.min(MAX_PARAMETERS) as usize;
    let is_unset = |&index: &usize| arguments.get(index).is_none_or(|set| *set == Argument::Unset);
    let unset = Vec::from_iter((0..count).filter(is_unset));
    if unset.is_empty() {
        return None;
    }
    let verb = if unset.len() > 1 { "were" } else { "was" };
    let named = list(unset.iter().map(|&index| call.catalog.argument_phrase(kernel, index)));
    reason(
        format!("{named} of kernel {} {verb} never set", call.catalog.kernel_label(kernel)),
        "Set every argument with clSetKernelArg before the launch, and check each result.",
    )
}

fn dimensions(call: Refused) -> Option<Reason> {
    let count = given!(call, &Given::Dimensions(count) => count)
        .filter(|count| !(1..=3).contains(count))?;
    reason(
        format!("work_dim is {count}, and must be 1, 2 or 3"),
        "Pass the number of dimensions, not a size.",
    )
}

fn local_size(call: Refused) -> Option<Size> {
    given!(call, &Given::WorkSizes { local, .. } => local)?
}

fn work_items(size: Size) -> u64 {
    size.into_iter().fold(1, u64::saturating_mul)
}

/// `1,000`, `16 x 16`.
fn spelled(call: Refused, size: Size) -> String {
    let dimensions = given!(call, &Given::Dimensions(count) => count as usize).unwrap_or(3);
    let shown = size.iter().rposition(|&side| side != 1).map_or(0, |last| last + 1).max(dimensions);
    size.into_iter().take(shown).map(units::count).join(" x ")
}

fn empty_range(call: Refused) -> Option<Reason> {
    let text = match given!(call, &Given::WorkSizes { global, .. } => global)? {
        None => "the global size is null".into(),
        Some(global) if global.contains(&0) => {
            format!("the global size is {}", spelled(call, global))
        }
        Some(_) => return None,
    };
    reason(text, "Skip the launch where there is no work; a marker can stand in for its event.")
}

fn required_size(call: Refused) -> Option<Reason> {
    let required = given!(call, &Given::RequiredLocalSize(size) => size)?;
    let asked = match given!(call, &Given::WorkSizes { local, .. } => local)? {
        None => "none was given".into(),
        Some(local) if local != required => format!("was given {}", spelled(call, local)),
        Some(_) => return None,
    };
    let kernel = call.catalog.kernel_label(call.kernel()?);
    let required = spelled(call, required);
    reason(
        format!("kernel {kernel} requires local size {required}, and {asked}"),
        "Pass the size in the kernel's reqd_work_group_size, which its code may rely on.",
    )
}

fn too_large_a_group(call: Refused, limit_clause: String) -> Option<Reason> {
    let local = local_size(call)?;
    let items = units::counted(work_items(local), "work-item");
    let text =
        format!("local size {} makes groups of {items}, and {limit_clause}", spelled(call, local));
    reason(text, SMALLER_GROUP)
}

fn too_large_for_device(call: Refused) -> Option<Reason> {
    let device = call.device()?;
    let limit = call.catalog.devices[device].info.max_work_group_size;
    if limit == 0 || work_items(local_size(call)?) <= limit {
        return None;
    }
    let device = call.catalog.device_phrase(device);
    too_large_a_group(call, format!("{device} takes at most {}", units::count(limit)))
}

/// The largest work-group with which each kernel was launched on each device.
#[derive(Default)]
pub(in crate::faults::api_error) struct AcceptedGroups(FxHashMap<(KernelIndex, DeviceIndex), u64>);

impl AcceptedGroups {
    pub fn add(&mut self, run: &Run) {
        for operation in run.operations.iter() {
            if let (Some(launch), Some(device)) = (operation.launch, operation.device)
                && let Some(local) = launch.local
            {
                let largest = self
                    .0
                    .entry((run.catalog.kernels.first_alike(launch.kernel), device))
                    .or_default();
                *largest = work_items(local).max(*largest);
            }
        }
    }

    /// NVIDIA's driver gives `CL_OUT_OF_RESOURCES` for a group whose registers do not fit. But it also
    /// runs larger groups than it promises to, so this is the reason only where there is no other,
    /// and where no such group was accepted.
    pub(super) fn too_large_for_kernel(&self, call: Refused) -> Option<Reason> {
        let kernel = call.kernel()?;
        let device = call.device()?;
        let limit = call.limit(Limit::KernelGroupItems)?;
        let accepted =
            self.0.get(&(call.catalog.kernels.first_alike(kernel), device)).copied().unwrap_or(0);
        let has_code = call.is("INVALID_WORK_GROUP_SIZE") || call.is("OUT_OF_RESOURCES");
        if !has_code || work_items(local_size(call)?) <= limit.max(accepted) {
            return None;
        }
        let kernel = call.catalog.kernel_label(kernel);
        let device = call.catalog.device_phrase(device);
        let limit = units::count(limit);
        too_large_a_group(call, format!("kernel {kernel} takes at most {limit} on {device}"))
    }
}

fn too_long_a_side(call: Refused) -> Option<Reason> {
    let local = local_size(call)?;
    let largest = given!(call, &Given::LargestLocalSize(size) => size)?;
    let axis = (0..3).find(|&axis| local[axis] > largest[axis])?;
    let [asked, limit] = [local[axis], largest[axis]].map(units::count);
    let device = call.catalog.device_phrase(call.device()?);
    reason(
        format!(
            "the local size is {asked} in dimension {axis}, and {device} takes at most {limit} there"
        ),
        SMALLER_GROUP,
    )
}

fn uneven_groups(call: Refused) -> Option<Reason> {
    let global = call.global_size()?;
    let local = local_size(call)?;
    if local.contains(&0) {
        let text = format!("the local size is {}", spelled(call, local));
        return reason(text, "To let the driver choose, pass a null pointer in place of zeros.");
    }
    if (0..3).all(|axis| global[axis] % local[axis] == 0) {
        return None;
    }
    let [local, global] = [local, global].map(|size| spelled(call, size));
    reason(
        format!("local size {local} does not divide global size {global}"),
        "Round the global size up to a multiple of the local size, and have the extra work-items \
         skip their loads and stores; they must still reach every barrier. A kernel that uses no \
         local memory, barrier or group id can be given no local size instead.",
    )
}

fn local_memory(call: Refused) -> Option<Reason> {
    let given = matching!(call.arguments()?.iter(), &Argument::Local { bytes } => bytes);
    // Some drivers leave the arguments out of their answer.
    let needed = call.limit(Limit::KernelLocalBytes)?.max(given.fold(0, u64::saturating_add));
    let limit = call.limit(Limit::DeviceLocalBytes).filter(|&limit| needed > limit)?;
    let kernel = call.catalog.kernel_label(call.kernel()?);
    let device = call.catalog.device_phrase(call.device()?);
    let [needed, limit] = [needed, limit].map(units::count);
    reason(
        format!("kernel {kernel} needs {needed} bytes of local memory, and {device} has {limit}"),
        "Shrink the local arrays to fit CL_DEVICE_LOCAL_MEM_SIZE, together with the tiles or \
         work-groups that index them.",
    )
}
