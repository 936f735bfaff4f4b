//! The sampling of one thread.
//!
//! A counter costs its thread a little at each context switch, which would show in a loop of short
//! waits. So time is cut into windows, and such a thread has a counter in only some of them. In a
//! window without one, a Python thread is read by a timer.

use std::os::fd::RawFd;

use clscope_cpython::{FrameReader, PythonFrame};
use clscope_format::{Frame, sampling};

use super::address_space::AddressSpace;
use super::counter::{Counter, Refusal};
use super::task::Task;
use super::{Report, Reports, Target};
use crate::record::long_calls::now_ns;

const WINDOW_NS: u64 = 50_000_000;
/// The windows and the timer of a thread that sleeps on grow up to so many times as long.
const MAX_BACKOFF: u64 = 8;
/// Shares of a thread's time: what a counter's samples cost it, and what all may cost.
const COST_OF_SAMPLES: f64 = 0.003;
const MAX_COST: f64 = 0.004;
/// Measured in a virtual machine, where it is highest.
const COST_OF_A_SWITCH_NS: f64 = 1000.0;
/// Python's frames belong with a native sample that is no older than this.
const MAX_SKEW_NS: u64 = 300_000;
const MAX_PYTHON_FRAMES: usize = 32;

const COUNTER_REFUSED: &str = "The host's functions were not sampled, since the system refuses \
    `perf_event_open`, and every other way could disturb the program. To allow it, run `sysctl \
    kernel.perf_event_paranoid=2`, or start the container with `--cap-add PERFMON`.";
const NO_LOCKED_MEMORY: &str = "The host's functions were not sampled on every thread, for lack of \
    locked memory. Raise `ulimit -l`.";
const PYTHON_UNREADABLE: &str = "The host's samples name no Python functions: the system forbids \
    reading the program's memory, or clscope does not know this version of Python.";

pub struct SampledThread {
    pub target: Target,
    task: Task,
    python: Option<FrameReader>,
    counter: Option<Counter>,
    is_counter_refused: bool,
    /// The share of the windows that can afford a counter, and how much of one is saved up.
    duty: f64,
    credit: f64,
    window_begin_ns: u64,
    switches: u64,
    backoff: u64,
    /// For a Python thread without a counter.
    timer_due_ns: u64,
    timer_period_ns: u64,
    sample_count: u64,
}

/// A sample from the counter, outside OpenCL.
struct Unwound {
    at_ns: u64,
    weight_ns: u64,
    addresses: Vec<u64>,
}

impl SampledThread {
    /// `None` for a thread that has ended, or cannot be sampled.
    pub fn open(target: Target, reports: &mut Reports) -> Option<Self> {
        let mut task = Task::open(target.pid, target.request.os_id)?;
        let python = target.request.python.as_ref();
        let reader = python.and_then(|(interpreter, _)| FrameReader::new(&mut task, interpreter));
        let switches = task.status()?.switches;
        if python.is_some() && reader.is_none() {
            reports.push((target.traced, Report::NotSampled(PYTHON_UNREADABLE)));
        }
        let mut thread = Self {
            target,
            task,
            python: reader,
            counter: None,
            is_counter_refused: false,
            duty: 1.0,
            credit: 0.0,
            window_begin_ns: now_ns(),
            switches,
            backoff: 1,
            timer_due_ns: 0,
            timer_period_ns: sampling::INTERPRETER_PERIOD_NS,
            sample_count: 0,
        };
        thread.set_counter(true, reports);
        thread.can_be_sampled().then_some(thread)
    }

    pub fn counter_descriptor(&self) -> Option<RawFd> {
        self.counter.as_ref().map(Counter::descriptor)
    }

    /// When [`Self::attend`] must come next, unless the counter calls sooner.
    pub fn due_ns(&self) -> u64 {
        // Threads that end their windows together cost one wake-up.
        let window_ns = self.backoff * WINDOW_NS;
        let window_end_ns = (self.window_begin_ns + WINDOW_NS / 2).next_multiple_of(window_ns);
        if self.has_timer() { window_end_ns.min(self.timer_due_ns) } else { window_end_ns }
    }

    /// Does what is due. False once there will be no more samples.
    pub fn attend(
        &mut self,
        has_samples: bool,
        space: &mut AddressSpace,
        reports: &mut Reports,
    ) -> bool {
        let at_ns = now_ns();
        if self.has_timer() && at_ns >= self.timer_due_ns {
            self.sample_python_now(self.timer_period_ns, reports);
            self.timer_period_ns = self.backoff * self.period_ns();
            self.timer_due_ns = at_ns + sampling::jittered(self.timer_period_ns, at_ns);
        }
        if at_ns >= self.due_ns() || has_samples && self.backoff > 1 {
            return self.end_window(space, reports);
        }
        // A counter that has lost its thread, by an exit or an `exec`, would call without cease.
        if has_samples && self.take_samples(self.duty, space, reports) == 0 {
            self.counter = None;
        }
        true
    }

    fn can_be_sampled(&self) -> bool {
        self.python.is_some() || !self.is_counter_refused
    }

    fn has_timer(&self) -> bool {
        self.python.is_some() && self.counter.is_none()
    }

    fn period_ns(&self) -> u64 {
        let first_ns = match self.python {
            Some(_) => sampling::INTERPRETER_PERIOD_NS,
            None => sampling::NATIVE_PERIOD_NS,
        };
        sampling::period_ns(first_ns, self.sample_count)
    }

