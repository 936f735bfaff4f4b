//! Kernel launches, of which a journal holds only what has changed.
//!
//! To spell a launch out, with its arguments and the memory that it touches, takes longer than a
//! fast driver needs to run it. So the traced program writes what differs from the kernel's last
//! launch in the segment, and the reader spells it out.

use crate::{
    Access, AccessMode, Argument, Command, CommandKind, Detail, EventId, Launch, ObjectId, StackId,
    codec,
};

/// Further arguments of a kernel are not recorded.
pub const MAX_ARGUMENTS: usize = 2048;

/// A launch that the driver accepted.
pub struct LaunchCall<'a> {
    pub function: u16,
    pub stack: StackId,
    pub begin_ns: u64,
    pub end_ns: u64,
    pub queue: ObjectId,
    pub launch: Launch,
    pub skipped_by_sampling: bool,
    pub events: &'a [EventId],
}

/// The arguments that a kernel has now.
pub trait KernelArguments {
    /// Counts their changes.
    fn version(&self) -> u64;
    /// One more than the highest index that has been set.
    fn count(&self) -> usize;
    /// Visits those below `count` that were set after this version, with their indexes.
    fn each_since(&self, version: u64, count: usize, visit: impl FnMut(usize, Binding));
}

/// One argument, with the memory that it gives the kernel. It is a few words, and has no heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binding {
    /// From the lowest bit: the kind in three bits; a value's length or the access mode in six; the
    /// memory object. Whatever threads do to the other words, this names a real object or none.
    pub head: u64,
    /// Zero past [`Self::words`].
    pub body: [u64; 4],
}

const UNSET: u64 = 0;
const MEMORY: u64 = 1;
const POINTER: u64 = 2;
const LOCAL: u64 = 3;
const VALUE: u64 = 4;
const LONG_VALUE: u64 = 5;
const MODES: [AccessMode; 4] =
    [AccessMode::Read, AccessMode::Write, AccessMode::ReadWrite, AccessMode::Unknown];

impl Binding {
    #[inline(always)]
    fn new(kind: u64, detail: u64, memory: ObjectId, body: [u64; 4]) -> Self {
        Self { head: kind | detail << 3 | u64::from(memory.0) << 9, body }
    }

    /// `whole` covers the object.
    #[inline(always)]
    pub fn memory(whole: Access) -> Self {
        Self::new(MEMORY, whole.mode as u64, whole.memory, [whole.length_bytes, 0, 0, 0])
    }

    /// `reach` runs from where it points to the end of its allocation.
    pub fn pointer(reach: Access) -> Self {
        let body = [reach.length_bytes, reach.offset_bytes, 0, 0];
        Self::new(POINTER, reach.mode as u64, reach.memory, body)
    }

    pub fn local(bytes: u64) -> Self {
        Self::new(LOCAL, 0, ObjectId::default(), [bytes, 0, 0, 0])
    }

    /// `None` for a value that is longer than the body.
    #[inline(always)]
    pub fn value(value: &[u8]) -> Option<Self> {
        let mut body = [0; 4];
        // The usual sizes need no call of `memcpy`.
        if let Ok(&four) = value.try_into() {
            body[0] = u32::from_le_bytes(four).into();
        } else if let Ok(&eight) = value.try_into() {
            body[0] = u64::from_le_bytes(eight);
        } else {
            let mut bytes = [[0; 8]; 4];
            bytes.as_flattened_mut().get_mut(..value.len())?.copy_from_slice(value);
            body = bytes.map(u64::from_le_bytes);
        }
        Some(Self::new(VALUE, value.len() as u64, ObjectId::default(), body))
    }

    /// A pointer into no known memory, or a null buffer.
    pub fn address(address: u64) -> Self {
        Self::new(VALUE, size_of_val(&address) as u64, ObjectId::default(), [address, 0, 0, 0])
    }

    pub fn long_value(bytes: u64, hash: u64) -> Self {
        Self::new(LONG_VALUE, 0, ObjectId::default(), [bytes, hash, 0, 0])
    }

    #[inline(always)]
    fn kind(&self) -> u64 {
        self.head & 7
    }

