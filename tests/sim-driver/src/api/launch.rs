//! Kernel launches, and how long they take.

use opencl_sys::*;

use super::buffer::Region;
use super::command::{Command, Events, Uses, enqueue};
use super::device::{Device, MAX_GROUP_SIZE};
use super::kernel::{Argument, Kernel};
use crate::abi::{ClResult, In, Out, require};
use crate::handles;
use crate::model::residency::HOST;
use crate::stand_ins::{self, Launch, Value};

/// The work-group size where the program leaves the choice.
const DEFAULT_GROUP_SIZE: usize = 64;
/// An argument of this name sets the duration.
const DURATION_PARAMETER: &str = "sim_ns";
/// One of this name, unless it is 0, makes the kernel fault.
const FAULT_PARAMETER: &str = "sim_fault";

pub extern "C" fn range(
    queue: usize,
    kernel: usize,
    dimensions: u32,
    offset: In<usize>,
    global: In<usize>,
    local: In<usize>,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    enqueue(queue, Events(count, waits, event), |device| {
        require((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
        require(!global.is_null(), CL_INVALID_GLOBAL_WORK_SIZE)?;
        let padded = |sizes: In<usize>, unused| {
            let sizes = sizes.read(dimensions as usize);
            [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(unused))
        };
        let (offset, global, group) = (padded(offset, 0), padded(global, 1), padded(local, 1));
        let group_size = if local.is_null() { DEFAULT_GROUP_SIZE } else { group.iter().product() };
        let divides = global.iter().zip(group).all(|(items, group)| items.is_multiple_of(group));
        require(divides && (1..=MAX_GROUP_SIZE).contains(&group_size), CL_INVALID_WORK_GROUP_SIZE)?;
        describe(device, kernel, offset, global, group_size)
    })
}

pub extern "C" fn task(
    queue: usize,
    kernel: usize,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    enqueue(queue, Events(count, waits, event), |device| {
        Ok(Command { kind: CL_COMMAND_TASK, ..describe(device, kernel, [0; 3], [1; 3], 1)? })
    })
}

fn describe(
    device: &Device,
    kernel: usize,
    offset: [usize; 3],
    global: [usize; 3],
    group_size: usize,
) -> ClResult<Command> {
    let kernel = handles::find::<Kernel>(kernel)?;
    require(group_size <= kernel.max_group_size(), CL_OUT_OF_RESOURCES)?;
    let mut command = Command::new(CL_COMMAND_NDRANGE_KERNEL, "kernel");
    let mut launch = Launch { offset, global, arguments: Vec::new() };
    let arguments = kernel.arguments.lock().unwrap().clone();
    for (argument, parameter) in arguments.into_iter().zip(&kernel.declaration.parameters) {
        launch.arguments.push(match argument.ok_or(CL_INVALID_KERNEL_ARGS)? {
            Argument::Value(bytes) => Value::scalar(&bytes),
            Argument::Buffer(buffer) => {
                let region = Region::find_whole(buffer)?;
                if !parameter.read_only && region.buffer.flags & CL_MEM_READ_ONLY == 0 {
                    command.writes.push(region.clone());
                }
                command.reads.push(region.clone());
                Value::Buffer(region)
            }
        });
    }
    let stand_in = stand_ins::find(&kernel.declaration.name);
    let mut parameters = kernel.declaration.parameters.iter();
    let duration_ns = match parameters.position(|each| each.name == DURATION_PARAMETER) {
        Some(index) => launch.scalar(index),
        None => duration_ns(device, &launch, group_size, (stand_in.operations_per_item)(&launch)),
    };
    let fault = kernel.declaration.parameters.iter().position(|each| each.name == FAULT_PARAMETER);
    command.faults = fault.is_some_and(|index| launch.scalar(index) != 0);
    let work = Box::new(move || (stand_in.run)(&launch));
    Ok(Command { uses: Uses::Compute, duration_ns, work, ..command })
}

/// Each compute unit runs one work-group at a time, as many items at once as it has lanes.
fn duration_ns(
    device: &Device,
    launch: &Launch,
    group_size: usize,
    operations_per_item: u64,
) -> u64 {
    let settings = &device.settings;
    let groups = launch.global.iter().product::<usize>().div_ceil(group_size) as u64;
    let waves = groups.div_ceil((settings.compute_units / settings.cluster_units).max(1).into());
    let lanes = settings.lanes * settings.cluster_units;
    let cycles = waves * (group_size as u64).div_ceil(lanes.into()) * operations_per_item;
    cycles * 1000 / u64::from(settings.clock_mhz)
}

pub extern "C" fn native(
    queue: usize,
    function: Option<extern "C" fn(*mut u8)>,
    block: In<u8>,
    block_bytes: usize,
    buffer_count: u32,
    buffers: In<usize>,
    locations: In<usize>,
    count: u32,
    waits: In<usize>,
    event: Out<usize>,
) -> cl_int {
    enqueue(queue, Events(count, waits, event), |_| {
        let function = function.ok_or(CL_INVALID_VALUE)?;
        let buffers = buffers.read(buffer_count as usize).into_iter();
        let regions = buffers.map(Region::find_whole).collect::<ClResult<Vec<_>>>()?;
        let mut copy = block.read(block_bytes);
        for (region, location) in regions.iter().zip(locations.read(regions.len())) {
            let address = region.address().to_ne_bytes();
            let slot = copy.get_mut(location.wrapping_sub(block.address())..);
            *slot.and_then(<[u8]>::first_chunk_mut).ok_or(CL_INVALID_VALUE)? = address;
        }
        Ok(Command {
            uses: Uses::Host,
            place: Some(HOST),
            reads: regions.clone(),
            writes: regions,
            work: Box::new(move || function(copy.as_mut_ptr())),
            ..Command::new(CL_COMMAND_NATIVE_KERNEL, "native_kernel")
        })
    })
}
