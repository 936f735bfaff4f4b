//! Keyed hashes, which tell equal values from unequal ones and nothing more.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::ParseIntError;
use std::str::FromStr;

use siphasher::sip::SipHasher13;

use crate::Argument;

/// The secret of one recording. No trace or journal holds it, so nobody can test a guess against a
/// hash.
#[derive(Clone, Copy)]
pub struct Key(u128);

impl Key {
    pub fn random() -> Self {
        // The standard library seeds this from the system's source of randomness.
        let state = RandomState::new();
        Self(u128::from(state.hash_one(0)) << 64 | u128::from(state.hash_one(1)))
    }

    pub fn hash(self, bytes: &[u8]) -> u64 {
        SipHasher13::new_with_key(&self.0.to_le_bytes()).hash(bytes)
    }

    /// What stands for the value of a macro.
    pub fn hash_as_text(self, value: &str) -> String {
        format!("#{:016x}", self.hash(value.as_bytes()))
    }

    /// A by-value argument, or its hash if it is wider than `max_bytes`.
    pub fn argument(self, value: &[u8], max_bytes: usize) -> Argument {
        if value.len() <= max_bytes {
            Argument::Value(value.to_vec())
        } else {
            Argument::LongValue { bytes: value.len() as u64, hash: self.hash(value) }
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:032x}", self.0)
    }
}

impl FromStr for Key {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}
