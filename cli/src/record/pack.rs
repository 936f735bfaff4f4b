//! `clscope pack`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clscope_format::Reader;
use clscope_format::journal::Folder;
use clscope_output::is_same_file;

use super::output::{Completeness, Output, identity, is_growing};
use super::packer::{Checkpoint, Packer};
use super::signals::Signals;
use super::{indexing, journal};
use crate::progress::Progress;
use crate::summary;

/// Make a trace from a journal, or complete the trace of a `record` that was killed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope pack /var/tmp/journal -o solver.clscope
  clscope pack cut-short.clscope")]
pub struct Options {
    /// Where the trace goes [default: named after the journal, or in place of the cut trace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The folder that was given to `clscope env`, or the trace that `clscope record` left
    #[arg(value_name = "JOURNAL|TRACE")]
    source: PathBuf,
}

pub fn run(Options { output, source }: &Options) -> Result<ExitCode> {
    let name = source.display();
    let absolute = source.canonicalize().with_context(|| format!("cannot open {name}"))?;
    let killed = absolute.is_file().then(|| KilledRecording::of(&absolute)).transpose()?;
    let is_of_a_record = absolute.file_name().is_some_and(is_named_like_a_journal);
    ensure!(!is_of_a_record, "{name} holds only the end of a recording; name its trace instead");
    let output = match output.as_ref().or(killed.as_ref().map(|_| source)) {
        Some(path) => Output::at(path)?,
        None => Output::named_after(absolute.as_os_str())?,
    };
    let journal = killed.as_ref().map(|killed| killed.journal.clone());
    let mut packer = Packer::new(Folder::new(journal.as_ref().unwrap_or(&absolute)), &output)?;
    if let Some(KilledRecording { trace, checkpoint, .. }) = killed {
        packer.resume(&trace, checkpoint).with_context(|| format!("cannot copy {name}"))?;
    }
    let cannot_write = || format!("cannot write {}", output.growing.display());
    let progress = Progress::spinner("Packing");
    packer.poll(true).with_context(cannot_write)?;
    drop(progress);
    ensure!(packer.has_records(), "{name} holds no records; `clscope env` tells how to make some");
    // What a killed recording is packed into holds all of it, and so may replace it in any case.
    let replaces_source = output.replaced().is_some_and(|old| is_same_file(old, source));
    let is_cut = packer.has_stopped_early() && !replaces_source;
    let signals = Signals::hold();
    packer
        .finish(None, |path| indexing::attachments(path, &signals, false))
        .with_context(cannot_write)?;
    let interruption = signals.request_to_end();
    drop(signals);
    let trace = output.keep(if is_cut { Completeness::Cut } else { Completeness::Complete })?;
    journal.map(fs::remove_dir_all).transpose()?;
    if let Some(signal) = interruption {
        return Ok(indexing::report_interruption(&signal, trace.as_deref()));
    }
    trace.map(|trace| summary::print_brief(&trace)).transpose()?;
    Ok(ExitCode::SUCCESS)
}

fn is_named_like_a_journal(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(journal::NAME_PREFIX.as_bytes())
}

/// What a killed `record` left.
struct KilledRecording {
    trace: Reader,
    journal: PathBuf,
    checkpoint: Checkpoint,
}

impl KilledRecording {
    fn of(path: &Path) -> Result<Self> {
        let name = path.display();
        let trace = Reader::open(path).with_context(|| format!("cannot open {name}"))?;
        ensure!(!trace.is_whole(), "{name} is a finished trace already");
        ensure!(
            !is_growing(&File::open(path)?),
            "{name} is still being recorded, and opens as far as it has come; `record` will finish it"
        );
        let wanted = identity(&path.metadata()?);
        let entries = journal::places(path).flat_map(fs::read_dir).flatten().flatten();
        let journals = entries.filter(|entry| is_named_like_a_journal(&entry.file_name()));
        let found =
            journals.filter_map(|entry| Some((entry.path(), Checkpoint::read(&entry.path())?)));
        // An inode may have been reused; the newest journal is then the one.
        let (journal, checkpoint) = found
            .filter(|(_, at)| at.trace_identity == wanted && at.trace_bytes <= trace.file_bytes())
            .max_by_key(|(journal, _)| journal.metadata().and_then(|m| m.modified()).ok())
            .with_context(|| {
                format!(
                    "the journal of {name} is not in TMPDIR; the trace opens as it is, cut short"
                )
            })?;
        if let Some(pid) = journal::user_of(&journal) {
            bail!(
                "the program of {name} still runs, as process {pid}; pack the trace once that has \
                 ended. Until then it opens as it is, cut short"
            );
        }
        Ok(Self { trace, journal, checkpoint })
    }
}
