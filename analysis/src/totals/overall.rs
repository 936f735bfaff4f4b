//! What is known of the whole range once its windows have been seen, apart from the totals.

use std::collections::BTreeSet;
use std::sync::Arc;

use clscope_format::FoldedCalls;

use crate::base::span::Span;
use crate::base::table::{DeviceIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::hardware::Hardware;
use crate::model::loops::Structure;
use crate::model::own_cost::OwnCost;
use crate::thresholds::{NEGLIGIBLE_TRACING_SHARE, NOTICEABLE_SHARE_OF_RUN};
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
        self.running_time_use = Some(RunningTimeUse::new(&self.catalog, &structure));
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
        self.own_cost = self.tracing_cost(totals);
        if let Some(running) = self.running_time_use.take() {
            self.time_use = running.finish(&self.catalog, &self.structure, totals, &self.own_cost);
        }
        totals.tracing_cost_ns = self.own_cost.total_ns;
    }

    fn tracing_cost(&self, totals: &Totals) -> OwnCost {
        let spendings = self.catalog.processes.iter().filter_map(|process| process.pacing.spending);
        let spending = spendings.clone().next();
        let recorder_work_ns =
            |time_use: &RunningTimeUse| time_use.recorder_work_ns(&self.structure);
        let [in_loop_ns, before_loop_ns] =
            self.running_time_use.as_ref().map_or([0; 2], recorder_work_ns);
        let own_work_ns = in_loop_ns + before_loop_ns;

        let timed: u64 = totals.devices.iter().map(|device| device.timed_commands).sum();
        let timed = timed.saturating_sub(totals.estimated_commands);
        let measured = spending.and(self.structure.timed_excess);
        let measured = measured.map(|(ns, commands)| ((ns - in_loop_ns).max(0), commands));
        // The critical path gives an estimate for all timed commands.
        let estimate_ns = totals.tracing_cost_ns as f64;
        let timing_ns = measured.map_or(estimate_ns, |(excess_ns, commands)| {
            let outside = 1.0 - commands as f64 / timed.max(commands).max(1) as f64;
            excess_ns as f64 + estimate_ns * outside
        });

        // Quiet steps pay for recording their calls too, so no comparison shows that.
        let call_ns = spending.map_or(0.0, |spending| f64::from(spending.call_ns));
        let folded = self.catalog.folded_call_count(self.range);
        let longest_call_ns = spendings.map(|spending| spending.call_ns).max().unwrap_or(0);
        let unpaid_calls = folded - FoldedCalls::as_recorded(folded, longest_call_ns);
        let paid_calls = totals.calls.saturating_sub(unpaid_calls) as f64;
        // Calls cost nothing while the host is waiting anyway.
        let blocked = totals.host_blocked_ns as f64 / self.range.duration_ns().max(1) as f64;
        let calls_ns = paid_calls * (1.0 - blocked) * call_ns;

        let total_ns = ((timing_ns + calls_ns) as i64).saturating_add(own_work_ns);
        let total_ns = total_ns.min(self.range.duration_ns());
        let base_ns = self.structure.looping.unwrap_or(self.range).duration_ns();
        OwnCost {
            total_ns,
            own_work_ns,
            calls_ns: (calls_ns as i64).min(total_ns),
            calls_per_command_ns: (paid_calls / totals.commands.max(1) as f64 * call_ns) as i64,
            measured_event_ns: measured.map(|(ns, commands)| ns / commands.max(1) as i64),
            is_negligible: total_ns as f64 <= base_ns as f64 * NEGLIGIBLE_TRACING_SHARE,
        }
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
