//! What the trace shows of transfers.

use itertools::Itertools;

use super::amount::{Amount, said_if, where_called};
use crate::base::sample::percentile;
use crate::base::table::CommandIndex;
use crate::base::units;
use crate::findings::phrases::list;
use crate::model::hardware::{Rate, Source};
use crate::model::residency::{InferredTransfer, Place};
use crate::model::uploads::{Proof, Waste};
use crate::speed::cause::{ExposedTransfers, NeedlessUploads, Relays};
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Direction};

/// Without the bytes, the host may as well have filled its array anew.
fn through_host(are_bytes_compared: bool) -> &'static str {
    if are_bytes_compared {
        " That is a copy through the host."
    } else {
        " That is a copy through the host, unless the host changes the data."
    }
}

/// The command that takes the missing fingerprints. A budget can leave all of a buffer's out.
pub(in crate::report) fn proving_command(catalog: &Catalog) -> &'static str {
    if catalog.has_fingerprints() { "`clscope record --contents`" } else { "`clscope explain`" }
}

pub(super) fn hidden_moves(model: &Model, moves: &[InferredTransfer]) -> String {
    let run = model.run;
    let Some(longest) = moves.iter().max_by_key(|moved| moved.span.duration_ns()) else {
        return String::new();
    };
    let memories = moves.iter().map(|moved| moved.memory).sorted().dedup().collect_vec();
    let bytes = moves.iter().map(|moved| moved.bytes).fold(0, u64::saturating_add);
    let total_ns = moves.iter().map(|moved| moved.span.duration_ns()).fold(0, i64::saturating_add);
    let place = |place| match place {
        Place::Host => "the host".to_owned(),
        Place::Device(device) => format!("device {}", device.0),
    };
    format!(
        "The driver {} {} by itself, {} in {} (inferred: no event shows it; about {}). {} went from {} \
         to {}, {} {}.",
        if longest.first_upload { "uploaded" } else { "moved" },
        list(memories.into_iter().map(|memory| model.catalog.memory_label(memory))),
        units::bytes(bytes),
        units::counted(moves.len() as u64, "transfer"),
        units::duration(total_ns),
        if moves.len() > 1 { "The longest" } else { "It" },
        place(longest.from),
        place(longest.to),
        if longest.in_call { "inside the call that enqueued" } else { "just before the start of" },
        run.phrase(longest.command),
    )
}

pub(super) fn needless(model: &Model, fix: &Fix, facts: &NeedlessUploads) -> String {
    let towards = |direction| {
        let is_towards =
            |&command: &CommandIndex| model.run.class(command) == Class::Transfer(direction);
        Amount::of(model, fix.commands.iter().filter(is_towards))
    };
    let (reads, writes) = (towards(Direction::DeviceToHost), towards(Direction::HostToDevice));
    let round_trip = |target: String| {
        let (read, written) = (reads.counted("read"), writes.counted("write"));
        format!("{read} of {} are followed by {written} {target}.", reads.memories())
    };
    let repeats =
        format!("{} of {} repeat the one before.", writes.counted("upload"), writes.memories());
    let (seen, claim) = match facts.waste {
        Waste::Returned => (
            round_trip(format!("back to {}", writes.devices())),
            "the device still held those bytes",
        ),
        Waste::Relayed => (
            round_trip(format!("to {}, on the same device", writes.memories()))
                + through_host(facts.proof != Proof::Addresses),
            "the host passed the bytes on unchanged",
        ),
        Waste::Repeated => (repeats, "the device already held those bytes"),
        Waste::Restored => {
            (repeats, "they carry the same bytes each time, which a kernel may overwrite")
        }
        Waste::Unmapped => (
            format!(
                "{} of {} send the mapped data back.",
                writes.counted("unmap"),
                writes.memories()
            ),
            "the host had not changed it",
        ),
    };
    let proof = match facts.proof {
        Proof::Fingerprints => fingerprints(facts, writes.count, claim),
        Proof::Samples => format!(
            "In a sample of their bytes, {claim}. The rest was not checked, to keep to the budget: \
             `clscope record --contents` checks every byte."
        ),
        Proof::Chance => {
            "The bytes that were checked are equal, but are all alike or do not change from \
                          step to step, so they would be equal whatever the host does with them."
                .into()
        }
        Proof::Addresses => format!(
            "They use the same host memory. Only fingerprints can show whether the host changed the data \
             in between: run the program with {}.",
            proving_command(model.catalog)
        ),
    };
    format!("{seen} {proof}{}", where_called(model, fix))
}

