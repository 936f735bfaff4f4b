//! Holds back the signals that would end `record`, so that it can forward them and finish.
//!
//! The program must get the signals that it would get untraced, each once. It starts with the mask
//! and the ignored signals that we started with. The terminal signals it directly, so only what a
//! process sent to us is passed on. Signals are blocked and waited for, so there is no handler.

use std::cell::Cell;
use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Duration;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

const FORWARDED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: c_int,
    /// `None` for the terminal, which has signalled the program too.
    pub sender: Option<u32>,
}

impl Signal {
    pub fn asks_to_end(&self) -> bool {
        [SIGHUP, SIGINT, SIGQUIT, SIGTERM].contains(&self.number)
    }
}

/// The signals stay blocked until this is dropped.
pub struct Signals {
    held: libc::sigset_t,
    mask_before: libc::sigset_t,
    child_action_before: libc::sighandler_t,
    request_to_end: Cell<Option<Signal>>,
}

impl Signals {
    pub fn hold() -> Self {
        // SAFETY: all zeros are an empty signal set and a default action; all places are locals.
        unsafe {
            let (mut held, mut mask_before) = std::mem::zeroed();
            // With SIGCHLD ignored, the kernel would discard the program's status.
            let child_action_before = libc::signal(SIGCHLD, libc::SIG_DFL);
            // With SIGXFSZ held, a write past the limit on file sizes is an ordinary error.
            for signal in FORWARDED.into_iter().chain([SIGCHLD, SIGXFSZ]) {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN {
                    libc::sigaddset(&mut held, signal);
                }
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut mask_before);
            Self { held, mask_before, child_action_before, request_to_end: Cell::new(None) }
        }
    }

    /// Lets the command start with the signals that we started with.
    pub fn restore_in(&self, command: &mut Command) {
        let (mask, child_action) = (self.mask_before, self.child_action_before);
        // SAFETY: both functions may be called between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                libc::signal(SIGCHLD, child_action);
                libc::sigprocmask(libc::SIG_SETMASK, &mask, null_mut());
                Ok(())
            });
        }
    }

    /// Sleeps until a child ends, a signal for the program comes, or the time is up.
    pub fn wait(&self, time: Duration) -> Option<Signal> {
        self.take(time).filter(|signal| FORWARDED.contains(&signal.number))
    }

    /// The first signal since [`Self::forget`] that asks us to end.
    pub fn request_to_end(&self) -> Option<Signal> {
        if self.request_to_end.get().is_none() {
            let mut pending = std::iter::from_fn(|| self.take(Duration::ZERO));
            self.request_to_end.set(pending.find(Signal::asks_to_end));
        }
        self.request_to_end.get()
    }

    /// Discards the signals that have come.
    pub fn forget(&self) {
        while self.take(Duration::ZERO).is_some() {}
        self.request_to_end.set(None);
    }

    fn take(&self, time: Duration) -> Option<Signal> {
        let time =
            libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
        // SAFETY: all zeros are a `siginfo_t`, and the pointers are to locals and a field.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let number = libc::sigtimedwait(&self.held, &mut info, &time);
            // A hang-up goes to the leader of the session alone.
            let is_ours_alone = number == SIGHUP && libc::getsid(0) == libc::getpid();
            let sender =
                (info.si_code != libc::SI_KERNEL || is_ours_alone).then(|| info.si_pid() as u32);
            (number > 0).then_some(Signal { number, sender })
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.forget();
        // SAFETY: the pointer is to a field.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask_before, null_mut()) };
    }
}
