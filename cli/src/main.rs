//! The `clscope` binary.

mod allocator;
mod completions;
mod demo;
mod diff;
mod doctor;
mod exit;
mod export;
mod input;
mod json_output;
mod man_pages;
mod page;
mod progress;
mod record;
mod summary;
mod view;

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
enum Command {
    Record(record::Options),
    Summary(summary::Options),
    View(view::Options),
    Diff(diff::Options),
    Export(export::Options),
    Demo(demo::Options),
    Doctor(doctor::Options),
    Env(record::environment::Options),
    Pack(record::pack::Options),
    Completions(completions::Options),
    #[command(hide = true)]
    ManPages(man_pages::Options),
    #[command(hide = true, name = doctor::probe::COMMAND, subcommand)]
    Probe(doctor::probe::Probe),
    #[command(hide = true, name = demo::sample::COMMAND)]
    RunSample(demo::sample::Options),
}

fn main() -> ExitCode {
    allocator::return_large_blocks();
    run(Cli::parse().command).unwrap_or_else(|error| exit::report(&error))
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Record(options) => Ok(record::run(options)),
        Command::Summary(options) => summary::run(&options),
        Command::View(options) => view::run(options),
        Command::Diff(options) => diff::run(&options),
        Command::Export(options) => export::run(&options),
        Command::Demo(options) => demo::run(&options),
        Command::Doctor(_) => doctor::run(),
        Command::Env(options) => record::environment::run(&options),
        Command::Pack(options) => record::pack::run(&options),
        Command::Completions(options) => completions::run(&options),
        Command::ManPages(options) => man_pages::run(&options),
        Command::Probe(probe) => doctor::probe::run(&probe),
        Command::RunSample(options) => demo::sample::run(&options),
    }
}
