//! One stretch of a run, with the answers that several detectors need.

use std::collections::BTreeMap;

use clscope_format::{AccessMode, CommandKind, SideEffects};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::base::folded::Folded;
use crate::base::hardware::SLOWEST_STAGING_BYTES_PER_NS;
use crate::base::marks::Marks;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{
    CallIndex, CommandIndex, DeviceIndex, KernelIndex, OperationIndex, Table, ThreadIndex,
};
use crate::model::analysis::Analysis;
use crate::model::driver_work::staging_ns;
use crate::model::effect::{Effect, effects};
use crate::model::graph::{Graph, Link, Node, Phase};
use crate::model::hardware::{Rate, large_transfer_is_pinned};
use crate::model::host_memory::HostHistory;
use crate::model::kernel::first_of_each_kernel;
use crate::model::latency::Latency;
use crate::model::library::Library;
use crate::model::repeats::Repeats;
use crate::model::uploads::{self, Checks, Needless, Proof, Upload};
use crate::model::waits::{Wait, Waits};
use crate::thresholds::{MIN_PINNING_GAIN, TINY_BYTES};
use crate::totals::Totals;
use crate::totals::overall::Overall;
use crate::trace::catalog::{Blocks, Catalog};
use crate::trace::run::{Access, Class, Direction, Run};

/// What is known of the whole range, and so is the same for each stretch.
pub(crate) struct Shared<'a> {
    pub overall: &'a Overall,
    pub totals: &'a Totals,
    /// From the first loop that matters to the last; all of the range where nothing repeats.
    pub looping: Span,
    /// For each kernel object, the first one that is the same kernel.
    pub first_kernels: Folded<KernelIndex, KernelIndex>,
    pub repeats: Repeats,
    pub latencies: Table<DeviceIndex, Latency>,
    /// What each device would reach from pinned memory, up and down, where that is a gain.
    pinned_rates: Table<DeviceIndex, [Option<Rate>; 2]>,
}

