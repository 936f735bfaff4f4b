//! One step, command by command, and what set a slow one apart from it.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::base::span::{Span, SpanSet};
use crate::base::table::*;
use crate::base::units;
use crate::model::loops::{StepTime, Steps};
use crate::trace::run::{Class, Outcome, Role};
use crate::trace::{OpenError, Trace};

const OWN_WORK: &str = "clscope's own stacks and fingerprints";
const MAX_DIFFERENCES: usize = 3;
/// A difference is named if it is one part in this many of what the step took longer.
const NAMED_SHARE: i64 = 10;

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
    sums: BTreeMap<String, (i64, Option<i64>)>,
    /// The time in which the host was in no call.
    outside_ns: i64,
}

impl Steps {
    /// Reads one of these steps from their trace.
    pub fn detail(&self, trace: &Trace, step: StepTime) -> Result<StepDetail, OpenError> {
        let run = trace.load(step.span.hull(step.calls))?;
        let is_own = |call: CallIndex| {
            step.calls.contains(run.calls[call].begin_ns)
                && run.catalog.threads[run.site(call).thread].process == self.process
        };
        let mut sums = BTreeMap::<String, (i64, Option<i64>)>::new();
        let mut add = |name: String, ns: Option<i64>| {
            let (count, total_ns) = sums.entry(name).or_insert((0, Some(0)));
            (*count, *total_ns) = (*count + 1, total_ns.zip(ns).map(|(a, b)| a.saturating_add(b)));
        };
        let mut commands = Vec::new();
        let own = run.commands.indexes().filter(|&own| {
            is_own(run.commands[own].call)
                && !run.operation(own).forwarded
                && run.class(own) != Class::Ordering
        });
        for index in own.sorted_by_key(|&own| run.enqueue_order(own)) {
            let (command, operation, label) =
                (&run.commands[index], run.operation(index), run.label(index));
            let name = if command.class == Class::Kernel {
                format!("kernel {label}")
            } else {
                label.clone()
            };
            add(name, command.measured_span().map(Span::duration_ns));
            commands.push(StepCommand {
                label: match operation.accesses.first().filter(|_| operation.launch.is_none()) {
                    Some(access) => {
                        format!("{label} of {}", run.catalog.memory_label(access.memory))
                    }
                    None => label,
                },
                device: operation.device,
                bytes: operation.bytes,
                ran: command.span(),
                is_estimated: command.outcome == Outcome::Estimated,
                source_line: run.source_line(command.call),
            });
        }
        let calls = run
            .calls
            .indexes()
            .filter(|&call| is_own(call) && run.site(call).role != Role::Callback)
            .collect_vec();
        for &call in &calls {
            add(
                units::shortened(&run.site(call).function, 40),
                Some(run.calls[call].span().duration_ns()),
            );
        }
        let threads = run.catalog.threads.entries().filter(|own| own.1.process == self.process);
        let own_work =
            threads.flat_map(|(own, _)| run.catalog.own_work(own).overlapping(step.calls));
        let own_work = SpanSet::union_of(own_work.copied().collect());
        sums.insert(OWN_WORK.into(), (0, Some(own_work.overlap_ns(step.calls))));
        let spans = calls.iter().map(|&call| run.calls[call].span());
        let in_calls = SpanSet::union_of(spans.chain(own_work.spans().iter().copied()).collect());
        let outside_ns = step.calls.duration_ns() - in_calls.overlap_ns(step.calls);
        Ok(StepDetail { step, commands, sums, outside_ns })
    }
}

impl StepDetail {
    /// What this step had more of than the typical one, as printable phrases, the costliest first.
    pub fn differences(&self, typical: &Self) -> Vec<String> {
        let least_ns =
            ((self.step.span.duration_ns() - typical.step.span.duration_ns()) / NAMED_SHARE).max(1);
        let of_sums = self.sums.iter().filter_map(|(name, &(count, total_ns))| {
            let (usual_count, usual_ns) = typical.sums.get(name).copied().unwrap_or((0, Some(0)));
            let more_ns = total_ns.zip(usual_ns).map(|(own, usual)| own - usual);
            let more =
                (count > usual_count).then(|| format!("{} more {name}", count - usual_count));
            match (more, more_ns) {
                (Some(more), Some(ns)) => Some((ns, format!("{more} (+{})", units::duration(ns)))),
                (Some(more), None) => Some((least_ns, format!("{more} (not timed)"))),
                (None, ns) => Some((ns?, format!("+{} in {name}", units::duration(ns?)))),
            }
        });
        let outside_ns = self.outside_ns - typical.outside_ns;
        let outside =
            (outside_ns, format!("+{} on the host, outside OpenCL", units::duration(outside_ns)));
        let large = of_sums.chain([outside]).filter(|own| own.0 >= least_ns);
        large.k_largest(MAX_DIFFERENCES).map(|own| own.1).collect()
    }
}
