//! Picks what the verdict is about: a fix, or else the largest cost that the user can change.
//!
//! Nobody can take all of a cost away, so a fix leads where it saves a fair share of the largest one.

use std::cmp::Reverse;

use clscope_format::DeviceKind;
use serde::Serialize;

use crate::findings::finding::{Finding, Severity};
use crate::findings::fix_kind::FixKind;
use crate::model::loops::PhaseKind;
use crate::report::Report;
use crate::speed::cause::{HOST_BOUND, WRONG_DEVICE};
use crate::thresholds::{
    BUSY_SHARE, LEADING_SHARE_OF_KERNELS, LEADING_SHARE_OF_ONE_TIME_COST, LEADING_SHARE_OF_PART,
    MIN_LEADING_HOST_SHARE, MIN_OWN_LEAD_IN_NS, NOTICEABLE_SHARE_OF_RUN, ONE_TIME_HOST_WEIGHT,
};
use crate::totals::time_use::{HostPlace, Part, TimeSplit, TimeUse};
use crate::trace::catalog::Device;

/// One cost to the user, however finely the recording could divide it.
pub(super) const HOST_PARTS: [Part; 4] = [Part::Running, Part::Host, Part::Sleeping, Part::Polling];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LeadKind {
    /// A finding's fix. All other kinds are costs for which no fix saves much.
    Fix,
    Kernels,
    /// Devices that stand idle beside each other.
    IdleDevices,
    /// Contexts that take turns on one device.
    SharedDevice,
    Transfers,
    Fills,
    Builds,
    /// Making objects and first using them, before the loop.
    SetUp,
    /// Making and releasing objects after the start-up; in a loop, contexts too.
    Objects,
    Latency,
    /// Commands with no device time.
    Unknown,
    Host,
    /// The host's work before the first OpenCL call, which lies outside the run.
    LeadIn,
    /// The slowest rank of a job.
    Straggler,
}

/// The fields are its keys in JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Lead {
    pub kind: LeadKind,
    /// Of the finding that says more.
    pub rule: Option<&'static str>,
    pub fix_kind: Option<FixKind>,
    /// What the fix saves, or what the cost takes.
    pub ns: Option<i64>,
    /// Where the host's time lies.
    pub phase: Option<PhaseKind>,
    /// The costliest kernel, by its name in `kernels[]`.
    pub kernel: Option<String>,
}

