//! The sentences that open a comparison.

use itertools::Itertools;

use super::causes::Cause;
use super::likeness::used_devices;
use super::significance::{Estimate, any_change};
use super::{Comparison, MIN_RUNS};
use crate::base::units;
use crate::findings::phrases::capitalised;

const MAX_NAMED: usize = 3;
/// A cause is named beside the first if it is this share of that.
const NAMED_SHARE: f64 = 0.1;
/// No smaller share of a step is named.
const LEAST_SHARE: f64 = 0.02;

/// `+1.20 ms`.
pub fn signed_duration(ns: i64) -> String {
    format!("{}{}", if ns > 0 { "+" } else { "" }, units::duration(ns))
}

impl Estimate {
    /// `the mean step changed by +15.2% (95% interval +12.0% to +18.5%)`.
    pub fn phrase(&self) -> String {
        let interval = self
            .interval_percent
            .map(|[low, high]| format!(" (95% interval {low:+.1}% to {high:+.1}%)"));
        format!(
            "{} changed by {:+.1}%{}",
            self.measure.label(),
            self.change_percent,
            interval.unwrap_or_default()
        )
    }
}

impl Comparison<'_> {
    pub(super) fn sentences(&self, main_leads: bool) -> String {
        let mut sentences = Vec::new();
        if !self.mismatches.is_empty() {
            sentences.push(format!("The runs are not comparable: {}", self.mismatches.join("; ")));
        }
        let firm = any_change(&self.estimates);
        match (self.significant, firm.or(self.estimates.first())) {
            (Some(true), Some(own)) => sentences.push(capitalised(&own.phrase())),
            (Some(false), Some(own)) => {
                sentences.push(format!("No significant change: {}", own.phrase()));
                return sentences.join(". ") + ".";
            }
            (None, Some(_)) => sentences
                .push(format!("It takes {MIN_RUNS} runs a side to tell a change from noise")),
            _ => {}
        }
        let opening = if self.estimates.is_empty() { "" } else { "in the fastest runs, " };
        let told = match (self.causes.is_empty(), self.by_step, main_leads) {
            (true, ..) => vec!["both runs take the same time".into()],
            (_, true, _) | (_, _, true) => vec![self.about_main(), self.about_run(false)],
            (_, false, false) => vec![self.about_run(true)],
        };
        for (index, text) in told.into_iter().enumerate() {
            sentences
                .push(capitalised(&format!("{}{text}", if index == 0 { opening } else { "" })));
        }
        sentences.join(". ") + "."
    }

    fn about_main(&self) -> String {
        let [before_ns, after_ns] = self.unit_ns;
        let ratio = after_ns as f64 / before_ns.max(1) as f64;
        let times = format!("{}, then {}", units::duration(before_ns), units::duration(after_ns));
        let [was, is] = self.shown.map(|own| own.working_devices());
        let unit = if self.by_step { "a step" } else { "the work" };
        let is_named = |own: &&Cause| {
            own.share.is_some_and(|share| share.abs() >= LEAST_SHARE) && own.kind != "devices"
        };
        let causes = named(self.causes.iter().filter(is_named), |own| {
            format!("{:+.2}", own.share.unwrap_or_default())
        });
        // Two digits, however small it is.
        let ratio = format!("{ratio:.*}", (1.0 - ratio.log10().floor()).clamp(2.0, 6.0) as usize);
        if was == is {
            let doubt = if self.is_noise {
                ", which is within the steps' own spread and may be noise"
            } else {
                ""
            };
            return format!("{unit} takes {ratio}x as long ({times}){doubt}{causes}");
        }
        let are_alike = used_devices(self.shown[0]) == used_devices(self.shown[1]);
        format!(
            "on {} in place of {was}, {unit} should take {:.2}x as long{}, and takes {ratio}x ({times}){causes}",
            units::counted(is as u64, "device"),
            was as f64 / is as f64,
            if are_alike { "" } else { " if all were equally fast" },
        )
    }

    /// It names the causes outside the main part only where they are much of the change.
    fn about_run(&self, names_all: bool) -> String {
        let [before_ns, after_ns] = self.shown.map(|own| own.duration_ns());
        let (times, change_ns) = ([before_ns, after_ns].map(units::duration), after_ns - before_ns);
        let matters = |own: &&Cause| {
            let is_large = own.change_ns.abs() > (change_ns.abs() / 5).max(before_ns / 50);
            names_all || (own.share.is_none() && is_large)
        };
        let causes =
            named(self.causes.iter().filter(matters), |own| signed_duration(own.change_ns));
        let causes = if names_all { causes } else { causes.replacen(": ", ", with ", 1) };
        format!("the whole run takes {}, then {}{causes}", times[0], times[1])
    }
}

/// `: +0.60 exposed transfers (data that travels back and forth), +0.30 devices taking turns`.
fn named<'a>(causes: impl Iterator<Item = &'a Cause>, amount: impl Fn(&Cause) -> String) -> String {
    let causes = causes.filter(|own| own.kind != "other").collect_vec();
    let least_ns =
        causes.iter().map(|own| own.change_ns.abs()).max().unwrap_or(0) as f64 * NAMED_SHARE;
    let large =
        causes.into_iter().filter(|own| own.change_ns.abs() as f64 >= least_ns).take(MAX_NAMED);
    let mut told = Vec::new();
    let phrases = large.map(|own| {
        let why = own.rule_title.or(own.detail.as_deref().filter(|_| told.is_empty()));
        let why = why.filter(|why| !told.contains(&Some(*why)));
        told.push(why);
        format!(
            "{} {}{}",
            amount(own),
            own.part,
            why.map(|why| format!(" ({why})")).unwrap_or_default()
        )
    });
    let phrases = phrases.collect_vec().join(", ");
    if phrases.is_empty() { phrases } else { format!(": {phrases}") }
}
