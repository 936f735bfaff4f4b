//! The encoding of records within one segment.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::{Call, Completion, EventId, Fact, Malformed, StackId, Stamps, codec};

const CALL: u64 = 0;
const FACT: u64 = 1;
const STAMPS_READ: u64 = 2;
const STAMPS_REFUSED: u64 = 3;
const STAMPS_UNTOUCHED: u64 = 4;

pub(super) const MAX_VARINT_BYTES: usize = 10;
/// The most that a record takes, apart from its blobs' bytes and its events.
pub(super) const MAX_FIXED_BYTES: usize = 10 * MAX_VARINT_BYTES;
const REMEMBERED_BLOBS: usize = 128;

const DAMAGED: Malformed = Malformed("a journal record is damaged");

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Call(Call<'a>),
    Completion(Completion),
    Fact(Fact),
}

/// What the next differences count from.
#[derive(Default)]
struct Previous {
    host_ns: u64,
    stamp: u64,
    event: u64,
}

/// Its methods take all of the segment's record bytes, which must have room for the record.
pub(super) struct Encoder {
    pub length: usize,
    previous: Previous,
    /// The offset of a blob's tag, and the range of its bytes, by hash.
    blobs: [[u32; 3]; REMEMBERED_BLOBS],
}

impl Encoder {
    pub fn new() -> Self {
        Self { length: 0, previous: Previous::default(), blobs: [[0; 3]; REMEMBERED_BLOBS] }
    }

    pub fn call(&mut self, out: &mut [u8], call: &Call) {
        let begin = step(&mut self.previous.host_ns, call.begin_ns);
        let duration = step(&mut self.previous.host_ns, call.end_ns);
        let (function, stack) = (call.function.into(), call.stack.0.into());
        self.numbers(out, [CALL, function, fold(call.result.into()), stack, begin, duration]);
        self.blob(out, call.detail);
        self.blob(out, call.arguments);
        self.numbers(out, [call.events.len() as u64]);
        for event in call.events {
            let event = step(&mut self.previous.event, event.0);
            self.numbers(out, [event]);
        }
    }

    pub fn completion(&mut self, out: &mut [u8], completion: &Completion) {
        let kind = match completion.stamps {
            Stamps::Read(_) => STAMPS_READ,
            Stamps::Refused => STAMPS_REFUSED,
            Stamps::Untouched => STAMPS_UNTOUCHED,
        };
        let event = step(&mut self.previous.event, completion.event.0);
        let observed = step(&mut self.previous.host_ns, completion.observed_ns);
        self.numbers(out, [kind, event, fold(completion.status.into()), observed]);
        if let Stamps::Read(stamps) = completion.stamps {
            let stamps = stamps.map(|stamp| step(&mut self.previous.stamp, stamp));
            self.numbers(out, stamps);
        }
    }

    pub fn fact(&mut self, out: &mut [u8], encoded: &[u8]) {
        self.numbers(out, [FACT]);
        self.blob(out, encoded);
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

#[derive(Default)]
pub(super) struct Decoder {
    pub offset: usize,
    previous: Previous,
    events: Vec<EventId>,
}

impl Decoder {
    /// Decodes the record at `offset` in `bytes`, which are all of the segment's records so far.
    pub fn next<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Record<'a>, Malformed> {
        let (mut input, previous) = (Input { bytes, at: &mut self.offset }, &mut self.previous);
        match input.number()? {
            CALL => {
                let (function, result) = (input.number()? as u16, unfold(input.number()?) as i32);
                let stack = StackId(input.number()? as u32);
                let begin_ns = input.step(&mut previous.host_ns)?;
                let end_ns = input.step(&mut previous.host_ns)?;
                let (detail, arguments) = (input.blob()?, input.blob()?);
                self.events.clear();
                for _ in 0..input.number()? {
                    self.events.push(EventId(input.step(&mut previous.event)?));
                }
                let events = &self.events;
                let call =
                    Call { function, result, stack, begin_ns, end_ns, detail, arguments, events };
                Ok(Record::Call(call))
            }
            FACT => Ok(Record::Fact(codec::decode(input.blob()?)?)),
            kind @ STAMPS_READ..=STAMPS_UNTOUCHED => {
                let event = EventId(input.step(&mut previous.event)?);
                let status = unfold(input.number()?) as i32;
                let observed_ns = input.step(&mut previous.host_ns)?;
                let mut stamp = || input.step(&mut previous.stamp);
                let stamps = match kind {
                    STAMPS_READ => Stamps::Read([stamp()?, stamp()?, stamp()?, stamp()?]),
                    STAMPS_REFUSED => Stamps::Refused,
                    _ => Stamps::Untouched,
                };
                Ok(Record::Completion(Completion { event, status, observed_ns, stamps }))
            }
            _ => Err(DAMAGED),
        }
    }
}

struct Input<'a, 'b> {
    bytes: &'a [u8],
    at: &'b mut usize,
}

impl<'a> Input<'a, '_> {
    fn number(&mut self) -> Result<u64, Malformed> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.bytes.get(*self.at).ok_or(DAMAGED)?;
            *self.at += 1;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(DAMAGED)
    }

    fn step(&mut self, previous: &mut u64) -> Result<u64, Malformed> {
        *previous = previous.wrapping_add_signed(unfold(self.number()?));
        Ok(*previous)
    }

    fn blob(&mut self) -> Result<&'a [u8], Malformed> {
        let tag = self.number()? as usize;
        if tag.is_multiple_of(2) {
            return self.take(tag / 2);
        }
        let mut earlier = Input { bytes: self.bytes, at: &mut (tag / 2) };
        let length = earlier.number()? as usize / 2;
        earlier.take(length)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        let taken = self.bytes[*self.at..].get(..length).ok_or(DAMAGED)?;
        *self.at += length;
        Ok(taken)
    }
}

/// The folded difference of `value` from `previous`, which it replaces.
fn step(previous: &mut u64, value: u64) -> u64 {
    fold(value.wrapping_sub(std::mem::replace(previous, value)) as i64)
}

/// Interleaves positive and negative numbers, so that small ones of both signs stay short.
fn fold(signed: i64) -> u64 {
    (signed << 1 ^ signed >> 63) as u64
}

fn unfold(folded: u64) -> i64 {
    (folded >> 1) as i64 ^ -((folded & 1) as i64)
}
