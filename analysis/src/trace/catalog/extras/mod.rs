//! Evidence that says more about what the catalog lists: what threads did between their calls, what
//! transfers carried, and what the program calls things.

mod fingerprints;
mod folded;
mod host;
mod objects;
mod ranges;

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::{JobRank, KeptRange, Limitation, MachineGpu};

pub(crate) use self::fingerprints::{Blocks, Likeness};
use self::folded::FoldedCalls;
pub use self::host::HostFunctions;
pub use self::objects::KernelResources;
pub use self::ranges::NamedRange;
use super::Catalog;
use super::source::Source;
use crate::base::span::Span;
use crate::base::table::ProcessIndex;
use crate::base::units;

#[derive(Debug, Default)]
pub(super) struct Extras {
    limitations: BTreeSet<String>,
    gpu_maker: Option<String>,
    kept_span: Option<Span>,
    ranks: BTreeMap<ProcessIndex, u32>,
    /// By time.
    folded: Vec<FoldedCalls>,
    host: host::HostEvidence,
    fingerprints: fingerprints::Fingerprints,
    objects: objects::ObjectEvidence,
    ranges: ranges::Ranges,
}

impl Extras {
    /// Adds those of one process.
    pub fn read(&mut self, source: &Source) {
        for Limitation { sentence } in source.evidence() {
            self.limitations.insert(units::shortened(&sentence, 400));
        }
        for MachineGpu { maker } in source.evidence() {
            self.gpu_maker = Some(maker);
        }
        for record in source.records::<KeptRange>() {
            self.kept_span = Some(source.span(&record));
        }
        self.ranks.extend(source.evidence().map(|JobRank(rank)| (source.process, rank)));
        self.folded.extend(folded::read(source));
        host::read(&mut self.host, source);
        self.fingerprints.read(source);
        self.objects.read(source);
        self.ranges.read(source);
    }
}

impl Catalog {
    /// Sorts and links the evidence of all processes.
    pub(crate) fn finish_evidence(&mut self) {
        self.extras.folded.sort_by_key(|calls| calls.span.start_ns);
        self.extras.ranges.finish();
        self.find_twins();
    }

    /// Who made the machine's GPU, where the recording saw one. It is not printable.
    pub(crate) fn gpu_maker(&self) -> Option<&str> {
        self.extras.gpu_maker.as_deref()
    }

    /// The process's number in its job, where a launcher such as `mpirun` gave it one.
    pub fn rank(&self, process: ProcessIndex) -> Option<u32> {
        self.extras.ranks.get(&process).copied()
    }

    /// `None` unless the trace was cut out of a longer one.
    pub(crate) fn kept_span(&self) -> Option<Span> {
        self.extras.kept_span.filter(|span| !span.is_empty())
    }

    /// The evidence that was asked for and could not be had, as printable sentences.
    pub(crate) fn limitations(&self) -> impl Iterator<Item = &str> {
        self.extras.limitations.iter().map(String::as_str)
    }
}
