//! The queries on one event.

use clscope_format::Stamps;
use opencl_sys::*;

use crate::api::Function;
use crate::driver::Handle;
use crate::entry::Route;

/// `CL_COMPLETE` or an error, once the command has ended. Timestamps cannot tell: some drivers
/// hand them out early.
pub fn final_status(route: &Route, event: Handle) -> Option<cl_int> {
    let mut status = [CL_QUEUED];
    let query = route.query(Function::clGetEventInfo, event.non_null()?);
    query.fill(CL_EVENT_COMMAND_EXECUTION_STATUS, &mut status)?;
    (status[0] <= CL_COMPLETE).then_some(status[0])
}

pub fn read(route: &Route, event: Handle) -> Stamps {
    const UNTOUCHED: u64 = 0xc15c_09e0_dead_57a3;
    const NAMES: [cl_uint; 4] = [
        CL_PROFILING_COMMAND_QUEUED,
        CL_PROFILING_COMMAND_SUBMIT,
        CL_PROFILING_COMMAND_START,
        CL_PROFILING_COMMAND_END,
    ];
    let query = route.query(Function::clGetEventProfilingInfo, event);
    let mut stamps = [UNTOUCHED; 4];
    for (name, stamp) in NAMES.into_iter().zip(&mut stamps) {
        if query.fill(name, std::slice::from_mut(stamp)).is_none() {
            return Stamps::Refused;
        }
    }
    if stamps.contains(&UNTOUCHED) { Stamps::Untouched } else { Stamps::Read(stamps) }
}
