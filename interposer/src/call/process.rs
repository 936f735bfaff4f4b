//! The recording of one process image. It starts with the first OpenCL call.

use std::ptr;
use std::sync::Once;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::thread::{IdleThread, Thread};
use crate::base::exit;
use crate::base::guard::guarded;
use crate::base::lock::Lock;
use crate::base::settings::Settings;
use crate::base::threads;
use crate::contents::Contents;
use crate::driver::scope::Scope;
use crate::journal::Session;
use crate::objects::Objects;
use crate::timing::budget::Pacer;
use crate::timing::{Collector, Covered, Events};

static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
static BEFORE_FORK: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

pub struct Process {
    pub session: &'static Session,
    pub objects: Objects,
    pub events: &'static Events,
    pub collector: Collector,
    /// `None` without a budget.
    pub pacer: Option<&'static Pacer>,
    /// `None` without `--contents`.
    pub contents: Option<Contents>,
    pub(super) idle_threads: Lock<Vec<IdleThread>>,
}

impl Process {
    /// `None` before the first OpenCL call.
    pub fn existing() -> Option<&'static Self> {
        // SAFETY: it is leaked.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// The parent's, as `fork` copied it. Any of its locks may be held for good.
    pub fn before_fork() -> Option<&'static Self> {
        // SAFETY: it is leaked.
        unsafe { BEFORE_FORK.load(Acquire).as_ref() }
    }

    pub fn get() -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            static HANDLERS: Once = Once::new();
            HANDLERS.call_once(install_handlers);
            let new: &'static Self = Box::leak(Box::new(Self::start()));
            // Of two threads that make the first call at once, the second leaks what it made.
            let place = ptr::from_ref(new).cast_mut();
            let _ = CURRENT.compare_exchange(ptr::null_mut(), place, AcqRel, Acquire);
            Self::existing().unwrap_or(new)
        })
    }

    fn start() -> Self {
        let (session, events) =
            (&*Box::leak(Box::new(Session::start())), &*Box::leak(Box::default()));
        let collector = Collector::new(session, events, retire);
        let pacer = Settings::get().and_then(|settings| {
            let pacer = Pacer::new(settings.budget?, settings.has_deep_work(), session.cores());
            Some(&*Box::leak(Box::new(pacer)))
        });
        let contents = Settings::get().filter(|own| own.contents).map(|_| Contents::new(pacer));
        let (objects, idle_threads) = Default::default();
        Self { contents, session, objects, events, collector, pacer, idle_threads }
    }
}

/// Runs before the drivers shut down.
pub extern "C" fn retire() {
    begin_exit();
    if exit::is_abandoned() {
        Process::existing().inspect(|process| process.collector.await_last_sweep());
        return;
    }
    Thread::existing().into_iter().for_each(Thread::close);
    if let Some(process) = Process::existing() {
        process.collector.retire(|backlog, depth| {
            let _outer = Scope::Recorder.enter();
            guarded(|| Thread::current().sweep(backlog, Covered::NOTHING, depth));
        });
    }
}

fn begin_exit() {
    exit::note_exiting();
    // A signal handler has called `exit` in the middle of our code.
    if matches!(Scope::current(), Scope::Recorder) {
        exit::abandon_recording();
    }
}

/// Lets us learn of an `exit` on this thread before the program's exit handlers run. It is for the
/// main thread, which takes most signals, and whose thread-local destructors run only then.
pub(super) fn watch_for_exit() {
    struct ExitWatch;
    impl Drop for ExitWatch {
        fn drop(&mut self) {
            begin_exit();
        }
    }
    thread_local!(static WATCH: ExitWatch = const { ExitWatch });
    // It fails where the exit has begun already.
    let _ = WATCH.try_with(|_| ());
}

fn install_handlers() {
    extern "C" fn in_forked_child() {
        let parent = CURRENT.swap(ptr::null_mut(), AcqRel);
        if !parent.is_null() {
            BEFORE_FORK.store(parent, Release);
        }
    }
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
    threads::find_flag();
    // This is our own copy of the standard library, so a Rust program keeps its hook.
    std::panic::set_hook(Box::new(|panic| {
        Process::get().session.stop(&format_args!("clscope has a bug, please report it ({panic})"));
    }));
}
