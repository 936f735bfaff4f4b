//! Cuts in repeated set-up.
//!
//! Its cost is in the calls that make and release the objects, and in each object's first use, when
//! the driver allocates memory or compiles.

use clscope_format::{AccessMode, Memory};

use crate::base::hardware::{HOST_COPY_BYTES_PER_NS, MIN_FIRST_USE_NS, TOUCH_OVER_RELEASE};
use crate::base::table::CommandIndex;
use crate::model::repeats::SetUp;
use crate::model::replay::{Cut, Cuts};
use crate::speed::cause::RepeatedSetUp;
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::thresholds::MAX_PAGE_FAULT_SHARE;
use crate::trace::catalog::Object;
use crate::trace::run::Role;

pub(super) fn keep(model: &Model, fix: &Fix, repeated: &RepeatedSetUp, cuts: &mut Cuts) {
    let (run, catalog) = (model.run, model.catalog);
    let copy_rate = model.overall.hardware.host_copy_rate();
    let mut made_bytes = 0.0;
    let mut releasing_ns = 0.0;
    for &(call, set_up) in &repeated.calls {
        let mut call_ns = run.calls[call].span().duration_ns();
        if let Role::Create(Object::Memory(index)) = run.site(call).role {
            let memory = &catalog.memories[index];
            made_bytes += memory.size_bytes as f64;
            // The copy that CL_MEM_COPY_HOST_PTR makes would still have to be made.
            if memory.flags & Memory::COPY_HOST_PTR != 0 {
                call_ns = (call_ns - copy_rate.time_ns(memory.size_bytes)).max(0);
            }
        } else if set_up == SetUp::Buffer {
            releasing_ns += call_ns as f64;
        }
        cuts.add(call, Cut::call(call_ns));
    }
    for first_use in fix.commands.iter() {
        cuts.add_to_command(run, first_use, delay_of_first_use(model, first_use));
    }
    // Page faults inside a command on the CPU are estimated from the time that the releases took.
    let fault_ns_per_byte = releasing_ns * TOUCH_OVER_RELEASE / f64::max(made_bytes, 1.0);
    for &command in &repeated.first_touches {
        let operation = run.operation(command);
        if operation.device.is_none_or(|device| catalog.own_memory(device).is_some()) {
            continue;
        }
        let written = operation.accesses.iter().filter(|access| {
            access.mode != AccessMode::Read
                && model.shared.repeats.of_object(catalog, Object::Memory(access.root)).is_some()
        });
        let bytes: f64 = written.map(|access| access.length_bytes as f64).sum();
        let most_ns = model.duration_ns(command) as f64 * MAX_PAGE_FAULT_SHARE;
        cuts.add_to_command(
            run,
            command,
            Cut::run((bytes * fault_ns_per_byte).min(most_ns) as i64),
        );
    }
}

/// By how much a command's call and its start were slower than usual, apart from moving its data.
fn delay_of_first_use(model: &Model, command: CommandIndex) -> Cut {
    let Some(device) = model.run.operation(command).device else { return Cut::default() };
    let moves = Cut::of_moves(model.analysis.residency.transfers_for(command));
    let staged_bytes = model.transfer(command).map_or(0, |_| model.bytes(command));
    let staging_ns = (staged_bytes as f64 / HOST_COPY_BYTES_PER_NS) as i64;
    let excess_ns = |ns: i64, usual_ns: i64| {
        let excess_ns = ns - usual_ns - moves.call_ns - moves.lag_ns - staging_ns;
        if excess_ns >= MIN_FIRST_USE_NS { excess_ns } else { 0 }
    };
    let usual = model.shared.latencies[device];
    Cut {
        call_ns: excess_ns(model.graph.call_overhead_ns(command), usual.call_ns),
        lag_ns: excess_ns(model.graph.lag_ns(command), usual.start_ns),
        ..Cut::default()
    }
}
