//! What is known of each kernel by its name: how to shorten it, and where it is launched.

use std::collections::{BTreeMap, BTreeSet};

use crate::trace::catalog::SourceSite;
use crate::trace::run::{Role, Run};

/// A shorter common start is kept, since leaving it out would gain nothing.
const MIN_SHARED_CHARS: usize = 5;

/// Both go by the kernel's label.
pub(super) struct Names {
    pub tails: BTreeMap<String, String>,
    pub sites: BTreeMap<String, BTreeSet<SourceSite>>,
}

impl Names {
    pub(super) fn of(run: &Run) -> Self {
        let catalog = &run.catalog;
        let launched = run.sites.iter().filter_map(|site| {
            let Role::Enqueue(operation) = site.role else { return None };
            Some((&*catalog.kernels[run.operations[operation].launch?.kernel].name, site.stack))
        });
        let mut sites = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, stack) in BTreeSet::from_iter(launched) {
            let line = stack.and_then(|stack| catalog.source_site(stack));
            sites.entry(catalog.kernel_name_label(name)).or_default().extend(line);
        }
        Self { tails: tails(&Vec::from_iter(sites.keys().map(String::as_str))), sites }
    }
}

/// For each of the `sorted` names that starts like another, the words from which it differs.
fn tails(sorted: &[&str]) -> BTreeMap<String, String> {
    let tail = |at: usize| {
        let name = sorted[at];
        let neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| sorted.get(at));
        let shared =
            |other: &&str| name.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
        let chars = Vec::from_iter(name.chars());
        let shared = neighbours.map(shared).max()?.min(chars.len().checked_sub(1)?);
        let starts_word = |&at: &usize| {
            !chars[at - 1].is_alphanumeric()
                || (chars[at].is_uppercase() && chars[at - 1].is_lowercase())
        };
        let from = (MIN_SHARED_CHARS..=shared).rfind(starts_word);
        let from = from.or(shared.checked_sub(2).filter(|&at| at >= 2 * MIN_SHARED_CHARS))?;
        Some((name.to_owned(), String::from_iter(['…'].iter().chain(&chars[from..]))))
    };
    (0..sorted.len()).filter_map(tail).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_common_start_is_left_out_at_a_word() {
        let names =
            ["computeBondedForces", "computeNonbonded", "copy", "reduce_stage1", "reduce_stage2"];
        let tails = Vec::from_iter(super::tails(&names).into_values());
        assert_eq!(tails, ["…BondedForces", "…Nonbonded", "…stage1", "…stage2"]);
    }
}
