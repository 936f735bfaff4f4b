//! Piles of buffers, kernels, programs, queues and contexts.

use itertools::Itertools;

use super::holdings::{Holdings, Made};
use super::{mean, steps_within};
use crate::base::span::Span;
use crate::base::table::{DeviceIndex, ProcessIndex};
use crate::base::units;
use crate::faults::{Fault, LIKELY_ERROR, LIKELY_WARNING, POSSIBLE_NOTE};
use crate::findings::citation::Citation;
use crate::findings::phrases::list;
use crate::thresholds::{
    MAX_BRIEF_USE_SHARE, MIN_DOUBTFUL_PILE_GROWTHS, MIN_PILE_GROWTHS, MIN_PILE_LENGTH_SHARE,
    PILE_END_SHARE, SLIDING_WINDOW_SHARE,
};
use crate::totals::overall::Overall;
use crate::trace::catalog::{Catalog, Object};

pub(super) struct Pile<'a> {
    /// In order of time.
    members: Vec<&'a Made>,
    /// How often it grew between commands.
    growths: u64,
}

impl<'a> Pile<'a> {
    /// At most one of each noun.
    pub fn all(holdings: &'a Holdings, process: ProcessIndex, overall: &Overall) -> Vec<Self> {
        let Some(working) = holdings.working else { return Vec::new() };
        let held = holdings.made.iter().filter(|Made { life, .. }| {
            let outlives_the_work = |at_ns| (life.created_ns..at_ns).contains(&working.end_ns);
            overall.range.contains(life.created_ns)
                && life.released_ns.is_none_or(outlives_the_work)
        });
        let by_noun = held.into_group_map_by(|made| made.noun).into_values();
        let piles = by_noun.filter_map(|held| Self::of_one_noun(held, holdings));
        piles.filter(|pile| !pile.is_sliding_window(&overall.catalog, process)).collect()
    }

    /// The piles of like objects together, unless most of the pile is of unlike ones.
    fn of_one_noun(held: Vec<&'a Made>, holdings: &Holdings) -> Option<Self> {
        let mut pile = Self { members: Vec::new(), growths: 0 };
        for alike in held.iter().copied().into_group_map_by(|made| made.likeness).into_values() {
            if let Some(part) = Self::among(alike, holdings, MIN_PILE_GROWTHS) {
                pile.members.extend(part.members);
                pile.growths = pile.growths.max(part.growths);
            }
        }
        // A cache holds many different kernels and programs.
        if !matches!(held[0].object, Object::Kernel(_) | Object::Program(_))
            && let Some(mixed) = Self::among(held, holdings, MIN_DOUBTFUL_PILE_GROWTHS)
            && mixed.members.len() > 2 * pile.members.len()
        {
            pile = mixed;
        }
        pile.members.sort_by_key(|made| (made.life.created_ns, made.likeness));
        (!pile.members.is_empty()).then_some(pile)
    }

    /// Whether about as many older ones went while it grew, so that the program held no more.
    fn is_sliding_window(&self, catalog: &Catalog, process: ProcessIndex) -> bool {
        // The first fifth may be left from the set-up.
        let members = &self.members[self.members.len() / 5..];
        let first = members[0];
        let growing = first.life.created_ns..=members[members.len() - 1].life.created_ns;
        let gone = catalog.lifetimes(process).filter(|&(object, life)| {
            life.created_ns < *growing.start()
                && life.released_ns.is_some_and(|ns| growing.contains(&ns))
                && Made::new(catalog, object, life).is_some_and(|made| made.noun == first.noun)
        });
        gone.count() as f64 >= SLIDING_WINDOW_SHARE * members.len() as f64
    }

    fn among(mut members: Vec<&'a Made>, holdings: &Holdings, min_growths: u64) -> Option<Self> {
        // One that is still in use much later belongs to the set-up, or to a pool.
        members.retain(|made| {
            holdings.uses[&made.object].last_ns.is_none_or(|at_ns| {
                holdings.share_before(at_ns) - holdings.share_before(made.life.created_ns)
                    <= MAX_BRIEF_USE_SHARE
            })
        });
        let places = members.iter().map(|made| holdings.commands_before(made.life.created_ns));
        let growths = places.dedup().count() as u64;
        let first = holdings.share_before(members.first()?.life.created_ns);
        let last = holdings.share_before(members.last()?.life.created_ns);
        (growths >= min_growths && last - first >= MIN_PILE_LENGTH_SHARE && last >= PILE_END_SHARE)
            .then_some(Self { members, growths })
    }

