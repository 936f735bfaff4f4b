//! The thread that reads the commands for which the program does not wait.
//!
//! It holds none of the program's locks, so it also does what a thread of the program must not:
//! it reads events whose callbacks are due, and runs callbacks that had to be postponed.
//!
//! A second thread makes every lock and allocation of the C library slower, by half of a launch on
//! PoCL's `basic` device. So a process gets none from us while it has one thread, no callback, and only
//! CPU devices, which can then work only inside its calls. The program's thread stands in.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use clscope_format::journal::Uncancellable;
use crossbeam::sync::{Parker, Unparker};

use super::backlog::{Backlog, Covered};
use super::cursor::Depth;
use super::events::Events;
use super::sweep::Sweeper;
use crate::base::clock::now_ns;
use crate::base::guard::guarded;
use crate::base::helper_thread;
use crate::base::lock::Lock;
use crate::base::threads::is_single_threaded;
use crate::driver::scope::Scope;
use crate::journal::{Journal, Session};

const PERIOD: Duration = Duration::from_millis(40);
/// A younger command is left to the thread that will probably wait for it, with a tighter time.
const MIN_AGE_NS: u64 = 20_000_000;
/// The thread may be stuck behind a lock of the driver's that the exiting thread holds.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

type Errand = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Agenda {
    /// Those that have commands.
    backlogs: Vec<Arc<Backlog>>,
    errands: Vec<Errand>,
    /// The process is ending; true if a last sweep is safe.
    retirement: Option<bool>,
}

pub struct Collector {
    session: &'static Session,
    events: &'static Events,
    /// The exit handler that calls [`Self::retire`].
    on_exit: extern "C" fn(),
    agenda: Lock<Agenda>,
    /// `None` inside where no thread could be started. Times are still read at each wait.
    waker: OnceLock<Option<Unparker>>,
    has_retired: AtomicBool,
    is_sweeping: AtomicBool,
    has_exit_handler: Once,
    /// When the program's only thread is to call [`Self::stand_in`]; `u64::MAX` for never.
    stand_in_ns: AtomicU64,
}

impl Collector {
    pub fn new(
        session: &'static Session,
        events: &'static Events,
        on_exit: extern "C" fn(),
    ) -> Self {
        let (agenda, waker, has_retired, is_sweeping) = Default::default();
        let (has_exit_handler, stand_in_ns) = (Once::new(), u64::MAX.into());
        Self {
            session,
            events,
            on_exit,
            agenda,
            waker,
            has_retired,
            is_sweeping,
            has_exit_handler,
            stand_in_ns,
        }
    }

    pub fn backlogs(&self) -> Vec<Arc<Backlog>> {
        self.agenda.lock().backlogs.clone()
    }

    pub fn add_unread_to(&self, backlogs: &mut Vec<Arc<Backlog>>) {
        backlogs.extend(self.agenda.lock().backlogs.iter().filter(|own| !own.is_empty()).cloned());
    }

    pub fn list(&'static self, backlog: &Arc<Backlog>) {
        self.agenda.lock().backlogs.push(Arc::clone(backlog));
        if backlog.is_on_cpu && self.waker.get().is_none() && is_single_threaded() {
            self.add_exit_handler();
            self.stand_in_ns.fetch_min(now_ns() + PERIOD.as_nanos() as u64, Relaxed);
        } else {
            self.wake();
        }
    }

    /// Starts the thread, if it does not run yet.
    pub fn start_now(&'static self) {
        if self.waker.get().is_none() {
            self.wake();
        }
    }

    fn wake(&'static self) {
        self.waker.get_or_init(|| self.start()).as_ref().inspect(|waker| waker.unpark());
    }

    #[inline(always)]
    pub fn needs_stand_in(&self, now_ns: u64) -> bool {
        now_ns >= self.stand_in_ns.load(Relaxed)
    }

    /// Reads all commands, and starts the thread if any is left or the program has other threads.
    #[cold]
    pub fn stand_in(&'static self, sweep: impl Fn(&Backlog, Depth)) {
        if is_single_threaded() {
            self.backlogs().iter().for_each(|backlog| sweep(backlog, Depth::Quick));
            let mut agenda = self.agenda.lock();
            agenda.backlogs.retain(|backlog| !backlog.unlist_if_empty());
            if agenda.backlogs.is_empty() {
                return self.stand_in_ns.store(u64::MAX, Relaxed);
            }
        }
        self.start_now();
    }

