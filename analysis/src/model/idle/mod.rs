//! Why a device was idle.
//!
//! A gap takes its reasons from the device's next command: what that was waiting for at each
//! moment. The reason for a moment does not depend on where the gap is cut, so the reasons of
//! adjacent spans add up to those of their union.

pub(crate) mod open_gaps;

use derive_more::AddAssign;
use serde::Serialize;

use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, Table, TableIndex, ThreadIndex};
use crate::base::units;
use crate::model::activity::{DeviceActivity, DeviceWork};
use crate::model::driver_work::LateBuild;
use crate::model::graph::Graph;
use crate::model::host_activity::{Cursor, HeldTime, HostActivity};
use crate::model::start_cause::StartCause;
use crate::trace::run::{Class, Run};

const NOT_TIMED: &str = "To keep to the budget, commands were not timed here. Their places are \
    estimates, so whether the device was idle is not known.";

const MAY_BE_LOST: &str = "The trace is incomplete. Commands that ran here may have been lost, so \
    whether the device was idle is not known.";

/// A device's idle time by its reason. The parts add up to `idle_ns`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, AddAssign)]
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

    /// Adds time in which `next` was not ready. `host_time` tells for how much of it a thread was
    /// held up.
    #[inline(always)]
    fn add_waiting(
        &mut self,
        run: &Run,
        next: CommandIndex,
        cause: StartCause,
        waiting_ns: i64,
        host_time: impl FnOnce(ThreadIndex) -> HeldTime,
    ) {
        match (cause, cause.command().map(|command| run.class(command))) {
            (_, Some(Class::Transfer(_))) => self.transfer_ns += waiting_ns,
            (_, Some(_)) => self.command_ns += waiting_ns,
            (StartCause::UserEvent(_), _) => self.user_event_ns += waiting_ns,
            _ => {
                let held = host_time(run.site(run.commands[next].call).thread);
                self.host_blocked_ns += held.blocked_ns;
                self.host_building_ns += held.building_ns;
                self.host_computing_ns += waiting_ns - held.blocked_ns - held.building_ns;
            }
        }
    }

    /// For time after the last command that `run` holds. One that the host has yet to enqueue is
    /// all that can follow.
    fn without_next_command(run: &Run, device: DeviceIndex, idle_ns: i64) -> Self {
        if works_later(run, device) {
            Self { host_computing_ns: idle_ns, ..Self::default() }
        } else {
            Self { no_more_work_ns: idle_ns, ..Self::default() }
        }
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
    /// Most of it lies where commands were not timed, so the device may not have been idle.
    pub is_quiet: bool,
    /// The main reason, with names.
    pub sentence: String,
}

/// What it takes to explain any gap.
pub(crate) struct IdleReasons {
    pub work: DeviceWork,
    pub threads: Table<ThreadIndex, HostActivity>,
    late_builds: SpanSet,
}

impl IdleReasons {
    pub fn of(run: &Run, unseen: Vec<(DeviceIndex, Span)>, builds: &[LateBuild]) -> Self {
        let (work, threads) = rayon::join(
            || DeviceWork::of(run, unseen),
            || HostActivity::of_each_thread(run, builds),
        );
        Self { work, threads, late_builds: builds.iter().map(|build| build.span).collect() }
    }

    /// The reasons of the gaps in one slice whose next command starts in this window, and the other
    /// gaps, which are for [`open_gaps::OpenGaps`].
    pub fn split(
        &self,
        run: &Run,
        graph: &Graph,
        device: DeviceIndex,
        slice: usize,
        activity: &DeviceActivity,
    ) -> (IdleSplit, Vec<Span>) {
        let mut later = self.work.since_slice(device, slice);
        let start_ns = |command: CommandIndex| run.commands[command].start_ns;
        let mut split = IdleSplit::default();
        let mut open = Vec::new();
        let mut cursor = Cursor::default();
        for gap in activity.idle(self.work.slices[slice]) {
            while let [first, rest @ ..] = later
                && start_ns(*first) < gap.end_ns
            {
                later = rest;
            }
            match later.first() {
                Some(&next) if start_ns(next) < run.span.end_ns => {
                    self.add_gap(run, graph, gap, next, &mut cursor, &mut split);
                }
                _ => open.push(gap),
            }
        }
        (split, open)
    }

