//! `--stacks`, `--sample` and `--live`.

use std::fs;

use clscope_format::{CommandKind, Fact};

use crate::support::{Lab, assert_one_message, programs};

#[test]
fn stacks_name_the_function_file_and_line() {
    let lab = Lab::simulated();
    lab.recorder().arg("--stacks").arg(programs::linked("work")).arg("ordinary").assert().success();
    let trace = lab.contents();
    let frames_of = |function| {
        let wanted = trace.calls_of(function)[0].site.stack;
        trace.all(|fact| match fact {
            Fact::Stack { id, frames } if *id == wanted => Some(frames),
            _ => None,
        })[0]
    };
    let read = &frames_of("clEnqueueReadBuffer")[0];
    let source = fs::read_to_string(read.file.as_ref().unwrap()).unwrap();
    assert!(
        source
            .lines()
            .nth(read.line.unwrap() as usize - 1)
            .unwrap()
            .contains("clEnqueueReadBuffer")
    );
    let functions =
        frames_of("clEnqueueNDRangeKernel").iter().map(|frame| frame.function.as_deref().unwrap());
    assert!(functions.take(5).eq(["launch_after", "launch", "on_each_device", "ordinary", "main"]));
}

#[test]
fn sampling_records_all_and_always_times_transfers_and_long_launches() {
    let lab = Lab::simulated();
    let mut recorder = lab.recorder();
    recorder
        .args(["--sample", "16"])
        .arg(programs::linked("work"))
        .arg("mixed_lengths")
        .assert()
        .success();
    let trace = lab.contents();
    let (kernels, reads): (Vec<_>, Vec<_>) =
        trace.commands.iter().partition(|each| each.command.kind == CommandKind::Kernel);
    assert_eq!((kernels.len(), reads.iter().filter(|read| read.is_timed()).count()), (5000, 100));
    assert!(kernels.iter().all(|each| each.is_timed() != each.command.skipped_by_sampling));
    assert!([0, 999, 1999, 2999, 3999, 4999].iter().all(|&at| kernels[at].is_timed()));
    let timed = kernels.iter().filter(|each| each.is_timed()).count();
    assert!((280..480).contains(&timed), "{timed}");
    let summary = lab.summary();
    let add = &summary["kernels"][0];
    assert!(
        add["estimated"] == true && add["count"] == 5000 && summary["unfinished_commands"] == 0
    );
    let true_ns = 4995.0 * 2000.0 + 5e6;
    assert!((add["total_ns"].as_f64().unwrap() / true_ns - 1.0).abs() < 0.05, "{add}");
}

#[test]
fn live_without_a_display_still_records() {
    let lab = Lab::simulated();
    let run = lab.recorder().arg("--live").arg(programs::linked("work")).arg("ordinary").assert();
    assert_one_message(&run.success(), "--live needs a display");
    assert_eq!(lab.contents().counts(), (14, 14));
}
