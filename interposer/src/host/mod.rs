//! Watches what a thread does between its OpenCL calls, for `--host`.
//!
//! Whether it ran or slept follows from its processor clock, which [`sleep`] reads now and then as
//! a call begins or ends. Where it ran is found by `record`, from outside the process: we only ask
//! for that. Java threads are the exception, and have [`java_sampler`].

mod java_agent;
mod java_sampler;
mod sleep;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clscope_format::{SamplingRequest, Slept, ThreadWatched};

use self::java_sampler::JavaSamples;
use self::sleep::SleepMeter;
use crate::base::clock::now_ns;
use crate::base::guard::guarded;
use crate::base::module::Module;
use crate::base::quick_clock::QuickClock;
use crate::driver::scope::InCallback;
use crate::journal::Journal;
use crate::stacks::jvm::Jvm;
use crate::stacks::{Python, Stacks};

/// A shorter sleep is within the error of the measurement.
const MIN_SLEEP_NS: u64 = 5_000;

/// It must not move once its thread has made a call, since `record` has its address.
#[derive(Default)]
pub struct HostWatch {
    /// 0 between calls.
    call_begin_ns: AtomicU64,
    /// From the thread's first call outside a callback. A driver's own thread never makes one.
    watched: RefCell<Option<Watched>>,
}

struct Watched {
    meter: SleepMeter,
    /// The thread's last call was in the recorded part of the run.
    is_sampled: bool,
    java: Option<JavaSamples>,
}

impl HostWatch {
    /// Ends the time between two calls, and records it if `is_recorded`. Says whether this is a call
    /// of the program's that no other encloses, after which [`Self::leave`] is due.
    #[inline(always)]
    pub fn enter(
        &self,
        (journal, clock): (&Journal, &QuickClock),
        stacks: &RefCell<Stacks>,
        is_recorded: bool,
    ) -> bool {
        if InCallback::now() || self.call_begin_ns.load(Relaxed) != 0 {
            return false;
        }
        let at_ns = clock.now_ns();
        self.call_begin_ns.store(at_ns, Relaxed);
        let (mut pause, mut is_usual) = ((at_ns, 0), false);
        if let Ok(Some(watched)) = self.watched.try_borrow_mut().as_deref_mut() {
            pause = watched.meter.enter_call(at_ns, clock);
            is_usual = pause.1 == 0 && watched.java.is_none() && watched.is_sampled == is_recorded;
        }
        if !is_usual {
            self.end_pause(journal, stacks, (pause.0..at_ns, pause.1), is_recorded);
        }
        true
    }

    #[inline(never)]
    fn end_pause(
        &self,
        journal: &Journal,
        stacks: &RefCell<Stacks>,
        (pause_ns, asleep_ns): (Range<u64>, u64),
        is_recorded: bool,
    ) {
        guarded(|| {
            let mut watched = self.watched.borrow_mut();
            let watched = watched.get_or_insert_with(|| Watched::start(journal));
            if is_recorded && asleep_ns >= MIN_SLEEP_NS {
                journal.evidence(pause_ns.start, pause_ns.end, &Slept { asleep_ns });
            }
            if let Some(java) = &watched.java {
                java.close(journal, &mut stacks.borrow_mut());
            } else if watched.is_sampled != is_recorded {
                self.request_sampling(journal, is_recorded, pause_ns.end);
            }
            watched.is_sampled = is_recorded;
        });
    }

    /// `end_ns` is when the driver returned, or 0 where the call was too short to be clocked.
    #[inline(always)]
    pub fn leave(&self, end_ns: u64) {
        if let Ok(Some(watched)) = self.watched.try_borrow_mut().as_deref_mut() {
            watched.meter.leave_call(end_ns);
            if let Watched { java: Some(java), is_sampled: true, .. } = &*watched {
                java.open();
            }
        }
        self.call_begin_ns.store(0, Relaxed);
    }

    #[cold]
    fn request_sampling(&self, journal: &Journal, is_wanted: bool, at_ns: u64) {
        static INTERPOSER: LazyLock<Range<usize>> = LazyLock::new(Module::own_addresses);
        let python = Python::get()
            .and_then(|python| Some((python.interpreter.clone(), python.this_thread()?)));
        let request = SamplingRequest {
            is_wanted,
            // SAFETY: it takes no arguments.
            os_id: unsafe { libc::syscall(libc::SYS_gettid) } as u32,
            call_begin_address: self.call_begin_ns.as_ptr().addr() as u64,
            interposer: INTERPOSER.start as u64..INTERPOSER.end as u64,
            python,
        };
        journal.evidence(at_ns, at_ns, &request);
    }
}

impl Watched {
    #[cold]
    fn start(journal: &Journal) -> Self {
        let begin_ns = now_ns();
        journal.evidence(begin_ns, begin_ns, &ThreadWatched);
        let java = Jvm::of_this_thread(journal).map(JavaSamples::start);
        Self { meter: SleepMeter::start(journal), is_sampled: false, java }
    }
}
