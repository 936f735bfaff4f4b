//! Copies of CPython's structures, bytes and strings.

use clscope_format::text_from_bytes;

use super::layout::Layout;

/// A longer one is taken for a stale pointer.
const MAX_TEXT_CHARS: u64 = 1 << 12;
const MAX_TABLE_BYTES: u64 = 1 << 24;
/// Where the file system's encoding puts bytes that are no UTF-8.
const ESCAPED_BYTES: std::ops::RangeInclusive<u32> = 0xdc80..=0xdcff;

/// That of the process which runs the interpreter.
pub trait Memory {
    /// Exactly so many bytes, or `None` where they are not readable.
    fn read(&mut self, address: u64, bytes: usize) -> Option<Vec<u8>>;
}

/// The start of a structure.
pub struct Fields(Vec<u8>);

impl Fields {
    /// Reads to the end of the word that holds the last of these offsets.
    pub fn read<const N: usize>(
        memory: &mut impl Memory,
        address: u64,
        offsets: [u64; N],
    ) -> Option<Self> {
        let bytes = (offsets.into_iter().max()? + 1).next_multiple_of(8);
        memory.read(address, bytes as usize).map(Self)
    }

    fn at<const N: usize>(&self, offset: u64) -> [u8; N] {
        self.0.get(offset as usize..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    pub fn word(&self, offset: u64) -> u64 {
        u64::from_ne_bytes(self.at(offset))
    }

    pub fn int(&self, offset: u64) -> i32 {
        i32::from_ne_bytes(self.at(offset))
    }

    pub fn byte(&self, offset: u64) -> u8 {
        u8::from_ne_bytes(self.at(offset))
    }
}

pub fn word(memory: &mut impl Memory, address: u64) -> Option<u64> {
    Some(Fields::read(memory, address, [0])?.word(0))
}

pub fn bytes_object(memory: &mut impl Memory, layout: &Layout, address: u64) -> Option<Vec<u8>> {
    let length = word(memory, address.checked_add(layout.object_length)?)?;
    if length > MAX_TABLE_BYTES {
        return None;
    }
    memory.read(address + layout.bytes_data, length as usize)
}

/// `None` also for a subclass of `str`, whose characters lie elsewhere.
pub fn text_object(memory: &mut impl Memory, layout: &Layout, address: u64) -> Option<String> {
    let fields = Fields::read(memory, address, [layout.object_length, layout.text_state])?;
    let length = fields.word(layout.object_length);
    let state = fields.int(layout.text_state) >> layout.text_kind_bit();
    let (char_bytes, is_compact, is_ascii) = (state as usize & 7, state & 8 != 0, state & 16 != 0);
    if !is_compact || ![1, 2, 4].contains(&char_bytes) || length > MAX_TEXT_CHARS {
        return None;
    }
    let start = address + if is_ascii { layout.text_ascii_data } else { layout.text_wide_data() };
    let mut encoded = Vec::new();
    for unit in memory.read(start, length as usize * char_bytes)?.chunks(char_bytes) {
        let point = unit.iter().rev().fold(0, |point, &byte| point << 8 | u32::from(byte));
        if ESCAPED_BYTES.contains(&point) {
            encoded.push(point as u8);
        } else {
            let character = char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
            encoded.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    Some(text_from_bytes(&encoded))
}
