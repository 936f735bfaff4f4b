//! The verdict's sentences. What to do comes before the evidence, every figure has its unit, and every
//! share is of the run without what tracing added.

use std::cmp::Reverse;

use itertools::Itertools;

use super::action::action;
use super::lead::{Candidates, Choice, Cost, HOST_PARTS, HostPhase, LeadKind};
use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::findings::fix_kind::Safety;
use crate::findings::phrases::{capitalised, list};
use crate::model::loops::PhaseKind;
use crate::report::Report;
use crate::report::words::proving_command;
use crate::thresholds::{
    BUSY_SHARE, NAMED_COST_SHARE, NAMED_LOSS_DEVICES, NAMED_SAVING_SHARE, NAMED_SHARE,
    NOTICEABLE_SHARE_OF_RUN, RIVAL_SAVING_SHARE,
};
use crate::totals::time_use::{Part, Scaling};

impl Report {
    /// Whether tracing added enough to tell the run as it was recorded from the untraced one.
    pub fn is_slowed_by_tracing(&self) -> bool {
        let run = &self.time_use.run;
        run[Part::Tracing] as f64 >= run.total_ns() as f64 * NOTICEABLE_SHARE_OF_RUN
    }

    /// `45% of the run`.
    pub fn share_of_run(&self, ns: i64) -> String {
        let untraced = if self.is_slowed_by_tracing() { "untraced " } else { "" };
        let is_part = self.totals.span.duration_ns() < self.trace_duration_ns;
        let whole = if is_part { "part" } else { "run" };
        format!("{} of the {untraced}{whole}", units::percent(ns, self.time_use.run.untraced_ns()))
    }

    /// `1.20 s (45% of the run)`.
    fn amount(&self, ns: i64) -> String {
        format!("{} ({})", units::duration(ns), self.share_of_run(ns))
    }

    fn is_at_least(&self, ns: i64, share: f64) -> bool {
        ns as f64 >= self.time_use.run.untraced_ns() as f64 * share
    }

    pub(super) fn about_fault(&self, fault: &Finding) -> String {
        let is_error = fault.severity == Severity::Error;
        let opening = if is_error { "Needs a fix first" } else { "Worth a look" };
        let cause = fault.headline.as_deref().unwrap_or(fault.title);
        let saving_ns =
            fault.saving_ns.filter(|&ns| is_error && self.is_at_least(ns, NOTICEABLE_SHARE_OF_RUN));
        let gain = saving_ns.map(|ns| format!(" That should also save {}.", self.amount(ns)));
        format!("{opening}: {cause}.{}", gain.unwrap_or_default())
    }

    /// `later` is what would lead in a longer run.
    pub(super) fn about_speed(
        &self,
        choice: Choice,
        candidates: &Candidates,
        later: Option<Choice>,
    ) -> Vec<String> {
        let mut sentences = match choice {
            Choice::Fix(fix, _) => self.about_fix(fix),
            Choice::Cost(cost) => vec![self.about_cost(cost)],
        };
        let is_told = |fix| {
            let fix = Choice::Fix(fix, None);
            choice.is_same_as(&fix) || later.is_some_and(|later| later.is_same_as(&fix))
        };
        let next = candidates.fixes.iter().find(|&&(fix, _)| !is_told(fix));
        let next = next.filter(|&&(_, saving_ns)| match choice {
            Choice::Fix(_, Some(best_ns)) => {
                saving_ns as f64 >= best_ns as f64 * RIVAL_SAVING_SHARE
            }
            _ => self.is_at_least(saving_ns, NAMED_SAVING_SHARE),
        });
        let wrong_device = self.wrong_device().filter(|fix| !is_told(fix));
        if let Some(fix) = wrong_device.or(next.map(|&(fix, _)| fix)) {
            sentences.push(format!("Next, {}.", self.advice(fix)));
        }
        sentences.extend(self.about_doubtful_fix(choice));
        sentences.extend(self.other_costs(choice, candidates));
        let is_about = |kind| matches!(choice, Choice::Cost(cost) if cost.kind == kind);
        if !is_about(LeadKind::IdleDevices) {
            let losses = self.time_use.scaling.and_then(|scaling| self.losses(scaling));
            sentences.extend(losses.map(|losses| capitalised(&losses)));
        }
        if !is_about(LeadKind::SharedDevice) && self.time_use.scaling.is_none() {
            sentences.extend(self.shared_device());
        }
        sentences.extend(later.map(|later| self.about_longer_run(later)));
        sentences
    }

