//! The thread that reads the commands for which the program does not wait.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam::sync::{Parker, Unparker};

use super::{Sweep, collect_everywhere};
use crate::entry::Scope;
use crate::lock::Lock;
use crate::objects::Queue;
use crate::session::{Session, guarded, now_ns};
use crate::thread::Thread;

const PERIOD: Duration = Duration::from_millis(40);
/// A younger command is left to the thread that will probably wait for it, with a tighter time.
const MIN_AGE_NS: u64 = 20_000_000;
const EXIT_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Collector {
    /// The queues that have a backlog.
    queues: Lock<Vec<Arc<Queue>>>,
    waker: OnceLock<Unparker>,
    /// Held while the thread is in the driver.
    sweeping: Lock<()>,
    is_retired: AtomicBool,
}

impl Collector {
    pub fn queues(&self) -> Vec<Arc<Queue>> {
        self.queues.lock().clone()
    }

    pub fn list(&self, session: &'static Session, queue: &Arc<Queue>) {
        self.queues.lock().push(Arc::clone(queue));
        self.waker.get_or_init(|| start(session)).unpark();
    }

    fn run(&self, session: &'static Session, parker: &Parker) {
        Scope::Recorder.set();
        let thread = Thread::start_collector(session);
        loop {
            if self.queues.lock().is_empty() {
                parker.park();
            }
            std::thread::sleep(PERIOD);
            let _sweeping = self.sweeping.lock();
            if self.is_retired.load(Relaxed) {
                return;
            }
            let enqueued_by_ns = now_ns().saturating_sub(MIN_AGE_NS);
            collect_everywhere(thread, Sweep { enqueued_by_ns, lookahead: 4096, ..Sweep::QUICK });
            self.queues.lock().retain(|queue| !queue.backlog.unlist_if_empty());
        }
    }
}

fn start(session: &'static Session) -> Unparker {
    let parker = Parker::new();
    let waker = parker.unparker().clone();
    let builder = std::thread::Builder::new().name("clscope".to_owned());
    // Without the thread, times are still read whenever the program waits.
    let _ = with_signals_blocked(|| builder.spawn(move || session.collector.run(session, &parker)));
    // SAFETY: the handler lives as long as the process. The drivers have registered theirs by now,
    // so it runs before they shut down.
    unsafe { libc::atexit(retire) };
    waker
}

/// A thread inherits this mask, and so never takes a signal that is meant for the program.
fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros are a signal set, and the pointers are to locals.
    unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        result
    }
}

/// Gets the thread out of the drivers before they go, and reads what has ended, without waiting.
pub extern "C" fn retire() {
    let Some(Session { collector, .. }) = Session::existing() else { return };
    if collector.is_retired.swap(true, Relaxed) {
        return;
    }
    let is_out = collector.sweeping.lock_within(EXIT_PATIENCE).is_some();
    // A driver that calls `exit` may still hold its locks.
    if is_out && !Thread::is_in_a_call() && !collector.queues().is_empty() {
        let _outer = Scope::Recorder.enter();
        let sweep = Sweep { lookahead: usize::MAX, patience: EXIT_PATIENCE, ..Sweep::QUICK };
        guarded(|| collect_everywhere(Thread::current(), sweep));
    }
}
