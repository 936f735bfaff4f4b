//! The arguments that a kernel has now, and the encoding of its launches.

use std::hash::BuildHasher;

use clscope_format::{Access, Argument, Command, CommandKind, Detail, Launch, ObjectId, codec};
use rustc_hash::FxBuildHasher;

use crate::driver::Handle;
use crate::timing::sampling::{Sampler, Verdict};

/// Bounds our table where a driver accepts an absurd index.
const MAX_ARGUMENTS: usize = 1 << 14;

/// A repeated launch finds its bytes ready here.
#[derive(Default)]
pub struct KernelState {
    arguments: Vec<Argument>,
    accesses: Vec<Option<Access>>,
    /// Empty when an argument has changed.
    encoded_arguments: Vec<u8>,
    /// The queue, the launch and whether sampling skipped it, of `encoded_detail`.
    encoded_launch: Option<(ObjectId, Launch, bool)>,
    encoded_detail: Vec<u8>,
    sampler: Sampler,
}

impl KernelState {
    /// Whether that changed anything.
    pub(super) fn set(&mut self, index: usize, argument: Argument, access: Option<Access>) -> bool {
        if index >= MAX_ARGUMENTS {
            return false;
        }
        if index >= self.arguments.len() {
            self.arguments.resize(index + 1, Argument::Unset);
            self.accesses.resize(index + 1, None);
        }
        let is_new_value = self.arguments[index] != argument;
        if is_new_value {
            self.arguments[index] = argument;
            self.encoded_arguments.clear();
        }
        let is_new_access = std::mem::replace(&mut self.accesses[index], access) != access;
        if is_new_access {
            self.encoded_launch = None;
        }
        is_new_value || is_new_access
    }

    pub(super) fn copy_arguments_from(&mut self, original: &Self) {
        (self.arguments, self.accesses) = (original.arguments.clone(), original.accesses.clone());
    }

    pub fn command(&self, queue: ObjectId, launch: Launch) -> Command {
        let accesses = self.accesses.iter().flatten().copied().collect();
        let (kind, launch) = (CommandKind::Kernel, Some(launch));
        Command { queue, kind, launch, accesses, ..Command::default() }
    }

    #[inline]
    fn encoded_arguments(&mut self) -> &[u8] {
        if self.encoded_arguments.is_empty() {
            codec::encode_into(&self.arguments, &mut self.encoded_arguments);
        }
        &self.encoded_arguments
    }

    /// The detail and the arguments of a launch.
    pub fn encode(&mut self, queue: ObjectId, launch: Launch, skipped: bool) -> (&[u8], &[u8]) {
        let is_ready = |ready: &(_, _, _)| {
            (ready.0, ready.2) == (queue, skipped) && has_same_sizes(&ready.1, &launch)
        };
        if !self.encoded_launch.as_ref().is_some_and(is_ready) {
            self.encoded_launch = Some((queue, launch, skipped));
            let command = Command { skipped_by_sampling: skipped, ..self.command(queue, launch) };
            self.encoded_detail.clear();
            codec::encode_into(&Detail::Enqueue(command), &mut self.encoded_detail);
        }
        self.encoded_arguments();
        (&self.encoded_detail, &self.encoded_arguments)
    }

    pub fn sample(&mut self, every: u32, queue: Handle, launch: &Launch) -> Verdict {
        let shape = FxBuildHasher.hash_one((queue, launch.global, launch.local));
        let arguments = FxBuildHasher.hash_one(self.encoded_arguments());
        self.sampler.decide(every, shape, arguments)
    }
}

/// Unlike `==`, this compares in registers, and does not stall on sizes that were just stored.
#[inline(always)]
fn has_same_sizes(one: &Launch, other: &Launch) -> bool {
    let same = |[a, b, c]: [u64; 3], [x, y, z]: [u64; 3]| (a ^ x) | (b ^ y) | (c ^ z) == 0;
    (one.dimensions, one.local.is_some()) == (other.dimensions, other.local.is_some())
        && same(one.offset, other.offset)
        && same(one.global, other.global)
        && same(one.local.unwrap_or_default(), other.local.unwrap_or_default())
}
