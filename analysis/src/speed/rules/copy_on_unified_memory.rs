//! Reads and writes where a map would copy nothing.
//!
//! It can be wrong where the program needs the copy, because it changes its own array meanwhile.

use clscope_format::CommandKind;

use super::*;
use crate::base::table::CommandIndex;
use crate::model::replay::Cut;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "copy-on-unified-memory",
    title: "copies within shared memory",
    new: |_| Box::new(Observed::default()),
};

/// A map and an unmap cost more than copying less.
const MIN_BYTES: u64 = 64 << 10;

#[derive(Default)]
struct Observed {
    has_copies: bool,
}

fn copies(context: &Context) -> impl Iterator<Item = CommandIndex> {
    let copies = context.transfers(|&Transfer { command, device, .. }| {
        matches!(context.run.operation(command).kind, CommandKind::Read | CommandKind::Write)
            && context.catalog.own_memory(device).is_none()
            && context.bytes(command) >= MIN_BYTES
    });
    copies.map(|transfer| transfer.command)
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        self.has_copies |= copies(context).next().is_some();
    }

    fn conclude(&mut self, _: &Overall, _: &Totals) -> Conclusion {
        Conclusion::of([self.has_copies.then(|| {
            Candidate::claiming(describe, |context| {
                Selection::cutting(copies(context).collect(), |_| Cut::run(Cut::ALL_NS))
            })
        })])
    }
}

fn describe(copies: &Evidence) -> Option<Description> {
    let message = format!(
        "Reads and writes of {} make {} on {}, whose memory is the host's own.{}",
        copies.all.memories(),
        copies.all.of("copy operation"),
        copies.all.devices(),
        copies.first_at(),
    );
    let fix = if copies.all.is_of_pointers() {
        "Let the host work on the allocation itself: shared or host USM, or SVM between \
         clEnqueueSVMMap and clEnqueueSVMUnmap. Device USM cannot be reached from the host."
    } else {
        "Create the buffers with CL_MEM_ALLOC_HOST_PTR, work on the pointer from clEnqueueMapBuffer, \
         and unmap before a kernel uses them. CL_MEM_USE_HOST_PTR spares the copy only on some \
         drivers, and on Intel's only if the address and the size are multiples of 64 bytes."
    };
    Description::new(copies.weight_of_transfers(), message, fix)
}
