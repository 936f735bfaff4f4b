//! Tells apart the clocks of a driver that stamps with more than one.
//!
//! ROCm takes some stamps from `CLOCK_BOOTTIME` and others from `CLOCK_MONOTONIC`, which differ by as
//! long as the machine has slept. No line fits both. Each command confines the offset between its
//! stamps and the host's clock to a span, so commands whose spans lie far apart count from different
//! bases. Where no line fits them all, the base of most commands is fitted alone, and the stamps of
//! the others then contradict the host and are set aside.

use super::fit::{Evidence, Witness};
use crate::base::span::Span;

/// Drift and slewing explain less than this, and no machine sleeps so briefly.
const MIN_SEPARATION_NS: i64 = 100_000_000;
/// Bounds the memory that random stamps take.
const MAX_BASES_PER_BLOCK: usize = 4;

/// The commands that count from one base.
#[derive(Clone, Debug)]
struct Base {
    /// Host time less device time.
    offsets: Span,
    commands: usize,
    evidence: Evidence,
}

/// What commands prove about one device's clock, all together and base by base.
#[derive(Clone, Debug, Default)]
pub(crate) struct Bases {
    all: Evidence,
    bases: Vec<Base>,
}

fn offsets(command: &Witness) -> Span {
    let lowest = command.least_offset_ns();
    let highest = command.alive.end_ns - command.raw.end;
    Span::new(lowest.min(highest), lowest.max(highest))
}

fn is_apart(lower: Span, higher: Span) -> bool {
    higher.start_ns.saturating_sub(lower.end_ns) > MIN_SEPARATION_NS
}

impl Bases {
    /// From commands close in time.
    pub fn of(mut commands: Vec<Witness>) -> Self {
        commands.retain(Witness::is_possible);
        for Witness { raw, alive, .. } in &mut commands {
            // It cannot have been queued before its call, so its QUEUED is from another base.
            let longest_ns = alive.duration_ns().saturating_add(MIN_SEPARATION_NS);
            raw.queued.take_if(|queued| raw.end - *queued > longest_ns);
        }
        let mut spans = commands.iter().map(offsets);
        let Some(first) = spans.next() else { return Self::default() };
        let whole = spans.try_fold(first, |whole, span| {
            (!is_apart(whole, span) && !is_apart(span, whole)).then(|| whole.hull(span))
        });
        if let Some(offsets) = whole {
            let count = commands.len();
            let all = Evidence::of(commands);
            let base = Base { offsets, commands: count, evidence: all.clone() };
            return Self { all, bases: vec![base] };
        }
        let mut sorted = commands.clone();
        sorted.sort_by_key(|command| offsets(command).start_ns);
        let mut groups: Vec<(Span, Vec<_>)> = Vec::new();
        for command in sorted {
            match (groups.last_mut(), offsets(&command)) {
                (Some((whole, group)), span) if !is_apart(*whole, span) => {
                    *whole = whole.hull(span);
                    group.push(command);
                }
                (_, span) => groups.push((span, vec![command])),
            }
        }
        groups.sort_by_key(|(_, group)| std::cmp::Reverse(group.len()));
        let bases = groups.into_iter().take(MAX_BASES_PER_BLOCK).map(|(offsets, group)| Base {
            offsets,
            commands: group.len(),
            evidence: Evidence::of(group),
        });
        Self { all: Evidence::of(commands), bases: bases.collect() }
    }

    pub fn merge(&mut self, other: Self) {
        self.all.merge(&other.all);
        self.bases.extend(other.bases);
    }

    /// The evidence to fit the device's clock to.
    pub fn believed(&self) -> Evidence {
        let mut bases = self.bases.clone();
        bases.sort_by_key(|base| base.offsets.start_ns);
        bases.dedup_by(|higher, lower| {
            let is_same = !is_apart(lower.offsets, higher.offsets);
            if is_same {
                lower.offsets = lower.offsets.hull(higher.offsets);
                lower.commands += higher.commands;
                lower.evidence.merge(&higher.evidence);
            }
            is_same
        });
        // A clock that counts ticks seems to change its base all the time, but one line fits it.
        if bases.len() <= 1 || self.all.miss_ns() <= MIN_SEPARATION_NS / 2 {
            return self.all.clone();
        }
        let commonest = bases.into_iter().max_by_key(|base| base.commands);
        commonest.map(|base| base.evidence).unwrap_or_default()
    }
}
