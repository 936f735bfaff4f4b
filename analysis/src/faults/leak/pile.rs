//! Piles of buffers, kernels, programs, queues and contexts.

use std::hash::BuildHasher;

use clscope_format::MemoryKind;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::*;
use crate::trace::catalog::{Lifetime, SiteCosts};

/// Objects that are not alike must pile up this often, since a program of many parts that each leave
/// theirs behind would pass for a loop. The same holds for a pile that is released in the end.
const MIN_DOUBTFUL_ROUNDS: u64 = 100;

pub(super) struct Made {
    object: Object,
    pub life: Lifetime,
    pub noun: &'static str,
    release: &'static str,
    /// Equal for the objects that one line of a loop makes.
    likeness: u64,
    bytes: u64,
}

impl Made {
    pub fn new(catalog: &Catalog, object: Object, life: Lifetime) -> Option<Self> {
        let (noun, release, likeness, bytes) = match object {
            Object::Memory(index) => {
                let memory = &catalog.memories[index];
                let (noun, release) = match memory.kind {
                    MemoryKind::Svm => ("SVM block", "clSVMFree"),
                    _ if memory.is_pointer() => ("USM block", "clMemFreeINTEL"),
                    MemoryKind::Image { .. } => ("image", "clReleaseMemObject"),
                    _ if memory.root != index => ("sub-buffer", "clReleaseMemObject"),
                    _ => ("buffer", "clReleaseMemObject"),
                };
                (
                    noun,
                    release,
                    memory.size_bytes,
                    if memory.root == index { memory.size_bytes } else { 0 },
                )
            }
            Object::Kernel(own) => {
                ("kernel", "clReleaseKernel", FxBuildHasher.hash_one(&catalog.kernels[own].name), 0)
            }
            Object::Program(own) => {
                ("program", "clReleaseProgram", catalog.programs[own].content_hash, 0)
            }
            Object::Queue(_) => ("queue", "clReleaseCommandQueue", 0, 0),
            Object::Context(_) => ("context", "clReleaseContext", 0, 0),
            _ => return None,
        };
        Some(Self { object, life, noun, release, likeness, bytes })
    }
}

pub(super) struct Pile<'a> {
    /// In order of time.
    members: Vec<&'a Made>,
    /// How often it grew between commands.
    rounds: u64,
}

