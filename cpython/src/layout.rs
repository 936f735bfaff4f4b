//! Where each version of CPython keeps what we read, on a 64-bit machine. `layout.c` prints a row.

use clscope_format::PythonInterpreter;

use super::memory::{Fields, Memory};

/// Those that have a row, for the user.
pub const VERSIONS: &str = "CPython 3.8 to 3.15";

/// From 3.13 on, the runtime begins with its own table of offsets, `_Py_DebugOffsets`.
const FIRST_WITH_TABLE: u8 = 13;
const TABLE_COOKIE: [u8; 8] = *b"xdebugpy";
const TABLE_IS_FREE_THREADED: u64 = 16;
/// No structure is this large.
const MAX_OFFSET: u64 = 4096;

/// Offsets in bytes. One that a version lacks is 0.
#[derive(Clone, Copy)]
pub struct Layout {
    pub minor_version: u8,
    pub is_free_threaded: bool,
    pub thread_id: u64,
    pub thread_frame: u64,
    /// In 3.11 and 3.12 the thread points to a `_PyCFrame`, and that to the frame.
    pub cframe_frame: Option<u64>,
    pub frame_previous: u64,
    pub frame_code: u64,
    pub frame_instruction: u64,
    pub frame_owner: u64,
    pub frame_copy: u64,
    pub code_name: u64,
    pub code_file: u64,
    pub code_lines: u64,
    pub code_first_line: u64,
    pub code_instructions: u64,
    pub code_copies: u64,
    pub object_type: u64,
    /// Of bytes and of strings alike.
    pub object_length: u64,
    pub bytes_data: u64,
    pub text_state: u64,
    pub text_ascii_data: u64,
}

#[rustfmt::skip]
const V3_8: Layout = Layout {
    minor_version: 8, is_free_threaded: false, thread_id: 176, thread_frame: 24, cframe_frame: None,
    frame_previous: 24, frame_code: 32, frame_instruction: 104, frame_owner: 0, frame_copy: 0,
    code_name: 112, code_file: 104, code_lines: 120, code_first_line: 40, code_instructions: 0,
    code_copies: 0, object_type: 8, object_length: 16, bytes_data: 32, text_state: 32,
    text_ascii_data: 48,
};

/// From [`FIRST_WITH_TABLE`] on, a row says where in that table each offset is.
#[rustfmt::skip]
const ROWS: [Layout; 8] = [
    V3_8,
    Layout { minor_version: 9, ..V3_8 },
    Layout { minor_version: 10, frame_instruction: 96, ..V3_8 },
    Layout {
        minor_version: 11, thread_id: 152, thread_frame: 56, cframe_frame: Some(8), frame_previous: 48,
        frame_code: 32, frame_instruction: 56, frame_owner: 69, code_name: 128, code_file: 112,
        code_lines: 136, code_first_line: 72, code_instructions: 184, ..V3_8
    },
    Layout {
        minor_version: 12, thread_id: 136, thread_frame: 56, cframe_frame: Some(0), frame_previous: 8,
        frame_code: 0, frame_instruction: 56, frame_owner: 70, code_name: 128, code_file: 112,
        code_lines: 136, code_first_line: 68, code_instructions: 192, text_ascii_data: 40, ..V3_8
    },
    Layout {
        minor_version: 13, thread_id: 192, thread_frame: 184, frame_previous: 232, frame_code: 240,
        frame_instruction: 248, frame_owner: 264, code_name: 296, code_file: 280, code_lines: 304,
        code_first_line: 312, code_instructions: 344, object_type: 360, object_length: 520,
        bytes_data: 528, text_state: 544, text_ascii_data: 560, ..V3_8
    },
    Layout {
        minor_version: 14, thread_id: 216, thread_frame: 208, frame_previous: 256, frame_code: 264,
        frame_instruction: 272, frame_owner: 288, frame_copy: 304, code_name: 336, code_file: 320,
        code_lines: 344, code_first_line: 352, code_instructions: 384, code_copies: 392,
        object_type: 408, object_length: 600, bytes_data: 608, text_state: 624, text_ascii_data: 640,
        ..V3_8
    },
    Layout {
        minor_version: 15, thread_id: 240, thread_frame: 208, frame_previous: 320, frame_code: 328,
        frame_instruction: 336, frame_owner: 352, frame_copy: 368, code_name: 400, code_file: 384,
        code_lines: 408, code_first_line: 416, code_instructions: 448, code_copies: 456,
        object_type: 472, object_length: 696, bytes_data: 704, text_state: 720, text_ascii_data: 736,
        ..V3_8
    },
];

impl Layout {
    pub fn of(memory: &mut impl Memory, interpreter: &PythonInterpreter) -> Option<Self> {
        let mut row = *ROWS.iter().find(|row| row.minor_version == interpreter.minor_version)?;
        let positions = row.offsets().map(|position| *position);
        // For an older version this only shows that its memory can be read.
        let table = Fields::read(memory, interpreter.runtime, positions)?;
        if row.minor_version < FIRST_WITH_TABLE {
            return Some(row);
        }
        if table.word(0).to_ne_bytes() != TABLE_COOKIE {
            return None;
        }
        row.is_free_threaded = table.word(TABLE_IS_FREE_THREADED) != 0;
        for offset in row.offsets().into_iter().filter(|position| **position != 0) {
            *offset = Some(table.word(*offset)).filter(|&offset| offset < MAX_OFFSET)?;
        }
        Some(row)
    }

    #[rustfmt::skip]
    fn offsets(&mut self) -> [&mut u64; 18] {
        [
            &mut self.thread_id, &mut self.thread_frame, &mut self.frame_previous,
            &mut self.frame_code, &mut self.frame_instruction, &mut self.frame_owner,
            &mut self.frame_copy, &mut self.code_name, &mut self.code_file, &mut self.code_lines,
            &mut self.code_first_line, &mut self.code_instructions, &mut self.code_copies,
            &mut self.object_type, &mut self.object_length, &mut self.bytes_data,
            &mut self.text_state, &mut self.text_ascii_data,
        ]
    }

    /// Frames are no objects, and point straight to their instruction.
    pub fn has_inline_frames(&self) -> bool {
        self.minor_version >= 11
    }

    /// Each thread has a copy of a code object's instructions.
    pub fn has_copies(&self) -> bool {
        self.is_free_threaded && self.minor_version >= 14
    }

    /// The place of a string's lowest bit of `kind`, which `compact` and `ascii` follow.
    pub fn text_kind_bit(&self) -> u32 {
        if self.is_free_threaded && self.minor_version >= 14 { 8 } else { 2 }
    }

    /// Where the characters of a string that is not ASCII begin.
    pub fn text_wide_data(&self) -> u64 {
        self.text_ascii_data + if self.minor_version >= 12 { 16 } else { 24 }
    }

    pub fn frame_fields(&self) -> [u64; 5] {
        let Self { frame_previous, frame_code, frame_instruction, frame_owner, .. } = *self;
        [frame_previous, frame_code, frame_instruction, frame_owner, self.frame_copy]
    }

    pub fn code_fields(&self) -> [u64; 5] {
        [self.code_name, self.code_file, self.code_lines, self.code_first_line, self.code_copies]
    }
}
