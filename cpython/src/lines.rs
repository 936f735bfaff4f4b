//! The three encodings of a code object's table of lines.

/// Runs of instructions, in order.
pub struct LineTable {
    first_line: i32,
    runs: Vec<Run>,
}

struct Run {
    /// In bytes, past its last instruction.
    end: i64,
    /// `None` for instructions that the compiler added.
    line: Option<i64>,
}

impl LineTable {
    pub fn decode(minor_version: u8, first_line: i32, table: &[u8]) -> Self {
        let runs = match minor_version {
            ..=9 => from_lnotab(first_line.into(), table),
            10 => from_linetable(first_line.into(), table),
            _ => from_locations(first_line.into(), table),
        };
        Self { first_line, runs }
    }

    /// An instruction that has no line of its own gets that of the last one before it which has.
    pub fn line_at(&self, offset: i64) -> Option<u32> {
        let position = self.runs.partition_point(|run| run.end <= offset);
        let line = self.runs.get(..=position)?.iter().rev().find_map(|run| run.line);
        line.unwrap_or(self.first_line.into()).try_into().ok()
    }
}

/// Pairs of the distance to the next line's first instruction, and the change of line there.
fn from_lnotab(mut line: i64, table: &[u8]) -> Vec<Run> {
    let (mut runs, mut end) = (Vec::new(), 0);
    for &[bytes, change] in table.as_chunks().0 {
        end += i64::from(bytes);
        runs.push(Run { end, line: Some(line) });
        line += i64::from(change.cast_signed());
    }
    runs.push(Run { end: i64::MAX, line: Some(line) });
    runs
}

/// Pairs of a run's length, and the change of line at its start.
fn from_linetable(mut line: i64, table: &[u8]) -> Vec<Run> {
    const NO_LINE: i8 = i8::MIN;
    let (mut runs, mut end) = (Vec::new(), 0);
    for &[bytes, change] in table.as_chunks().0 {
        let has_line = change.cast_signed() != NO_LINE;
        if has_line {
            line += i64::from(change.cast_signed());
        }
        end += i64::from(bytes);
        runs.push(Run { end, line: has_line.then_some(line) });
    }
    runs
}

/// Entries whose first byte alone has its highest bit set. That byte holds the entry's form, and
/// its length in instructions of two bytes.
fn from_locations(mut line: i64, table: &[u8]) -> Vec<Run> {
    const NO_LINE: u8 = 15;
    let (mut runs, mut end) = (Vec::new(), 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(&entry[1..]),
            _ => 0,
        };
        end += 2 * (i64::from(entry[0] & 7) + 1);
        runs.push(Run { end, line: (form != NO_LINE).then_some(line) });
    }
    runs
}

/// Six bits a byte, the lowest first. The lowest bit of all is the sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    const MAX_BYTES: usize = 6;
    let mut value = 0;
    for (position, byte) in bytes.iter().take(MAX_BYTES).enumerate() {
        value |= i64::from(byte & 63) << (6 * position);
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
