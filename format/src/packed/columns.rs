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

#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    planes: &'a [u8],
    rows: usize,
}

impl Column<'_> {
    pub fn values(self) -> Vec<u64> {
        let mut values = vec![0; self.rows];
        self.unpack(0, &mut values);
        values
    }

    /// Fills `values` from the row `first` on. A column of width 0 leaves them as they are.
    fn unpack(self, first: usize, values: &mut [u64]) {
        let mut planes = self.planes.chunks_exact(self.rows.max(1));
        let Some(lowest) = planes.next() else { return };
        for (value, &byte) in values.iter_mut().zip(&lowest[first..]) {
            *value = byte.into();
        }
        for (plane, number) in planes.zip(1..) {
            for (value, &byte) in values.iter_mut().zip(&plane[first..]) {
                *value |= u64::from(byte) << (number * 8);
            }
        }
    }
}

/// Hands `take` each row of some columns of one length.
#[inline]
pub(super) fn each_row<const N: usize>(
    columns: [Column; N],
    mut take: impl FnMut([u64; N]) -> Result<(), Malformed>,
) -> Result<(), Malformed> {
    /// So many rows stay in the first-level cache.
    const BATCH_ROWS: usize = 256;
    let rows = columns[0].rows;
    let mut batch = [[0; BATCH_ROWS]; N];
    for first in (0..rows).step_by(BATCH_ROWS) {
        for (column, values) in columns.iter().zip(&mut batch) {
            column.unpack(first, values);
        }
        for row in 0..BATCH_ROWS.min(rows - first) {
            take(batch.each_ref().map(|values| values[row]))?;
        }
    }
    Ok(())
}

pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, bytes: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..bytes).ok_or(CUT_SHORT)
    }

    pub fn column(&mut self, rows: usize) -> Result<Column<'a>, Malformed> {
        let width = usize::from(self.take(1)?[0]);
        if width > size_of::<u64>() {
            return Err(Malformed("a column is wider than 64 bits"));
        }
        Ok(Column { planes: self.take(rows.checked_mul(width).ok_or(CUT_SHORT)?)?, rows })
    }

    /// Consecutive columns of one length.
    pub fn columns<const N: usize>(&mut self, rows: usize) -> Result<[Column<'a>; N], Malformed> {
        let mut columns = [Column { planes: &[], rows }; N];
        for column in &mut columns {
            *column = self.column(rows)?;
        }
        Ok(columns)
    }

    pub fn count(&mut self, at_most: usize) -> Result<usize, Malformed> {
        let bytes = self.take(4)?.try_into().map_err(|_| CUT_SHORT)?;
        let count = u32::from_le_bytes(bytes) as usize;
        if count <= at_most { Ok(count) } else { Err(Malformed("a count is out of range")) }
    }

    pub fn blobs(&mut self, at_most: usize) -> Result<Vec<&'a [u8]>, Malformed> {
        let count = self.count(at_most)?;
        self.column(count)?.values().into_iter().map(|length| self.take(length as usize)).collect()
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
