//! A host call.

use std::sync::Arc;

use crate::base::span::Span;
use crate::base::table::{
    OperationIndex, ProgramIndex, QueueIndex, SiteIndex, StackIndex, ThreadIndex, UserEventIndex,
};
use crate::trace::catalog::{Catalog, Object};

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub begin_ns: i64,
    pub end_ns: i64,
    pub site: SiteIndex,
    pub(crate) first_event: u32,
}

impl Call {
    pub fn span(&self) -> Span {
        Span::new(self.begin_ns, self.end_ns)
    }
}

/// What repeated calls have in common.
#[derive(Clone, Debug)]
pub struct Site {
    pub thread: ThreadIndex,
    pub function: Arc<str>,
    /// The OpenCL error code; 0 is success.
    pub result: i32,
    pub stack: Option<StackIndex>,
    pub role: Role,
}

impl Site {
    /// Whether it gives up a reference to an object, or frees memory.
    pub(crate) fn releases(&self) -> bool {
        let frees = ["clRelease", "clSVMFree", "clMemFree", "clMemBlockingFree"];
        self.role == Role::Plain && frees.iter().any(|name| self.function.starts_with(name))
    }

    /// Drivers put compiling off until they are asked for a program's binary, or for a kernel.
    pub(super) fn may_compile(&self) -> bool {
        const NAMES: [&str; 5] = [
            "clGetProgram",
            "clCreateProgram",
            "clCreateKernel",
            "clGetKernelWorkGroupInfo",
            "clGetKernelSubGroupInfo",
        ];
        NAMES.iter().any(|name| self.function.starts_with(name))
    }

    pub(crate) fn sets_user_event(&self) -> bool {
        matches!(self.role, Role::SetUserEvent { .. }) && self.result == 0
    }

    /// `clFinish (solver.c:52)`: for sentences.
    pub(crate) fn phrase(&self, catalog: &Catalog) -> String {
        catalog.call_phrase(&self.function, self.stack)
    }
}

/// What a call did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Enqueue(OperationIndex),
    Create(Object),
    Build(Option<ProgramIndex>),
    Flush(QueueIndex),
    Finish(QueueIndex),
    /// `clWaitForEvents`.
    Wait,
    /// A query told the program that the call's event had ended.
    SawEnd,
    SetUserEvent {
        status: i32,
    },
    /// The program's own callback. The calls that it made are nested in this one.
    Callback,
}

/// A command, a user event, or something that the recorder did not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event(u64);

impl Event {
    const USER: u64 = 1 << 63;
    pub(crate) const UNKNOWN: Self = Self(u64::MAX);

    pub(crate) fn command(id: u64) -> Self {
        Self(id)
    }

    pub(crate) fn user(event: UserEventIndex) -> Self {
        Self(Self::USER | u64::from(event.0))
    }

    pub fn command_id(self) -> Option<u64> {
        (self.0 < Self::USER).then_some(self.0)
    }

    pub fn user_event(self) -> Option<UserEventIndex> {
        u32::try_from(self.0 ^ Self::USER).ok().map(UserEventIndex)
    }
}
