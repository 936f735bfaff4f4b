//! The thread that delivers event callbacks.

use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use opencl_sys::{CL_COMPLETE, CL_RUNNING, cl_int};

use super::clock::now_ns;
use super::schedule::Progress;
use super::work;
use crate::quirks::Quirk;

const LATE_NS: u64 = 150_000;

pub struct Callback {
    pub progress: Arc<Progress>,
    /// The status that it waits for.
    pub trigger: cl_int,
    pub call: Box<dyn FnOnce(cl_int) + Send>,
}

impl Callback {
    fn due_ns(&self) -> Option<u64> {
        let outcome = self.progress.outcome()?;
        let reached_ns = match self.trigger {
            CL_COMPLETE => outcome.end_ns,
            CL_RUNNING => outcome.start_ns,
            _ => outcome.submit_ns,
        };
        Some(reached_ns + if Quirk::LateCallbacks.is_on() { LATE_NS } else { 0 })
    }

    fn deliver(self) {
        let Some(outcome) = self.progress.outcome() else { return };
        work::catch_up(outcome.work);
        if outcome.status >= 0 {
            (self.call)(self.trigger);
        } else if !Quirk::NoCallbackOnFailure.is_on() {
            (self.call)(outcome.status);
        }
    }
}

struct Agenda {
    waiting: Vec<Callback>,
    /// When the callback that is running now fell due.
    running: Option<u64>,
}

impl Agenda {
    /// The time and index of the next callback.
    fn next(&self) -> Option<(u64, usize)> {
        self.waiting.iter().zip(0..).filter_map(|(each, index)| Some((each.due_ns()?, index))).min()
    }
}

static AGENDA: Mutex<Agenda> = Mutex::new(Agenda { waiting: Vec::new(), running: None });
static CHANGED: Condvar = Condvar::new();
static DELIVERER: OnceLock<ThreadId> = OnceLock::new();

/// A callback that is due already runs at once, on the caller's thread.
pub fn register(callback: Callback) {
    if callback.due_ns().is_some_and(|due_ns| due_ns <= now_ns()) {
        return callback.deliver();
    }
    DELIVERER.get_or_init(|| thread::spawn(deliver_forever).thread().id());
    AGENDA.lock().unwrap().waiting.push(callback);
    CHANGED.notify_all();
}

/// Says that more outcomes are known.
pub fn reconsider() {
    drop(AGENDA.lock());
    CHANGED.notify_all();
}

/// Holds a blocking call back until the callbacks due by `until_ns` have returned.
pub fn await_delivery(until_ns: u64) {
    let elsewhere = DELIVERER.get().is_some_and(|id| *id != thread::current().id());
    if elsewhere && !Quirk::LateCallbacks.is_on() {
        drop(CHANGED.wait_while(AGENDA.lock().unwrap(), |agenda| {
            let next = agenda.next().map(|(due_ns, _)| due_ns);
            agenda.running.into_iter().chain(next).any(|due_ns| due_ns <= until_ns)
        }));
    }
}

fn deliver_forever() {
    let mut agenda = AGENDA.lock().unwrap();
    loop {
        agenda = match (agenda.next(), now_ns()) {
            (None, _) => CHANGED.wait(agenda).unwrap(),
            (Some((due_ns, _)), now_ns) if now_ns < due_ns => {
                CHANGED.wait_timeout(agenda, Duration::from_nanos(due_ns - now_ns)).unwrap().0
            }
            (Some((due_ns, index)), _) => {
                let callback = agenda.waiting.remove(index);
                agenda.running = Some(due_ns);
                drop(agenda);
                callback.deliver();
                let mut agenda = AGENDA.lock().unwrap();
                agenda.running = None;
                CHANGED.notify_all();
                agenda
            }
        };
    }
}
