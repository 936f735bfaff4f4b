//! Cuts in the host's waiting.

use crate::base::hardware::{LOOP_AROUND_CALL_NS, QUEUED_GAP_NS, USUAL_LATENCY_NS};
use crate::base::table::CallIndex;
use crate::findings::fix_kind::FixKind;
use crate::model::replay::{Cut, Cuts};
use crate::speed::cause::{FrequentWaits, Oversleep};
use crate::speed::model::Model;

/// Leaves each wait to the thread's next one.
pub(super) fn defer(waits: impl Iterator<Item = CallIndex>, cuts: &mut Cuts) {
    for wait in waits {
        cuts.add(wait, Cut { defers_wait: true, ..Cut::default() });
    }
}

/// Takes out the waits of most iterations, whose kernels then follow each other in the queue.
pub(super) fn thin_out(model: &Model, kind: FixKind, frequent: &FrequentWaits, cuts: &mut Cuts) {
    let run = model.run;
    let gone = Cut { before_ns: LOOP_AROUND_CALL_NS, call_ns: Cut::ALL_NS, ..Cut::default() };
    // An event in a wait's place keeps the order that the wait made.
    let keeps_order = kind == FixKind::OrderByEvents;
    for waits in &frequent.waits {
        // Hashed, so that no loop's period keeps always the same wait of its step.
        let hash = run.id(waits.kernel).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        if hash.is_multiple_of(frequent.interval) {
            continue;
        }
        let lag_ns = (model.graph.lag_ns(waits.kernel) - QUEUED_GAP_NS).max(0);
        let call_ns = if keeps_order { Cut::ALL_NS } else { 0 };
        cuts.add_to_command(run, waits.kernel, Cut { lag_ns, call_ns, ..Cut::default() });
        for &transfer in &waits.transfers {
            let cut = Cut { lag_ns: Cut::ALL_NS, run_ns: Cut::ALL_NS, ..gone };
            cuts.add_to_command(run, transfer, cut);
        }
        for &call in &waits.calls {
            cuts.add(call, Cut { defers_wait: !keeps_order, ..gone });
        }
    }
}

pub(super) fn wake_in_time(oversleeps: &[Oversleep], cuts: &mut Cuts) {
    for &Oversleep { call, late_ns } in oversleeps {
        cuts.add(call, Cut { before_ns: late_ns - USUAL_LATENCY_NS, ..Cut::default() });
    }
}
