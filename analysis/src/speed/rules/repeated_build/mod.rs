//! Set-up is done again inside the loop: contexts, queues, builds, kernels or buffers.
//!
//! Its cost is in the calls that make and release the objects, and in each object's first use, when
//! the driver allocates memory or compiles. Page faults inside a kernel on the CPU are estimated from
//! the time that releasing the memory took. It is wrong where the builds are the point, as in a tuner.

mod repeats;

use std::sync::Arc;

use clscope_format::Memory;

use self::repeats::{Repeats, SetUp};
use super::wording::list;
use super::*;
use crate::base::hardware::{HOST_COPY_BYTES_PER_NS, MIN_FIRST_USE_NS, TOUCH_OVER_RELEASE};
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::model::hardware::{Latency, Rate};
use crate::model::replay::Cut;
use crate::trace::catalog::Object;
use crate::trace::run::{Class, Operation, Role, Site};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "repeated-build",
    title: "set-up repeated inside the loop",
    new: |_| Box::new(Observed::default()),
};

/// Page faults are taken to be no more than this share of a command's time.
const MAX_FAULT_SHARE: f64 = 0.8;
/// A kind of set-up is named if it costs one part in this many of the costliest.
const NAMED_SHARE: i64 = 20;

#[derive(Default)]
struct Observed {
    /// Finding at the first window.
    repeats: Option<Arc<Repeats>>,
    costs: [Cost; SetUp::ALL.len()],
    /// The objects that a command has used: queues, kernels and memory.
    used: [Marks; 3],
    /// The commands that were the first to use a repeated object, and the first to use such memory.
    first_uses: IdSet,
    first_touches: IdSet,
    remade_bytes: u64,
    /// The largest of the buffers that were made again, and how many were larger than all before.
    largest_bytes: u64,
    growths: u64,
}

#[derive(Default)]
struct Cost {
    made: u64,
    calls_ns: i64,
    releases_ns: i64,
    /// The call that took longest, of those that have a source line if any has.
    longest: Option<((bool, i64), Span, Site)>,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let Context { run, catalog, .. } = *context;
        let find = || Arc::new(Repeats::of(catalog, context.looping, context.step_count));
        let repeats = self.repeats.get_or_insert_with(find).clone();
        if repeats.is_empty() {
            return;
        }
        let set_ups = run.sites.map(|site| repeats.of_site(site));
        for call in run.calls.iter().filter(|call| run.owns(call.begin_ns)) {
            let site = &run.sites[call.site];
            let Some(set_up) = set_ups[call.site].filter(|_| repeats.covers(catalog, site, call))
            else {
                continue;
            };
            let (cost, ns) = (&mut self.costs[set_up as usize], call.span().duration_ns());
            cost.calls_ns = cost.calls_ns.saturating_add(ns);
            match site.role {
                Role::Plain => cost.releases_ns = cost.releases_ns.saturating_add(ns),
                Role::Create(Object::Program(_)) => {}
                role => {
                    cost.made += 1;
                    if let Role::Create(Object::Memory(own)) = role {
                        let bytes = catalog.memories[own].size_bytes;
                        self.remade_bytes = self.remade_bytes.saturating_add(bytes);
                        self.growths += u64::from((1..bytes).contains(&self.largest_bytes));
                        self.largest_bytes = self.largest_bytes.max(bytes);
                    }
                    let rank = (site.stack.is_some(), ns);
                    if cost.longest.as_ref().is_none_or(|own| rank > own.0) {
                        cost.longest = Some((rank, call.span(), site.clone()));
                    }
                }
            }
        }
        for command in context.in_order(|_| true) {
            self.note_first_use(&repeats, run.operation(command), run.id(command));
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let (first_uses, first_touches) =
            (std::mem::take(&mut self.first_uses), std::mem::take(&mut self.first_touches));
        let described = self.repeats.take().zip(self.describe(&overall.catalog, first_uses.len()));
        Conclusion::of([described.map(|(repeats, (place, description))| {
            let releases_ns = self.costs[SetUp::Buffer as usize].releases_ns as f64;
            let fix = Arc::new(Fix {
                repeats,
                first_uses,
                first_touches,
                latencies: overall.hardware.latencies(),
                copy_rate: overall.hardware.host_copy_rate(),
                fault_ns_per_byte: releases_ns * TOUCH_OVER_RELEASE
                    / self.remade_bytes.max(1) as f64,
            });
            let candidate = Candidate::citing(
                move |_| Some(description.clone()),
                move |context| fix.clone().select(context),
            );
            Candidate { place: Some(place), ..candidate }
        })])
    }
}