impl Lead {
    pub(super) fn of_kind(kind: LeadKind) -> Self {
        Self { kind, rule: None, fix_kind: None, ns: None, phase: None, kernel: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Run,
    /// What is left of the run as its steps grow in number.
    Loop,
}

#[derive(Clone, Copy)]
pub(super) struct Cost<'a> {
    pub kind: LeadKind,
    pub ns: i64,
    /// Most of it lies outside the loop.
    pub is_paid_once: bool,
    /// The host runs other code in each phase, so each is a cost of its own.
    pub host: Option<HostPhase<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct HostPhase<'a> {
    pub phase: PhaseKind,
    pub split: &'a TimeSplit,
    pub places: &'a [HostPlace],
    /// It fills mapped buffers, about as fast as memory allows.
    pub only_fills: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Choice<'a> {
    /// With what it saves in the scope, where that is known.
    Fix(&'a Finding, Option<i64>),
    Cost(Cost<'a>),
}

pub(super) struct Candidates<'a> {
    report: &'a Report,
    /// The fixes that are sure enough to lead, with what they save. The largest first.
    pub fixes: Vec<(&'a Finding, i64)>,
    /// By falling weight.
    pub costs: Vec<Cost<'a>>,
}

impl<'a> Candidates<'a> {
    pub fn new(report: &'a Report, scope: Scope) -> Self {
        let least_ns = report.time_use.run.untraced_ns() as f64 * NOTICEABLE_SHARE_OF_RUN;
        let sure = report.heeded().filter(|finding| !finding.is_doubtful);
        let savings = sure.filter_map(|finding| {
            let whole_ns = finding.saving_ns?;
            let saving_ns = match scope {
                Scope::Run => whole_ns,
                Scope::Loop => finding.part_in_loops_ns.unwrap_or(whole_ns),
            };
            let counts = finding.severity != Severity::Note || scope == Scope::Loop;
            (saving_ns > 0 && (counts || saving_ns as f64 >= least_ns))
                .then_some((finding, saving_ns))
        });
        let mut fixes = Vec::from_iter(savings);
        fixes.sort_by_key(|&(_, saving_ns)| Reverse(saving_ns));
        let mut costs = costs(report, scope);
        costs.retain(|cost| cost.ns > 0);
        costs.sort_by_key(|cost| Reverse(cost.weight_ns(report.time_use.run.untraced_ns())));
        Self { report, fixes, costs }
    }

    /// `None` where nothing took any time.
    pub fn choice(&self) -> Option<Choice<'a>> {
        let largest = self.costs.first().copied();
        if let Some(&(fix, saving_ns)) = self.fixes.first()
            && largest
                .is_none_or(|cost| saving_ns as f64 >= cost.ns as f64 * cost.leading_share(fix))
        {
            return Some(Choice::Fix(fix, Some(saving_ns)));
        }
        let cost = largest?;
        let kernels = self.costs.iter().find(|cost| cost.kind == LeadKind::Kernels);
        if kernels
            .is_some_and(|kernels| kernels.ns as f64 >= cost.ns as f64 * LEADING_SHARE_OF_PART)
            && let Some(wrong_device) = self.report.wrong_device()
        {
            return Some(Choice::Fix(wrong_device, wrong_device.saving_ns));
        }
        Some(Choice::Cost(self.report.use_of_devices(cost).unwrap_or(cost)))
    }
}

/// The driver's own start is none, nor its end, which lies in the last release of an object.
fn costs(report: &Report, scope: Scope) -> Vec<Cost<'_>> {
    let TimeUse { steps, run, start_up, main, other, .. } = &report.time_use;
    let time_use = &report.time_use;
    let repeated_driver_ns = if steps.is_some() { main[Part::Driver] } else { 0 };
    let cost = |kind, in_loop_ns: i64, outside_ns: i64| {
        let outside_ns = if scope == Scope::Run { outside_ns } else { 0 };
        Cost {
            kind,
            ns: in_loop_ns + outside_ns,
            is_paid_once: outside_ns > in_loop_ns,
            host: None,
        }
    };
    let anywhere = |kind, part| cost(kind, main[part], run[part] - main[part]);
    let parts = [
        anywhere(LeadKind::Kernels, Part::Kernels),
        anywhere(LeadKind::Transfers, Part::Transfers),
        anywhere(LeadKind::Fills, Part::Fills),
        anywhere(LeadKind::Builds, Part::Builds),
        anywhere(LeadKind::Unknown, Part::Unknown),
        cost(LeadKind::SetUp, 0, start_up[Part::Objects] + start_up[Part::Latency]),
        cost(LeadKind::Objects, main[Part::Objects] + repeated_driver_ns, other[Part::Objects]),
        cost(LeadKind::Latency, main[Part::Latency], other[Part::Latency]),
        cost(LeadKind::LeadIn, 0, own_lead_in_ns(report).unwrap_or(0)),
    ];
    let phases = [
        (PhaseKind::Steady, &time_use.main, &time_use.host_places),
        (PhaseKind::Startup, &time_use.start_up, &time_use.start_up_places),
        (PhaseKind::Other, &time_use.other, &time_use.other_places),
        (PhaseKind::Shutdown, &time_use.shutdown, &time_use.shutdown_places),
    ];
    let only_fills = report.findings.iter().any(|finding| finding.is_filling);
    let in_scope =
        phases.into_iter().filter(|(phase, ..)| scope == Scope::Run || *phase == PhaseKind::Steady);
    let of_host = in_scope.map(|(phase, split, places)| Cost {
        kind: LeadKind::Host,
        ns: HOST_PARTS.iter().map(|&part| split[part]).sum(),
        is_paid_once: phase != PhaseKind::Steady,
        host: Some(HostPhase {
            phase,
            split,
            places,
            only_fills: phase == PhaseKind::Steady && only_fills,
        }),
    });
    parts.into_iter().chain(of_host).collect()
}

/// A shorter one is the start of an interpreter and its libraries, which the user cannot change.
fn own_lead_in_ns(report: &Report) -> Option<i64> {
    let cpu_ns = report.catalog.lead_in()?.cpu_ns;
    report.lead_in_ns().filter(|&ns| cpu_ns.min(ns as u64) >= MIN_OWN_LEAD_IN_NS)
}

impl Cost<'_> {
    /// The host's code before and after a loop mostly makes input and checks results, which a program
    /// must do anyway. So it counts in full only where it is much of the run.
    fn weight_ns(self, run_ns: i64) -> i64 {
        let is_minor = self.ns as f64 <= run_ns as f64 * MIN_LEADING_HOST_SHARE;
        if matches!(self.kind, LeadKind::Host | LeadKind::LeadIn) && self.is_paid_once && is_minor {
            (self.ns as f64 * ONE_TIME_HOST_WEIGHT) as i64
        } else {
            self.ns
        }
    }

