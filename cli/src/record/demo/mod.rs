//! `clscope demo`.

mod bundled;
mod list;
pub mod sample;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Args, ValueHint};
use clscope_analysis::units;
use clscope_format::Exit;
use clscope_samples::{DEFAULT_SAMPLE, SAMPLES, Sample};

use super::environment::Detail;
use super::session::Request;
use crate::{summary, view};

/// Record a built-in sample that is slow for a known reason, and show what clscope makes of it
#[derive(Args)]
#[command(after_help = "Examples:
  clscope demo
  clscope demo --list
  clscope demo stream --no-view -o before.clscope
  clscope demo stream --fixed --no-view -o after.clscope")]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
    /// List the samples
    #[arg(long)]
    list: bool,
    /// Print the summary, and open no window
    #[arg(long)]
    no_view: bool,
    /// Where the trace goes [default: NAME.clscope]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
struct Choice {
    /// A sample's name or number, as in --list
    #[arg(value_name = "NAME", default_value = DEFAULT_SAMPLE)]
    #[arg(value_parser = sample_parser(), hide_possible_values = true)]
    sample: &'static Sample,
    /// Run the sample's twin, in which the cause is mended
    #[arg(long)]
    fixed: bool,
}

fn sample_parser() -> impl TypedValueParser<Value = &'static Sample> {
    let value =
        |sample: &Sample| PossibleValue::new(sample.name).alias(&*sample.number.to_string().leak());
    let parser = clap::builder::PossibleValuesParser::new(SAMPLES.iter().map(value));
    crate::spelling::AnySpelling(parser)
        .try_map(|name| Sample::find(&name).ok_or("there is no such sample"))
}

impl Choice {
    fn trace_name(self) -> OsString {
        format!("{}{}", self.sample.name, if self.fixed { "-fixed" } else { "" }).into()
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if options.list {
        list::print()?;
        return Ok(ExitCode::SUCCESS);
    }
    let request = request(options)?;
    let Choice { sample, fixed } = options.choice;
    let twin =
        if fixed { format!("\nFixed:        this twin {}", sample.fix) } else { String::new() };
    writeln!(io::stdout(), "Sample:       {}. {}{twin}", sample.name, sample.problem)?;
    let trace = if warm_up(&request)? {
        record(&request)?
    } else {
        bundled::unpack(options.choice, request.create_output()?)?
    };
    if let Some(trace) = trace {
        present(&trace, options)?;
        if !options.no_view && view::is_available() {
            return view::open(trace);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn request(options: &Options) -> Result<Request> {
    let clscope = std::env::current_exe().context("cannot find clscope's own file")?;
    let mut command =
        vec![clscope.into(), sample::COMMAND.into(), options.choice.sample.name.into()];
    command.extend(options.choice.fixed.then(|| "--fixed".into()));
    // One core cannot be split into sub-devices.
    let is_single_core = std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1);
    let two_devices = (is_single_core && std::env::var_os("POCL_DEVICES").is_none())
        .then(|| ("POCL_DEVICES".into(), "pthread pthread".into()));
    let needs_fingerprints = options.choice.sample.rules.contains(&"round-trip");
    let mut detail = needs_fingerprints.then(Detail::with_some_fingerprints).unwrap_or_default();
    // They name the sample.
    detail.keep_arguments = true;
    Ok(Request {
        command,
        detail,
        environment: two_devices.into_iter().collect(),
        output: options.output.clone(),
        name: Some(options.choice.trace_name()),
        ..Request::default()
    })
}

/// Runs the sample briefly and untraced, so that the trace is not mostly of the driver compiling
/// kernels. Returns whether there is a device. Any other failure is left for the real run to report.
fn warm_up(request: &Request) -> Result<bool> {
    let mut command = Command::new(&request.command[0]);
    command.args(&request.command[1..]).arg("--warm-up").envs(request.environment.iter().cloned());
    let status = command.output().context("cannot start the sample")?.status;
    Ok(status.code() != Some(sample::NO_DEVICE.into()))
}

fn record(request: &Request) -> Result<Option<PathBuf>> {
    let recorded = request.record()?;
    if recorded.exit != Exit::Status(0) {
        bail!("the sample did not finish; `clscope doctor` tries each device");
    }
    Ok(recorded.trace)
}

fn present(trace: &Path, options: &Options) -> Result<()> {
    writeln!(io::stdout(), "Trace:        {}\n", units::printable(&trace.to_string_lossy()))?;
    summary::print(trace)?;
    let mut out = io::stdout().lock();
    writeln!(out)?;
    if !options.no_view && !view::is_available() {
        writeln!(
            out,
            "No window can be opened here. `clscope export -o report.html TRACE` draws the chart."
        )?;
    }
    let Choice { sample, fixed } = options.choice;
    if fixed {
        writeln!(out, "Next: `clscope diff BEFORE AFTER` compares the two traces.")?;
    } else {
        writeln!(out, "Next: `clscope demo {} --fixed` records the mended program.", sample.name)?;
    }
    Ok(())
}
