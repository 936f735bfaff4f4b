//! Divides some spans of a run into [`Part`]s, window by window.
//!
//! Each part is a set of spans, and takes from the time that the parts before it have left. A
//! moment's part therefore depends on that moment alone, and not on where a window ends.

use clscope_format::CommandKind;
use enum_map::EnumMap;
use rustc_hash::FxHashMap;

use super::host::HostTime;
use super::scaling::{DeviceUse, KernelTime};
use super::split::{Part, TimeSplit};
use crate::base::hardware::MAX_LAUNCH_LATENCY_NS;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, CommandIndex, KernelIndex};
use crate::model::activity::{ByKind, DeviceActivity, TRANSFERS, kind_of};
use crate::model::analysis::Analysis;
use crate::thresholds::SMALL_BYTES;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::run::{Class, Outcome, Role, Run, Site};

pub(super) struct Sweep {
    pub spans: SpanSet,
    pub split: TimeSplit,
    pub devices: DeviceUse,
    pub host: HostTime,
    pub kernels_ns: FxHashMap<KernelIndex, i64>,
    /// The commands with a time that start in the spans, and those of them that were measured.
    pub commands: u64,
    pub timed_commands: u64,
}

/// Tells quickly whether a span touches a set, where the spans come nearly in order.
struct Filter<'a> {
    set: &'a SpanSet,
    /// The last member that was met, and the last gap.
    member: Span,
    gap: Span,
}

impl<'a> Filter<'a> {
    fn new(set: &'a SpanSet) -> Self {
        Self { set, member: Span::default(), gap: Span::default() }
    }

    #[inline(always)]
    fn touches(&mut self, span: Span) -> bool {
        if self.gap.start_ns <= span.start_ns && span.end_ns <= self.gap.end_ns {
            return false;
        }
        self.member.contains(span.start_ns) || self.search(span)
    }

    #[inline]
    fn overlap_ns(&self, span: Span) -> i64 {
        let is_inside = self.member.start_ns <= span.start_ns && span.end_ns <= self.member.end_ns;
        if is_inside { span.duration_ns() } else { self.set.overlap_ns(span) }
    }

    fn search(&mut self, span: Span) -> bool {
        let members = self.set.spans();
        let (before, after) =
            members.split_at(members.partition_point(|member| member.end_ns <= span.start_ns));
        self.member = after.first().copied().unwrap_or(Span::new(i64::MAX, i64::MAX));
        let gap_start_ns = before.last().map_or(i64::MIN, |member| member.end_ns);
        self.gap = Span::new(gap_start_ns, self.member.start_ns);
        self.member.start_ns < span.end_ns
    }
}

/// The calls and commands that touch some spans. One pass over the run serves several sweeps.
pub(super) struct Nearby {
    calls: Vec<CallIndex>,
    commands: Vec<CommandIndex>,
}

impl Nearby {
    pub fn of(run: &Run, spans: &SpanSet) -> Self {
        let calls = || {
            let mut filter = Filter::new(spans);
            let touching = run.calls.entries().filter(|(_, call)| filter.touches(call.span()));
            touching.map(|(index, _)| index).collect()
        };
        let commands = || {
            let mut filter = Filter::new(spans);
            let touching = run.commands.entries().filter(|(_, command)| {
                command.span().is_some_and(|ran| filter.touches(with_launch_latency(ran)))
            });
            touching.map(|(index, _)| index).collect()
        };
        let (calls, commands) = rayon::join(calls, commands);
        Self { calls, commands }
    }
}

/// A command's time, and that before it in which it may have been on its way to the device.
fn with_launch_latency(ran: Span) -> Span {
    Span::new(ran.start_ns - MAX_LAUNCH_LATENCY_NS, ran.end_ns)
}

/// The part for which the time in a call counts, unless it builds. A callback is the program's code, and has none.
fn part_of(site: &Site) -> Option<Part> {
    const DRIVER_CALLS: [&str; 3] = ["clGetPlatform", "clGetDevice", "clReleaseContext"];
    let name = &*site.function;
    Some(match site.role {
        Role::Callback => return None,
        Role::Create(Object::Context(_) | Object::Device(_)) => Part::Driver,
        Role::Create(_) => Part::Objects,
        Role::Plain if DRIVER_CALLS.iter().any(|prefix| name.starts_with(prefix)) => Part::Driver,
        Role::Plain if site.releases() && name != "clReleaseEvent" => Part::Objects,
        _ => Part::Latency,
    })
}

/// For each part, the spans to which it applies.
type PartSpans = EnumMap<Part, Vec<Span>>;

impl Sweep {
    pub fn new(catalog: &Catalog, spans: SpanSet) -> Self {
        Self {
            spans,
            split: TimeSplit::default(),
            devices: DeviceUse::new(catalog),
            host: HostTime::new(catalog),
            kernels_ns: FxHashMap::default(),
            commands: 0,
            timed_commands: 0,
        }
    }

