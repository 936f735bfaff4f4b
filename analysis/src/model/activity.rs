//! When each device was busy.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::by_start::ByStart;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CommandIndex, DeviceIndex, Table};
use crate::trace::run::{Class, Command, Run};

/// A slice has about so many commands for each device. With their calls, they fit a core's cache.
const SLICE_COMMANDS: usize = 1024;
const MAX_SLICE_DEVICES: usize = 16;

/// When a device was busy.
#[derive(Clone, Debug, Default)]
pub struct DeviceActivity {
    pub kernels: SpanSet,
    /// Inferred ones and staging included.
    pub transfers: SpanSet,
    /// Data moved while the device ran no kernel.
    pub exposed: SpanSet,
    /// Fills and mappings, outside all of the above.
    pub other: SpanSet,
}

impl DeviceActivity {
    pub(crate) fn of(spans: ByKind<Vec<Span>>) -> Self {
        let [kernels, transfers, other] = spans.map(SpanSet::union_of);
        Self {
            exposed: transfers.without(&kernels),
            other: other.without(&kernels).without(&transfers),
            kernels,
            transfers,
        }
    }

    /// The stretches of `span` in which the device did nothing, in order.
    pub(crate) fn idle(&self, span: Span) -> Vec<Span> {
        let mut gaps: Vec<_> = self.kernels.gaps(span).collect();
        for busy in [&self.exposed, &self.other] {
            if !busy.spans().is_empty() {
                gaps = busy.uncovered(gaps.into_iter()).collect();
            }
        }
        gaps
    }
}

/// A value for kernels, one for transfers, and one for the rest.
pub(crate) type ByKind<T> = [T; 3];
pub(crate) const TRANSFERS: usize = 1;

/// Without a branch, since the classes of consecutive commands are hard to predict.
pub(crate) fn kind_of(class: Class) -> usize {
    usize::from(class != Class::Kernel)
        + usize::from(matches!(class, Class::Other | Class::Ordering))
}

/// All that occupied the devices. With a gap after each command, a device's whole activity is as
/// large as the run, so it can also be had for one slice of time after another.
pub(crate) struct DeviceWork {
    /// They tile the run's span.
    pub slices: Vec<Span>,
    devices: Table<DeviceIndex, Work>,
}

/// That of one device.
struct Work {
    /// The commands that took any time, by start.
    commands: Vec<CommandIndex>,
    inferred: SpanSet,
    /// For each slice, the commands that start before it; and last, all commands.
    before_slices: Vec<Prefix>,
}

/// Some of a device's first commands.
#[derive(Clone, Copy)]
struct Prefix {
    count: usize,
    last_ends_ns: ByKind<i64>,
}

impl Prefix {
    const EMPTY: Self = Self { count: 0, last_ends_ns: [i64::MIN; 3] };
}

impl DeviceWork {
    /// `unseen` are the transfers outside any command.
    pub fn of(run: &Run, unseen: Vec<(DeviceIndex, Span)>) -> Self {
        let cuts_ns = slice_cuts_ns(run);
        let mut commands = run.catalog.devices.map(|_| ByStart::default());
        let mut prefixes = run.catalog.devices.map(|_| vec![Prefix::EMPTY; cuts_ns.len()]);
        let devices = run.operations.map(|operation| operation.real_device());
        let mut slice = 0;
        for (index, command) in run.commands.entries() {
            let (Some(device), Some(ran)) = (devices[command.operation], command.span()) else {
                continue;
            };
            if ran.is_empty() || command.class == Class::Ordering {
                continue;
            }
            commands[device].push(run, index);
            if !(cuts_ns[slice]..cuts_ns[slice + 1]).contains(&ran.start_ns) {
                slice = cuts_ns.partition_point(|&cut_ns| cut_ns <= ran.start_ns) - 1;
            }
            let prefix = &mut prefixes[device][slice + 1];
            prefix.count += 1;
            let last_end_ns = &mut prefix.last_ends_ns[kind_of(command.class)];
            *last_end_ns = ran.end_ns.max(*last_end_ns);
        }
        let mut transfers = run.catalog.devices.map(|_| Vec::new());
        for (device, span) in unseen {
            transfers[device].push(span);
        }
        let works = (commands.items, transfers.items, prefixes.items).into_par_iter();
        let works = works.map(|(commands, transfers, mut prefixes)| {
            accumulate(&mut prefixes);
            Work {
                commands: commands.into_sorted(run),
                inferred: SpanSet::union_of(transfers),
                before_slices: prefixes,
            }
        });
        let slices = cuts_ns.array_windows().map(|&[from, to]| Span::new(from, to).clip(run.span));
        Self { slices: slices.collect(), devices: works.collect::<Vec<_>>().into() }
    }

    /// The device's commands that took any time and start at `time_ns` or later, by start.
    pub fn starting_from(&self, run: &Run, device: DeviceIndex, time_ns: i64) -> &[CommandIndex] {
        let all = &self.devices[device].commands;
        &all[all.partition_point(|&command| run.commands[command].start_ns < time_ns)..]
    }

    /// The same from a slice on. The first slice also has the commands that start before the run's span.
    pub fn since_slice(&self, device: DeviceIndex, slice: usize) -> &[CommandIndex] {
        let work = &self.devices[device];
        &work.commands[work.before_slices[slice].count..]
    }

    /// Clipped to some consecutive slices.
    pub fn activity(&self, run: &Run, device: DeviceIndex, slices: Range<usize>) -> DeviceActivity {
        let work = &self.devices[device];
        let span = self.slices[slices.start].hull(self.slices[slices.end - 1]);
        let before = work.before_slices[slices.start];
        let mut spans =
            before.last_ends_ns.map(|end_ns| vec![Span::new(span.start_ns, end_ns).clip(span)]);
        for &command in &work.commands[before.count..work.before_slices[slices.end].count] {
            let command = &run.commands[command];
            let ran = Span::new(command.start_ns, command.end_ns);
            spans[kind_of(command.class)].push(ran.clip(span));
        }
        spans[TRANSFERS].extend(work.inferred.within(span));
        DeviceActivity::of(spans)
    }
}

/// Where the slices begin and end, from `i64::MIN` to `i64::MAX`.
fn slice_cuts_ns(run: &Run) -> Vec<i64> {
    let devices = run.catalog.queues.distinct().filter_map(|queue| queue.device).unique().count();
    let chunks = run.commands.chunks(SLICE_COMMANDS * devices.clamp(1, MAX_SLICE_DEVICES));
    let starts_ns = chunks.filter_map(|chunk| Some(chunk.iter().find_map(Command::span)?.start_ns));
    let inside_ns = starts_ns.filter(|&start_ns| run.span.contains(start_ns));
    inside_ns.chain([i64::MIN, i64::MAX]).sorted_unstable().collect()
}

/// Turns what each slice adds into what there is up to it.
fn accumulate(prefixes: &mut [Prefix]) {
    let mut so_far = Prefix::EMPTY;
    for prefix in prefixes {
        so_far.count += prefix.count;
        for (last_ns, more_ns) in so_far.last_ends_ns.iter_mut().zip(prefix.last_ends_ns) {
            *last_ns = more_ns.max(*last_ns);
        }
        *prefix = so_far;
    }
}
