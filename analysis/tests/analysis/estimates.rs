//! The times of untimed commands, against those of fully timed runs.

use clscope_analysis::synthetic::Step;
use clscope_analysis::{Outcome, Report, Trace};

use crate::bench::{Bench, MS, US, fixture, summary_of};
use crate::thinning::{Bursts, thinned};

/// One kernel's estimated total, beside the true one.
#[derive(Debug)]
struct Comparison {
    /// For a failure's message.
    _name: String,
    error: f64,
    margin: f64,
}

impl Comparison {
    fn is_held(&self) -> bool {
        self.error.abs() <= self.margin
    }
}

/// The estimated kernels that have over 5% of all kernels' time.
fn compare(name: &str, estimated: &Report, timed: &Report) -> Vec<Comparison> {
    let kernels = &timed.totals.kernels;
    let all_ns: i64 = kernels.values().filter_map(|kernel| kernel.total_ns()).sum();
    let compared = kernels.iter().filter_map(|(kernel, truth)| {
        let true_ns = truth.total_ns().filter(|&ns| ns * 20 > all_ns)? as f64;
        let estimate = &estimated.totals.kernels[kernel];
        Some(Comparison {
            _name: format!("{name}: {kernel}"),
            error: estimate.total_ns()? as f64 / true_ns - 1.0,
            margin: estimate.margin_ns()? as f64 / true_ns,
        })
    });
    compared.collect()
}

/// Each is within 10%, nearly all intervals hold, and they are narrow enough to say something.
#[track_caller]
fn assert_true(comparisons: &[Comparison], least_count: usize) {
    assert!(comparisons.len() >= least_count, "{comparisons:#?}");
    let off = Vec::from_iter(comparisons.iter().filter(|each| each.error.abs() > 0.1));
    assert!(off.is_empty(), "{off:#?}");
    let missed = Vec::from_iter(comparisons.iter().filter(|each| !each.is_held()));
    assert!(missed.len() <= comparisons.len().div_ceil(10), "{missed:#?} of {}", comparisons.len());
    let narrow = comparisons.iter().filter(|each| each.margin < 0.15).count();
    assert!(narrow * 2 > comparisons.len(), "{comparisons:#?}");
}

const PAIRS: [&str; 5] = ["gaussian", "gramschmidt", "nw", "streamcluster", "fluidx3d-2"];

#[test]
fn kernels_under_explain_take_what_a_fully_timed_run_measures() {
    let comparisons = PAIRS.map(|name| {
        let [explained, timed] =
            ["", "-timed"].map(|way| fixture(&format!("explained/{name}{way}")));
        compare(name, &summary_of(&explained), &summary_of(&timed))
    });
    assert_true(&Vec::from_iter(comparisons.into_iter().flatten()), 8);
}

#[test]
fn thinned_real_traces_keep_their_totals() {
    let mut comparisons = Vec::new();
    for name in PAIRS {
        let timed = fixture(&format!("explained/{name}-timed"));
        let truth = summary_of(&timed);
        let commands = timed.command_count();
        // Only the start, a few long bursts, and many short ones.
        for (burst, period) in [(commands / 10, commands), (commands / 50, commands / 5), (29, 587)]
        {
            let estimated = summary_of(&thinned(&timed, Bursts { burst, period }));
            comparisons.extend(compare(
                &format!("{name}, {burst} in {period}"),
                &estimated,
                &truth,
            ));
        }
    }
    assert_true(&comparisons, 25);
}

/// Only the first 100 of 1,000 steps are timed. Returns the estimated total of the kernel over its true one.
fn followed(step: impl Fn(&mut Bench, u64)) -> f64 {
    let mut bench = Bench::gpus(1);
    for number in 0..1000 {
        step(&mut bench, number);
    }
    bench.finish_all();
    let timed = bench.script.open();
    let commands = timed.command_count();
    let estimated = thinned(&timed, Bursts { burst: commands / 10, period: commands });
    let total_ns = |trace: &Trace| summary_of(trace).totals.kernels["work"].total_ns().unwrap();
    total_ns(&estimated) as f64 / total_ns(&timed) as f64
}

#[test]
fn the_waits_show_work_that_grows_or_shrinks() {
    for length_ns in [|step| 50 * US + step * US, |step| 1050 * US - step * US] {
        let after_each = followed(|bench, step| {
            bench.run(|b| b.launch(0, 0, length_ns(step)));
            bench.finish_all();
        });
        let through_a_read = followed(|bench, step| {
            bench.run(|b| b.launch(0, 0, length_ns(step)));
            bench.run(|b| b.read(0, 0, 300 * US).blocking());
            bench.now_ns += MS;
        });
        let only_at_the_end =
            followed(|bench, step| _ = bench.run(|b| b.launch(0, 0, length_ns(step))));
        for ratio in [after_each, through_a_read, only_at_the_end] {
            assert!((0.97..1.03).contains(&ratio), "{ratio}");
        }
    }
}