    pub fn add(&mut self, analysis: &Analysis, nearby: &Nearby) {
        let run = &*analysis.run;
        let spans = SpanSet::from_iter(self.spans.within(run.span));
        let Some(hull) = spans.hull() else { return };
        let mut parts = PartSpans::default();
        self.add_commands(analysis, &nearby.commands, &spans, &mut parts);
        add_calls(run, &nearby.calls, &spans, &mut parts);
        parts[Part::Builds].extend(analysis.late_builds.iter().map(|build| build.span));
        for thread in run.catalog.threads.indexes() {
            let polls = run.catalog.polls_touching(thread, hull);
            parts[Part::Polling].extend(polls.iter().map(|polls| polls.span));
            parts[Part::Tracing].extend(run.catalog.own_work(thread).overlapping(hull));
        }
        let held = held_by_user_events(analysis);
        if !held.spans().is_empty() {
            let latency = SpanSet::union_of(std::mem::take(&mut parts[Part::Latency]));
            parts[Part::Latency] = latency.without(&held).spans().to_vec();
        }
        let mapping = readying_mappings(run, &nearby.calls);
        if !mapping.spans().is_empty() {
            let building = SpanSet::union_of(parts[Part::Builds].clone());
            parts[Part::Fills].extend(mapping.without(&held).without(&building).spans());
        }
        let mut left = spans;
        for (part, part_spans) in parts {
            if !part_spans.is_empty() {
                let rest = left.without(&SpanSet::union_of(part_spans));
                self.split[part] += left.total_ns() - rest.total_ns();
                left = rest;
            }
        }
        let free = left.without(&held);
        self.host.add_held(left.total_ns() - free.total_ns(), &mut self.split);
        self.host.add(run, &free, &mut self.split);
    }

    fn add_commands(
        &mut self,
        analysis: &Analysis,
        commands: &[CommandIndex],
        spans: &SpanSet,
        parts: &mut PartSpans,
    ) {
        let run = &*analysis.run;
        let mut filter = Filter::new(spans);
        let mut devices = run.catalog.devices.map(|_| ByKind::<Vec<Span>>::default());
        let mut kernel_times = run.operations.map(|_| KernelTime::default());
        for command in commands.iter().map(|&command| &run.commands[command]) {
            let device = run.operations[command.operation].real_device();
            let (Some(device), Some(ran)) = (device, command.span()) else { continue };
            let reach = with_launch_latency(ran);
            if command.class == Class::Ordering || !filter.touches(reach) {
                continue;
            }
            if filter.touches(Span::new(ran.start_ns, ran.start_ns + 1)) {
                self.commands += 1;
                self.timed_commands += u64::from(command.outcome == Outcome::Timed);
            }
            let called_ns = run.calls[command.call].begin_ns;
            parts[Part::Latency].push(Span::new(called_ns.max(reach.start_ns), ran.start_ns));
            devices[device][kind_of(command.class)].push(ran);
            if command.class == Class::Kernel {
                kernel_times[command.operation].add(filter.overlap_ns(ran), ran);
            }
        }
        let operations = run.operations.iter().zip(&*kernel_times);
        for (operation, &time) in operations.filter(|(_, time)| time.total_ns > 0) {
            self.devices.add_launches(run, operation, time);
            if let Some(launch) = operation.launch {
                let total_ns = self
                    .kernels_ns
                    .entry(run.catalog.kernels.first_alike(launch.kernel))
                    .or_default();
                *total_ns = total_ns.saturating_add(time.total_ns);
            }
        }
        for (device, span) in analysis.unseen_transfers() {
            if filter.touches(span) {
                devices[device][TRANSFERS].push(span);
            }
        }
        let devices = devices.items.into_iter().map(DeviceActivity::of).collect();
        self.devices.add(spans, &devices);
        for busy in devices.iter() {
            parts[Part::Fills].extend(busy.other.spans());
            parts[Part::Kernels].extend(busy.kernels.spans());
            parts[Part::Transfers].extend(busy.transfers.spans());
        }
    }
}

/// Where a call waits for a command that waits for a user event. That is no latency: it is the time
/// that another thread takes to set the event.
fn held_by_user_events(analysis: &Analysis) -> SpanSet {
    let Analysis { run, graph, window, .. } = analysis;
    if window.held_until_ns.is_empty() {
        return SpanSet::default();
    }
    let waits = graph.step_nodes().filter(|&node| run.blocks(graph.call(node)));
    let held = waits.filter_map(|node| {
        let waited = graph.edges(node).filter_map(|edge| graph.command(edge.from()));
        let &until_ns = waited.filter_map(|command| window.held_until_ns.get(&command)).max()?;
        let call = run.calls[graph.call(node)].span();
        Some(Span::new(call.start_ns, until_ns).clip(call))
    });
    held.collect()
}

/// Where a call that maps or unmaps much memory lasts too long for latency. On a device with memory of
/// its own, the driver then allocates and pins the host's copy, outside the command's time.
fn readying_mappings(run: &Run, calls: &[CallIndex]) -> SpanSet {
    let readying = calls.iter().filter_map(|&index| {
        let call = run.calls[index].span();
        if call.duration_ns() <= MAX_LAUNCH_LATENCY_NS {
            return None;
        }
        let command = run.command_of(index)?;
        let operation = run.operation(command);
        run.catalog.own_memory(operation.real_device()?)?;
        // Without a time, the call may have waited for other commands that have none.
        run.commands[command].span()?;
        let maps = matches!(operation.kind, CommandKind::Map | CommandKind::Unmap);
        (maps && operation.bytes? >= SMALL_BYTES).then_some(call)
    });
    readying.collect()
}

fn add_calls(run: &Run, calls: &[CallIndex], spans: &SpanSet, parts: &mut PartSpans) {
    let mut filter = Filter::new(spans);
    let site_parts = run.sites.map(part_of);
    for &index in calls {
        let call = &run.calls[index];
        if let Some(part) = site_parts[call.site]
            && filter.touches(call.span())
        {
            parts[if run.builds(index) { Part::Builds } else { part }].push(call.span());
        }
    }
}
