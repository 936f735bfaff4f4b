//! A script with two GPUs, and shorthand for what tests ask of its trace.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use clscope_analysis::synthetic::{Handle, Script, Step};
use clscope_analysis::{Analysis, Finding, FixKind, Lead, Report, Severity, Trace};
use clscope_format::{
    AccessMode, CommandKind, Device, DeviceKind, Fingerprint, Fingerprinted, ObjectId, OwnWork,
    Slept, ThreadId, ThreadWatched,
};

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
pub const MIB: u64 = 1 << 20;

pub struct Bench {
    pub script: Script,
    pub devices: Vec<ObjectId>,
    /// One in-order queue a device.
    pub queues: Vec<ObjectId>,
    /// 16 MiB each.
    pub buffers: [ObjectId; 4],
    pub work: ObjectId,
}

impl Bench {
    pub fn gpus(count: usize) -> Self {
        Self::with(count, |_| {})
    }

    pub fn cpus(count: usize) -> Self {
        Self::with(count, |device| {
            (device.kind, device.unified_memory, device.compute_units) = (DeviceKind::Cpu, true, 8);
        })
    }

    pub fn with(count: usize, adjust: impl Fn(&mut Device)) -> Self {
        let mut script = Script::default();
        let devices: Vec<_> = (0..count).map(|_| script.device("Device", &adjust)).collect();
        let queues = devices.iter().map(|&device| script.queue(device, false)).collect();
        let buffers = [(); 4].map(|()| script.buffer(16 * MIB, |_| {}));
        let work = script.kernel("work");
        Self { script, devices, queues, buffers, work }
    }

    pub fn launch(&self, device: usize, buffer: usize, duration_ns: u64) -> Step {
        let step = Step::kernel(self.queues[device], self.work, duration_ns);
        step.touching(self.buffers[buffer], AccessMode::ReadWrite, 0..16 * MIB)
    }

    pub fn write(&self, device: usize, buffer: usize, duration_ns: u64) -> Step {
        Step::transfer(
            self.queues[device],
            CommandKind::Write,
            self.buffers[buffer],
            16 * MIB,
            duration_ns,
        )
    }

    pub fn read(&self, device: usize, buffer: usize, duration_ns: u64) -> Step {
        Step::transfer(
            self.queues[device],
            CommandKind::Read,
            self.buffers[buffer],
            16 * MIB,
            duration_ns,
        )
    }

    pub fn run(&mut self, step: impl FnOnce(&Self) -> Step) -> Handle {
        let step = step(self);
        self.script.enqueue(step)
    }

    /// Says that a transfer of a whole buffer carried the bytes with this number.
    pub fn fingerprint(&mut self, subject: Fingerprinted, content: u64) {
        let (bytes, at_ns, thread) = (16 * MIB, self.host_ns(), self.thread);
        let (block_bytes, first_block_bytes, hashes) = (bytes, bytes, vec![content]);
        let fingerprint = Fingerprint { subject, bytes, block_bytes, first_block_bytes, hashes };
        self.writer.evidence(0, thread, at_ns, at_ns, &fingerprint).unwrap();
    }

    /// The recorder takes stacks or fingerprints for so long.
    pub fn own_work(&mut self, duration_ns: u64) {
        let (begin_ns, thread) = (self.host_ns(), self.thread);
        self.now_ns += duration_ns;
        self.writer.evidence(0, thread, begin_ns, begin_ns + duration_ns, &OwnWork).unwrap();
    }

    pub fn finish_all(&mut self) {
        self.queues.clone().into_iter().for_each(|queue| self.script.finish_queue(queue));
    }

    pub fn summary(mut self) -> Report {
        self.finish_all();
        summary_of(&self.script.open())
    }
}

impl Deref for Bench {
    type Target = Script;

    fn deref(&self) -> &Script {
        &self.script
    }
}

impl DerefMut for Bench {
    fn deref_mut(&mut self) -> &mut Script {
        &mut self.script
    }
}

pub fn summary_of(trace: &Trace) -> Report {
    Report::of(trace, trace.span(), &mut |_| {}).unwrap()
}

/// A real trace, as in `explained/nw`.
pub fn fixture(name: &str) -> Trace {
    let root = env!("CARGO_MANIFEST_DIR");
    Trace::open(&[format!("{root}/../tests/fixtures/{name}.clscope")]).unwrap()
}

pub fn analysis_of(trace: &Trace) -> Analysis {
    Analysis::of(Arc::new(trace.load(trace.span()).unwrap()))
}

#[track_caller]
pub fn first_is<'a>(summary: &'a Report, rule: &str, severity: Severity) -> &'a Finding {
    // OpenCL promises nothing of a queue that another waits for, until it is flushed.
    for fix in summary.findings.iter().map(|finding| &finding.fix) {
        let adds_a_queue = ["second queue", "queue each", "queue for each", "wait list, "];
        assert!(
            !adds_a_queue.iter().any(|words| fix.contains(words)) || fix.contains("clFlush"),
            "{fix}"
        );
    }
    let findings = &summary.findings;
    // Doubts about faults are listed first too, and hold no test of another rule up.
    let is_doubt = |finding: &&Finding| {
        !finding.is_about_speed && finding.severity == Severity::Note && finding.rule != rule
    };
    let first = findings
        .iter()
        .find(|finding| !is_doubt(finding))
        .filter(|first| (first.rule, first.severity) == (rule, severity));
    first.unwrap_or_else(|| panic!("expected {rule} first, in {findings:#?}"))
}

#[track_caller]
pub fn lead(summary: &Report) -> &Lead {
    summary.verdict_facts.lead.as_ref().unwrap_or_else(|| panic!("{}", summary.verdict))
}

#[track_caller]
pub fn assert_absent(summary: &Report, rule: &str) {
    let findings = &summary.findings;
    assert!(findings.iter().all(|finding| finding.rule != rule), "{findings:#?}");
}

#[track_caller]
pub fn assert_healthy(summary: &Report) {
    let findings = &summary.findings;
    assert!(findings.iter().all(|finding| finding.severity == Severity::Note), "{findings:#?}");
}

/// The slow run leads with `rule`, the fixed one is healthy, and the prediction comes true.
#[track_caller]
pub fn assert_predicts(rule: &str, program: impl Fn(bool) -> Bench) {
    let (slow, fixed) = (program(false).summary(), program(true).summary());
    let predicted_ns = first_is(&slow, rule, Severity::Warning).saving_ns.unwrap();
    assert_healthy(&fixed);
    let measured_ns = slow.totals.span.duration_ns() - fixed.totals.span.duration_ns();
    assert!(
        (predicted_ns - measured_ns).abs() * 10 < measured_ns,
        "predicted {predicted_ns}, measured {measured_ns}"
    );
}

/// As under `--host`.
pub fn watched(mut bench: Bench) -> Bench {
    let now_ns = bench.host_ns();
    bench.writer.evidence(0, ThreadId(0), now_ns, now_ns, &ThreadWatched).unwrap();
    bench
}

pub fn sleep(bench: &mut Bench, asleep_ns: u64) {
    let begin_ns = bench.host_ns();
    bench.now_ns += asleep_ns;
    bench
        .writer
        .evidence(0, ThreadId(0), begin_ns, begin_ns + asleep_ns, &Slept { asleep_ns })
        .unwrap();
}

/// The findings that offer this fix.
pub fn offers(summary: &Report, kind: FixKind) -> Vec<&Finding> {
    summary.findings.iter().filter(|finding| finding.fix_kind == Some(kind)).collect()
}
