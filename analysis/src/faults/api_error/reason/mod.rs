//! Works out which of the specification's conditions a failed call broke.
//!
//! Each check names the error codes that the specification, or a known driver, gives for its
//! condition. A broken condition counts as the reason only if the call returned one of those, so a
//! call with two faults gets the one that the driver meant.

mod handles;
mod kernels;
mod memory;

use clscope_format::{Argument, Given, Identity, Limit, ObjectId, PassedHandle};

pub(super) use self::kernels::AcceptedGroups;
use super::failed_call::FailedCall;
use crate::base::table::{ContextIndex, DeviceIndex, KernelIndex, MemoryIndex};
use crate::trace::catalog::{Catalog, Object, Process};
use crate::trace::error_name::error_name;

/// The names of error codes without their `CL_`, and what finds a reason for one of them.
type Check = (&'static [&'static str], fn(Refused) -> Option<Reason>);

pub(super) struct Reason {
    /// A printable clause.
    pub text: String,
    /// The same for all reasons of a kind.
    pub fix: &'static str,
}

fn reason(text: String, fix: &'static str) -> Option<Reason> {
    Some(Reason { text, fix })
}

/// A failed call, with what it was given.
#[derive(Clone, Copy)]
pub(super) struct Refused<'a> {
    catalog: &'a Catalog,
    failed: &'a FailedCall,
    pub given: &'a [Given],
}

/// Takes a value from each item that has this form.
macro_rules! matching {
    ($items:expr, $form:pat $(if $guard:expr)? => $value:expr) => {
        $items.filter_map(move |item| match item {
            $form $(if $guard)? => Some($value),
            _ => None,
        })
    };
}
pub(super) use matching;

/// Finds the first of a call's facts that has this form.
macro_rules! given {
    ($call:expr, $($arm:tt)*) => {
        $crate::faults::api_error::reason::matching!($call.given.iter(), $($arm)*).next()
    };
}
pub(super) use given;

impl<'a> Refused<'a> {
    /// `None` where the trace lacks the call's parameters.
    pub fn of(catalog: &'a Catalog, failed: &'a FailedCall) -> Option<Self> {
        let given = catalog.processes[failed.process].refusal(failed.span.start_ns)?;
        Some(Self { catalog, failed, given })
    }

    pub fn reason(self, accepted: &AcceptedGroups) -> Option<Reason> {
        let checks = handles::CHECKS.iter().chain(kernels::CHECKS).chain(memory::CHECKS);
        let mut checks = checks.filter(|(errors, _)| errors.iter().any(|error| self.is(error)));
        checks.find_map(|(_, check)| check(self)).or_else(|| accepted.too_large_for_kernel(self))
    }

    fn is(self, error: &str) -> bool {
        error_name(self.failed.code).trim_start_matches("CL_") == error
    }

    fn function(self) -> &'a str {
        &self.failed.function
    }

    fn process(self) -> &'a Process {
        &self.catalog.processes[self.failed.process]
    }

    fn limit(self, wanted: Limit) -> Option<u64> {
        given!(self, &Given::Limit(limit, value) if limit == wanted => value)
    }

    pub fn arguments(self) -> Option<&'a [Argument]> {
        given!(self, Given::Arguments(arguments) => &arguments[..])
    }

    pub fn global_size(self) -> Option<[u64; 3]> {
        given!(self, &Given::WorkSizes { global, .. } => global)?
    }

    pub fn handles(self) -> impl Iterator<Item = &'a PassedHandle> {
        matching!(self.given.iter(), Given::Handle(handle) => handle)
    }

    /// The objects that it was given, and that the program held.
    fn objects(self) -> impl Iterator<Item = Object> {
        let ids = matching!(self.handles().map(|handle| handle.identity), Identity::Held(id) => id);
        ids.filter_map(move |id| self.process().object(id))
    }

    pub fn kernel(self) -> Option<KernelIndex> {
        matching!(self.objects(), Object::Kernel(kernel) => kernel).next()
    }

    pub fn memories(self) -> impl Iterator<Item = MemoryIndex> {
        matching!(self.objects(), Object::Memory(memory) => memory)
    }

    fn memory(self, id: ObjectId) -> Option<MemoryIndex> {
        self.process().lenient_ids().memory(id).ok()?
    }

    /// That of its queue.
    pub fn device(self) -> Option<DeviceIndex> {
        let mut queues = matching!(self.objects(), Object::Queue(queue) => queue);
        queues.find_map(|queue| self.catalog.queues[queue].device)
    }

    fn context(self) -> Option<ContextIndex> {
        let id = self.handles().find_map(|handle| handle.context)?;
        self.process().lenient_ids().context(id).ok()?
    }
}
