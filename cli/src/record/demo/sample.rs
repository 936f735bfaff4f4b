//! `clscope run-sample`: the program that `demo` records.

use std::io::{self, Write};
use std::process::ExitCode;

use clscope_samples::{Error, Settings};

use super::Choice;

pub const COMMAND: &str = "run-sample";
/// The exit status where there is no OpenCL device.
pub const NO_DEVICE: u8 = 3;

/// Run a sample without recording it
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Only fill the driver's cache of compiled kernels
    #[arg(long)]
    warm_up: bool,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let Options { choice: Choice { sample, fixed }, warm_up } = *options;
    match (sample.run)(Settings { fixed, warm_up }) {
        Ok(report) => write!(io::stdout(), "{report}")?,
        Err(Error::NoDevice) => return Ok(ExitCode::from(NO_DEVICE)),
        Err(error) => return Err(anyhow::Error::new(error).context(sample.name)),
    }
    Ok(ExitCode::SUCCESS)
}
