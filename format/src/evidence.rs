//! Evidence: the records through which the format grows.
//!
//! Calls and facts are encoded by position, so a released reader cannot step over a field or a
//! variant that it does not know. A record of evidence carries a tag, a length and a time span
//! instead. The journal, the packer and the file pass it on unread, and a reader decodes only the
//! kinds that it asks for. A new kind therefore needs no new format version: it is one type, and
//! one line in the list below.
//!
//! The fields of a kind are still encoded by position. Once a kind is released, neither its type
//! nor its tag changes, and whatever else is to be said becomes another kind.

mod budget;
mod conduct;
mod contents;
mod coverage;
mod host;
mod machine;
mod names;
mod origin;
mod refusal;
mod requests;
mod roles;

pub use budget::{FoldedCalls, KeptRange, Overhead, Polls, RecordedPart, Spending, Stretch};
pub use conduct::{
    Awaiting, ChangedSource, Destroyed, DiedOf, EventBalance, GroupDependence, LastSeen,
    OverwrittenArgument, ParameterUse, ParameterUses, SideEffects,
};
pub use contents::{Fingerprint, Fingerprinted, MappedBothWays, SampledFingerprint};
pub use coverage::{BuildInputs, Hole, HostRows, UnitClusters, UnseenFunction};
pub use host::{HostSample, Limitation, OwnWork, Slept, ThreadWatched};
pub use machine::{JobRank, MachineGpu};
pub use names::{Annotation, AnnotationKind, CreatedAt, FirstBinding, KernelResources};
pub use origin::{Exported, KeptArguments, LeadIn};
pub use refusal::{Given, HandleKind, Identity, Limit, PassedHandle, Refusal};
pub use requests::{NewKernel, PythonInterpreter, PythonThread, SamplingRequest};
pub use roles::{DeclaredRoles, Role};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ThreadId;

/// Gives each type its tag. The compiler refuses a tag that is given twice.
macro_rules! kinds {
    ($($kind:ident = $tag:literal,)*) => {
        #[allow(dead_code)]
        enum DistinctTags { $($kind = $tag,)* }

        $(impl Evidence for $kind {
            const TAG: u16 = $tag;
        })*
    };
}

// One `Type = TAG,` for each kind. Tags count up from 1, and those from 0xff00 are left to tests.
kinds! {
    UnseenFunction = 1,
    Hole = 2,
    HostRows = 3,
    BuildInputs = 4,
    UnitClusters = 5,
    Stretch = 6,
    Spending = 7,
    RecordedPart = 8,
    Polls = 9,
    JobRank = 10,
    FoldedCalls = 11,
    ThreadWatched = 16,
    Slept = 17,
    HostSample = 18,
    OwnWork = 19,
    Limitation = 20,
    Fingerprint = 21,
    Annotation = 22,
    FirstBinding = 23,
    CreatedAt = 24,
    KernelResources = 25,
    GroupDependence = 26,
    SideEffects = 27,
    Exported = 45,
    KeptArguments = 46,
    LeadIn = 47,
    MachineGpu = 48,
    KeptRange = 49,
    SamplingRequest = 50,
    NewKernel = 51,
    DeclaredRoles = 52,
    Refusal = 32,
    Awaiting = 33,
    LastSeen = 34,
    ParameterUses = 35,
    OverwrittenArgument = 36,
    ChangedSource = 37,
    EventBalance = 38,
    Destroyed = 39,
    MappedBothWays = 57,
    DiedOf = 58,
    Overhead = 40,
    SampledFingerprint = 41,
}

/// A kind of evidence.
pub trait Evidence: Serialize + DeserializeOwned {
    const TAG: u16;
}

/// A record of any kind, as the journal hands it to the writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncodedEvidence<'a> {
    pub tag: u16,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub bytes: &'a [u8],
}

/// A record as it is read from a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvidenceRecord<E> {
    /// The thread that wrote it.
    pub thread: ThreadId,
    /// The host times that it speaks of. They are equal for an instant.
    pub begin_ns: u64,
    pub end_ns: u64,
    pub evidence: E,
}
