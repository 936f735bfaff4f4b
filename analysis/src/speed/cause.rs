//! What a detector saw: the facts from which a fix's cuts and its words are made.
//!
//! Indexes are those of the stretch in which the fix was proposed.

use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, KernelIndex};
use crate::findings::finding::Rule;
use crate::model::hardware::Rate;
use crate::model::kernel::Occupancy;
use crate::model::repeats::SetUp;
use crate::model::residency::InferredTransfer;
use crate::model::uploads::{Proof, Waste};
use crate::trace::run::Run;

pub(crate) enum Cause {
    HiddenMoves(Vec<InferredTransfer>),
    NeedlessUploads(NeedlessUploads),
    /// The transfers that are left when each row of them has become one.
    SmallTransfers {
        kept: Vec<CommandIndex>,
    },
    CopiesInSharedMemory,
    /// The least sure of the rates that pinned memory would reach.
    PageableMemory(Rate),
    ExposedTransfers(ExposedTransfers),
    FrequentWaits(FrequentWaits),
    BlockingCalls(BlockingCalls),
    HostTurns(HostTurns),
    /// Each call or command that another device's kernel or another thread held back.
    DeviceTurns(Vec<Tie>),
    Scheduler(Scheduler),
    Oversleeps(Vec<Oversleep>),
    Spinning {
        span: Span,
        polling_ns: i64,
    },
    /// The kernels to merge, the costliest first.
    CostlyLaunches(Vec<CostlyLaunches>),
    /// The kernel, and its longest launch that leaves the device part empty.
    Underfilled {
        kernel: KernelIndex,
        device: DeviceIndex,
        occupancy: Occupancy,
    },
    DuplicateWork(DuplicateWork),
    Imbalance(Imbalance),
    IdleDevices(IdleDevices),
    RepeatedSetUp(RepeatedSetUp),
}

pub(crate) struct NeedlessUploads {
    pub waste: Waste,
    pub proof: Proof,
    /// The uploads and the reads before them, each with the share of its bytes that need not travel.
    pub shares: Vec<(CommandIndex, f64)>,
    /// Of the uploads that have a fingerprint: their number, their bytes, and the equal ones of those.
    pub checked: u64,
    pub checked_bytes: u64,
    pub same_bytes: u64,
    /// Other uploads of the same size to the same place, which did carry something new.
    pub needed: u64,
}

pub(crate) struct ExposedTransfers {
    /// The device on which they are exposed longest.
    pub device: DeviceIndex,
    /// What is read goes straight back, so each step seems to need the last one's result.
    pub are_chained: bool,
    /// They all go through one in-order queue.
    pub share_a_queue: bool,
    /// Some mapping brings the host data that it may then overwrite.
    pub maps_to_write: bool,
}

/// The waits that follow one short kernel.
pub(crate) struct WaitsAfterKernel {
    pub kernel: CommandIndex,
    pub calls: Vec<CallIndex>,
    /// The tiny transfers through which the host waits.
    pub transfers: Vec<CommandIndex>,
}

pub(crate) struct FrequentWaits {
    pub waits: Vec<WaitsAfterKernel>,
    /// The fix leaves the waits of one iteration in so many.
    pub interval: u64,
    /// The mean number of iterations until the work changes or ends, where that limits the interval.
    pub solve_length: Option<u64>,
}

pub(crate) struct BlockingCalls {
    /// Each needless wait, with the first command that it kept from being enqueued.
    pub waits: Vec<(CallIndex, CommandIndex)>,
    /// A wait that must stay, because the host uses its transfer's memory again.
    pub protecting: Option<CallIndex>,
}

impl BlockingCalls {
    pub fn longest(&self, run: &Run) -> Option<(CallIndex, CommandIndex)> {
        self.waits.iter().copied().max_by_key(|&(wait, _)| run.calls[wait].span().duration_ns())
    }
}

#[derive(Default)]
pub(crate) struct HostTurns {
    pub waits: Vec<CallIndex>,
    pub waiting_ns: i64,
    pub working_ns: i64,
    /// The waits also protect the source of a non-blocking write.
    pub protect_write: bool,
}

pub(crate) struct Tie {
    pub call: CallIndex,
    /// The call of the other thread, or of the other device's kernel.
    pub awaited: CallIndex,
}

pub(crate) struct Scheduler {
    /// `None` for a platform such as SOCL, whose queues show that it had tasks to choose from.
    pub devices_share_data: Option<bool>,
    pub devices: usize,
    pub useful_devices: f64,
    pub lost_devices: f64,
}

/// A call that learned of a command's end long after it.
pub(crate) struct Oversleep {
    pub call: CallIndex,
    pub late_ns: i64,
}

pub(crate) struct CostlyLaunches {
    /// The launches of one kernel on one device. All would be merged into the first.
    pub launches: Vec<CommandIndex>,
    /// The medians of how long one runs, and of what launching it costs.
    pub kernel_ns: i64,
    pub launch_ns: i64,
    /// The share of the device that each fills, if they would fill it together; else 1.
    pub filled_share: f64,
    /// The waits between them.
    pub waits: Vec<CallIndex>,
}

pub(crate) struct DuplicateWork {
    pub kernel: KernelIndex,
    /// Each holds equal launches, of which one would do.
    pub groups: Vec<Vec<CommandIndex>>,
    /// Each device has its own copy of the buffers.
    pub is_on_copies: bool,
}