    /// Adds to `split` the reasons of a gap that `next` ends.
    #[inline(always)]
    fn add_gap(
        &self,
        run: &Run,
        graph: &Graph,
        gap: Span,
        next: CommandIndex,
        cursor: &mut Cursor,
        split: &mut IdleSplit,
    ) {
        let (binding, ready_ns) = graph.binding_edge(next).unzip();
        let waiting = Span::new(gap.start_ns, ready_ns.unwrap_or(gap.start_ns)).clip(gap);
        let ready = Span::new(waiting.end_ns, gap.end_ns);
        let building_ns = self.late_builds.overlap_ns(ready);
        split.launch_ns += ready.duration_ns() - building_ns;
        split.host_building_ns += building_ns;
        if !waiting.is_empty() {
            let cause = StartCause::behind(run, graph, binding);
            split.add_waiting(run, next, cause, waiting.duration_ns(), |thread| {
                self.threads[thread].held_time(run, waiting, cursor)
            });
        }
    }

    pub fn explain(&self, run: &Run, graph: &Graph, device: DeviceIndex, span: Span) -> IdleGap {
        let next = self.work.starting_from(run, device, span.end_ns).first();
        let mut split = IdleSplit::default();
        match next {
            Some(&next) => self.add_gap(run, graph, span, next, &mut Cursor::default(), &mut split),
            None => split = IdleSplit::without_next_command(run, device, span.duration_ns()),
        }
        let next = next.map(|&next| (next, StartCause::of(run, graph, next)));
        let process = run.catalog.devices[device].process;
        let quiet_ns: i64 = run.catalog.quiet_spans(process, span).map(Span::duration_ns).sum();
        let is_quiet = quiet_ns * 2 > span.duration_ns();
        let sentence = if is_quiet {
            NOT_TIMED.into()
        } else if !run.losses.is_empty() {
            MAY_BE_LOST.into()
        } else if let Some((next, cause)) = next {
            sentence(run, span, next, cause, &split)
        } else if split.no_more_work_ns > 0 {
            "The device was given no more work.".into()
        } else {
            "The host had not enqueued its next command yet.".into()
        };
        IdleGap { span, next, split, is_quiet, sentence }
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
    let next_call = run.commands[next].call;
    let is_late_build = split.host_building_ns == largest_ns
        && run.calls[next_call].begin_ns <= gap.end_ns - largest_ns;
    let next = run.phrase(next);
    if is_late_build {
        return format!("The driver seems to have been compiling for {next}, a first launch.");
    }
    if split.launch_ns == largest_ns {
        return format!("The driver had yet to start {next}, which was ready.");
    }
    if let Some(other) = cause.command() {
        return format!("Waiting for {}, which {next} comes after.", run.phrase(other));
    }
    if let StartCause::UserEvent(_) = cause {
        return format!("Waiting for the host to set a user event for {next}.");
    }
    let longest_call = |matches: &dyn Fn(CallIndex) -> bool| {
        let earlier = (run.calls_of(run.site(next_call).thread).start..next_call.position()).rev();
        let during =
            earlier.map(CallIndex::new).take_while(|&call| run.calls[call].end_ns > gap.start_ns);
        let call = during
            .filter(|&call| matches(call))
            .max_by_key(|&call| run.calls[call].span().clip(gap).duration_ns());
        call.map_or("a call".into(), |call| run.call_phrase(call))
    };
    let host = if split.host_blocked_ns == largest_ns {
        format!("blocked in {}", longest_call(&|call| run.blocks(call)))
    } else if split.host_building_ns == largest_ns {
        format!("building, in {}", longest_call(&|call| run.builds(call)))
    } else {
        "computing or making other calls".into()
    };
    let duration = units::duration(largest_ns);
    format!("Waiting for the host to enqueue {next}: for {duration} it was {host}.")
}