impl<'a> Shared<'a> {
    pub fn new(overall: &'a Overall, totals: &'a Totals) -> Self {
        let (catalog, hardware) = (&*overall.catalog, &overall.hardware);
        let looping = overall.structure.looping.unwrap_or(overall.range);
        let first_kernels = first_of_each_kernel(catalog);
        let pinned_rate = |device, direction| {
            catalog.own_memory(device)?;
            let pageable = hardware.pageable_rate(device, direction)?;
            let best = hardware.link_rate(device, direction);
            // The driver may copy at the link's rate, and spend the time on staging instead.
            let staged = totals.transfers.get(&(direction, false)).map_or(1.0, |transfers| {
                transfers.cost_ns().max(1) as f64 / transfers.timed_ns.max(1) as f64
            });
            let gain = staged * best.bytes_per_second / pageable.bytes_per_second;
            (gain > MIN_PINNING_GAIN).then_some(best)
        };
        let pinned_rates = catalog.devices.indexes().map(|device| {
            [Direction::HostToDevice, Direction::DeviceToHost].map(|way| pinned_rate(device, way))
        });
        Self {
            overall,
            totals,
            looping,
            repeats: Repeats::of(catalog, &first_kernels, &overall.structure, looping),
            first_kernels,
            latencies: hardware.latencies(),
            pinned_rates: pinned_rates.collect(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub command: CommandIndex,
    pub device: DeviceIndex,
    pub direction: Direction,
}

/// One kernel, by its first object, on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct LaunchGroup {
    pub kernel: KernelIndex,
    pub device: DeviceIndex,
}

/// Kernels and transfers here are those that have a time, and ran on a real device.
pub(crate) struct Model<'a> {
    pub shared: &'a Shared<'a>,
    pub overall: &'a Overall,
    pub analysis: &'a Analysis,
    pub run: &'a Run,
    pub graph: &'a Graph,
    pub catalog: &'a Catalog,
    pub library: Option<Library>,
    /// These four list each command after all that must precede it.
    pub commands: Vec<CommandIndex>,
    pub kernels: Vec<CommandIndex>,
    pub launches: BTreeMap<LaunchGroup, Vec<CommandIndex>>,
    pub transfers: Vec<Transfer>,
    pub waits: Waits,
    pub host_history: HostHistory,
    pub uploads: Vec<Upload>,
    /// For each of `uploads`.
    pub needless: Vec<Option<Needless>>,
    /// The uploads that fingerprints show to be needless, and the reads that they take back.
    needless_transfers: Marks,
    steady_transfers: Marks,
    effects: Table<OperationIndex, Box<[Effect]>>,
}

impl<'a> Model<'a> {
    /// One model for each stretch. What stacks and fingerprints show in one speaks for the others too.
    pub fn all(shared: &'a Shared<'a>, stretches: &[&'a Analysis]) -> Vec<Self> {
        let sites = stretches.iter().flat_map(|analysis| analysis.run.sites.iter());
        let library = Library::of(&shared.overall.catalog, sites.filter_map(|site| site.stack));
        let mut models: Vec<_> =
            stretches.par_iter().map(|analysis| Self::new(shared, library, analysis)).collect();
        let checks = Checks::of(models.iter().flat_map(|model| &model.uploads));
        for model in &mut models {
            for upload in &model.uploads {
                let needless = checks.needless(upload);
                if needless.is_some_and(|needless| needless.proof <= Proof::Samples) {
                    model.needless_transfers.add(upload.command);
                    for source in &upload.sources {
                        model.needless_transfers.add(source.read);
                    }
                }
                model.needless.push(needless);
            }
        }
        models
    }

    fn new(shared: &'a Shared<'a>, library: Option<Library>, analysis: &'a Analysis) -> Self {
        let run = &*analysis.run;
        let commands = Vec::from_iter(analysis.commands_in_order());
        let host_history = HostHistory::of(run, commands.iter().copied());
        let mut model = Self {
            shared,
            overall: shared.overall,
            analysis,
            run,
            graph: &analysis.graph,
            catalog: &run.catalog,
            library,
            commands: Vec::new(),
            kernels: Vec::new(),
            launches: BTreeMap::new(),
            transfers: Vec::new(),
            waits: Waits::of(analysis),
            uploads: uploads::uploads(analysis, &host_history),
            host_history,
            needless: Vec::new(),
            needless_transfers: Marks::default(),
            steady_transfers: Marks::default(),
            effects: run.operations.map(|_| Box::default()),
        };
        for (index, command) in run.commands.entries() {
            if model.effects[command.operation].is_empty() {
                model.effects[command.operation] = effects(run, index).collect();
            }
        }
        for &command in &commands {
            if model.kernel_device(command).is_some() {
                model.kernels.push(command);
            }
            if let Some(group) = model.launch_group(command) {
                model.launches.entry(group).or_default().push(command);
            }
            model.transfers.extend(model.transfer(command));
        }
        model.commands = commands;
        model.steady_transfers = model.find_steady_transfers();
        model
    }

    /// A transfer is steady if it lies between its device's kernels, or moves the same range the same
    /// way as an earlier one.
    fn find_steady_transfers(&self) -> Marks {
        let mut seen = FxHashSet::default();
        let steady = self.transfers.iter().filter(|transfer| {
            let operation = self.run.operation(transfer.command);
            let kernel_span = self.overall.devices[transfer.device].kernel_span;
            let spans = kernel_span.zip(self.run.commands[transfer.command].span());
            spans.is_some_and(|(kernels, ran)| !ran.clip(kernels).is_empty())
                || !seen.insert((operation.kind, transfer.device, &operation.accesses))
        });
        steady.map(|transfer| transfer.command).collect()
    }

    fn device_that_ran(&self, command: CommandIndex) -> Option<DeviceIndex> {
        let operation = self.run.operation(command);
        if operation.forwarded || self.run.commands[command].span().is_none() {
            return None;
        }
        operation.device
    }

    pub fn kernel_device(&self, command: CommandIndex) -> Option<DeviceIndex> {
        if self.run.class(command) != Class::Kernel {
            return None;
        }
        self.device_that_ran(command)
    }

    pub fn launch_group(&self, command: CommandIndex) -> Option<LaunchGroup> {
        let kernel = self.shared.first_kernels[self.run.operation(command).launch?.kernel];
        Some(LaunchGroup { kernel, device: self.kernel_device(command)? })
    }

    pub fn transfer(&self, command: CommandIndex) -> Option<Transfer> {
        let Class::Transfer(direction) = self.run.class(command) else { return None };
        Some(Transfer { command, device: self.device_that_ran(command)?, direction })
    }

    pub fn duration_ns(&self, command: CommandIndex) -> i64 {
        self.run.commands[command].known_duration_ns()
    }

    pub fn total_ns(&self, commands: impl IntoIterator<Item = CommandIndex>) -> i64 {
        commands.into_iter().map(|command| self.duration_ns(command)).fold(0, i64::saturating_add)
    }

    /// For how long the driver staged these transfers, outside their own time.
    pub fn staging_ns(&self, transfers: &Marks) -> i64 {
        let stagings =
            self.analysis.stagings.iter().filter(|staging| transfers.has(staging.transfer));
        staging_ns(stagings, self.run.span)
    }

    pub fn bytes(&self, command: CommandIndex) -> u64 {
        self.run.operation(command).bytes.unwrap_or(0)
    }

    /// The memory that a command names, with what it does to each.
    pub fn uses(&self, command: CommandIndex) -> impl Iterator<Item = (&Access, Effect)> {
        let operation = self.run.commands[command].operation;
        self.run.operations[operation].accesses.iter().zip(self.effects[operation].iter().copied())
    }

    /// When any of these commands ran.
    pub fn busy_spans(&self, commands: impl Iterator<Item = CommandIndex>) -> SpanSet {
        SpanSet::union_of(commands.filter_map(|at| self.run.commands[at].span()).collect())
    }

    fn fingerprint(&self, transfer: CommandIndex) -> Option<&'a Blocks> {
        self.catalog.fingerprint(self.run.id(transfer)).map(|blocks| &**blocks)
    }

