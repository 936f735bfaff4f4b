//! Gives each command its start and end as soon as those of all that it waits for are known.

use std::sync::{Arc, Condvar, Mutex, OnceLock};

use opencl_sys::*;

use super::clock::{now_ns, sleep_until};
use super::work::{self, Ticket};
use super::{callbacks, work::Work};

#[derive(Clone, Copy)]
pub struct Outcome {
    pub status: cl_int,
    pub submit_ns: u64,
    pub start_ns: u64,
    pub end_ns: u64,
    pub work: Ticket,
}

impl Outcome {
    /// Of something that takes no time.
    pub fn instant(status: cl_int, at_ns: u64, work: Work) -> Self {
        Self { status, submit_ns: at_ns, start_ns: at_ns, end_ns: at_ns, work: work::defer(work) }
    }
}

/// A command or a user event. Its outcome is usually known long before it ends.
#[derive(Default)]
pub struct Progress(OnceLock<Outcome>);

impl Progress {
    pub fn outcome(&self) -> Option<Outcome> {
        self.0.get().copied()
    }

    /// The execution status at this moment.
    pub fn status(&self) -> cl_int {
        match (self.outcome(), now_ns()) {
            (None, _) => CL_QUEUED,
            (Some(outcome), now_ns) if now_ns < outcome.start_ns => CL_SUBMITTED,
            (Some(outcome), now_ns) if now_ns < outcome.end_ns => CL_RUNNING,
            (Some(outcome), _) => {
                work::catch_up(outcome.work);
                outcome.status
            }
        }
    }

    /// Blocks until the end, and returns the final status.
    pub fn wait(&self) -> cl_int {
        drop(DECIDED.wait_while(BLOCKED.lock().unwrap(), |_| self.0.get().is_none()));
        let outcome = self.0.wait();
        work::catch_up(outcome.work);
        sleep_until(outcome.end_ns);
        callbacks::await_delivery(outcome.end_ns);
        outcome.status
    }
}

/// Is told when all that a command waits for will have ended, and whether any of its wait list
/// failed. Returns `None` if it will call [`decide`] later.
pub type Planner = Box<dyn FnOnce(u64, bool) -> Option<Outcome> + Send>;

pub struct Request {
    pub progress: Arc<Progress>,
    pub wait_list: Vec<Arc<Progress>>,
    /// What the queue puts before it.
    pub behind: Vec<Arc<Progress>>,
    pub plan: Planner,
}

/// In the order of enqueueing, so none waits for a later one.
static BLOCKED: Mutex<Vec<Request>> = Mutex::new(Vec::new());
static DECIDED: Condvar = Condvar::new();

impl Request {
    /// Gives the request back if it is still blocked.
    fn try_plan(self) -> Option<Self> {
        let mut ends = self.wait_list.iter().chain(&self.behind).map(|other| other.outcome());
        let Some(ready_ns) = ends.try_fold(0, |ready_ns, end| Some(end?.end_ns.max(ready_ns)))
        else {
            return Some(self);
        };
        let mut awaited = self.wait_list.iter().filter_map(|other| other.outcome());
        if let Some(outcome) = (self.plan)(ready_ns, awaited.any(|other| other.status < 0)) {
            self.progress.0.get_or_init(|| outcome);
        }
        None
    }
}

pub fn submit(request: Request) {
    let mut blocked = BLOCKED.lock().unwrap();
    blocked.extend(request.try_plan());
}

/// Ends a user event or a native kernel. Returns false if it had ended already.
pub fn decide(progress: &Progress, outcome: Outcome) -> bool {
    let mut blocked = BLOCKED.lock().unwrap();
    let first = progress.0.set(outcome).is_ok();
    *blocked = blocked.drain(..).filter_map(Request::try_plan).collect();
    drop(blocked);
    DECIDED.notify_all();
    callbacks::reconsider();
    first
}
