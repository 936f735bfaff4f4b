//! The lines that open a summary, from the top down.
//!
//! A proven or likely fault comes first. Otherwise the largest part of a step is named, and a warning
//! leads only if it saves much beside that part. Where none does, the verdict says what the time is and
//! where, and that there is no fix for it. With several devices it also says why they are not that
//! much faster.

use clscope_format::DeviceKind;

use crate::base::units;
use crate::findings::finding::{Finding, Severity};
use crate::findings::phrases::{capitalised, list, percent};
use crate::speed::{BUSY_SHARE, ROUND_TRIP_UNPROVEN, proving_command};
use crate::totals::Totals;
use crate::totals::time_use::{HostPlace, Part, Scaling, TimeUse};
use crate::trace::catalog::{Catalog, Device};

/// A warning leads if it saves this share of the largest part; or, beside kernels, of the step.
const LEADING_SHARE_OF_PART: f64 = 1.0 / 3.0;
const LEADING_SHARE_BESIDE_KERNELS: f64 = 0.12;
/// Beside a start-up that is most of the run, it must also save this share of the run.
const LEADING_SHARE_OF_RUN: f64 = 0.03;
/// A smaller part, place or loss is not named.
const NAMED_SHARE: f64 = 0.2;
const NAMED_LOSS_DEVICES: f64 = 0.05;

const HELD_BACK: &str = "Held back by";

pub(super) struct Facts<'a> {
    pub catalog: &'a Catalog,
    pub totals: &'a Totals,
    pub time_use: &'a TimeUse,
}

/// What a warning's fix is worth.
struct Gain {
    saving_ns: i64,
    share: f64,
    phrase: String,
}

/// It is only a note, and may still be most of the time.
fn unproven_round_trip(finding: &Finding, catalog: &Catalog) -> Option<String> {
    let share = finding.saving_share.filter(|&share| share >= NAMED_SHARE)?;
    finding.message.contains(ROUND_TRIP_UNPROVEN).then(|| {
        format!(
            "Up to {} may go to needless transfers; {} can prove or clear them.",
            percent(share),
            proving_command(catalog)
        )
    })
}

