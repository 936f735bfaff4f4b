//! What a detector saw: the facts from which a fix's cuts and its words are made.
//!
//! Indexes are those of the stretch in which the fix was proposed.

use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{
    CallIndex, CommandIndex, ContextIndex, DeviceIndex, KernelIndex, MemoryIndex, PlatformIndex,
    QueueIndex,
};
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
    Relays(Relays),
    /// Maps that download what the host then replaces.
    OverwrittenMaps,
    HostUpdates(HostUpdates),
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
    HeldTasks(HeldTasks),
    Stages(Stages),
    Oversleeps(Vec<Oversleep>),
    /// Sleeps that no poll or wait follows, and their usual length.
    FixedSleeps {
        oversleeps: Vec<Oversleep>,
        usual_ns: i64,
    },
    Spinning {
        span: Span,
        polling_ns: i64,
    },
    /// The kernels to merge, the costliest first.
    CostlyLaunches(Vec<CostlyLaunches>),
    /// The first of the kernels, and its longest launch that leaves the device part empty.
    Underfilled {
        kernel: KernelIndex,
        device: DeviceIndex,
        occupancy: Occupancy,
    },
    DuplicateWork(DuplicateWork),
    Imbalance(Imbalance),
    IdleDevices(IdleDevices),
    WrongDevice(WrongDevice),
    DebugBuilds(DebugBuilds),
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

/// A read from one device, and the write that takes the same host bytes to another.
pub(crate) struct Relay {
    pub read: CommandIndex,
    pub write: CommandIndex,
}

pub(crate) struct Relays {
    pub relays: Vec<Relay>,
    /// How many have fingerprints, which were all equal.
    pub checked: u64,
    /// Each reads the whole of its buffer.
    pub are_whole: bool,
    pub share_context: bool,
}

/// A pause in which the host computes, and the call that ends it.
pub(crate) struct HostWork {
    pub call: CallIndex,
    pub pause: Span,
    /// Without sleep and tracing.
    pub ns: i64,
}

pub(crate) struct HostUpdates {
    pub count: usize,
    pub device: DeviceIndex,
    /// The host sends back the very array that it read.
    pub are_in_place: bool,
    pub work: Vec<HostWork>,
}

pub(crate) struct ExposedTransfers {
    /// The device on which they are exposed longest.
    pub device: DeviceIndex,
    /// What is read goes straight back, so each step seems to need the last one's result.
    pub are_chained: bool,
    /// They all go through one in-order queue.
    pub share_a_queue: bool,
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
    /// The blocking uploads of a round's last visit, which would wait in their place.
    pub last_uploads: Vec<CallIndex>,
    /// A wait that is there because the host uses its transfer's memory again.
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

/// A buffer that puts tasks in turn: one of those, and the buffer's position among its accesses.
pub(crate) struct SharedBuffer {
    pub task: CommandIndex,
    pub position: usize,
    pub is_only_read: bool,
}

impl SharedBuffer {
    pub fn memory(&self, run: &Run) -> MemoryIndex {
        run.operation(self.task).accesses[self.position].root
    }
}

/// Launches on a platform such as SOCL that no scheduler can spread.
pub(crate) struct HeldTasks {
    /// The program's own launches. Not empty.
    pub tasks: Vec<CommandIndex>,
    /// The platform's devices, and how many of them the tasks' queues can reach.
    pub devices: usize,
    pub reached_devices: usize,
    pub is_queue_in_order: bool,
    pub buffers: Vec<SharedBuffer>,
    /// The share of the kernels' time that would be left once they are spread.
    pub left_share: f64,
}

impl HeldTasks {
    /// The tasks' context, if it lacks devices that they could use.
    pub fn narrow_context(&self, run: &Run) -> Option<ContextIndex> {
        let context = run.catalog.queues[run.operation(self.tasks[0]).queue].context?;
        let held = run.catalog.contexts[context].devices.len();
        (held.max(self.reached_devices) < self.devices).then_some(context)
    }
}

pub(crate) struct Stage {
    pub device: DeviceIndex,
    pub launches: Vec<CommandIndex>,
    pub busy_ns: i64,
}

/// Devices that pass items on, one at a time.
pub(crate) struct Stages {
    /// In the order in which data flows. At least two.
    pub stages: Vec<Stage>,
    pub items: usize,
    /// The commands that take in another device's result.
    pub takers: Vec<CommandIndex>,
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
    /// Only one worker runs the kernel, for `busy_ns`. Of that, another is idle for `idle_ns`.
    Unsplit { worker: Worker, others: Vec<Worker>, busy_ns: i64, idle_ns: i64 },
}

/// What a program divides its work over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Worker {
    Device(DeviceIndex),
    Queue(QueueIndex),
}

