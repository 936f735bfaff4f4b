//! Tells a failure that the program handles from one that it ignores or dies of, by what comes next.
//!
//! An object that could not be made is handled if the program goes on to work, and never uses it. A
//! refused command is handled if the same work is then accepted in another form. So it is wrong about
//! a program that gives up OpenCL for code of its own, and about one that ignores a refused launch
//! and happens to make the same launch later.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::{AccessMode, Argument, CommandKind, Given, Identity};
use itertools::Itertools;

use super::failed_call::{FailedCall, FailedCalls};
use super::reason::{Refused, given};
use crate::base::table::{CommandIndex, ProcessIndex, TableIndex, ThreadIndex};
use crate::faults::cited::pointers_by_value;
use crate::faults::ending::has_ended_well;
use crate::trace::catalog::Catalog;
use crate::trace::error_name::error_name;
use crate::trace::run::{Class, Operation, Role, Run};

/// `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`.
pub(super) const DEPENDENCY_FAILED: i32 = -14;
/// The status that PoCL gives a command whose dependency failed.
const FAILED_ON_POCL: i32 = -1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Outcome {
    /// The program ignored it, or ended there.
    Unhandled,
    /// It is a question, whose failure changes nothing.
    Asked,
    /// The same work was accepted in another form.
    Retried,
    /// The program worked on without what it had asked for.
    DidWithout,
    /// The program had set a user event to an error code.
    Cancelled,
}

/// Objects that can take each other's place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Device,
    Context,
    Queue,
    Memory,
    /// A program before it is built.
    Source,
    Executable,
    Kernel,
    Other,
}

impl Family {
    fn made_by(function: &str) -> Option<Self> {
        const PREFIXES: [(&str, Family); 15] = [
            ("clCreateSubDevices", Family::Device),
            ("clCreateContext", Family::Context),
            ("clCreateCommandQueue", Family::Queue),
            ("clCreateBuffer", Family::Memory),
            ("clCreateSubBuffer", Family::Memory),
            ("clCreateImage", Family::Memory),
            ("clCreatePipe", Family::Memory),
            ("clCreateFrom", Family::Memory),
            ("clCreateProgram", Family::Source),
            ("clBuildProgram", Family::Executable),
            ("clCompileProgram", Family::Executable),
            ("clLinkProgram", Family::Executable),
            ("clCreateKernel", Family::Kernel),
            ("clCloneKernel", Family::Kernel),
            ("clCreate", Family::Other),
        ];
        if function.contains("Alloc") {
            return Some(Self::Memory);
        }
        PREFIXES.iter().find(|(prefix, _)| function.starts_with(prefix)).map(|&(_, family)| family)
    }

    /// The family of which this error says that the call was given no usable member.
    fn missed_by(code: i32) -> Option<Self> {
        match error_name(code) {
            "CL_INVALID_DEVICE" => Some(Self::Device),
            "CL_INVALID_CONTEXT" => Some(Self::Context),
            "CL_INVALID_COMMAND_QUEUE" => Some(Self::Queue),
            "CL_INVALID_MEM_OBJECT" => Some(Self::Memory),
            "CL_INVALID_PROGRAM" => Some(Self::Source),
            "CL_INVALID_PROGRAM_EXECUTABLE" => Some(Self::Executable),
            "CL_INVALID_KERNEL" => Some(Self::Kernel),
            _ => None,
        }
    }
}

/// What a failed call was for, which decides what counts as handling it.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Answer,
    Object(Family),
    /// A setting or a hint that the driver does not offer.
    Feature,
    /// A launch or a transfer that is past a limit of the driver's.
    Launch,
    Transfer,
    Release,
    /// The call is wrong on any driver.
    Nothing,
}

