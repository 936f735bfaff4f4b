//! A call or a command failed, and why.
//!
//! It can be wrong about the severity: a program may try a call that it expects to be refused. It
//! gives a reason only where the call's own parameters show one, and otherwise says that none is
//! evident. An error that comes late is laid at the commands in flight, which is wrong where the
//! driver really had run out of something.

mod handles;
mod kernels;
mod late;
mod memory;
mod reason;
mod retry;

use std::collections::BTreeMap;
use std::sync::Arc;

use clscope_format::Refusal;

use self::late::{InFlight, may_be_late};
use self::reason::{Reason, Refused};
use self::retry::is_retried;
use super::suspects::Suspects;
use super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::totals::{ErrorTotals, Failure, failures};
use crate::trace::catalog::Object;
use crate::trace::error_name::error_name;
use crate::trace::run::{Role, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "api-error",
    title: "a failed call or command",
    new: |_| Box::new(Observed::default()),
};

/// A finding gives so many different reasons.
const MAX_REASONS: usize = 6;
const NO_PROFILING_INFO: i32 = -7;

/// A function, and the error code that it gave.
type Key = (Arc<str>, i32);

#[derive(Default)]
struct Observed {
    groups: BTreeMap<Key, Group>,
    /// The first user event that was set to an error code, and when.
    cancelled: Option<(i64, UserEventIndex, i32)>,
    /// The first call whose error may be a late one, and what is found out about it in a second look.
    late: Option<(Key, InFlight)>,
    is_second_look: bool,
}

struct Group {
    first_call: Span,
    /// One of each kind.
    reasons: Vec<Reason>,
    /// How many of its failures have one.
    explained: u64,
    /// How many were followed by the same launch in a form that the driver took.
    retried: u64,
    subjects: Subjects,
}

impl Rule for Observed {
    fn observe(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        if self.is_second_look {
            return self.late.iter_mut().for_each(|(_, in_flight)| in_flight.add(analysis));
        }
        self.add_cancellations(run);
        failures(run).into_iter().for_each(|failure| self.add(run, failure));
    }

    fn conclude(&mut self, overall: &Overall, totals: &Totals) -> Conclusion {
        if self.late.is_some() && !std::mem::replace(&mut self.is_second_look, true) {
            return Conclusion::LookAgain;
        }
        let mut errors: Vec<_> = totals.real_errors().collect();
        errors.sort_by_key(|((function, _), error)| (is_probe(function), error.first_ns));
        let late =
            self.late.as_ref().map(|(key, own)| (key, own.noticed, own.suspects(&overall.catalog)));
        let mut faults = Vec::new();
        if let Some((key, noticed, suspects)) = late.filter(|(.., suspects)| suspects.has_kernel())
        {
            let follows = |(own, error): &mut (&Key, &ErrorTotals)| {
                let has_reason = self.groups.get(own).is_some_and(|own| !own.reasons.is_empty());
                *own == key
                    || (may_be_late(own.1) || !error.commands.is_empty())
                        && !has_reason
                        && Some(error.first_ns) >= suspects.first_enqueued_ns()
            };
            let following = Vec::from_iter(errors.extract_if(.., follows));
            faults.push((noticed.start_ns, late_fault(key, &following, &suspects)));
        }
        for (key, error) in errors.into_iter().take(MAX_FINDINGS) {
            faults.push((error.first_ns, fault(key, error, self.groups.get(key))));
        }
        let refused_times = totals.refused_queries().filter(|(key, _)| key.1 == NO_PROFILING_INFO);
        for (key, error) in refused_times {
            faults.push((error.first_ns, times_fault(key, error, &overall.catalog)));
        }
        faults.sort_by_key(|(first_ns, fault)| (fault.severity, *first_ns));
        Conclusion::Faults(faults.into_iter().map(|(_, fault)| fault).collect())
    }
}

impl Observed {
    fn add_cancellations(&mut self, run: &Run) {
        let status = |role| {
            if let Role::SetUserEvent { status: status @ ..0 } = role { Some(status) } else { None }
        };
        if run.catalog.user_events.is_empty()
            || run.sites.iter().all(|site| status(site.role).is_none())
        {
            return;
        }
        let cancellations = run.calls.entries().filter_map(|(index, call)| {
            Some((
                call.begin_ns,
                run.events(index).first()?.user_event()?,
                status(run.site(index).role)?,
            ))
        });
        self.cancelled = cancellations.chain(self.cancelled).min();
    }

