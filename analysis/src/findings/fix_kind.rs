//! The kinds of fix, by the names that scripts use.

use serde::{Serialize, Serializer};

macro_rules! fix_kinds {
    ($($kind:ident = $key:literal,)*) => {
        /// What to change. `docs/findings.md` says when each is offered, and when it is safe.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum FixKind {
            $($kind,)*
        }

        impl FixKind {
            pub const ALL: &[Self] = &[$(Self::$kind,)*];

            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$kind => $key,)*
                }
            }
        }
    };
}

fix_kinds! {
    ArrayPerQueue = "array-per-queue",
    BalanceWork = "balance-work",
    BatchTransfers = "batch-transfers",
    BufferPerTask = "buffer-per-task",
    BuildOptions = "build-options",
    ChangeScheduler = "change-scheduler",
    CopyOnDevice = "copy-on-device",
    CopyPerDevice = "copy-per-device",
    Device = "device",
    DropEvent = "drop-event",
    DropLock = "drop-lock",
    DropWaits = "drop-waits",
    EnqueueBeforeWaiting = "enqueue-before-waiting",
    FillBuffer = "fill-buffer",
    FreeQueue = "free-queue",
    GroupSize = "group-size",
    InOrderQueue = "in-order-queue",
    KeepAlive = "keep-alive",
    KeepObjects = "keep-objects",
    KeepOnOneDevice = "keep-on-one-device",
    LoopInKernel = "loop-in-kernel",
    MapBuffers = "map-buffers",
    MapForReading = "map-for-reading",
    MapToOverwrite = "map-to-overwrite",
    MarkReadOnly = "mark-read-only",
    MergeLaunches = "merge-launches",
    MergeTransfers = "merge-transfers",
    MoreWorkItems = "more-work-items",
    NonBlockingWrite = "non-blocking-write",
    OrderByEvents = "order-by-events",
    OverlapTransfers = "overlap-transfers",
    PassAsArgument = "pass-as-argument",
    PassConstants = "pass-constants",
    PinMemory = "pin-memory",
    PipelineDevices = "pipeline-devices",
    PoolBuffers = "pool-buffers",
    ReadLessOften = "read-less-often",
    RectangularTransfer = "rectangular-transfer",
    RestoreOnDevice = "restore-on-device",
    SkipUploads = "skip-uploads",
    SplitRange = "split-range",
    UpdateInKernel = "update-in-kernel",
    UploadEarly = "upload-early",
    UseIdleDevice = "use-idle-device",
    WaitForEvent = "wait-for-event",
    WorkBeforeWaiting = "work-before-waiting",
}

impl Serialize for FixKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}

/// Whether a fix keeps the program's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    /// The trace shows that it does, whatever the input.
    Safe,
    /// It does only if the finding's condition holds.
    Conditional,
}

impl Safety {
    pub fn key(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::Conditional => "conditional",
        }
    }
}

/// Names one fix of a trace, in whichever span of it the fix is proposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FixId(pub u64);
