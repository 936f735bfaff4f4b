use std::collections::{BTreeMap, BTreeSet};

use clscope_analysis::Trace;
use clscope_analysis::synthetic::{self, Handle, Script, Step};
use clscope_format::{AccessMode, CommandKind, Memory};

use super::*;

/// Checks what [`stream`] promises, and describes all that it gets in lines.
#[derive(Default)]
struct Listing {
    now_ns: i64,
    track_names: BTreeMap<Track, String>,
    busy: BTreeSet<Track>,
    arrows_under_way: BTreeMap<u64, String>,
    lines: Vec<String>,
}

impl Listing {
    fn advance(&mut self, at_ns: i64) {
        assert!(at_ns >= self.now_ns);
        self.now_ns = at_ns;
    }
}

impl Sink for &mut Listing {
    fn group(&mut self, _: Id, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn track(&mut self, track: Track, rank: u32, name: &str) -> io::Result<()> {
        self.track_names.insert(track, format!("{name} at rank {rank}"));
        Ok(())
    }

    fn begin(&mut self, slice: &Slice) -> io::Result<()> {
        self.advance(slice.span.start_ns);
        assert!(self.busy.insert(slice.track));
        let described =
            format!("{} {:?} on {}", slice.name, slice.span, self.track_names[&slice.track]);
        for &Arrow { id, kind, arrives, .. } in slice.arrows {
            if arrives {
                let source = self.arrows_under_way.remove(&id).unwrap();
                self.lines.push(format!("{kind:?} arrow from {source} to {described}"));
            } else {
                assert_eq!(self.arrows_under_way.insert(id, described.clone()), None);
            }
        }
        self.lines.push(format!("{described} with {}", serde_json::to_string(&slice.arguments())?));
        Ok(())
    }

    fn end(&mut self, track: Track, at_ns: i64) -> io::Result<()> {
        self.advance(at_ns);
        assert!(self.busy.remove(&track));
        Ok(())
    }

    fn count(&mut self, counter: &Counter, at_ns: i64, value: u64) -> io::Result<()> {
        self.lines.push(format!("counter {} is {value} from {at_ns}", counter.name));
        Ok(())
    }
}

/// The export of `span` in so many windows of equal length, sorted.
fn listing(trace: &Trace, span: Span, windows: i64) -> Vec<String> {
    let edge_ns = |edge| span.start_ns + span.duration_ns() * edge / windows;
    let windows = (0..windows).map(|at| Span::new(edge_ns(at), edge_ns(at + 1))).collect();
    let mut listing = Listing::default();
    stream(&mut Source { windows, ..Source::new(trace, span) }, &mut listing).unwrap();
    assert_eq!((listing.busy.len(), listing.arrows_under_way.len()), (0, 0));
    listing.lines.sort();
    listing.lines
}

/// `features` must each occur, or the comparison would say nothing about them.
fn assert_windows_change_nothing(trace: &Trace, features: &[&str]) {
    let middle = Span::new(trace.duration_ns / 5, trace.duration_ns * 4 / 5);
    for span in [trace.span(), middle] {
        let whole = listing(trace, span, 1);
        for feature in features {
            assert!(whole.iter().any(|line| line.contains(feature)), "no {feature}");
        }
        for windows in [2, 7, 50, 200] {
            let pieced = listing(trace, span, windows);
            let difference = whole.iter().zip(&pieced).find(|(line, other)| line != other);
            assert_eq!((difference, pieced.len()), (None, whole.len()), "{windows} in {span:?}");
        }
    }
}

#[test]
fn windows_keep_the_arrows_of_a_pipeline() {
    let file = tempfile::NamedTempFile::new().unwrap();
    synthetic::generate(file.path(), 640).unwrap();
    let trace = Trace::open(&[file.path()]).unwrap();
    assert_windows_change_nothing(&trace, &["Enqueue arrow", "Order arrow", "exposed transfer"]);
}

#[test]
fn windows_keep_what_depends_on_the_distant_past_or_future() {
    const BYTES: u64 = 1 << 20;
    let mut script = Script::default();
    let devices = ["left", "right", "stuck"].map(|name| script.device(name, |_| {}));
    let [left, right, stuck] = devices.map(|device| script.queue(device, false));
    let spare = script.queue(devices[1], false);
    let [shared, other] =
        [(); 2].map(|()| script.buffer(BYTES, |memory| memory.flags = Memory::COPY_HOST_PTR));
    let kernel = script.kernel("step");
    let launch = |queue, ns| Step::kernel(queue, kernel, ns);
    let using = |queue, delay_ns| Step {
        delay_ns,
        ..launch(queue, 300_000).touching(shared, AccessMode::ReadWrite, 0..BYTES)
    };
    // With every call and launch this slow, any window finds the same usual times.
    let enqueue = |script: &mut Script, mut step: Step| -> Handle {
        (step.slow_call_ns, step.delay_ns) = (step.slow_call_ns + 50_000, step.delay_ns + 50_000);
        script.enqueue(step)
    };
    let first = enqueue(&mut script, launch(left, 10_000));
    for round in 0..10 {
        // The buffer moves in an enqueue call, and moves back before a start.
        let there = enqueue(&mut script, Step { slow_call_ns: 400_000, ..using(left, 0) });
        enqueue(&mut script, using(right, 500_000).after(there).after(first));
        script.finish_queue(right);

        // Most of this wait is for an event that is set much later, and not for data.
        let gate = script.user_event(script.now_ns + 2_000_000);
        enqueue(&mut script, using(left, 200_000).after(gate));
        script.set_user_event(gate);
        script.finish_queue(left);

        let transfer = |queue, kind| Step::transfer(queue, kind, other, BYTES, 900_000);
        enqueue(&mut script, transfer(left, CommandKind::Read));
        script.finish_queue(left);
        enqueue(&mut script, transfer(spare, CommandKind::Write));
        if round % 3 == 0 {
            let never = script.user_event(u64::MAX);
            enqueue(&mut script, launch(stuck, 1).after(never));
        }
    }
    let features = [
        "Data arrow from inferred",
        "Data arrow from step",
        "Data arrow from read",
        "[unfinished]",
    ];
    assert_windows_change_nothing(&script.open(), &features);
}
