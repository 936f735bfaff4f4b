//! The program's process, and those that it leaves behind.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fmt, fs, io};

use clscope_format::Exit;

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
        match locate(path) {
            Some(_) if self.is_missing() => write!(out, "the interpreter that it names is missing"),
            Some(_) => write!(out, "{}; check that it is a program, and executable", self.cause),
            None if !self.is_missing() => write!(out, "{}", self.cause),
            None if path.is_file() => write!(out, "it is not on PATH; write ./{program}"),
            None => write!(out, "there is no such program; check its name and path"),
        }
    }
}

/// The file that running `program` would run.
pub fn locate(program: &Path) -> Option<PathBuf> {
    if program.as_os_str().as_encoded_bytes().contains(&b'/') {
        return program.exists().then(|| program.to_owned());
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

pub struct Child {
    pid: u32,
    pub exit: Option<Exit>,
}

impl Child {
    pub fn start(command: &mut Command) -> Result<Self, CannotStart> {
        // SAFETY: this request takes one number. Orphans now become ours, so that we learn of them.
        unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
        let program = command.get_program().to_owned();
        let child = command.spawn().map_err(|cause| CannotStart { program, cause })?;
        Ok(Self { pid: child.id(), exit: None })
    }

    /// Collects the children that have ended. True while the program or an orphan of it still runs.
    pub fn reap(&mut self) -> bool {
        loop {
            let mut raw = 0;
            // SAFETY: `raw` is a valid place for the status.
            match unsafe { libc::waitpid(-1, &mut raw, libc::WNOHANG) } {
                pid @ 1.. if pid as u32 == self.pid => {
                    let status = ExitStatus::from_raw(raw);
                    self.exit =
                        status.code().map(Exit::Status).or(status.signal().map(Exit::Signal));
                }
                1.. => {}
                none_ended => return none_ended == 0,
            }
        }
    }

    /// Passes on a signal that the program has not had already.
    pub fn forward(&self, signal: &Signal) {
        if self.exit.is_none() && signal.sender.is_some_and(|sender| sender != self.pid) {
            // SAFETY: it takes two numbers. The pid is still our child's: we have not reaped it.
            unsafe { libc::kill(self.pid as libc::pid_t, signal.number) };
        }
    }
}

pub fn is_running(pid: u32) -> bool {
    let Ok(status) = fs::read(format!("/proc/{pid}/status")) else {
        // SAFETY: it takes two numbers, and signal 0 only asks. `/proc` may hide the process.
        let answer = unsafe { libc::kill(pid as libc::pid_t, 0) };
        return answer == 0 || io::Error::last_os_error().raw_os_error() != Some(libc::ESRCH);
    };
    let status = String::from_utf8_lossy(&status);
    !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
}
