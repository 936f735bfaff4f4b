//! The thread that takes the samples. The packer may be busy for long, and a Python stack must be
//! read at once.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use super::address_space::AddressSpaces;
use super::thread::SampledThread;
use super::{Report, Reports, Target};
use crate::record::long_calls::now_ns;

/// Each takes a few descriptors, and locked memory.
const MAX_THREADS: usize = 64;
const TOO_MANY: &str = "The host's functions were sampled on only 64 threads at a time.";

pub struct Worker {
    targets: Sender<Target>,
    /// A byte says that there are targets. Closing it ends the thread.
    bell: PipeWriter,
    reports: Receiver<Reports>,
    thread: JoinHandle<()>,
}

impl Worker {
    pub fn start() -> io::Result<Self> {
        let ((targets, new_targets), (new_reports, reports)) = (channel(), channel());
        let (rung, bell) = io::pipe()?;
        let thread = std::thread::Builder::new()
            .name("sampler".into())
            .spawn(move || run(rung, &new_targets, &new_reports))?;
        Ok(Self { targets, bell, reports, thread })
    }

    pub fn follow(&mut self, targets: Vec<Target>) {
        // Sending fails only once the thread has panicked, which it has told the user.
        if !targets.is_empty()
            && targets.into_iter().all(|target| self.targets.send(target).is_ok())
        {
            let _ = self.bell.write(&[0]);
        }
    }

    pub fn reports(&self) -> Reports {
        self.reports.try_iter().flatten().collect()
    }

    pub fn finish(self) -> Reports {
        drop(self.bell);
        let _ = self.thread.join();
        self.reports.try_iter().flatten().collect()
    }
}

fn run(mut bell: PipeReader, targets: &Receiver<Target>, sender: &Sender<Reports>) {
    let (mut threads, mut spaces) = (Vec::<SampledThread>::new(), AddressSpaces::default());
    let mut is_last = false;
    while !is_last {
        let mut reports = Reports::new();
        let (is_rung, have_samples) = wait(&bell, &threads);
        is_last = is_rung && !matches!(bell.read(&mut [0; 64]), Ok(1..));
        let mut have_samples = have_samples.into_iter();
        threads.retain_mut(|thread| {
            let has_samples = have_samples.next() == Some(true) || is_last;
            thread.attend(has_samples, spaces.of(&thread.target), &mut reports)
        });
        for target in targets.try_iter() {
            // After `exec`, the same thread asks again.
            threads.retain(|thread| thread.target.request.os_id != target.request.os_id);
            if !target.request.is_wanted {
                continue;
            }
            let Some(thread) = SampledThread::open(target, &mut reports) else { continue };
            if threads.len() < MAX_THREADS {
                threads.push(thread);
            } else {
                reports.push((thread.target.traced, Report::NotSampled(TOO_MANY)));
            }
        }
        spaces.keep_those_of(threads.iter().map(|thread| &thread.target));
        if !reports.is_empty() && sender.send(reports).is_err() {
            return;
        }
    }
}

/// Sleeps until something is due. Says whether the bell has rung, and for each thread whether its
/// counter calls.
fn wait(bell: &PipeReader, threads: &[SampledThread]) -> (bool, Vec<bool>) {
    const NONE: i32 = -1;
    let counters = threads.iter().map(|thread| thread.counter_descriptor().unwrap_or(NONE));
    let descriptors = std::iter::once(bell.as_raw_fd()).chain(counters);
    let mut polled =
        Vec::from_iter(descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }));
    let due_ns = threads.iter().map(SampledThread::due_ns).min();
    let timeout_ms =
        due_ns.map_or(NONE, |due_ns| due_ns.saturating_sub(now_ns()).div_ceil(1_000_000) as i32);
    // SAFETY: the list has so many entries.
    unsafe { libc::poll(polled.as_mut_ptr(), polled.len() as _, timeout_ms) };
    (polled[0].revents != 0, polled[1..].iter().map(|counter| counter.revents != 0).collect())
}
