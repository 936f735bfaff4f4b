//! Finds the time in which the driver fetched what a command needed.

use super::{InferredTransfer, Place};
use crate::base::hardware::{
    FASTEST_LINK_BYTES_PER_NS, MAX_USUAL_LATENCY_NS, RECOPY_BYTES_PER_NS, SLOWEST_LINK_NS_PER_BYTE,
};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::model::graph::Graph;
use crate::model::latency::Latency;
use crate::trace::run::{MAX_BYTES, Run};

/// Bytes of one object that were elsewhere.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub memory: MemoryIndex,
    pub from: Place,
    pub bytes: u64,
    /// A valid copy may have been there already.
    pub doubtful: bool,
    pub first_upload: bool,
}

/// All that one command needed from elsewhere. It holds no index of a run, and so outlasts one.
#[derive(Clone)]
pub(crate) struct Fetch {
    pub(super) to: Place,
    pub(super) needs: Vec<Need>,
    /// How long the command was ready before it ran. A later window can find that it was less.
    pub(super) lag_ns: i64,
    /// An earlier window has shown its transfers wrongly, or not at all.
    pub(super) was_misjudged: bool,
}

impl Fetch {
    /// The device that held most of the bytes, unless the host did.
    pub(super) fn source_device(&self) -> Option<DeviceIndex> {
        match self.needs.iter().max_by_key(|need| need.bytes)?.from {
            Place::Host => None,
            Place::Device(device) => Some(device),
        }
    }

    /// Shares the command's missing time among its needs.
    pub(super) fn infer(
        &self,
        run: &Run,
        graph: &Graph,
        command: CommandIndex,
        usual: Latency,
        transfers: &mut Vec<InferredTransfer>,
    ) {
        let call = run.call_of(command);
        let ran = run.commands[command].measured_span();
        let call_end_ns = ran.map_or(call.end_ns, |ran| ran.start_ns.min(call.end_ns));
        let call_ns = if graph.returned_at_once(command) {
            call_end_ns - call.begin_ns - usual.call_ns
        } else {
            0
        };
        let lag_ns = if ran.is_some() { self.lag_ns - usual.start_ns } else { 0 };
        let missing_ns = call_ns.max(lag_ns).max(0) as u64;
        let needs = self.needs.iter().filter(|need| {
            !need.doubtful
                || missing_ns >= (need.bytes / RECOPY_BYTES_PER_NS).max(MAX_USUAL_LATENCY_NS as u64)
        });
        let bytes = needs.clone().fold(0u64, |bytes, need| bytes.saturating_add(need.bytes));
        if missing_ns <= bytes / FASTEST_LINK_BYTES_PER_NS {
            return;
        }
        let longest_ns = (bytes.saturating_mul(SLOWEST_LINK_NS_PER_BYTE))
            .saturating_add(MAX_USUAL_LATENCY_NS as u64);
        let moving_ns = missing_ns.min(longest_ns) as i64;
        let in_call = call_ns > lag_ns;
        let mut at_ns = match ran {
            Some(ran) if !in_call => ran.start_ns - moving_ns,
            _ => call_end_ns - moving_ns,
        };
        for &Need { memory, from, bytes: need_bytes, first_upload, .. } in needs {
            let need_ns =
                (i128::from(moving_ns) * i128::from(need_bytes) / i128::from(bytes)) as i64;
            let span = Span::new(at_ns, at_ns + need_ns);
            at_ns = span.end_ns;
            transfers.push(InferredTransfer {
                command,
                memory,
                from,
                to: self.to,
                bytes: need_bytes.min(MAX_BYTES),
                span,
                in_call,
                first_upload,
            });
        }
    }
}
