//! The lines that open a summary, from the top down.
//!
//! A proven or likely fault comes first. Otherwise the largest part of a step is named, and a warning
//! leads only if it saves much beside that part. Where none does, the verdict says what the time is and
//! where, and that there is no fix for it. With several devices it also says why they are not that
//! much faster.

use clscope_format::DeviceKind;

use super::words::proving_command;
use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::findings::phrases::{capitalised, list, percent};
use crate::thresholds::{
    BUSY_SHARE, LEADING_SHARE_BESIDE_KERNELS, LEADING_SHARE_OF_PART, LEADING_SHARE_OF_RUN,
    NAMED_LOSS_DEVICES, NAMED_SHARE,
};
use crate::totals::Totals;
use crate::totals::time_use::{HostPlace, Part, Scaling, TimeUse};
use crate::trace::catalog::{Catalog, Device};

pub(super) struct Facts<'a> {
    pub catalog: &'a Catalog,
    pub totals: &'a Totals,
    pub time_use: &'a TimeUse,
}

/// What a warning's fix is worth.
struct Gain {
    saving_ns: i64,
    share: f64,
    title: &'static str,
    /// `1.20 s (45% of the loop)`.
    amount: String,
}

impl Gain {
    fn phrase(&self) -> String {
        format!("{}: a fix should save {}", self.title, self.amount)
    }
}

/// The sentences about speed.
struct Answer {
    sentences: Vec<String>,
    /// They name a warning, or the host's work, as what holds the program back.
    names_cause: bool,
}

