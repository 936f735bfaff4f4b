//! Samples Java threads through the JVM Tool Interface.
//!
//! Only the virtual machine can name the frames of code that it has compiled, so `record` cannot do
//! this from outside. An agent thread asks for each stack, and the sampled thread hands it over at
//! its next safepoint, as it would for a collection. No signal is sent.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::Duration;

use clscope_format::{Frame, HostSample, sampling};
use rustc_hash::FxHashMap;

use super::java_agent;
use crate::base::clock::{clock_ns, now_ns};
use crate::base::guard::guarded;
use crate::base::lock::Lock;
use crate::driver::array;
use crate::journal::Journal;
use crate::stacks::jvm::{Interface, Jvm, invoke};
use crate::stacks::{JavaStack, Stacks};

// Of JNI.
const PUSH_LOCAL_FRAME: usize = 20;
const POP_LOCAL_FRAME: usize = 21;
const NEW_GLOBAL_REF: usize = 22;
const DELETE_GLOBAL_REF: usize = 23;
// Of the tool interface.
const GET_ALL_THREADS: usize = 4;
const GET_THREAD_STATE: usize = 17;
const DEALLOCATE: usize = 47;
const GET_THREAD_LOCAL_STORAGE: usize = 102;
const SET_THREAD_LOCAL_STORAGE: usize = 103;
const STATE_RUNNABLE: i32 = 0x4;
const STATE_IN_NATIVE: i32 = 0x40_0000;

const MAX_NAMED_STACKS: usize = 4096;
const NOT_SAMPLED: &str = "The host's functions were not sampled on every Java thread: the virtual \
    machine refused a thread for that, or OpenCL was called from a virtual thread.";

/// The threads that the agent has yet to find.
static NEWCOMERS: Lock<Vec<Arc<Mailbox>>> = Lock::new(Vec::new());
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// What a sampled thread shares with the agent.
#[derive(Default)]
struct Mailbox {
    processor_clock: libc::clockid_t,
    /// The thread is between two calls, in the recorded part of the run.
    is_open: AtomicBool,
    has_samples: AtomicBool,
    samples: Lock<Vec<Sample>>,
}

struct Sample {
    at_ns: u64,
    weight_ns: u64,
    stack: Arc<NamedStack>,
}

struct NamedStack {
    identity: Vec<usize>,
    frames: Vec<Frame>,
}

/// The sampled thread's side.
pub struct JavaSamples(Arc<Mailbox>);

impl JavaSamples {
    pub fn start(jvm: Jvm) -> Self {
        static AGENT: Once = Once::new();
        let mut processor_clock = 0;
        // SAFETY: this thread exists, and the pointer is to a local.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut processor_clock) };
        let mailbox = Arc::new(Mailbox { processor_clock, ..Mailbox::default() });
        // The agent finds the thread by this mark, since no reference can be made here without JNI.
        let mark = Arc::as_ptr(&mailbox).addr();
        // SAFETY: the types are those of the specification. Thread 0 is the calling one.
        let _ = unsafe { invoke!(jvm.tools, SET_THREAD_LOCAL_STORAGE, 0 => usize, mark => usize) };
        NEWCOMERS.lock().push(Arc::clone(&mailbox));
        AGENT.call_once(|| java_agent::start(jvm, run_agent, || HAS_FAILED.store(true, Relaxed)));
        Self(mailbox)
    }

    pub fn open(&self) {
        self.0.is_open.store(true, Relaxed);
    }

    /// Records the samples of the pause that ends now.
    pub fn close(&self, journal: &Journal, stacks: &mut Stacks) {
        self.0.is_open.store(false, Relaxed);
        if HAS_FAILED.load(Relaxed) && HAS_FAILED.swap(false, Relaxed) {
            journal.limitation(NOT_SAMPLED);
        }
        if !self.0.has_samples.load(Relaxed) {
            return;
        }
        let begin_ns = now_ns();
        self.0.has_samples.store(false, Relaxed);
        let samples = std::mem::take(&mut *self.0.samples.lock());
        for Sample { at_ns, weight_ns, stack } in samples {
            let stack = stacks.id_of(journal, &stack.identity, |_| stack.frames.clone());
            journal.evidence(at_ns, at_ns, &HostSample { stack, weight_ns });
        }
        journal.own_work_since(begin_ns);
    }
}

struct SampledThread {
    mailbox: Arc<Mailbox>,
    /// A global reference to its `java.lang.Thread`.
    thread: usize,
    /// Its processor time at the last round.
    processor_ns: u64,
}

struct Agent {
    tools: Interface,
    jni: Interface,
    threads: Vec<SampledThread>,
    named: FxHashMap<Vec<usize>, Arc<NamedStack>>,
    sample_count: u64,
}

