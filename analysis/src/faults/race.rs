//! Two commands touch overlapping memory, one writes, and nothing orders them.
//!
//! A race is proven where a transfer writes bytes that the other command is known to use. Any other
//! rests on a kernel, of which a trace does not show which bytes it touches, and without its source
//! not even whether it writes. It is then wrong where each command keeps to its own part, and the
//! message says so.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Fault, LIKELY_ERROR, LIKELY_WARNING, POSSIBLE_NOTE, PROVEN_ERROR, Tier, how_often};
use crate::base::span::Span;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::base::units;
use crate::findings::citation::{Citation, SHOWN_COMMANDS, extent};
use crate::findings::finding::{Certainty, MAX_FINDINGS, Severity};
use crate::findings::subjects::Subjects;
use crate::model::analysis::Analysis;
use crate::model::effect::Effect;
use crate::model::races::{Basis, Race, RaceKind, effect_on};
use crate::totals::MAX_LISTED_COMMANDS;
use crate::totals::overall::Overall;
use crate::trace::run::Run;

const ORDER_THEM: &str = "the event of the command that must come first in the other's wait list, and \
                          clFlush its queue if that is another; or enqueue both on one in-order queue.";

pub(crate) const STOPPED_EARLY: &str =
    "The search for races stopped early: the accesses are too many and too scattered.";

/// The races of all the windows. The windows before a range hold the races
/// of the commands that were already enqueued when it began.
#[derive(Default)]
pub(super) struct RaceLog {
    /// In the order in which they were found.
    races: Vec<LoggedRace>,
    positions: FxHashMap<RaceKind, usize>,
    pub cut_short: bool,
}

/// The first race of one kind, put into words while its commands are loaded.
struct LoggedRace {
    basis: Basis,
    memory: MemoryIndex,
    /// The labels of its two commands, sorted.
    labels: [String; 2],
    /// Their ids, and when they ran.
    commands: [(u64, Span); 2],
    subjects: Subjects,
    opening: String,
    count: u64,
    struck_count: u64,
    has_untimed: bool,
}

impl RaceLog {
    pub fn add(&mut self, analysis: &Analysis) {
        self.cut_short |= analysis.races.cut_short;
        for race in &analysis.races.found {
            let basis = Basis::of(&analysis.run, [race.first, race.second], race.memory);
            let kind = (race.memory, race.first.1, race.second.1, basis);
            let position = *self.positions.entry(kind).or_insert_with(|| {
                self.races.push(LoggedRace::new(analysis, race, basis));
                self.races.len() - 1
            });
            let logged = &mut self.races[position];
            logged.count += race.count;
            logged.struck_count += race.struck_count;
            logged.has_untimed |= race.has_untimed;
        }
    }

    pub fn faults(&self, overall: &Overall) -> Vec<Fault> {
        // Launches that got each other's buffers race too, and no event would mend that.
        // `misuse` reports those as an error from the second time on.
        let overwritten = overall.catalog.overwritten_arguments().map(|argument| argument.kernel);
        let mixed_up = BTreeSet::from_iter(overwritten.duplicates());
        let shared_out = self.races.iter().filter(|race| race.basis == Basis::PartOfBuffer);
        let shared_out = BTreeSet::from_iter(shared_out.map(|race| race.memory));
        // The same two steps of a loop race on buffer after buffer: one cause, one finding.
        let mut groups = BTreeMap::<_, Vec<&LoggedRace>>::new();
        for race in self.races.iter().filter(|race| race.subjects.kernels.is_disjoint(&mixed_up)) {
            let basis = match race.basis {
                Basis::StartOfBuffer if shared_out.contains(&race.memory) => Basis::PartOfBuffer,
                basis => basis,
            };
            groups.entry((tier(basis), &race.labels)).or_default().push(race);
        }
        let shown = groups.iter().take(MAX_FINDINGS - usize::from(self.cut_short));
        let mut faults =
            Vec::from_iter(shown.map(|(&(tier, _), group)| fault(tier, group, overall)));
        if self.cut_short {
            let fix = "Check a shorter range with --from and --until.";
            faults.push(Fault::new(POSSIBLE_NOTE, STOPPED_EARLY.into(), fix));
        }
        faults
    }
}

impl LoggedRace {
    fn new(analysis: &Analysis, race: &Race, basis: Basis) -> Self {
        let run = &*analysis.run;
        let pair = [race.first.0, race.second.0];
        let mut labels = pair.map(|command| run.label(command));
        labels.sort();
        let mut subjects = Subjects::default();
        for command in pair {
            subjects.add_origin(run, command);
        }
        subjects.memories.insert(race.memory);
        let whole_bytes = run.catalog.memories[race.memory].size_bytes;
        subjects.is_race_of_parts = pair.iter().all(|&command| {
            let operation = run.operation(command);
            operation.launch.is_some() || operation.bytes.is_some_and(|bytes| bytes < whole_bytes)
        });
        Self {
            basis,
            memory: race.memory,
            labels,
            commands: pair.map(|command| (run.id(command), extent(analysis, command))),
            subjects,
            opening: opening(run, race),
            count: 0,
            struck_count: 0,
            has_untimed: false,
        }
    }
}