impl Observed {
    fn note_first_use(&mut self, repeats: &Repeats, operation: &Operation, id: u64) {
        fn is_first(used: &mut Marks, is_repeat: bool, index: impl TableIndex) -> bool {
            let is_first = is_repeat && !used.has(index);
            is_first.then(|| used.add(index)).is_some()
        }
        let [queues, kernels, memories] = &mut self.used;
        let mut uses =
            is_first(queues, repeats.has(SetUp::Queue, operation.queue), operation.queue);
        if let Some(kernel) = operation.launch.map(|launch| launch.kernel) {
            uses |= is_first(kernels, repeats.has(SetUp::Kernel, kernel), kernel);
        }
        for root in operation.accesses.iter().map(|access| access.root) {
            if is_first(memories, repeats.has(SetUp::Buffer, root), root) {
                self.first_touches.insert(id);
                uses = true;
            }
        }
        if uses {
            self.first_uses.insert(id);
        }
    }

    /// Also gives the place of the costliest call.
    fn describe(&self, catalog: &Catalog, first_uses: u64) -> Option<(Span, Description)> {
        let mut costs: Vec<_> =
            SetUp::ALL.into_iter().zip(&self.costs).filter(|own| own.1.made > 0).collect();
        costs.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.calls_ns));
        let (_, costliest) = *costs.first()?;
        let (_, place, site) = costliest.longest.as_ref()?;
        let has = |set_up| self.costs[set_up as usize].made > 0;
        // A build or a buffer can be cheap to make, and costly at its first use.
        costs.retain(|&(set_up, cost)| {
            cost.calls_ns >= costliest.calls_ns / NAMED_SHARE
                || matches!(set_up, SetUp::ChangedBuild | SetUp::Buffer)
        });
        let phrase = |&(set_up, cost): &(SetUp, &Cost)| {
            let noun = ["context", "queue", "repeated build", "build", "kernel object", "buffer"]
                [set_up as usize];
            let changed = if set_up == SetUp::ChangedBuild { " of a changed source" } else { "" };
            format!(
                "{}{changed} ({})",
                units::counted(cost.made, noun),
                units::duration(cost.calls_ns)
            )
        };
        let message = format!(
            "The program makes again what it could have kept: {}, counting the calls that make and release \
             them. The costliest is {}.{}",
            list(costs.iter().map(phrase)),
            site.phrase(catalog),
            match first_uses {
                0 => String::new(),
                count => format!(
                    " The first use of a new object costs more too, in {}.",
                    units::counted(count, "command")
                ),
            },
        );
        let fix = match costs[0].0 {
            _ if has(SetUp::Context) => {
                "Open one context and one queue before the loop, build the program once, and keep them."
            }
            _ if has(SetUp::ChangedBuild) => {
                "If the sources or options differ only in constants, pass those as kernel arguments, and build once before the loop."
            }
            SetUp::Build => {
                "Build the program once before the loop, and keep its kernels; pass what changes as arguments."
            }
            SetUp::Queue => {
                "Create the queue once before the loop. Releasing it flushes it, so call clFlush there instead."
            }
            SetUp::Kernel if !has(SetUp::Buffer) => {
                "Create the kernel objects once before the loop, one for each thread."
            }
            _ if self.growths * 4 > self.costs[SetUp::Buffer as usize].made => {
                "The buffers keep growing, so create each once at its largest size, or double it when it is full."
            }
            _ => {
                "Create the buffers once before the loop, and reuse each when the commands that use it have ended."
            }
        };
        let weight = if costs.iter().any(|(_, cost)| cost.made > 1) {
            Weight::BySaving
        } else {
            Weight::StartUp
        };
        let certainty =
            if has(SetUp::ChangedBuild) { Certainty::Likely } else { Certainty::Proven };
        Some((*place, Description::new(weight, message, fix)?.with(certainty)))
    }
}

