//! The memory that a report takes. It has a binary of its own, in which it alone allocates.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use clscope_analysis::synthetic::{Script, Step};
use clscope_analysis::{Report, Trace};
use clscope_format::{AccessMode, CommandKind, Detail, Fact, Fingerprint, Fingerprinted, ThreadId};

struct Counting;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK_BYTES.fetch_max(HELD_BYTES.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: by the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: by the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const OBJECTS_PER_STEP: usize = 4;

/// Each step makes, uses and releases a queue, a buffer, a kernel and a user event.
fn churning(steps: usize) -> Vec<u8> {
    // So many make the run long enough for its speed to be modelled in parts.
    const QUERIES_PER_STEP: usize = 26;
    let mut script = Script::default();
    let device = script.device("GPU", |_| ());
    // With any fingerprint in the trace, the content of every buffer is followed.
    let subject = Fingerprinted::Initial(script.buffer(64, |_| ()));
    let fingerprint =
        Fingerprint { subject, bytes: 64, block_bytes: 64, first_block_bytes: 64, hashes: vec![1] };
    script.writer.evidence(0, ThreadId(0), 0, 0, &fingerprint).unwrap();
    for _ in 0..steps {
        let (queue, buffer) = (script.queue(device, false), script.buffer(64, |_| ()));
        let (kernel, gate) = (script.kernel("work"), script.user_event(script.now_ns));
        script.set_user_event(gate);
        let launch = Step::kernel(queue, kernel, 1000).touching(buffer, AccessMode::Write, 0..64);
        script.enqueue(launch.after(gate));
        for _ in 0..QUERIES_PER_STEP {
            script.call("clGetDeviceInfo", 0, &Detail::Plain, &[], 100);
        }
        script.enqueue(Step::transfer(queue, CommandKind::Read, buffer, 32, 1000).blocking());
        for id in [queue, buffer, kernel, gate.event.as_user().unwrap()] {
            script.fact(Fact::Released { id, at_ns: script.host_ns() });
        }
    }
    script.finish()
}

fn peak_bytes_of_report(steps: usize) -> usize {
    let file = churning(steps);
    let before = HELD_BYTES.load(Relaxed);
    PEAK_BYTES.store(before, Relaxed);
    let trace = Trace::from_bytes(file).unwrap();
    let report = Report::of(&trace, trace.span(), &mut |_| ()).unwrap();
    assert_eq!(report.totals.commands, 2 * steps as u64);
    PEAK_BYTES.load(Relaxed) - before
}

#[test]
fn released_objects_take_next_to_no_memory() {
    const STEPS: [usize; 2] = [25_000, 50_000];
    // With one thread, the peak is the same in every run.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let [shorter, longer] = pool.install(|| STEPS.map(peak_bytes_of_report));
    let bytes_each = longer.saturating_sub(shorter) / ((STEPS[1] - STEPS[0]) * OBJECTS_PER_STEP);
    assert!(bytes_each < 64, "{bytes_each} bytes an object: from {shorter} to {longer}");
}
