//! What was recorded: the catalog of objects, the clocks, and the calls and commands of any span.
//!
//! This stage opens one or more files as one timeline. It puts every time on one clock and checks
//! every id, so that later stages need not mistrust what they get. It draws no conclusions.

mod alignment;
mod block_loader;
mod blocks;
pub(crate) mod catalog;
pub(crate) mod clock;
mod clock_scan;
mod copies;
mod cut;
pub(crate) mod error_name;
pub(crate) mod feed;
mod follower;
pub(crate) mod load;
mod quiet;
pub(crate) mod run;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clscope_format::{ChunkKind, Fact, Malformed, ReadError, Reader};
use itertools::Itertools;

pub use follower::Follower;
pub use quiet::BudgetOutcome;
pub(crate) use quiet::SlowDown;

use self::blocks::Block;
use self::clock_scan::ScannedBlocks;
use self::copies::SeenProcesses;
use crate::base::span::Span;
use crate::base::table::{ProcessIndex, TableIndex};
use crate::base::units;
use crate::trace::catalog::{Catalog, MacroValues, ProcessFacts};

#[derive(Debug, thiserror::Error)]
#[error("cannot open {}: {cause}", units::printable(&path.to_string_lossy()))]
pub struct OpenError {
    pub path: PathBuf,
    pub cause: ReadError,
}

struct File {
    path: PathBuf,
    reader: Reader,
}

impl File {
    fn new(path: &Path, reader: Result<Reader, ReadError>) -> Result<Arc<Self>, OpenError> {
        match reader {
            Ok(reader) => Ok(Arc::new(Self { path: path.into(), reader })),
            Err(cause) => Err(OpenError { path: path.into(), cause }),
        }
    }

    fn attachment(&self, kind: ChunkKind) -> Option<Vec<u8>> {
        if !self.reader.is_whole() {
            return None;
        }
        let chunk = self.reader.chunks().iter().rfind(|chunk| chunk.kind == kind)?;
        self.reader.payload(chunk).ok()
    }

    fn error(&self, cause: impl Into<ReadError>) -> OpenError {
        OpenError { path: self.path.clone(), cause: cause.into() }
    }

    /// Turns a chunk that fails its checksum into `None`.
    fn salvage<T>(&self, read: Result<T, ReadError>) -> Result<Option<T>, OpenError> {
        match read {
            Ok(content) => Ok(Some(content)),
            Err(ReadError::Damaged(_)) => Ok(None),
            Err(cause) => Err(self.error(cause)),
        }
    }
}

/// An open trace. It holds the catalog; [`Trace::load`] reads calls and commands.
pub struct Trace {
    pub catalog: Arc<Catalog>,
    /// From the first OpenCL call to the last call or command.
    pub duration_ns: i64,
    /// What is known to be missing, as printable sentences. Loading can find more.
    pub losses: BTreeSet<String>,
    /// The processes ran on several hosts, and only their wall clocks align them.
    pub aligned_by_wall_clock: bool,
    files: Vec<Arc<File>>,
    blocks: Vec<Block>,
    /// Read when an estimate first needs them.
    measurements: OnceLock<quiet::Measurements>,
}

pub(crate) const DAMAGED: &str = "Part of the file fails its checksum, and was left out.";
pub(crate) const CUT: &str =
    "The file has no end mark: it was cut short, is damaged, or is still being written.";