pub(super) fn relays(model: &Model, fix: &Fix, facts: &Relays) -> String {
    let reads = Amount::of(model, facts.relays.iter().map(|relay| relay.read));
    let writes = Amount::of(model, facts.relays.iter().map(|relay| relay.write));
    let proof = match facts.checked {
        0 => format!(
            "Only fingerprints can show whether the host changed the data in between: run the program \
             with {}.",
            proving_command(model.catalog)
        ),
        checked => format!(
            "In the {checked} with fingerprints, the bytes that were compared were the same."
        ),
    };
    let through_host = through_host(facts.checked > 0);
    format!(
        "{} of {} on {} are followed by {} of the same host memory to {} on {}.{through_host} {proof} The \
         saving assumes that the driver moves the data once.{}",
        reads.counted("read"),
        reads.memories(),
        reads.devices(),
        writes.counted("write"),
        writes.memories(),
        writes.devices(),
        where_called(model, fix),
    )
}

pub(super) fn overwritten_maps(model: &Model, fix: &Fix) -> String {
    let maps = Amount::of(model, fix.commands.iter());
    format!(
        "{} of {} are for writing, and yet each first downloads the old contents from {}.{}",
        maps.counted("map"),
        maps.memories(),
        maps.devices(),
        where_called(model, fix),
    )
}

fn fingerprints(facts: &NeedlessUploads, uploads: u64, claim: &str) -> String {
    let mut sentence = match facts.checked {
        0 => format!("In other steps, fingerprints show that {claim}"),
        checked if checked < uploads => format!("In the {checked} with fingerprints, {claim}"),
        _ => format!("Fingerprints of each show that {claim}"),
    };
    if facts.same_bytes < facts.checked_bytes {
        sentence += &format!(
            ", apart from at most {} of each {}",
            units::bytes((facts.checked_bytes - facts.same_bytes).div_ceil(facts.checked)),
            units::bytes(facts.checked_bytes / facts.checked)
        );
    }
    sentence += if facts.checked < uploads { ". The others were not checked." } else { "." };
    if facts.needed > 0 {
        sentence +=
            &format!(" But {} like them carried changes.", units::counted(facts.needed, "upload"));
    }
    sentence
}

pub(super) fn small(model: &Model, fix: &Fix) -> String {
    let all = Amount::of(model, fix.commands.iter());
    let median = |value: &dyn Fn(CommandIndex) -> i64| {
        percentile(fix.commands.iter().map(value), 50).expect("the fix is about many transfers")
    };
    let cost_ns = |transfer| {
        model.graph.call_overhead_ns(transfer)
            + model.graph.lag_ns(transfer)
            + model.duration_ns(transfer)
    };
    format!(
        "{} of {} are too small to use the link: the median one moves {}, and takes {} with its call and \
         its latency.{}",
        all.counted("transfer"),
        all.memories(),
        units::bytes(median(&|transfer| model.bytes(transfer) as i64) as u64),
        units::duration(median(&cost_ns)),
        where_called(model, fix),
    )
}

pub(super) fn copies(model: &Model, fix: &Fix) -> String {
    let all = Amount::of(model, fix.commands.iter());
    format!(
        "Reads and writes of {} make {} on {}, whose memory is the host's own.{}",
        all.memories(),
        all.counted("copy operation"),
        all.devices(),
        where_called(model, fix),
    )
}

pub(super) fn pageable(model: &Model, fix: &Fix, pinned: Rate) -> String {
    let all = Amount::of(model, fix.commands.iter());
    let reached = units::bytes_per_second(all.bytes, all.total_ns.saturating_add(all.staging_ns));
    let rate = units::rate(pinned.bytes_per_second);
    format!(
        "{} to and from {} use pageable host memory{}. Pinned memory {}. The saving allows \
         for the time that pinning takes.{}",
        all.counted("transfer"),
        all.devices(),
        reached.map(|reached| format!(", and reach {}", units::rate(reached))).unwrap_or_default(),
        match pinned.source {
            Source::Measured => format!("reaches {rate} in this trace"),
            Source::Rating => format!("should reach {rate} (estimated from the link's rating)"),
            Source::Default =>
                "is usually twice as fast (a guess: the link's rate is unknown)".into(),
        },
        where_called(model, fix),
    )
}

pub(super) fn exposed(model: &Model, fix: &Fix, facts: &ExposedTransfers) -> String {
    let all = Amount::of(model, fix.commands.iter());
    let totals = &model.shared.totals.devices[facts.device];
    format!(
        "{} of {} take turns with the kernels. In the whole run, data moves to and from {} for {} while \
         no kernel runs, against {} of kernels.{}{}",
        all.counted("transfer"),
        all.memories(),
        model.catalog.device_phrase(facts.device),
        units::duration(totals.exposed_transfer_ns),
        units::duration(totals.kernel_ns),
        where_called(model, fix),
        said_if(
            facts.are_chained,
            " What is read goes straight back, so each step seems to need the last one's result."
        ),
    )
}
