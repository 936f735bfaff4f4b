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
use super::cited::Cited;
use super::{Conclusion, Fault, Rule, RuleEntry};
use crate::base::units;
use crate::findings::finding;
use crate::model::analysis::Analysis;
use crate::totals::Totals;
use crate::totals::overall::Overall;

pub(super) const RULE: RuleEntry = RuleEntry {
    rule: finding::Rule { name: "misuse", title: "a use of OpenCL that is undefined" },
    new: |catalog| {
        Box::new(Observed {
            host_memory: HostMemory::new(catalog),
            arguments: Arguments::default(),
        })
    },
};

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
        let mut faults = self.host_memory.faults(overall);
        faults.extend(self.arguments.faults());
        for fault in &mut faults {
            fault.doubt_if_incomplete(overall);
        }
        faults.extend(shared_kernel::faults(overall));
        Conclusion::Faults(faults)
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
    fn add(&mut self, kind: Kind, cited: &Cited, describe: impl FnOnce() -> Fault) {
        cited.add_to(&mut self.0.entry(kind).or_insert_with(describe).citation);
    }

    fn take(&mut self) -> BTreeMap<Kind, Fault> {
        for fault in self.0.values_mut().filter(|fault| fault.citation.count > 1) {
            fault.message += &format!(" It happens {} times.", units::count(fault.citation.count));
        }
        std::mem::take(&mut self.0)
    }
}
