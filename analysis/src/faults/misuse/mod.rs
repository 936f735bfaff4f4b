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
use super::{Fault, how_often};
use crate::model::analysis::Analysis;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;

pub(super) struct Misuse {
    host_memory: HostMemory,
    arguments: Arguments,
}

impl Misuse {
    pub fn new(catalog: &Catalog) -> Self {
        Self { host_memory: HostMemory::new(catalog), arguments: Arguments::default() }
    }

    pub fn add(&mut self, analysis: &Analysis) {
        self.host_memory.add(analysis);
        self.arguments.add(analysis);
    }

    pub fn faults(&mut self, overall: &Overall) -> Vec<Fault> {
        let mut faults = self.host_memory.faults(overall);
        faults.extend(std::mem::take(&mut self.arguments.tally).into_values());
        for fault in &mut faults {
            fault.message += &how_often(fault.citation.count);
            fault.doubt_if_incomplete(overall);
        }
        faults.extend(shared_kernel::faults(overall));
        faults
    }
}

/// The instances of each kind of misuse. The first gives the words.
type Tally<Kind> = BTreeMap<Kind, Fault>;
