//! The laws that the numbers of every report keep, whatever the trace.
//!
//! A debug build checks each report that it makes, so every test does.

use super::Report;
use crate::findings::finding::Finding;
use crate::totals::time_use::{Part, TimeSplit, TimeUse};

/// Gathers the laws that do not hold, each with its figures.
#[derive(Default)]
struct Breaches(Vec<String>);

impl Breaches {
    fn equal(&mut self, law: &str, ns: i64, expected_ns: i64) {
        if ns != expected_ns {
            self.0.push(format!("{law}: {ns} ns is not {expected_ns} ns"));
        }
    }

    fn at_most(&mut self, law: &str, ns: i64, limit_ns: i64) {
        if ns > limit_ns {
            self.0.push(format!("{law}: {ns} ns is over {limit_ns} ns"));
        }
    }
}

impl Report {
    /// One line for each law that the report breaks.
    pub fn broken_laws(&self) -> Vec<String> {
        let mut breaches = Breaches::default();
        self.check_parts(&mut breaches);
        self.check_devices(&mut breaches);
        self.check_tracing(&mut breaches);
        for finding in &self.findings {
            self.check_saving(finding, &mut breaches);
        }
        let combined_ns = self.combined_saving_ns().unwrap_or(0);
        breaches.at_most("all fixes fit the run", combined_ns, self.time_use.run.untraced_ns());
        breaches.0
    }

    fn check_parts(&self, breaches: &mut Breaches) {
        let (time_use, run_ns) = (&self.time_use, self.totals.span.duration_ns());
        breaches.equal("the parts add up to the run", time_use.run.total_ns(), run_ns);
        let phases_ns = time_use.phases.iter().map(|phase| phase.span.duration_ns()).sum();
        breaches.equal("the phases add up to the run", phases_ns, run_ns);
        for part in Part::all() {
            let of_phases = [time_use.start_up, time_use.main, time_use.other, time_use.shutdown];
            let of_phases = of_phases.map(|split| split[part]);
            breaches.equal(part.key(), time_use.run[part], of_phases.iter().sum());
            breaches.at_most("no part is negative", 0, of_phases.into_iter().fold(0, i64::min));
        }
        let path = self.totals.critical_path;
        let path_ns = path.kernel_ns + path.transfer_ns + path.host_ns + path.other_ns;
        breaches.equal("the critical path is as long as the run", path_ns, run_ns);
    }

    fn check_devices(&self, breaches: &mut Breaches) {
        let (run, totals) = (&self.time_use.run, &self.totals);
        let busy_ns = self.time_use.concurrency_ns.iter().skip(1).sum();
        breaches.equal("kernels take the time in which one ran", run[Part::Kernels], busy_ns);
        let kernels_ns = totals.critical_path.kernel_ns;
        if totals.forwarded_commands == 0 && totals.devices.len() == 1 {
            breaches.at_most("critical kernels are some of all", kernels_ns, busy_ns);
        }
        for device in totals.devices.iter() {
            let working_ns = device.kernel_ns + device.exposed_transfer_ns + device.other_ns;
            let run_ns = totals.span.duration_ns();
            breaches.equal("a device's times add up", working_ns + device.idle_ns, run_ns);
            let reasons_ns = device.idle.parts().iter().map(|&(_, ns)| ns).sum();
            breaches.equal("a device's idle reasons add up", reasons_ns, device.idle_ns);
            breaches.at_most("a device's kernels are some of all", device.kernel_ns, busy_ns);
        }
    }

    fn check_tracing(&self, breaches: &mut Breaches) {
        let (run, cost_ns) = (&self.time_use.run, self.totals.tracing_cost_ns);
        breaches.equal("tracing has one cost", cost_ns, run[Part::Tracing]);
        if let Some(budget) = &self.budget {
            let millionths = |split: &TimeSplit| {
                (1e6 * split[Part::Tracing] as f64 / split.untraced_ns().max(1) as f64) as i64
            };
            let TimeUse { steps, main, other, .. } = &self.time_use;
            let of_loop = steps.as_ref().map_or(0, |_| millionths(&(*main + *other)));
            let stated = (budget.reached_percent * 1e4) as i64;
            if stated.abs_diff(millionths(run).max(of_loop)) > 1 + stated.unsigned_abs() / 1_000_000
            {
                breaches.0.push(format!("the slow-down of {stated} millionths is not that cost's"));
            }
        }
    }

    fn check_saving(&self, finding: &Finding, breaches: &mut Breaches) {
        let Some(saving_ns) = finding.saving_ns else { return };
        let law = |law: &str| format!("{}: {law}", finding.rule);
        let low_ns = finding.saving_low_ns.unwrap_or(saving_ns);
        let high_ns = finding.saving_high_ns.unwrap_or(saving_ns);
        breaches.at_most(&law("a range starts at 0 or more"), 0, low_ns);
        breaches.at_most(&law("a saving lies in its range"), low_ns, saving_ns);
        breaches.at_most(&law("a saving lies in its range"), saving_ns, high_ns);
        let run_ns = self.time_use.run.untraced_ns();
        let most_ns = high_ns.max(finding.saving_alone_ns.unwrap_or(0));
        breaches.at_most(&law("a saving fits the untraced run"), most_ns, run_ns);
        if let Some(cause_ns) = finding.cause_ns {
            breaches.at_most(&law("a saving fits its cause"), most_ns, cause_ns);
        }
        if let Some(loop_ns) = self.time_use.untraced_loop_ns() {
            let in_loop_ns = finding.part_in_loops_ns.unwrap_or(high_ns);
            breaches.at_most(&law("a saving fits the untraced loop"), in_loop_ns, loop_ns);
        }
    }
}
