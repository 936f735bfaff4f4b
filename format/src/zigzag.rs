//! Interleaves positive and negative numbers, so that small ones of both signs stay short.

#[inline]
pub(crate) fn fold(signed: i64) -> u64 {
    (signed << 1 ^ signed >> 63) as u64
}

#[inline]
pub(crate) fn unfold(folded: u64) -> i64 {
    (folded >> 1) as i64 ^ -((folded & 1) as i64)
}
