//! Divides some spans of a run into [`Part`]s, window by window.
//!
//! Each part is a set of spans, and takes from the time that the parts before it have left. A
//! moment's part therefore depends on that moment alone, and not on where a window ends.

use rustc_hash::FxHashMap;

use super::host::HostTime;
use super::scaling::DeviceUse;
use super::split::{Part, TimeSplit};
use crate::base::hardware::MAX_LAUNCH_LATENCY_NS;
use crate::base::span::{Span, SpanSet};
use crate::base::table::*;
use crate::model::analysis::Analysis;
use crate::trace::catalog::{Catalog, Object};
use crate::trace::run::{Class, Role, Run, Site};

pub(super) struct Sweep {
    pub spans: SpanSet,
    pub split: TimeSplit,
    pub devices: DeviceUse,
    pub host: HostTime,
    pub kernels_ns: FxHashMap<KernelIndex, i64>,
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

    fn search(&mut self, span: Span) -> bool {
        let members = self.set.spans();
        let (before, after) =
            members.split_at(members.partition_point(|own| own.end_ns <= span.start_ns));
        self.member = after.first().copied().unwrap_or(Span::new(i64::MAX, i64::MAX));
        self.gap =
            Span::new(before.last().map_or(i64::MIN, |own| own.end_ns), self.member.start_ns);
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

/// What the host is at while it is in a call. A callback is the program's own code.
fn part_of(site: &Site) -> Option<Part> {
    let name = &*site.function;
    Some(match site.role {
        Role::Callback => return None,
        Role::Build(_) => Part::Builds,
        Role::Create(Object::Context(_) | Object::Device(_)) => Part::Driver,
        Role::Create(_) => Part::Objects,
        Role::Plain
            if ["clGetPlatform", "clGetDevice", "clReleaseContext"]
                .iter()
                .any(|own| name.starts_with(own)) =>
        {
            Part::Driver
        }
        Role::Plain if site.releases() && name != "clReleaseEvent" => Part::Objects,
        _ => Part::Latency,
    })
}

/// The spans that ask for each part.
type Claims = [Vec<Span>; Part::ALL.len()];

impl Sweep {
    pub fn new(catalog: &Catalog, spans: SpanSet) -> Self {
        let (split, kernels_ns) = Default::default();
        let (devices, host) = (DeviceUse::new(catalog), HostTime::new(catalog));
        Self { spans, split, devices, host, kernels_ns }
    }

    pub fn add(&mut self, analysis: &Analysis, nearby: &Nearby) {
        let run = &*analysis.run;
        let clipped = self.spans.overlapping(run.span).iter().map(|span| span.clip(run.span));
        let spans = SpanSet::union_of(clipped.collect());
        let Some(hull) = spans.hull() else { return };
        let mut claims = Claims::default();
        self.claim_for_devices(analysis, &nearby.commands, &spans, &mut claims);
        claim_for_calls(run, &nearby.calls, &spans, &mut claims);
        for thread in run.catalog.threads.indexes() {
            let polls = run.catalog.polls_touching(thread, hull);
            claims[Part::Polling as usize].extend(polls.iter().map(|own| own.span));
            claims[Part::Tracing as usize].extend(run.catalog.own_work(thread).overlapping(hull));
        }
        let held = held_by_user_events(analysis);
        if !held.spans().is_empty() {
            let latency = SpanSet::union_of(std::mem::take(&mut claims[Part::Latency as usize]));
            claims[Part::Latency as usize] = latency.without(&held).spans().to_vec();
        }
        let mut left = spans;
        for (part, claim) in Part::ALL.into_iter().zip(claims).filter(|own| !own.1.is_empty()) {
            let rest = left.without(&SpanSet::union_of(claim));
            self.split[part] += left.total_ns() - rest.total_ns();
            left = rest;
        }
        let free = left.without(&held);
        self.host.add_held(left.total_ns() - free.total_ns(), &mut self.split);
        self.host.add(run, &free, &mut self.split);
    }

    fn claim_for_devices(
        &mut self,
        analysis: &Analysis,
        commands: &[CommandIndex],
        spans: &SpanSet,
        claims: &mut Claims,
    ) {
        let run = &*analysis.run;
        let mut filter = Filter::new(spans);
        let mut devices = run.catalog.devices.map(|_| [Vec::new(), Vec::new(), Vec::new()]);
        for command in commands.iter().map(|&command| &run.commands[command]) {
            let Some(ran) = command.span().filter(|_| command.class != Class::Ordering) else {
                continue;
            };
            let earliest_ns = with_launch_latency(ran).start_ns;
            if !filter.touches(Span::new(earliest_ns, ran.end_ns)) {
                continue;
            }
            let operation = &run.operations[command.operation];
            let Some(device) = operation.device.filter(|_| !operation.forwarded) else { continue };
            let called_ns = run.calls[command.call].begin_ns;
            claims[Part::Latency as usize]
                .push(Span::new(called_ns.max(earliest_ns), ran.start_ns));
            match command.class {
                Class::Kernel => {
                    devices[device][0].push(ran);
                    let inside_ns = spans.overlap_ns(ran);
                    self.devices.add_launch(run, operation, inside_ns);
                    if let Some(launch) = operation.launch {
                        let total_ns = self.kernels_ns.entry(launch.kernel).or_default();
                        *total_ns = total_ns.saturating_add(inside_ns);
                    }
                }
                Class::Transfer(_) => devices[device][1].push(ran),
                Class::Other | Class::Ordering => devices[device][2].push(ran),
            }
        }
        for transfer in analysis.residency.transfers.iter().filter(|own| filter.touches(own.span)) {
            transfer.devices(run).for_each(|device| devices[device][1].push(transfer.span));
        }
        let devices: Table<DeviceIndex, _> =
            devices.items.into_iter().map(|own| own.map(SpanSet::union_of)).collect();
        self.devices.add(spans, &devices);
        for [kernels, transfers, fills] in devices.iter() {
            claims[Part::Fills as usize].extend(fills.spans());
            claims[Part::Kernels as usize].extend(kernels.spans());
            claims[Part::Transfers as usize].extend(transfers.spans());
        }
    }
}

/// Where a call waits for a command that waits for a user event. That is no latency: it is the time
/// that another thread takes to set the event.
fn held_by_user_events(analysis: &Analysis) -> SpanSet {
    let (graph, held_until_ns) = (&analysis.graph, &analysis.window.held_until_ns);
    if held_until_ns.is_empty() {
        return SpanSet::default();
    }
    let waits = graph.step_nodes().filter(|&node| analysis.run.blocks(graph.call(node)));
    let held = waits.filter_map(|node| {
        let waited = graph.edges(node).filter_map(|edge| graph.command(edge.from()));
        let &until_ns = waited.filter_map(|own| held_until_ns.get(&own)).max()?;
        let call = analysis.run.calls[graph.call(node)].span();
        Some(Span::new(call.start_ns, until_ns).clip(call))
    });
    SpanSet::union_of(held.collect())
}

fn claim_for_calls(run: &Run, calls: &[CallIndex], spans: &SpanSet, claims: &mut Claims) {
    let mut filter = Filter::new(spans);
    let parts = run.sites.map(part_of);
    for call in calls.iter().map(|&call| &run.calls[call]) {
        if let Some(part) = parts[call.site]
            && filter.touches(call.span())
        {
            claims[part as usize].push(call.span());
        }
    }
}
