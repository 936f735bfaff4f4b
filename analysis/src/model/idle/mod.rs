//! Why a device was idle.
//!
//! A gap takes its reasons from the device's next command: what that was waiting for at each
//! moment. The reason for a moment does not depend on where the gap is cut, so the reasons of
//! adjacent spans add up to those of their union.

pub(crate) mod open_gaps;

use serde::Serialize;

use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::model::activity::{DeviceActivity, DeviceWork};
use crate::model::graph::Graph;
use crate::model::host_activity::HostActivity;
use crate::model::residency::InferredTransfer;
use crate::model::start_cause::StartCause;
use crate::trace::run::{Class, Role, Run};

const NOT_TIMED: &str = "To keep to the budget, commands were not timed here. Their places are \
    estimates, so whether the device was idle is not known.";

const MAY_BE_LOST: &str = "The trace is incomplete. Commands that ran here may have been lost, so \
    whether the device was idle is not known.";

/// A device's idle time by its reason. The parts add up to `idle_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct IdleSplit {
    /// Its next command waited for a kernel or other command elsewhere.
    pub command_ns: i64,
    /// Its next command waited for a transfer on another device.
    pub transfer_ns: i64,
    pub user_event_ns: i64,
    /// Its next command was not enqueued yet, and the thread that would do so was ...
    pub host_blocked_ns: i64,
    pub host_building_ns: i64,
    pub host_computing_ns: i64,
    /// Its next command was ready, and the driver had not started it.
    pub launch_ns: i64,
    /// It was given nothing more.
    pub no_more_work_ns: i64,
}

impl IdleSplit {
    /// Each part, in words that complete "idle ...".
    pub fn parts(&self) -> [(&'static str, i64); 8] {
        [
            ("waiting for another device", self.command_ns),
            ("waiting for a transfer", self.transfer_ns),
            ("waiting for a user event", self.user_event_ns),
            ("host blocked", self.host_blocked_ns),
            ("host building", self.host_building_ns),
            ("host computing", self.host_computing_ns),
            ("launch latency", self.launch_ns),
            ("given no more work", self.no_more_work_ns),
        ]
    }

    /// For time in which `next` was not ready. `host_ns` tells for how much of it a thread was
    /// blocked, and building.
    fn held(
        run: &Run,
        next: CommandIndex,
        cause: StartCause,
        held_ns: i64,
        host_ns: impl FnOnce(ThreadIndex) -> [i64; 2],
    ) -> Self {
        let mut split = Self::default();
        let rest_ns = match (cause, cause.command().map(|command| run.class(command))) {
            (_, Some(Class::Transfer(_))) => &mut split.transfer_ns,
            (_, Some(_)) => &mut split.command_ns,
            (StartCause::UserEvent(_), _) => &mut split.user_event_ns,
            _ => {
                [split.host_blocked_ns, split.host_building_ns] =
                    host_ns(run.site(run.commands[next].call).thread);
                &mut split.host_computing_ns
            }
        };
        *rest_ns = held_ns - split.host_blocked_ns - split.host_building_ns;
        split
    }

    /// For time after the last command that `run` holds. One that the host has yet to enqueue is
    /// all that can follow.
    fn without_next_command(run: &Run, device: DeviceIndex, idle_ns: i64) -> Self {
        match works_later(run, device) {
            true => Self { host_computing_ns: idle_ns, ..Self::default() },
            false => Self { no_more_work_ns: idle_ns, ..Self::default() },
        }
    }
}

impl std::ops::AddAssign for IdleSplit {
    fn add_assign(&mut self, more: Self) {
        self.command_ns += more.command_ns;
        self.transfer_ns += more.transfer_ns;
        self.user_event_ns += more.user_event_ns;
        self.host_blocked_ns += more.host_blocked_ns;
        self.host_building_ns += more.host_building_ns;
        self.host_computing_ns += more.host_computing_ns;
        self.launch_ns += more.launch_ns;
        self.no_more_work_ns += more.no_more_work_ns;
    }
}

/// Whether the trace has a timed command on the device that ends after the span of `run`.
fn works_later(run: &Run, device: DeviceIndex) -> bool {
    let device = &run.catalog.devices[device];
    let shift_ns = run.catalog.processes[device.process].shift_ns;
    device.clock.is_some_and(|clock| clock.last_end_ns + shift_ns > run.span.end_ns)
}

#[derive(Clone, Debug)]
pub struct IdleGap {
    pub span: Span,
    /// The command that ended it, and why that started no sooner.
    pub next: Option<(CommandIndex, StartCause)>,
    pub split: IdleSplit,
    /// The main reason, with names.
    pub sentence: String,
}

/// What it takes to explain any gap.
pub(crate) struct IdleReasons {
    pub devices: Table<DeviceIndex, DeviceWork>,
    pub threads: Table<ThreadIndex, HostActivity>,
}

impl IdleReasons {
    pub fn of(run: &Run, inferred: &[InferredTransfer]) -> Self {
        let (devices, threads) = rayon::join(
            || DeviceWork::of_each_device(run, inferred),
            || HostActivity::of_each_thread(run),
        );
        Self { devices, threads }
    }

