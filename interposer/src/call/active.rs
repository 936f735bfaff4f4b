//! One call, from its arrival at a hook to its record in the journal.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};

use clscope_format::journal::{OpenCall, RepeatableCall};
use clscope_format::{
    Call, CreatedAt, Detail, EventId, Evidence, Fact, Hole, ObjectId, StackId, codec,
};
use opencl_sys::{CL_SUCCESS, cl_int, cl_uint};

use super::pacing::Pace;
use super::thread::Thread;
use crate::base::guard::guarded;
use crate::base::lock::assert_none_held;
use crate::driver::scope::{Arrival, InCallback, OuterScope, Scope};
use crate::driver::{Function, Handle, HasInfo, Live, Query, Route, array};
use crate::journal::{Key, Session};
use crate::objects::Objects;
use crate::timing::budget::KindIndex;
use crate::timing::{Event, Events};

pub struct ActiveCall {
    pub thread: &'static Thread,
    pub route: &'static Route,
    pub objects: &'static Objects,
    pub(super) pace: Pace,
    /// It enqueues the first command of its kind, which gets a stack in any stretch.
    pub(super) is_first_of_kind: Cell<bool>,
    /// That of its command, under a budget.
    pub kind: Cell<Option<KindIndex>>,
    /// `--host` has seen it begin, and must see it end.
    pub(super) is_watched: bool,
    /// As it was recorded.
    pub status: Cell<cl_int>,
    arrival: Arrival,
    begin_ns: Cell<u64>,
    end_ns: Cell<u64>,
    _outer: OuterScope,
}

impl ActiveCall {
    #[inline(always)]
    pub fn begin(arrival: Arrival) -> Self {
        let _outer = Scope::Recorder.enter();
        let (thread, route) = (Thread::current(), arrival.route);
        let pace = Pace::now(thread);
        let is_watched = thread.watch_host(pace.is_recorded()).is_some();
        Self {
            thread,
            route,
            objects: &thread.process.objects,
            pace,
            is_first_of_kind: Cell::new(false),
            kind: Cell::new(None),
            is_watched,
            status: Cell::new(CL_SUCCESS),
            arrival,
            begin_ns: Cell::new(0),
            end_ns: Cell::new(0),
            _outer,
        }
    }

    #[inline(always)]
    pub fn function(&self) -> Function {
        self.arrival.function
    }

