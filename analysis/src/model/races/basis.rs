//! What the claim that two unordered commands race rests on.

use clscope_format::AccessMode;

use super::history::Touch;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::model::effect::{Effect, bindings, effects};
use crate::trace::run::{Launch, Run};

/// From the firmest down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Basis {
    /// A transfer writes bytes that the other command is known to use.
    KnownBytes,
    /// A transfer writes all of a kernel's argument, whose use is unknown.
    WrittenArgument,
    /// A kernel's source changes the buffer, though which bytes of it is unknown.
    KernelStores,
    /// Only that an argument is not `const`.
    NotConst,
    /// Atomic functions on devices that each work on a copy of the buffer.
    AtomicsOnCopies,
    /// A transfer of the start of a buffer, against a kernel that is given all of it.
    StartOfBuffer,
    /// The same for a part further in, as in programs that share one buffer out.
    PartOfBuffer,
    /// Two kernels on one device whose uses are unknown, and may both be atomic.
    MayBeAtomics,
    /// Launches of one kernel over different ranges, which most likely keep to different parts.
    SplitRange,
    UnknownDeclaration,
    Atomics,
}

/// What a command does to an object through the accesses that have this part in a race.
pub(crate) fn effect_on(run: &Run, (command, mode): Touch, root: MemoryIndex) -> Effect {
    let all = run.operation(command).accesses.iter().zip(effects(run, command));
    let on_root = all.filter(|(access, _)| access.root == root).map(|(_, effect)| effect);
    if mode == AccessMode::Read { Effect::Reads } else { on_root.min().unwrap_or(Effect::Unknown) }
}

impl Basis {
    pub fn of(run: &Run, pair: [Touch; 2], root: MemoryIndex) -> Self {
        let mut effects = pair.map(|touch| effect_on(run, touch, root));
        effects.sort();
        let commands = pair.map(|(command, _)| command);
        let [one, other] = commands.map(|command| run.operation(command));
        let memories = [one, other].map(|operation| run.catalog.own_memory(operation.device?));
        match effects {
            [Effect::Accumulates, Effect::Accumulates] if memories[0] != memories[1] => {
                Self::AtomicsOnCopies
            }
            [Effect::Accumulates, Effect::Accumulates] => Self::Atomics,
            [Effect::Unknown | Effect::Reads | Effect::Nothing, _] => Self::UnknownDeclaration,
            _ if one.launch.zip(other.launch).is_some_and(|pair| splits_a_range(run, pair)) => {
                Self::SplitRange
            }
            _ if let Some(part) = transferred_part(run, commands, root) => part,
            [Effect::Writes, _]
                if commands.iter().all(|&command| surely_uses(run, command, root)) =>
            {
                Self::KnownBytes
            }
            [Effect::Writes, _] => Self::WrittenArgument,
            [Effect::Stores, _] | [Effect::Accumulates, Effect::Reads] => Self::KernelStores,
            [_, Effect::MayWrite | Effect::Unknown] if one.device == other.device => {
                Self::MayBeAtomics
            }
            _ => Self::NotConst,
        }
    }
}

fn splits_a_range(run: &Run, (one, other): (Launch, Launch)) -> bool {
    let before = |a: &Launch, b: &Launch| {
        (0..3).any(|axis| a.offset[axis].saturating_add(a.global[axis]) <= b.offset[axis])
    };
    run.catalog.kernels[one.kernel].name == run.catalog.kernels[other.kernel].name
        && (before(&one, &other) || before(&other, &one))
}

/// Where a kernel is given more of the object than a transfer names.
fn transferred_part(
    run: &Run,
    [one, other]: [CommandIndex; 2],
    root: MemoryIndex,
) -> Option<Basis> {
    let (kernel, transfer) =
        match [one, other].map(|command| run.operation(command).launch.is_some()) {
            [true, false] => (one, other),
            [false, true] => (other, one),
            _ => return None,
        };
    let widest = |command| {
        let accesses = run.operation(command).accesses.iter().filter(|access| access.root == root);
        accesses.map(|access| access.extent()).max_by_key(|bytes| bytes.end - bytes.start)
    };
    let given = widest(kernel)?;
    let moved = widest(transfer)?;
    if moved.end - moved.start >= given.end - given.start {
        return None;
    }
    let has_offset = run.operation(kernel).launch.is_some_and(|launch| launch.offset != [0; 3]);
    let is_start = moved.start == given.start && !has_offset;
    Some(if is_start { Basis::StartOfBuffer } else { Basis::PartOfBuffer })
}

fn surely_uses(run: &Run, command: CommandIndex, root: MemoryIndex) -> bool {
    let operation = run.operation(command);
    let all = operation.accesses.iter().zip(bindings(run, command));
    let on_root = all.filter(|(access, _)| access.root == root);
    let mut uses = on_root.filter_map(|(_, binding)| binding?.used);
    operation.bytes.is_some() || uses.any(|used| used.loads || used.stores || used.has_atomics)
}