    /// `use pinned memory: that should save 1.20 s (45% of the run)`.
    fn advice(&self, fix: &Finding) -> String {
        let action = fix.fix_kind.map_or(fix.title, action);
        let is_conditional = fix.safety == Some(Safety::Conditional);
        let condition = if is_conditional { ", if the finding's condition holds" } else { "" };
        let saving = fix.saving_ns.map(|ns| format!(": that should save {}", self.amount(ns)));
        format!("{action}{condition}{}", saving.unwrap_or_default())
    }

    fn about_fix(&self, fix: &Finding) -> Vec<String> {
        let site = fix.sites.first().and_then(|site| site.source.brief());
        let site = site.map(|site| format!(", at {site}")).unwrap_or_default();
        vec![
            format!("{}.", capitalised(&self.advice(fix))),
            format!("Held back by {}{site}.", fix.title),
        ]
    }

    /// A note that is too unsure to lead may still be most of the time.
    fn about_doubtful_fix(&self, choice: Choice) -> Option<String> {
        let doubtful = self.heeded().filter(|finding| finding.is_doubtful);
        let savings = doubtful.filter_map(|note| Some((note, note.saving_ns?)));
        let (note, saving_ns) = savings.max_by_key(|&(_, saving_ns)| saving_ns)?;
        let leading_ns = match choice {
            Choice::Fix(_, saving_ns) => saving_ns.unwrap_or(0),
            Choice::Cost(cost) => (cost.ns as f64 * NAMED_SHARE) as i64,
        };
        if saving_ns < leading_ns || !self.is_at_least(saving_ns, NAMED_SAVING_SHARE) {
            return None;
        }
        let amount = self.amount(saving_ns);
        Some(if note.needs_fingerprints {
            let command = proving_command(&self.catalog);
            format!(
                "Up to {amount} may go to needless transfers; {command} can prove or clear them."
            )
        } else {
            format!("The note on {} has a less sure fix, which may save {amount}.", note.title)
        })
    }

    fn about_cost(&self, cost: Cost) -> String {
        let amount = self.amount(cost.ns);
        match (cost.kind, cost.host, self.time_use.scaling) {
            (_, Some(host), _) => self.about_host(host, &amount),
            (LeadKind::Kernels, ..) => self.about_kernels(cost.ns),
            (LeadKind::IdleDevices, _, Some(scaling)) => {
                let action = if scaling.imbalance >= scaling.taking_turns {
                    "Move work from the busiest device to the others"
                } else {
                    "Give each device work while another runs, with several independent items in flight"
                };
                format!("{action}: {}", self.losses(scaling).unwrap_or_default())
            }
            (LeadKind::SharedDevice, ..) => {
                format!(
                    "Use one context for each device: {}",
                    self.shared_device().unwrap_or_default()
                )
            }
            (LeadKind::Transfers, ..) => {
                format!("Move fewer bytes: transfers that no kernel overlaps take {amount}.")
            }
            (LeadKind::LeadIn, ..) => format!(
                "Speed up the host's own code before its first OpenCL call: that takes {}, and the run \
                 from then on {}.",
                units::duration(cost.ns),
                units::duration(self.time_use.run.untraced_ns())
            ),
            (LeadKind::Fills, ..) => format!("Fill and map less: that takes {amount}."),
            (LeadKind::Builds, ..) => format!(
                "Build fewer programs, or keep their binaries between runs: building takes {amount}."
            ),
            (LeadKind::SetUp, ..) => format!(
                "Set up less at the start: making buffers and other objects, and first using them, takes {amount}."
            ),
            (LeadKind::Objects, ..) => {
                format!("Make and release fewer buffers and other objects: that takes {amount}.")
            }
            (LeadKind::Unknown, ..) => format!(
                "Commands with no device time take up to {amount}, so the cause is unknown."
            ),
            _ => format!(
                "Use fewer, larger commands, and wait less often: the devices are idle for {amount} \
                 while commands start and end."
            ),
        }
    }

