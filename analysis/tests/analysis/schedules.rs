//! The predicted times of a run with one finding's fix.

use std::path::Path;

use clscope_analysis::timeline::Excerpt;
use clscope_analysis::{CommandIndex, Span, Trace};

use crate::bench::*;

#[test]
fn without_its_needless_wait_a_second_device_starts_with_the_first() {
    let mut bench = Bench::gpus(2);
    for device in 0..2 {
        bench.run(|b| b.launch(device, device, 10 * MS));
        let queue = bench.queues[device];
        bench.finish_queue(queue);
    }
    let trace = bench.script.open();
    let excerpt = Excerpt::load(&trace, trace.span()).unwrap();
    assert_eq!(excerpt.findings()[0].rule, "blocking-call");
    let schedule = excerpt.schedule(0).unwrap();
    let in_ms = |span: Span| [span.start_ns, span.end_ns].map(|ns| ns / MS as i64);
    assert_eq!([0, 1].map(|at| in_ms(schedule.command(CommandIndex(at)).unwrap())), [[0, 10]; 2]);
    let finishes = schedule.calls().filter(|&(call, _)| excerpt.run().blocks(call));
    assert_eq!(Vec::from_iter(finishes.map(|(_, span)| in_ms(span))), [[0, 0], [0, 10]]);
    assert!(excerpt.schedule(1).is_none());
}

#[test]
fn a_real_schedule_keeps_each_queue_in_order_and_ends_sooner_by_the_saving() {
    let pairs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/pairs");
    let trace = Trace::open(&[pairs.join("pocl-solver-shuttle.clscope")]).unwrap();
    let excerpt = Excerpt::load(&trace, trace.span()).unwrap();
    let (run, saving_ns) = (excerpt.run(), excerpt.findings()[0].saving_ns.unwrap());
    let schedule = excerpt.schedule(0).unwrap();
    assert!(saving_ns > 0 && schedule.end_ns() == run.span.end_ns - saving_ns);
    let mut free_ns = run.catalog.queues.map(|_| 0);
    for (command, span) in run.commands.indexes().filter_map(|at| Some((at, schedule.command(at)?)))
    {
        let free_ns = &mut free_ns[run.operation(command).queue];
        assert!(
            span.start_ns >= std::mem::replace(free_ns, span.end_ns),
            "{}",
            run.phrase(command)
        );
    }
    assert!(free_ns.iter().any(|&ns| ns > 0) && free_ns.iter().all(|&ns| ns <= schedule.end_ns()));
}
