//! A stretch of time, divided by what the program was waiting for.

use std::ops::Add;

use derive_more::{Deref, DerefMut};
use enum_map::{Enum, EnumMap};

/// Each moment counts for the first of these that applies to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub enum Part {
    /// Some device ran a kernel.
    Kernels,
    /// Data moved, as measured or inferred, or the driver staged it.
    Transfers,
    /// Fills, mappings that copy nothing, and the time in which the driver readies a large mapping.
    Fills,
    /// From here on, every device is idle. The host was building a program.
    Builds,
    /// It was finding platforms and devices, or making or releasing a context.
    Driver,
    /// It was making or releasing another object.
    Objects,
    /// A command was on its way to the device, or the host was in another OpenCL call.
    Latency,
    /// The same, where commands have no device time and may have been running.
    Unknown,
    Polling,
    Running,
    Sleeping,
    /// Running or sleeping: the trace has no `--host`, or waits for a thread to set a user event.
    Host,
    /// What clscope added.
    Tracing,
}

impl Part {
    pub fn all() -> impl Iterator<Item = Self> {
        EnumMap::<Self, ()>::default().into_iter().map(|(part, ())| part)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Kernels => ("kernel_ns", "kernels"),
            Self::Transfers => ("exposed_transfer_ns", "exposed transfers"),
            Self::Fills => ("fill_ns", "fills and mappings"),
            Self::Builds => ("building_ns", "building programs"),
            Self::Driver => ("driver_ns", "starting the driver and contexts"),
            Self::Objects => ("objects_ns", "making and releasing objects"),
            Self::Latency => ("latency_ns", "launch and wait latency"),
            Self::Unknown => ("unknown_ns", "commands with no device time"),
            Self::Polling => ("polling_ns", "the host polling"),
            Self::Running => ("running_ns", "the host computing"),
            Self::Sleeping => ("sleeping_ns", "the host sleeping"),
            Self::Host => ("host_ns", "the host, outside OpenCL"),
            Self::Tracing => ("tracing_ns", "tracing"),
        }
    }

    /// The name in JSON.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    pub fn label(self) -> &'static str {
        self.names().1
    }
}

/// The parts add up to the time that was divided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deref, DerefMut)]
pub struct TimeSplit(EnumMap<Part, i64>);

impl TimeSplit {
    pub fn total_ns(&self) -> i64 {
        self.values().sum()
    }

    /// What the program would have taken without being traced.
    pub fn untraced_ns(&self) -> i64 {
        self.total_ns() - self[Part::Tracing]
    }

    /// The parts, other than tracing, that take any time, the largest first.
    pub fn ranked(&self) -> Vec<(Part, i64)> {
        let mut parts = Vec::from_iter(self.0);
        parts.retain(|&(part, ns)| ns > 0 && part != Part::Tracing);
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        parts
    }

    pub fn sum_ns(&self, parts: &[Part]) -> i64 {
        parts.iter().map(|&part| self[part]).sum()
    }

    pub(crate) fn share(&self, parts: &[Part]) -> f64 {
        self.sum_ns(parts) as f64 / self.untraced_ns().max(1) as f64
    }

    /// The same shares of another total. The largest part takes what rounding leaves.
    pub fn scaled_to(&self, total_ns: i64) -> Self {
        let old_total_ns = i128::from(self.total_ns().max(1));
        let mut scaled =
            Self(self.0.map(|_, ns| (i128::from(ns) * i128::from(total_ns) / old_total_ns) as i64));
        let largest = self.ranked().first().map_or(Part::Host, |&(part, _)| part);
        scaled[largest] += total_ns - scaled.total_ns();
        scaled
    }

    /// The same total with this time in one part, and the same shares of the rest.
    pub(super) fn with(mut self, part: Part, ns: i64) -> Self {
        let rest_ns = self.total_ns() - ns;
        self[part] = 0;
        let mut changed = self.scaled_to(rest_ns);
        changed[part] += ns;
        changed
    }

    /// Moves as much of `ns` as there is, and returns that.
    pub(super) fn shift(&mut self, from: Part, to: Part, ns: i64) -> i64 {
        let ns = ns.min(self[from]).max(0);
        self[from] -= ns;
        self[to] += ns;
        ns
    }
}

impl Add for TimeSplit {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.map(|part, ns| ns + other[part]))
    }
}
