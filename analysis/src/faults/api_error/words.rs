//! What is said of failed calls and commands.

use itertools::Itertools;

use super::failed_call::FailedCall;
use super::reason::{Reason, Refused};
use super::recovery::{DEPENDENCY_FAILED, Outcome};
use crate::base::table::StackIndex;
use crate::base::units;
use crate::faults::suspects::Suspects;
use crate::faults::{Fault, LIKELY_ERROR, PROVEN_ERROR, PROVEN_NOTE, Standing};
use crate::findings::citation::Citation;
use crate::trace::catalog::Catalog;
use crate::trace::error_name::{error_name, result_label};

pub(super) const NO_PROFILING_INFO: i32 = -7;
/// A finding gives so many different reasons.
const MAX_REASONS: usize = 6;
const CANCELLED: &str = "None is needed where that is meant: a user event with an error code cancels all that waits for it.";

pub(super) struct Judged<'a> {
    pub call: &'a FailedCall,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
}

/// `clFinish at solver.c:52 failed with CL_OUT_OF_RESOURCES (-5), 3 times`.
fn failure_phrase(
    catalog: &Catalog,
    function: &str,
    stack: Option<StackIndex>,
    code: i32,
    count: u64,
) -> String {
    let mut phrase = units::shortened(function, 80);
    if let Some(line) = stack.and_then(|stack| catalog.source_line(stack)) {
        phrase += &format!(" at {line}");
    }
    phrase += &format!(" failed with {}", result_label(code));
    if count > 1 {
        phrase += &format!(", {} times", units::count(count));
    }
    phrase
}

/// `failed_calls` counts the call that noticed the fault, and all that failed for it afterwards.
pub(super) fn late_fault(
    catalog: &Catalog,
    noticing: &FailedCall,
    failed_calls: u64,
    suspects: &Suspects,
) -> Fault {
    let mut message = format!(
        "{}. That call only noticed it: this is how a driver reports that a command before it has \
         faulted. {}",
        failure_phrase(catalog, &noticing.function, noticing.stack, noticing.code, 1),
        suspects.sentence(),
    );
    if failed_calls > 1 {
        let more = units::counted(failed_calls - 1, "more call");
        message += &format!(" After it, {more} failed too.");
    }
    let fix = "Check each of these kernels for an index outside its buffer, and for running past a \
               display's watchdog; a clFinish after each launch leaves one suspect.";
    let mut citation = suspects.citation();
    citation.subjects.functions.insert(units::shortened(&noticing.function, 80));
    Fault::new(LIKELY_ERROR, message, fix)
        .headed(format!("a fault on the device, in {}", suspects.alternatives()))
        .citing(citation)
}

/// Of the commands that one function enqueued, and that ended with one status.
pub(super) fn command_fault(
    catalog: &Catalog,
    function: &str,
    status: i32,
    cited: &Citation,
    is_cancelled: bool,
) -> Fault {
    let stack = cited.subjects.stacks.first().copied();
    let failure = failure_phrase(catalog, function, stack, status, cited.count);
    let function = units::shortened(function, 80);
    let fault = if is_cancelled {
        let message = format!("A command from {failure}. The program cancels work.");
        Fault::new(PROVEN_NOTE, message, CANCELLED)
    } else {
        let message = format!("A command from {failure}. No reason is evident from the trace.");
        Fault::new(PROVEN_ERROR, message, advice(status))
            .headed(format!("{function} failed with {}", error_name(status)))
    };
    let mut citation = cited.clone();
    citation.subjects.functions.insert(function);
    fault.citing(citation).standing(standing(status))
}

