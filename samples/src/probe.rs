//! The smallest program that uses a device, for `clscope doctor`.

use crate::cl::{Argument, Buffer, Context, Device, Grid, HostArray, Program, Queue};
use crate::error::{Error, Result};

/// A write, a launch and a read.
pub const COMMANDS: u64 = 3;
const SOURCE: &str = "kernel void increment(global uint *words) { words[get_global_id(0)] += 1; }";
const WORDS: usize = Grid::GROUP;

pub fn device_names() -> Result<Vec<String>> {
    Ok(Device::all()?.into_iter().map(|device| device.name).collect())
}

/// Runs on the device that has this index in [`device_names`].
pub fn run(index: usize) -> Result {
    let devices = Device::all()?;
    let device = devices.get(index).ok_or(Error::NoDevice)?;
    let context = Context::new(std::slice::from_ref(device))?;
    let (queue, buffer) = (Queue::new(&context, device)?, Buffer::new(&context, WORDS)?);
    let kernel = Program::build(&context, SOURCE, c"")?.kernel(c"increment")?;
    let words = HostArray::blank(WORDS);
    queue.write(&buffer, 0, &words)?;
    queue.launch(kernel.with(&[Argument::Memory(&buffer)])?, Grid::line(WORDS))?;
    queue.read_blocking(&buffer, &words)?;
    queue.finish()
}