    pub fn fault(&self, holdings: &Holdings, process: ProcessIndex, overall: &Overall) -> Fault {
        let catalog = &*overall.catalog;
        let members = &self.members;
        let Made { noun, release, object, life, .. } = *members[0];
        let count = members.len() as u64;
        let growing = Span::new(life.created_ns, members[members.len() - 1].life.created_ns);
        let bytes = members.iter().map(|made| made.bytes).fold(0, u64::saturating_add);
        // The loop's first and last steps may lie outside the pile, so a near count is the same one.
        let steps = steps_within(growing, process, overall)
            .filter(|steps| steps.abs_diff(self.growths) > 2 + steps / 20)
            .unwrap_or(self.growths)
            .max(1);
        let mut in_all = units::counted(count, noun);
        let mut in_step = format!("{} a step", mean(count, steps));
        let mut each = mean(count, steps);
        if bytes > 0 {
            each = units::bytes(bytes / steps);
            in_all += &format!(" ({})", units::bytes(bytes));
            in_step += &format!(", or {each}");
        }
        let is_released = members.iter().all(|made| made.life.released_ns.is_some());
        let mut message = format!(
            "{in_all} piled up in {}: {in_step}. Each is used briefly, and then {}.",
            units::duration(growing.duration_ns()),
            if is_released { "kept until the program ends" } else { "never released" },
        );
        let citation = self.citation(holdings);
        let sites = citation.sites.ranked(catalog);
        let places = sites.iter().filter_map(|site| site.source.brief()).collect_vec();
        let first = match object {
            Object::Memory(memory) => Some(catalog.memory_label(memory)),
            Object::Kernel(kernel) => Some(catalog.kernel_label(kernel)),
            _ => None,
        };
        if !places.is_empty() {
            message += &format!(" They are made at {}.", list(places.into_iter()));
        } else if let Some(first) = first {
            message += &format!(" The first is {first}; --stacks shows where they are made.");
        } else {
            message += " Record with --stacks to see where they are made.";
        }
        message.extend(self.forecast(growing, bytes, catalog));
        let tier = if !is_released {
            LIKELY_ERROR
        } else if self.growths >= MIN_DOUBTFUL_PILE_GROWTHS {
            LIKELY_WARNING
        } else {
            POSSIBLE_NOTE
        };
        // Unlike a release, these functions do not wait for the commands that use the memory.
        let fix = if matches!(object, Object::Memory(memory) if catalog.memories[memory].is_pointer())
        {
            format!("Call {release} on each, once the commands that use it have ended.")
        } else {
            format!("Call {release} on each, after the last enqueue or other call that uses it.")
        };
        Fault::new(tier, message, fix)
            .headed(format!("a leak of {noun}s, {each} a step"))
            .citing(citation)
    }

    fn citation(&self, holdings: &Holdings) -> Citation {
        let times_ns = self.members.iter().take(4).map(|made| made.life.created_ns);
        let place = times_ns.map(|at_ns| Span::new(at_ns, at_ns)).reduce(Span::hull);
        let mut citation = Citation { place, ..Citation::default() };
        for made in &self.members {
            let stack = holdings.uses[&made.object].stack;
            citation.sites.add(stack, made.bytes.clamp(1, 1 << 40) as i64);
            citation.subjects.stacks.extend(stack);
            match made.object {
                Object::Memory(memory) => _ = citation.subjects.memories.insert(memory),
                Object::Kernel(kernel) => _ = citation.subjects.kernels.insert(kernel),
                _ => {}
            }
        }
        citation.subjects.functions.insert(self.members[0].noun.into());
        citation
    }

    /// When the smallest device of its context will be full.
    fn forecast(&self, growing: Span, bytes: u64, catalog: &Catalog) -> Option<String> {
        let (Object::Memory(memory), 1..) = (self.members.last()?.object, bytes) else {
            return None;
        };
        let devices = catalog.contexts[catalog.memories[memory].context?].devices.iter().copied();
        let capacity = |device: &DeviceIndex| catalog.devices[*device].info.memory_bytes;
        let device = devices.filter(|device| capacity(device) > 0).min_by_key(capacity)?;
        let room =
            format!("the {} of {}", units::bytes(capacity(&device)), catalog.device_phrase(device));
        let (_, live_bytes) = catalog.live_memory(device, growing.end_ns);
        let left_bytes = capacity(&device).saturating_sub(live_bytes);
        if left_bytes == 0 {
            return Some(format!(" They already fill {room}."));
        }
        let full_in =
            long_duration((left_bytes as f64 / bytes as f64 * growing.duration_ns() as f64) as i64);
        Some(format!(" At this rate, {room} are full after another {full_in} (predicted)."))
    }
}

fn long_duration(ns: i64) -> String {
    const MINUTE_NS: i64 = 60_000_000_000;
    match ns / MINUTE_NS {
        ..3 => units::duration(ns),
        minutes @ ..180 => format!("{minutes} minutes"),
        minutes @ ..4320 => format!("{} hours", minutes / 60),
        minutes => units::counted(minutes as u64 / (24 * 60), "day"),
    }
}
