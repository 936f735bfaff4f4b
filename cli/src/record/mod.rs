//! `clscope record`, and its two companions for when it cannot be the program's parent.

mod child;
pub mod environment;
mod escape;
mod library;
mod live;
mod output;
pub mod pack;
mod packer;
mod session;
mod signals;
mod symbols;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clscope_format::Exit;
pub use environment::Detail;
pub use output::Output;
pub use session::Request;

use crate::summary;

/// The statuses of `env`.
const OWN_FAILURE: u8 = 125;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Run a program, and record its OpenCL calls and commands
///
/// The program needs no change. Its children are recorded too. clscope exits with the program's
/// status, or 128 plus its signal; 125 is a failure of its own, and 126 and 127 are a program that
/// cannot be run or found.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope record -- ./solver --steps 100
  clscope record --stacks -o before.clscope -- python3 train.py
  mpirun -n 4 clscope record -o 'rank-%q{OMPI_COMM_WORLD_RANK}.clscope' -- ./solver")]
pub struct Options {
    /// Where the trace goes; %p (pid), %h (host) and %q{VAR} expand [default: PROGRAM.clscope]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    detail: Detail,
    /// Open the viewer at once, and follow the program
    #[arg(long)]
    live: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(options: Options) -> ExitCode {
    let Options { output, quiet, detail, live, command } = options;
    let request = Request { command, output, detail, live, ..Request::default() };
    let recorded = match request.record() {
        Ok(recorded) => recorded,
        Err(error) => {
            say(format_args!("{error:#}"));
            return ExitCode::from(match error.downcast_ref::<child::CannotStart>() {
                Some(failure) if failure.is_missing() => NOT_FOUND,
                Some(_) => CANNOT_RUN,
                None => OWN_FAILURE,
            });
        }
    };
    if let Some(trace) = recorded.trace.filter(|_| !quiet)
        && let Err(error) = summary::print_brief(&trace)
    {
        say(format_args!("recorded {}, but cannot summarise it: {error:#}", trace.display()));
    }
    ExitCode::from(match recorded.exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => 128 + signal as u8,
    })
}

/// Standard output belongs to the program.
fn say(message: impl Display) {
    let line = format!("clscope: {}\n", clscope_analysis::units::printable(&message.to_string()));
    let _ = io::stderr().write_all(line.as_bytes());
}