    fn add(&mut self, run: &Run, Failure { call, code, command }: Failure) {
        let (catalog, site, span) = (&*run.catalog, run.site(call), run.calls[call].span());
        let (key, process) = ((site.function.clone(), code), catalog.threads[site.thread].process);
        let group = self.groups.entry(key.clone()).or_insert_with(|| Group {
            first_call: span,
            reasons: Vec::new(),
            explained: 0,
            retried: 0,
            subjects: Subjects {
                functions: [units::shortened(&site.function, 80)].into(),
                ..Subjects::default()
            },
        });
        group.subjects.stacks.extend(site.stack);
        command.into_iter().for_each(|command| group.subjects.add(run, command));
        let refused = catalog.processes[process]
            .refusal(span.start_ns)
            .filter(|_| command.is_none())
            .map(|given| Refused {
                catalog,
                process_index: process,
                function: &site.function,
                code,
                begin_ns: span.start_ns,
                given,
            });
        for object in refused.into_iter().flat_map(Refused::objects) {
            match object {
                Object::Kernel(kernel) => _ = group.subjects.kernels.insert(kernel),
                Object::Memory(memory) => _ = group.subjects.memories.insert(memory),
                _ => {}
            }
        }
        // A command fails some time after its call, so the event may be set later than that.
        let cancelled = self.cancelled.filter(|&(at_ns, ..)| code == -14 && at_ns <= span.end_ns);
        let reason = refused.and_then(Refused::reason).or_else(|| cancelled.map(cancellation));
        group.explained += u64::from(reason.is_some());
        group.retried += u64::from(refused.is_some_and(|own| is_retried(run, call, own)));
        match reason {
            Some(reason) if group.reasons.iter().any(|known| known.fix == reason.fix) => {}
            Some(reason) => group.reasons.push(reason),
            None if self.late.is_none()
                && command.is_none()
                && may_be_late(code)
                && group.reasons.is_empty() =>
            {
                self.late = Some((key, InFlight::before(process, span)))
                    .filter(|_| !is_probe(&site.function));
            }
            None => {}
        }
    }
}

fn cancellation((_, event, status): (i64, UserEventIndex, i32)) -> Reason {
    Reason {
        text: format!(
            "user event {} had been set to the error code {status}, which cancels all that waits for it",
            event.0
        ),
        fix: "Expect this error where the work is cancelled on purpose.",
    }
}

/// `clFinish at solver.c:52 failed with CL_OUT_OF_RESOURCES (-5)`.
fn failure_phrase((function, code): &Key, error: &ErrorTotals) -> String {
    let origin = if error.commands.is_empty() { "" } else { "A command from " };
    let place = error.source_line.as_ref().map(|line| format!(" at {line}")).unwrap_or_default();
    format!(
        "{origin}{}{place} failed with {} ({code})",
        units::shortened(function, 80),
        error_name(*code)
    )
}

fn late_fault(key: &Key, errors: &[(&Key, &ErrorTotals)], suspects: &Suspects) -> Fault {
    let first =
        errors.iter().find(|(own, _)| *own == key).map(|(_, error)| failure_phrase(key, error));
    let calls =
        errors.iter().filter(|(_, error)| error.commands.is_empty()).map(|(_, error)| error.count);
    let more = calls.sum::<u64>().saturating_sub(1);
    let more = if more == 0 {
        String::new()
    } else {
        format!(" After it, {} failed too.", units::counted(more, "more call"))
    };
    let message = format!(
        "{}. That call only noticed it: this is how a driver reports that a command before it has \
         faulted. {}{more}",
        first.unwrap_or_default(),
        suspects.sentence(),
    );
    let fix = "Check each of these kernels for an index outside its buffer, and for running past a \
               display's watchdog; a clFinish after each launch leaves one suspect.";
    let mut citation = suspects.citation();
    citation.subjects.functions.insert(units::shortened(&key.0, 80));
    Fault::new((Severity::Error, Certainty::Likely), message, fix)
        .headed(format!("a fault on the device, in {}", suspects.alternatives()))
        .citing(citation)
}

