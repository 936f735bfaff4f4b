//! Calls and commands that failed.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::table::{CallIndex, CommandIndex};
use crate::trace::error_name::error_name;
use crate::trace::run::{Run, Site};

#[derive(Clone, Debug, Default)]
pub struct ErrorTotals {
    pub count: u64,
    /// The first failed build's log, as the driver wrote it.
    pub detail: Option<String>,
}

/// A function, an error code, and how often the one gave the other.
pub(super) type Error<'a> = (&'a (Arc<str>, i32), &'a ErrorTotals);

/// Programs find out what a driver offers by asking and being refused.
pub(crate) fn is_routine_refusal(function: &str, code: i32) -> bool {
    const NO_SUCH_DEVICE: [&str; 4] = [
        "CL_DEVICE_NOT_FOUND",
        "CL_DEVICE_NOT_AVAILABLE",
        "CL_INVALID_DEVICE_TYPE",
        "CL_PLATFORM_NOT_FOUND_KHR",
    ];
    const NO_ANSWER: [&str; 6] = [
        "CL_INVALID_VALUE",
        "CL_INVALID_OPERATION",
        "CL_PROFILING_INFO_NOT_AVAILABLE",
        "CL_KERNEL_ARG_INFO_NOT_AVAILABLE",
        "CL_INVALID_GL_OBJECT",
        "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR",
    ];
    let name = error_name(code);
    let is_query = function.starts_with("clGet");
    is_query && NO_ANSWER.contains(&name)
        || (is_query || function == "clCreateContextFromType") && NO_SUCH_DEVICE.contains(&name)
}

/// A failed call, or the call of a command that failed after being accepted.
pub(crate) struct Failure {
    pub call: CallIndex,
    pub code: i32,
    pub command: Option<CommandIndex>,
}

/// Those whose calls the run owns, in order of time. `matters` picks among the failed calls.
pub(crate) fn failures(run: &Run, matters: impl Fn(&Site) -> bool) -> Vec<Failure> {
    let mut failures = Vec::new();
    let is_wanted = run.sites.map(|site| site.result != 0 && matters(site));
    if is_wanted.contains(&true) {
        for (call, _) in run.calls.entries().filter(|(_, call)| is_wanted[call.site]) {
            failures.push(Failure { call, code: run.site(call).result, command: None });
        }
    }
    if run.has_failed_commands() {
        for (index, command) in run.commands.entries().filter(|(_, command)| command.status != 0) {
            let code = command.status.into();
            failures.push(Failure { call: command.call, code, command: Some(index) });
        }
    }
    failures.retain(|failure| run.owns(run.calls[failure.call].begin_ns));
    failures.sort_by_key(|failure| (run.calls[failure.call].begin_ns, failure.call));
    failures
}

pub(super) fn add(errors: &mut BTreeMap<(Arc<str>, i32), ErrorTotals>, run: &Run) {
    for Failure { call, code, .. } in failures(run, |_| true) {
        let site = run.site(call);
        let error = errors.entry((site.function.clone(), code)).or_default();
        error.count += 1;
        if error.detail.is_none() {
            let process = run.catalog.threads[site.thread].process;
            let build = run.catalog.build_at(process, run.calls[call].begin_ns);
            error.detail = build.and_then(|build| build.log.clone());
        }
    }
}
