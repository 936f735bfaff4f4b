//! The program's process, and those that it leaves behind.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{fmt, fs, io};

use clscope_format::Exit;
use rustix::io::Errno;
use rustix::process::{
    Pid, WaitOptions, getpid, kill_process, set_child_subreaper, test_kill_process, wait,
};

use super::signals::Signal;

#[derive(Debug)]
pub struct CannotStart {
    program: OsString,
    cause: io::Error,
}

impl CannotStart {
    pub fn is_missing(&self) -> bool {
        self.cause.kind() == io::ErrorKind::NotFound
    }
}

impl std::error::Error for CannotStart {}

impl fmt::Display for CannotStart {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (path, program) = (Path::new(&self.program), self.program.display());
        write!(out, "cannot run {program}: ")?;
        if !self.is_missing() {
            write!(out, "{}; check that it is a program, and executable", self.cause)
        } else if which::which(path).is_ok() {
            write!(out, "the interpreter that it names is missing")
        } else if path.is_file() {
            write!(out, "it is not on PATH; write ./{program}")
        } else {
            write!(out, "there is no such program; check its name and path")
        }
    }
}

pub struct Child {
    pid: Pid,
    pub exit: Option<Exit>,
}

impl Child {
    pub fn start(command: &mut Command) -> Result<Self, CannotStart> {
        // Orphans now become our children, so that we learn when they end.
        let _ = set_child_subreaper(Some(getpid()));
        let program = command.get_program().to_owned();
        let child = command.spawn().map_err(|cause| CannotStart { program, cause })?;
        Ok(Self { pid: Pid::from_child(&child), exit: None })
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// Collects the children that have ended. True while the program or an orphan of it still runs.
    pub fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.pid => {
                    let signal = status.terminating_signal().map(Exit::Signal);
                    self.exit = status.exit_status().map(Exit::Status).or(signal);
                }
                Ok(Some(_)) => {}
                none_ended => return none_ended.is_ok(),
            }
        }
    }

    /// Passes on a signal that the program has not had already.
    pub fn forward(&self, signal: &Signal) {
        // Until the program is reaped, no other process can have its pid.
        if self.exit.is_none()
            && signal.sender.is_some_and(|sender| sender != self.pid())
            && let Some(signal) = rustix::process::Signal::from_named_raw(signal.number)
        {
            let _ = kill_process(self.pid, signal);
        }
    }
}

pub fn is_running(pid: u32) -> bool {
    let Ok(status) = fs::read(format!("/proc/{pid}/status")) else {
        // `/proc` may hide the process.
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
        return pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH));
    };
    let status = String::from_utf8_lossy(&status);
    !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
}