    /// The fix leads if it saves this share of the cost.
    fn leading_share(self, fix: &Finding) -> f64 {
        match self.kind {
            LeadKind::Kernels if fix.severity != Severity::Note => LEADING_SHARE_OF_KERNELS,
            // A host that only fills buffers is as fast as it can be, but for sending less.
            LeadKind::Host if self.host.is_some_and(|host| host.only_fills) => {
                LEADING_SHARE_OF_KERNELS
            }
            _ if self.is_paid_once => LEADING_SHARE_OF_ONE_TIME_COST,
            _ => LEADING_SHARE_OF_PART,
        }
    }
}

impl Choice<'_> {
    pub fn is_fix(&self) -> bool {
        matches!(self, Self::Fix(..))
    }

    /// Whether most of it lies in the loop.
    pub fn recurs(&self) -> bool {
        match *self {
            Self::Fix(fix, _) => fix.part_in_loops_ns.is_none_or(|ns| Some(2 * ns) > fix.saving_ns),
            Self::Cost(cost) => !cost.is_paid_once,
        }
    }

    pub fn is_same_as(&self, other: &Choice) -> bool {
        let phase = |cost: &Cost| cost.host.map(|host| host.phase);
        match (self, other) {
            (Choice::Fix(one, _), Choice::Fix(other, _)) => std::ptr::eq(*one, *other),
            (Choice::Cost(one), Choice::Cost(other)) => {
                one.kind == other.kind && phase(one) == phase(other)
            }
            _ => false,
        }
    }

    pub fn lead(&self, report: &Report) -> Lead {
        match *self {
            Self::Fix(fix, ns) => Lead {
                rule: Some(fix.rule),
                fix_kind: fix.fix_kind,
                ns,
                ..Lead::of_kind(LeadKind::Fix)
            },
            Self::Cost(cost) => {
                let phase = cost.host.map(|host| host.phase);
                let is_host_bound = phase == Some(PhaseKind::Steady)
                    && report.heeded().any(|finding| finding.rule == HOST_BOUND.name);
                let kernel = report.totals.kernels_by_time().first().map(|&(name, _)| name.into());
                Lead {
                    rule: is_host_bound.then_some(HOST_BOUND.name),
                    ns: Some(cost.ns),
                    phase,
                    kernel: if cost.kind == LeadKind::Kernels { kernel } else { None },
                    ..Lead::of_kind(cost.kind)
                }
            }
        }
    }
}

impl Report {
    /// It is the answer to slow kernels, also where nothing says how much faster the GPU would be.
    pub(super) fn wrong_device(&self) -> Option<&Finding> {
        self.heeded().find(|finding| finding.rule == WRONG_DEVICE.name && !finding.is_doubtful)
    }

    /// Where devices or contexts wait for each other, that is the larger gain, and not `cost` itself.
    fn use_of_devices<'a>(&self, cost: Cost<'a>) -> Option<Cost<'a>> {
        let time_use = &self.time_use;
        let main_ns = time_use.main.untraced_ns();
        let Some(scaling) = time_use.scaling else {
            let is_shared = time_use.shared_device.is_some()
                && time_use.main.share(&[Part::Kernels]) < BUSY_SHARE
                && (!cost.is_paid_once || main_ns > cost.ns);
            return is_shared.then_some(Cost {
                kind: LeadKind::SharedDevice,
                ns: main_ns,
                is_paid_once: false,
                host: None,
            });
        };
        let (_, largest_loss) = scaling.losses()[0];
        let idle = scaling.imbalance.max(scaling.taking_turns);
        let leads = cost.kind == LeadKind::Kernels
            && scaling.useful < scaling.devices as f64 * BUSY_SHARE
            && idle == largest_loss
            // CPU devices can take turns only because they have one pool of threads.
            && !self.several_devices(|device| device.info.kind == DeviceKind::Cpu);
        let ns = (main_ns as f64 * idle / scaling.devices as f64) as i64;
        leads.then_some(Cost { kind: LeadKind::IdleDevices, ns, is_paid_once: false, host: None })
    }

    /// Whether `holds` is true of several of the devices that ran kernels.
    pub(super) fn several_devices(&self, holds: impl Fn(&Device) -> bool) -> bool {
        let working =
            self.catalog.devices.entries().filter(|(at, _)| self.totals.devices[*at].kernel_ns > 0);
        working.filter(|(_, device)| holds(device)).count() > 1
    }
}
