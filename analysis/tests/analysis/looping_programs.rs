//! Random programs with a start-up, a loop and an end, which between them set off every rule.

use clscope_analysis::Trace;
use clscope_analysis::synthetic::{Handle, Script, Step};
use clscope_format::{
    AccessMode, CommandKind, Detail, DeviceKind, Fact, Fingerprint, Fingerprinted, Memory,
    ObjectId, Stamps, ThreadId,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::bench::{MIB, MS, US};

const QUEUES: usize = 5;
const BUFFERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Program {
    /// Whether the third device is a processor that shares the host's memory.
    has_cpu: bool,
    /// How many of the queues are used. The fourth and the fifth are out of order.
    queues: usize,
    start_up: Vec<Action>,
    step: Vec<Action>,
    steps: usize,
    end: Vec<Action>,
}

#[derive(Clone, Debug)]
enum Action {
    Enqueue(Enqueue),
    Finish(usize),
    /// For the command so far back.
    Wait(usize),
    Poll(usize),
    Compute(u64),
    /// So many short calls that order nothing.
    Query(usize),
    SwitchThread(u32),
    /// Another thread blocks in `clFinish` while this one goes on.
    FinishElsewhere(usize),
    Build(u64),
    Fail,
    Reallocate(u64),
}

#[derive(Clone, Debug)]
struct Enqueue {
    queue: usize,
    kind: CommandKind,
    blocking: bool,
    /// The run, and the extra time in the call and before the start.
    times_ns: [u64; 3],
    /// How far back the commands of its wait list lie.
    waits: Vec<usize>,
    buffer: usize,
    writes: bool,
    bytes: u64,
    host: (u64, bool),
    work_items: u64,
    oddity: Oddity,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Oddity {
    None,
    NoStamps,
    Fails,
    /// The source of a write holds other bytes when it has ended.
    ChangedSource,
    /// It waits for a user event that is set so much later.
    Gated(u64),
}

fn enqueues() -> impl Strategy<Value = Enqueue> {
    use CommandKind::*;
    let kind =
        select(&[Kernel, Kernel, Kernel, Kernel, Write, Write, Read, Read, Marker, Barrier][..]);
    let run_ns = prop_oneof![1..4 * US, 20 * US..400 * US, MS..4 * MS];
    let extra_ns = || prop_oneof![6 => Just(0), 1 => 0..20 * US, 1 => 100 * US..MS];
    let waits = prop::collection::vec(prop_oneof![6 => 0..4usize, 1 => 0..400usize], 0..3);
    let oddity = prop_oneof![
        34 => Just(Oddity::None),
        6 => Just(Oddity::ChangedSource),
        1 => Just(Oddity::NoStamps),
        1 => Just(Oddity::Fails),
        2 => prop_oneof![0..MS, 0..100 * MS].prop_map(Oddity::Gated),
    ];
    let memory = (0..BUFFERS, any::<bool>(), select(&[256, 8192, MIB, 4 * MIB][..]));
    let host = ((1..4u64).prop_map(|slot| slot << 32), any::<bool>());
    let parts = (
        (0..QUEUES, kind, prop::bool::weighted(0.25)),
        [run_ns.boxed(), extra_ns().boxed(), extra_ns().boxed()],
        (waits, memory, host, select(&[16, 1 << 20][..]), oddity),
    );
    parts.prop_map(
        |((queue, kind, blocking), times_ns, (waits, memory, host, work_items, oddity))| {
            let (buffer, writes, bytes) = memory;
            let blocking = blocking && matches!(kind, Write | Read);
            Enqueue {
                queue,
                kind,
                blocking,
                times_ns,
                waits,
                buffer,
                writes,
                bytes,
                host,
                work_items,
                oddity,
            }
        },
    )
}

fn actions(count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Action>> {
    let action = prop_oneof![
        30 => enqueues().prop_map(Action::Enqueue),
        4 => (0..QUEUES).prop_map(Action::Finish),
        2 => (0..6usize).prop_map(Action::Wait),
        1 => (0..200usize).prop_map(Action::Poll),
        3 => (0..MS).prop_map(Action::Compute),
        3 => (0..40usize).prop_map(Action::Query),
        2 => (0..3u32).prop_map(Action::SwitchThread),
        1 => (0..QUEUES).prop_map(Action::FinishElsewhere),
        1 => (0..MS).prop_map(Action::Build),
        1 => Just(Action::Fail),
        1 => (0..MS).prop_map(Action::Reallocate),
    ];
    prop::collection::vec(action, count)
}

/// A kernel and one wait for it, or a row of tiny launches, which chance alone seldom gives.
fn waiting_steps() -> impl Strategy<Value = Vec<Action>> {
    (enqueues(), 0..4).prop_map(|(any, style)| {
        let launch = |run_ns| {
            let (kind, times_ns) = (CommandKind::Kernel, [run_ns, 0, 10 * US]);
            Action::Enqueue(Enqueue { kind, times_ns, blocking: false, ..any.clone() })
        };
        match style {
            0 => vec![launch(10 * US), Action::Compute(2 * MS), Action::Poll(0)],
            1 => vec![launch(10 * US), Action::Wait(0)],
            2 => vec![launch(US); 3],
            _ => vec![launch(2 * MS), Action::Finish(any.queue), Action::Compute(2 * MS)],
        }
    })
}

/// Results that come back without a wait, by a read or a map, which chance alone seldom gives.
fn fetching_steps() -> impl Strategy<Value = Vec<Action>> {
    use CommandKind::{Kernel, Map, NativeKernel, Read, Unmap};
    let kinds =
        select(vec![vec![Kernel, Read], vec![Kernel, Read, NativeKernel], vec![Map, Unmap]]);
    (enqueues(), kinds, actions(0..3)).prop_map(|(any, kinds, others)| {
        let fetch = |&kind| Action::Enqueue(Enqueue { kind, blocking: false, ..any.clone() });
        kinds.iter().map(fetch).chain(others).collect()
    })
}

pub fn programs() -> impl Strategy<Value = Program> {
    let step = prop_oneof![8 => actions(1..10), 1 => waiting_steps(), 1 => fetching_steps()];
    let parts = (any::<bool>(), 1..=QUEUES, actions(0..8), step, 20..70usize, actions(0..8));
    parts.prop_map(|(has_cpu, queues, start_up, step, steps, end)| Program {
        has_cpu,
        queues,
        start_up,
        step,
        steps,
        end,
    })
}

struct Player {
    script: Script,
    queues: Vec<ObjectId>,
    buffers: [ObjectId; BUFFERS],
    kernels: [ObjectId; 2],
    commands: Vec<Handle>,
    /// The user events that are still to be set. One thread sets them all, the earliest first.
    gates: Vec<Handle>,
    /// Until when the thread that only waits is busy.
    waiter_free_ns: u64,
}

impl Program {
    pub fn play(&self) -> Trace {
        let mut script = Script::default();
        let devices = [false, false, self.has_cpu].map(|is_cpu| {
            script.device("Device", |device| {
                if is_cpu {
                    (device.kind, device.unified_memory) = (DeviceKind::Cpu, true);
                }
            })
        });
        let queues = [2, 0, 1, 0, 1].into_iter().enumerate().take(self.queues);
        let queues =
            queues.map(|(queue, device)| script.queue(devices[device], queue >= 3)).collect();
        let buffers = [0, 0, 0, Memory::COPY_HOST_PTR]
            .map(|flags| script.buffer(4 * MIB, |memory| memory.flags = flags));
        let mut kernels = ["reading", "writing"].map(|name| script.kernel(name));
        if self.steps.is_multiple_of(8) {
            kernels[1] = script.kernel_built_with("debugging", "-cl-opt-disable");
        }
        let (commands, gates) = Default::default();
        let mut player =
            Player { script, queues, buffers, kernels, commands, gates, waiter_free_ns: 0 };
        let steps = std::iter::repeat_n(&self.step, self.steps).flatten();
        for (position, action) in self.start_up.iter().chain(steps).chain(&self.end).enumerate() {
            player.act(action, position as u64);
            player.set_gates(player.script.now_ns);
            // Windows end where chunks do.
            if position % 7 == 0 {
                player.script.flush();
            }
        }
        player.set_gates(u64::MAX);
        player.script.open()
    }
}

impl Player {
    fn back(&self, distance: usize) -> Option<Handle> {
        self.commands.iter().rev().nth(distance).or(self.commands.first()).copied()
    }

    fn elsewhere(&mut self, thread: u32, act: impl FnOnce(&mut Script)) {
        let before =
            (self.script.now_ns, std::mem::replace(&mut self.script.thread, ThreadId(thread)));
        act(&mut self.script);
        (self.script.now_ns, self.script.thread) = before;
    }

    fn set_gates(&mut self, until_ns: u64) {
        self.gates.sort_by_key(|gate| gate.end_ns);
        for gate in self.gates.extract_if(.., |gate| gate.end_ns <= until_ns).collect::<Vec<_>>() {
            self.elsewhere(3, |script| {
                script.now_ns = 0;
                script.set_user_event(gate);
            });
        }
    }

    fn act(&mut self, action: &Action, position: u64) {
        let queue = |queue: usize| self.queues[queue % self.queues.len()];
        match *action {
            Action::Enqueue(ref enqueue) => self.enqueue(enqueue, position),
            Action::Finish(which) => self.script.finish_queue(queue(which)),
            Action::Wait(distance) => {
                let events = Vec::from_iter(self.back(distance));
                self.script.wait(&events);
            }
            Action::Poll(distance) => {
                let ended = self.back(distance).filter(|event| event.end_ns < self.script.now_ns);
                self.script.call("clGetEventInfo", 0, &Detail::Plain, &[], US);
                if let Some(event) = ended {
                    self.script.call("clGetEventInfo", 0, &Detail::SawEnd, &[event], US);
                }
            }
            Action::Compute(ns) => self.script.now_ns += ns,
            Action::Query(calls) => {
                for _ in 0..calls {
                    self.script.call("clSetKernelArg", 0, &Detail::Plain, &[], 100);
                }
            }
            Action::SwitchThread(thread) => self.script.thread = ThreadId(thread),
            Action::FinishElsewhere(which) if self.waiter_free_ns < self.script.now_ns => {
                let (queue, mut free_ns) = (queue(which), 0);
                self.elsewhere(4, |script| {
                    script.finish_queue(queue);
                    free_ns = script.now_ns;
                });
                self.waiter_free_ns = free_ns;
                self.script.now_ns += 1;
            }
            Action::FinishElsewhere(_) => {}
            Action::Build(ns) => {
                self.script.call("clBuildProgram", 0, &Detail::Build(Default::default()), &[], ns);
            }
            Action::Fail => self.script.call("clSetKernelArg", -49, &Detail::Plain, &[], US),
            Action::Reallocate(ns) => {
                let id = self.script.buffer(MIB, |_| {});
                self.script.call("clCreateBuffer", 0, &Detail::Create(id), &[], ns);
                self.script.fact(Fact::Released { id, at_ns: self.script.host_ns() + 1 });
                self.script.call("clReleaseMemObject", 0, &Detail::Plain, &[], US);
            }
        }
    }

    fn enqueue(&mut self, enqueue: &Enqueue, position: u64) {
        let Enqueue { kind, times_ns: [run_ns, slow_call_ns, delay_ns], bytes, writes, .. } =
            *enqueue;
        let queue = self.queues[enqueue.queue % self.queues.len()];
        let buffer = self.buffers[enqueue.buffer];
        // No two steps take quite the same time.
        let run_ns = run_ns + run_ns * (position * 37 % 23) / 100;
        let step = match kind {
            CommandKind::Kernel => Step::kernel(queue, self.kernels[usize::from(writes)], run_ns)
                .range(0, enqueue.work_items, None)
                .touching(
                    buffer,
                    if writes { AccessMode::ReadWrite } else { AccessMode::Read },
                    0..4 * MIB,
                ),
            CommandKind::Write | CommandKind::Read | CommandKind::Map | CommandKind::Unmap => {
                Step::transfer(queue, kind, buffer, bytes, run_ns)
                    .host(enqueue.host.0, enqueue.host.1)
            }
            CommandKind::NativeKernel => Step::new(queue, kind, run_ns),
            _ => Step::new(queue, kind, 0),
        };
        let waits = enqueue.waits.iter().filter_map(|&distance| self.back(distance)).collect();
        let mut step = Step { slow_call_ns, delay_ns, waits, ..step };
        step.command.blocking = enqueue.blocking;
        match enqueue.oddity {
            Oddity::None | Oddity::ChangedSource => {}
            Oddity::NoStamps => step.stamps = Some(Stamps::Read([0; 4])),
            Oddity::Fails => step.status = -5,
            Oddity::Gated(ns) => {
                let free_ns =
                    self.gates.iter().map(|gate| gate.end_ns).fold(self.script.now_ns, u64::max);
                let gate = self.script.user_event((self.script.now_ns + ns).max(free_ns + 2 * US));
                self.gates.push(gate);
                step.waits.push(gate);
            }
        }
        let command = self.script.enqueue(step);
        self.commands.push(command);
        if enqueue.oddity == Oddity::ChangedSource
            && kind == CommandKind::Write
            && !enqueue.blocking
        {
            let subjects =
                [Fingerprinted::Sent(command.event), Fingerprinted::SentAtEnd(command.event)];
            for (subject, hash) in subjects.into_iter().zip(0..) {
                let (block_bytes, first_block_bytes) = (bytes, bytes);
                let print = Fingerprint {
                    subject,
                    bytes,
                    block_bytes,
                    first_block_bytes,
                    hashes: vec![hash],
                };
                let at_ns = self.script.host_ns();
                self.script.writer.evidence(0, self.script.thread, at_ns, at_ns, &print).unwrap();
            }
        }
    }
}
