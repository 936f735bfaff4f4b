//! What the trace shows of the host's waiting.

use clscope_format::{CommandKind, DeviceKind};
use itertools::Itertools;

use super::amount::{Amount, costliest_call, said_if, where_called};
use crate::base::span::Span;
use crate::base::units;
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::findings::phrases::list;
use crate::speed::cause::{
    BlockingCalls, Cause, FrequentWaits, HostTurns, Oversleep, Scheduler, Tie,
};
use crate::speed::destructors::{self, Destructor};
use crate::speed::fix::Fix;
use crate::speed::model::Model;

pub(super) fn frequent(model: &Model, fix: &Fix, facts: &FrequentWaits) -> String {
    let run = model.run;
    let launches = Amount::of(model, facts.waits.iter().map(|waits| waits.kernel));
    let transfers = |kind, noun| {
        let transfers = facts.waits.iter().flat_map(|waits| &waits.transfers).copied();
        let all = Amount::of(model, transfers.filter(|&tiny| run.operation(tiny).kind == kind));
        let bytes = all.bytes.checked_div(all.count)?;
        Some(format!("{} of {} each", units::counted(all.count, noun), units::bytes(bytes)))
    };
    let functions = || {
        let calls = facts.waits.iter().flat_map(|waits| &waits.calls);
        calls
            .map(|&call| &run.site(call).function)
            .unique()
            .map(|name| units::shortened(name, 80))
            .join(" or ")
    };
    let how = [transfers(CommandKind::Read, "read"), transfers(CommandKind::Write, "write")];
    let how = how.into_iter().flatten().reduce(|reads, writes| format!("{reads} and {writes}"));
    format!(
        "The host waits after each of {}, which take {} on average, in {}. Each time the queue runs dry, \
         and the device stands until the next launch reaches it.{}",
        units::counted(launches.count, "launch"),
        units::duration(launches.total_ns / launches.count as i64),
        how.unwrap_or_else(functions),
        where_called(model, fix),
    )
}

pub(super) fn blocking(model: &Model, fix: &Fix, facts: &BlockingCalls) -> String {
    let (run, catalog) = (model.run, model.catalog);
    let Some((_, delayed)) = facts.longest(run) else { return String::new() };
    let waits = || facts.waits.iter().map(|&(wait, _)| wait);
    let total_ns =
        waits().map(|wait| run.calls[wait].span().duration_ns()).fold(0, i64::saturating_add);
    let functions = waits().map(|wait| &run.site(wait).function).unique().sorted();
    let operation = run.operation(delayed);
    let target = match operation.device {
        Some(device) => catalog.device_phrase(device),
        None => format!("queue {}", operation.queue.0),
    };
    format!(
        "The host waits {} in {} ({}) with work for another queue still to enqueue, most of all in {}. The \
         longest wait kept {} from {target}. The two share no buffer that either needs from the other.{}{}",
        units::duration(total_ns),
        units::counted(facts.waits.len() as u64, "call"),
        list(functions.map(|name| units::shortened(name, 80))),
        costliest_call(model, fix),
        run.phrase(delayed),
        match facts.protecting {
            Some(wait) if fix.kind == FixKind::ArrayPerQueue => format!(
                " They do share one host array, which {} must free for the next queue.",
                run.call_phrase(wait)
            ),
            _ => String::new(),
        },
        said_if(
            operation.device.is_some_and(|device| catalog.devices[device].shares_cores),
            " These devices share the host's cores, which limits the gain."
        ),
    )
}

pub(super) fn host_turns(model: &Model, fix: &Fix, facts: &HostTurns) -> String {
    let may_sleep = fix.certainty == Certainty::Possible;
    format!(
        "{} times the host waits for its kernels in {} ({} in all), fetches nothing, and only then {} for \
         {}, with the device idle.{}",
        units::count(fix.commands.count() as u64),
        costliest_call(model, fix),
        units::duration(facts.waiting_ns),
        if may_sleep { "is outside OpenCL" } else { "computes" },
        units::duration(facts.working_ns),
        said_if(
            may_sleep,
            " If it sleeps there on purpose, there is nothing to gain; `clscope explain` tells."
        ),
    )
}

pub(super) fn device_turns(model: &Model, ties: &[Tie]) -> String {
    let run = model.run;
    let first = ties
        .iter()
        .min_by_key(|tie| (run.site(tie.call).stack.is_none(), run.calls[tie.call].begin_ns));
    let Some(&Tie { call, awaited }) = first else { return String::new() };
    let how = match (run.command_of(call), run.command_of(awaited)) {
        (Some(held), Some(holder)) if run.awaited_commands(call).contains(&holder) => {
            format!(
                "{} waits for the event of {}, on another device",
                run.phrase(held),
                run.phrase(holder)
            )
        }
        _ => format!(
            "a thread pauses before {} until another has returned from {}, as behind a lock (inferred)",
            run.call_phrase(call),
            run.call_phrase(awaited)
        ),
    };
    format!(
        "The devices run one after the other, though none uses memory that another writes: {how}."
    )
}

