//! What all enqueue calls share: wait lists, hidden moves, booking an engine, and the event.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use opencl_sys::*;

use super::buffer::Region;
use super::device::Device;
use super::event::Event;
use super::queue::Queue;
use crate::abi::{ClResult, In, Out, require, status};
use crate::handles;
use crate::model::clock::{now_ns, sleep_until};
use crate::model::residency::Places;
use crate::model::schedule::{self, Outcome, Progress, Request};
use crate::model::truth::{self, Label};
use crate::model::work::{self, Work};
use crate::quirks::Quirk;

/// No command is over sooner.
const SHORTEST_NS: u64 = 1000;
const FEW_EVENTS: usize = 4;

static HAS_FAULTED: AtomicBool = AtomicBool::new(false);

pub fn has_faulted() -> bool {
    HAS_FAULTED.load(Ordering::Relaxed)
}

/// The part of the device that a command occupies.
#[derive(Clone, Copy, PartialEq)]
pub enum Uses {
    Nothing,
    Compute,
    Upload,
    Download,
    /// A thread of the host, for as long as the work really takes.
    Host,
}

pub struct Command {
    pub kind: cl_command_type,
    /// Its kind in the log.
    pub name: &'static str,
    pub uses: Uses,
    pub duration_ns: u64,
    pub bytes: usize,
    pub blocking: bool,
    /// It fails, and so does every command and wait after it.
    pub faults: bool,
    /// How long the enqueue call goes on after the command is submitted.
    pub call_ns: u64,
    /// Must be at `place` before the start.
    pub reads: Vec<Region>,
    /// Are only at `place` afterwards.
    pub writes: Vec<Region>,
    /// The device's memory unless set.
    pub place: Option<Places>,
    pub work: Work,
}

impl Command {
    pub fn new(kind: cl_command_type, name: &'static str) -> Self {
        Self {
            kind,
            name,
            uses: Uses::Nothing,
            duration_ns: 0,
            bytes: 0,
            blocking: false,
            faults: false,
            call_ns: 0,
            reads: Vec::new(),
            writes: Vec::new(),
            place: None,
            work: Box::new(|| ()),
        }
    }

    fn run(&mut self) {
        (self.work)();
    }
}

/// The last three parameters of an enqueue call.
pub struct Events(pub u32, pub In<usize>, pub Out<usize>);

/// Runs an enqueue call, whose own checks are in `describe`.
pub fn enqueue(
    queue: usize,
    events: Events,
    describe: impl FnOnce(&Device) -> ClResult<Command>,
) -> cl_int {
    status(|| {
        let queue = handles::find::<Queue>(queue)?;
        queue.as_open_call(|| try_enqueue(queue.clone(), events, describe))
    })
}

fn try_enqueue(
    queue: Arc<Queue>,
    Events(count, wait_list, event): Events,
    describe: impl FnOnce(&Device) -> ClResult<Command>,
) -> ClResult {
    let called_ns = now_ns();
    require((count == 0) == wait_list.is_null(), CL_INVALID_EVENT_WAIT_LIST)?;
    let wait_list = handles::find_all::<Event>(wait_list.read(count as usize));
    let wait_list = wait_list.or(Err(CL_INVALID_EVENT_WAIT_LIST))?;
    let wait_list = wait_list.iter().map(|event| event.progress.clone()).collect();
    if !event.is_null() {
        require(!Quirk::EventsRefused.is_on(), CL_INVALID_OPERATION)?;
        let has_run_out = Quirk::FewEvents.is_on() && handles::count::<Event>() >= FEW_EVENTS;
        require(!has_run_out, CL_OUT_OF_RESOURCES)?;
    }
    let command = describe(&queue.device)?;
    let Command { kind, blocking, call_ns, .. } = command;
    let touched = command.reads.iter().chain(&command.writes);
    let kept_alive = touched.filter(|_| Quirk::EventsKeepBuffers.is_on()).cloned().collect();

    let submission = Submission::new(command, queue.device.clone());
    let (progress, submit_ns) = (submission.progress.clone(), submission.upload_lazily());
    let plan = Box::new(move |ready_ns, failed| submission.plan(submit_ns, ready_ns, failed));
    queue.submit(kind, Request { progress: progress.clone(), wait_list, behind: Vec::new(), plan });
    sleep_until(submit_ns + call_ns);
    let error = if has_faulted() {
        CL_OUT_OF_RESOURCES
    } else {
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
    };
    require(!blocking || progress.wait() >= 0, error)?;

    if !event.is_null() {
        event.set(handles::create(|handle| Event {
            handle,
            context: queue.context.clone(),
            is_profiled: queue.profiles(),
            queue: Some(queue),
            kind,
            queued_ns: if Quirk::LateQueued.is_on() { submit_ns } else { called_ns },
            progress,
            _kept_alive: kept_alive,
        }));
    }
    Ok(())
}

