//! A fix is a value. The replay ranks it, the report words it, and the viewer draws it.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::cause::Cause;
use crate::base::marks::Marks;
use crate::base::table::{KernelIndex, MemoryIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::{FixId, FixKind};
use crate::model::uploads::Proof;

/// What a detector proposes for one stretch of a run.
pub(crate) struct Fix {
    /// What to change.
    pub kind: FixKind,
    /// What the trace shows.
    pub cause: Cause,
    /// The commands that it is about.
    pub commands: Marks,
    /// The parts of its precondition that the trace does not show. Empty where the fix is safe.
    pub conditions: BTreeSet<Condition>,
    pub certainty: Certainty,
    pub standing: Standing,
}

/// How a fix's saving turns into a severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Standing {
    /// A warning if it saves enough; else a note, or nothing.
    BySaving,
    /// The same, but its cause is worth a note even where the fix saves nothing.
    AtLeastNote,
    /// Any program pays this once. It is a note, unless it is much of a run with no loop.
    OneTime,
    /// The cause is likely harmless or unavoidable. It is a note, and is ranked after the rest.
    Doubtful,
    /// A recording with more evidence, or other input, would decide it. It is a note, and is weighed by itself.
    Unproven,
}

/// What must hold for a fix to keep the program's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Condition {
    ValueOnlyDecidesStop,
    ValueOnlyFeedsKernel,
    /// Events or one in-order queue take over the order that the waits make between commands.
    OrderKeptByEvents,
    /// The host does not use the memory of transfers or kernels that the waits protect.
    HostMemoryLeftAlone,
    /// The program reads no event's times straight after these waits.
    TimesReadLater,
    /// What kernels print may come after what the host prints later.
    PrintedOrderDoesNotMatter,
    /// No other thread relies on these waits.
    OtherThreadsDoNotRelyOnWaits,
    /// No command on the queue waits for a user event that is set after a later one has ended.
    UserEventsSetInOrder,
    /// The host does not change the source of a non-blocking write until that has ended.
    SourceLeftAlone,
    /// No piece of the data depends on an earlier transfer or kernel.
    PiecesIndependent,
    /// The host does not change the data between the transfers, on any input.
    HostLeavesDataUnchanged,
    /// The host can work in the buffer's own memory, and leaves it alone while kernels use it.
    HostCanWorkInBuffer,
    StepsIndependent,
    /// Each device's kernels keep to their own part of the buffer.
    DevicesKeepToParts,
    /// One application of the kernel is meant, and a part needs no other work-items.
    KernelAppliedOnce,
    /// The host does not need the results that it waits for before it enqueues the next work.
    ResultsNotNeededBetween,
    HostWorkIndependent,
    /// The kernels or threads share nothing that the trace cannot see.
    NothingElseShared,
    SleepSetsNoPace,
    /// No launch reads what an earlier one wrote; to this buffer, where that is in doubt.
    LaunchesIndependent(Option<MemoryIndex>),
    /// The launches no longer share the memory that other commands use between them.
    EachLaunchGetsItsPart,
    /// The loop in the kernel ends wherever another command uses its buffers between two launches.
    LoopEndsForOtherCommands,
    /// Each work-item reads only what it wrote itself.
    ItemsReadOnlyTheirOwn(Option<MemoryIndex>),
    /// The kernel's result does not depend on its work-group, which the trace does not show.
    GroupDoesNotMatter(KernelIndex),
    /// The work can be cut finer, or moved between devices.
    WorkDivides,
    /// Each pooled buffer is used on one in-order queue, or only after its commands have ended.
    BuffersReusedInOrder,
    /// The kernel does not count on a new buffer holding zeros.
    NewBuffersNeedNoZeros(KernelIndex),
    GlobalVariablesNeedNoReset,
    SourcesDifferInConstants,
    /// The kernels need nothing that the GPU lacks, and their results may round differently.
    KernelsSuitGpu,
    /// The option is not there for a kernel that fails when optimised, and results may round differently.
    OptimiserIsNotAvoided,
    /// The host writes every byte that it maps, and reads none before that.
    HostOverwritesMapping,
    /// The host makes each upload from what it read, and from data that can stay on the device.
    UploadFollowsFromDownload,
    /// No item needs what a later stage made of an earlier one.
    ItemsIndependent,
    /// The two sides no longer send or fetch through one host array.
    EachSideGetsItsArray,
    /// Nothing else that the destructor does is needed sooner.
    DestructorCanWait,
    /// No task reads or writes what another writes.
    TasksKeepToParts,
    /// The program does not take one task's end for that of all before it.
    EachTaskIsAwaited,
    /// No kernel writes the buffer, in any part of the program.
    NoKernelWrites,
    /// The result does not depend on which device runs a task.
    AnyDeviceWillDo,
    /// Nothing in the calls that the trace lacks relies on these waits.
    UnseenCallsDoNotRelyOnWaits,
    /// The steps of a long run that were not modelled are like those that were.
    OtherStepsAlike,
}

impl Fix {
    /// A likely, safe fix whose saving decides its severity.
    pub fn new(kind: FixKind, cause: Cause, commands: Marks) -> Self {
        Self {
            kind,
            cause,
            commands,
            conditions: BTreeSet::new(),
            certainty: Certainty::Likely,
            standing: Standing::BySaving,
        }
    }

    pub fn only_if(mut self, condition: Condition) -> Self {
        self.conditions.insert(condition);
        self
    }

    /// Whether only a recording with fingerprints can prove or clear it.
    pub fn needs_fingerprints(&self) -> bool {
        match &self.cause {
            Cause::NeedlessUploads(facts) => facts.proof == Proof::Addresses,
            Cause::Relays(facts) => facts.checked == 0,
            _ => false,
        }
    }

    pub fn id(&self) -> FixId {
        let tier = self.standing.max(Standing::OneTime);
        let cause = std::mem::discriminant(&self.cause);
        FixId(FxBuildHasher.hash_one((self.kind, cause, self.cause.subject(), tier)))
    }
}