/// Of the calls of one function that failed with one code and one outcome, in order of time.
pub(super) fn call_fault(catalog: &Catalog, group: &[&Judged]) -> Fault {
    let first = group[0].call;
    let function = units::shortened(&first.function, 80);
    let count = group.iter().map(|judged| judged.call.count).sum();
    let mut message = failure_phrase(catalog, &first.function, first.stack, first.code, count);
    let reasons = group.iter().filter_map(|judged| judged.reason.as_ref());
    let reasons = reasons.unique_by(|reason| reason.fix).take(MAX_REASONS).collect_vec();
    let builds = group.iter().map(|judged| judged.call);
    let builds = builds.filter_map(|call| catalog.build_at(call.process, call.span.start_ns));
    let log_line = builds.clone().find_map(|build| telling_line(build.log.as_deref()?));
    let options = builds.map(|build| build.options.trim()).next();
    let mut headline = format!("{function} failed with {}", error_name(first.code));
    let mut fix = advice(first.code);
    if let Some((reason, others)) = reasons.split_first() {
        headline = format!("{function} failed, since {}", reason.text);
        fix = reason.fix;
        message += &format!(": {}.", reason.text);
        for other in others {
            message += &format!(" Another time, {}.", other.text);
        }
        let is_unexplained =
            |judged: &&&Judged| judged.reason.is_none() && !judged.call.is_past_records;
        let unexplained = group.iter().filter(is_unexplained).count() as u64;
        if unexplained > 0 {
            message +=
                &format!(" For {} of them, no reason is evident.", units::count(unexplained));
        }
    } else if let Some(line) = log_line {
        headline = format!("{function} failed with \"{}\"", units::shortened(line, 120));
        message += ".";
    } else if first.code == NO_PROFILING_INFO {
        message += if catalog.queues.iter().any(|queue| queue.profiling) {
            ": the command had not ended, or its queue lacks CL_QUEUE_PROFILING_ENABLE."
        } else {
            ": no queue was made with CL_QUEUE_PROFILING_ENABLE."
        };
    } else if group[0].outcome == Outcome::Unhandled {
        message += ". No reason is evident from the trace.";
    } else {
        message += ".";
    }
    match options {
        Some("") => message += " The build had no options.",
        Some(options) => {
            headline += &format!(", with the options \"{}\"", units::shortened(options, 80));
            message += &format!(" Its options were \"{}\".", units::shortened(options, 400));
        }
        None => {}
    }
    if let Some(line) = log_line {
        message += &format!(" The build log says: {}", units::shortened(line, 200));
    }
    let (tier, fix) = match group[0].outcome {
        Outcome::Unhandled => (PROVEN_ERROR, fix),
        Outcome::Asked if first.code == NO_PROFILING_INFO => (PROVEN_NOTE, fix),
        Outcome::Asked => {
            (PROVEN_NOTE, "Check this call's arguments, unless the program expects it to fail.")
        }
        Outcome::Retried => {
            (PROVEN_NOTE, "None is needed: the program tried again, and the work was accepted.")
        }
        Outcome::DidWithout => (
            PROVEN_NOTE,
            "None is needed if the program expects this: it went on without what it had asked for.",
        ),
        Outcome::Cancelled => (PROVEN_NOTE, CANCELLED),
    };
    let mut citation = Citation { place: Some(first.span), ..Citation::default() };
    citation.subjects.functions.insert(function);
    for judged in group {
        citation.subjects.stacks.extend(judged.call.stack);
        if let Some(refused) = Refused::of(catalog, judged.call) {
            citation.subjects.kernels.extend(refused.kernel());
            citation.subjects.memories.extend(refused.memories());
        }
    }
    Fault::new(tier, message, fix).headed(headline).citing(citation).standing(standing(first.code))
}

fn standing(code: i32) -> Standing {
    if code == DEPENDENCY_FAILED { Standing::Consequence } else { Standing::Independent }
}

/// The line of a build log that is most likely to say what is wrong.
fn telling_line(log: &str) -> Option<&str> {
    let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.clone().find(|line| line.contains("error")).or_else(|| lines.next())
}

/// For an error of which no reason is evident.
fn advice(code: i32) -> &'static str {
    match error_name(code) {
        "CL_BUILD_PROGRAM_FAILURE" | "CL_COMPILE_PROGRAM_FAILURE" | "CL_LINK_PROGRAM_FAILURE" => {
            "Mend the kernel source or the build options; `summary --json` has the whole log."
        }
        "CL_INVALID_BINARY" => "Build from the source where the driver refuses a cached binary.",
        "CL_INVALID_WORK_GROUP_SIZE" | "CL_INVALID_WORK_ITEM_SIZE" => {
            "Choose a local size that divides the global size and is within \
             CL_KERNEL_WORK_GROUP_SIZE. What the kernel keeps for each group must change with it."
        }
        "CL_INVALID_KERNEL_ARGS" => "Set every argument with clSetKernelArg before the launch.",
        "CL_INVALID_PROGRAM_EXECUTABLE" => {
            "Build the program for this device first, and check that result."
        }
        "CL_INVALID_CONTEXT" => "Use queues, buffers, kernels and events of one context together.",
        "CL_MISALIGNED_SUB_BUFFER_OFFSET" => {
            "Pad the data so that the sub-buffer starts at a multiple of \
             CL_DEVICE_MEM_BASE_ADDR_ALIGN bits."
        }
        "CL_MEM_OBJECT_ALLOCATION_FAILURE" | "CL_OUT_OF_RESOURCES" | "CL_OUT_OF_HOST_MEMORY" => {
            "Release the buffers that are no longer needed, and check earlier kernels for accesses \
             out of bounds."
        }
        "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST" => {
            "Mend the failed command that it waited for."
        }
        "CL_PROFILING_INFO_NOT_AVAILABLE" => {
            "Create the queue with CL_QUEUE_PROFILING_ENABLE, and wait for the event before asking \
             for its times."
        }
        "NULL" => {
            "Check the size, the alignment and that every device offers SVM with these flags."
        }
        _ => "Check this call's arguments, and have the program handle its result.",
    }
}