impl<'a> Pile<'a> {
    /// At most one of each noun.
    pub fn all(holdings: &'a Holdings, range: Span) -> Vec<Self> {
        let Some(working) = holdings.working else { return Vec::new() };
        let mut held = BTreeMap::<_, Vec<_>>::new();
        for own in holdings.made.iter().filter(|own| range.contains(own.life.created_ns)) {
            let outlives_the_work = |at_ns| (own.life.created_ns..at_ns).contains(&working.end_ns);
            if own.life.released_ns.is_none_or(outlives_the_work) {
                held.entry(own.noun).or_default().push(own);
            }
        }
        let of_one_noun = |all: Vec<&'a Made>| {
            let alike = all.iter().copied().into_group_map_by(|own| own.likeness).into_values();
            let piles = alike.filter_map(|own| Self::among(own, holdings, MIN_ROUNDS));
            let alike = piles.reduce(|mut one, other| {
                one.members.extend(other.members);
                Self { rounds: one.rounds.max(other.rounds), ..one }
            });
            // A cache holds many different kernels and programs.
            let may_differ = !matches!(all[0].object, Object::Kernel(_) | Object::Program(_));
            let mut pile =
                match Self::among(all, holdings, MIN_DOUBTFUL_ROUNDS).filter(|_| may_differ) {
                    Some(any)
                        if alike
                            .as_ref()
                            .is_none_or(|own| 2 * own.members.len() < any.members.len()) =>
                    {
                        any
                    }
                    _ => alike?,
                };
            pile.members.sort_by_key(|own| (own.life.created_ns, own.likeness));
            Some(pile).filter(|pile| !pile.is_sliding_window(holdings))
        };
        held.into_values().filter_map(of_one_noun).collect()
    }

    /// Whether about as many older ones went while it grew, so that the program held no more.
    fn is_sliding_window(&self, holdings: &Holdings) -> bool {
        // The first few may be left from the set-up.
        let members = &self.members[self.members.len() / 5..];
        let (first, last) = (members[0], members[members.len() - 1]);
        let growing = first.life.created_ns..=last.life.created_ns;
        let older = holdings.made.iter().take_while(|own| own.life.created_ns < *growing.start());
        let gone = older.filter(|own| {
            own.noun == first.noun && own.life.released_ns.is_some_and(|ns| growing.contains(&ns))
        });
        gone.count() * 5 >= members.len() * 4
    }

    fn among(mut members: Vec<&'a Made>, holdings: &Holdings, min_rounds: u64) -> Option<Self> {
        let (all, before) = (holdings.all_commands(), |ns| holdings.commands_before(ns));
        // One that is still in use much later belongs to the set-up, or to a pool.
        members.retain(|own| {
            let last_ns = holdings.last_uses_ns.get(&own.object);
            last_ns.is_none_or(|&at_ns| {
                before(at_ns).saturating_sub(before(own.life.created_ns)) <= all / 4
            })
        });
        let places = Vec::from_iter(members.iter().map(|own| before(own.life.created_ns)).dedup());
        let (first, last) = (*places.first()?, *places.last()?);
        let rounds = places.len() as u64;
        (rounds >= min_rounds && last - first >= all / 2 && last >= all - all / 4)
            .then_some(Self { members, rounds })
    }

    pub fn fault(&self, holdings: &Holdings, process: ProcessIndex, overall: &Overall) -> Fault {
        let (catalog, members) = (&*overall.catalog, &self.members);
        let (Made { noun, release, .. }, count) = (members[0], members.len() as u64);
        let growing =
            Span::new(members[0].life.created_ns, members[members.len() - 1].life.created_ns);
        let bytes = members.iter().fold(0, |sum: u64, own| sum.saturating_add(own.bytes));
        let steps = steps_within(growing, process, overall)
            .filter(|own| own.abs_diff(self.rounds) > 2 + own / 20);
        let steps = steps.unwrap_or(self.rounds);
        let (in_all, each) = match bytes {
            0 => (String::new(), mean(count, steps)),
            _ => (format!(" ({})", units::bytes(bytes)), units::bytes(bytes / steps)),
        };
        let is_released = members.iter().all(|own| own.life.released_ns.is_some());
        let mut message = format!(
            "{}{in_all} piled up in {}: {} a step{}. Each is used briefly, and then {}.",
            units::counted(count, noun),
            units::duration(growing.duration_ns()),
            mean(count, steps),
            if bytes == 0 { String::new() } else { format!(", or {each}") },
            if is_released { "kept until the program ends" } else { "never released" },
        );
        let mut sites = SiteCosts::default();
        let mut subjects = Subjects::default();
        for own in members {
            let stack = holdings.stacks.get(&own.object).copied();
            sites.add(stack, own.bytes.clamp(1, 1 << 40) as i64);
            subjects.stacks.extend(stack);
            match own.object {
                Object::Memory(memory) => _ = subjects.memories.insert(memory),
                Object::Kernel(kernel) => _ = subjects.kernels.insert(kernel),
                _ => {}
            }
        }
        subjects.functions.insert((*noun).into());
        let sites = sites.ranked(catalog);
        message += &match (
            members[0].object,
            Vec::from_iter(sites.iter().filter_map(|own| own.source.brief())),
        ) {
            (_, places) if !places.is_empty() => {
                format!(" They are made at {}.", wording::list(places.into_iter()))
            }
            (Object::Memory(own), _) => format!(
                " The first is {}; --stacks shows where they are made.",
                catalog.memory_label(own)
            ),
            (Object::Kernel(own), _) => format!(
                " The first is {}; --stacks shows where they are made.",
                catalog.kernel_label(own)
            ),
            _ => " Record with --stacks to see where they are made.".into(),
        };
        message.extend(self.forecast(growing, bytes, catalog));
        let tier = match is_released {
            false => (Severity::Error, Certainty::Likely),
            true if self.rounds >= MIN_DOUBTFUL_ROUNDS => (Severity::Warning, Certainty::Likely),
            true => (Severity::Note, Certainty::Possible),
        };
        let fix = format!(
            "Call {release} on each when its step is done with it, or make one before the loop and use it again."
        );
        let place =
            Some(Span::new(growing.start_ns, members[members.len().min(4) - 1].life.created_ns));
        Fault::new(tier, message, fix)
            .headed(format!("a leak of {noun}s, {each} a step"))
            .citing(Citation { place, sites, subjects, ..Citation::default() })
    }

    /// When the smallest device of its context will be full.
    fn forecast(&self, growing: Span, bytes: u64, catalog: &Catalog) -> Option<String> {
        let Object::Memory(memory) = self.members.last()?.object else { return None };
        let devices = &catalog.contexts[catalog.memories[memory].context?].devices;
        let capacity = |&device: &DeviceIndex| catalog.devices[device].info.memory_bytes;
        let device = devices
            .iter()
            .filter(|own| capacity(own) > 0 && bytes > 0)
            .min_by_key(|own| capacity(own))?;
        let (phrase, size) = (catalog.device_phrase(*device), units::bytes(capacity(device)));
        let left = capacity(device).saturating_sub(catalog.live_memory(*device, growing.end_ns).1);
        let full_in_ns = (left as f64 / bytes as f64 * growing.duration_ns() as f64) as i64;
        Some(match left {
            0 => format!(" They already fill the {size} of {phrase}."),
            _ => format!(
                " At this rate, the {size} of {phrase} are full after another {} (predicted).",
                long_duration(full_in_ns)
            ),
        })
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