extern "C" fn run_agent(tools: Interface, jni: Interface, _: *const c_void) {
    let mut agent =
        Agent { tools, jni, threads: Vec::new(), named: FxHashMap::default(), sample_count: 0 };
    guarded(|| agent.run());
}

impl Agent {
    fn run(&mut self) {
        let mut last_round_ns = now_ns();
        loop {
            let period_ns = sampling::period_ns(sampling::INTERPRETER_PERIOD_NS, self.sample_count);
            std::thread::sleep(Duration::from_nanos(sampling::jittered(period_ns, now_ns())));
            // SAFETY: the types are those of the specification. The frame frees the local references
            // that the tool interface makes.
            unsafe {
                if invoke!(self.jni, PUSH_LOCAL_FRAME, 16 => i32) {
                    self.add_newcomers();
                    self.sample_all(now_ns() - last_round_ns);
                    invoke!(self.jni, POP_LOCAL_FRAME, 0 => usize; usize);
                }
            }
            last_round_ns = now_ns();
        }
    }

    fn add_newcomers(&mut self) {
        let mut newcomers = std::mem::take(&mut *NEWCOMERS.lock());
        let (mut count, mut threads) = (0, null_mut());
        // SAFETY: the types are those of the specification, and the list is read before it is freed.
        unsafe {
            if newcomers.is_empty()
                || !invoke!(self.tools, GET_ALL_THREADS, &mut count => *mut u32, &mut threads => *mut *mut usize)
            {
                return;
            }
            for &thread in array(threads, count) {
                let mut mark = 0;
                let _ = invoke!(self.tools, GET_THREAD_LOCAL_STORAGE, thread => usize, &mut mark => *mut usize);
                for mailbox in newcomers.extract_if(.., |new| Arc::as_ptr(new).addr() == mark) {
                    let thread = invoke!(self.jni, NEW_GLOBAL_REF, thread => usize; usize);
                    let processor_ns = clock_ns(mailbox.processor_clock);
                    self.threads.push(SampledThread { mailbox, thread, processor_ns });
                }
            }
            let _ = invoke!(self.tools, DEALLOCATE, threads => *mut usize);
        }
        if newcomers.iter().any(|mailbox| !has_ended(mailbox)) {
            HAS_FAILED.store(true, Relaxed);
        }
    }

    fn sample_all(&mut self, passed_ns: u64) {
        let mut threads = std::mem::take(&mut self.threads);
        for ended in threads.extract_if(.., |sampled| has_ended(&sampled.mailbox)) {
            // SAFETY: the types are those of the specification, and the reference is ours.
            unsafe { invoke!(self.jni, DELETE_GLOBAL_REF, ended.thread => usize; ()) };
        }
        for sampled in &mut threads {
            let processor_ns = clock_ns(sampled.mailbox.processor_clock);
            let ran_ns = processor_ns.saturating_sub(sampled.processor_ns);
            sampled.processor_ns = processor_ns;
            if sampled.mailbox.is_open.load(Relaxed) && self.is_running(sampled, ran_ns, passed_ns)
            {
                self.sample(sampled, passed_ns);
            }
        }
        self.threads = threads;
    }

    /// The virtual machine calls a thread that waits in native code runnable, so its clock decides.
    fn is_running(&self, sampled: &SampledThread, ran_ns: u64, passed_ns: u64) -> bool {
        let mut state = 0;
        // SAFETY: the types are those of the specification.
        let _ = unsafe {
            invoke!(self.tools, GET_THREAD_STATE, sampled.thread => usize, &mut state => *mut i32)
        };
        state & STATE_RUNNABLE != 0 && (state & STATE_IN_NATIVE == 0 || ran_ns > passed_ns / 2)
    }

    fn sample(&mut self, SampledThread { mailbox, thread, .. }: &SampledThread, passed_ns: u64) {
        let at_ns = now_ns();
        let stack = JavaStack::of_thread(self.tools, *thread);
        // A loop without a safepoint may have run on into the next OpenCL call.
        let Some(stack) = stack.filter(|_| mailbox.is_open.load(Relaxed)) else { return };
        let weight_ns = passed_ns + (now_ns() - at_ns);
        if self.named.len() >= MAX_NAMED_STACKS {
            self.named.clear();
        }
        let named = self.named.entry(stack.identity().collect()).or_insert_with_key(|identity| {
            Arc::new(NamedStack { identity: identity.clone(), frames: stack.frames().collect() })
        });
        mailbox.samples.lock().push(Sample { at_ns, weight_ns, stack: Arc::clone(named) });
        mailbox.has_samples.store(true, Relaxed);
        self.sample_count += 1;
    }
}

fn has_ended(mailbox: &Arc<Mailbox>) -> bool {
    Arc::strong_count(mailbox) == 1
}