    fn about_kernels(&self, kernels_ns: i64) -> String {
        let time_use = &self.time_use;
        let opening = match time_use.scaling {
            _ if time_use.main.share(&[Part::Kernels]) < BUSY_SHARE => {
                "The largest cost is on the device"
            }
            None => "The device is busy",
            Some(scaling) if scaling.useful >= scaling.devices as f64 * BUSY_SHARE => {
                "The devices are busy"
            }
            Some(_) => "The largest cost is on the devices",
        };
        let about = if time_use.main_is_estimated { "about " } else { "" };
        let amount = self.amount(kernels_ns);
        let kernels = self.totals.kernels_by_time();
        let Some(&(name, costliest)) = kernels.first() else {
            return format!("{opening}: kernels take {about}{amount}.");
        };
        let name = self.catalog.kernel_name_label(name);
        // Kernels that run side by side add up to more than the time that passes.
        let its_ns =
            costliest.total_ns().filter(|&ns| ns <= kernels_ns && time_use.scaling.is_none());
        let others = kernels[1..].iter().filter_map(|(_, kernel)| kernel.total_ns());
        let others_ns = others.fold(0, i64::saturating_add);
        let which = if (others_ns as f64) < kernels_ns as f64 * NOTICEABLE_SHARE_OF_RUN {
            format!("kernel {name} takes {about}{amount}")
        } else {
            let its = its_ns.map(|ns| format!(", with {}", units::duration(ns)));
            format!(
                "kernels take {about}{amount}, and kernel {name} the most{}",
                its.unwrap_or_default()
            )
        };
        format!(
            "{opening}: {which}. clscope does not look inside a kernel, so it may be at the device's \
             limit or far from it."
        )
    }

    fn about_host(&self, host: HostPhase, amount: &str) -> String {
        let when = self.when(host.phase);
        let part =
            HOST_PARTS.into_iter().max_by_key(|&part| host.split[part]).unwrap_or(Part::Host);
        let (action, activity) = match part {
            _ if host.only_fills => ("Send fewer bytes", "the host fills mapped buffers"),
            Part::Running => ("Speed up the host's own code", "it computes"),
            Part::Sleeping => {
                ("Find what the host waits for", "it sleeps, or waits for files or threads,")
            }
            Part::Polling => ("Find what the host waits for", "it polls"),
            _ => ("Look at the host's own code", "it is outside OpenCL"),
        };
        let place = host.places.first().filter(|place| place.share >= NAMED_SHARE);
        let place = place.map(|place| {
            let extent = if place.share > 0.5 { "mostly" } else { "most of all" };
            format!(", {extent} {}", place.phrase)
        });
        let hint = if part == Part::Host && !self.catalog.is_host_watched() {
            " `clscope explain` shows what it does there."
        } else {
            ""
        };
        format!(
            "{action} {when}: {activity} for {amount} while every device is idle{}.{hint}",
            place.unwrap_or_default()
        )
    }

