//! The sentences that open a diff.

use itertools::Itertools;

use super::Diff;
use super::causes::{Cause, OTHER_KIND};
use super::likeness::used_devices;
use super::profile::Profile;
use super::significance::any_change;
use super::split::Item;
use crate::base::units;
use crate::findings::phrases::capitalised;
use crate::thresholds::{
    MIN_RUNS, NAMED_SHARE_OF_CHANGE, NAMED_SHARE_OF_LARGEST, NAMED_SHARE_OF_TIME,
};

const MAX_NAMED: usize = 3;

/// `+1.20 ms`.
pub fn signed_duration(ns: i64) -> String {
    format!("{}{}", if ns > 0 { "+" } else { "" }, units::duration(ns))
}

impl Diff {
    /// `main_leads` says that the change in the loop, or in the work, matters most.
    pub(super) fn sentences(&self, runs: [&Profile; 2], main_leads: bool) -> String {
        let mut sentences = Vec::new();
        if !self.mismatches.is_empty() {
            sentences.push(format!("the runs are not comparable: {}", self.mismatches.join("; ")));
        }
        if let Some(estimate) = any_change(&self.estimates).or(self.estimates.first()) {
            sentences.push(match self.significant {
                Some(true) => estimate.phrase(),
                Some(false) => format!("no significant change: {}", estimate.phrase()),
                None => format!("it takes {MIN_RUNS} runs a side to tell a change from noise"),
            });
        }
        if self.significant != Some(false) {
            let opening = if self.estimates.is_empty() { "" } else { "in the fastest runs, " };
            let [before_ns, after_ns] = runs.map(Profile::duration_ns);
            let whole = format!("the whole run takes {}", then(before_ns, after_ns));
            let amount = |cause: &Cause| signed_duration(cause.change_ns);
            if self.causes.is_empty() {
                sentences.push(format!("{opening}both runs take the same time"));
            } else if self.by_step || main_leads {
                let least_ns = ((after_ns - before_ns).abs() as f64 * NAMED_SHARE_OF_CHANGE)
                    .max(before_ns as f64 * NAMED_SHARE_OF_TIME);
                let around = self.causes.iter().filter(|cause| cause.share.is_none());
                let large = around.filter(|cause| cause.change_ns.abs() as f64 > least_ns);
                sentences.push(format!("{opening}{}", self.about_main(runs)));
                sentences.push(whole + &named(", with ", large, amount));
            } else {
                sentences.push(format!("{opening}{whole}{}", named(": ", &self.causes, amount)));
            }
        }
        sentences.iter().map(|sentence| capitalised(sentence) + ".").join(" ")
    }

    fn about_main(&self, runs: [&Profile; 2]) -> String {
        let [before_ns, after_ns] = self.unit_ns;
        let times = then(before_ns, after_ns);
        let ratio = after_ns as f64 / before_ns.max(1) as f64;
        // Two digits, however small the ratio is.
        let ratio = format!("{ratio:.*}", (1.0 - ratio.log10().floor()).clamp(2.0, 6.0) as usize);
        let unit = if self.by_step { "a step" } else { "the work" };
        let share = |cause: &Cause| cause.share.unwrap_or(0.0);
        let large = self.causes.iter().filter(|cause| {
            share(cause).abs() >= NAMED_SHARE_OF_TIME && cause.item != Item::Devices
        });
        let causes = named(": ", large, |cause| format!("{:+.2}", share(cause)));
        let [was, is] = runs.map(Profile::working_devices);
        if was == is {
            let doubt = ", which is within the steps' own spread and may be noise";
            let doubt = if self.is_noise { doubt } else { "" };
            return format!("{unit} takes {ratio}x as long ({times}){doubt}{causes}");
        }
        let are_alike = used_devices(runs[0]) == used_devices(runs[1]);
        format!(
            "on {} in place of {was}, {unit} should take {:.2}x as long{}, and takes {ratio}x \
             ({times}){causes}",
            units::counted(is as u64, "device"),
            was as f64 / is as f64,
            if are_alike { "" } else { " if all were equally fast" },
        )
    }
}

/// `10.0 ms, then 16.0 ms`.
fn then(before_ns: i64, after_ns: i64) -> String {
    format!("{}, then {}", units::duration(before_ns), units::duration(after_ns))
}

/// `lead`, and then `+0.60 exposed transfers (data that travels back and forth), +0.30 devices taking
/// turns`. Empty where no cause is worth naming.
fn named<'a>(
    lead: &str,
    causes: impl IntoIterator<Item = &'a Cause>,
    amount: impl Fn(&Cause) -> String,
) -> String {
    let mut causes = causes.into_iter().filter(|cause| cause.kind != OTHER_KIND).collect_vec();
    let largest_ns = causes.iter().map(|cause| cause.change_ns.abs()).max().unwrap_or(0);
    causes
        .retain(|cause| cause.change_ns.abs() as f64 >= largest_ns as f64 * NAMED_SHARE_OF_LARGEST);
    let mut text = String::new();
    for (position, cause) in causes.iter().enumerate().take(MAX_NAMED) {
        let separator = if position == 0 { lead } else { ", " };
        text += &format!("{separator}{} {}", amount(cause), cause.part);
        let is_rule_new = causes[..position].iter().all(|earlier| earlier.rule != cause.rule);
        match (cause.rule_title, &cause.detail) {
            (Some(title), _) if is_rule_new => text += &format!(" ({title})"),
            (None, Some(detail)) if position == 0 => text += &format!(" ({detail})"),
            _ => {}
        }
    }
    text
}
