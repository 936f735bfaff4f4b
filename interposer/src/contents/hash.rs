//! Hashes host memory, block by block.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use clscope_format::{Fingerprint, Fingerprinted, Rect, SampledFingerprint};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::checked_copy::{CheckedCopier, CopyError, Piece};

const MIN_BLOCK_BYTES: u64 = 4096;
/// A larger transfer gets larger blocks.
const MAX_BLOCKS: u64 = 4096;
/// Of a transfer that gets only a sample, the first [`MIN_BLOCK_BYTES`] of this many blocks are hashed.
const MAX_SAMPLED_BLOCKS: u64 = 256;
/// A budget has room for about ten of these at once, which a step and the next may need.
const MAX_WHOLE_BYTES: u64 = 4 << 20;
/// What is copied at once where memory is not hashed in place. It fits a processor's cache.
const BATCH_BYTES: usize = 128 << 10;

/// The host's side of a transfer.
#[derive(Clone, Copy)]
pub struct HostBytes {
    pub address: u64,
    pub bytes: u64,
    /// The length and layout of its rows, where they have gaps.
    pub rows: Option<(u64, Rect)>,
    /// Where it begins in the memory object, to which the blocks are aligned.
    pub device_offset_bytes: u64,
}

impl HostBytes {
    /// From its first byte to past its last.
    fn extent(&self) -> Range<u64> {
        let length = self.rows.map_or(self.bytes, |(row_bytes, rect)| {
            let skip = |count: u64, pitch: u64| count.saturating_sub(1).saturating_mul(pitch);
            skip(rect.slices, rect.slice_pitch_bytes)
                .saturating_add(skip(rect.rows, rect.row_pitch_bytes))
                .saturating_add(row_bytes)
        });
        self.address..self.address.saturating_add(length)
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        let (own, other) = (self.extent(), other.extent());
        own.start < other.end && other.start < own.end
    }

    /// The contiguous pieces that hold a range of its bytes.
    fn pieces(self, mut wanted: Range<u64>) -> impl Iterator<Item = Piece> {
        std::iter::from_fn(move || {
            let left_bytes = wanted.end.checked_sub(wanted.start).filter(|&left| left > 0)?;
            let (offset, length) =
                self.rows.map_or((wanted.start, left_bytes), |(row_bytes, rect)| {
                    let (row, column) = (wanted.start / row_bytes, wanted.start % row_bytes);
                    let row_start = row / rect.rows * rect.slice_pitch_bytes
                        + row % rect.rows * rect.row_pitch_bytes;
                    (row_start + column, left_bytes.min(row_bytes - column))
                });
            wanted.start += length;
            Some(Piece { address: self.address + offset, bytes: length as usize })
        })
    }
}

/// How memory is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// The program has given it to the call that is under way, and the driver has accepted it.
    Direct,
    /// Through the kernel, which reports an address that is not readable instead of faulting.
    Checked,
}

/// How much of a transfer is hashed.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    Sample,
}

impl Extent {
    /// It goes by the size alone, so that like transfers can be compared.
    pub fn under_budget(bytes: u64) -> Self {
        if bytes > MAX_WHOLE_BYTES { Self::Sample } else { Self::Whole }
    }

    pub fn hashed_bytes(self, bytes: u64) -> u64 {
        if self == Self::Sample { MAX_SAMPLED_BLOCKS * MIN_BLOCK_BYTES } else { bytes }
    }
}

/// xxh3 can be inverted for short inputs, with any seed. So its result is hashed once more, by a
/// keyed function whose random key never leaves the process.
#[derive(Default)]
pub struct Hasher(RandomState);

impl Hasher {
    /// For [`Extent::Whole`], the result's `hashed_bytes` are those of a block.
    ///
    /// # Safety
    /// For [`Reading::Direct`], the memory is readable throughout.
    pub unsafe fn fingerprint(
        &self,
        subject: Fingerprinted,
        host: HostBytes,
        reading: Reading,
        extent: Extent,
    ) -> Result<SampledFingerprint, CopyError> {
        let bytes = host.bytes;
        if bytes == 0 || host.address == 0 {
            return Err(CopyError::Gone);
        }
        let mut copier = (reading == Reading::Checked).then(CheckedCopier::default);
        let is_sample = extent == Extent::Sample;
        let max_blocks = if is_sample { MAX_SAMPLED_BLOCKS } else { MAX_BLOCKS };
        let block_bytes = bytes.div_ceil(max_blocks).next_power_of_two().max(MIN_BLOCK_BYTES);
        let first_block_bytes = (block_bytes - host.device_offset_bytes % block_bytes).min(bytes);
        let hashed_bytes = if is_sample { MIN_BLOCK_BYTES } else { block_bytes };
        let batch_bytes = if is_sample { block_bytes } else { block_bytes.max(BATCH_BYTES as u64) };
        let (mut hashes, mut copy, mut start) = (Vec::new(), Vec::new(), 0);
        while start < bytes {
            let end = if start == 0 { first_block_bytes } else { bytes.min(start + batch_bytes) };
            let range = start..if is_sample { end.min(start + hashed_bytes) } else { end };
            // SAFETY: by this function's contract.
            let batch = unsafe { read(host, range, copier.as_mut(), &mut copy) }?;
            let blocks = batch.chunks(block_bytes as usize);
            hashes.extend(blocks.map(|block| self.0.hash_one(xxh3_64(block))));
            start = end;
        }
        let fingerprint = Fingerprint { subject, bytes, block_bytes, first_block_bytes, hashes };
        Ok(SampledFingerprint { fingerprint, hashed_bytes })
    }
}