struct Submission {
    command: Command,
    device: Arc<Device>,
    place: Places,
    label: Label,
    progress: Arc<Progress>,
}

impl Submission {
    fn new(command: Command, device: Arc<Device>) -> Self {
        static ORDINAL: AtomicU64 = AtomicU64::new(0);
        let ordinal = ORDINAL.fetch_add(1, Ordering::Relaxed);
        let label =
            Label { ordinal, device: device.index, kind: command.name, bytes: command.bytes };
        let place = command.place.unwrap_or(device.place());
        Self { command, device, place, label, progress: Arc::default() }
    }

    /// Sends a kernel's data that lies on the host, inside the enqueue call. Returns when that ended.
    fn upload_lazily(&self) -> u64 {
        let begin_ns = now_ns();
        let fetch =
            |each: &Region| each.residency().fetch_from_host(&each.bytes, self.place, begin_ns);
        let needed = self.command.reads.iter().filter(|_| self.command.uses == Uses::Compute);
        let bytes = needed.map(fetch).sum();
        let end_ns = self.move_unseen("lazy_upload", bytes, begin_ns);
        sleep_until(end_ns);
        end_ns
    }

    /// Books a transfer that has no event, and returns its end.
    fn move_unseen(&self, kind: &'static str, bytes: usize, ready_ns: u64) -> u64 {
        if bytes == 0 {
            return ready_ns;
        }
        let duration_ns = self.device.transfer_ns(bytes, false);
        let start_ns = self.device.link.upload.book(now_ns(), ready_ns, duration_ns);
        truth::log(Label { kind, bytes, ..self.label }, start_ns, start_ns + duration_ns);
        start_ns + duration_ns
    }

    fn plan(self, submit_ns: u64, ready_ns: u64, failed: bool) -> Option<Outcome> {
        let ready_ns = ready_ns.max(submit_ns);
        HAS_FAULTED.fetch_or(self.command.faults, Ordering::Relaxed);
        if failed || has_faulted() {
            // The buffers are let go with the line of work, where no lock is held.
            let work = Box::new(move || _ = &self);
            let status = if failed {
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
            } else {
                CL_OUT_OF_RESOURCES
            };
            return Some(Outcome::instant(status, ready_ns, work));
        }
        let fetch = |each: &Region| each.residency().fetch(&each.bytes, self.place);
        let stale_bytes = self.command.reads.iter().map(fetch).sum();
        let (ready_ns, duration_ns) = match self.command.kind {
            CL_COMMAND_MAP_BUFFER | CL_COMMAND_MIGRATE_MEM_OBJECTS => {
                (ready_ns, self.device.transfer_ns(stale_bytes, true))
            }
            _ => (self.move_unseen("migration", stale_bytes, ready_ns), self.command.duration_ns),
        };
        let duration_ns = duration_ns.max(SHORTEST_NS);
        let ready_ns = ready_ns + self.device.settings.latency_ns;
        let start_ns = match self.command.uses {
            Uses::Nothing | Uses::Host => ready_ns,
            Uses::Compute => self.device.compute.book(submit_ns, ready_ns, duration_ns),
            Uses::Upload => self.device.link.upload.book(submit_ns, ready_ns, duration_ns),
            Uses::Download => self.device.link.download.book(submit_ns, ready_ns, duration_ns),
        };
        let end_ns = start_ns + duration_ns;
        for region in &self.command.writes {
            region.residency().write(&region.bytes, self.place, end_ns);
        }
        let Self { mut command, label, progress, .. } = self;
        let outcome = Outcome { status: CL_COMPLETE, submit_ns, start_ns, end_ns, work: 0 };
        if command.uses == Uses::Host {
            std::thread::spawn(move || run_on_host(command, label, &progress, outcome));
            return None;
        }
        truth::log(label, start_ns, end_ns);
        Some(Outcome { work: work::defer(Box::new(move || command.run())), ..outcome })
    }
}

fn run_on_host(mut command: Command, label: Label, progress: &Progress, planned: Outcome) {
    work::catch_up(work::defer(Box::new(|| ())));
    sleep_until(planned.start_ns);
    command.run();
    drop(command);
    let end_ns = now_ns().max(planned.end_ns);
    truth::log(label, planned.start_ns, end_ns);
    schedule::decide(progress, Outcome { end_ns, ..planned });
}
