//! What the claim that two unordered commands race rests on.

use clscope_format::{AccessMode, Argument};

use super::history::Touch;
use crate::base::table::{CommandIndex, MemoryIndex};
use crate::model::effect::{Effect, bindings, effects};
use crate::trace::run::Run;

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
            _ if splits_a_range(run, commands, root) => Self::SplitRange,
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

/// The second range starts where the first ends, or later: by its offset, or by an integer argument
/// that stands for one.
fn splits_a_range(run: &Run, commands: [CommandIndex; 2], root: MemoryIndex) -> bool {
    let [Some(one), Some(other)] = commands.map(|command| run.operation(command).launch) else {
        return false;
    };
    if run.catalog.kernels[one.kernel].name != run.catalog.kernels[other.kernel].name {
        return false;
    }
    let are_apart = |axis: usize, [one_start, other_start]: [u64; 2], spare_items: u64| {
        let first = if one_start <= other_start { &one } else { &other };
        one_start.abs_diff(other_start) >= first.global[axis].saturating_sub(spare_items).max(1)
    };
    let by_offset = (0..3).any(|axis| are_apart(axis, [one.offset[axis], other.offset[axis]], 0));
    let size_bytes = run.catalog.memories[root].size_bytes;
    let arguments = run.arguments(commands[0]).iter().zip(run.arguments(commands[1]));
    let mut starts = arguments
        .filter_map(|(one, other)| Some([integer(one)?, integer(other)?]))
        .filter(|starts| starts.iter().all(|&start| start < size_bytes));
    // Ranges are rounded up to whole work-groups. A step's number differs by less than any of them.
    let stands_for_offset = |starts: [u64; 2], axis: usize| {
        let spare_items = one.local.map_or(0, |local| local[axis].saturating_sub(1));
        let group_items = spare_items.saturating_add(1);
        one.global[axis] > group_items && are_apart(axis, starts, spare_items)
    };
    by_offset || starts.any(|starts| (0..3).any(|axis| stands_for_offset(starts, axis)))
}

fn integer(argument: &Argument) -> Option<u64> {
    let Argument::Value(bytes) = argument else { return None };
    let narrow = bytes[..].try_into().map(|bytes| u32::from_ne_bytes(bytes).into());
    narrow.or_else(|_| bytes[..].try_into().map(u64::from_ne_bytes)).ok()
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