    /// The fingerprints of two transfers, where they can be compared: both whole, or both samples.
    pub fn fingerprints(
        &self,
        [one, other]: [CommandIndex; 2],
    ) -> Option<(&'a Blocks, &'a Blocks)> {
        let both = self.fingerprint(one).zip(self.fingerprint(other));
        both.filter(|(one, other)| one.is_sample == other.is_sample)
    }

    /// Whether the program uses a platform that passes its commands on to others, such as SOCL.
    pub fn has_forwarding_platform(&self) -> bool {
        self.catalog.queues.distinct().any(|queue| queue.forwards)
    }

    /// For a launch on such a platform, one that a real device made of the same kernel.
    pub fn real_launch_like(&self, task: CommandIndex) -> Option<CommandIndex> {
        let name = &self.catalog.kernels[self.run.operation(task).launch?.kernel].name;
        let mut groups = self.launches.iter();
        let found = groups.find(|(group, _)| self.catalog.kernels[group.kernel].name == *name);
        found?.1.first().copied()
    }

    /// For each call, the first one of its thread, from that one on, that blocks.
    pub fn next_waits(&self) -> Table<CallIndex, Option<CallIndex>> {
        let run = self.run;
        let mut next_waits = run.calls.map(|_| None);
        let mut next = None::<CallIndex>;
        for call in run.calls.indexes().rev() {
            if run.blocks(call) {
                next = Some(call);
            }
            next_waits[call] = next.filter(|&wait| run.site(wait).thread == run.site(call).thread);
        }
        next_waits
    }

    /// The time from a thread's last node to the call that begins with this one.
    pub fn pause_before(&self, node: Node) -> Option<Span> {
        if self.graph.step(node)?.phase() == Phase::Return {
            return None;
        }
        let previous = self.graph.edges(node).find(|edge| edge.link() == Link::Program)?.from();
        Some(Span::new(self.graph.end_ns(previous), self.graph.span(node).start_ns))
    }

    /// How much of a pause the thread neither slept nor worked for the recorder.
    pub fn working_ns(&self, thread: ThreadIndex, pause: Span) -> i64 {
        let asleep_ns = self.catalog.sleeps(thread).map_or(0, |sleeps| sleeps.overlap_ns(pause));
        pause.duration_ns() - asleep_ns - self.catalog.own_work(thread).overlap_ns(pause)
    }