impl Trace {
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, OpenError> {
        // A file named twice would double every total.
        let identity = |path: &&Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let paths = paths.iter().map(AsRef::as_ref).unique_by(identity);
        let files = paths.map(|path| File::new(path, Reader::open(path)));
        Self::from_files(files.try_collect()?, None, None)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, OpenError> {
        let reader = Reader::new(std::io::Cursor::new(bytes));
        Self::from_files(vec![File::new(Path::new("the trace"), reader)?], None, None)
    }

    /// One process as a trace of its own, and the part of that which `span` covers here.
    pub fn of_process(&self, process: ProcessIndex, span: Span) -> Result<(Self, Span), OpenError> {
        let block = self.first_block(process);
        let file = self.files[block.file].clone();
        let alone = Self::from_files(vec![file], Some(block.calls[0].process), None)?;
        let shift_ns = alone.catalog.processes[ProcessIndex(0)].shift_ns
            - self.catalog.processes[process].shift_ns;
        let span = Span::new(span.start_ns + shift_ns, span.end_ns + shift_ns).clip(alone.span());
        Ok((alone, span))
    }

    /// The file that holds a process.
    pub fn path_of(&self, process: ProcessIndex) -> &Path {
        &self.files[self.first_block(process).file].path
    }

    /// Every process has a block, and every block has calls.
    fn first_block(&self, process: ProcessIndex) -> &Block {
        &self.blocks[self.blocks.partition_point(|block| block.process < process)]
    }

    /// `only` is the number that the one wanted process has in its file. `scanned` serves a single file.
    fn from_files(
        files: Vec<Arc<File>>,
        only: Option<u32>,
        mut scanned: Option<&mut ScannedBlocks>,
    ) -> Result<Self, OpenError> {
        let mut processes = Vec::new();
        let mut blocks = Vec::new();
        let mut losses = BTreeSet::new();
        let mut exits = Vec::new();
        let mut seen = SeenProcesses::default();
        for (file_index, file) in files.iter().enumerate() {
            let mut facts = read_facts(file, only, &mut losses, &mut exits)?;
            let chunks = file.reader.chunks().iter();
            let wanted = chunks.filter(|chunk| only.is_none_or(|only| chunk.process == only));
            let by_process = blocks::group(file_index, wanted.copied());
            for (number, of_process) in by_process.map_err(|cause| file.error(cause))? {
                let mut process = facts.remove(&number).unwrap_or_default();
                if seen.is_copy(&process.info, &of_process).map_err(|cause| file.error(cause))? {
                    continue;
                }
                for mut block in of_process {
                    block.process = ProcessIndex::new(processes.len());
                    process.commands_by_thread.insert(block.thread, block.end_command());
                    blocks.push(block);
                }
                processes.push(process);
            }
        }
        let malformed = |cause: Malformed| OpenError {
            path: files.first().map(|file| file.path.clone()).unwrap_or_default(),
            cause: cause.into(),
        };
        blocks::number_calls(&mut blocks);
        let aligned_by_wall_clock = alignment::align(&mut processes, &blocks).map_err(malformed)?;
        let mut catalog = Catalog::build(processes, losses.is_empty()).map_err(malformed)?;
        catalog.exits = exits;
        alignment::note_active_spans(&mut catalog, &blocks);
        let mut is_intact = true;
        let mut macro_values = files.iter().map(|_| MacroValues::default()).collect_vec();
        for first in blocks.iter().dedup_by(|a, b| a.process == b.process) {
            let file = &files[first.file];
            let read = catalog.read_evidence(first.process, &file.reader, first.calls[0].process);
            is_intact &= read.map_err(|cause| file.error(cause))?;
            catalog.conceal_arguments(first.process, &mut macro_values[first.file]);
        }
        catalog.finish_evidence();
        for of_file in blocks.chunk_by(|a, b| a.file == b.file) {
            let file = &files[of_file[0].file];
            is_intact &= clock_scan::fit_clocks(file, of_file, &mut catalog, scanned.take())?;
        }
        if !is_intact {
            losses.insert(DAMAGED.into());
        }
        let duration_ns = alignment::last_time_ns(&catalog).map_err(malformed)?;
        let mut trace = Self {
            catalog: Arc::new(catalog),
            duration_ns,
            losses,
            aligned_by_wall_clock,
            files,
            blocks,
            measurements: OnceLock::new(),
        };
        trace.note_rests()?;
        Ok(trace)
    }

    /// Adds to the losses now what only a load of `span` would find.
    pub fn seek_damage(&mut self, span: Span) -> Result<(), OpenError> {
        for block in &self.blocks {
            if block.calls.iter().any(|chunk| block.reach(chunk).touches(span))
                && !block.is_intact(&self.files[block.file])?
            {
                self.losses.insert(DAMAGED.into());
                break;
            }
        }
        Ok(())
    }

    pub fn span(&self) -> Span {
        Span::new(0, self.duration_ns)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Whether every file is finished. One that is still being recorded is not.
    pub fn is_whole(&self) -> bool {
        self.files.iter().all(|file| file.reader.is_whole())
    }

    /// The process's last enqueue in `range` lies within this span. It is about as long as a chunk.
    pub(crate) fn around_last_enqueue(&self, process: ProcessIndex, range: Span) -> Span {
        let shift_ns = self.catalog.processes[process].shift_ns;
        let first = self.blocks.partition_point(|block| block.process < process);
        let blocks = self.blocks[first..].iter().take_while(|block| block.process == process);
        let chunks = blocks.flat_map(|block| &block.calls).filter(|chunk| chunk.commands > 0);
        let mut around = Span::new(range.start_ns, range.start_ns);
        for chunk in chunks {
            let span = Span::new(chunk.first_ns as i64 + shift_ns, chunk.last_ns as i64 + shift_ns);
            if span.end_ns < range.end_ns {
                around.start_ns = around.start_ns.max(span.start_ns);
            }
            around.end_ns = around.end_ns.max(span.end_ns.min(range.end_ns));
        }
        around
    }

    pub fn command_count(&self) -> u64 {
        self.catalog.threads.iter().map(|thread| thread.commands).sum()
    }

    /// The clock fits, as `record` stores them.
    pub(crate) fn encoded_clocks(&self) -> Vec<u8> {
        clock_scan::encode(&self.catalog)
    }

    /// Derived data that `record` stored. It describes one file, so several have none.
    pub fn attachment(&self, kind: ChunkKind) -> Option<Vec<u8>> {
        match &self.files[..] {
            [file] => file.attachment(kind),
            _ => None,
        }
    }
}

fn read_facts<'a>(
    file: &'a File,
    only: Option<u32>,
    losses: &mut BTreeSet<String>,
    exits: &mut Vec<clscope_format::Exit>,
) -> Result<BTreeMap<u32, ProcessFacts<'a>>, OpenError> {
    if !file.reader.is_whole() {
        losses.insert(CUT.into());
    }
    let mut processes = BTreeMap::<u32, ProcessFacts>::new();
    let chunks = file.reader.chunks().iter().filter(|chunk| chunk.kind == ChunkKind::FACTS);
    // What `record` says of the whole run is under the number 0.
    for chunk in chunks.filter(|chunk| only.is_none_or(|only| [0, only].contains(&chunk.process))) {
        let Some(facts) = file.salvage(file.reader.facts(chunk))? else {
            losses.insert(DAMAGED.into());
            continue;
        };
        let process = processes.entry(chunk.process).or_default();
        process.chunks.push((&file.reader, chunk));
        for fact in facts {
            match fact {
                Fact::Process(info) => process.info = info,
                Fact::Loss(reason) => _ = losses.insert(units::shortened(&reason, 400)),
                Fact::Exit(exit) => exits.push(exit),
                fact => process.add(fact),
            }
        }
    }
    Ok(processes)
}
