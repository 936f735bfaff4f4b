//! What makes a call cheap to record must lose nothing of it.

use std::collections::BTreeSet;

use clscope_format::{Fact, Overhead};

use crate::support::{Lab, programs};

const EXPLAIN: [&str; 5] = ["--budget", "1", "--stacks", "--contents", "--host"];

fn record(lab: &Lab, options: &[&str], scenario: &str, steps: u32) {
    let mut recorder = lab.recorder();
    recorder.args(options).arg(programs::linked("loops")).args([scenario, &steps.to_string()]);
    recorder.assert().success();
}

fn basic() -> Lab {
    Lab::pocl().with("POCL_DEVICES", "basic")
}

#[test]
fn a_budget_leaves_arguments_and_wait_lists_as_they_are() {
    // A new buffer in each step mostly has the handle of the one before.
    for scenario in ["random_graph", "new_arguments", "new_buffers", "new_kernels"] {
        let [plain, budgeted] = [&[][..], &EXPLAIN].map(|options| {
            let lab = basic();
            record(&lab, options, scenario, 5000);
            let commands = lab.contents().commands.into_iter();
            Vec::from_iter(
                commands.map(|each| (each.command.accesses, each.arguments, each.waits_for)),
            )
        });
        assert!(plain == budgeted && plain.len() == 5000, "{scenario}");
        assert!(
            plain.windows(2).filter(|pair| pair[0] == pair[1]).count() < 5
                || scenario == "new_kernels"
        );
    }
}

#[test]
fn a_call_that_takes_a_short_way_is_recorded_if_it_fails() {
    let lab = basic();
    record(&lab, &EXPLAIN, "rare_failures", 10_000);
    let trace = lab.contents();
    let settings = trace.calls_of("clSetKernelArg");
    let failures = Vec::from_iter(settings.iter().filter(|call| call.site.result != 0));
    assert_eq!(failures.len(), 10);
    let launches = trace.calls_of("clEnqueueNDRangeKernel");
    assert_eq!(launches.iter().filter(|call| call.site.result != 0).count(), 10);
    assert!(settings.len() < 15_000, "too few were only counted to tell");
}

#[test]
fn commands_that_the_program_times_itself_are_all_timed() {
    let lab = Lab::simulated();
    record(&lab, &["--budget", "0.01"], "timing_itself", 3000);
    let trace = lab.contents();
    assert!(trace.commands.iter().skip(1).step_by(2).all(|command| command.is_timed()));
    assert!(trace.commands.iter().step_by(2).any(|command| !command.is_timed()));
    let functions = lab.summary()["functions"].as_array().unwrap().clone();
    let queries = functions.iter().find(|row| row["name"] == "clGetEventProfilingInfo").unwrap();
    assert_eq!(queries["count"], 6000);
}

#[test]
fn threads_that_follow_each_other_share_a_journal_and_stay_apart_in_the_trace() {
    for options in [&[][..], &EXPLAIN] {
        let lab = basic();
        record(&lab, options, "new_threads", 2000);
        let trace = lab.contents();
        let ids = trace.commands.iter().map(|command| command.id.as_command().unwrap());
        let (threads, ordinals): (BTreeSet<_>, BTreeSet<_>) = ids.unzip();
        assert_eq!((threads.len(), ordinals), (2000, [0].into()));
        assert_eq!(trace.all(|fact| matches!(fact, Fact::Thread(_)).then_some(())).len(), 2001);
        assert!(trace.counts() == (2000, 2000) || !options.is_empty());
    }
}

#[test]
fn a_program_with_one_thread_on_a_driver_with_none_gets_no_second() {
    let lab = basic();
    record(&lab, &[], "stays_alone", 20_000);
    assert_eq!(lab.contents().counts(), (20_000, 20_000));
}

#[test]
fn the_account_holds_what_new_threads_cost() {
    const THREADS: u32 = 2000;
    /// To start one takes several system calls.
    const LEAST_THREAD_NS: u64 = 200;
    let lab = basic();
    record(&lab, &EXPLAIN, "new_threads", THREADS);
    let balances = lab.evidence::<Overhead>();
    let last = balances.iter().max_by_key(|record| record.evidence.recording_ns).unwrap().evidence;
    assert!(last.recording_ns > u64::from(THREADS) * LEAST_THREAD_NS, "{last:?}");
    let stated_ns = lab.summary()["tracing_cost_ns"].as_u64().unwrap();
    assert!(stated_ns > last.recording_ns / 2, "{stated_ns} for {last:?}");
}
