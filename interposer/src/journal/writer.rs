//! One thread's journal. A failure to write ends the recording, and never reaches the program.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::io;

use clscope_format::journal::{
    KernelArguments, LaunchCall, OpenCall, RepeatableCall, ThreadWriter,
};
use clscope_format::{
    Awaiting, Call, Completion, EventId, Evidence, Fact, Limitation, OwnWork, ThreadId,
};

use super::session::Session;
use crate::base::clock::now_ns;
use crate::base::helper_thread::with_own_descriptors;

/// The collector makes no calls for the program, so it takes no number from the program's threads.
const COLLECTOR: ThreadId = ThreadId(u32::MAX);

pub struct Journal {
    pub session: &'static Session,
    pub thread: ThreadId,
    /// `None` once the recording has stopped.
    writer: RefCell<Option<ThreadWriter>>,
    /// The innermost call that is in the driver.
    open_call: Cell<OpenCall>,
    /// The time so far for stacks and fingerprints, and for other work of ours that was clocked.
    evidence_ns: Cell<u64>,
    upkeep_ns: Cell<u64>,
}

impl Journal {
    pub fn open(session: &'static Session, thread: ThreadId) -> Self {
        let create = || session.create_writer(thread.0);
        let created = match thread {
            COLLECTOR => with_own_descriptors(create).unwrap_or_else(|error| Some(Err(error))),
            _ => create(),
        };
        let writer = created.and_then(|created| created.map_err(|error| session.stop(&error)).ok());
        let (open_call, evidence_ns, upkeep_ns) = Default::default();
        Self { session, thread, writer: RefCell::new(writer), open_call, evidence_ns, upkeep_ns }
    }

    pub fn of_collector(session: &'static Session) -> Self {
        Self::open(session, COLLECTOR)
    }

    pub fn is_collectors(&self) -> bool {
        self.thread == COLLECTOR
    }

    /// Lets `count` completions be written without opening a file where the program could see it.
    pub fn make_room_unseen(&self, count: usize) {
        self.write(|writer| match writer.has_room_for_completions(count) {
            true => Ok(()),
            false => with_own_descriptors(|| writer.make_room_for_completions(count))?,
        });
    }

    /// Notes which call the thread is in, in case it never returns. Returns the one before.
    #[inline(always)]
    pub fn replace_open_call(&self, call: OpenCall) -> OpenCall {
        let outer = self.open_call.get();
        self.set_open_call(call);
        outer
    }

    #[inline(always)]
    pub fn set_open_call(&self, call: OpenCall) {
        if let Ok(Some(writer)) = self.writer.try_borrow().as_deref() {
            writer.set_open_call(call);
        }
        self.open_call.set(call);
    }

    #[inline]
    pub fn set_awaiting(&self, awaiting: Awaiting) {
        if let Ok(Some(writer)) = self.writer.try_borrow().as_deref() {
            writer.set_awaiting(awaiting);
        }
    }

    /// Returns the id that the call's command got, if it enqueues one.
    pub fn call(&self, call: &Call) -> Option<(EventId, RepeatableCall)> {
        self.write(|writer| {
            let id = EventId::command(self.thread, writer.commands());
            writer.call(call).map(|repeatable| (id, repeatable))
        })
    }

    #[inline(always)]
    pub fn launch(&self, call: &LaunchCall, arguments: &impl KernelArguments) -> Option<EventId> {
        self.write(
            #[inline(always)]
            |writer| {
                let id = EventId::command(self.thread, writer.commands());
                writer.launch(call, arguments).map(|()| id)
            },
        )
    }

    /// The same for a repeat; `None` also where the call must be written whole.
    #[inline(always)]
    pub fn repeat(
        &self,
        repeatable: RepeatableCall,
        begin_ns: u64,
        end_ns: u64,
    ) -> Option<EventId> {
        let mut writer = self.writer.try_borrow_mut().ok()?;
        let writer = writer.as_mut()?;
        let id = EventId::command(self.thread, writer.commands());
        writer.repeat(repeatable, begin_ns, end_ns).then_some(id)
    }

    #[inline(always)]
    pub fn completion(&self, completion: &Completion) {
        self.write(
            #[inline(always)]
            |writer| writer.completion(completion),
        );
    }

    pub fn fact(&self, fact: impl Borrow<Fact>) {
        self.write(|writer| writer.fact(fact.borrow()));
    }

    /// Writes evidence that speaks of the host times from `begin_ns` to `end_ns`.
    pub fn evidence(&self, begin_ns: u64, end_ns: u64, evidence: &impl Evidence) {
        self.write(|writer| writer.evidence(begin_ns, end_ns, evidence));
    }

    /// The id that the next command will get.
    pub fn next_command(&self) -> Option<EventId> {
        self.write(|writer| Ok(EventId::command(self.thread, writer.commands())))
    }

    /// Marks the trace as incomplete, once for each `sentence`.
    pub fn loss(&self, sentence: &'static str) {
        let mut known = self.session.losses.lock();
        if !known.contains(&sentence) {
            known.push(sentence);
            self.fact(Fact::Loss(sentence.to_owned()));
        }
    }

    /// Says, once for each `sentence`, that evidence which was asked for cannot be had.
    pub fn limitation(&self, sentence: &'static str) {
        let mut known = self.session.losses.lock();
        if !known.contains(&sentence) {
            known.push(sentence);
            self.evidence(now_ns(), now_ns(), &Limitation { sentence: sentence.to_owned() });
        }
    }

    /// Notes that the time since `begin_ns` was ours, so that it is not taken for the program's.
    /// Returns its length.
    pub fn own_work_since(&self, begin_ns: u64) -> u64 {
        let end_ns = now_ns().max(begin_ns);
        self.evidence(begin_ns, end_ns, &OwnWork);
        self.evidence_ns.set(self.evidence_ns.get() + (end_ns - begin_ns));
        end_ns - begin_ns
    }

    pub fn add_upkeep(&self, ns: u64) {
        self.upkeep_ns.set(self.upkeep_ns.get() + ns);
    }

    /// The sum of [`Self::own_work_since`] and [`Self::add_upkeep`] so far.
    #[inline(always)]
    pub fn spent_ns(&self) -> u64 {
        self.evidence_ns.get() + self.upkeep_ns.get()
    }

    pub fn evidence_ns(&self) -> u64 {
        self.evidence_ns.get()
    }

    /// With the time for making files.
    pub fn upkeep_ns(&self) -> u64 {
        let on_files = self.write(|writer| Ok(writer.time_on_files())).unwrap_or_default();
        self.upkeep_ns.get() + on_files.as_nanos() as u64
    }

    /// Goes on for a new thread, now that the last has ended.
    pub fn hand_over(&mut self, thread: ThreadId) {
        self.thread = thread;
        self.write(|writer| writer.hand_over(thread));
    }

    /// Says that the thread has ended.
    pub fn finish(&self) {
        if let Some(writer) = self.writer.take() {
            writer.finish();
        }
    }

    /// A forked child must not write to the parent's segment, which it still has mapped.
    pub fn abandon(&self) {
        std::mem::forget(self.writer.take());
    }

    #[inline(always)]
    fn write<T>(&self, append: impl FnOnce(&mut ThreadWriter) -> io::Result<T>) -> Option<T> {
        let mut writer = self.writer.try_borrow_mut().ok()?;
        let written = append(writer.as_mut()?);
        let stop = |error: io::Error| {
            *writer = None;
            self.session.stop(&error);
        };
        written.map_err(stop).ok()
    }
}