    /// How long, in the loop, the host had buffers mapped for writing and no longer than it takes to
    /// fill them.
    pub fn filling_ns(&self) -> i64 {
        let run = self.run;
        let unmaps = self.commands.iter().copied().filter(|&command| {
            let operation = run.operation(command);
            operation.kind == CommandKind::Unmap
                && operation.accesses.iter().any(|access| access.mode != AccessMode::Read)
                && self.is_in_loop(command)
        });
        let fillings = unmaps.filter_map(|unmap| {
            let &map = self.host_history.filled_by(unmap).last()?;
            let mapped = Span::new(run.call_of(map).end_ns, run.call_of(unmap).begin_ns);
            let most_ns = self.bytes(unmap) / SLOWEST_STAGING_BYTES_PER_NS;
            (mapped.duration_ns() <= most_ns as i64).then_some(mapped)
        });
        SpanSet::union_of(fillings.collect()).total_ns()
    }

    /// Whether a wait had told the host by then that the command had ended.
    pub fn is_known_ended(&self, command: CommandIndex, at_ns: i64) -> bool {
        self.waits.covering(command).is_some_and(|wait| self.graph.end_ns(wait.node) <= at_ns)
    }

    /// The buffers that a kernel, a copy or a fill among these commands may write.
    pub fn written_on_devices(&self, commands: &[CommandIndex]) -> Marks {
        let commands =
            commands.iter().filter(|&&command| self.run.operation(command).host.is_none());
        let uses = commands.flat_map(|&command| self.uses(command));
        uses.filter(|(_, effect)| effect.may_write()).map(|(access, _)| access.root).collect()
    }

    /// Whether a command is a launch whose kernel has such a side effect.
    pub fn has_side_effect(
        &self,
        command: CommandIndex,
        is_such: fn(&SideEffects) -> bool,
    ) -> bool {
        let launch = self.run.operation(command).launch;
        launch.and_then(|launch| self.catalog.side_effects(launch.kernel)).is_some_and(is_such)
    }

    pub fn is_in_loop(&self, command: CommandIndex) -> bool {
        self.shared.looping.touches(self.run.call_of(command).span())
    }

    /// Whether a transfer is part of a loop, and so neither loads input nor fetches a result.
    pub fn is_steady(&self, command: CommandIndex) -> bool {
        self.steady_transfers.has(command)
    }

    /// Whether fingerprints show that a transfer need not be made at all.
    pub fn is_needless(&self, command: CommandIndex) -> bool {
        self.needless_transfers.has(command)
    }

    /// What a large transfer from pageable memory would reach if that were pinned, where it is more.
    pub fn pinned_rate(&self, command: CommandIndex) -> Option<Rate> {
        let Transfer { device, direction, .. } = self.transfer(command)?;
        if large_transfer_is_pinned(self.run.operation(command))? {
            return None;
        }
        *self.shared.pinned_rates[device].get(direction as usize)?
    }

    /// Whether the host can see what a command does, or change what it uses, with no further command.
    pub fn reaches_host_memory(&self, command: CommandIndex) -> bool {
        let operation = self.run.operation(command);
        let is_shared = |access: &Access| self.catalog.memories[access.root].is_shared_with_host();
        match operation.kind {
            CommandKind::Read | CommandKind::Write | CommandKind::Map => true,
            CommandKind::NativeKernel | CommandKind::Other => true,
            _ => operation.accesses.iter().any(is_shared),
        }
    }

    pub fn is_tiny_transfer(&self, command: CommandIndex) -> bool {
        matches!(self.run.operation(command).kind, CommandKind::Read | CommandKind::Write)
            && self.bytes(command) < TINY_BYTES
    }

    /// The kernel that the host was really waiting for, and the tiny transfer through which it did.
    pub fn awaited_kernel(&self, wait: &Wait) -> Option<(CommandIndex, Option<CommandIndex>)> {
        let (kernel, transfer) = if self.is_tiny_transfer(wait.last) {
            (self.graph.ordered_before(wait.last).last()?, Some(wait.last))
        } else {
            (wait.last, None)
        };
        self.launch_group(kernel).map(|_| (kernel, transfer))
    }
}