impl Facts<'_> {
    /// `findings` are in the order of their list.
    pub fn verdict<'a>(&self, findings: impl Iterator<Item = &'a Finding>) -> String {
        let (notes, grave): (Vec<_>, Vec<_>) =
            findings.partition(|finding| finding.severity == Severity::Note);
        if let Some(fault) = grave.iter().find(|finding| finding.is_firm_fault()) {
            let opening = if fault.severity == Severity::Error {
                "Needs a fix first"
            } else {
                "Worth a look"
            };
            let cause = fault.headline.as_deref().unwrap_or(fault.title);
            let gain = self.gain(fault).filter(|gain| gain.saving_ns > 0);
            let gain = gain.map(|gain| format!(" That should also save {}.", gain.amount));
            return format!("{opening}: {cause}.{}", gain.unwrap_or_default());
        }
        if self.totals.commands == 0 {
            return "No command was enqueued, so no device did any work.".into();
        }
        let has_no_times = self.totals.devices.iter().all(|device| device.timed_commands == 0);
        let Answer { mut sentences, names_cause } =
            if has_no_times && grave.iter().all(|finding| finding.saving_ns.is_none()) {
                let sentence = "No command has a device time, so where the time went is unknown.";
                Answer { sentences: vec![sentence.into()], names_cause: false }
            } else {
                self.about_speed(&grave, &notes)
            };
        sentences.extend(notes.iter().find_map(|note| self.unproven_round_trip(note)));
        if let Some(wrong_device) = self.wrong_device() {
            let position = if grave.is_empty() { 0 } else { sentences.len() };
            sentences.insert(position, wrong_device);
        }
        if let Some(devices) = self.devices() {
            // Where no warning says why devices are wasted, that is the answer.
            let position = if names_cause || self.is_efficient() { sentences.len() } else { 0 };
            sentences.insert(position, devices);
        }
        sentences.join(" ")
    }

    /// Such a finding is only a note, and may still be most of the time.
    fn unproven_round_trip(&self, note: &Finding) -> Option<String> {
        let share = note.saving_share?;
        (note.needs_fingerprints && share >= NAMED_SHARE).then(|| {
            let (share, command) = (percent(share), proving_command(self.catalog));
            format!(
                "Up to {share} may go to needless transfers; {command} can prove or clear them."
            )
        })
    }

    fn about_speed(&self, warnings: &[&Finding], notes: &[&Finding]) -> Answer {
        let main = &self.time_use.main;
        let largest = main.ranked().first().map_or(Part::Host, |&(part, _)| part);
        let mut least_share = match largest {
            Part::Kernels => LEADING_SHARE_BESIDE_KERNELS,
            _ => main.share(&[largest]) * LEADING_SHARE_OF_PART,
        };
        // Without a loop, a warning may well be about the start-up.
        if self.time_use.steps.is_none() {
            least_share = least_share.min(NAMED_SHARE);
        }
        let gains = warnings.iter().filter_map(|warning| self.gain(warning));
        let run_ns = self.time_use.run.untraced_ns();
        let mut sentences = Vec::from_iter(self.start_up(run_ns));
        match gains.max_by(|one, other| one.share.total_cmp(&other.share)) {
            Some(best) if best.share >= least_share => {
                if best.saving_ns as f64 >= run_ns as f64 * LEADING_SHARE_OF_RUN {
                    sentences.clear();
                }
                sentences.push(format!("Held back by {}.", best.phrase()));
                sentences.push(format!("{}.", capitalised(&self.parts())));
                Answer { sentences, names_cause: true }
            }
            best => {
                let names_cause = largest == Part::Running && !warnings.is_empty();
                // An unproven round trip gets a sentence of its own.
                let notes = notes.iter().filter(|note| !note.needs_fingerprints);
                let doubtful = notes.filter_map(|note| self.gain(note));
                let doubtful = doubtful.filter(|gain| gain.share >= least_share.max(NAMED_SHARE));
                let doubtful = doubtful.max_by(|one, other| one.share.total_cmp(&other.share));
                let no_fix = match (&doubtful, &best) {
                    (Some(_), _) => "no sure fix for",
                    (None, Some(_)) => "no fix for most of",
                    (None, None) => "no fix for",
                };
                sentences.push(self.unexplained(largest, warnings, no_fix));
                sentences.extend(best.map(|best| format!("A smaller cause is {}.", best.phrase())));
                sentences.extend(doubtful.map(|Gain { title, amount, .. }| {
                    format!("The note on {title} has a fix that may save {amount}.")
                }));
                Answer { sentences, names_cause }
            }
        }
    }

    fn gain(&self, finding: &Finding) -> Option<Gain> {
        let (saving_ns, share) = (finding.saving_ns?, finding.saving_share?);
        let part = match self.time_use.steps {
            Some(_) => finding.saving_in_loop()?,
            None => format!("{} of the run", percent(share)),
        };
        let amount = format!("{} ({part})", units::duration(saving_ns));
        Some(Gain { saving_ns, share, title: finding.title, amount })
    }

    /// `kernels take 52% of a step, and exposed transfers 45%`.
    fn parts(&self) -> String {
        let main = &self.time_use.main;
        let share = |part| percent(main.share(&[part]));
        let whole = match self.time_use.steps {
            Some(_) => "a step",
            None if self.time_use.start_up.total_ns() > 0 => "the time after start-up",
            None => "the time",
        };
        let about = if self.time_use.main_is_estimated { "about " } else { "" };
        let ranked = main.ranked();
        let Some(&(first, _)) = ranked.first() else {
            return "no time follows the start-up".into();
        };
        let second = ranked.get(1).filter(|&&(part, _)| main.share(&[part]) >= NAMED_SHARE);
        let second = second.map(|&(part, _)| format!(", and {} to {}", share(part), part.label()));
        format!(
            "{about}{} of {whole} goes to {}{}",
            share(first),
            first.label(),
            second.unwrap_or_default()
        )
    }

    /// For a largest part that no warning with a saving explains. `no_fix` completes "clscope has".
    fn unexplained(&self, largest: Part, warnings: &[&Finding], no_fix: &str) -> String {
        let (parts, main) = (self.parts(), &self.time_use.main);
        let tune = self.time_use.kernels.first().map_or(String::new(), |(name, share)| {
            format!(" To gain more, tune kernel {name} ({} of kernel time).", percent(*share))
        });
        let has_no_warning =
            warnings.is_empty() && self.is_efficient() && self.wrong_device().is_none();
        let opening = if has_no_warning {
            format!("Nothing to warn of: {parts}")
        } else {
            capitalised(&parts)
        };
        match largest {
            Part::Kernels if has_no_warning && main.share(&[largest]) >= BUSY_SHARE => {
                format!("Nothing to warn of: the program is healthy, and {parts}.{tune}")
            }
            Part::Kernels => format!("{opening}.{}", self.use_of_idle_devices().unwrap_or(&tune)),
            Part::Running | Part::Host | Part::Sleeping => {
                let opening = if largest == Part::Running && !warnings.is_empty() {
                    format!("Held back by the host's own work: {parts}")
                } else {
                    capitalised(&parts)
                };
                let place = place_phrase(&self.time_use.host_places)
                    .map_or(String::new(), |place| format!(" The host's time is mostly {place}."));
                let more = match largest {
                    Part::Host if self.catalog.is_host_watched() => {
                        format!(" clscope has {no_fix} that.")
                    }
                    Part::Host => format!(
                        " clscope has {no_fix} that; `clscope explain` shows what the host does there."
                    ),
                    Part::Sleeping => format!(
                        " It sleeps, or waits for files or other threads; clscope has {no_fix} that."
                    ),
                    _ => format!(" clscope has {no_fix} that code."),
                };
                format!("{opening}.{place}{more}")
            }
            Part::Transfers => format!("{}. To gain more, move fewer bytes.", capitalised(&parts)),
            _ => format!("{}. clscope has {no_fix} that.", capitalised(&parts)),
        }
    }

    /// Where devices stand idle beside each other, that is the larger gain, and not a faster kernel.
    fn use_of_idle_devices(&self) -> Option<&'static str> {
        // CPU devices can take turns only because they have one pool of threads.
        let may_compete = self.several_devices(|device| device.info.kind == DeviceKind::Cpu);
        if may_compete || self.is_efficient() {
            return None;
        }
        let scaling = self.time_use.scaling?;
        let (_, largest) = scaling.losses()[0];
        if scaling.imbalance == largest {
            Some(" To gain more, move work from the busiest device to the others.")
        } else {
            (scaling.taking_turns == largest).then_some(
                " To gain more, give each device work while another runs: where they pass data \
                 along, keep several independent items in flight.",
            )
        }
    }

    /// Whether `holds` is true of several of the devices that ran kernels.
    fn several_devices(&self, holds: impl Fn(&Device) -> bool) -> bool {
        let working =
            self.catalog.devices.entries().filter(|(at, _)| self.totals.devices[*at].kernel_ns > 0);
        working.filter(|(_, device)| holds(device)).count() > 1
    }

    /// `None` unless it is most of the run.
    fn start_up(&self, run_ns: i64) -> Option<String> {
        let split = &self.time_use.start_up;
        let parts =
            split.ranked().into_iter().filter(|&(part, _)| split.share(&[part]) >= NAMED_SHARE);
        let place = place_phrase(&self.time_use.start_up_places);
        let parts: Vec<_> = parts
            .map(|(part, ns)| match (part, &place) {
                (Part::Running | Part::Host, Some(place)) => {
                    format!("{} for {} ({place})", units::duration(ns), part.label())
                }
                _ => format!("{} for {}", units::duration(ns), part.label()),
            })
            .collect();
        (split.untraced_ns() > run_ns / 2).then(|| {
            let share = units::percent(split.untraced_ns().min(run_ns), run_ns);
            let colon = if parts.is_empty() { "" } else { ": " };
            // The summary also gives the share as it was measured, with tracing's cost in it.
            let measured = units::percent(split.total_ns(), self.totals.span.duration_ns());
            let (about, run) =
                if share == measured { ("", "this run") } else { ("about ", "an untraced run") };
            format!("Start-up is {about}{share} of {run}{colon}{}.", list(parts.into_iter()))
        })
    }

    /// Where all kernels ran on a CPU, and the machine has a GPU.
    fn wrong_device(&self) -> Option<String> {
        let devices = self.catalog.devices.entries().filter(|(_, device)| !device.forwards);
        let (used, unused): (Vec<_>, Vec<_>) =
            devices.partition(|(index, _)| self.totals.devices[*index].commands > 0);
        if used.iter().any(|(_, device)| device.info.kind != DeviceKind::Cpu) {
            return None;
        }
        let &(cpu, _) = used.first()?;
        let gpu = unused.iter().find(|(_, device)| device.info.kind == DeviceKind::Gpu);
        let gpu = gpu.map(|(_, device)| device.info.name.as_str()).or(self.catalog.gpu_maker())?;
        Some(format!(
            "It ran on a CPU, {}, while the machine's GPU ({}) stood idle: check which platform and \
             device the program picks.",
            self.catalog.device_phrase(cpu),
            units::shortened(gpu.trim(), 40),
        ))
    }

    /// Whether several devices, or contexts, bring most of what they could.
    fn is_efficient(&self) -> bool {
        let TimeUse { scaling, shared_device, .. } = self.time_use;
        scaling.map_or(shared_device.is_none(), |scaling| {
            scaling.useful >= scaling.devices as f64 * BUSY_SHARE
        })
    }

    /// Why several devices, or contexts, are not that many times as fast.
    fn devices(&self) -> Option<String> {
        let shared = self.time_use.shared_device.map(|(device, contexts)| {
            format!(
                "{contexts} contexts share {}, so they take turns on it, and cannot be faster than one.",
                self.catalog.device_phrase(device)
            )
        });
        self.time_use.scaling.map(|scaling| self.scaling(scaling)).or(shared)
    }

    fn scaling(&self, scaling: Scaling) -> String {
        let losses = scaling.losses().into_iter().filter(|&(_, lost)| lost >= NAMED_LOSS_DEVICES);
        let losses: Vec<_> = losses.map(|(cause, lost)| format!("{lost:.2} to {cause}")).collect();
        let lost = if losses.is_empty() {
            String::new()
        } else {
            format!(", and lose {}", list(losses.into_iter()))
        };
        let cores = if self.several_devices(|device| device.shares_cores) {
            " They also share the host's cores, so each slows the other."
        } else {
            ""
        };
        format!(
            "The {} devices do the work of {:.2}{lost}.{cores}",
            scaling.devices, scaling.useful
        )
    }
}

fn place_phrase(places: &[HostPlace]) -> Option<&str> {
    places.first().filter(|place| place.share >= NAMED_SHARE).map(|place| place.phrase.as_str())
}
