//! The program's own thin wrappers around OpenCL, whose callers are the lines that matter.
//!
//! A *helper* is a compiled function with two of these marks: it is in a header, several lines of other
//! files call it, and its own calls lie within a few lines. In Python, a short function that another
//! file calls is as often the step that a harness runs.

use std::ops::RangeInclusive;

use clscope_format::{Frame, PYTHON_MODULE};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_LINES: u32 = 5;
const HEADER_ENDINGS: [&str; 5] = [".h", ".hh", ".hpp", ".hxx", ".inl"];

/// By file, the names of its helpers.
#[derive(Debug, Default)]
pub(super) struct Helpers(FxHashMap<String, FxHashSet<String>>);

struct Function<'a> {
    lines: RangeInclusive<u32>,
    /// The lines of other files that call it.
    callers: FxHashSet<(&'a str, u32)>,
}

fn place(frame: &Frame) -> Option<(&str, u32)> {
    frame.file.as_deref().zip(frame.line)
}

impl Helpers {
    pub fn of<'a>(stacks: impl Iterator<Item = &'a Vec<Frame>>) -> Self {
        let mut functions = FxHashMap::<(&str, &str), Function>::default();
        let calls = stacks.flat_map(|frames| frames.iter().tuple_windows());
        for (frame, caller) in
            calls.filter(|(frame, _): &(&Frame, _)| frame.module != PYTHON_MODULE)
        {
            let Some(((file, line), name)) = place(frame).zip(frame.function.as_deref()) else {
                continue;
            };
            let first = || Function { lines: line..=line, callers: FxHashSet::default() };
            let Function { lines, callers } = functions.entry((file, name)).or_insert_with(first);
            *lines = line.min(*lines.start())..=line.max(*lines.end());
            callers.extend(place(caller).filter(|&(other_file, _)| other_file != file));
        }
        let mut helpers = Self::default();
        for ((file, name), Function { lines, callers }) in functions {
            let is_in_header = HEADER_ENDINGS.iter().any(|ending| file.ends_with(ending));
            let marks = [is_in_header, callers.len() > 1, lines.end() - lines.start() < MAX_LINES];
            if marks.into_iter().filter(|&mark| mark).count() >= 2 {
                helpers.0.entry(file.into()).or_default().insert(name.into());
            }
        }
        helpers
    }

    pub fn has(&self, frame: &Frame) -> bool {
        let names = frame.file.as_deref().and_then(|file| self.0.get(file));
        names.zip(frame.function.as_deref()).is_some_and(|(names, name)| names.contains(name))
    }
}
