//! A kernel was given a buffer that was mapped, that was released, or whose flags forbid its use.
//!
//! What a kernel does with a parameter comes from its source, which says that there is such a statement
//! and not that a launch runs it. So it is wrong about a store in a branch that is never taken, and a
//! mapping of only a part is a note, since the kernel may keep to the rest.

use std::ops::Range;
use std::sync::Arc;

use clscope_format::{AccessMode, CommandKind, Memory as Flags, MemoryKind};
use rustc_hash::FxHashMap;

use super::Tally;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::base::units;
use crate::faults::cited::Cited;
use crate::faults::{Fault, LIKELY_ERROR, POSSIBLE_NOTE, PROVEN_ERROR, Tier};
use crate::findings::finding::{Certainty, Severity};
use crate::findings::phrases::capitalised;
use crate::model::analysis::Analysis;
use crate::model::effect::{Effect, bindings, effects};
use crate::model::host_memory::overlap;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Run};

/// With `CL_MEM_READ_WRITE`. A sub-buffer that has none of them inherits its parent's.
const ACCESS_FLAGS: u64 = 1 | Flags::WRITE_ONLY | Flags::READ_ONLY;
/// Bounds the work where a program maps one buffer again and again, and never unmaps it.
const MAX_MAPPINGS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Released,
    Mapped,
    WritesReadOnly,
    ReadsWriteOnly,
}

struct Mapping {
    bytes: Range<u64>,
    is_for_writing: bool,
    cited: Cited,
}

#[derive(Default)]
pub(super) struct Arguments {
    /// Those that are open now, by their root object.
    mappings: FxHashMap<MemoryIndex, Vec<Mapping>>,
    /// By kernel name too.
    pub tally: Tally<(Kind, Tier, Arc<str>)>,
}

/// One buffer that a launch is given.
struct Given<'a> {
    access: &'a Access,
    index: Option<usize>,
    effect: Effect,
    /// The use that its flags forbid.
    forbidden: Option<Kind>,
    is_released: bool,
}

fn given(run: &Run, launch: CommandIndex) -> impl Iterator<Item = Given<'_>> {
    let begin_ns = run.call_of(launch).begin_ns;
    let uses = effects(run, launch).zip(bindings(run, launch));
    run.operation(launch).accesses.iter().zip(uses).map(move |(access, (effect, binding))| {
        let memory = &run.catalog.memories[access.memory];
        let root = &run.catalog.memories[access.root];
        let flags = if memory.flags & ACCESS_FLAGS == 0 { root.flags } else { memory.flags };
        let used = binding.and_then(|binding| binding.used).unwrap_or_default();
        let forbidden = if memory.kind != MemoryKind::Buffer {
            None
        } else if flags & Flags::READ_ONLY != 0 && (used.stores || used.has_atomics) {
            Some(Kind::WritesReadOnly)
        } else if flags & Flags::WRITE_ONLY != 0 && (used.loads || used.has_atomics) {
            Some(Kind::ReadsWriteOnly)
        } else {
            None
        };
        let released_ns = run.catalog.memories.lifetime(access.memory).released_ns;
        let is_released = released_ns.is_some_and(|at_ns| at_ns <= begin_ns);
        let index = binding.map(|binding| binding.index);
        Given { access, index, effect, forbidden, is_released }
    })
}