pub(super) fn scheduler(facts: &Scheduler) -> String {
    let opening = match facts.devices_share_data {
        None => {
            "The program submits several tasks at a time, and yet one device often runs them one after \
             the other while another is idle."
        }
        Some(true) => {
            "The devices pass each other data, so the scheduler may have had no choice, but it often \
             leaves one idle while another works."
        }
        Some(false) => {
            "The devices pass each other no data, and yet the scheduler often leaves one idle while \
             another works."
        }
    };
    format!(
        "{opening} That and uneven shares lose {:.2} of the {} devices.",
        facts.lost_devices, facts.devices
    )
}

pub(super) fn oversleeps(model: &Model, fix: &Fix, oversleeps: &[Oversleep]) -> String {
    let late_ns = oversleeps.iter().map(|oversleep| oversleep.late_ns).fold(0, i64::saturating_add);
    format!(
        "{} times the host learns late that its commands have ended, in {}: by {} on average, and {} in \
         all. {}",
        units::count(oversleeps.len() as u64),
        if oversleeps.iter().any(|oversleep| model.run.blocks(oversleep.call)) {
            costliest_call(model, fix)
        } else {
            format!("the polls after {}", costliest_call(model, fix))
        },
        units::duration(late_ns / oversleeps.len() as i64),
        units::duration(late_ns),
        match fix.certainty {
            Certainty::Proven => "It sleeps until then.",
            Certainty::Likely => "Its pauses look like a timer's.",
            Certainty::Possible => "It may be computing meanwhile; `clscope explain` tells.",
        },
    )
}

pub(super) fn fixed_sleeps(
    model: &Model,
    fix: &Fix,
    oversleeps: &[Oversleep],
    usual_ns: i64,
) -> String {
    let late_ns = oversleeps.iter().map(|oversleep| oversleep.late_ns).fold(0, i64::saturating_add);
    let is_seen = fix.certainty != Certainty::Possible;
    format!(
        "{} times the host enqueues its work and {} for {}, before {}. That outlasts the work by {} on \
         average, and {} in all.{}",
        units::count(oversleeps.len() as u64),
        if is_seen { "sleeps" } else { "pauses" },
        units::duration(usual_ns),
        costliest_call(model, fix),
        units::duration(late_ns / oversleeps.len() as i64),
        units::duration(late_ns),
        said_if(!is_seen, " It looks like a timer, and may be computing; `clscope explain` tells."),
    )
}

/// Follows what is said of waits that a destructor makes.
pub(super) fn destructor(model: &Model, fix: &Fix) -> String {
    match destructors::behind(model, &fix.cause.waits()) {
        Some(Destructor::PyOpenClEvent) => {
            " The source may show no wait: pyopencl waits for a non-blocking copy when its event is \
             dropped, and this one is dropped there."
                .into()
        }
        Some(Destructor::Named(name)) => format!(" The wait is inside the destructor {name}."),
        None => String::new(),
    }
}

pub(super) fn how_to_keep_alive(model: &Model, fix: &Fix) -> String {
    let until = match fix.cause {
        Cause::HostTurns(_) => "the host has done its work",
        Cause::BlockingCalls(_) => "every queue has its work",
        _ => "many more commands are enqueued",
    };
    match destructors::behind(model, &fix.cause.waits()) {
        Some(Destructor::PyOpenClEvent) => format!(
            "keep the event that enqueue_copy returns in a variable or a list, and neither drop it nor \
             wait for it until {until}. Call queue.flush() first, and give copies that are under way at \
             once an array each."
        ),
        _ => format!(
            "keep the object alive until {until}, as by declaring it in an outer scope. Call clFlush on \
             its queue first."
        ),
    }
}

pub(super) fn spinning(model: &Model, span: Span, polling_ns: i64) -> String {
    let catalog = model.catalog;
    let runs = catalog.threads.indexes().flat_map(|thread| catalog.polls_touching(thread, span));
    let uses_cores = (model.overall.devices.entries()).any(|(device, kernels)| {
        kernels.count > 0 && catalog.devices[device].info.kind == DeviceKind::Cpu
    });
    format!(
        "The host spins on clGetEventInfo for {} ({} of the time in which it has work out), in {}. That \
         keeps a core busy, and {}.",
        units::duration(polling_ns),
        units::percent(polling_ns, span.duration_ns()),
        units::counted(runs.map(|polls| polls.count).fold(0, u64::saturating_add), "poll"),
        if uses_cores {
            "slows kernels on the CPU if they need that core"
        } else {
            "does not lengthen the run"
        },
    )
}
