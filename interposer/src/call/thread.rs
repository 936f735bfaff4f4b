//! What the recorder keeps for one thread. No other thread touches it.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use clscope_format::journal::Uncancellable;
use clscope_format::{EventId, Fact, ThreadId, text_from_bytes};

use super::draw::Draw;
use super::fingerprints::TransferNotes;
use super::first_objects::FirstObjects;
use super::process::{Process, watch_for_exit};
use super::watch::Watch;
use crate::base::clock::now_ns;
use crate::base::exit::is_abandoned;
use crate::base::guard::guarded;
use crate::base::lead_in;
use crate::base::quick_clock::QuickClock;
use crate::base::settings::{Settings, job_rank};
use crate::contents::News;
use crate::driver::Handle;
use crate::driver::scope::{InCallback, Scope};
use crate::host::HostWatch;
use crate::journal::{Folds, Journal, PollRun, Repeats, Window};
use crate::objects::{Caches, Local, Queue};
use crate::stacks::Stacks;
use crate::timing::budget::{Meter, Pacer};
use crate::timing::{Backlog, Covered, Depth, Event, Sweeper};

const MAX_IDLE_THREADS: usize = 64;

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
    /// The process's and the session's, where each call finds them sooner.
    pub pacer: Option<&'static Pacer>,
    pub window: Option<&'static Window>,
    pub(super) draw: Draw,
    pub clock: QuickClock,
    pub meter: Meter,
    pub polls: PollRun,
    pub folds: Folds,
    pub caches: Caches,
    pub watch: Watch,
    pub repeats: Repeats,
    pub stacks: RefCell<Stacks>,
    /// `None` without `--host`.
    pub host: Option<HostWatch>,
    pub transfer: TransferNotes,
    sweeper: Sweeper,
    /// The event whose callback is running. The callback may use it without holding a reference.
    pub calling_back: RefCell<Option<(Handle, Event)>>,
    /// The program's error callback has heard of this call's failure already.
    pub is_retrying: Cell<bool>,
    /// The last event whose stamps told the thread that it had ended.
    pub last_profiled: Cell<Option<EventId>>,
    pub first_objects: FirstObjects,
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
    #[inline(always)]
    pub fn existing() -> Option<&'static Self> {
        CURRENT.get()
    }

    #[cold]
    fn start() -> &'static Self {
        let (process, begin_ns, _opens_files) = (Process::get(), now_ns(), Uncancellable::begin());
        let session = process.session;
        let id = ThreadId(session.next_thread.fetch_add(1, Relaxed));
        if id.0 >= EventId::MAX_THREADS {
            session.stop(&"the process has had too many threads");
        }
        let idle = process.idle_threads.lock().pop();
        let thread = idle.map_or_else(|| Self::new(process, id), |idle| idle.resume_as(id));
        let thread: &Self = Box::leak(thread);
        CURRENT.set(Some(thread));
        free_at_thread_exit(thread);
        if id.0 == 0 {
            session.opening_facts().into_iter().for_each(|fact| thread.journal.fact(fact));
            process.pacer.as_ref().inspect(|pacer| pacer.announce(&thread.journal));
            if session.keeps_arguments {
                thread.journal.evidence(0, 0, &clscope_format::KeptArguments);
            }
            lead_in::until_now().inspect(|lead_in| thread.journal.evidence(0, 0, lead_in));
            job_rank().inspect(|rank| thread.journal.evidence(0, 0, rank));
            if let Some(window) = &session.window {
                thread.journal.evidence(0, 0, &window.part);
            }
        }
        let mut name = [0_u8; 16];
        // SAFETY: a thread's name takes at most 16 bytes, and `gettid` takes no arguments.
        let os_id = unsafe {
            libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr());
            libc::syscall(libc::SYS_gettid) as u32
        };
        if os_id == session.pid() {
            watch_for_exit();
        }
        let name = text_from_bytes(CStr::from_bytes_until_nul(&name).map_or(&[], CStr::to_bytes));
        thread.journal.fact(Fact::Thread(clscope_format::Thread { id, os_id, name }));
        if let Some(pacer) = &process.pacer {
            thread.meter.overhead_at_report_ns.set(pacer.overhead_ns());
            thread.journal.add_upkeep(now_ns() - begin_ns);
        }
        thread
    }

    fn new(process: &'static Process, id: ThreadId) -> Box<Self> {
        Box::new(Self {
            process,
            journal: Journal::open(process.session, id),
            is_paced: process.pacer.is_some() || process.session.window.is_some(),
            pacer: process.pacer,
            window: process.session.window.as_ref(),
            draw: Draw::default(),
            clock: QuickClock::default(),
            meter: Meter::default(),
            polls: PollRun::default(),
            folds: Folds::default(),
            caches: Caches::default(),
            watch: Watch::default(),
            repeats: Repeats::default(),
            stacks: RefCell::default(),
            host: Settings::get().filter(|own| own.host).map(|_| HostWatch::default()),
            transfer: TransferNotes::default(),
            sweeper: Sweeper::new(process.events),
            calling_back: RefCell::default(),
            is_retrying: Cell::default(),
            last_profiled: Cell::default(),
            first_objects: FirstObjects::default(),
            spare_bytes: Cell::default(),
            spare_events: Cell::default(),
            spare_backlogs: Cell::default(),
        })
    }

    /// Writes what is pending, and leaves the rest for a later thread.
    fn end(mut self: Box<Self>) {
        let begin_ns = now_ns();
        self.polls.end(&self.journal);
        self.folds.end_runs(&self.journal, self.clock.last_ns());
        self.host = self.host.take().map(|_| HostWatch::default());
        (self.watch, self.polls, self.last_profiled) = Default::default();
        if let Some(pacer) = &self.process.pacer {
            let end_ns = now_ns();
            self.journal.add_upkeep(end_ns - begin_ns);
            pacer.close_account(&self.journal, &self.meter, end_ns);
        }
        let mut idle = self.process.idle_threads.lock();
        if idle.len() < MAX_IDLE_THREADS {
            return idle.push(IdleThread(self));
        }
        drop(idle);
        self.journal.finish();
    }

    /// Whether a call that begins now is the program's, lies in no other, and is to be recorded.
    #[inline(always)]
    pub fn is_between_calls(&self) -> bool {
        matches!(Scope::current(), Scope::Program)
            && !InCallback::now()
            && !is_abandoned()
            && self.polls.streak() == 0
    }

    /// Tells `--host` that a call begins. Returns the watch if that must hear of its end too, and has
    /// then just read the clock.
    #[inline(always)]
    pub fn watch_host(&self, is_recorded: bool) -> Option<&HostWatch> {
        let host = self.host.as_ref()?;
        host.enter((&self.journal, &self.clock), &self.stacks, is_recorded).then_some(host)
    }

    #[inline(always)]
    pub fn stand_in_if_due(&self, now_ns: u64) {
        let collector = &self.process.collector;
        if collector.needs_stand_in(now_ns) {
            collector.stand_in(|backlog, depth| self.sweep(backlog, Covered::NOTHING, depth));
        }
    }

    #[inline(always)]
    pub fn queue(&self, handle: Handle) -> Option<Local<Queue>> {
        self.caches.queues.get(&self.process.objects.queues, handle)
    }

    /// Counts the time since `begin_ns` as ours. `spent_ns` is what [`Journal::spent_ns`] was then.
    #[inline(always)]
    pub fn count_upkeep(&self, begin_ns: u64, spent_ns: u64) {
        let counted_ns = self.journal.spent_ns() - spent_ns;
        self.journal.add_upkeep(self.clock.now_ns().saturating_sub(begin_ns + counted_ns));
    }

    /// The process ends.
    pub fn close(&self) {
        self.folds.close(&self.journal, self.clock.last_ns());
        if let Some(pacer) = &self.process.pacer {
            pacer.close_account(&self.journal, &self.meter, self.clock.last_ns());
            pacer.write_overhead(&self.journal, self.clock.last_ns());
        }
    }

    /// Records the commands of a queue that have ended, and lets go of their events.
    #[inline(always)]
    pub fn sweep(&self, backlog: &Backlog, covered: Covered, depth: Depth) {
        if backlog.is_empty() {
            return;
        }
        let spent_ns = self.journal.spent_ns();
        let begin_ns = self.is_paced.then(|| self.clock.now_ns());
        self.sweeper.sweep(&self.journal, backlog, covered, depth);
        if let Some(begin_ns) = begin_ns {
            self.count_upkeep(begin_ns, spent_ns);
        }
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

/// What a thread left when it ended: an open journal, and all that it had learned of the program. A
/// program that starts a thread for each task would otherwise pay for those each time.
pub struct IdleThread(Box<Thread>);

// SAFETY: its thread has left every call, so each `Rc` in it has no copy outside it.
unsafe impl Send for IdleThread {}

impl IdleThread {
    fn resume_as(mut self, id: ThreadId) -> Box<Thread> {
        self.0.journal.hand_over(id);
        self.0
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
        unsafe { Box::from_raw(thread.cast::<Thread>()) }.end();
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