pub(crate) struct Imbalance {
    pub kernel: KernelIndex,
    /// Each launch, and the factor by which its time would change with fair shares.
    pub factors: Vec<(CommandIndex, f64)>,
    pub pattern: Unevenness,
}

pub(crate) enum Unevenness {
    /// One device is always the slowest. It comes first.
    Steady { shares: Vec<DeviceShare>, are_alike: bool, share_cores: bool },
    /// The heavy part moves from step to step. The times are the means of the uneven steps.
    Shifting { steps: usize, slowest_ns: i64, fair_ns: i64 },
}

pub(crate) struct DeviceShare {
    pub device: DeviceIndex,
    pub busy_ns: i64,
    /// Its share of the work-items, and the share that its speed deserves.
    pub item_share: f64,
    pub fair_share: f64,
}

pub(crate) struct IdleDevices {
    pub idle: Vec<DeviceIndex>,
    pub working: Vec<DeviceIndex>,
    /// The program put the idle ones into a context, and was not just offered them.
    pub are_in_context: bool,
    /// The share of each kernel's time that would be left if all the devices worked.
    pub left_share: f64,
}

#[derive(Default)]
pub(crate) struct RepeatedSetUp {
    /// The calls that make, build and release.
    pub calls: Vec<(CallIndex, SetUp)>,
    /// The commands that are the first to use a repeated buffer.
    pub first_touches: Vec<CommandIndex>,
    pub buffers_grow: bool,
}

const fn rule(name: &'static str, title: &'static str) -> Rule {
    Rule { name, title }
}

const HIDDEN_TRANSFER: Rule = rule("hidden-transfer", "buffers that the driver moves unasked");
const ROUND_TRIP: Rule = rule("round-trip", "data that travels back and forth");
const FREQUENT_WAIT: Rule = rule("frequent-wait", "a wait after almost every short command");
const SMALL_TRANSFERS: Rule = rule("small-transfers", "many small transfers");
const UNIFIED_COPY: Rule = rule("copy-on-unified-memory", "copies within shared memory");
const PAGEABLE_TRANSFER: Rule = rule("pageable-transfer", "transfers from pageable memory");
pub(crate) const DUPLICATE_WORK: Rule =
    rule("duplicate-work", "devices that repeat each other's work");
const BLOCKING_CALL: Rule = rule("blocking-call", "blocking calls that starve other queues");
const TAKING_TURNS: Rule = rule("taking-turns", "work that takes turns where it could overlap");
const SLOW_WAIT: Rule = rule("slow-wait", "sleeping or spinning while the host waits");
const EXPOSED_TRANSFER: Rule = rule("exposed-transfer", "transfers that no kernel overlaps");
const LAUNCH_BOUND: Rule = rule("launch-bound", "launches that cost more than their kernels");
const UNDERFILLED: Rule = rule("underfilled-launch", "launches that leave the device part empty");
pub(crate) const IMBALANCE: Rule = rule("imbalance", "work split unevenly over devices");
const IDLE_DEVICE: Rule = rule("idle-device", "a device left without work");
const REPEATED_BUILD: Rule = rule("repeated-build", "set-up repeated inside the loop");

pub(crate) const RULES: [Rule; 16] = [
    BLOCKING_CALL,
    UNIFIED_COPY,
    DUPLICATE_WORK,
    EXPOSED_TRANSFER,
    FREQUENT_WAIT,
    HIDDEN_TRANSFER,
    IDLE_DEVICE,
    IMBALANCE,
    LAUNCH_BOUND,
    PAGEABLE_TRANSFER,
    REPEATED_BUILD,
    ROUND_TRIP,
    SLOW_WAIT,
    SMALL_TRANSFERS,
    TAKING_TURNS,
    UNDERFILLED,
];

impl Cause {
    pub fn rule(&self) -> Rule {
        match self {
            Self::HiddenMoves(_) => HIDDEN_TRANSFER,
            Self::NeedlessUploads(_) => ROUND_TRIP,
            Self::SmallTransfers { .. } => SMALL_TRANSFERS,
            Self::CopiesInSharedMemory => UNIFIED_COPY,
            Self::PageableMemory(_) => PAGEABLE_TRANSFER,
            Self::ExposedTransfers(_) => EXPOSED_TRANSFER,
            Self::FrequentWaits(_) => FREQUENT_WAIT,
            Self::BlockingCalls(_) => BLOCKING_CALL,
            Self::HostTurns(_) | Self::DeviceTurns(_) | Self::Scheduler(_) => TAKING_TURNS,
            Self::Oversleeps(_) | Self::Spinning { .. } => SLOW_WAIT,
            Self::CostlyLaunches(_) => LAUNCH_BOUND,
            Self::Underfilled { .. } => UNDERFILLED,
            Self::DuplicateWork(_) => DUPLICATE_WORK,
            Self::Imbalance(_) => IMBALANCE,
            Self::IdleDevices(_) => IDLE_DEVICE,
            Self::RepeatedSetUp(_) => REPEATED_BUILD,
        }
    }

    /// What tells two causes of one variant apart, in every stretch alike.
    pub(super) fn subject(&self) -> (Option<KernelIndex>, Option<(Waste, Proof)>) {
        match self {
            Self::Underfilled { kernel, .. }
            | Self::DuplicateWork(DuplicateWork { kernel, .. })
            | Self::Imbalance(Imbalance { kernel, .. }) => (Some(*kernel), None),
            Self::NeedlessUploads(uploads) => (None, Some((uploads.waste, uploads.proof))),
            _ => (None, None),
        }
    }
}