#[test]
fn very_short_kernels_beside_one_that_grows_keep_their_length() {
    let mut bench = Bench::gpus(1);
    let (queue, tiny) = (bench.queues[0], bench.kernel("tiny"));
    for step in 0..500 {
        for _ in 0..4 {
            bench.enqueue(Step::kernel(queue, tiny, US));
        }
        bench.run(|b| b.launch(0, 0, 400 * US + step * US / 2));
        bench.finish_all();
    }
    let timed = bench.script.open();
    let estimated = summary_of(&thinned(&timed, Bursts { burst: 250, period: 2500 }));
    for (name, truth) in summary_of(&timed).totals.kernels {
        let total_ns = estimated.totals.kernels[&name].total_ns().unwrap();
        let ratio = total_ns as f64 / truth.total_ns().unwrap() as f64;
        assert!((0.97..1.04).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn a_thread_that_wakes_late_lengthens_no_kernel() {
    let ratio = followed(|bench, step| {
        let delay_ns = if step % 50 == 49 { 5 * MS } else { 0 };
        bench.run(|b| Step { delay_ns, ..b.launch(0, 0, 20 * US) });
        bench.finish_all();
    });
    assert!((0.99..1.01).contains(&ratio), "{ratio}");
}

#[test]
fn the_hosts_work_before_a_wait_lengthens_no_kernel() {
    let ratio = followed(|bench, step| {
        bench.run(|b| b.launch(0, 0, 20 * US));
        bench.now_ns += step * US;
        bench.finish_all();
    });
    assert!((0.99..1.01).contains(&ratio), "{ratio}");
}

#[test]
fn each_estimate_of_gaussian_lies_between_its_enqueue_and_its_wait() {
    let trace = fixture("explained/gaussian");
    let run = trace.load(trace.span()).unwrap();
    let estimated = run.commands.iter().filter(|command| command.outcome == Outcome::Estimated);
    let mut count = 0;
    for command in estimated {
        let mut later = run.calls.indexes().skip(command.call.0 as usize);
        let wait = run.calls[later.find(|&call| run.blocks(call)).unwrap()];
        let ran = command.span().unwrap();
        assert!(run.calls[command.call].begin_ns <= ran.start_ns && ran.end_ns <= wait.end_ns);
        count += 1;
    }
    assert_eq!(count, 3584);
}

#[test]
fn kernels_that_are_shorter_untimed_agree_with_their_total_and_its_interval() {
    let mut bench = Bench::with(1, |device| device.vendor = "NVIDIA Corporation".into());
    for step in 0..4000 {
        bench.run(|b| b.launch(0, 0, if step < 100 { 39 * US } else { 36 * US }));
    }
    bench.finish_all();
    let report = summary_of(&thinned(&bench.script.open(), Bursts { burst: 100, period: 4000 }));
    let kernel = &report.totals.kernels["work"];
    let total_ns = kernel.total_ns().unwrap();
    let [least, median, most] = kernel.spread_with_estimates().unwrap();
    assert!(least.ns * kernel.count as i64 <= total_ns);
    assert!(least.is_estimated && median.is_estimated && !most.is_estimated);
    let interval_ns = total_ns..total_ns + kernel.margin_ns().unwrap();
    assert!(interval_ns.contains(&(4000 * 39_000)), "{interval_ns:?}");
    let steps = report.time_use.steps.unwrap();
    assert!(!steps.has_spread && steps.slowest.iter().all(|step| step.is_timed));
}

#[test]
fn the_figures_of_a_loop_whose_work_shrinks_are_of_all_its_steps() {
    let trace = fixture("explained/lud");
    let report = summary_of(&trace);
    let [_, median, most] = report.totals.kernels["lud_internal"].spread_with_estimates().unwrap();
    assert!((1_150_000..1_310_000).contains(&median.ns), "{median:?}");
    let steps = report.time_use.steps.unwrap();
    assert_eq!(steps.measured_count, steps.count);
    assert!(steps.slowest[0].span.duration_ns() >= most.ns);
    assert!((steps.spread_ns[0]..steps.spread_ns[1]).contains(&steps.mean_ns));
    assert!((1_100_000..1_400_000).contains(&steps.median_ns), "{}", steps.median_ns);
}

#[test]
fn a_range_gives_its_estimates_none_of_the_time_of_commands_before_it() {
    let trace = fixture("explained/lud");
    let steps = summary_of(&trace).time_use.steps.unwrap();
    // The step that ends a quiet stretch, while the host is 70 ms ahead.
    let detail = steps.detail(&trace, steps.sample[1067]).unwrap();
    let perimeter = &detail.commands[0];
    assert!(perimeter.is_estimated && perimeter.label == "lud_perimeter");
    assert!(perimeter.ran.unwrap().duration_ns() < 33_000, "{perimeter:?}");
}
