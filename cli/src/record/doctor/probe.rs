//! The checks that run a driver's code. Each gets a process, since a driver may crash or hang.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

use anyhow::{Result, anyhow};
use clscope_samples::probe;

pub const COMMAND: &str = "doctor-probe";
const TIMEOUT_SECONDS: u32 = 60;

#[derive(clap::Subcommand)]
pub enum Probe {
    Load { library: PathBuf },
    List,
    Run { device: usize },
}

pub fn run(probe: &Probe) -> Result<ExitCode> {
    // SAFETY: it takes a number.
    unsafe { libc::alarm(TIMEOUT_SECONDS) };
    match probe {
        Probe::Load { library } => {
            // SAFETY: a loader would open this library in the same way. It stays open.
            let opened = unsafe { libloading::Library::new(library) };
            let cause = |error| anyhow!("{}", anyhow::Error::new(error).root_cause());
            std::mem::forget(opened.map_err(cause)?);
        }
        Probe::List => println!("\n{}", serde_json::to_string(&probe::device_names()?)?),
        Probe::Run { device } => probe::run(*device)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Errors are the cause, in words.
pub fn load_driver(library: &Path) -> Result<(), String> {
    output_of(command_line(["load".into(), "--".into(), library.into()])).map(drop)
}

pub fn device_names() -> Result<Vec<String>, String> {
    // A driver may have printed something first.
    let printed = output_of(command_line(["list".into()]))?;
    let mut lists = printed.lines().filter_map(|line| serde_json::from_str(line).ok());
    lists.next_back().ok_or_else(|| "the list of devices is garbled".to_owned())
}

pub fn run_untraced(device: usize) -> Result<(), String> {
    output_of(command_to_run_on(device)).map(drop)
}

pub fn command_to_run_on(device: usize) -> io::Result<Vec<OsString>> {
    command_line(["run".into(), device.to_string().into()])
}

fn command_line(arguments: impl IntoIterator<Item = OsString>) -> io::Result<Vec<OsString>> {
    Ok([env::current_exe()?.into(), COMMAND.into()].into_iter().chain(arguments).collect())
}

fn output_of(command_line: io::Result<Vec<OsString>>) -> Result<String, String> {
    let output = command_line.and_then(|words| Command::new(&words[0]).args(&words[1..]).output());
    let output = output.map_err(|error| error.to_string())?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match output.status.signal() {
        Some(libc::SIGALRM) => Err(format!("it hangs for over {TIMEOUT_SECONDS} s")),
        Some(signal) => Err(format!("it crashes with signal {signal}")),
        None if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        None => Err(complaint.rsplit("clscope: ").next().unwrap_or_default().trim().to_owned()),
    }
}