struct Fix {
    repeats: Arc<Repeats>,
    first_uses: IdSet,
    first_touches: IdSet,
    latencies: Table<DeviceIndex, Latency>,
    copy_rate: Rate,
    fault_ns_per_byte: f64,
}

impl Fix {
    fn select<'a>(self: Arc<Self>, context: &Context<'a>) -> Selection<'a> {
        let (analysis, run, catalog) = (context.analysis, context.run, context.catalog);
        let set_ups = run.sites.map(|site| self.repeats.of_site(site));
        let (uses, touches) =
            (context.commands_in(&self.first_uses), context.commands_in(&self.first_touches));
        Selection::changing(uses.clone(), move |call, command| {
            let (own, site) = (&run.calls[call], run.site(call));
            match command {
                Some(command) if uses.has(command) => {
                    self.first_use_cut(analysis, command, touches.has(command))
                }
                None if set_ups[own.site].is_some() && self.repeats.covers(catalog, site, own) => {
                    // The copy that CL_MEM_COPY_HOST_PTR makes would still have to be made.
                    let copied = match site.role {
                        Role::Create(Object::Memory(at)) => Some(&catalog.memories[at]),
                        _ => None,
                    };
                    let copied = copied.filter(|memory| memory.flags & Memory::COPY_HOST_PTR != 0);
                    let left_ns =
                        copied.map_or(0, |memory| self.copy_rate.time_ns(memory.size_bytes));
                    Cut::call((own.span().duration_ns() - left_ns).max(0))
                }
                _ => Cut::default(),
            }
        })
    }

    fn first_use_cut(
        &self,
        analysis: &crate::model::analysis::Analysis,
        command: CommandIndex,
        touches: bool,
    ) -> Cut {
        let (run, graph) = (&*analysis.run, &analysis.graph);
        let operation = run.operation(command);
        let Some(device) = operation.device else { return Cut::default() };
        let inferred = analysis.residency.transfers_for(command).iter();
        let staged_bytes =
            operation.bytes.filter(|_| matches!(run.class(command), Class::Transfer(_)));
        let moving_ns = inferred.map(|own| own.span.duration_ns()).sum::<i64>()
            + (staged_bytes.unwrap_or(0) as f64 / HOST_COPY_BYTES_PER_NS) as i64;
        let excess_ns = |ns: i64, usual_ns: i64| {
            Some(ns - usual_ns - moving_ns).filter(|&ns| ns >= MIN_FIRST_USE_NS).unwrap_or(0)
        };
        let remade = operation
            .accesses
            .iter()
            .filter(|own| touches && self.repeats.has(SetUp::Buffer, own.root));
        let written = remade.filter(|own| own.mode != clscope_format::AccessMode::Read);
        let bytes = written.map(|own| own.length_bytes as f64).sum::<f64>();
        let faults_ns = if run.catalog.own_memory(device).is_none() {
            bytes * self.fault_ns_per_byte
        } else {
            0.0
        };
        Cut {
            call_ns: excess_ns(graph.own_call_ns(command), self.latencies[device].call_ns),
            lag_ns: excess_ns(graph.lag_ns(command), self.latencies[device].start_ns),
            run_ns: faults_ns
                .min(run.commands[command].known_duration_ns() as f64 * MAX_FAULT_SHARE)
                as i64,
            ..Cut::default()
        }
    }
}
