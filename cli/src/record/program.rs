//! `clscope record` and `clscope explain`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueHint;
use clscope_format::Exit;

use super::environment::Detail;
use super::session::Request;
use super::{child, indexing, say};
use crate::exit::{CANNOT_RUN, NOT_FOUND, RECORDER_FAILED};
use crate::summary;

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
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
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
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn record(options: Options) -> ExitCode {
    run(options, |trace, is_light| {
        if !is_light {
            say(format_args!("recorded {}; pass it to `clscope summary`", trace.display()));
            return Ok(());
        }
        summary::print_brief(trace)
    })
}

pub fn explain(options: Options) -> ExitCode {
    let detail = options.detail.for_explaining();
    run(Options { detail, ..options }, |trace, _| summary::print_explanation(trace))
}

/// `summarise` gets the trace, and whether opening it takes little memory.
fn run(options: Options, summarise: fn(&Path, bool) -> anyhow::Result<()>) -> ExitCode {
    let Options { output, quiet, detail, live, command } = options;
    let request =
        Request { command, output, detail, live, tells_of_delays: !quiet, ..Request::default() };
    let recorded = match request.record() {
        Ok(recorded) => recorded,
        Err(error) => {
            say(format_args!("{error:#}"));
            return ExitCode::from(match error.downcast_ref::<child::CannotStart>() {
                Some(failure) if failure.is_missing() => NOT_FOUND,
                Some(_) => CANNOT_RUN,
                None => RECORDER_FAILED,
            });
        }
    };
    if let Some(signal) = recorded.interruption {
        return indexing::report_interruption(&signal, recorded.trace.as_deref());
    }
    if let Some(trace) = recorded.trace.filter(|_| !quiet)
        && let Err(error) = summarise(&trace, recorded.is_light)
    {
        say(format_args!("recorded {}, but cannot summarise it: {error:#}", trace.display()));
    }
    ExitCode::from(match recorded.exit {
        Exit::Status(status) => status as u8,
        Exit::Signal(signal) => 128 + signal as u8,
    })
}
