//! Sets devices up for a sample, and waits for them.

use std::ffi::CStr;

use crate::cl::{Context, Device, Program, Queue};
use crate::error::Result;

/// A device, ready to run the kernels of one source.
pub struct Worker {
    pub context: Context,
    pub program: Program,
    pub queue: Queue,
}

/// A worker for each of `devices`. Those of one platform share a context.
pub fn workers(devices: &[Device], source: &str) -> Result<Vec<Worker>> {
    workers_with_options(devices, source, c"")
}

pub fn workers_with_options(
    devices: &[Device],
    source: &str,
    options: &CStr,
) -> Result<Vec<Worker>> {
    let mut workers = Vec::new();
    for group in devices.chunk_by(|a, b| a.platform == b.platform) {
        let context = Context::new(group)?;
        let program = Program::build(&context, source, options)?;
        for device in group {
            let queue = Queue::new(&context, device)?;
            workers.push(Worker { context: context.clone(), program: program.clone(), queue });
        }
    }
    Ok(workers)
}

/// Starts every queue, and then waits for all.
pub fn finish_all<'a>(workers: impl IntoIterator<Item = &'a Worker> + Clone) -> Result {
    workers.clone().into_iter().try_for_each(|worker| worker.queue.flush())?;
    workers.into_iter().try_for_each(|worker| worker.queue.finish())
}
