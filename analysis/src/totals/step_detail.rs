//! One step, command by command, and what set a slow one apart from it.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex};
use crate::base::units;
use crate::model::loops::{StepTime, Steps};
use crate::thresholds::NAMED_SHARE_OF_SLOW_STEP;
use crate::trace::run::{Class, Outcome, Role, Run};
use crate::trace::{OpenError, Trace};

const MAX_DIFFERENCES: usize = 3;

#[derive(Clone, Debug)]
pub struct StepCommand {
    /// Printable.
    pub label: String,
    pub device: Option<DeviceIndex>,
    pub bytes: Option<u64>,
    /// `None` without a device time.
    pub ran: Option<Span>,
    pub is_estimated: bool,
    pub source_line: Option<String>,
}

#[derive(Clone, Debug)]
pub struct StepDetail {
    pub step: StepTime,
    /// In the order in which they were enqueued, without markers and barriers.
    pub commands: Vec<StepCommand>,
    /// The count and the measured time of each kernel, kind of command and OpenCL function.
    sums: BTreeMap<String, Sum>,
    /// The time in which the host was in no call, and the recorder did no work.
    outside_ns: i64,
}

#[derive(Clone, Copy, Debug)]
struct Sum {
    count: i64,
    /// `None` if some had no measured time.
    total_ns: Option<i64>,
}

impl Sum {
    const ZERO: Self = Self { count: 0, total_ns: Some(0) };
}

impl StepCommand {
    fn of(run: &Run, index: CommandIndex) -> Self {
        let command = &run.commands[index];
        let operation = run.operation(index);
        let mut label = run.label(index);
        if operation.launch.is_none()
            && let Some(access) = operation.accesses.first()
        {
            label += &format!(" of {}", run.catalog.memory_label(access.memory));
        }
        Self {
            label,
            device: operation.device,
            bytes: operation.bytes,
            ran: command.span(),
            is_estimated: command.outcome == Outcome::Estimated,
            source_line: run.source_line(command.call),
        }
    }
}

impl Steps {
    /// Reads one of these steps from their trace.
    pub fn detail(&self, trace: &Trace, step: StepTime) -> Result<StepDetail, OpenError> {
        let run = trace.load(step.span.hull(step.calls))?;
        let is_in_step = |call: CallIndex| {
            step.calls.contains(run.calls[call].begin_ns)
                && run.catalog.threads[run.site(call).thread].process == self.process
        };
        let mut sums = BTreeMap::new();
        let mut add = |name: String, ns: Option<i64>| {
            let sum = sums.entry(name).or_insert(Sum::ZERO);
            sum.count += 1;
            sum.total_ns = sum.total_ns.zip(ns).map(|(total_ns, ns)| total_ns.saturating_add(ns));
        };

        let working = run.commands.indexes().filter(|&command| {
            is_in_step(run.commands[command].call)
                && !run.operation(command).forwarded
                && run.class(command) != Class::Ordering
        });
        let mut commands = Vec::new();
        for command in working.sorted_by_key(|&command| run.enqueue_order(command)) {
            let prefix = if run.class(command) == Class::Kernel { "kernel " } else { "" };
            let measured_ns = run.commands[command].measured_span().map(Span::duration_ns);
            add(format!("{prefix}{}", run.label(command)), measured_ns);
            commands.push(StepCommand::of(&run, command));
        }

        let mut busy = Vec::new();
        for (index, call) in run.calls.entries() {
            let site = run.site(index);
            if is_in_step(index) && site.role != Role::Callback {
                add(units::shortened(&site.function, 40), Some(call.span().duration_ns()));
                busy.push(call.span());
            }
        }
        let threads =
            run.catalog.threads.entries().filter(|(_, thread)| thread.process == self.process);
        let recording =
            threads.flat_map(|(index, _)| run.catalog.own_work(index).within(step.calls));
        busy.extend(recording);
        let outside_ns = step.calls.duration_ns() - SpanSet::union_of(busy).overlap_ns(step.calls);
        Ok(StepDetail { step, commands, sums, outside_ns })
    }
}

impl StepDetail {
    /// What this step had more of than the typical one, as printable phrases, the costliest first.
    pub fn differences(&self, typical: &Self) -> Vec<String> {
        let longer_ns = self.step.untraced_ns() - typical.step.untraced_ns();
        let least_ns = ((longer_ns as f64 * NAMED_SHARE_OF_SLOW_STEP) as i64).max(1);
        let mut differences = Vec::new();
        for (name, sum) in &self.sums {
            let usual = typical.sums.get(name).unwrap_or(&Sum::ZERO);
            let more = sum.count - usual.count;
            let more_ns = sum.total_ns.zip(usual.total_ns).map(|(ns, usual_ns)| ns - usual_ns);
            differences.push(match more_ns {
                Some(ns) if more > 0 => {
                    (ns, format!("{more} more {name} (+{})", units::duration(ns)))
                }
                Some(ns) => (ns, format!("+{} in {name}", units::duration(ns))),
                None if more > 0 => (least_ns, format!("{more} more {name} (not timed)")),
                None => continue,
            });
        }
        let outside_ns = self.outside_ns - typical.outside_ns;
        let outside = format!("+{} on the host, outside OpenCL", units::duration(outside_ns));
        differences.push((outside_ns, outside));
        differences.retain(|&(ns, _)| ns >= least_ns);
        differences.into_iter().k_largest(MAX_DIFFERENCES).map(|(_, phrase)| phrase).collect()
    }
}
