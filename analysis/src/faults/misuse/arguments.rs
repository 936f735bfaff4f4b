//! A kernel was given a buffer that was mapped, that was released, or whose flags forbid its use.
//!
//! What a kernel does with a parameter comes from its source, which says that there is such a statement
//! and not that a launch runs it. So it is wrong about a store in a branch that is never taken, and a
//! mapping of only a part is a note, since the kernel may keep to the rest.

use std::ops::Range;
use std::sync::Arc;

use clscope_format::{AccessMode, CommandKind, MemoryKind};
use rustc_hash::FxHashMap;

use super::*;
use crate::model::effect::{Effect, bindings, effects};
use crate::trace::run::Access;

const WRITE_ONLY: u64 = 1 << 1;
const READ_ONLY: u64 = 1 << 2;
/// With `CL_MEM_READ_WRITE`. A sub-buffer that has none of them inherits its parent's.
const ACCESS_FLAGS: u64 = 1 | WRITE_ONLY | READ_ONLY;
/// Bounds the work where a program maps one buffer again and again, and never unmaps it.
const MAX_MAPPINGS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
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
    mappings: FxHashMap<MemoryIndex, Vec<Mapping>>,
    tally: Tally<(Kind, Tier, Arc<str>)>,
}

/// What the repeats of a launch have in common.
#[derive(Clone, Copy)]
struct Outlook {
    breaks_flags: bool,
    first_release_ns: i64,
}

/// One buffer that a launch is given.
struct Given<'a> {
    access: &'a Access,
    index: Option<usize>,
    effect: Effect,
    /// The use that its flags forbid.
    forbidden: Option<Kind>,
}

fn given(run: &Run, command: CommandIndex) -> impl Iterator<Item = Given<'_>> {
    let uses = effects(run, command).zip(bindings(run, command));
    run.operation(command).accesses.iter().zip(uses).map(|(access, (effect, binding))| {
        let [own, root] = [access.memory, access.root].map(|own| &run.catalog.memories[own]);
        let flags = if own.flags & ACCESS_FLAGS == 0 { root.flags } else { own.flags };
        let used = binding.and_then(|own| own.used).filter(|_| own.kind == MemoryKind::Buffer);
        let forbidden = match used {
            Some(used) if flags & READ_ONLY != 0 && (used.stores || used.has_atomics) => {
                Some(Kind::WritesReadOnly)
            }
            Some(used) if flags & WRITE_ONLY != 0 && (used.loads || used.has_atomics) => {
                Some(Kind::ReadsWriteOnly)
            }
            _ => None,
        };
        Given { access, index: binding.map(|own| own.index), effect, forbidden }
    })
}

