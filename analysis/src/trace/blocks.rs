//! Groups a file's chunks so that each command's call and completion are read together.

use std::collections::BTreeMap;

use clscope_format::{
    BLOCK_COMMANDS, ChunkHeader, ChunkKind, Completion, Malformed, Stamps, ThreadId,
};

use itertools::Itertools;

use super::{File, OpenError, Trace};
use crate::base::span::Span;
use crate::base::table::ProcessIndex;

/// The chunks that hold one stretch of one thread's commands.
pub(super) struct Block {
    pub file: usize,
    pub process: ProcessIndex,
    pub thread: ThreadId,
    first_command: u64,
    /// In the thread's order, and never empty.
    pub calls: Vec<ChunkHeader>,
    /// The id of the first call in each of those chunks.
    pub first_call_ids: Vec<u64>,
    completions: Vec<ChunkHeader>,
    /// When the last of its commands was seen to end.
    last_seen_ns: u64,
}

/// One chunk of calls: its block, and its position there.
pub(super) type CallChunk<'a> = (&'a Block, usize);

/// Names a block, and changes whenever it gains a chunk.
pub(super) type BlockVersion = (ProcessIndex, ThreadId, u64, usize);

/// The blocks of each of a file's processes, by thread and then in order.
pub(super) fn group(
    file: usize,
    chunks: impl Iterator<Item = ChunkHeader>,
) -> Result<BTreeMap<u32, Vec<Block>>, Malformed> {
    let mut blocks = BTreeMap::new();
    for chunk in chunks {
        let first_command = chunk.first_command - chunk.first_command % BLOCK_COMMANDS;
        let block = blocks.entry((chunk.process, chunk.thread, first_command)).or_insert(Block {
            file,
            process: ProcessIndex(0),
            thread: chunk.thread,
            first_command,
            calls: Vec::new(),
            first_call_ids: Vec::new(),
            completions: Vec::new(),
            last_seen_ns: 0,
        });
        match chunk.kind {
            ChunkKind::CALLS if chunk.first_command < block.end_command() => {
                return Err(Malformed("two chunks hold the same commands"));
            }
            ChunkKind::CALLS => block.calls.push(chunk),
            ChunkKind::COMPLETIONS => {
                block.last_seen_ns = block.last_seen_ns.max(chunk.last_ns);
                block.completions.push(chunk);
            }
            _ => {}
        }
    }
    let mut by_process = BTreeMap::<u32, Vec<Block>>::new();
    for ((process, ..), block) in blocks.into_iter().filter(|(_, block)| !block.calls.is_empty()) {
        by_process.entry(process).or_default().push(block);
    }
    Ok(by_process)
}

/// Numbers the calls of all threads in turn.
pub(super) fn number_calls(blocks: &mut [Block]) {
    let mut next_id = 0;
    for block in blocks {
        for chunk in &block.calls {
            block.first_call_ids.push(next_id);
            next_id += u64::from(chunk.rows);
        }
    }
}

/// How many commands back a driver may have taken a command's stamps from.
const REPEAT_DISTANCE: usize = 8;

/// A block's completions, by ordinal.
pub(super) struct Completions {
    first_command: u64,
    rows: Vec<Completion>,
    /// For each of the block's commands, the position in `rows` of its completion, or [`Self::NONE`].
    positions: Vec<u32>,
    /// The START of each, after [`REPEAT_DISTANCE`] zeros. A quick look here rules out most repeats.
    starts: Vec<u64>,
    pub damaged: bool,
}

impl Completions {
    const NONE: u32 = u32::MAX;

    /// The first completion of a command counts.
    fn add(&mut self, completions: Vec<Completion>) {
        let is_first_chunk = self.rows.is_empty();
        for (row, completion) in completions.iter().enumerate() {
            let place = (completion.event.0 % BLOCK_COMMANDS) as usize;
            if self.positions.get(place) != Some(&Self::NONE) {
                continue;
            }
            if is_first_chunk {
                self.positions[place] = row as u32;
            } else {
                self.positions[place] = self.rows.len() as u32;
                self.rows.push(*completion);
            }
            if let Stamps::Read([_, _, start, _]) = completion.stamps {
                self.starts[REPEAT_DISTANCE + place] = start;
            }
        }
        // Most blocks have one chunk, whose rows then need no copy.
        if is_first_chunk {
            self.rows = completions;
        }
    }

    #[inline]
    pub fn of(&self, ordinal: u64) -> Option<&Completion> {
        let position = *self.positions.get((ordinal - self.first_command) as usize)?;
        self.rows.get(position as usize)
    }

    /// Whether a command has the stamps of one shortly before it, as NVIDIA's migrations do.
    #[inline]
    pub fn repeats_stamps(&self, ordinal: u64) -> bool {
        let place = (ordinal - self.first_command) as usize;
        let Some([earlier_starts @ .., start]) = self.starts.get(place..=place + REPEAT_DISTANCE)
        else {
            return false;
        };
        if !earlier_starts.contains(start) {
            return false;
        }
        let stamps = |ordinal: u64| match self.of(ordinal)?.stamps {
            Stamps::Read(stamps) => Some(stamps),
            _ => None,
        };
        let Some([queued, _, start, end]) = stamps(ordinal) else { return false };
        let mut recent =
            (self.first_command..ordinal).rev().take(REPEAT_DISTANCE).filter_map(stamps);
        start < end
            && recent.any(|[other_queued, _, other_start, other_end]| {
                other_start == start && other_end == end && other_queued >= queued
            })
    }
}

