//! `clscope man-pages`, which packaging runs.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Options {
    /// Where the pages go
    folder: PathBuf,
}

pub fn run(Options { folder }: &Options) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), folder))
        .with_context(|| format!("cannot write man pages to {}", folder.display()))?;
    Ok(ExitCode::SUCCESS)
}