    #[inline(always)]
    fn detail(&self) -> usize {
        (self.head >> 3 & 63) as usize
    }

    /// How many bytes it passes by value and holds; 0 for the other kinds.
    #[inline(always)]
    pub fn value_bytes(&self) -> usize {
        if self.kind() == VALUE { self.detail().min(size_of_val(&self.body)) } else { 0 }
    }

    /// The body as bytes, of which a value takes the first [`Self::value_bytes`].
    pub fn bytes(&self) -> [u8; 32] {
        std::array::from_fn(|at| self.body[at / 8].to_le_bytes()[at % 8])
    }

    /// How many words of the body it uses.
    #[inline(always)]
    pub(super) fn words(&self) -> usize {
        match self.kind() {
            MEMORY | LOCAL => 1,
            POINTER | LONG_VALUE => 2,
            _ => self.value_bytes().div_ceil(8),
        }
    }

    pub fn argument(&self) -> Argument {
        let (memory, [first, second, ..]) = (ObjectId((self.head >> 9) as u32), self.body);
        match self.kind() {
            MEMORY => Argument::Memory(memory),
            POINTER => Argument::Pointer { memory, offset_bytes: second },
            LOCAL => Argument::Local { bytes: first },
            VALUE => Argument::Value(self.bytes()[..self.value_bytes()].to_vec()),
            LONG_VALUE => Argument::LongValue { bytes: first, hash: second },
            UNSET | 6.. => Argument::Unset,
        }
    }

    fn access(&self) -> Option<Access> {
        let [length_bytes, offset_bytes, ..] = self.body;
        let (memory, mode) = (ObjectId((self.head >> 9) as u32), MODES[self.detail() % 4]);
        let access = Access { memory, mode, offset_bytes, length_bytes, rect: None };
        matches!(self.kind(), MEMORY | POINTER).then_some(access)
    }
}

/// The command that launches a kernel with these arguments.
pub fn launch_command(queue: ObjectId, launch: Launch, bindings: &[Binding]) -> Command {
    let accesses = bindings.iter().filter_map(Binding::access).collect();
    let (kind, launch) = (CommandKind::Kernel, Some(launch));
    Command { queue, kind, launch, accesses, ..Command::default() }
}

/// What a reader knows of one kernel: its last launch, and that spelled out.
#[derive(Default)]
pub(super) struct LastLaunch {
    launch: Launch,
    queue: ObjectId,
    skipped_by_sampling: bool,
    bindings: Vec<Binding>,
    /// These two are empty after a change.
    detail: Vec<u8>,
    arguments: Vec<u8>,
}

impl LastLaunch {
    pub fn set_sizes(&mut self, launch: Launch) {
        self.launch = launch;
        self.detail.clear();
    }

    pub fn set_queue(&mut self, queue: ObjectId, skipped_by_sampling: bool) {
        if (self.queue, self.skipped_by_sampling) != (queue, skipped_by_sampling) {
            (self.queue, self.skipped_by_sampling) = (queue, skipped_by_sampling);
            self.detail.clear();
        }
    }

    /// `index` is below [`MAX_ARGUMENTS`].
    pub fn bind(&mut self, index: usize, binding: Binding) {
        if index >= self.bindings.len() {
            self.bindings.resize(index + 1, Binding::default());
        }
        if std::mem::replace(&mut self.bindings[index], binding).access() != binding.access() {
            self.detail.clear();
        }
        self.arguments.clear();
    }

    /// As [`crate::Call::detail`] and [`crate::Call::arguments`].
    pub fn spelled_out(&mut self) -> (&[u8], &[u8]) {
        if self.detail.is_empty() {
            let mut command = launch_command(self.queue, self.launch, &self.bindings);
            command.skipped_by_sampling = self.skipped_by_sampling;
            codec::encode_into(&Detail::Enqueue(command), &mut self.detail);
        }
        if self.arguments.is_empty() {
            // A list is its length, and then its members.
            codec::encode_into(&self.bindings.len(), &mut self.arguments);
            for binding in &self.bindings {
                codec::encode_into(&binding.argument(), &mut self.arguments);
            }
        }
        (&self.detail, &self.arguments)
    }
}
