//! Keeps the tables of two runs out of one folder, where every query would add them up.
//!
//! The nodes of a job export into one folder on purpose. So a process that is there already belongs to
//! the same run if it ran at the same time, and has no rank that a new one has too.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clscope_analysis::{Span, Trace};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::partition::Partition;

/// The ranks of a job may use OpenCL this long after each other, and their hosts' clocks differ.
const MAX_RANK_DELAY_NS: i64 = 60_000_000_000;

struct Life {
    rank: Option<i64>,
    /// On the wall clock.
    span: Span,
}

impl Life {
    fn read(path: &Path) -> Result<Self> {
        let reader = SerializedFileReader::new(File::open(path)?)?;
        let row = reader.get_row_iter(None)?.next().context("it has no row")??;
        let integer = |column: &str| match row.get_column_iter().find(|(name, _)| *name == column) {
            Some((_, &Field::Long(value))) => Some(value),
            _ => None,
        };
        let time = |column| integer(column).with_context(|| format!("it has no {column}"));
        let end_ns = time("start_ns")?.saturating_add(time("duration_ns")?);
        Ok(Self { rank: integer("rank"), span: Span::new(time("origin_ns")?, end_ns) })
    }

    fn is_beside(&self, other: &Self) -> bool {
        let are_ranks = self.rank.is_some() && other.rank.is_some();
        let slack_ns = if are_ranks { MAX_RANK_DELAY_NS } else { 0 };
        self.span.start_ns <= other.span.end_ns.saturating_add(slack_ns)
            && other.span.start_ns <= self.span.end_ns.saturating_add(slack_ns)
    }
}

pub fn refuse_other_runs(trace: &Trace, folder: &Path) -> Result<()> {
    let mut others = process_files(folder);
    let mut lives = Vec::new();
    for (index, process) in trace.catalog.processes.entries() {
        let partition = Partition::new(folder, process);
        others.retain(|path| *path != partition.path("processes"));
        let span = Span::new(partition.time(0), partition.time(trace.duration_ns));
        lives.push(Life { rank: trace.catalog.rank(index).map(i64::from), span });
    }
    let others = others
        .iter()
        .map(|path| Life::read(path).with_context(|| format!("cannot read {}", path.display())));
    let others = others.collect::<Result<Vec<_>>>()?;
    let repeats_rank =
        |other: &Life| other.rank.is_some() && lives.iter().any(|new| new.rank == other.rank);
    let is_beside = |other: &Life| lives.iter().any(|new| new.is_beside(other));
    ensure!(
        others.is_empty() || (others.iter().any(is_beside) && !others.iter().any(repeats_rank)),
        "{} holds the tables of another run, and a query would add the two up; name another folder \
         with -o, or give --add to keep both there",
        folder.display()
    );
    Ok(())
}

/// `processes/host=*/process=*/part.parquet`.
fn process_files(folder: &Path) -> Vec<PathBuf> {
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let processes = entries(folder.join("processes")).flat_map(|host| entries(host.path()));
    let files = processes.map(|process| process.path().join(Partition::FILE_NAME));
    files.filter(|path| path.is_file()).collect()
}