impl Need {
    fn of(call: &FailedCall) -> Self {
        const FEATURES: [&str; 8] = [
            "clSetKernelExecInfo",
            "clSetCommandQueueProperty",
            "clSetDefaultDeviceCommandQueue",
            "clSetProgramReleaseCallback",
            "clUnload",
            "clEnqueueMemAdvise",
            "clEnqueueMigrate",
            "clEnqueueSVMMigrate",
        ];
        let function = &*call.function;
        let error = error_name(call.code);
        let is_exhausted = matches!(
            error,
            "CL_MEM_OBJECT_ALLOCATION_FAILURE" | "CL_OUT_OF_RESOURCES" | "CL_OUT_OF_HOST_MEMORY"
        );
        let is_group = matches!(error, "CL_INVALID_WORK_GROUP_SIZE" | "CL_INVALID_WORK_ITEM_SIZE");
        let is_unsupported = matches!(error, "CL_INVALID_OPERATION" | "CL_MAP_FAILURE");
        if function.starts_with("clGet") || function == "clCreateContextFromType" {
            Self::Answer
        } else if let Some(family) = Family::made_by(function) {
            Self::Object(family)
        } else if function.starts_with("clRelease") {
            Self::Release
        } else if FEATURES.iter().any(|prefix| function.starts_with(prefix))
            && Family::missed_by(call.code).is_none()
            && !is_exhausted
        {
            Self::Feature
        } else if function == "clEnqueueNDRangeKernel" {
            if is_exhausted || is_group { Self::Launch } else { Self::Nothing }
        } else if function.starts_with("clEnqueue") && (is_exhausted || is_unsupported) {
            Self::Transfer
        } else {
            Self::Nothing
        }
    }
}

/// What the program did after its failures. Each time is that of the latest such call.
#[derive(Default)]
pub(super) struct Sequel {
    command_ns: BTreeMap<ProcessIndex, i64>,
    launch_ns: BTreeMap<ThreadIndex, i64>,
    /// Of a launch that was given a null pointer for a buffer.
    null_launch_ns: BTreeMap<ProcessIndex, i64>,
    made_ns: BTreeMap<(ProcessIndex, Family), i64>,
    /// The refused commands whose thread's next such command has been seen, and those that were retried,
    /// by their thread and their begin.
    followed: BTreeSet<(ThreadIndex, i64)>,
    retried: BTreeSet<(ThreadIndex, i64)>,
    /// When a user event was first set to each error code.
    cancelled_ns: BTreeMap<i32, i64>,
}

fn note_latest<Key: Ord>(times_ns: &mut BTreeMap<Key, i64>, key: Key, at_ns: i64) {
    let latest_ns = times_ns.entry(key).or_insert(at_ns);
    *latest_ns = at_ns.max(*latest_ns);
}

impl Sequel {
    /// `failed` has the failed calls up to the end of `run`.
    pub fn add(&mut self, run: &Run, failed: &FailedCalls) {
        self.add_cancellations(run);
        if failed.iter().all(|call| matches!(Need::of(call), Need::Answer | Need::Nothing)) {
            return;
        }
        let mut latest_calls = run.sites.map(|_| None);
        for (index, call) in run.calls.entries().filter(|(_, call)| run.owns(call.begin_ns)) {
            latest_calls[call.site] = Some(index);
        }
        let mut latest_launches = Vec::new();
        for &call in latest_calls.iter().flatten() {
            let site = run.site(call);
            let process = run.catalog.threads[site.thread].process;
            let at_ns = run.calls[call].begin_ns;
            if let Some(command) = run.command_of(call) {
                if run.class(command) != Class::Ordering {
                    note_latest(&mut self.command_ns, process, at_ns);
                }
                if run.operation(command).launch.is_some() {
                    note_latest(&mut self.launch_ns, site.thread, at_ns);
                    latest_launches.push(command);
                    if pointers_by_value(run, command).contains(&0) {
                        note_latest(&mut self.null_launch_ns, process, at_ns);
                    }
                }
            } else if let (Some(family), 0) = (Family::made_by(&site.function), site.result) {
                note_latest(&mut self.made_ns, (process, family), at_ns);
            }
        }
        for call in failed.iter() {
            self.look_for_retry(run, call, &latest_launches);
        }
    }

