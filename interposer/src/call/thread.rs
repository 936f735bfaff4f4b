//! What the recorder keeps for one thread. No other thread touches it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clscope_format::journal::Uncancellable;
use clscope_format::{EventId, Fact, ThreadId, text_from_bytes};

use super::fingerprints::TransferNotes;
use super::process::{Process, watch_for_exit};
use super::watch::Watch;
use crate::base::guard::guarded;
use crate::base::quick_clock::QuickClock;
use crate::base::settings::{Settings, job_rank};
use crate::contents::News;
use crate::driver::Handle;
use crate::host::HostWatch;
use crate::journal::{Folds, Journal, PollRun, Repeats};
use crate::objects::Caches;
use crate::stacks::Stacks;
use crate::timing::budget::Meter;
use crate::timing::{Backlog, Covered, Depth, Event, Sweeper};

thread_local! {
    // A Rust destructor would run before the program's exit handlers; a pthread key's does not.
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

#[repr(align(128))]
pub struct Thread {
    pub process: &'static Process,
    pub journal: Journal,
    /// There is a budget, or only a part of the run is recorded.
    pub is_paced: bool,
    pub clock: QuickClock,
    pub meter: Meter,
    pub polls: PollRun,
    pub folds: Folds,
    pub caches: Caches,
    pub watch: Watch,
    pub calls: Repeats<2>,
    pub launches: Repeats<13>,
    pub stacks: RefCell<Stacks>,
    /// `None` without `--host`.
    pub host: Option<HostWatch>,
    pub transfer: TransferNotes,
    sweeper: Sweeper,
    /// The event whose callback is running. The callback may use it without holding a reference.
    pub calling_back: RefCell<Option<(Handle, Event)>>,
    /// The program's error callback has heard of this call's failure already.
    pub is_retrying: Cell<bool>,
    // Buffers to reuse. A call takes them out, so that a call nested in it finds empty ones.
    pub spare_bytes: Cell<Vec<u8>>,
    pub spare_events: Cell<Vec<EventId>>,
    spare_backlogs: Cell<Vec<Arc<Backlog>>>,
}

impl Thread {
    #[inline(always)]
    pub fn current() -> &'static Self {
        CURRENT.get().unwrap_or_else(Self::start)
    }

    /// `None` for a thread that has made no OpenCL call.
    pub fn existing() -> Option<&'static Self> {
        CURRENT.get()
    }

    #[cold]
    fn start() -> &'static Self {
        let (process, _opens_files) = (Process::get(), Uncancellable::begin());
        let session = process.session;
        let id = ThreadId(session.next_thread.fetch_add(1, Relaxed));
        if id.0 >= EventId::MAX_THREADS {
            session.stop(&"the process has had too many threads");
        }
        let thread: &Self = Box::leak(Box::new(Self {
            process,
            journal: Journal::open(session, id),
            is_paced: process.pacer.is_some() || session.window.is_some(),
            clock: QuickClock::default(),
            meter: Meter::default(),
            polls: PollRun::default(),
            folds: Folds::default(),
            caches: Caches::default(),
            watch: Watch::default(),
            calls: Repeats::default(),
            launches: Repeats::default(),
            stacks: RefCell::default(),
            host: Settings::get().filter(|own| own.host).map(|_| HostWatch::default()),
            transfer: TransferNotes::default(),
            sweeper: Sweeper::new(process.events),
            calling_back: RefCell::default(),
            is_retrying: Cell::default(),
            spare_bytes: Cell::default(),
            spare_events: Cell::default(),
            spare_backlogs: Cell::default(),
        }));
        CURRENT.set(Some(thread));
        free_at_thread_exit(thread);
        if id.0 == 0 {
            session.opening_facts().into_iter().for_each(|fact| thread.journal.fact(fact));
            process.pacer.as_ref().inspect(|pacer| pacer.announce(&thread.journal));
            if session.keeps_arguments {
                thread.journal.evidence(0, 0, &clscope_format::KeptArguments);
            }
            job_rank().inspect(|rank| thread.journal.evidence(0, 0, rank));
            if let Some(window) = &session.window {
                thread.journal.evidence(0, 0, &window.part);
            }
        }
        let name = fs::read("/proc/thread-self/comm").unwrap_or_default();
        // SAFETY: it takes no arguments.
        let os_id = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        if os_id == session.pid() {
            watch_for_exit();
        }
        let name = text_from_bytes(name.trim_ascii_end());
        thread.journal.fact(Fact::Thread(clscope_format::Thread { id, os_id, name }));
        thread
    }

    pub fn close_folds(&self) {
        self.folds.close(&self.journal, self.clock.last_ns());
    }

    /// Records the commands of a queue that have ended, and lets go of their events.
    #[inline(always)]
    pub fn sweep(&self, backlog: &Backlog, covered: Covered, depth: Depth) {
        self.sweeper.sweep(&self.journal, backlog, covered, depth);
    }

    /// Before the program hears that commands have ended, and may reuse their host memory.
    #[inline(always)]
    pub fn tell_contents(&self, news: News) {
        if let Some(contents) = self.process.contents.as_ref().filter(|own| own.is_following()) {
            guarded(|| contents.hear(&self.journal, &self.process.objects, news));
        }
    }

    /// Lets go of every event that has ended, since an event may keep other objects alive.
    pub fn sweep_everywhere(&self, depth: Depth) {
        let mut backlogs = self.spare_backlogs.take();
        self.process.collector.add_unread_to(&mut backlogs);
        backlogs.drain(..).for_each(|backlog| self.sweep(&backlog, Covered::NOTHING, depth));
        self.spare_backlogs.set(backlogs);
    }
}

extern "C" fn forget_in_forked_child() {
    if let Some(thread) = CURRENT.take() {
        thread.journal.abandon();
        free_at_thread_exit(std::ptr::null());
    }
}

fn free_at_thread_exit(thread: *const Thread) {
    unsafe extern "C" fn free(thread: *mut c_void) {
        CURRENT.set(None);
        // SAFETY: `start` leaked this box, and its thread has left every call.
        let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
        thread.polls.end(&thread.journal);
        thread.close_folds();
        thread.journal.finish();
    }
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    let key = KEY.get_or_init(|| {
        // SAFETY: the handler lives as long as the process.
        unsafe { libc::pthread_atfork(None, None, Some(forget_in_forked_child)) };
        let mut key = 0;
        // SAFETY: `key` is a valid place for the answer.
        (unsafe { libc::pthread_key_create(&mut key, Some(free)) } == 0).then_some(key)
    });
    if let Some(key) = *key {
        // SAFETY: the key exists, and its destructor takes a `Thread`.
        unsafe { libc::pthread_setspecific(key, thread.cast()) };
    }
}
