//! The commands that record, and with them all of the binary that needs Linux. Other systems get
//! `without_linux.rs` in place of this module.

mod child;
mod deaths;
mod declaration;
mod demo;
mod doctor;
mod environment;
mod indexing;
mod journal;
mod kernels;
mod library;
mod live;
mod long_calls;
mod machine;
mod output;
mod pack;
mod packer;
mod pattern;
mod program;
mod sampler;
mod session;
mod signals;
mod symbols;
mod unrecorded;

use std::process::ExitCode;

use crate::message::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a program once, and say what holds it back
    ///
    /// It is `record --budget 5 --stacks --contents --host`, and then the summary on standard error.
    /// The trace is kept, and clscope exits as `record` does.
    #[command(
        display_order = 0,
        after_help = "Examples:
  clscope explain -- ./solver --steps 100
  clscope explain -o before.clscope -- python3 train.py
  clscope explain --delay 30s --duration 5s -- ./server"
    )]
    Explain(program::Options),
    #[command(display_order = 0)]
    Record(program::Options),
    Demo(demo::Options),
    Doctor(doctor::Options),
    Env(environment::Options),
    Pack(pack::Options),
    #[command(hide = true, name = doctor::probe::COMMAND, subcommand)]
    Probe(doctor::probe::Probe),
    #[command(hide = true, name = demo::sample::COMMAND)]
    RunSample(demo::sample::Options),
}

pub fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Explain(options) => Ok(program::explain(options)),
        Command::Record(options) => Ok(program::record(options)),
        Command::Demo(options) => demo::run(&options),
        Command::Doctor(_) => doctor::run(),
        Command::Env(options) => environment::run(&options),
        Command::Pack(options) => pack::run(&options),
        Command::Probe(probe) => doctor::probe::run(&probe),
        Command::RunSample(options) => demo::sample::run(&options),
    }
}