fn fault(key: &Key, error: &ErrorTotals, group: Option<&Group>) -> Fault {
    let (function, name) = (units::shortened(&key.0, 80), error_name(key.1));
    let times = if error.count > 1 {
        format!(", {} times", units::count(error.count))
    } else {
        String::new()
    };
    let mut message = format!("{}{times}", failure_phrase(key, error));
    let reasons =
        group.map_or(&[][..], |group| &group.reasons[..group.reasons.len().min(MAX_REASONS)]);
    let log_line =
        error.detail.as_deref().and_then(telling_line).map(|line| units::shortened(line, 200));
    let headline = match (reasons, &log_line) {
        ([first, others @ ..], _) => {
            message += &format!(": {}.", first.text);
            others.iter().for_each(|other| message += &format!(" Another time, {}.", other.text));
            let explained = group.map_or(0, |group| group.explained);
            if let left @ 1.. =
                error.count.min(Refusal::MAX_RECORDS.into()).saturating_sub(explained)
            {
                message += &format!(" For {} of them, no reason is evident.", units::count(left));
            }
            format!("{function} failed, since {}", first.text)
        }
        (_, Some(line)) => {
            message += ".";
            format!("{function} failed with \"{}\"", units::shortened(line, 120))
        }
        _ => {
            message += ". No reason is evident from the trace.";
            format!("{function} failed with {name}")
        }
    };
    message.extend(log_line.map(|line| format!(" The build log says: {line}")));
    let (severity, fix) = match reasons.first() {
        _ if is_probe(&key.0) => {
            (Severity::Note, "Check this call's arguments, unless the program expects it to fail.")
        }
        _ if group.is_some_and(|group| group.retried == error.count) => (
            Severity::Note,
            "None is needed, since the program tried again and the launch was accepted.",
        ),
        Some(reason) => (Severity::Error, reason.fix),
        None => (Severity::Error, advice(name)),
    };
    let citation = Citation {
        commands: error.commands.clone(),
        count: if error.commands.is_empty() { 0 } else { error.count },
        place: group.map(|group| group.first_call),
        subjects: group.map(|group| group.subjects.clone()).unwrap_or_default(),
        ..Citation::default()
    };
    Fault::new((severity, Certainty::Proven), message, fix).headed(headline).citing(citation)
}

/// Libraries ask for a command's times on the off chance, so this is only a note.
fn times_fault(key: &Key, error: &ErrorTotals, catalog: &Catalog) -> Fault {
    let reason = match catalog.queues.iter().any(|queue| queue.profiling) {
        true => "the command had not ended, or its queue lacks CL_QUEUE_PROFILING_ENABLE",
        false => "no queue was made with CL_QUEUE_PROFILING_ENABLE",
    };
    let message = format!("{}: {reason}. The program got no time.", failure_phrase(key, error));
    let fix = "Create the queue with CL_QUEUE_PROFILING_ENABLE, and wait for the event before asking \
               for its times.";
    let subjects =
        Subjects { functions: [units::shortened(&key.0, 80)].into(), ..Subjects::default() };
    Fault::new((Severity::Note, Certainty::Proven), message, fix)
        .citing(Citation { subjects, ..Citation::default() })
}

/// Its failure changes nothing, and a program may expect it.
fn is_probe(function: &str) -> bool {
    function.starts_with("clGet") || function == "clCreateContextFromType"
}

fn telling_line(log: &str) -> Option<&str> {
    let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.clone().find(|line| line.contains("error")).or_else(|| lines.next())
}

fn advice(error: &str) -> &'static str {
    match error {
        "CL_BUILD_PROGRAM_FAILURE" | "CL_COMPILE_PROGRAM_FAILURE" | "CL_LINK_PROGRAM_FAILURE" => {
            "Mend the kernel source or the build options; `summary --json` has the whole log."
        }
        "CL_INVALID_WORK_GROUP_SIZE" | "CL_INVALID_WORK_ITEM_SIZE" => {
            "Choose a local size that divides the global size and is within \
             CL_KERNEL_WORK_GROUP_SIZE."
        }
        "CL_INVALID_KERNEL_ARGS" => "Set every argument with clSetKernelArg before the launch.",
        "CL_INVALID_PROGRAM_EXECUTABLE" => {
            "Build the program for this device first, and check that result."
        }
        "CL_INVALID_CONTEXT" => "Use queues, buffers, kernels and events of one context together.",
        "CL_MISALIGNED_SUB_BUFFER_OFFSET" => {
            "Align the sub-buffer's origin to CL_DEVICE_MEM_BASE_ADDR_ALIGN bits."
        }
        "CL_MEM_OBJECT_ALLOCATION_FAILURE" | "CL_OUT_OF_RESOURCES" | "CL_OUT_OF_HOST_MEMORY" => {
            "Release or shrink buffers, and check earlier kernels for accesses out of bounds."
        }
        "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST" => {
            "Mend the failed command that it waited for."
        }
        _ => "Check this call's arguments, and have the program handle its result.",
    }
}
