//! The `clscope` binary.

mod exit;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Profile multi-queue OpenCL programs: see where the time went, and what to change.
#[derive(Parser)]
#[command(name = "clscope", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| exit::report(&error))
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}
