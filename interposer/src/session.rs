//! The recording of one process image. It starts with the first OpenCL call.

use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::time::SystemTime;
use std::{fs, io, ptr};

use clscope_format::journal::{Origin, SegmentName, ThreadWriter};
use clscope_format::{Fact, Process, text_from_bytes};

use crate::lock::Lock;
use crate::objects::Objects;
use crate::settings::Settings;
use crate::thread::Thread;
use crate::timing::collector::Collector;

static CURRENT: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());
static BEFORE_FORK: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub struct Session {
    pub objects: Objects,
    pub collector: Collector,
    pub sample_every: u32,
    pub stacks: bool,
    pub next_thread: AtomicU32,
    pub next_stack: AtomicU32,
    process: Process,
    origin: Origin,
    stopped: AtomicBool,
}

impl Session {
    pub fn existing() -> Option<&'static Self> {
        // SAFETY: sessions are leaked.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    /// The parent's session as `fork` copied it. Any of its locks may be held for good.
    pub fn before_fork() -> Option<&'static Self> {
        // SAFETY: sessions are leaked.
        unsafe { BEFORE_FORK.load(Acquire).as_ref() }
    }

    pub fn get() -> &'static Self {
        Self::existing().unwrap_or_else(|| {
            static HANDLERS: Once = Once::new();
            HANDLERS.call_once(install_handlers);
            let new: &'static Self = Box::leak(Box::new(Self::new()));
            // Of two threads that make the first call at once, the second leaks its session.
            let _ = CURRENT.compare_exchange(
                ptr::null_mut(),
                ptr::from_ref(new).cast_mut(),
                AcqRel,
                Acquire,
            );
            Self::existing().unwrap_or(new)
        })
    }

    fn new() -> Self {
        let sample_every = Settings::get().map_or(0, |settings| settings.sample_every);
        Self {
            objects: Objects::default(),
            collector: Collector::default(),
            sample_every,
            stacks: Settings::get().is_some_and(|settings| settings.stacks),
            next_thread: AtomicU32::new(0),
            next_stack: AtomicU32::new(1),
            process: describe_process(sample_every),
            origin: Origin::here(),
            stopped: AtomicBool::new(false),
        }
    }

    pub fn opening_facts(&self) -> [Fact; 2] {
        [Fact::Process(self.process.clone()), Fact::Functions(crate::api::function_names())]
    }

    pub fn open_journal(&self, thread: u32) -> Option<ThreadWriter> {
        let folder = Settings::get().filter(|_| !self.is_stopped())?.folder.clone();
        let Process { wall_ns: started_wall_ns, pid, .. } = self.process;
        let name = SegmentName { started_wall_ns, pid, thread, sequence: 0 };
        ThreadWriter::create(folder, name, self.origin).map_err(|error| self.stop(&error)).ok()
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Gives up recording, with one warning for all processes. The hooks go on hiding themselves.
    #[cold]
    pub fn stop(&self, cause: &dyn Display) {
        if let Some(Settings { folder, .. }) = Settings::get()
            && !self.stopped.swap(true, Relaxed)
            && folder.stop()
        {
            let folder = folder.path().display();
            let warning = format!(
                "clscope: cannot record to {folder}: {cause}; the trace will be incomplete, and \
                 the program runs on\n"
            );
            let _ = io::stderr().write_all(warning.as_bytes());
        }
    }

    pub fn report_loss(sentence: &str) {
        if Settings::get().is_some() {
            Thread::current().fact(Fact::Loss(sentence.to_owned()));
        }
    }
}

/// Runs a part of the recorder so that a panic in it ends the recording, and not the program.
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Leaks `value` such that a leak checker in the program still finds it reachable.
pub fn keep_for_good<T>(value: T) -> &'static T {
    static KEPT: Lock<Vec<usize>> = Lock::new(Vec::new());
    let kept: &T = Box::leak(Box::new(value));
    KEPT.lock().push(ptr::from_ref(kept).addr());
    kept
}

fn install_handlers() {
    extern "C" fn in_forked_child() {
        let parent = CURRENT.swap(ptr::null_mut(), AcqRel);
        if !parent.is_null() {
            BEFORE_FORK.store(parent, Release);
        }
        Thread::forget_after_fork();
    }
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) };
    // This is our own copy of the standard library, so a Rust program keeps its hook.
    std::panic::set_hook(Box::new(|panic| {
        Session::get().stop(&format_args!("clscope has a bug, please report it ({panic})"));
    }));
}

#[inline]
pub fn now_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn describe_process(sample_every: u32) -> Process {
    let read = |path| fs::read(path).unwrap_or_default();
    let command_line = read("/proc/self/cmdline");
    let words = command_line.strip_suffix(b"\0").unwrap_or(&command_line).split(|&byte| byte == 0);
    let (monotonic_ns, wall) = (now_ns(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    Process {
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        command_line: words.map(text_from_bytes).collect(),
        host: text_from_bytes(read("/proc/sys/kernel/hostname").trim_ascii()),
        boot_id: Origin::boot_id(),
        monotonic_ns,
        wall_ns: wall.as_nanos() as u64,
        sample_every,
        host_cpus: std::thread::available_parallelism().map_or(0, |cpus| cpus.get() as u32),
    }
}