    fn end_window(&mut self, space: &mut AddressSpace, reports: &mut Reports) -> bool {
        let Some(status) = self.task.status() else {
            self.take_samples(self.duty, space, reports);
            return false;
        };
        let at_ns = now_ns();
        let switches = status.switches.saturating_sub(self.switches) as f64;
        let switching_cost = switches * COST_OF_A_SWITCH_NS / (at_ns - self.window_begin_ns) as f64;
        let duty = f64::min(MAX_COST / (COST_OF_SAMPLES + switching_cost), 1.0);
        // A window in which the thread stopped switching stands for no others.
        self.take_samples(self.duty.max(duty), space, reports);
        (self.duty, self.window_begin_ns, self.switches) = (duty, at_ns, status.switches);
        let has_slept_on = switches == 0.0 && !status.is_running;
        self.backoff = if has_slept_on { MAX_BACKOFF.min(2 * self.backoff) } else { 1 };
        self.credit += duty;
        let is_on = self.credit >= 1.0;
        self.credit = self.credit.fract();
        self.set_counter(is_on, reports);
        self.can_be_sampled()
    }

    fn set_counter(&mut self, is_on: bool, reports: &mut Reports) {
        let period_ns = self.period_ns();
        self.counter.take_if(|counter| !is_on || counter.period_ns != period_ns);
        if !is_on || self.counter.is_some() || self.is_counter_refused {
            return;
        }
        match Counter::open(self.target.request.os_id, period_ns, self.python.is_some()) {
            Ok(counter) => self.counter = Some(counter),
            Err(refusal) => {
                self.is_counter_refused = true;
                let sentence = match refusal {
                    Refusal::Ended => return,
                    Refusal::Forbidden => COUNTER_REFUSED,
                    Refusal::NoRoom => NO_LOCKED_MEMORY,
                };
                if self.python.is_none() && self.task.status().is_some() {
                    reports.push((self.target.traced, Report::NotSampled(sentence)));
                }
            }
        }
    }

    /// Reports the counter's samples, and says how many it had. It ran in `duty` of the windows.
    fn take_samples(&mut self, duty: f64, space: &mut AddressSpace, reports: &mut Reports) -> u64 {
        let Some(counter) = &mut self.counter else { return 0 };
        let (Target { traced, request, .. }, period_ns) = (&self.target, counter.period_ns);
        // A Python thread's timer covers the other windows.
        let weight_ns =
            if self.python.is_some() { period_ns } else { (period_ns as f64 / duty) as u64 };
        let call_begin_ns = self.task.word(request.call_begin_address).filter(|&ns| ns != 0);
        let (mut outside, mut count) = (Vec::new(), 0);
        counter.take(|sample| {
            count += 1;
            if call_begin_ns.is_some_and(|begin_ns| sample.at_ns >= begin_ns) {
                return;
            }
            for periods in 1..=sample.periods_in_kernel {
                let at_ns = sample.at_ns.saturating_sub(periods * period_ns);
                reports.push((*traced, Report::Sample { at_ns, weight_ns, frames: in_kernel() }));
            }
            let addresses = space.unwind(sample);
            if !addresses.iter().any(|address| request.interposer.contains(address)) {
                outside.push(Unwound { at_ns: sample.at_ns, weight_ns, addresses });
            }
        });
        self.report(outside, space, reports);
        count
    }

    fn report(&mut self, samples: Vec<Unwound>, space: &AddressSpace, reports: &mut Reports) {
        let Some(newest) = samples.last() else { return };
        let frames_of = |addresses: &[u64]| {
            Vec::from_iter(addresses.iter().filter_map(|&address| space.frame(address)))
        };
        // A program that embeds Python may be running none of it.
        let python = self.python_frames();
        let Some(((interpreter, _), python)) = self
            .target
            .request
            .python
            .as_ref()
            .zip(python)
            .filter(|(_, frames)| !frames.is_empty())
        else {
            for Unwound { at_ns, weight_ns, addresses } in samples {
                self.add_sample(at_ns, weight_ns, frames_of(&addresses), reports);
            }
            return;
        };
        let weight_ns = samples.iter().map(|sample| sample.weight_ns).sum();
        if now_ns().saturating_sub(newest.at_ns) > MAX_SKEW_NS {
            return self.sample_python_now(weight_ns, reports);
        }
        let mut below_python =
            newest.addresses.split(|address| interpreter.module.contains(address));
        let frames = [frames_of(below_python.next().unwrap_or_default()), python].concat();
        if self.is_between_calls() {
            self.add_sample(newest.at_ns, weight_ns, frames, reports);
        }
    }

    fn sample_python_now(&mut self, weight_ns: u64, reports: &mut Reports) {
        if self.is_between_calls()
            && self.task.status().is_some_and(|status| status.is_running)
            && let Some(frames) = self.python_frames().filter(|frames| !frames.is_empty())
        {
            self.add_sample(now_ns(), weight_ns, frames, reports);
        }
    }

    fn is_between_calls(&mut self) -> bool {
        self.task.word(self.target.request.call_begin_address) == Some(0)
    }

    fn python_frames(&mut self) -> Option<Vec<Frame>> {
        /// The thread runs on meanwhile, so its frames may change under us.
        const ATTEMPTS: usize = 3;
        let (reader, &(_, thread)) =
            self.python.as_mut().zip(self.target.request.python.as_ref())?;
        let frames =
            (0..ATTEMPTS).find_map(|_| reader.frames(&mut self.task, thread, MAX_PYTHON_FRAMES))?;
        Some(frames.iter().map(PythonFrame::to_frame).collect())
    }

    fn add_sample(
        &mut self,
        at_ns: u64,
        weight_ns: u64,
        frames: Vec<Frame>,
        reports: &mut Reports,
    ) {
        self.sample_count += 1;
        reports.push((self.target.traced, Report::Sample { at_ns, weight_ns, frames }));
    }
}

fn in_kernel() -> Vec<Frame> {
    let function = Some("the operating system".into());
    vec![Frame { module: "[kernel]".into(), function, ..Frame::default() }]
}