impl Arguments {
    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        let mut outlooks = run.operations.map(|_| None);
        for command in analysis.commands_in_order() {
            let operation = run.operation(command);
            match operation.kind {
                _ if operation.forwarded => {}
                CommandKind::Map | CommandKind::Unmap => self.follow_mapping(run, command),
                CommandKind::Kernel => {
                    let outlook = outlooks[run.commands[command].operation]
                        .get_or_insert_with(|| outlook(run, command));
                    let is_mapped = |own: &Access| self.mappings.contains_key(&own.root);
                    if outlook.breaks_flags
                        || outlook.first_release_ns <= run.call_of(command).begin_ns
                        || (!self.mappings.is_empty() && operation.accesses.iter().any(is_mapped))
                    {
                        self.check(run, command);
                    }
                }
                _ => {}
            }
        }
    }

    pub fn faults(self) -> impl Iterator<Item = Fault> {
        self.tally.faults().map(|(_, fault)| fault)
    }

    fn follow_mapping(&mut self, run: &Run, command: CommandIndex) {
        let operation = run.operation(command);
        // Most SVM needs no mapping, and the trace does not say which.
        let is_object = |own: &&Access| !run.catalog.memories[own.memory].is_pointer();
        let Some(access) = operation.accesses.first().filter(is_object) else { return };
        let (mappings, bytes) = (self.mappings.entry(access.root).or_default(), access.extent());
        if operation.kind == CommandKind::Unmap {
            match mappings.iter().position(|own| own.bytes == bytes) {
                Some(position) => drop(mappings.remove(position)),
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
        let (catalog, launch) = (&*run.catalog, Cited::new(run, command));
        let Some(kernel) = launch.kernel else { return };
        let mut counted = Vec::new();
        for given in given(run, command) {
            let memory = given.access.memory;
            let released_ns = catalog.memories[memory].lifetime.released_ns;
            let mapped = self.mappings.get(&given.access.root).and_then(|all| {
                all.iter()
                    .filter_map(|own| Some((clash(own, &given)?, own)))
                    .min_by_key(|own| own.0)
            });
            let (kind, tier) = match (given.forbidden, mapped) {
                _ if released_ns.is_some_and(|at_ns| at_ns <= launch.call.start_ns) => (
                    Kind::Released,
                    if given.effect == Effect::Nothing { POSSIBLE } else { PROVEN },
                ),
                (Some(kind @ Kind::WritesReadOnly), _) => (kind, LIKELY),
                (_, Some((tier, _))) => (Kind::Mapped, tier),
                // No known driver hides the content of a write-only buffer from a kernel.
                (Some(kind), _) => (kind, (Severity::Note, Certainty::Likely)),
                _ => continue,
            };
            if counted.contains(&(kind, tier)) {
                continue;
            }
            counted.push((kind, tier));
            let key = (kind, tier, catalog.kernels[kernel].name.clone());
            self.tally.add(key, Cited { memory: Some(memory), ..launch }, || {
                let argument = given
                    .index
                    .map_or("an argument".into(), |own| catalog.argument_phrase(kernel, own));
                let memory = catalog.memory_label(memory);
                let opening = format!(
                    "{} is given {memory} as {argument}",
                    wording::capitalised(&run.phrase(command))
                );
                let (ending, headline, fix) =
                    words(kind, mapped.map(|own| own.1), &memory, catalog);
                Fault::new(tier, format!("{opening}{ending}"), fix)
                    .headed(format!("kernel {} {headline}", catalog.kernel_label(kernel)))
            });
        }
    }
}

fn outlook(run: &Run, command: CommandIndex) -> Outlook {
    let memories =
        run.operation(command).accesses.iter().map(|own| &run.catalog.memories[own.memory]);
    Outlook {
        breaks_flags: given(run, command).any(|own| own.forbidden.is_some()),
        first_release_ns: memories
            .filter_map(|own| own.lifetime.released_ns)
            .min()
            .unwrap_or(i64::MAX),
    }
}

/// `None` where the specification allows both at once.
fn clash(mapping: &Mapping, given: &Given) -> Option<Tier> {
    let (used, mapped) = (given.access.extent(), &mapping.bytes);
    let tier = match given.effect {
        _ if used.end <= mapped.start || mapped.end <= used.start => return None,
        Effect::Nothing => return None,
        Effect::Reads if !mapping.is_for_writing => return None,
        Effect::MayWrite | Effect::Unknown if !mapping.is_for_writing => POSSIBLE,
        _ if used.start < mapped.start || mapped.end < used.end => POSSIBLE,
        _ => PROVEN,
    };
    Some(tier)
}

/// The end of the message, the end of the headline, and the fix.
fn words(
    kind: Kind,
    mapping: Option<&Mapping>,
    memory: &str,
    catalog: &Catalog,
) -> (String, String, &'static str) {
    match (kind, mapping) {
        (Kind::Mapped, Some(Mapping { bytes, is_for_writing, cited })) => (
            format!(
                ", while bytes {} to {} of it are mapped for {} by the {}. A device with memory of \
                 its own and the host then see different bytes.",
                units::count(bytes.start),
                units::count(bytes.end),
                if *is_for_writing { "writing" } else { "reading" },
                Cited { memory: None, ..*cited }.phrase("map", catalog),
            ),
            format!("uses {memory} while it is mapped"),
            "Enqueue clEnqueueUnmapMemObject before the kernel, and map the buffer again after it.",
        ),
        (Kind::WritesReadOnly, _) => (
            ", and its source writes there, though the buffer is CL_MEM_READ_ONLY. A driver may drop \
             what is written, or put such a buffer into memory that faults. It is harmless only if no \
             launch reaches that statement."
                .into(),
            format!("writes to {memory}, which is CL_MEM_READ_ONLY"),
            "Create the buffer with CL_MEM_READ_WRITE: the flag says what kernels may do, and not the host.",
        ),
        (Kind::ReadsWriteOnly, _) => (
            ", and its source reads there, though the buffer is CL_MEM_WRITE_ONLY. What it gets is undefined."
                .into(),
            format!("reads {memory}, which is CL_MEM_WRITE_ONLY"),
            "Create the buffer with CL_MEM_READ_WRITE.",
        ),
        _ => (
            ", which the program had released. clSetKernelArg does not keep an object alive, so the \
             kernel may work on freed memory."
                .into(),
            format!("is launched with {memory}, which was released"),
            "Release the object after the last enqueue that uses it, or set the argument anew. In C++ \
             and Python, keep its wrapper alive until then.",
        ),
    }
}
