//! Works out which of the specification's conditions a failed call broke.
//!
//! Each check names the error codes that the specification, or a known driver, gives for its
//! condition. A broken condition counts as the reason only if the call returned one of those, so a
//! call with two faults gets the one that the driver meant.

use clscope_format::{Given, Identity, Limit, ObjectId};

use super::{handles, kernels, memory};
use crate::base::table::*;
use crate::trace::catalog::{Catalog, Object, Process};
use crate::trace::error_name::error_name;

#[derive(Clone, Debug)]
pub(super) struct Reason {
    /// A printable clause.
    pub text: String,
    /// The same for all reasons of a kind.
    pub fix: &'static str,
}

/// A failed call, with what it was given.
#[derive(Clone, Copy)]
pub(super) struct Refused<'a> {
    pub catalog: &'a Catalog,
    pub process_index: ProcessIndex,
    pub function: &'a str,
    pub code: i32,
    pub begin_ns: i64,
    pub given: &'a [Given],
}

/// Finds the first of a call's facts that has this form.
macro_rules! given {
    ($call:expr, $form:pat => $value:expr) => {
        $call.given.iter().find_map(|given| match given {
            $form => Some($value),
            _ => None,
        })
    };
}
pub(super) use given;

pub(super) fn reason(text: String, fix: &'static str) -> Option<Reason> {
    Some(Reason { text, fix })
}

impl<'a> Refused<'a> {
    pub fn reason(self) -> Option<Reason> {
        let checks = handles::CHECKS.iter().chain(kernels::CHECKS).chain(memory::CHECKS);
        let name = error_name(self.code).strip_prefix("CL_")?;
        checks
            .filter(|(names, _)| names.split(' ').any(|own| own == name))
            .find_map(|(_, check)| check(self))
    }

    pub fn is(self, error: &str) -> bool {
        error_name(self.code).strip_prefix("CL_") == Some(error)
    }

    pub fn process(self) -> &'a Process {
        &self.catalog.processes[self.process_index]
    }

    pub fn limit(self, wanted: Limit) -> Option<u64> {
        self.given.iter().find_map(|given| match *given {
            Given::Limit(limit, value) if limit == wanted => Some(value),
            _ => None,
        })
    }

    /// The objects that it was given, and that the program held.
    pub fn objects(self) -> impl Iterator<Item = Object> {
        self.given.iter().filter_map(move |given| match given {
            Given::Handle(passed) => match passed.identity {
                Identity::Held(id) => self.process().object(id),
                _ => None,
            },
            _ => None,
        })
    }

    pub fn kernel(self) -> Option<KernelIndex> {
        self.objects()
            .find_map(|own| if let Object::Kernel(index) = own { Some(index) } else { None })
    }

    pub fn memory(self, id: ObjectId) -> Option<MemoryIndex> {
        self.process().lenient_ids().memory(id).ok()?
    }

    /// That of its queue.
    pub fn device(self) -> Option<DeviceIndex> {
        self.objects().find_map(|own| match own {
            Object::Queue(queue) => self.catalog.queues[queue].device,
            _ => None,
        })
    }

    pub fn context(self) -> Option<ContextIndex> {
        let mut contexts = self.given.iter().filter_map(|given| match given {
            Given::Handle(passed) => passed.context,
            _ => None,
        });
        self.process().lenient_ids().context(contexts.next()?).ok()?
    }
}

/// The names of error codes without their `CL_`, and what finds a reason for one of them.
pub(super) type Check = (&'static str, fn(Refused) -> Option<Reason>);
