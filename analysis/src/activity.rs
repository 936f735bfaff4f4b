//! When each device was busy, and when the host was held up.

use crate::residency::InferredTransfer;
use crate::table::*;
use crate::{Class, Role, Run, Span, SpanSet};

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
    pub(crate) fn of_each(run: &Run, inferred: &[InferredTransfer]) -> Table<DeviceIndex, Self> {
        let mut spans = run.catalog.devices.map(|_| [const { Vec::new() }; 3]);
        for (index, command) in run.commands.entries() {
            let operation = run.operation(index);
            let device = operation.device.filter(|_| !operation.forwarded);
            let (Some(device), Some(span)) = (device, command.span()) else { continue };
            let [kernels, transfers, other] = &mut spans[device];
            match run.class(index) {
                Class::Kernel => kernels.push(span.clip(run.span)),
                Class::Transfer(_) => transfers.push(span.clip(run.span)),
                Class::Other => other.push(span.clip(run.span)),
                Class::Ordering => {}
            }
        }
        for transfer in inferred {
            transfer
                .devices(run)
                .for_each(|device| spans[device][1].push(transfer.span.clip(run.span)));
        }
        let activities = spans.items.into_iter().map(|spans| {
            let [kernels, transfers, other] = spans.map(SpanSet::union_of);
            let exposed = transfers.without(&kernels);
            Self { other: other.without(&kernels).without(&transfers), kernels, transfers, exposed }
        });
        activities.collect()
    }

    /// The stretches of `span` in which the device did nothing.
    pub fn idle(&self, span: Span) -> impl Iterator<Item = Span> {
        let without_kernels = self.kernels.gaps(span);
        without_kernels.flat_map(|gap| self.exposed.gaps(gap)).flat_map(|gap| self.other.gaps(gap))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct HostActivity {
    pub blocked: SpanSet,
    pub building: SpanSet,
}

impl HostActivity {
    /// Over the calls at these positions.
    pub fn of(run: &Run, calls: std::ops::Range<usize>) -> Self {
        let (mut blocked, mut building) = (Vec::new(), Vec::new());
        for call in calls.map(CallIndex::new) {
            if run.blocks(call) {
                blocked.push(run.calls[call].span().clip(run.span));
            } else if let Role::Build(_) = run.site(call).role {
                building.push(run.calls[call].span().clip(run.span));
            }
        }
        let building = SpanSet::union_of(building);
        Self { blocked: SpanSet::union_of(blocked).without(&building), building }
    }
}