impl Arguments {
    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        // Repeats of a launch differ only in their time, so if the last is sound, all are.
        let mut last_commands = run.operations.map(|_| None);
        for (index, command) in run.commands.entries() {
            last_commands[command.operation] = Some(index);
        }
        let is_unsound = last_commands.map(|&last| {
            last.is_some_and(|last| {
                run.operation(last).kind == CommandKind::Kernel
                    && given(run, last).any(|given| given.forbidden.is_some() || given.is_released)
            })
        });
        let has_maps = run.operations.iter().any(|operation| operation.kind == CommandKind::Map);
        if !has_maps && self.mappings.is_empty() && !is_unsound.contains(&true) {
            return;
        }
        for command in analysis.commands_in_order() {
            let operation = run.operation(command);
            if operation.forwarded {
                continue;
            }
            let is_mapped = |access: &Access| self.mappings.contains_key(&access.root);
            if matches!(operation.kind, CommandKind::Map | CommandKind::Unmap) {
                self.follow_mapping(run, command);
            } else if is_unsound[run.commands[command].operation]
                || operation.kind == CommandKind::Kernel && operation.accesses.iter().any(is_mapped)
            {
                self.check(run, command);
            }
        }
    }

    fn follow_mapping(&mut self, run: &Run, command: CommandIndex) {
        let operation = run.operation(command);
        let Some(access) = operation.accesses.first() else { return };
        // Most SVM needs no mapping, and the trace does not say which.
        if run.catalog.memories[access.memory].is_pointer() {
            return;
        }
        let mappings = self.mappings.entry(access.root).or_default();
        let bytes = access.extent();
        if operation.kind == CommandKind::Unmap {
            match mappings.iter().position(|mapping| mapping.bytes == bytes) {
                Some(position) => _ = mappings.remove(position),
                // The recorder did not know the pointer, so it may have been any of them.
                None => mappings.clear(),
            }
        } else if mappings.len() < MAX_MAPPINGS {
            let is_for_writing = access.mode != AccessMode::Read;
            mappings.push(Mapping { bytes, is_for_writing, cited: Cited::new(run, command) });
        }
        if mappings.is_empty() {
            self.mappings.remove(&access.root);
        }
    }

    fn check(&mut self, run: &Run, command: CommandIndex) {
        let launch = Cited::new(run, command);
        let Some(kernel) = launch.kernel else { return };
        let mut counted = Vec::new();
        for given in given(run, command) {
            let mappings = self.mappings.get(&given.access.root).into_iter().flatten();
            let clashes = mappings.filter_map(|mapping| Some((clash(mapping, &given)?, mapping)));
            let (mapped_tier, mapping) = clashes.min_by_key(|&(tier, _)| tier).unzip();
            let (kind, tier) = if given.is_released {
                let is_untouched = given.effect == Effect::Nothing;
                (Kind::Released, if is_untouched { POSSIBLE_NOTE } else { PROVEN_ERROR })
            } else if given.forbidden == Some(Kind::WritesReadOnly) {
                (Kind::WritesReadOnly, LIKELY_ERROR)
            } else if let Some(tier) = mapped_tier {
                (Kind::Mapped, tier)
            } else if let Some(kind) = given.forbidden {
                // No known driver hides the content of a write-only buffer from a kernel.
                (kind, (Severity::Note, Certainty::Likely))
            } else {
                continue;
            };
            if counted.contains(&(kind, tier)) {
                continue;
            }
            counted.push((kind, tier));
            let key = (kind, tier, run.catalog.kernels[kernel].name.clone());
            let cited = Cited { memory: Some(given.access.memory), ..launch };
            let describe = || describe(&run.catalog, &launch, &given, kind, tier, mapping);
            self.tally.entry(key).or_insert_with(describe).add(&cited);
        }
    }
}

/// `None` where the specification allows both at once.
fn clash(mapping: &Mapping, given: &Given) -> Option<Tier> {
    let used = given.access.extent();
    let both_read = given.effect == Effect::Reads && !mapping.is_for_writing;
    if !overlap(&used, &mapping.bytes) || given.effect == Effect::Nothing || both_read {
        return None;
    }
    let both_may_read =
        matches!(given.effect, Effect::MayWrite | Effect::Unknown) && !mapping.is_for_writing;
    let is_part = used.start < mapping.bytes.start || mapping.bytes.end < used.end;
    Some(if both_may_read || is_part { POSSIBLE_NOTE } else { PROVEN_ERROR })
}

fn describe(
    catalog: &Catalog,
    launch: &Cited,
    given: &Given,
    kind: Kind,
    tier: Tier,
    mapping: Option<&Mapping>,
) -> Fault {
    let memory = catalog.memory_label(given.access.memory);
    let argument = match launch.kernel.zip(given.index) {
        Some((kernel, index)) => catalog.argument_phrase(kernel, index),
        None => "an argument".into(),
    };
    let opening =
        format!("{} is given {memory} as {argument}", capitalised(&launch.phrase(catalog)));
    let fault = |headline: String, ending: &str, fix: &str| {
        Fault::new(tier, format!("{opening}, {ending}"), fix)
            .headed(format!("{} {headline}", launch.label(catalog)))
    };
    match (kind, mapping) {
        (Kind::Mapped, Some(Mapping { bytes, is_for_writing, cited })) => fault(
            format!("uses {memory} while it is mapped"),
            &format!(
                "while bytes {} to {} of it are mapped for {} by the {}. A device with memory of \
                 its own and the host then see different bytes.",
                units::count(bytes.start),
                units::count(bytes.end),
                if *is_for_writing { "writing" } else { "reading" },
                Cited { memory: None, ..*cited }.phrase(catalog),
            ),
            "Unmap the buffer before the kernel, and map it again afterwards, which may give \
             another pointer. Unless all three are on one in-order queue, order them with events.",
        ),
        (Kind::WritesReadOnly, _) => fault(
            format!("writes to {memory}, which is CL_MEM_READ_ONLY"),
            "and its source writes there, though the buffer is CL_MEM_READ_ONLY. A driver may drop \
             what is written, or put such a buffer into memory that faults. It is harmless only if \
             no launch reaches that statement.",
            "Create the buffer with CL_MEM_READ_WRITE: the flag says what kernels may do, and not \
             the host.",
        ),
        (Kind::ReadsWriteOnly, _) => fault(
            format!("reads {memory}, which is CL_MEM_WRITE_ONLY"),
            "and its source reads there, though the buffer is CL_MEM_WRITE_ONLY. What it gets is \
             undefined.",
            "Create the buffer with CL_MEM_READ_WRITE.",
        ),
        _ => fault(
            format!("is launched with {memory}, which was released"),
            "which the program had released. clSetKernelArg does not keep an object alive, so the \
             kernel may work on freed memory.",
            "Release a buffer after the last enqueue that uses it, and free SVM or USM once that \
             command has ended; or set the argument anew. In C++ and Python, keep its wrapper \
             alive until then.",
        ),
    }
}