fn tier(basis: Basis) -> Tier {
    match basis {
        Basis::KnownBytes => PROVEN_ERROR,
        Basis::WrittenArgument | Basis::KernelStores | Basis::NotConst => LIKELY_ERROR,
        Basis::AtomicsOnCopies | Basis::StartOfBuffer => LIKELY_WARNING,
        Basis::PartOfBuffer => (Severity::Warning, Certainty::Possible),
        Basis::MayBeAtomics | Basis::SplitRange | Basis::UnknownDeclaration | Basis::Atomics => {
            POSSIBLE_NOTE
        }
    }
}

/// What the trace cannot tell.
fn doubt(basis: Basis) -> &'static str {
    match basis {
        Basis::KnownBytes | Basis::WrittenArgument | Basis::KernelStores => "",
        Basis::NotConst => " The argument is not const; the trace cannot prove that it is written.",
        Basis::AtomicsOnCopies => {
            " Atomic functions do not reach across devices, so one device's additions can be lost."
        }
        Basis::StartOfBuffer | Basis::PartOfBuffer | Basis::SplitRange => {
            " The trace cannot see which bytes a kernel touches, so each may keep to its own part."
        }
        Basis::MayBeAtomics => {
            " The trace does not show what the kernels do with it: they may only read it, or add to \
             it with atomic functions, which works on one device."
        }
        Basis::UnknownDeclaration => {
            " The kernel's declaration is unknown, so the trace cannot tell whether it writes."
        }
        Basis::Atomics => {
            " That works on the usual drivers, though OpenCL does not promise it between commands."
        }
    }
}

/// Order costs a correct program its overlap, so advice on a doubtful race opens with its condition.
fn advice(basis: Basis) -> String {
    match basis {
        Basis::KnownBytes | Basis::WrittenArgument | Basis::KernelStores => {
            format!("Put {ORDER_THEM}")
        }
        Basis::NotConst | Basis::MayBeAtomics | Basis::UnknownDeclaration => format!(
            "If a kernel only reads it, declare the argument const. If one stores to it, put \
             {ORDER_THEM}"
        ),
        Basis::AtomicsOnCopies => format!(
            "Put {ORDER_THEM} If the kernels only add to it, each device can instead have a buffer of \
             its own, to be added up afterwards."
        ),
        Basis::StartOfBuffer | Basis::PartOfBuffer | Basis::SplitRange => format!(
            "If they work on different parts, give each a sub-buffer, whose indexes start at 0: \
             OpenCL leaves shared use undefined. If they use the same bytes, put {ORDER_THEM}"
        ),
        Basis::Atomics => format!("This matters only for portability. For that, put {ORDER_THEM}"),
    }
}

fn in_this_run(group: &[&LoggedRace]) -> String {
    let count: u64 = group.iter().map(|race| race.count).sum();
    let struck: u64 = group.iter().map(|race| race.struck_count).sum();
    let often = how_often(count);
    let too_soon = "the later command started before the earlier one had ended";
    match (count, struck) {
        (_, 0) if group.iter().any(|race| race.has_untimed) => often,
        (_, 0) => often + " They happened not to overlap in this run.",
        (1, _) => format!(" In this run, {too_soon}."),
        _ => format!("{often} In {} of those, {too_soon}.", units::count(struck)),
    }
}

fn opening(run: &Run, race: &Race) -> String {
    let side = |touch @ (command, _): (CommandIndex, _)| {
        let verb = match effect_on(run, touch, race.memory) {
            Effect::Reads | Effect::Nothing => "reads",
            Effect::Writes => "writes",
            Effect::Stores => "stores to",
            Effect::Accumulates => "uses atomic functions on",
            Effect::MayWrite | Effect::Unknown => "may write",
        };
        format!("{} on queue {} {verb}", run.phrase(command), run.operation(command).queue.0)
    };
    format!(
        "Nothing orders two commands that use bytes {} to {} of {}: {} them, and {} them.",
        units::count(race.bytes.start),
        units::count(race.bytes.end),
        run.catalog.memory_label(race.memory),
        side(race.first),
        side(race.second),
    )
}

fn fault(tier: Tier, group: &[&LoggedRace], overall: &Overall) -> Fault {
    let LoggedRace { opening, basis, labels: [one, other], memory, .. } = group[0];
    let message = format!("{opening}{}{}", in_this_run(group), doubt(*basis));
    let commands =
        group.iter().flat_map(|race| race.commands).unique_by(|&(id, _)| id).collect_vec();
    let citation = Citation {
        commands: commands.iter().take(MAX_LISTED_COMMANDS).map(|&(id, _)| id).collect(),
        count: commands.len() as u64,
        place: commands.iter().take(SHOWN_COMMANDS).map(|&(_, span)| span).reduce(Span::hull),
        subjects: group.iter().map(|race| &race.subjects).collect(),
        ..Citation::default()
    };
    let memory = overall.catalog.memory_label(*memory);
    let mut fault = Fault::new(tier, message, advice(*basis))
        .headed(format!("a race between {one} and {other} on {memory}"))
        .citing(citation);
    fault.doubt_if_incomplete(overall);
    fault
}
