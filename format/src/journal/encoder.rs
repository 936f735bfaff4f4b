//! Encodes the records of one segment.
//!
//! Programs repeat themselves, and the usual record should cost a few instructions. A repeated call
//! is one word that points at its first copy, and the next completion in line is four short
//! differences. Records point only within their own segment, so that earlier ones can be deleted.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::launch::{KernelArguments, LaunchCall};
use super::record::*;
use crate::zigzag::fold;
use crate::{Call, Completion, EncodedEvidence, EventId, Launch, Stamps, ThreadId};

pub(super) const MAX_VARINT_BYTES: usize = 10;
/// The most that a record takes, apart from its blobs' bytes and its events.
pub(super) const MAX_FIXED_BYTES: usize = 10 * MAX_VARINT_BYTES;
/// The most that a launch's sizes take, and each of its arguments.
pub(super) const MAX_SIZES_BYTES: usize = 10 * MAX_VARINT_BYTES;
pub(super) const MAX_BINDING_BYTES: usize = 6 * MAX_VARINT_BYTES;
const REMEMBERED_BLOBS: usize = 128;
const REMEMBERED_KERNELS: usize = 256;

/// What the segment holds of one kernel.
#[derive(Clone, Copy, Default)]
struct Written {
    launch: Launch,
    arguments_version: u64,
}

/// Its methods take all of the segment's record bytes, which must have room for the record.
pub(super) struct Encoder {
    pub length: usize,
    previous: Previous,
    /// The offset of a blob's tag, and the range of its bytes, by hash.
    blobs: [[u32; 3]; REMEMBERED_BLOBS],
    /// By the kernel's id.
    kernels: Box<[Written; REMEMBERED_KERNELS]>,
}

impl Encoder {
    pub fn new() -> Self {
        Self {
            length: 0,
            previous: Previous::default(),
            blobs: [[0; 3]; REMEMBERED_BLOBS],
            kernels: Box::new([Written::default(); REMEMBERED_KERNELS]),
        }
    }

    pub fn call(&mut self, out: &mut [u8], call: &Call) {
        let (function, stack) = (call.function.into(), call.stack.0.into());
        self.numbers(out, [CALL, function, fold(call.result.into()), stack]);
        self.blob(out, call.detail);
        self.blob(out, call.arguments);
        let begin = step(&mut self.previous.host_ns, call.begin_ns);
        let duration = step(&mut self.previous.host_ns, call.end_ns);
        self.numbers(out, [begin, duration]);
        self.events(out, call.events);
    }

    /// There must be room for `count` arguments.
    #[inline(always)]
    pub fn launch(
        &mut self,
        out: &mut [u8],
        call: &LaunchCall,
        arguments: &impl KernelArguments,
        (version, count): (u64, usize),
    ) {
        let launch = &call.launch;
        let written = &mut self.kernels[launch.kernel.0 as usize % REMEMBERED_KERNELS];
        let is_known = written.launch.kernel == launch.kernel;
        let has_sizes = !is_known || !has_same_sizes(&written.launch, launch);
        let since = if is_known { written.arguments_version } else { 0 };
        if has_sizes {
            written.launch = *launch;
        }
        written.arguments_version = version;
        let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
        let kind = LAUNCH
            | flag(call.skipped_by_sampling, IS_SKIPPED)
            | flag(has_sizes, HAS_SIZES)
            | flag(version != since, HAS_BINDINGS)
            | flag(!call.events.is_empty(), HAS_EVENTS);
        let begin =
            call.begin_ns.wrapping_sub(std::mem::replace(&mut self.previous.host_ns, call.end_ns));
        let duration = call.end_ns.wrapping_sub(call.begin_ns);
        let (function, stack) = (u64::from(call.function), u64::from(call.stack.0));
        let (kernel, queue) = (u64::from(launch.kernel.0), u64::from(call.queue.0));
        if (kernel | queue | begin | duration) >> 24 | function >> 8 | stack == 0 {
            self.word(out, kind | IS_SHORT | function << 8 | kernel << 16 | queue << 40);
            self.word(out, begin | duration << 24);
            self.length -= 2;
        } else {
            self.long_launch(out, [kind, function, stack, kernel, queue, begin, duration]);
        }
        if has_sizes {
            self.sizes(out, launch);
        }
        if version != since {
            arguments.each_since(since, count, |index, binding| {
                self.numbers(out, [index as u64 + 1, binding.head]);
                for &word in binding.body.iter().take(binding.words()) {
                    self.numbers(out, [word]);
                }
            });
            self.numbers(out, [0]);
        }
        if !call.events.is_empty() {
            self.events(out, call.events);
        }
    }

    #[inline(never)]
    fn long_launch(&mut self, out: &mut [u8], numbers: [u64; 7]) {
        self.numbers(out, numbers);
    }

    #[inline(never)]
    fn sizes(&mut self, out: &mut [u8], launch: &Launch) {
        self.numbers(out, [u64::from(launch.dimensions) << 1 | u64::from(launch.local.is_some())]);
        for sizes in [launch.offset, launch.global].into_iter().chain(launch.local) {
            self.numbers(out, sizes);
        }
    }

