//! Asks the driver which commands of a backlog have ended, and when.

use std::collections::VecDeque;

use clscope_format::{Completion, Stamps};
use opencl_sys::*;

use super::{Covered, Pending, Sweep};
use crate::api::Function;
use crate::driver::Handle;
use crate::entry::Route;
use crate::session::now_ns;
use crate::thread::Thread;

pub struct Reader<'a> {
    pub route: &'a Route,
    pub thread: &'a Thread,
    pub sweep: Sweep,
    /// The events that the caller must release.
    pub spent: Vec<Handle>,
}

impl Reader<'_> {
    /// Records and removes the commands that have ended, looking past `lookahead` that have not.
    pub fn read(&mut self, commands: &mut VecDeque<Pending>, lookahead: usize) {
        // The usual case, in a short loop: a wait has covered the oldest commands, and all went well.
        if let Some(Covered { enqueued_by_ns, ended_by_ns: Some(ended_by_ns), .. }) =
            self.sweep.covered
        {
            while let Some(command) =
                commands.front().filter(|command| command.enqueued_ns < enqueued_by_ns)
                && let Some(stamps) =
                    command.event.non_null().and_then(|event| self.real_stamps(event))
            {
                self.record(command, CL_COMPLETE, ended_by_ns, stamps);
                commands.pop_front();
            }
        }
        if !commands.is_empty() {
            self.read_each(commands, lookahead);
        }
    }

    fn read_each(&mut self, commands: &mut VecDeque<Pending>, lookahead: usize) {
        let mut unfinished = Vec::new();
        let mut wanted = self.sweep.covered.and_then(|covered| covered.event);
        while let Some(command) = commands.front() {
            let is_covered = self.sweep.covered.is_some_and(|covered| covered.includes(command));
            let is_too_young = command.enqueued_ns > self.sweep.enqueued_by_ns;
            wanted.take_if(|wanted| *wanted == command.id);
            if !is_too_young && self.record_if_ended(command, commands) {
                commands.pop_front();
            } else if !is_too_young && (is_covered || unfinished.len() < lookahead) {
                unfinished.extend(commands.pop_front());
            } else {
                break;
            }
        }
        if let Some(at) = wanted.and_then(|id| commands.iter().position(|other| other.id == id))
            && self.record_if_ended(&commands[at], commands)
        {
            commands.remove(at);
        }
        unfinished.into_iter().rev().for_each(|command| commands.push_front(command));
    }

    fn record_if_ended(&mut self, command: &Pending, behind: &VecDeque<Pending>) -> bool {
        let covered = self.sweep.covered.filter(|covered| covered.includes(command));
        let ended_by_ns = covered.and_then(|covered| covered.ended_by_ns);
        let event = command.event.non_null();
        let outcome = match event {
            Some(event) => self.outcome(event, ended_by_ns.is_some()),
            None => {
                // A barrier without an event has ended once a command behind it has.
                let next = || behind.iter().find_map(|next| next.event.non_null());
                let has_ended = ended_by_ns.is_some()
                    || next().and_then(|next| self.final_status(next)).is_some();
                has_ended.then_some((CL_COMPLETE, Stamps::Refused))
            }
        };
        let Some((status, stamps)) = outcome else { return false };
        self.record(command, status, ended_by_ns.unwrap_or_else(now_ns), stamps);
        true
    }

    #[inline(always)]
    fn record(&mut self, command: &Pending, status: cl_int, observed_ns: u64, stamps: Stamps) {
        self.thread.completion(&Completion { event: command.id, status, observed_ns, stamps });
        if let Some(streak) = &command.streak {
            streak.observe(stamps);
        }
        let (event, events) = (command.event, &self.thread.session.objects.events);
        if event != Handle::NULL && (!command.is_shared || events.let_go(event)) {
            self.spent.push(event);
        }
    }

    fn outcome(&self, event: Handle, was_waited_for: bool) -> Option<(cl_int, Stamps)> {
        if was_waited_for && let Some(stamps) = self.real_stamps(event) {
            return Some((CL_COMPLETE, stamps));
        }
        let status = self.final_status(event)?;
        Some((status, if status == CL_COMPLETE { self.stamps(event) } else { Stamps::Refused }))
    }

    /// A command that failed has no stamps, so real ones spare us a query. Before a wait they prove
    /// nothing: some drivers hand them out early.
    #[inline(always)]
    fn real_stamps(&self, event: Handle) -> Option<Stamps> {
        let stamps = self.stamps(event);
        matches!(stamps, Stamps::Read([_, _, start, end]) if (MIN_REAL_STAMP..=end).contains(&start)).then_some(stamps)
    }

    fn final_status(&self, event: Handle) -> Option<cl_int> {
        let mut status = [CL_QUEUED];
        let query = self.route.query(Function::clGetEventInfo, event);
        query.fill(CL_EVENT_COMMAND_EXECUTION_STATUS, &mut status)?;
        (status[0] <= CL_COMPLETE).then_some(status[0])
    }

    #[inline(always)]
    fn stamps(&self, event: Handle) -> Stamps {
        let query = self.route.query(Function::clGetEventProfilingInfo, event);
        let mut stamps = [UNTOUCHED; 4];
        for (name, stamp) in STAMP_NAMES.into_iter().zip(&mut stamps) {
            if query.fill(name, std::slice::from_mut(stamp)).is_none() {
                return Stamps::Refused;
            }
        }
        if stamps.contains(&UNTOUCHED) { Stamps::Untouched } else { Stamps::Read(stamps) }
    }
}

const STAMP_NAMES: [cl_uint; 4] = [
    CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_COMMAND_SUBMIT,
    CL_PROFILING_COMMAND_START,
    CL_PROFILING_COMMAND_END,
];
/// No clock reads this, so finding it afterwards means that the driver wrote nothing.
const UNTOUCHED: u64 = 0xc15c_09e0_dead_57a3;
/// Drivers without a clock answer with 0 or other small constants.
const MIN_REAL_STAMP: u64 = 1 << 10;
