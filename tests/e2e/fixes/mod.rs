//! Each kind of fix is made in a small program, whose results must stay the same. Each also has traps:
//! variants of the program in which the same fix changes the results, and must not be called safe.
//!
//! The programs are in `tests/programs/fixes`, and `fix.h` there explains their variants.

mod libraries;
mod program;

use clscope_analysis::FixKind;

use self::program::Driver::{Pocl, Simulated};
use self::program::Safety::{Conditional, Safe};
use self::program::Trap::{Guarded, Withheld};
use self::program::{Driver, Program, assert_offers, assert_withholds};

const GPU: Driver = Simulated("gpu");
const TWO_GPUS: Driver = Simulated("gpu;gpu");
const CONTENTS: &[&str] = &["--contents"];
const HOST: &[&str] = &["--host"];

/// Each line is `file::scenario: kind, safety, driver, flags of record, traps`, and gives two tests.
macro_rules! fixes {
    ($($file:ident::$scenario:ident: $kind:literal, $safety:expr, $driver:expr, $flags:expr, $traps:expr;)*) => {
        const KINDS_IN_TABLE: &[&str] = &[$($kind),*];

        $(mod $scenario {
            use super::*;

            fn program() -> Program {
                Program::in_c(stringify!($file), stringify!($scenario), $driver, $flags)
            }

            #[test]
            fn is_offered_and_keeps_the_result() {
                program().assert_is_mended_by($kind, $safety);
            }

            #[test]
            fn is_never_safe_where_it_does_harm() {
                for trap in $traps {
                    program().assert_is_not_harmed_by($kind, trap);
                }
            }
        })*
    };
}

fixes! {
    waits::drop_waits: "drop-waits", Safe, Pocl, &[], [Guarded("reused_source"), Guarded("pending_read")];
    waits::in_order_queue: "in-order-queue", Safe, Pocl, &[], [Guarded("user_event")];
    waits::order_by_events: "order-by-events", Safe, Pocl, &[], [Guarded("reused_source")];
    waits::read_less_often: "read-less-often", Conditional, Pocl, &[], [Guarded("overshoots")];
    waits::feed_back: "update-in-kernel", Conditional, Pocl, &[], [Guarded("also_stops")];
    waits::pass_as_argument: "pass-as-argument", Safe, Pocl, &[], [Withheld("counter"), Guarded("pending_read")];
    waits::fill_buffer: "fill-buffer", Safe, Pocl, &[], [Guarded("no_pattern"), Guarded("pending_read")];
    waits::non_blocking_write: "non-blocking-write", Conditional, Pocl, &[], [Guarded("reused_source")];

    transfers::merge_transfers: "merge-transfers", Safe, GPU, &[], [Withheld("gaps")];
    transfers::rectangular_transfer: "rectangular-transfer", Safe, Pocl, &[], [Withheld("uneven")];
    transfers::batch_transfers: "batch-transfers", Conditional, GPU, &[], [Guarded("chained")];
    transfers::pin_memory: "pin-memory", Safe, GPU, &[], [Guarded("in_flight")];
    transfers::map_buffers: "map-buffers", Conditional, Simulated("igpu"), &[], [Guarded("kept_input")];
    transfers::overlap_transfers: "overlap-transfers", Conditional, GPU, &[], [Guarded("feedback")];

    round_trips::same_upload: "skip-uploads", Conditional, GPU, CONTENTS, [Guarded("rare_edit")];
    round_trips::written_back: "skip-uploads", Conditional, Pocl, CONTENTS, [Guarded("rare_edit")];
    round_trips::copy_on_device: "copy-on-device", Conditional, Pocl, CONTENTS, [Guarded("rare_edit")];
    round_trips::restore_on_device: "restore-on-device", Conditional, GPU, CONTENTS, [Guarded("rare_edit")];
    round_trips::map_for_reading: "map-for-reading", Conditional, GPU, CONTENTS, [Guarded("rare_edit")];
    round_trips::copy_between_devices: "copy-on-device", Conditional, TWO_GPUS, CONTENTS, [Withheld("rare_edit")];
    round_trips::map_to_overwrite: "map-to-overwrite", Conditional, GPU, CONTENTS, [Withheld("partly"), Withheld("adds")];
    round_trips::update_in_kernel: "update-in-kernel", Conditional, GPU, &[], [Guarded("host_input")];

    devices::upload_early: "upload-early", Safe, GPU, &[], [Guarded("filled_late")];
    devices::copy_per_device: "copy-per-device", Safe, TWO_GPUS, &[], [Withheld("changed_by_kernel"), Withheld("changed_by_copy")];
    devices::keep_on_one_device: "keep-on-one-device", Conditional, TWO_GPUS, &[], [Guarded("ranked")];
    devices::split_range: "split-range", Conditional, TWO_GPUS, &[], [Guarded("accumulates")];
    devices::balance_work: "balance-work", Conditional, TWO_GPUS, &[], [Guarded("sized")];
    devices::use_idle_device: "use-idle-device", Conditional, TWO_GPUS, &[], [Guarded("sized")];
    devices::unsplit_stage: "balance-work", Conditional, TWO_GPUS, &[], [Guarded("ranked")];
    devices::pick_gpu: "device", Conditional, Simulated("cpu;gpu,mhz=64"), &[], [Guarded("ranked")];

    turns::enqueue_before_waiting: "enqueue-before-waiting", Conditional, TWO_GPUS, &[], [Guarded("handed_on")];
    turns::work_before_waiting: "work-before-waiting", Conditional, GPU, HOST, [Guarded("reused_source")];
    turns::drop_event: "drop-event", Conditional, TWO_GPUS, &[], [Withheld("shared_buffer")];
    turns::drop_lock: "drop-lock", Conditional, TWO_GPUS, HOST, [Guarded("shared_number")];
    turns::wait_for_event: "wait-for-event", Conditional, GPU, HOST, [Guarded("polls_input")];
    turns::fixed_sleep: "wait-for-event", Conditional, GPU, HOST, [Guarded("awaits_input")];
    turns::array_per_queue: "array-per-queue", Conditional, TWO_GPUS, CONTENTS, [Withheld("passed_on")];
    turns::pipeline_devices: "pipeline-devices", Conditional, TWO_GPUS, &[], [Withheld("feedback")];

    launches::merge_launches: "merge-launches", Conditional, GPU, &[], [Guarded("wavefront"), Withheld("swapped_buffers")];
    launches::loop_in_kernel: "loop-in-kernel", Conditional, GPU, &[], [Guarded("neighbours"), Withheld("new_input"), Withheld("sampled"), Guarded("now_and_then"), Withheld("swapped_buffers")];
    launches::group_size: "group-size", Safe, GPU, &[], [Withheld("local_id"), Guarded("pasted_name")];
    launches::more_work_items: "more-work-items", Conditional, GPU, &[], [Guarded("running_sum")];
    launches::build_options: "build-options", Conditional, GPU, &[], [Guarded("differs")];

    objects::pool_buffers: "pool-buffers", Safe, Pocl, &[], [Guarded("two_queues"), Guarded("needs_zeros"), Guarded("wraps_input")];
    objects::keep_objects: "keep-objects", Safe, Pocl, &[], [Guarded("new_header")];
    objects::pass_constants: "pass-constants", Conditional, Pocl, &[], [Guarded("preprocessed")];
}