    /// The device's commands that start at `time_ns` or later.
    fn starting_from(&self, run: &Run, device: DeviceIndex, time_ns: i64) -> &[CommandIndex] {
        let all = &self.devices[device].commands;
        &all[all.partition_point(|&command| run.commands[command].start_ns < time_ns)..]
    }

    /// The reasons of the gaps in `span` whose next command starts in this window, and the other
    /// gaps, which are for [`open_gaps::OpenGaps`].
    pub fn split(
        &self,
        run: &Run,
        graph: &Graph,
        device: DeviceIndex,
        activity: &DeviceActivity,
        span: Span,
    ) -> (IdleSplit, Vec<Span>) {
        let mut later = self.starting_from(run, device, span.start_ns).iter().copied().peekable();
        let (mut total, mut open, mut hint) = (IdleSplit::default(), Vec::new(), 0);
        for gap in activity.idle(span) {
            while later.next_if(|&command| run.commands[command].start_ns < gap.end_ns).is_some() {}
            match later.peek().filter(|&&next| run.commands[next].start_ns < run.span.end_ns) {
                Some(&next) => total += self.split_gap(run, graph, gap, next, &mut hint),
                None => open.push(gap),
            }
        }
        (total, open)
    }

    fn split_gap(
        &self,
        run: &Run,
        graph: &Graph,
        gap: Span,
        next: CommandIndex,
        hint: &mut usize,
    ) -> IdleSplit {
        let (binding, ready_ns) = graph.binding_edge(next).unzip();
        let held = Span::new(gap.start_ns, ready_ns.unwrap_or(gap.start_ns)).clip(gap);
        let mut split = IdleSplit::default();
        if !held.is_empty() {
            let cause = StartCause::behind(run, graph, binding);
            split = IdleSplit::held(run, next, cause, held.duration_ns(), |thread| {
                let host = &self.threads[thread];
                [host.blocked_ns(run, held, hint), host.building.overlap_ns(held)]
            });
        }
        IdleSplit { launch_ns: gap.duration_ns() - held.duration_ns(), ..split }
    }

    pub fn explain(&self, run: &Run, graph: &Graph, device: DeviceIndex, span: Span) -> IdleGap {
        let next = self.starting_from(run, device, span.end_ns).first();
        let split = match next {
            Some(&next) => self.split_gap(run, graph, span, next, &mut 0),
            None => IdleSplit::without_next_command(run, device, span.duration_ns()),
        };
        let next = next.map(|&next| (next, StartCause::of(run, graph, next)));
        let process = run.catalog.devices[device].process;
        let sentence = match next {
            _ if run.catalog.quiet_spans(process, span).next().is_some() => NOT_TIMED.into(),
            _ if !run.losses.is_empty() => MAY_BE_LOST.into(),
            Some((next, cause)) => sentence(run, span, next, cause, &split),
            None if split.no_more_work_ns > 0 => "The device was given no more work.".into(),
            None => "The host had not enqueued its next command yet.".into(),
        };
        IdleGap { span, next, split, sentence }
    }
}

fn sentence(
    run: &Run,
    gap: Span,
    next: CommandIndex,
    cause: StartCause,
    split: &IdleSplit,
) -> String {
    let largest_ns = split.parts().into_iter().map(|(_, ns)| ns).max().unwrap_or(0);
    let (next_call, next) = (run.commands[next].call, run.phrase(next));
    let longest_call = |matches: &dyn Fn(CallIndex) -> bool| {
        let earlier = (run.calls_of(run.site(next_call).thread).start..next_call.position()).rev();
        let during =
            earlier.map(CallIndex::new).take_while(|&call| run.calls[call].end_ns > gap.start_ns);
        let call = during
            .filter(|&call| matches(call))
            .max_by_key(|&call| run.calls[call].span().clip(gap).duration_ns());
        call.map_or("a call".into(), |call| run.call_phrase(call))
    };
    let host = match (cause, cause.command()) {
        _ if split.launch_ns == largest_ns => {
            return format!("The driver had yet to start {next}, which was ready.");
        }
        (_, Some(other)) => {
            return format!("Waiting for {}, which {next} comes after.", run.phrase(other));
        }
        (StartCause::UserEvent(_), _) => {
            return format!("Waiting for the host to set a user event for {next}.");
        }
        _ if split.host_blocked_ns == largest_ns => {
            format!("blocked in {}", longest_call(&|call| run.blocks(call)))
        }
        _ if split.host_building_ns == largest_ns => {
            format!(
                "building, in {}",
                longest_call(&|call| matches!(run.site(call).role, Role::Build(_)))
            )
        }
        _ => "computing or making other calls".into(),
    };
    format!(
        "Waiting for the host to enqueue {next}: for {} it was {host}.",
        units::duration(largest_ns)
    )
}
