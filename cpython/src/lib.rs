//! Reads the frames of a CPython thread from its memory.
//!
//! CPython's own interface needs the interpreter's lock, and to take that can deadlock the program.
//! Reading takes no lock and changes nothing, and works from inside the process or from outside.
//! The thread may be running or gone, so any address may be stale: [`Memory`] checks each one, and a
//! stack with a link that leads to no code object is refused whole.

mod layout;
mod lines;
mod memory;

use std::hash::BuildHasher;
use std::sync::Arc;

use clscope_format::{Frame, PYTHON_MODULE, PythonInterpreter, PythonThread};
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::layout::Layout;
pub use self::layout::VERSIONS;
use self::lines::LineTable;
pub use self::memory::Memory;
use self::memory::{Fields, bytes_object, text_object, word};

/// A program that makes code objects without end would otherwise fill the cache.
const MAX_CACHED_CODES: usize = 8192;
/// From this owner on, a frame only marks where C code entered the interpreter.
const FIRST_MARKER_OWNER: u8 = 3;
/// From 3.14 on, a frame's pointer to its code has flags in these bits.
const TAG_BITS: u64 = 3;

pub struct FrameReader {
    layout: Layout,
    code_type: u64,
    codes: FxHashMap<CodeKey, Arc<Code>>,
}

/// A freed code object's address is soon used again, so its parts belong to the key.
#[derive(PartialEq, Eq, Hash)]
struct CodeKey {
    address: u64,
    name: u64,
    file: u64,
    lines: u64,
    first_line: i32,
}

struct Code {
    name: Option<String>,
    file: Option<String>,
    /// Of the name and the file.
    hash: u64,
    lines: LineTable,
}

pub struct PythonFrame {
    code: Arc<Code>,
    line: Option<u32>,
}

impl PythonFrame {
    /// Equal for frames that [`Self::to_frame`] makes equal.
    pub fn identity(&self) -> [u64; 2] {
        [self.code.hash, self.line.map_or(0, u64::from)]
    }

    pub fn to_frame(&self) -> Frame {
        Frame {
            module: PYTHON_MODULE.into(),
            address: 0,
            function: self.code.name.clone(),
            file: self.code.file.clone(),
            line: self.line,
        }
    }
}

impl FrameReader {
    /// `None` for a version that is not among [`VERSIONS`], and where its memory cannot be read.
    pub fn new(memory: &mut impl Memory, interpreter: &PythonInterpreter) -> Option<Self> {
        let layout = Layout::of(memory, interpreter)?;
        Some(Self { layout, code_type: interpreter.code_type, codes: FxHashMap::default() })
    }

    /// The innermost comes first. `None` where they changed while they were read.
    pub fn frames(
        &mut self,
        memory: &mut impl Memory,
        thread: PythonThread,
        max_frames: usize,
    ) -> Option<Vec<PythonFrame>> {
        let (layout, mut frames) = (self.layout, Vec::new());
        let mut address = self.innermost_frame(memory, thread)?;
        // Markers alternate with frames at worst. The bound also ends a stale chain that is a circle.
        for _ in 0..2 * max_frames {
            if address == 0 || frames.len() == max_frames {
                break;
            }
            let frame = Fields::read(memory, address, layout.frame_fields())?;
            address = frame.word(layout.frame_previous);
            if !layout.has_inline_frames() || frame.byte(layout.frame_owner) < FIRST_MARKER_OWNER {
                self.add_frame(memory, &frame, &mut frames)?;
            }
        }
        Some(frames)
    }

    fn innermost_frame(&self, memory: &mut impl Memory, thread: PythonThread) -> Option<u64> {
        let Layout { thread_id, thread_frame, cframe_frame, .. } = self.layout;
        let state = Fields::read(memory, thread.state, [thread_id, thread_frame])?;
        if state.word(thread_id) != thread.pthread {
            return None;
        }
        match cframe_frame {
            Some(offset) => word(memory, state.word(thread_frame).checked_add(offset)?),
            None => Some(state.word(thread_frame)),
        }
    }

    fn add_frame(
        &mut self,
        memory: &mut impl Memory,
        frame: &Fields,
        frames: &mut Vec<PythonFrame>,
    ) -> Option<()> {
        let layout = self.layout;
        let address = frame.word(layout.frame_code) & !TAG_BITS;
        let fields = Fields::read(memory, address, layout.code_fields())?;
        if fields.word(layout.object_type) != self.code_type {
            return None;
        }
        let key = CodeKey {
            address,
            name: fields.word(layout.code_name),
            file: fields.word(layout.code_file),
            lines: fields.word(layout.code_lines),
            first_line: fields.int(layout.code_first_line),
        };
        // The interpreter has code of its own, such as what checks the result of `__init__`.
        if key.first_line != 0 {
            let offset = self.instruction_offset(memory, frame, address, &fields)?;
            let code = self.code(memory, key)?;
            frames.push(PythonFrame { line: code.lines.line_at(offset), code });
        }
        Some(())
    }

    /// In bytes. It is negative before the first instruction.
    fn instruction_offset(
        &self,
        memory: &mut impl Memory,
        frame: &Fields,
        code_address: u64,
        code: &Fields,
    ) -> Option<i64> {
        let layout = &self.layout;
        if !layout.has_inline_frames() {
            let unit_bytes = if layout.minor_version == 10 { 2 } else { 1 };
            return Some(i64::from(frame.int(layout.frame_instruction)) * unit_bytes);
        }
        // Without the interpreter's lock, each thread runs a copy of the instructions. They are
        // listed after their count.
        let first = if layout.has_copies() {
            let position = 1 + u64::try_from(frame.int(layout.frame_copy)).ok()?;
            word(memory, code.word(layout.code_copies).checked_add(8 * position)?)?
        } else {
            code_address + layout.code_instructions
        };
        Some(frame.word(layout.frame_instruction).wrapping_sub(first) as i64)
    }

    fn code(&mut self, memory: &mut impl Memory, key: CodeKey) -> Option<Arc<Code>> {
        if let Some(code) = self.codes.get(&key) {
            return Some(Arc::clone(code));
        }
        let table = bytes_object(memory, &self.layout, key.lines)?;
        let [name, file] = [key.name, key.file].map(|at| text_object(memory, &self.layout, at));
        let code = Arc::new(Code {
            hash: FxBuildHasher.hash_one((&name, &file)),
            name,
            file,
            lines: LineTable::decode(self.layout.minor_version, key.first_line, &table),
        });
        if self.codes.len() >= MAX_CACHED_CODES {
            self.codes.clear();
        }
        self.codes.insert(key, Arc::clone(&code));
        Some(code)
    }
}
