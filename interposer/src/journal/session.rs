//! What the journals of one process image share.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::SystemTime;
use std::{fs, io};

use clscope_format::journal::{Binding, PidNamespace, SegmentName, ThreadWriter, Uncancellable};
use clscope_format::privacy::{CommandLine, Key};
use clscope_format::{Argument, Fact, Process, text_from_bytes};

use super::window::Window;
use crate::base::clock::now_ns;
use crate::base::lock::Lock;
use crate::base::settings::Settings;
use crate::driver::function_names;

pub struct Session {
    pub key: Key,
    pub keeps_arguments: bool,
    pub sample_every: u32,
    pub stacks: bool,
    /// `None` where the whole run is recorded.
    pub window: Option<Window>,
    pub next_thread: AtomicU32,
    pub next_stack: AtomicU32,
    /// The losses and limitations that are in the journal already.
    pub(super) losses: Lock<Vec<&'static str>>,
    process: Process,
    namespace: PidNamespace,
    stopped: AtomicBool,
}

impl Session {
    pub fn start() -> Self {
        let _reads_files = Uncancellable::begin();
        let sample_every = Settings::get().map_or(0, |settings| settings.sample_every);
        let part = Settings::get().and_then(|settings| settings.part);
        let keeps_arguments = Settings::get().is_some_and(|settings| settings.keeps_arguments);
        Self {
            key: Settings::get().map_or_else(Key::random, |settings| settings.key),
            keeps_arguments,
            sample_every,
            window: part.map(|part| Window::new(now_ns(), part)),
            stacks: Settings::get().is_some_and(|settings| settings.stacks),
            next_thread: AtomicU32::new(0),
            next_stack: AtomicU32::new(1),
            losses: Lock::default(),
            process: describe_process(sample_every, keeps_arguments),
            namespace: PidNamespace::here(),
            stopped: AtomicBool::new(false),
        }
    }

    pub fn opening_facts(&self) -> [Fact; 2] {
        [Fact::Process(self.process.clone()), Fact::Functions(function_names())]
    }

    /// `None` once the recording has stopped.
    pub(super) fn create_writer(&self, thread: u32) -> Option<io::Result<ThreadWriter>> {
        let folder = Settings::get().filter(|_| !self.is_stopped())?.folder.clone();
        let Process { wall_ns: started_wall_ns, pid, .. } = self.process;
        let name = SegmentName { started_wall_ns, pid, thread, sequence: 0 };
        Some(ThreadWriter::create(folder, name, self.namespace))
    }

    /// An argument as the trace may have it: a wide value may be a key.
    #[inline(always)]
    pub fn disclosed(&self, binding: Binding) -> Binding {
        let bytes = binding.value_bytes();
        if bytes <= Argument::MAX_PLAIN_BYTES || self.keeps_arguments {
            return binding;
        }
        Binding::long_value(bytes as u64, self.key.hash(&binding.bytes()[..bytes]))
    }

    pub fn cores(&self) -> u32 {
        self.process.host_cpus
    }

    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    /// Whether the present lies in the part of the run that is recorded.
    pub fn is_recording(&self) -> bool {
        self.window.as_ref().is_none_or(Window::admits_call)
    }

    /// Whether `--duration` is over.
    pub fn has_closed(&self) -> bool {
        self.window.as_ref().is_some_and(Window::is_closed)
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Gives up recording, with one warning for all processes. The hooks go on hiding themselves.
    #[cold]
    pub fn stop(&self, cause: &dyn Display) {
        let _writes_files = Uncancellable::begin();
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
}

fn command_line(keeps_arguments: bool) -> Vec<String> {
    let bytes = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = bytes.strip_suffix(b"\0").unwrap_or(&bytes).split(|&byte| byte == 0);
    let words = Vec::from_iter(words.map(text_from_bytes));
    if keeps_arguments {
        return words;
    }
    // A program that sets its title may have put all of its command line in the first word.
    if words[0].contains(' ') && !Path::new(&words[0]).exists() {
        let program = std::env::current_exe().unwrap_or_default();
        return vec![text_from_bytes(program.as_os_str().as_encoded_bytes())];
    }
    CommandLine::new(&words).without_arguments()
}

fn describe_process(sample_every: u32, keeps_arguments: bool) -> Process {
    let read = |path| fs::read(path).unwrap_or_default();
    let (monotonic_ns, wall) = (now_ns(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    Process {
        pid: std::process::id(),
        parent_pid: std::os::unix::process::parent_id(),
        command_line: command_line(keeps_arguments),
        host: text_from_bytes(read("/proc/sys/kernel/hostname").trim_ascii()),
        boot_id: PidNamespace::boot_id(),
        monotonic_ns,
        wall_ns: wall.as_nanos() as u64,
        sample_every,
        host_cpus: std::thread::available_parallelism().map_or(0, |cpus| cpus.get() as u32),
    }
}
