//! A use that the specification forbids or leaves undefined, and that the driver let through.
//!
//! Such a program often works on one driver and breaks on the next. `host_memory` follows the host's
//! side of non-blocking transfers, `arguments` what kernels are given, and `shared_kernel` the
//! arguments that threads overwrite. Each says when it can be wrong.

mod arguments;
mod host_memory;
mod shared_kernel;

use std::collections::BTreeMap;

use self::arguments::Arguments;
use self::host_memory::HostMemory;
use super::*;
use crate::base::span::Span;
use crate::base::table::*;
use crate::base::units;
use crate::findings::citation::SHOWN_COMMANDS;
use crate::totals::MAX_LISTED_COMMANDS;
use crate::trace::run::Run;

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "misuse",
    title: "a use of OpenCL that is undefined",
    new: |catalog| {
        Box::new(Observed { host_memory: HostMemory::new(catalog), ..Observed::default() })
    },
};

type Tier = (Severity, Certainty);
const PROVEN: Tier = (Severity::Error, Certainty::Proven);
const LIKELY: Tier = (Severity::Error, Certainty::Likely);
const POSSIBLE: Tier = (Severity::Note, Certainty::Possible);

#[derive(Default)]
struct Observed {
    host_memory: HostMemory,
    arguments: Arguments,
}

impl Rule for Observed {
    fn observe(&mut self, analysis: &Analysis) {
        self.host_memory.add(analysis);
        self.arguments.add(analysis);
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        let mut faults = shared_kernel::faults(overall);
        let mut by_order = self.host_memory.faults(overall);
        by_order.extend(std::mem::take(&mut self.arguments).faults());
        for fault in by_order.iter_mut().filter(|_| !overall.losses.is_empty()) {
            (fault.severity, fault.certainty) = POSSIBLE;
            fault.message += " The trace is incomplete, and the missing part may put this right.";
        }
        faults.extend(by_order);
        faults.sort_by_key(|fault| (fault.severity, fault.certainty));
        Conclusion::Faults(faults)
    }
}

/// A command, with what is needed to speak of it after its window.
#[derive(Clone, Copy)]
struct Cited {
    id: u64,
    call: Span,
    kernel: Option<KernelIndex>,
    memory: Option<MemoryIndex>,
    stack: Option<StackIndex>,
}

impl Cited {
    fn new(run: &Run, command: CommandIndex) -> Self {
        let operation = run.operation(command);
        Self {
            id: run.id(command),
            call: run.call_of(command).span(),
            kernel: operation.launch.map(|launch| launch.kernel),
            memory: operation.accesses.first().map(|access| access.memory),
            stack: run.site(run.commands[command].call).stack,
        }
    }

    /// `read of buffer 2 (command 3, solver.c:41)`.
    fn phrase(&self, noun: &str, catalog: &Catalog) -> String {
        let of = self.memory.map(|own| format!(" of {}", catalog.memory_label(own)));
        let line = self.stack.and_then(|own| catalog.source_line(own)).map(|at| format!(", {at}"));
        format!(
            "{noun}{} (command {}{})",
            of.unwrap_or_default(),
            self.id,
            line.unwrap_or_default()
        )
    }
}

/// The instances of each kind of misuse. The first gives the words.
struct Tally<Kind>(BTreeMap<Kind, Fault>);

impl<Kind> Default for Tally<Kind> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Kind: Ord> Tally<Kind> {
    fn add(&mut self, kind: Kind, cited: Cited, describe: impl FnOnce() -> Fault) {
        let citation = &mut self.0.entry(kind).or_insert_with(describe).citation;
        citation.count += 1;
        if citation.commands.len() < SHOWN_COMMANDS {
            citation.place = Some(citation.place.map_or(cited.call, |own| own.hull(cited.call)));
        }
        if citation.commands.len() < MAX_LISTED_COMMANDS {
            citation.commands.push(cited.id);
            citation.subjects.kernels.extend(cited.kernel);
            citation.subjects.memories.extend(cited.memory);
            citation.subjects.stacks.extend(cited.stack);
        }
    }

    fn faults(self) -> impl Iterator<Item = (Kind, Fault)> {
        self.0.into_iter().map(|(kind, mut fault)| {
            if fault.citation.count > 1 {
                fault.message +=
                    &format!(" It happens {} times.", units::count(fault.citation.count));
            }
            (kind, fault)
        })
    }
}
