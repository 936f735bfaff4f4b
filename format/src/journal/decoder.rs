//! Decodes the records of one segment.

use rustc_hash::FxHashMap;

use super::launch::{Binding, LastLaunch, MAX_ARGUMENTS};
use super::record::*;
use crate::zigzag::unfold;
use crate::{
    Call, Completion, EncodedEvidence, EventId, Launch, Malformed, ObjectId, StackId, Stamps,
    ThreadId, codec,
};

const DAMAGED: Malformed = Malformed("a journal record is damaged");

#[derive(Default)]
pub(super) struct Decoder {
    pub offset: usize,
    previous: Previous,
    events: Vec<EventId>,
    kernels: FxHashMap<ObjectId, LastLaunch>,
}

impl Decoder {
    /// Decodes the record at `offset` in `bytes`, which are all of the segment's records so far.
    /// `None` at the end.
    pub fn next_record<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Option<Record<'a>>, Malformed> {
        if self.offset < bytes.len() { self.record(bytes).map(Some) } else { Ok(None) }
    }

    fn record<'a>(&'a mut self, bytes: &'a [u8]) -> Result<Record<'a>, Malformed> {
        let (mut input, previous) = (Input { bytes, at: &mut self.offset }, &mut self.previous);
        match input.number()? {
            CALL => {
                let call = input.call()?;
                let begin_ns = input.step(&mut previous.host_ns)?;
                let end_ns = input.step(&mut previous.host_ns)?;
                let events = input.events(&mut previous.event, &mut self.events)?;
                Ok(Record::Call(Call { begin_ns, end_ns, events, ..call }))
            }
            kind @ (LAUNCH..=LAST_LAUNCH | SHORT_LAUNCH..=LAST_SHORT_LAUNCH) => {
                let mut field =
                    |bytes| if kind & IS_SHORT != 0 { input.fixed(bytes) } else { input.number() };
                let (function, stack) = (field(1)? as u16, StackId(field(0)? as u32));
                let kernel = ObjectId(field(3)? as u32);
                let last = self.kernels.entry(kernel).or_default();
                last.set_queue(ObjectId(field(3)? as u32), kind & IS_SKIPPED != 0);
                let begin_ns = previous.host_ns.wrapping_add(field(3)?);
                let end_ns = begin_ns.wrapping_add(field(3)?);
                previous.host_ns = end_ns;
                if kind & HAS_SIZES != 0 {
                    last.set_sizes(input.sizes(kernel)?);
                }
                if kind & HAS_BINDINGS != 0 {
                    input.bindings(last)?;
                }
                let mut events = &[][..];
                if kind & HAS_EVENTS != 0 {
                    events = input.events(&mut previous.event, &mut self.events)?;
                }
                let ((detail, arguments), result) = (last.spelled_out(), 0);
                let call =
                    Call { function, result, stack, begin_ns, end_ns, detail, arguments, events };
                Ok(Record::Call(call))
            }
            THREAD => {
                let id = ThreadId(input.number()? as u32);
                Ok(Record::Thread { id, first_command: input.number()? })
            }
            REPEAT => {
                let call = Input { bytes, at: &mut (input.fixed(3)? as usize + 1) }.call()?;
                let begin_ns = previous.host_ns.wrapping_add(input.fixed(2)?);
                previous.host_ns = begin_ns.wrapping_add(input.fixed(2)?);
                Ok(Record::Call(Call { begin_ns, end_ns: previous.host_ns, ..call }))
            }
            NEXT => {
                previous.event = previous.event.wrapping_add(1);
                for stamp in &mut previous.stamps {
                    *stamp = stamp.wrapping_add(input.fixed(2)?);
                }
                let (event, stamps) = (EventId(previous.event), Stamps::Read(previous.stamps));
                let observed_ns = previous.host_ns;
                Ok(Record::Completion(Completion { event, status: 0, observed_ns, stamps }))
            }
            EVIDENCE => {
                let tag = input.number()? as u16;
                // Evidence leaves `previous` as it is.
                let mut last_ns = previous.host_ns;
                let begin_ns = input.step(&mut last_ns)?;
                let end_ns = input.step(&mut last_ns)?;
                Ok(Record::Evidence(EncodedEvidence {
                    tag,
                    begin_ns,
                    end_ns,
                    bytes: input.blob()?,
                }))
            }
            FACT => Ok(Record::Fact(codec::decode(input.blob()?)?)),
            kind @ STAMPS_READ..=STAMPS_UNTOUCHED => {
                let event = EventId(input.step(&mut previous.event)?);
                let status = unfold(input.number()?) as i32;
                let observed_ns = input.step(&mut previous.host_ns)?;
                let mut last = previous.stamps[3];
                let mut stamp = || input.step(&mut last);
                let stamps = match kind {
                    STAMPS_READ => {
                        previous.stamps = [stamp()?, stamp()?, stamp()?, stamp()?];
                        Stamps::Read(previous.stamps)
                    }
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
    /// A call without its times and events.
    fn call(&mut self) -> Result<Call<'a>, Malformed> {
        let (function, result) = (self.number()? as u16, unfold(self.number()?) as i32);
        let (stack, detail, arguments) =
            (StackId(self.number()? as u32), self.blob()?, self.blob()?);
        Ok(Call { function, result, stack, begin_ns: 0, end_ns: 0, detail, arguments, events: &[] })
    }

    fn events<'e>(
        &mut self,
        previous: &mut u64,
        events: &'e mut Vec<EventId>,
    ) -> Result<&'e [EventId], Malformed> {
        events.clear();
        for _ in 0..self.number()? {
            events.push(EventId(self.step(previous)?));
        }
        Ok(events)
    }

    fn sizes(&mut self, kernel: ObjectId) -> Result<Launch, Malformed> {
        let shape = self.number()?;
        let mut triple = || Ok([self.number()?, self.number()?, self.number()?]);
        let (offset, global) = (triple()?, triple()?);
        let local = (shape & 1 != 0).then(triple).transpose()?;
        Ok(Launch { kernel, dimensions: (shape >> 1) as u8, offset, global, local })
    }

    fn bindings(&mut self, last: &mut LastLaunch) -> Result<(), Malformed> {
        while let Some(index) = (self.number()? as usize).checked_sub(1) {
            if index >= MAX_ARGUMENTS {
                return Err(DAMAGED);
            }
            let mut binding = Binding { head: self.number()?, ..Binding::default() };
            for at in 0..binding.words() {
                binding.body[at] = self.number()?;
            }
            last.bind(index, binding);
        }
        Ok(())
    }

    fn fixed(&mut self, bytes: usize) -> Result<u64, Malformed> {
        Ok(self.take(bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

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
