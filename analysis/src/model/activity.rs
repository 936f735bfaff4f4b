//! When each device was busy.

use std::ops::Range;

use rayon::prelude::*;

use super::by_start::ByStart;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CommandIndex, DeviceIndex, Table};
use crate::model::residency::InferredTransfer;
use crate::trace::run::{Class, Run};

/// So many commands, their calls and their spans fit a core's cache.
const SLICE_COMMANDS: usize = 2048;

/// Unions of intervals, clipped to the run's span.
#[derive(Clone, Debug, Default)]
pub struct DeviceActivity {
    pub kernels: SpanSet,
    /// Inferred ones included.
    pub transfers: SpanSet,
    /// Data moved while the device ran no kernel.
    pub exposed: SpanSet,
    /// Fills and mappings, outside all of the above.
    pub other: SpanSet,
}

impl DeviceActivity {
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
type ByKind<T> = [T; 3];
const TRANSFERS: usize = 1;

fn kind_of(class: Class) -> usize {
    match class {
        Class::Kernel => 0,
        Class::Transfer(_) => TRANSFERS,
        Class::Other | Class::Ordering => 2,
    }
}

/// All that occupied one device.
pub(crate) struct DeviceWork {
    /// The commands that took any time, by start.
    pub commands: Vec<CommandIndex>,
    inferred: SpanSet,
}

/// A part of the run's span in which one device's activity can be found by itself.
pub(crate) struct Slice {
    pub device: DeviceIndex,
    pub span: Span,
    /// Positions in [`DeviceWork::commands`].
    commands: Range<usize>,
    /// Until when the commands of earlier slices keep the device busy.
    busy_until_ns: ByKind<i64>,
}

impl DeviceWork {
    pub fn of_each_device(run: &Run, inferred: &[InferredTransfer]) -> Table<DeviceIndex, Self> {
        let mut commands = run.catalog.devices.map(|_| ByStart::default());
        let devices = run.operations.map(|operation| operation.real_device());
        for (index, command) in run.commands.entries() {
            if let Some(device) = devices[command.operation]
                && command.span().is_some_and(|ran| !ran.is_empty())
                && command.class != Class::Ordering
            {
                commands[device].push(run, index);
            }
        }
        let mut transfers = run.catalog.devices.map(|_| Vec::new());
        for transfer in inferred {
            for device in transfer.devices(run) {
                transfers[device].push(transfer.span);
            }
        }
        let works = commands.items.into_par_iter().zip(transfers.items).map(|(commands, spans)| {
            Self { commands: commands.into_sorted(run), inferred: SpanSet::union_of(spans) }
        });
        works.collect::<Vec<_>>().into()
    }

    /// Tiles the run's span for each device. With a gap after each command, a whole activity is as
    /// large as the run. The slices are in order of time, so that neighbours read the same pages.
    pub fn slices(run: &Run, works: &Table<DeviceIndex, Self>) -> Vec<Slice> {
        let mut slices = Vec::new();
        for (device, work) in works.entries() {
            let mut start_ns = run.span.start_ns;
            for first in (0..work.commands.len().max(1)).step_by(SLICE_COMMANDS) {
                let commands = first..work.commands.len().min(first + SLICE_COMMANDS);
                let next = work.commands.get(commands.end);
                let next_ns = next.map_or(i64::MAX, |&next| run.commands[next].start_ns);
                let span = Span::new(start_ns, next_ns.min(run.span.end_ns).max(start_ns));
                slices.push(Slice { device, span, commands, busy_until_ns: [i64::MIN; 3] });
                start_ns = span.end_ns;
            }
        }
        slices.sort_by_key(|slice| slice.span.start_ns);
        let last_ends_ns: Vec<_> =
            slices.par_iter().map(|slice| works[slice.device].last_ends_ns(run, slice)).collect();
        let mut busy_until_ns = works.map(|_| [run.span.start_ns; 3]);
        for (slice, ends_ns) in slices.iter_mut().zip(last_ends_ns) {
            let before_ns = busy_until_ns[slice.device];
            slice.busy_until_ns = before_ns;
            busy_until_ns[slice.device] = std::array::from_fn(|i| before_ns[i].max(ends_ns[i]));
        }
        slices
    }

    fn last_ends_ns(&self, run: &Run, slice: &Slice) -> ByKind<i64> {
        let mut ends_ns = [i64::MIN; 3];
        for &command in &self.commands[slice.commands.clone()] {
            let command = &run.commands[command];
            let end_ns = &mut ends_ns[kind_of(command.class)];
            *end_ns = command.end_ns.max(*end_ns);
        }
        ends_ns
    }

    pub fn whole_activity(&self, run: &Run) -> DeviceActivity {
        self.activity_of(run, run.span, &self.commands, [run.span.start_ns; 3])
    }

    pub fn activity(&self, run: &Run, slice: &Slice) -> DeviceActivity {
        let commands = &self.commands[slice.commands.clone()];
        self.activity_of(run, slice.span, commands, slice.busy_until_ns)
    }

    fn activity_of(
        &self,
        run: &Run,
        span: Span,
        commands: &[CommandIndex],
        busy_until_ns: ByKind<i64>,
    ) -> DeviceActivity {
        let mut spans =
            busy_until_ns.map(|until_ns| vec![Span::new(span.start_ns, until_ns).clip(span)]);
        for &command in commands {
            let command = &run.commands[command];
            let ran = Span::new(command.start_ns, command.end_ns);
            spans[kind_of(command.class)].push(ran.clip(span));
        }
        let inferred = self.inferred.overlapping(span).iter();
        spans[TRANSFERS].extend(inferred.map(|transfer| transfer.clip(span)));
        let [kernels, transfers, other] = spans.map(SpanSet::union_of);
        DeviceActivity {
            exposed: transfers.without(&kernels),
            other: other.without(&kernels).without(&transfers),
            kernels,
            transfers,
        }
    }
}
