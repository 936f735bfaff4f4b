//! What a saving is worth, beside the time that it is taken from.

use super::cause::Cause;
use super::fix::{Fix, Standing};
use super::model::{Model, Shared};
use crate::findings::finding::Severity;
use crate::model::replay::Saving;
use crate::thresholds::{
    BUSY_SHARE, IN_LOOP_SHARE, NOTE_SHARE, WARNING_SHARE_OF_BUSY_LOOP, WARNING_SHARE_OF_LOOP,
    WARNING_SHARE_OF_ONE_TIME_COST, WARNING_SHARE_OF_RUN,
};
use crate::totals::TransferTotals;
use crate::totals::overall::Overall;
use crate::totals::time_use::{Part, TimeSplit};

#[derive(Clone, Copy)]
pub(crate) struct Worth {
    /// The saving in the whole run.
    pub whole_ns: i64,
    /// No fix could save more.
    pub most_ns: i64,
    /// What the ledger has for the parts of the run that the fix can shorten.
    pub cause_ns: i64,
    /// The saving in the loops, and their untraced time. Both are of the run where nothing repeats.
    pub loop_saving_ns: i64,
    loop_ns: i64,
    /// Nearly all of the saving lies in the loops.
    pub is_in_loops: bool,
}

impl Worth {
    /// No saving exceeds what the ledger has for its cause, or for the loop that it lies in.
    pub(super) fn new(saving: Saving, fix: &Fix, model: &Model) -> Self {
        let time_use = &model.overall.time_use;
        let run_ns = time_use.run.untraced_ns();
        let (loop_saving_ns, loop_ns) = match time_use.untraced_loop_ns() {
            Some(loop_ns) => (saving.looping_ns, loop_ns),
            None => (saving.whole_ns, run_ns),
        };
        let is_in_loops = loop_saving_ns as f64 >= saving.whole_ns as f64 * IN_LOOP_SHARE;
        let scope = match time_use.steps {
            Some(_) if is_in_loops => time_use.main + time_use.other,
            _ => time_use.run,
        };
        let cause_ns = cause_ns(fix, model, &scope);
        let most_ns = cause_ns.min(scope.untraced_ns());
        let whole_ns = saving.whole_ns.min(most_ns);
        let loop_saving_ns = loop_saving_ns.min(loop_ns).min(whole_ns);
        Self { whole_ns, most_ns, cause_ns, loop_saving_ns, loop_ns, is_in_loops }
    }

    /// The share of the loops that is saved; of the run, where nothing repeats.
    pub fn share(&self) -> f64 {
        self.loop_saving_ns as f64 / self.loop_ns.max(1) as f64
    }

    /// `None` for a saving that is not worth reading of.
    pub(super) fn severity(&self, standing: Standing, overall: &Overall) -> Option<Severity> {
        let is_busy = overall.time_use.main.share(&[Part::Kernels]) >= BUSY_SHARE;
        let warning_share = match (overall.structure.looping, standing) {
            (Some(_), _) if is_busy => WARNING_SHARE_OF_BUSY_LOOP,
            (Some(_), _) => WARNING_SHARE_OF_LOOP,
            (None, Standing::OneTime) => WARNING_SHARE_OF_ONE_TIME_COST,
            (None, _) => WARNING_SHARE_OF_RUN,
        };
        let run_ns = overall.time_use.run.untraced_ns() as f64;
        let is_much_of_run = self.whole_ns as f64 >= run_ns * WARNING_SHARE_OF_ONE_TIME_COST;
        if standing < Standing::Doubtful
            && (self.share() >= warning_share || is_much_of_run)
            && overall.matters_to_run(self.whole_ns)
        {
            return Some(Severity::Warning);
        }
        // The time in which devices work can be mostly start-up, as where a driver compiles at the
        // first launch.
        let working_ns = overall.working.unwrap_or(overall.range).duration_ns();
        let share_of_work = self.whole_ns as f64 / working_ns.max(1) as f64;
        (self.share().max(share_of_work) >= NOTE_SHARE).then_some(Severity::Note)
    }
}

/// The time that a fix can shorten, as the summary shows it. `scope` is the loops or the whole run.
fn cause_ns(fix: &Fix, model: &Model, scope: &TimeSplit) -> i64 {
    let Shared { overall, totals, .. } = model.shared;
    let run = &overall.time_use.run;
    let sum = |times_ns: &mut dyn Iterator<Item = i64>| times_ns.fold(0, i64::saturating_add);
    // A transfer behind a kernel can still hold up the host, or another device.
    let transfers_ns = sum(&mut totals.transfers.values().map(TransferTotals::cost_ns));
    let kernels_ns = sum(&mut overall.devices.iter().map(|device| device.total_ns));
    // Its own commands say more than all of their kind, where the model has them all.
    let of_commands = |all_ns: i64| {
        if model.run.span != overall.range {
            return all_ns;
        }
        let commands = &fix.commands;
        all_ns.min(model.total_ns(commands.iter()).saturating_add(model.staging_ns(commands)))
    };
    // The ledger books one device's delays as the kernels of another that works meanwhile.
    let with_parts = |ns: i64, parts: &[Part]| {
        if overall.working_devices() > 1 {
            i64::MAX
        } else {
            ns.saturating_add(scope.sum_ns(parts))
        }
    };
    let cause_ns = match &fix.cause {
        Cause::HiddenMoves(_) => transfers_ns,
        Cause::PageableMemory(_) | Cause::CopiesInSharedMemory => of_commands(transfers_ns),
        Cause::ExposedTransfers(_) => {
            sum(&mut totals.devices.iter().map(|device| device.exposed_transfer_ns))
        }
        Cause::NeedlessUploads(_)
        | Cause::Relays(_)
        | Cause::OverwrittenMaps
        | Cause::SmallTransfers { .. } => {
            with_parts(transfers_ns, &[Part::Fills, Part::Latency, Part::Unknown])
        }
        Cause::CostlyLaunches(_) => with_parts(kernels_ns, &[Part::Latency, Part::Unknown]),
        Cause::Underfilled { .. } => of_commands(kernels_ns),
        Cause::Imbalance(_)
        | Cause::IdleDevices(_)
        | Cause::WrongDevice(_)
        | Cause::DebugBuilds(_) => kernels_ns,
        // These let the device work in more of the time in which it now stands.
        Cause::FrequentWaits(_)
        | Cause::HostTurns(_)
        | Cause::Oversleeps(_)
        | Cause::FixedSleeps { .. }
        | Cause::HostUpdates(_) => {
            with_parts(scope.untraced_ns() - scope.sum_ns(&[Part::Kernels, Part::Driver]), &[])
        }
        _ => i64::MAX,
    };
    cause_ns.min(run.untraced_ns())
}