    /// Has the thread run `errand` at once. Gives it back if there is no thread any more.
    pub fn delegate(&self, errand: Errand) -> Result<(), Errand> {
        let mut agenda = self.agenda.lock();
        let Some(waker) = self.waker().filter(|_| agenda.retirement.is_none()) else {
            return Err(errand);
        };
        agenda.errands.push(errand);
        waker.unpark();
        Ok(())
    }

    /// Has the thread read what has ended, and leave the drivers before they shut down.
    /// Where it has never run, `sweep` reads in its place.
    pub fn retire(&'static self, sweep: impl Fn(&Backlog, Depth)) {
        // A driver that calls `exit` may still hold its locks.
        let sweeps = !matches!(Scope::current(), Scope::Driver(_));
        // Our event may be the last thing that holds its context, and Intel's CPU runtime crashes if
        // one is destroyed this late. A reader that never leaves keeps them all from being released.
        self.backlogs().iter().for_each(|backlog| backlog.state.lock().readers += 1);
        let is_first = self.agenda.lock().retirement.replace(sweeps).is_none();
        if is_first && sweeps && self.stand_in_ns.swap(u64::MAX, Relaxed) != u64::MAX {
            if is_single_threaded() {
                return self.backlogs().iter().for_each(|backlog| sweep(backlog, Depth::Last));
            }
            self.start_now();
        }
        let Some(waker) = self.waker().filter(|_| is_first) else { return };
        waker.unpark();
        wait_at_exit(|| self.has_retired.load(Acquire));
    }

    /// Takes the place of [`Self::retire`] once the recording is abandoned, and so takes no lock.
    pub fn await_last_sweep(&self) {
        wait_at_exit(|| !self.is_sweeping.load(SeqCst));
    }

    fn waker(&self) -> Option<&Unparker> {
        self.waker.get()?.as_ref()
    }

    fn add_exit_handler(&self) {
        // SAFETY: the handler lives as long as the process. The drivers have registered theirs by
        // now, so it runs before they shut down.
        self.has_exit_handler.call_once(|| _ = unsafe { libc::atexit(self.on_exit) });
    }

    #[cold]
    fn start(&'static self) -> Option<Unparker> {
        let parker = Parker::new();
        let waker = parker.unparker().clone();
        self.add_exit_handler();
        self.stand_in_ns.store(u64::MAX, Relaxed);
        let run = move || {
            guarded(|| self.run(&parker));
            self.has_retired.store(true, Release);
            // To end would run the drivers' thread-local destructors while the drivers shut down.
            loop {
                parker.park();
            }
        };
        helper_thread::spawn(run).then_some(waker)
    }

    fn run(&self, parker: &Parker) {
        Scope::Recorder.set();
        let (journal, sweeper) = (Journal::of_collector(self.session), Sweeper::new(self.events));
        let sweep_all = |depth| {
            self.is_sweeping.store(true, SeqCst);
            for backlog in self.backlogs().into_iter().filter(|backlog| !backlog.is_empty()) {
                sweeper.sweep(&journal, &backlog, Covered::NOTHING, depth);
            }
            self.is_sweeping.store(false, SeqCst);
        };
        let mut due = Instant::now() + PERIOD;
        loop {
            let mut agenda = self.agenda.lock();
            let errands = std::mem::take(&mut agenda.errands);
            let (is_idle, retirement) = (agenda.backlogs.is_empty(), agenda.retirement);
            drop(agenda);
            errands.into_iter().for_each(|errand| errand());
            if let Some(sweeps) = retirement {
                if sweeps {
                    sweep_all(Depth::Last);
                }
                return journal.finish();
            } else if is_idle {
                parker.park();
                due = Instant::now() + PERIOD;
            } else if Instant::now() < due {
                parker.park_deadline(due);
            } else {
                sweep_all(Depth::Before(now_ns().saturating_sub(MIN_AGE_NS)));
                self.agenda.lock().backlogs.retain(|backlog| !backlog.unlist_if_empty());
                due = Instant::now() + PERIOD;
            }
        }
    }
}

fn wait_at_exit(is_done: impl Fn() -> bool) {
    let (_sleeps, since) = (Uncancellable::begin(), Instant::now());
    while !is_done() && since.elapsed() < EXIT_PATIENCE {
        std::thread::sleep(Duration::from_micros(100));
    }
}
