//! Parquet: a folder of tables, with one file for each table and process.
//!
//! Each process is analysed and written by itself, and nothing in its files depends on the others.
//! So the nodes of a cluster can each export their own trace into one folder. Scripts rely on the
//! columns: add freely, and rename or remove none.

mod file;
mod objects;
mod partition;
mod results;
mod runs;
mod work;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clscope_analysis::{Analysis, ProcessIndex, Report, Steps};

use self::partition::Partition;
pub(super) use self::runs::refuse_other_runs;
use super::{Source, output};
use crate::progress::Progress;

pub(super) fn write(source: &mut Source, folder: &Path) -> Result<()> {
    ensure!(
        folder != output::STANDARD_OUTPUT && (folder.is_dir() || !folder.exists()),
        "Parquet is a folder of tables, and {} is not a folder; name one with -o",
        folder.display()
    );
    let processes = &source.trace.catalog.processes;
    ensure!(!processes.is_empty(), "the trace holds no OpenCL call, so there is nothing to export");
    let progress = Progress::new("Exporting");
    let ids = HashSet::<_>::from_iter(
        processes.iter().map(|process| Partition::new(folder, process).path("")),
    );
    ensure!(
        ids.len() == processes.len(),
        "the traces have lost what tells their processes apart; export each to a folder of its own"
    );
    for process in processes.indexes() {
        write_process(source, process, folder)
            .with_context(|| format!("cannot write {}", folder.display()))?;
        progress.reached(f64::from(process.0 + 1) / processes.len() as f64);
    }
    Ok(())
}

fn write_process(source: &mut Source, process: ProcessIndex, folder: &Path) -> Result<()> {
    let (trace, span) = source.trace.of_process(process, source.span)?;
    let partition = Partition::new(folder, &trace.catalog.processes[ProcessIndex(0)]);
    let mut work = work::Tables::create(&partition)?;
    let mut written = Ok(());
    let mut visit = |analysis: &Analysis, steps: Option<&Steps>| {
        if written.is_ok() {
            written = work.add(analysis, steps);
        }
    };
    let report = Report::of_rank(&trace, span, Some(&mut visit))?;
    written?;
    source.losses.extend(report.losses.iter().cloned());
    let others = [
        objects::devices(&partition, &report)?,
        objects::buffers(&partition, &report.catalog)?,
        results::kernels(&partition, &report)?,
        results::steps(&partition, report.time_use.steps.as_ref())?,
        results::findings(&partition, &report)?,
        objects::process(&partition, &report, source.trace.path_of(process))?,
    ];
    // Old files stay until all of the new ones are whole.
    let whole = work.into_files().into_iter().chain(others).map(file::TableFile::close);
    for draft in whole.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        draft.persist()?;
    }
    Ok(())
}