    #[inline(always)]
    fn events(&mut self, out: &mut [u8], events: &[EventId]) {
        self.numbers(out, [events.len() as u64]);
        for event in events {
            let event = step(&mut self.previous.event, event.0);
            self.numbers(out, [event]);
        }
    }

    pub fn thread(&mut self, out: &mut [u8], thread: ThreadId, first_command: u64) {
        self.numbers(out, [THREAD, thread.0.into(), first_command]);
    }

    /// Writes nothing, and says so, where a number does not fit.
    #[inline(always)]
    pub fn repeat(&mut self, out: &mut [u8], offset: u32, begin_ns: u64, end_ns: u64) -> bool {
        let (begin, duration) =
            (begin_ns.wrapping_sub(self.previous.host_ns), end_ns.wrapping_sub(begin_ns));
        let fits = (begin | duration) >> 16 == 0 && offset >> 24 == 0;
        if fits {
            self.previous.host_ns = end_ns;
            self.word(out, REPEAT | u64::from(offset) << 8 | begin << 32 | duration << 48);
        }
        fits
    }

    #[inline(always)]
    pub fn completion(&mut self, out: &mut [u8], completion: &Completion) {
        let previous = &mut self.previous;
        if let Completion { event, status: 0, observed_ns, stamps: Stamps::Read(stamps) } =
            *completion
            && (event.0.wrapping_sub(1), observed_ns) == (previous.event, previous.host_ns)
            && let [a, b, c, d] =
                [0, 1, 2, 3].map(|at| stamps[at].wrapping_sub(previous.stamps[at]))
            && (a | b | c | d) >> 16 == 0
        {
            (previous.event, previous.stamps) = (event.0, stamps);
            self.numbers(out, [NEXT]);
            return self.word(out, a | b << 16 | c << 32 | d << 48);
        }
        self.whole_completion(out, completion);
    }

    #[inline(never)]
    fn whole_completion(&mut self, out: &mut [u8], completion: &Completion) {
        let kind = match completion.stamps {
            Stamps::Read(_) => STAMPS_READ,
            Stamps::Refused => STAMPS_REFUSED,
            Stamps::Untouched => STAMPS_UNTOUCHED,
        };
        let event = step(&mut self.previous.event, completion.event.0);
        let observed = step(&mut self.previous.host_ns, completion.observed_ns);
        self.numbers(out, [kind, event, fold(completion.status.into()), observed]);
        if let Stamps::Read(stamps) = completion.stamps {
            let [.., mut last] = std::mem::replace(&mut self.previous.stamps, stamps);
            self.numbers(out, stamps.map(|stamp| step(&mut last, stamp)));
        }
    }

    pub fn fact(&mut self, out: &mut [u8], encoded: &[u8]) {
        self.numbers(out, [FACT]);
        self.blob(out, encoded);
    }

    /// Leaves the last host time as it is, so that the calls around it stay short.
    pub fn evidence(&mut self, out: &mut [u8], record: &EncodedEvidence) {
        let mut last_ns = self.previous.host_ns;
        let [begin, duration] = [record.begin_ns, record.end_ns].map(|ns| step(&mut last_ns, ns));
        self.numbers(out, [EVIDENCE, record.tag.into(), begin, duration]);
        self.blob(out, record.bytes);
    }

    #[inline(always)]
    fn word(&mut self, out: &mut [u8], word: u64) {
        out[self.length..][..8].copy_from_slice(&word.to_le_bytes());
        self.length += 8;
    }

    #[inline(always)]
    fn numbers<const N: usize>(&mut self, out: &mut [u8], numbers: [u64; N]) {
        let mut at = self.length;
        for mut number in numbers {
            while number >= 0x80 {
                out[at] = number as u8 | 0x80;
                (at, number) = (at + 1, number >> 7);
            }
            out[at] = number as u8;
            at += 1;
        }
        self.length = at;
    }

    #[inline(always)]
    fn blob(&mut self, out: &mut [u8], blob: &[u8]) {
        // Both ends tell most blobs apart. The others only take more room.
        let ends = blob.first_chunk().zip(blob.last_chunk());
        let slot = ends.map(|(&first, &last)| {
            let ends = (u64::from_ne_bytes(first), u64::from_ne_bytes(last));
            FxBuildHasher.hash_one(ends) as usize % REMEMBERED_BLOBS
        });
        if let Some([tag, start, end]) = slot.map(|slot| self.blobs[slot])
            && out[start as usize..end as usize] == *blob
        {
            return self.numbers(out, [u64::from(tag) * 2 + 1]);
        }
        let tag = self.length;
        self.numbers(out, [blob.len() as u64 * 2]);
        let start = self.length;
        self.length += blob.len();
        out[start..self.length].copy_from_slice(blob);
        if let Some(slot) = slot {
            self.blobs[slot] = [tag, start, self.length].map(|offset| offset as u32);
        }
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

/// The folded difference of `value` from `previous`, which it replaces.
#[inline(always)]
fn step(previous: &mut u64, value: u64) -> u64 {
    fold(value.wrapping_sub(std::mem::replace(previous, value)) as i64)
}