    fn add_cancellations(&mut self, run: &Run) {
        let cancels = |role| matches!(role, Role::SetUserEvent { status: ..0 });
        if run.catalog.user_events.is_empty() || !run.sites.iter().any(|site| cancels(site.role)) {
            return;
        }
        for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
            if let Role::SetUserEvent { status: status @ ..0 } = run.sites[call.site].role {
                let first_ns = self.cancelled_ns.entry(status).or_insert(call.begin_ns);
                *first_ns = call.begin_ns.min(*first_ns);
            }
        }
    }

    /// `latest_launches` has the last launch of each kind in the window.
    fn look_for_retry(&mut self, run: &Run, call: &FailedCall, latest_launches: &[CommandIndex]) {
        let need = Need::of(call);
        let key = (call.thread, call.span.start_ns);
        let Some(refused) = Refused::of(&run.catalog, call) else { return };
        if !matches!(need, Need::Launch | Need::Transfer) || self.retried.contains(&key) {
            return;
        }
        let is_good_and_later = |command: CommandIndex| {
            run.commands[command].status == 0 && run.call_of(command).begin_ns >= call.span.end_ns
        };
        let mut is_retried = need == Need::Launch
            && latest_launches.iter().any(|&launch| {
                is_good_and_later(launch) && repeats_range(run, refused, launch) == Some(true)
            });
        let target = refused.memories().last();
        let is_candidate = |operation: &Operation| match need {
            Need::Launch => operation.launch.is_some(),
            _ => operation.accesses.iter().any(|access| Some(access.memory) == target),
        };
        if !self.followed.contains(&key)
            && let Some(next) = next_command(run, call, is_candidate)
        {
            self.followed.insert(key);
            let takes_its_place = match need {
                Need::Launch => replaces_launch(run, refused, next),
                _ => replaces_transfer(refused, run.operation(next)),
            };
            is_retried |= is_good_and_later(next) && takes_its_place == Some(true);
        }
        if is_retried {
            self.retried.insert(key);
        }
    }

    /// Whether commands that ended with this status may have been cancelled on purpose.
    pub fn may_have_cancelled(&self, status: i32) -> bool {
        self.cancelled_ns.contains_key(&status)
            || matches!(status, DEPENDENCY_FAILED | FAILED_ON_POCL) && !self.cancelled_ns.is_empty()
    }

    /// In order of time.
    pub fn outcomes<'a>(
        &self,
        catalog: &Catalog,
        failed: &'a FailedCalls,
    ) -> Vec<(&'a FailedCall, Outcome)> {
        let unmade = failed.iter().filter(|call| Family::made_by(&call.function).is_some());
        let unmade_ns =
            unmade.map(|call| (call.process, call.span.start_ns)).into_grouping_map().min();
        let mut outcomes = Vec::<(&FailedCall, Outcome)>::new();
        for call in failed.iter() {
            let before = outcomes.last().map(|&(_, outcome)| outcome);
            let follows_unmade =
                unmade_ns.get(&call.process).is_some_and(|&ns| ns < call.span.start_ns);
            outcomes.push((call, self.outcome(catalog, call, before, follows_unmade)));
        }
        outcomes.sort_by_key(|(call, _)| (call.span.start_ns, call.thread));
        // A call that fails for want of an object shows that the failure to make it was ignored.
        let mut missed = BTreeSet::new();
        for (call, outcome) in outcomes.iter_mut().rev() {
            if let Need::Object(family) = Need::of(call)
                && missed.remove(&(call.process, family))
            {
                *outcome = Outcome::Unhandled;
            }
            if let (Outcome::Unhandled, Some(family)) = (*outcome, Family::missed_by(call.code))
                && (family == Family::Executable || was_given_null(catalog, call) != Some(false))
            {
                missed.insert((call.process, family));
            }
        }
        outcomes
    }

    /// `before` is the outcome of the like failure before it. `follows_unmade` says whether its
    /// process had failed to make an object.
    fn outcome(
        &self,
        catalog: &Catalog,
        call: &FailedCall,
        before: Option<Outcome>,
        follows_unmade: bool,
    ) -> Outcome {
        if call.code == DEPENDENCY_FAILED
            && self.cancelled_ns.values().any(|&at_ns| at_ns <= call.span.end_ns)
        {
            return Outcome::Cancelled;
        }
        let is_later = |at_ns: Option<&i64>| at_ns.is_some_and(|&at_ns| at_ns >= call.span.end_ns);
        let ends_well = has_ended_well(catalog);
        // A program that gives up may still fetch results, and its other threads may still launch.
        let works_on = if ends_well {
            is_later(self.command_ns.get(&call.process))
        } else {
            is_later(self.launch_ns.get(&call.thread))
        };
        let (is_handled, outcome) = match Need::of(call) {
            Need::Answer => (true, Outcome::Asked),
            Need::Object(family) => {
                let is_replaced = is_later(self.made_ns.get(&(call.process, family)));
                // A program whose binary is refused takes up the source, whatever comes of that.
                let is_settled = is_replaced && (ends_well || family == Family::Source);
                let uses_null =
                    family == Family::Memory && is_later(self.null_launch_ns.get(&call.process));
                (is_settled || works_on && !uses_null, Outcome::DidWithout)
            }
            Need::Feature => (works_on, Outcome::DidWithout),
            Need::Launch | Need::Transfer if call.is_past_records => {
                (works_on && before == Some(Outcome::Retried), Outcome::Retried)
            }
            Need::Launch | Need::Transfer => {
                (self.retried.contains(&(call.thread, call.span.start_ns)), Outcome::Retried)
            }
            // It cleans up after an object that was never made.
            Need::Release => {
                (follows_unmade && was_given_null(catalog, call) == Some(true), Outcome::DidWithout)
            }
            Need::Nothing => return Outcome::Unhandled,
        };
        if is_handled { outcome } else { Outcome::Unhandled }
    }
}

