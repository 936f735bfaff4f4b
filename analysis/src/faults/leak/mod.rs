//! Objects pile up step after step.
//!
//! A pile is of objects of one kind that are made between the commands of most of the run, are each used
//! only briefly, and are still held when the last command is enqueued. So what a program sets up once
//! and never releases is none, and neither is a pool whose members stay in use. It is wrong about a
//! program that keeps every step's buffer on purpose and never uses it again.

mod events;
mod pile;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::pile::{Made, Pile};
use super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::trace::catalog::{HeldEvents, Object};
use crate::trace::run::{Role, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "leak",
    title: "objects that pile up",
    new: |catalog| {
        let processes = catalog.processes.indexes().map(|own| (own, Holdings::of(catalog, own)));
        Box::new(Observed {
            processes: processes.filter(|own| !own.1.marks_ns.is_empty()).collect(),
        })
    },
};

/// A pile of like objects grows between commands at least so often.
const MIN_ROUNDS: u64 = 16;

/// A function, and where it was called.
type Enqueue = (Arc<str>, Option<StackIndex>);

struct Observed {
    /// Those that made enough objects.
    processes: BTreeMap<ProcessIndex, Holdings>,
}

/// The objects of one process, and how its commands fall between their creations.
#[derive(Default)]
struct Holdings {
    /// In order of time.
    made: Vec<Made>,
    events: Vec<HeldEvents>,
    /// When each object was made, and each count of events was taken. Sorted.
    marks_ns: Vec<i64>,
    /// How many commands were enqueued before each mark, and in all. Until the end, since the last.
    commands: Vec<u64>,
    working: Option<Span>,
    last_uses_ns: FxHashMap<Object, i64>,
    stacks: FxHashMap<Object, StackIndex>,
    /// The enqueue calls behind the examples of held events.
    examples: FxHashMap<u64, Option<Enqueue>>,
}

impl Holdings {
    fn of(catalog: &Catalog, process: ProcessIndex) -> Self {
        let lifetimes = catalog.processes[process].lifetimes().iter();
        let mut made = Vec::from_iter(
            lifetimes.filter_map(|&(object, life)| Made::new(catalog, object, life)),
        );
        made.sort_by_key(|own| own.life.created_ns);
        let mut counts = BTreeMap::<_, u64>::new();
        made.iter().for_each(|own| *counts.entry(own.noun).or_default() += 1);
        made.retain(|own| counts[own.noun] >= MIN_ROUNDS);
        let events = events::worth_following(catalog.held_events(process));
        let times_ns = made.iter().map(|own| own.life.created_ns);
        let mut marks_ns = Vec::from_iter(times_ns.chain(events.iter().map(|own| own.at_ns)));
        marks_ns.sort_unstable();
        let examples = events.iter().flat_map(|own| &own.commands).map(|&id| (id, None)).collect();
        let commands = vec![0; marks_ns.len() + 1];
        Self { made, events, marks_ns, commands, examples, ..Self::default() }
    }

    /// How many commands were enqueued before a mark.
    fn commands_before(&self, mark_ns: i64) -> u64 {
        self.commands[self.marks_ns.partition_point(|&own| own < mark_ns)]
    }

    fn all_commands(&self) -> u64 {
        self.commands[self.marks_ns.len()]
    }

    fn add_examples(&mut self, run: &Run) {
        for (&id, call) in self.examples.iter_mut().filter(|(_, call)| call.is_none()) {
            let site = run.command_with_id(id).map(|own| run.site(run.commands[own].call));
            *call = site.map(|site| (site.function.clone(), site.stack));
        }
    }
}

impl Rule for Observed {
    fn observe(&mut self, analysis: &Analysis) {
        if self.processes.is_empty() {
            return;
        }
        let (run, catalog) = (&*analysis.run, &*analysis.run.catalog);
        let mut last_ns = run.operations.map(|_| None);
        for command in run.commands.iter().filter(|own| run.owns(run.calls[own.call].begin_ns)) {
            let (queue, at_ns) =
                (run.operations[command.operation].queue, run.calls[command.call].begin_ns);
            last_ns[command.operation] = last_ns[command.operation].max(Some(at_ns));
            if let Some(own) = self.processes.get_mut(&catalog.queues[queue].process) {
                own.commands[own.marks_ns.partition_point(|&mark_ns| mark_ns <= at_ns)] += 1;
                let now = Span::new(at_ns, at_ns);
                own.working = Some(own.working.map_or(now, |so_far| so_far.hull(now)));
            }
        }
        for (operation, last_ns) in run.operations.iter().zip(last_ns.iter()) {
            let queue = &catalog.queues[operation.queue];
            let (Some(own), Some(at_ns)) = (self.processes.get_mut(&queue.process), *last_ns)
            else {
                continue;
            };
            let memories = operation.accesses.iter().flat_map(|own| [own.memory, own.root]);
            let used = (memories.map(Object::Memory))
                .chain(operation.launch.map(|launch| Object::Kernel(launch.kernel)))
                .chain([Object::Queue(operation.queue)])
                .chain(queue.context.map(Object::Context));
            for object in used {
                let last_ns = own.last_uses_ns.entry(object).or_insert(at_ns);
                *last_ns = at_ns.max(*last_ns);
            }
        }
        for site in run.sites.iter() {
            if let (Role::Create(object), Some(stack)) = (site.role, site.stack)
                && let Some(own) = self.processes.get_mut(&catalog.threads[site.thread].process)
            {
                own.stacks.insert(object, stack);
            }
        }
        self.processes.values_mut().for_each(|own| own.add_examples(run));
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let mut faults = Vec::new();
        for (&process, holdings) in &mut self.processes {
            let mut sum = 0;
            holdings.commands.iter_mut().for_each(|own| (sum, *own) = (sum + *own, sum + *own));
            let piles = Pile::all(holdings, overall.range);
            faults.extend(piles.iter().map(|pile| pile.fault(holdings, process, overall)));
            faults.extend(events::fault(holdings, process, overall));
        }
        // The releases may be in the missing part.
        faults.retain(|_| overall.losses.is_empty());
        faults.sort_by_key(|fault| fault.severity);
        Conclusion::Faults(faults)
    }
}

/// `1`, `2.5`, `0.10`: a count for each step.
fn mean(total: u64, steps: u64) -> String {
    match total as f64 / steps.max(1) as f64 {
        mean if mean >= 10.0 || (mean >= 0.95 && (mean - mean.round()).abs() < 0.05 * mean) => {
            units::count(mean.round() as u64)
        }
        mean if mean >= 1.0 => format!("{mean:.1}"),
        mean => format!("{mean:.2}"),
    }
}

/// How many steps of the process's main loop begin within `span`. `None` unless they fill most of it.
fn steps_within(span: Span, process: ProcessIndex, overall: &Overall) -> Option<u64> {
    let steps = overall.structure.steps.as_ref().filter(|own| own.process == process)?;
    let inside =
        Vec::from_iter(steps.sample.iter().filter(|own| span.contains(own.calls.start_ns)));
    let filled_ns = inside.first()?.calls.hull(inside.last()?.calls).duration_ns();
    (filled_ns >= span.duration_ns() / 2)
        .then(|| steps.count.saturating_mul(inside.len() as u64) / steps.sample.len() as u64)
}