    fn when(&self, phase: PhaseKind) -> &'static str {
        match (phase, self.time_use.steps.is_some()) {
            (PhaseKind::Startup, true) => "before the loop",
            (PhaseKind::Startup, false) => "before the first kernel",
            (PhaseKind::Steady, true) => "in the loop",
            (PhaseKind::Shutdown, true) => "after the loop",
            (PhaseKind::Shutdown, false) => "after the last command",
            (PhaseKind::Other, true) => "outside the main loop",
            (_, false) => "between commands",
        }
    }

    /// Completes "the run spends 1.20 s on".
    fn name_of(&self, cost: Cost) -> String {
        if let Some(host) = cost.host {
            return format!("the host {}", self.when(host.phase));
        }
        if cost.kind == LeadKind::Kernels
            && let [(costliest, _), others @ ..] = &self.totals.kernels_by_time()[..]
        {
            let costliest = self.catalog.kernel_name_label(costliest);
            return if others.is_empty() {
                format!("kernel {costliest}")
            } else {
                format!("{costliest} and other kernels")
            };
        }
        let name = match cost.kind {
            LeadKind::Kernels => Part::Kernels.label(),
            LeadKind::IdleDevices => "devices that stand idle beside each other",
            LeadKind::SharedDevice => "contexts that share a device",
            LeadKind::LeadIn => "the host before its first OpenCL call",
            LeadKind::Transfers => "transfers",
            LeadKind::Fills => Part::Fills.label(),
            LeadKind::Builds => Part::Builds.label(),
            LeadKind::SetUp => "setting objects up",
            LeadKind::Objects => Part::Objects.label(),
            LeadKind::Unknown => Part::Unknown.label(),
            _ => Part::Latency.label(),
        };
        name.into()
    }

    /// Where else the time goes. Beside a fix the kernels are always named, as the work that is wanted.
    fn other_costs(&self, choice: Choice, candidates: &Candidates) -> Option<String> {
        let is_large = |ns| self.is_at_least(ns, NAMED_COST_SHARE);
        let named = candidates.costs.iter().filter(|&&cost| {
            let is_the_work = choice.is_fix() && cost.kind == LeadKind::Kernels;
            is_the_work || (is_large(cost.ns) && !choice.is_same_as(&Choice::Cost(cost)))
        });
        let mut named = Vec::from_iter(named.map(|&cost| (cost.ns, self.name_of(cost))));
        let (run, start_up) = (&self.time_use.run, &self.time_use.start_up);
        let in_loops = self.time_use.main + self.time_use.other;
        let start_ns = start_up[Part::Driver];
        let end_ns = run[Part::Driver] - start_ns - in_loops[Part::Driver];
        if is_large(start_ns + end_ns) {
            let name = if is_large(end_ns) {
                "the driver's own start and end"
            } else {
                "the driver's own start"
            };
            named.push((start_ns + end_ns, name.into()));
        }
        named.sort_by_key(|&(ns, _)| Reverse(ns));
        let mut amounts =
            named.iter().map(|(ns, name)| format!("{} on {name}", units::duration(*ns)));
        let opening = if choice.is_fix() { "The run spends" } else { "The run also spends" };
        let last = amounts.next_back()?;
        let earlier = amounts.join(", ");
        let and = if earlier.is_empty() { "" } else { " and " };
        Some(format!("{opening} {earlier}{and}{last}."))
    }

    fn about_longer_run(&self, later: Choice) -> String {
        let cause = match later {
            Choice::Fix(fix, saving_ns) => {
                let saving = saving_ns.map(|ns| format!(" ({} to save here)", units::duration(ns)));
                format!("{}{}", fix.title, saving.unwrap_or_default())
            }
            Choice::Cost(cost) => self.name_of(cost),
        };
        format!("In a much longer run, {cause} would come first.")
    }

    fn shared_device(&self) -> Option<String> {
        let (device, contexts) = self.time_use.shared_device?;
        Some(format!(
            "{contexts} contexts share {}, so they take turns on it, and cannot be faster than one.",
            self.catalog.device_phrase(device)
        ))
    }

    /// Why several devices are not that many times as fast. `None` where they lose next to nothing.
    fn losses(&self, scaling: Scaling) -> Option<String> {
        let each_ns = self.time_use.main.untraced_ns() as f64 / scaling.devices as f64;
        let losses = scaling.losses().into_iter().filter(|&(_, lost)| lost >= NAMED_LOSS_DEVICES);
        let losses = Vec::from_iter(losses.map(|(cause, lost)| {
            format!("{} to {cause}", units::duration((lost * each_ns) as i64))
        }));
        let cores = if self.several_devices(|device| device.shares_cores) {
            " They also share the host's cores, so each slows the other."
        } else {
            ""
        };
        if losses.is_empty() {
            return (!cores.is_empty())
                .then(|| format!("the {} devices overlap well.{cores}", scaling.devices));
        }
        Some(format!(
            "on average, each of the {} devices loses {}.{cores}",
            scaling.devices,
            list(losses.into_iter())
        ))
    }
}
