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
    /// `commands` are the device's own.
    pub(crate) fn of(
        run: &Run,
        device: DeviceIndex,
        commands: &[CommandIndex],
        inferred: &[InferredTransfer],
    ) -> Self {
        let [mut kernels, mut transfers, mut other] = [const { Vec::new() }; 3];
        for command in commands.iter().map(|&command| &run.commands[command]) {
            let spans = match command.class {
                Class::Kernel => &mut kernels,
                Class::Transfer(_) => &mut transfers,
                Class::Other | Class::Ordering => &mut other,
            };
            spans.extend(command.span().map(|span| span.clip(run.span)));
        }
        let own =
            inferred.iter().filter(|transfer| transfer.devices(run).any(|other| other == device));
        transfers.extend(own.map(|transfer| transfer.span.clip(run.span)));
        let [kernels, transfers, other] = [kernels, transfers, other].map(SpanSet::union_of);
        let exposed = transfers.without(&kernels);
        Self { other: other.without(&kernels).without(&transfers), kernels, transfers, exposed }
    }

    /// The stretches of `span` in which the device did nothing.
    pub fn idle(&self, span: Span) -> impl Iterator<Item = Span> {
        self.other.uncovered(self.exposed.uncovered(self.kernels.uncovered([span].into_iter())))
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