    pub fn session(&self) -> &'static Session {
        self.thread.journal.session
    }

    pub fn events(&self) -> &'static Events {
        self.thread.process.events
    }

    /// Looks at an event that the program holds, or whose callback is running.
    #[inline(always)]
    pub fn event<T>(&self, handle: Handle, mut look: impl FnMut(&Event) -> T) -> Option<T> {
        self.events().inspect(handle, &mut look).or_else(|| {
            let calling_back = RefCell::borrow(&self.thread.calling_back);
            calling_back.as_ref().filter(|(own, _)| *own == handle).map(|(_, event)| look(event))
        })
    }

    pub fn fact(&self, fact: impl Borrow<Fact>) {
        if !self.session().has_closed() {
            self.thread.journal.fact(fact);
        }
    }

    pub fn evidence(&self, evidence: &impl Evidence) {
        if self.is_recorded() {
            self.thread.journal.evidence(self.begin_ns(), self.end_ns(), evidence);
        }
    }

    /// For evidence about an object, which like a fact is needed also before the recorded part.
    pub fn describe_by(&self, evidence: &impl Evidence) {
        if !self.session().has_closed() {
            self.thread.journal.evidence(self.begin_ns(), self.end_ns(), evidence);
        }
    }

    /// For answers that the trace cannot do without.
    pub fn ask<'a, K: HasInfo>(&self, object: Live<'a, K>) -> Query<'a, K> {
        if InCallback::now() {
            self.thread.journal.loss(
                "an object was first seen inside a callback, where the driver cannot be asked about \
                 it, so its size or owner is missing",
            );
        }
        self.route.query(object)
    }

    pub fn begin_ns(&self) -> u64 {
        self.begin_ns.get()
    }

    pub fn end_ns(&self) -> u64 {
        self.end_ns.get()
    }

    /// Times the call into the driver. A second attempt counts as part of the first.
    #[inline(always)]
    pub fn forward<T>(&self, real: impl FnOnce() -> T) -> T {
        if self.thread.polls.streak() != 0 {
            self.thread.polls.end(&self.thread.journal);
        }
        let now_ns = || self.thread.clock.now_ns();
        if self.begin_ns() == 0 {
            self.begin_ns.set(now_ns());
        }
        let begin_ns = if self.is_recorded() { self.begin_ns() } else { 0 };
        let open_call = OpenCall { function: self.function() as u64, begin_ns };
        let outer_call = self.thread.journal.replace_open_call(open_call);
        assert_none_held();
        Scope::Driver(self.arrival).set();
        let result = real();
        self.end_ns.set(now_ns());
        Scope::Recorder.set();
        self.thread.journal.set_open_call(outer_call);
        result
    }

    /// Forwards a call that will probably need no record. If it does, [`Self::clock`] comes next.
    #[inline(always)]
    pub fn forward_unclocked<T>(&self, real: impl FnOnce() -> T) -> T {
        assert_none_held();
        Scope::Driver(self.arrival).set();
        let result = self.thread.in_driver(self.pace.is_drawn, real);
        Scope::Recorder.set();
        result
    }

    pub fn clock(&self) {
        self.begin_ns.set(self.thread.clock.now_ns());
        self.end_ns.set(self.begin_ns());
    }

    /// Forwards a call that reports its status through `status_out`, and learns that status even
    /// where the program does not ask for it.
    ///
    /// # Safety
    /// `status_out` is null or valid.
    pub unsafe fn forward_with_status<T>(
        &self,
        status_out: *mut cl_int,
        real: impl FnOnce(*mut cl_int) -> T,
    ) -> (T, cl_int) {
        // SAFETY: by this function's contract.
        self.forward(|| unsafe { with_status(status_out, real) })
    }

    /// Forwards a call that fills `list`, and returns the handles that it put there.
    ///
    /// # Safety
    /// `list` is null or has room for `capacity` handles, and `count_out` is null or valid.
    pub unsafe fn forward_for_list<'a>(
        &self,
        (capacity, list): (cl_uint, *mut Handle),
        count_out: *mut cl_uint,
        real: impl FnOnce(*mut cl_uint) -> cl_int,
    ) -> (cl_int, &'a [Handle]) {
        let mut own_count = 0;
        // With neither a list nor a count the call fails, and so it must here.
        let count = if count_out.is_null() && !list.is_null() { &mut own_count } else { count_out };
        let status = self.forward(|| real(count));
        let filled = status == CL_SUCCESS && !list.is_null();
        // SAFETY: by this function's contract; the driver has written the count and the handles.
        (status, if filled { unsafe { array(list, capacity.min(*count)) } } else { &[] })
    }

    /// Forwards and records a call that makes one object. `describe` runs if it made one.
    ///
    /// # Safety
    /// `status_out` is null or valid.
    pub unsafe fn create(
        &self,
        status_out: *mut cl_int,
        real: impl FnOnce(*mut cl_int) -> Handle,
        describe: impl FnOnce(Handle) -> ObjectId,
    ) -> Handle {
        // SAFETY: by this function's contract.
        let (handle, status) = unsafe { self.forward_with_status(status_out, real) };
        self.record_if_ok(status, || handle.non_null().map(describe).map(Detail::Create));
        handle
    }

    /// Forwards and records a call that orders no work.
    #[inline(always)]
    pub fn plain(&self, real: impl FnOnce() -> cl_int) -> cl_int {
        let status = self.forward(real);
        self.record_plain(status);
        status
    }

    #[inline(never)]
    pub fn record_plain(&self, status: cl_int) {
        self.record(status, &Detail::Plain, &[]);
    }

    /// [`Self::record`], for the calls that are not worth a copy of its code.
    #[inline(never)]
    pub fn record_any(
        &self,
        status: cl_int,
        detail: &Detail,
        events: &[EventId],
    ) -> Option<EventId> {
        self.record(status, detail, events)
    }

    /// Records the call, with what `describe` returns if it succeeded.
    #[inline(always)]
    pub fn record_if_ok(
        &self,
        status: cl_int,
        describe: impl FnOnce() -> Option<Detail>,
    ) -> cl_int {
        let spent_ns = self.thread.journal.spent_ns();
        let detail = if status == CL_SUCCESS { guarded(describe).flatten() } else { None };
        let Some(detail) = detail else {
            self.record_plain(status);
            return status;
        };
        self.record_any(status, &detail, &[]);
        // To describe a new object may take too long for a draw to count it.
        if self.thread.is_paced && matches!(detail, Detail::Create(_) | Detail::Build(_)) {
            self.thread.count_upkeep(self.end_ns(), spent_ns);
        }
        status
    }

    #[inline(always)]
    pub fn record(&self, status: cl_int, detail: &Detail, events: &[EventId]) -> Option<EventId> {
        let waits = matches!(detail, Detail::Finish(_) | Detail::Wait | Detail::Build(_));
        if matches!(detail, Detail::Finish(_) | Detail::Wait | Detail::SawEnd) {
            self.thread.meter.note_wait();
        }
        self.status.set(status);
        self.note_wait(status, detail, events);
        let stack = match *detail {
            Detail::Create(object) => self.stack_of_creation(object),
            _ if waits || status != CL_SUCCESS || matches!(detail, Detail::Enqueue(_)) => {
                self.stack()
            }
            _ => StackId::default(),
        };
        if !self.is_recorded() {
            return None;
        }
        let key = Key::of_call(self.function() as u16, status, stack, detail);
        let key = key.filter(|_| events.is_empty());
        let Thread { journal, repeats, .. } = self.thread;
        if let Some(known) = key.as_ref().and_then(|key| repeats.find(key))
            && let Some(id) = journal.repeat(known, self.begin_ns(), self.end_ns())
        {
            return Some(id);
        }
        let (id, repeatable) = self.write_whole(status, stack, detail, events)?;
        key.inspect(|key| repeats.remember(key, repeatable));
        Some(id)
    }

    fn write_whole(
        &self,
        status: cl_int,
        stack: StackId,
        detail: &Detail,
        events: &[EventId],
    ) -> Option<(EventId, RepeatableCall)> {
        let mut bytes = self.thread.spare_bytes.take();
        bytes.clear();
        codec::encode_into(detail, &mut bytes);
        let written = self.write_encoded(status, stack, (&bytes, &[]), events);
        self.thread.spare_bytes.set(bytes);
        written
    }

    pub fn write_encoded(
        &self,
        result: cl_int,
        stack: StackId,
        (detail, arguments): (&[u8], &[u8]),
        events: &[EventId],
    ) -> Option<(EventId, RepeatableCall)> {
        let (function, begin_ns, end_ns) = (self.function() as u16, self.begin_ns(), self.end_ns());
        let call = Call { function, result, stack, begin_ns, end_ns, detail, arguments, events };
        let write = || {
            self.note_unknown_events(events);
            self.thread.journal.call(&call)
        };
        guarded(write).flatten()
    }

    #[inline(always)]
    pub fn note_unknown_events(&self, events: &[EventId]) {
        if events.contains(&EventId::UNKNOWN) {
            self.evidence(&Hole);
        }
    }

    /// Where the program called from, with `--stacks`.
    #[inline(always)]
    pub fn stack(&self) -> StackId {
        let capture = || {
            let (journal, begin_ns) = (&self.thread.journal, self.thread.clock.now_ns());
            let stack = self.thread.stacks.try_borrow_mut().ok()?.capture(journal);
            let taken_ns = journal.own_work_since(begin_ns);
            let charge_ns = self.thread.first_objects.note_stack(stack, taken_ns);
            self.thread.pacer.inspect(|pacer| pacer.charge_deep(charge_ns));
            Some(stack)
        };
        let takes_one = self.session().stacks && (self.is_deep() || self.is_first_of_kind.get());
        takes_one.then(|| guarded(capture)).flatten().flatten().unwrap_or_default()
    }

    fn stack_of_creation(&self, object: ObjectId) -> StackId {
        if !self.session().stacks {
            return StackId::default();
        }
        self.is_first_of_kind.set(self.thread.first_objects.get_stacks());
        let stack = self.stack();
        if stack != StackId::default() {
            self.describe_by(&CreatedAt { object, stack });
        }
        stack
    }
}

/// Calls `real` with a place for its status, and passes that on only if the driver wrote one.
///
/// # Safety
/// `status_out` is null or valid.
pub unsafe fn with_status<T>(
    status_out: *mut cl_int,
    real: impl FnOnce(*mut cl_int) -> T,
) -> (T, cl_int) {
    const UNTOUCHED: cl_int = cl_int::MAX;
    let mut status = UNTOUCHED;
    let value = real(&mut status);
    if status == UNTOUCHED {
        return (value, CL_SUCCESS);
    }
    if !status_out.is_null() {
        // SAFETY: by this function's contract.
        unsafe { *status_out = status };
    }
    (value, status)
}
