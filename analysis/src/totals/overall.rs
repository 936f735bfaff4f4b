//! What is known of the whole range once its windows have been seen, apart from the totals.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::hardware::Hardware;
use crate::model::loops::Structure;
use crate::model::own_cost::OwnCost;
use crate::thresholds::NOTICEABLE_SHARE_OF_RUN;
use crate::totals::Totals;
use crate::totals::time_use::{RunningTimeUse, TimeUse};
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Run};

/// The kernels with a time on one device.
#[derive(Clone, Copy, Default)]
pub(crate) struct DeviceKernels {
    pub count: u64,
    /// A sum, and not a union.
    pub total_ns: i64,
    /// From the first one's start to the last one's end.
    pub kernel_span: Option<Span>,
}

pub(crate) struct Overall {
    pub catalog: Arc<Catalog>,
    pub range: Span,
    pub trace_duration_ns: i64,
    /// What is missing from the trace, as printable sentences.
    pub losses: BTreeSet<String>,
    pub hardware: Hardware,
    pub devices: Table<DeviceIndex, DeviceKernels>,
    /// When the first of those kernels was enqueued.
    pub first_launch_ns: i64,
    /// From the first command's start to the last one's end.
    pub working: Option<Span>,
    pub structure: Arc<Structure>,
    /// `None` until the structure is known.
    running_time_use: Option<RunningTimeUse>,
    /// These two are known after [`Self::finish`].
    pub time_use: TimeUse,
    pub own_cost: OwnCost,
}

fn widen(hull: &mut Option<Span>, span: Span) {
    *hull = Some(hull.map_or(span, |hull| hull.hull(span)));
}

impl Overall {
    pub fn new(catalog: &Arc<Catalog>, range: Span, trace_duration_ns: i64) -> Self {
        Self {
            catalog: catalog.clone(),
            range,
            trace_duration_ns,
            losses: BTreeSet::new(),
            hardware: Hardware::new(catalog),
            devices: catalog.devices.map(|_| DeviceKernels::default()),
            first_launch_ns: i64::MAX,
            working: None,
            structure: Arc::default(),
            running_time_use: None,
            time_use: TimeUse::default(),
            own_cost: OwnCost::default(),
        }
    }

    /// A range of several windows needs this before its first. One window finds it by itself.
    pub fn set_structure(&mut self, structure: Arc<Structure>) {
        let is_whole = self.range.duration_ns() == self.trace_duration_ns;
        let commands = self.catalog.threads.iter().map(|thread| thread.commands).sum();
        self.running_time_use =
            Some(RunningTimeUse::new(&self.catalog, &structure, is_whole.then_some(commands)));
        self.structure = structure;
    }

    pub fn add(&mut self, analysis: &Analysis) {
        if analysis.is_in_range() {
            self.add_counts(&analysis.run);
        }
        self.add_modelled(analysis);
    }

    /// The part of [`Self::add`] that need not wait for the model.
    pub fn add_counts(&mut self, run: &Run) {
        if self.running_time_use.is_none() {
            self.set_structure(Arc::new(Structure::of_run(run)));
        }
        for group in run.command_groups() {
            let device = run.operations[group.key.operation].real_device();
            let (Some(device), Some(times)) = (device, group.times) else { continue };
            widen(&mut self.working, times.hull);
            if group.key.class == Class::Kernel {
                let kernels = &mut self.devices[device];
                kernels.count += group.count;
                kernels.total_ns = kernels.total_ns.saturating_add(times.total_ns);
                widen(&mut kernels.kernel_span, times.hull);
                self.first_launch_ns = self.first_launch_ns.min(group.first_call_ns);
            }
        }
    }

    /// The part of [`Self::add`] that needs the model.
    pub fn add_modelled(&mut self, analysis: &Analysis) {
        self.losses.extend(analysis.run.losses.iter().cloned());
        if analysis.is_in_range()
            && let Some(time_use) = &mut self.running_time_use
        {
            rayon::join(|| time_use.add(analysis), || self.hardware.add(analysis));
        }
    }

    /// After the last window.
    pub fn finish(&mut self, totals: &mut Totals) {
        if let Some(running) = self.running_time_use.take() {
            (self.time_use, self.own_cost) = running.finish(&self.catalog, &self.structure, totals);
        }
        totals.tracing_cost_ns = self.own_cost.spent.total_ns();
    }

    /// Whether a time is enough of the run to warn of, however much of a brief loop it is.
    pub fn matters_to_run(&self, time_ns: i64) -> bool {
        time_ns as f64 >= self.range.duration_ns() as f64 * NOTICEABLE_SHARE_OF_RUN
    }

    /// How many devices ran a kernel.
    pub fn working_devices(&self) -> usize {
        self.devices.iter().filter(|device| device.count > 0).count()
    }
}