impl Block {
    pub fn version(&self) -> BlockVersion {
        (self.process, self.thread, self.first_command, self.calls.len() + self.completions.len())
    }

    pub fn call_chunks(&self) -> impl Iterator<Item = CallChunk<'_>> {
        (0..self.calls.len()).map(move |position| (self, position))
    }

    pub fn completion_count(&self) -> u64 {
        self.completions.iter().map(|chunk| u64::from(chunk.rows)).sum()
    }

    /// The ordinal after the block's last command.
    pub fn end_command(&self) -> u64 {
        let last = self.calls.last();
        last.map_or(self.first_command, |chunk| chunk.first_command + u64::from(chunk.commands))
    }

    /// The host times between which a chunk's calls and commands lie.
    pub fn reach(&self, chunk: &ChunkHeader) -> Span {
        let seen_ns = if chunk.commands > 0 { self.last_seen_ns } else { 0 };
        Span::new(chunk.first_ns as i64, chunk.last_ns.max(seen_ns) as i64)
    }

    pub fn is_intact(&self, file: &File) -> Result<bool, OpenError> {
        for chunk in self.calls.iter().chain(&self.completions) {
            if file.salvage(file.reader.verified_bytes(chunk))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn read_completions(&self, file: &File) -> Result<Completions, OpenError> {
        let command_count = (self.end_command() - self.first_command) as usize;
        let mut completions = Completions {
            first_command: self.first_command,
            rows: Vec::new(),
            positions: vec![Completions::NONE; command_count],
            starts: vec![0; REPEAT_DISTANCE + command_count],
            damaged: false,
        };
        for chunk in &self.completions {
            match file.salvage(file.reader.completions(chunk))? {
                Some(rows) => completions.add(rows),
                None => completions.damaged = true,
            }
        }
        Ok(completions)
    }
}

impl Trace {
    /// Each chunk of calls, and when they were made.
    fn call_chunks(&self) -> impl Iterator<Item = (Span, u64)> {
        self.blocks.iter().flat_map(|block| {
            let shift_ns = self.catalog.processes[block.process].shift_ns;
            block.calls.iter().map(move |chunk| {
                let [first_ns, last_ns] =
                    [chunk.first_ns, chunk.last_ns].map(|ns| ns as i64 + shift_ns);
                (Span::new(first_ns, last_ns), u64::from(chunk.rows))
            })
        })
    }

    /// About how many calls [`Trace::load`] would hold for `span`.
    pub fn calls_in(&self, span: Span) -> u64 {
        let chunks = self.call_chunks().filter(|(during, _)| during.touches(span));
        let share = |during: Span| {
            (during.clip(span).duration_ns() + 1) as f64 / (during.duration_ns() + 1) as f64
        };
        chunks.map(|(during, calls)| (calls as f64 * share(during)).ceil() as u64).sum()
    }

    /// `span`, and at least `calls` more calls on each side where the trace has them.
    pub(crate) fn widened(&self, span: Span, calls: u64) -> Span {
        // `chunks` have the distance of their far end from the span, and their number of calls.
        let reach_ns = |chunks: Vec<(i64, u64)>| {
            let mut held = 0;
            for (distance_ns, more) in chunks.into_iter().sorted() {
                held += more;
                if held >= calls {
                    return distance_ns;
                }
            }
            self.duration_ns
        };
        let before = self.call_chunks().filter(|(during, _)| during.end_ns <= span.start_ns);
        let after = self.call_chunks().filter(|(during, _)| during.start_ns >= span.end_ns);
        let before_ns = reach_ns(
            before.map(|(during, calls)| (span.start_ns - during.start_ns, calls)).collect(),
        );
        let after_ns =
            reach_ns(after.map(|(during, calls)| (during.end_ns - span.end_ns, calls)).collect());
        let wide = Span::new(span.start_ns - before_ns, span.end_ns.saturating_add(after_ns));
        wide.clip(self.span()).hull(span)
    }

    /// Cuts `span` into consecutive spans of about `max_calls` calls each, for streaming.
    /// [`crate::trace::run::Run::owns`] gives each call and command to exactly one of them.
    pub fn windows(&self, span: Span, max_calls: u64) -> Vec<Span> {
        let chunks = self.call_chunks().map(|(during, calls)| (during.end_ns, calls));
        let mut windows = Vec::new();
        let mut start_ns = span.start_ns;
        let mut held = 0;
        for (end_ns, calls) in chunks.filter(|&(end_ns, _)| span.contains(end_ns)).sorted() {
            held += calls;
            if held >= max_calls && end_ns > start_ns {
                windows.push(Span::new(start_ns, end_ns));
                start_ns = end_ns;
                held = 0;
            }
        }
        windows.push(Span::new(start_ns, span.end_ns));
        windows
    }
}