pub(crate) struct DeviceShare {
    pub device: DeviceIndex,
    pub busy_ns: i64,
    /// Its share of the work-items, and the share that its speed deserves: 0 if that is too small to offer.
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

/// How much the trace knows of a GPU that ran nothing.
#[derive(Clone, Copy)]
pub(crate) enum IdleGpu {
    Offered(DeviceIndex),
    /// The program listed its maker's platform, and asked that for no device.
    OnOtherPlatform(PlatformIndex),
    InMachine,
}

pub(crate) struct WrongDevice {
    pub cpus: Vec<DeviceIndex>,
    pub gpu: IdleGpu,
    /// Each launch, and the factor by which its time would change. `None` where the GPU is not known
    /// to be faster.
    pub factors: Option<Vec<(CommandIndex, f64)>>,
}

pub(crate) struct DebugBuilds {
    pub programs: Marks,
    pub options: Vec<&'static str>,
    /// The costliest of their kernels.
    pub kernel: KernelIndex,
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
pub(crate) const WRONG_DEVICE: Rule = rule("wrong-device", "kernels on the CPU beside an idle GPU");
const BUILD_OPTIONS: Rule = rule("build-options", "kernels that are built for debugging");
pub(crate) const HOST_BOUND: Rule = rule("host-bound", "the host's own work");

pub(crate) const RULES: [Rule; 19] = [
    BLOCKING_CALL,
    BUILD_OPTIONS,
    UNIFIED_COPY,
    DUPLICATE_WORK,
    EXPOSED_TRANSFER,
    FREQUENT_WAIT,
    HIDDEN_TRANSFER,
    HOST_BOUND,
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
    WRONG_DEVICE,
];

impl Cause {
    pub fn rule(&self) -> Rule {
        match self {
            Self::HiddenMoves(_) => HIDDEN_TRANSFER,
            Self::NeedlessUploads(_) | Self::Relays(_) | Self::OverwrittenMaps => ROUND_TRIP,
            Self::HostUpdates(_) => HOST_BOUND,
            Self::SmallTransfers { .. } => SMALL_TRANSFERS,
            Self::CopiesInSharedMemory => UNIFIED_COPY,
            Self::PageableMemory(_) => PAGEABLE_TRANSFER,
            Self::ExposedTransfers(_) => EXPOSED_TRANSFER,
            Self::FrequentWaits(_) => FREQUENT_WAIT,
            Self::BlockingCalls(_) => BLOCKING_CALL,
            Self::HostTurns(_)
            | Self::DeviceTurns(_)
            | Self::Scheduler(_)
            | Self::HeldTasks(_)
            | Self::Stages(_) => TAKING_TURNS,
            Self::Oversleeps(_) | Self::FixedSleeps { .. } | Self::Spinning { .. } => SLOW_WAIT,
            Self::CostlyLaunches(_) => LAUNCH_BOUND,
            Self::Underfilled { .. } => UNDERFILLED,
            Self::DuplicateWork(_) => DUPLICATE_WORK,
            Self::Imbalance(_) => IMBALANCE,
            Self::IdleDevices(_) => IDLE_DEVICE,
            Self::WrongDevice(_) => WRONG_DEVICE,
            Self::DebugBuilds(_) => BUILD_OPTIONS,
            Self::RepeatedSetUp(_) => REPEATED_BUILD,
        }
    }

    /// The waits that its fix takes out or puts off.
    pub fn waits(&self) -> Vec<CallIndex> {
        match self {
            Self::FrequentWaits(facts) => {
                facts.waits.iter().flat_map(|waits| &waits.calls).copied().collect()
            }
            Self::BlockingCalls(facts) => facts.waits.iter().map(|&(wait, _)| wait).collect(),
            Self::HostTurns(facts) => facts.waits.clone(),
            _ => Vec::new(),
        }
    }

    /// Whether the replay can say what its fix saves.
    pub fn has_prediction(&self) -> bool {
        !matches!(self, Self::WrongDevice(WrongDevice { factors: None, .. }))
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
