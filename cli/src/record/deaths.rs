//! The signals that end recording processes which the program itself started.
//!
//! Only a process's parent is told how it ended. From Linux 6.15 on, a pidfd that was opened while it
//! lived tells that too. A thread opens one as soon as a process makes its first file in the journal,
//! since it may be gone by the packer's next look.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use clscope_format::journal::{Folder, SegmentName};
use rustix::fs::inotify;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// So many processes are watched at a time, which leaves the packer enough file descriptors.
const MAX_WATCHED: usize = 256;

#[derive(Default)]
struct Watched {
    /// By pid.
    living: BTreeMap<u32, OwnedFd>,
    signals: BTreeMap<u32, i32>,
}

#[derive(Default)]
pub struct Deaths(Arc<Mutex<Watched>>);

impl Deaths {
    /// Starts to watch the processes that will record into `folder`.
    pub fn watch(folder: &Folder) -> io::Result<Self> {
        let changes = inotify::init(inotify::CreateFlags::CLOEXEC)?;
        let new_files = inotify::WatchFlags::CREATE | inotify::WatchFlags::MOVED_TO;
        inotify::add_watch(&changes, folder.path(), new_files)?;
        let deaths = Self::default();
        let watched = Arc::clone(&deaths.0);
        thread::Builder::new().name("deaths".into()).spawn(move || {
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut changes = inotify::Reader::new(changes, &mut buffer);
            let mut seen = BTreeSet::new();
            while let Ok(change) = changes.next()
                && !change.events().contains(inotify::ReadFlags::IGNORED)
            {
                let name = change.file_name().and_then(|name| name.to_str().ok());
                if let Some(name) = name.and_then(SegmentName::parse)
                    && seen.insert((name.started_wall_ns, name.pid))
                {
                    watched.lock().unwrap_or_else(PoisonError::into_inner).add(name.pid);
                }
            }
        })?;
        Ok(deaths)
    }

    /// By pid, the signal of each process that one has ended.
    pub fn signals(&self) -> BTreeMap<u32, i32> {
        let mut watched = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        watched.collect_ended();
        mem::take(&mut watched.signals)
    }
}

impl Watched {
    fn add(&mut self, pid: u32) {
        let process = i32::try_from(pid).ok().and_then(Pid::from_raw);
        let pidfd = process.and_then(|process| pidfd_open(process, PidfdFlags::empty()).ok());
        self.collect_ended();
        if self.living.len() < MAX_WATCHED {
            self.living.extend(pidfd.map(|pidfd| (pid, pidfd)));
        }
    }

    fn collect_ended(&mut self) {
        self.living.retain(|&pid, pidfd| {
            let status = exit_status(pidfd);
            self.signals.extend(status.and_then(|status| Some((pid, status.signal()?))));
            status.is_none()
        });
    }
}

/// `None` until the process's parent has collected it, and before Linux 6.15.
fn exit_status(pidfd: &OwnedFd) -> Option<ExitStatus> {
    let exit_flag = u64::from(libc::PIDFD_INFO_EXIT);
    // SAFETY: the structure is all integers.
    let mut info: libc::pidfd_info = unsafe { mem::zeroed() };
    info.mask = exit_flag;
    // SAFETY: the request's number holds the size of `info`, and the kernel writes no more than that.
    let result = unsafe { libc::ioctl(pidfd.as_raw_fd(), libc::PIDFD_GET_INFO, &raw mut info) };
    (result == 0 && info.mask & exit_flag != 0).then(|| ExitStatus::from_raw(info.exit_code))
}