/// Whether one of its handles is null. `None` where the trace has none of them.
fn was_given_null(catalog: &Catalog, call: &FailedCall) -> Option<bool> {
    let handles = Refused::of(catalog, call)?.handles();
    handles.map(|handle| handle.identity == Identity::Null).max()
}

/// The thread's first such command after a failure, among those that `run` owns.
fn next_command(
    run: &Run,
    failed: &FailedCall,
    is_such: impl Fn(&Operation) -> bool,
) -> Option<CommandIndex> {
    let positions = run.commands_of(failed.thread);
    let earlier = (*run.commands)[positions.clone()]
        .partition_point(|command| run.calls[command.call].end_ns <= failed.span.end_ns);
    positions
        .skip(earlier)
        .map(CommandIndex::new)
        .find(|&command| run.owns(run.call_of(command).begin_ns) && is_such(run.operation(command)))
}

/// Whether the command runs a kernel of the refused one's name, on its device and its buffers.
fn has_same_kernel(run: &Run, refused: Refused, command: CommandIndex) -> Option<bool> {
    let operation = run.operation(command);
    let kernels = &run.catalog.kernels;
    let is_memory = |argument: &&Argument| run.argument_memory(command, argument).is_some();
    let buffers = refused.arguments()?.iter().filter(is_memory);
    let has_buffers = buffers.eq(run.arguments(command).iter().filter(is_memory));
    let has_name = kernels[operation.launch?.kernel].name == kernels[refused.kernel()?].name;
    Some(has_name && has_buffers && operation.device == refused.device())
}

/// Whether a launch at any later time does the refused one's work, or the last part of it. A tuner
/// tries other sizes first, and a program may split the range.
fn repeats_range(run: &Run, refused: Refused, command: CommandIndex) -> Option<bool> {
    let launch = run.operation(command).launch?;
    let asked = refused.global_size()?;
    let reach = [0, 1, 2].map(|axis| launch.offset[axis].saturating_add(launch.global[axis]));
    Some((launch.global == asked || reach == asked) && has_same_kernel(run, refused, command)?)
}

/// Whether the very next launch covers the range, with that kernel or with another that is given the
/// same arguments.
fn replaces_launch(run: &Run, refused: Refused, command: CommandIndex) -> Option<bool> {
    let operation = run.operation(command);
    let (global, asked) = (operation.launch?.global, refused.global_size()?);
    let arguments = refused.arguments()?;
    let is_fallback = operation.device == refused.device() && run.arguments(command) == arguments;
    let covers = (0..3).all(|axis| global[axis] >= asked[axis]);
    Some(covers && (is_fallback || has_same_kernel(run, refused, command)?))
}

/// Whether the next command on the object moves its bytes the same way.
fn replaces_transfer(refused: Refused, next: &Operation) -> Option<bool> {
    use CommandKind::{Copy, Fill, Map, Read, Write};
    let target = refused.memories().last()?;
    let only_reads = given!(refused, Given::HostAccess { writes: false, .. } => ()).is_some();
    let may_read = given!(refused, Given::HostAccess { reads: true, .. } => ()).is_some();
    let serves = next.accesses.iter().any(|access| {
        access.memory == target
            && if access.mode == AccessMode::Read { may_read } else { !only_reads }
    });
    Some(serves && matches!(next.kind, Read | Write | Copy | Fill | Map))
}