/// # Safety
/// Without a `copier`, the memory is readable.
unsafe fn read<'a>(
    host: HostBytes,
    range: Range<u64>,
    copier: Option<&mut CheckedCopier>,
    copy: &'a mut Vec<u8>,
) -> Result<&'a [u8], CopyError> {
    // SAFETY: by this function's contract.
    let in_place =
        |piece: Piece| unsafe { std::slice::from_raw_parts(piece.address as _, piece.bytes) };
    let mut pieces = host.pieces(range);
    copy.clear();
    match copier {
        Some(copier) => copier.append(&Vec::from_iter(pieces), copy)?,
        None if host.rows.is_none() => return pieces.next().map(in_place).ok_or(CopyError::Gone),
        None => pieces.for_each(|piece| copy.extend_from_slice(in_place(piece))),
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use clscope_format::ObjectId;

    use super::*;

    fn hashes(hasher: &Hasher, host: HostBytes, reading: Reading) -> Option<Vec<u64>> {
        // SAFETY: the tests read directly only from their own vectors.
        let found = unsafe {
            hasher.fingerprint(Fingerprinted::Initial(ObjectId(1)), host, reading, Extent::Whole)
        };
        found.ok().map(|found| found.fingerprint.hashes)
    }

    fn whole(data: &[u8], device_offset_bytes: u64) -> HostBytes {
        let (address, bytes) = (data.as_ptr() as u64, data.len() as u64);
        HostBytes { address, bytes, rows: None, device_offset_bytes }
    }

    #[test]
    fn equal_bytes_give_equal_hashes_however_they_lie_and_are_read() {
        let (hasher, data) =
            (Hasher::default(), Vec::from_iter((0..300_000u64).map(|n| ((n * n) >> 7) as u8)));
        let padded = Vec::from_iter(data.chunks(100).flat_map(|row| [row, &[9; 28]].concat()));
        let rect = Rect { rows: 1500, row_pitch_bytes: 128, slices: 2, slice_pitch_bytes: 192_000 };
        let rows = HostBytes { bytes: 300_000, rows: Some((100, rect)), ..whole(&padded, 0) };
        let expected = hashes(&hasher, whole(&data, 0), Reading::Direct).unwrap();
        assert_eq!(expected.len(), 74);
        for (host, reading) in
            [(whole(&data, 0), Reading::Checked), (rows, Reading::Direct), (rows, Reading::Checked)]
        {
            assert_eq!(hashes(&hasher, host, reading).as_ref(), Some(&expected));
        }
        let part = hashes(&hasher, whole(&data[5000..], 5000), Reading::Direct).unwrap();
        assert!(part[0] != expected[1] && part[1..] == expected[2..]);
        assert_ne!(hashes(&Hasher::default(), whole(&data, 0), Reading::Direct), Some(expected));
    }

    #[test]
    fn a_sample_sees_a_change_only_at_the_start_of_a_block() {
        let (hasher, mut data) = (Hasher::default(), vec![7; 32 << 20]);
        let sample = |data: &[u8]| {
            let (subject, host) = (Fingerprinted::Initial(ObjectId(1)), whole(data, 0));
            // SAFETY: the vector is readable.
            let found =
                unsafe { hasher.fingerprint(subject, host, Reading::Direct, Extent::Sample) };
            found.unwrap().fingerprint.hashes
        };
        let before = sample(&data);
        data[(128 << 10) + 4095] = 8;
        data[(256 << 10) + 4096] = 8;
        let after = sample(&data);
        assert_eq!(Vec::from_iter((0..256).filter(|&at| before[at] != after[at])), [1]);
    }

    #[test]
    fn a_checked_reading_survives_memory_that_is_gone() {
        let nowhere = HostBytes { address: 4096, bytes: 8192, rows: None, device_offset_bytes: 0 };
        assert_eq!(hashes(&Hasher::default(), nowhere, Reading::Checked), None);
    }
}
