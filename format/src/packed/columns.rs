//! Columns of integers, split into byte planes so that each plane gets its own entropy code.
//!
//! ```text
//! column = width:u8 plane{width}     plane k holds byte k of every value
//! ```

use crate::Malformed;
use crate::zigzag::{fold, unfold};

const CUT_SHORT: Malformed = Malformed("a column is cut short");

/// A chunk's bytes before compression, and where a zstd block should end, because their
/// statistics change there.
#[derive(Default)]
pub(super) struct Payload {
    pub bytes: Vec<u8>,
    pub block_ends: Vec<usize>,
    /// What it is padded to, where it takes more memory than its chunk's header shows.
    pub least_stored_bytes: usize,
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl Payload {
    pub fn push_column(&mut self, values: impl Iterator<Item = u64> + Clone) {
        let width = values.clone().fold(0, |all, value| all | value).checked_ilog2();
        let width = width.map_or(0, |top_bit| top_bit / 8 + 1);
        self.bytes.push(width as u8);
        for plane in 0..width {
            self.bytes.extend(values.clone().map(|value| (value >> (plane * 8)) as u8));
            self.block_ends.push(self.bytes.len());
        }
    }

    pub fn push_count(&mut self, count: usize) {
        self.bytes.extend((count as u32).to_le_bytes());
    }

    /// `count:u32 column-of-lengths bytes`
    pub fn push_blobs(&mut self, blobs: &[&[u8]]) {
        self.push_count(blobs.len());
        self.push_column(blobs.iter().map(|blob| blob.len() as u64));
        blobs.iter().for_each(|blob| self.bytes.extend_from_slice(blob));
        self.block_ends.push(self.bytes.len());
    }
}

pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, bytes: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..bytes).ok_or(CUT_SHORT)
    }

    pub fn column(&mut self, rows: usize) -> Result<Vec<u64>, Malformed> {
        let width = self.take(1)?[0];
        if width > 8 {
            return Err(Malformed("a column is wider than 64 bits"));
        }
        if width == 0 {
            return Ok(vec![0; rows]);
        }
        let mut values: Vec<u64> = self.take(rows)?.iter().map(|&byte| byte.into()).collect();
        for plane in 1..width {
            for (value, &byte) in values.iter_mut().zip(self.take(rows)?) {
                *value |= u64::from(byte) << (plane * 8);
            }
        }
        Ok(values)
    }

    pub fn count(&mut self, at_most: usize) -> Result<usize, Malformed> {
        let bytes = self.take(4)?.try_into().map_err(|_| CUT_SHORT)?;
        let count = u32::from_le_bytes(bytes) as usize;
        if count <= at_most { Ok(count) } else { Err(Malformed("a count is out of range")) }
    }

    pub fn blobs(&mut self, at_most: usize) -> Result<Vec<&'a [u8]>, Malformed> {
        let count = self.count(at_most)?;
        self.column(count)?.into_iter().map(|length| self.take(length as usize)).collect()
    }
}

/// `value - base`, folded so that small differences of either sign are small numbers.
pub(super) fn difference(value: u64, base: u64) -> u64 {
    fold(value.wrapping_sub(base) as i64)
}

/// The inverse of [`difference`].
pub(super) fn add_difference(base: u64, folded: u64) -> u64 {
    base.wrapping_add_signed(unfold(folded))
}