#[test]
fn each_kind_of_fix_is_tested() {
    let tested = [KINDS_IN_TABLE, &libraries::KINDS].concat();
    let kinds = FixKind::ALL.iter().map(|kind| kind.key());
    assert_eq!(Vec::from_iter(kinds.filter(|kind| !tested.contains(kind))), [""; 0]);
}

#[test]
fn a_round_trip_is_proven_only_where_each_upload_was_compared() {
    let certainty = |flags| {
        let summary = Program::in_c("round_trips", "same_upload", GPU, flags).summary("slow");
        assert_offers(&summary, "skip-uploads", Conditional)["certainty"].clone()
    };
    assert_eq!([certainty(CONTENTS), certainty(&[])], ["proven", "possible"]);
}

#[test]
fn a_program_that_feeds_both_devices_before_it_waits_is_not_told_to() {
    let summary = Program::in_c("turns", "drop_event", TWO_GPUS, &[]).summary("slow");
    assert_withholds(&summary, "enqueue-before-waiting", "slow");
}

#[test]
fn processes_that_take_turns_hold_no_lock() {
    let summary = Program::in_c("turns", "processes_in_turn", TWO_GPUS, HOST).summary("slow");
    assert_eq!(summary["processes"].as_array().unwrap().len(), 2);
    assert_withholds(&summary, "drop-lock", "slow");
}

#[test]
fn a_counter_that_a_kernel_changes_is_filled_and_not_passed() {
    let summary = Program::in_c("waits", "pass_as_argument", Pocl, &[]).summary("counter");
    assert_offers(&summary, "fill-buffer", Safe);
}

#[test]
fn a_kernel_that_prints_or_keeps_state_gives_a_safe_fix_a_condition() {
    for (file, scenario, variant, kind) in [
        ("waits", "drop_waits", "prints", "drop-waits"),
        ("objects", "keep_objects", "counts", "keep-objects"),
    ] {
        let summary = Program::in_c(file, scenario, Pocl, &[]).summary(variant);
        assert_offers(&summary, kind, Conditional);
    }
}

#[test]
fn launches_that_another_command_interrupts_get_one_more_condition() {
    let [plain, interrupted] = ["slow", "now_and_then"].map(|variant| {
        let summary = Program::in_c("launches", "loop_in_kernel", GPU, &[]).summary(variant);
        let offer = assert_offers(&summary, "loop-in-kernel", Conditional);
        offer["condition"].as_str().unwrap().to_owned()
    });
    assert!(interrupted.len() > plain.len(), "{interrupted}");
}
