//! Recognises a call that differs from one of the thread's recent calls only in its times.

use std::cell::Cell;

use clscope_format::journal::RepeatableCall;
use clscope_format::{Detail, ObjectId, StackId};

const SLOTS: usize = 64;
const WORDS: usize = 2;

/// All that decides the bytes of a call's record, apart from its times and events.
pub struct Key {
    /// Keys that take turns should differ in the low bits of this.
    slot: usize,
    words: [u64; WORDS],
}

impl Key {
    /// `None` for the details that are rare, or that always come with events.
    #[inline(always)]
    pub fn of_call(function: u16, status: i32, stack: StackId, detail: &Detail) -> Option<Self> {
        let (kind, object) = match *detail {
            Detail::Plain => (0, ObjectId::default()),
            Detail::Flush(queue) => (1, queue),
            Detail::Finish(queue) => (2, queue),
            _ => return None,
        };
        let words = [pair(u32::from(function) << 2 | kind, status as u32), pair(object.0, stack.0)];
        Some(Self { slot: usize::from(function) + object.0 as usize, words })
    }
}

fn pair(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub struct Repeats([([Cell<u64>; WORDS], Cell<RepeatableCall>); SLOTS]);

impl Default for Repeats {
    fn default() -> Self {
        Self(std::array::from_fn(|_| ([const { Cell::new(0) }; WORDS], Cell::default())))
    }
}

impl Repeats {
    #[inline(always)]
    pub fn find(&self, key: &Key) -> Option<RepeatableCall> {
        let (words, repeatable) = &self.0[key.slot % SLOTS];
        let is_same = words.iter().zip(key.words).all(|(known, word)| known.get() == word);
        is_same.then(|| repeatable.get())
    }

    #[inline(always)]
    pub fn remember(&self, key: &Key, written: RepeatableCall) {
        let (words, repeatable) = &self.0[key.slot % SLOTS];
        words.iter().zip(key.words).for_each(|(known, word)| known.set(word));
        repeatable.set(written);
    }
}
