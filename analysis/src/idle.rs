//! Why a command started when it did, and so why a device was idle before it.

use rayon::prelude::*;
use serde::Serialize;

use crate::activity::{DeviceActivity, HostActivity};
use crate::graph::{Edge, Graph, Link};
use crate::table::*;
use crate::{Class, Role, Run, Span, units};

/// The last thing that a command had to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartCause {
    /// Nothing but its own enqueue call.
    Enqueue,
    WaitList(CommandIndex),
    /// The command before it in an in-order queue, or a barrier.
    QueueOrder(CommandIndex),
    /// Inferred: the device was running this command.
    DeviceBusy(CommandIndex),
    /// The call that set a user event.
    UserEvent(CallIndex),
}

impl StartCause {
    pub(crate) fn of(run: &Run, graph: &Graph, command: CommandIndex) -> Self {
        Self::behind(run, graph, graph.binding_edge(command).map(|(edge, _)| edge))
    }

    /// Follows a command's binding edge, through markers and barriers to what held them.
    fn behind(run: &Run, graph: &Graph, binding: Option<Edge>) -> Self {
        const MAX_MARKERS: usize = 64;
        let first_link = binding.map(Edge::link);
        let mut next = binding;
        for passed in 0.. {
            let Some(edge) = next else { break };
            let node = edge.from();
            match (graph.command(node), graph.step(node)) {
                (Some(marker), _)
                    if run.class(marker) == Class::Ordering && passed < MAX_MARKERS =>
                {
                    next = graph.binding_edge(marker).map(|(edge, _)| edge);
                }
                (Some(earlier), _) => {
                    return match first_link {
                        Some(Link::WaitList) => Self::WaitList(earlier),
                        Some(Link::Busy) => Self::DeviceBusy(earlier),
                        _ => Self::QueueOrder(earlier),
                    };
                }
                (_, Some(step)) if edge.link() == Link::UserEvent => {
                    return Self::UserEvent(step.call(run));
                }
                _ => break,
            }
        }
        Self::Enqueue
    }

    pub fn command(self) -> Option<CommandIndex> {
        match self {
            Self::WaitList(command) | Self::QueueOrder(command) | Self::DeviceBusy(command) => {
                Some(command)
            }
            Self::Enqueue | Self::UserEvent(_) => None,
        }
    }

    pub fn sentence(self, run: &Run) -> String {
        match self {
            Self::Enqueue => "Nothing held it back once the host had enqueued it.".into(),
            Self::WaitList(other) => {
                format!("Its wait list held it until {} ended.", run.phrase(other))
            }
            Self::QueueOrder(other) => {
                format!("Its queue held it until {} ended.", run.phrase(other))
            }
            Self::DeviceBusy(other) => {
                format!("The device was busy with {} (inferred).", run.phrase(other))
            }
            Self::UserEvent(_) => "It waited until the host set a user event.".into(),
        }
    }
}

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
    /// Each device's working commands, by start.
    starts: Table<DeviceIndex, Vec<CommandIndex>>,
    threads: Table<ThreadIndex, HostActivity>,
}

impl IdleReasons {
    pub fn of(run: &Run) -> Self {
        let mut starts = run.catalog.devices.map(|_| Vec::new());
        for (index, command) in run.commands.entries() {
            let operation = run.operation(index);
            let works = command.span().is_some()
                && !operation.forwarded
                && run.class(index) != Class::Ordering;
            if let Some(device) = operation.device.filter(|_| works) {
                starts[device].push(index);
            }
        }
        starts.par_iter_mut().for_each(|commands| {
            let start_ns = |&command: &CommandIndex| run.commands[command].start_ns;
            if !commands.is_sorted_by_key(start_ns) {
                commands.sort_by_cached_key(start_ns);
            }
        });
        let threads = run.catalog.threads.indexes();
        Self {
            starts,
            threads: threads.map(|thread| HostActivity::of(run, run.calls_of(thread))).collect(),
        }
    }

    /// The device's commands that occupy it and have a time, by start.
    pub fn commands(&self, device: DeviceIndex) -> &[CommandIndex] {
        &self.starts[device]
    }

    pub fn split(
        &self,
        run: &Run,
        graph: &Graph,
        device: DeviceIndex,
        activity: &DeviceActivity,
    ) -> IdleSplit {
        const SLICES: i64 = 8;
        // A gap's reasons do not depend on where it is cut, so slices of the span add up.
        let (starts, slice_ns) = (&self.starts[device], run.span.duration_ns() / SLICES + 1);
        let splits = (0..SLICES).into_par_iter().map(|slice| {
            let start_ns = run.span.start_ns + slice * slice_ns;
            let span = Span::new(start_ns, start_ns + slice_ns).clip(run.span);
            let started = |command: &CommandIndex, ns| run.commands[*command].start_ns < ns;
            let first = starts.partition_point(|command| started(command, span.start_ns));
            let (mut total, mut later) = (IdleSplit::default(), starts[first..].iter().peekable());
            for gap in activity.idle(span) {
                while later.next_if(|command| started(command, gap.end_ns)).is_some() {}
                total += self.split_gap(run, graph, gap, later.peek().map(|&&next| next));
            }
            total
        });
        splits.reduce(IdleSplit::default, |mut total, more| {
            total += more;
            total
        })
    }

    fn split_gap(
        &self,
        run: &Run,
        graph: &Graph,
        gap: Span,
        next: Option<CommandIndex>,
    ) -> IdleSplit {
        let mut split = IdleSplit::default();
        let Some(next) = next else {
            // Past the end of a partial span there may be more, which the host has yet to enqueue.
            let is_last = run.span.end_ns >= run.trace_duration_ns;
            *if is_last { &mut split.no_more_work_ns } else { &mut split.host_computing_ns } =
                gap.duration_ns();
            return split;
        };
        let (binding, ready_ns) = graph.binding_edge(next).unzip();
        let held = Span::new(gap.start_ns, ready_ns.unwrap_or(gap.start_ns)).clip(gap);
        split.launch_ns = gap.duration_ns() - held.duration_ns();
        if held.is_empty() {
            return split;
        }
        let cause = StartCause::behind(run, graph, binding);
        let rest_ns = match (cause, cause.command().map(|command| run.class(command))) {
            (_, Some(Class::Transfer(_))) => &mut split.transfer_ns,
            (_, Some(_)) => &mut split.command_ns,
            (StartCause::UserEvent(_), _) => &mut split.user_event_ns,
            _ => {
                let host = &self.threads[run.site(run.commands[next].call).thread];
                split.host_blocked_ns = host.blocked.overlap_ns(held);
                split.host_building_ns = host.building.overlap_ns(held);
                &mut split.host_computing_ns
            }
        };
        *rest_ns = held.duration_ns() - split.host_blocked_ns - split.host_building_ns;
        split
    }

    pub fn explain(&self, run: &Run, graph: &Graph, device: DeviceIndex, span: Span) -> IdleGap {
        let starts = &self.starts[device];
        let next = starts
            .get(starts.partition_point(|&command| run.commands[command].start_ns < span.end_ns));
        let split = self.split_gap(run, graph, span, next.copied());
        let next = next.map(|&next| (next, StartCause::of(run, graph, next)));
        let sentence = match next {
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