impl Facts<'_> {
    /// `findings` are ranked.
    pub fn verdict<'a>(&self, findings: impl Iterator<Item = &'a Finding>) -> String {
        let (notes, grave): (Vec<_>, Vec<_>) =
            findings.partition(|own| own.severity == Severity::Note);
        if let Some(fault) = grave.iter().find(|finding| finding.is_firm_fault()) {
            let cause = fault.headline.as_deref().unwrap_or(fault.title);
            return match fault.severity {
                Severity::Error => format!("Needs a fix first: {cause}."),
                _ => format!("Worth a look: {cause}."),
            };
        }
        if self.totals.commands == 0 {
            return "No command was enqueued, so no device did any work.".into();
        }
        let mut sentences = match self.totals.devices.iter().all(|own| own.timed_commands == 0) {
            true if grave.iter().all(|own| own.saving_ns.is_none()) => {
                vec!["No command has a device time, so where the time went is unknown.".into()]
            }
            _ => self.about_speed(&grave),
        };
        sentences.extend(notes.iter().find_map(|own| unproven_round_trip(own, self.catalog)));
        // It leads, unless a warning does.
        let place = if grave.is_empty() { 0 } else { sentences.len() };
        sentences.splice(place..place, self.wrong_device());
        // Where no warning says why devices are wasted, that is the answer.
        let is_answer =
            !self.is_efficient() && !sentences.iter().any(|own| own.starts_with(HELD_BACK));
        let place = if is_answer { 0 } else { sentences.len() };
        sentences.splice(place..place, self.devices());
        sentences.join(" ")
    }

    fn about_speed(&self, warnings: &[&Finding]) -> Vec<String> {
        let main = &self.time_use.main;
        let largest = main.ranked().first().map_or(Part::Host, |&(part, _)| part);
        let least_share = match largest {
            Part::Kernels => LEADING_SHARE_BESIDE_KERNELS,
            _ => main.share(&[largest]) * LEADING_SHARE_OF_PART,
        };
        let gains = warnings.iter().filter_map(|own| self.gain(own));
        let best = gains.max_by(|a, b| a.share.total_cmp(&b.share));
        let run_ns = self.totals.span.duration_ns() - self.totals.tracing_cost_ns;
        let start_up = self.start_up(run_ns);
        // Without a loop, a warning may well be about the start-up.
        let leads = |own: &&Gain| {
            own.share >= least_share || (self.time_use.steps.is_none() && own.share >= NAMED_SHARE)
        };
        let mut sentences = match best.as_ref().filter(leads) {
            Some(best) => {
                let held = format!("{HELD_BACK} {}.", best.phrase);
                let sentences = vec![held, format!("{}.", capitalised(&self.parts()))];
                if best.saving_ns as f64 >= run_ns as f64 * LEADING_SHARE_OF_RUN {
                    return sentences;
                }
                sentences
            }
            None => {
                let smaller = best.map(|own| format!("A smaller cause is {}.", own.phrase));
                [self.unexplained(largest, warnings)].into_iter().chain(smaller).collect()
            }
        };
        if let Some(start_up) = start_up {
            sentences.insert(0, start_up);
        }
        sentences
    }

    fn gain(&self, finding: &Finding) -> Option<Gain> {
        let (saving_ns, share) = (finding.saving_ns?, finding.saving_share?);
        let part = match self.time_use.steps {
            Some(_) => finding.saving_in_loop()?,
            None => format!("{} of the run", percent(share)),
        };
        let saving = units::duration(saving_ns);
        let phrase = format!("{}: a fix should save {saving} ({part})", finding.title);
        Some(Gain { saving_ns, share, phrase })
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
        let second =
            ranked.get(1).map(|own| own.0).filter(|&own| main.share(&[own]) >= NAMED_SHARE);
        let second = second.map(|own| format!(", and {} to {}", share(own), own.label()));
        format!(
            "{about}{} of {whole} goes to {}{}",
            share(first),
            first.label(),
            second.unwrap_or_default()
        )
    }

    /// For a largest part that no warning with a saving explains.
    fn unexplained(&self, largest: Part, warnings: &[&Finding]) -> String {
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
                let place = place_phrase(&self.time_use.host_places);
                let held = if largest == Part::Running && !warnings.is_empty() {
                    "Held back by the host's own work: "
                } else {
                    ""
                };
                let parts = if held.is_empty() { capitalised(&parts) } else { parts };
                let place =
                    place.map_or(String::new(), |own| format!(" The host's time is mostly {own}."));
                let more = match largest {
                    Part::Host if self.catalog.is_host_watched() => " clscope has no fix for that.",
                    Part::Host => {
                        " clscope has no fix for that; `clscope explain` shows what the host does there."
                    }
                    Part::Sleeping => {
                        " It sleeps, or waits for files or other threads; clscope has no fix for that."
                    }
                    _ => " clscope has no fix for that code.",
                };
                format!("{held}{parts}.{place}{more}")
            }
            Part::Transfers => format!(
                "{}. To gain more, move fewer bytes; clscope has no other fix for that.",
                capitalised(&parts)
            ),
            _ => format!("{}. clscope has no fix for that.", capitalised(&parts)),
        }
    }

    /// Where devices stand idle beside each other, that is the larger gain, and not a faster kernel.
    fn use_of_idle_devices(&self) -> Option<&'static str> {
        // CPU devices can take turns only because they have one pool of threads.
        let may_compete = self.several_devices(|own| own.info.kind == DeviceKind::Cpu);
        let scaling = self.time_use.scaling.filter(|_| !self.is_efficient() && !may_compete)?;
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
        let (cpu, _) =
            *used.first().filter(|_| used.iter().all(|own| own.1.info.kind == DeviceKind::Cpu))?;
        let gpu = unused.iter().find(|own| own.1.info.kind == DeviceKind::Gpu);
        let gpu = gpu.map(|own| own.1.info.name.as_str()).or(self.catalog.gpu_maker())?;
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
        scaling.map_or(shared_device.is_none(), |own| own.useful >= own.devices as f64 * BUSY_SHARE)
    }

    /// Why several devices, or contexts, are not that many times as fast.
    fn devices(&self) -> Option<String> {
        let shared = self.time_use.shared_device.map(|(device, contexts)| {
            format!(
                "{contexts} contexts share {}, so they take turns on it, and cannot be faster than one.",
                self.catalog.device_phrase(device)
            )
        });
        self.time_use.scaling.map(|own| self.scaling(own)).or(shared)
    }

    fn scaling(&self, scaling: Scaling) -> String {
        let losses = scaling.losses().into_iter().filter(|own| own.1 >= NAMED_LOSS_DEVICES);
        let losses: Vec<_> = losses.map(|(cause, lost)| format!("{lost:.2} to {cause}")).collect();
        let lost = match losses.is_empty() {
            true => String::new(),
            false => format!(", and lose {}", list(losses.into_iter())),
        };
        let cores = match self.several_devices(|own| own.shares_cores) {
            false => "",
            true => " They also share the host's cores, so each slows the other.",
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
