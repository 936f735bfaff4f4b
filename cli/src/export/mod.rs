//! `clscope export`.

mod csv;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum, ValueHint};
use clscope_analysis::{Run, Span, Trace, units};

use crate::input::Input;
use crate::progress::Progress;

/// How many calls are held at a time.
const WINDOW_CALLS: u64 = 500_000;

/// Write a trace in another tool's format
#[derive(Args)]
#[command(after_help = "Examples:
  clscope export -o commands.csv solver.clscope")]
pub struct Options {
    /// The format; without this it is taken from the output's extension
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One row a command
    Csv,
}

impl Format {
    fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let unknown = |_| {
            anyhow::anyhow!("cannot tell the format from the output's name; choose one with --to")
        };
        Self::from_str(&extension, true).map_err(unknown)
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let format = options.to.map_or_else(|| Format::of_file(&options.output), Ok)?;
    let (trace, span) = options.input.open()?;
    let output = options.output.canonicalize().ok();
    if trace.paths().any(|path| path.canonicalize().ok() == output) {
        bail!("the output would replace the trace; choose another name with -o");
    }
    let mut source = Source { trace: &trace, span, losses: Vec::new() };
    replace_file(&options.output, |out| match format {
        Format::Csv => csv::write(&mut source, out),
    })?;
    for loss in source.losses {
        let _ = writeln!(io::stderr(), "clscope: the trace is incomplete. {loss}");
    }
    Ok(ExitCode::SUCCESS)
}

/// The part of a trace that is exported.
struct Source<'a> {
    trace: &'a Trace,
    span: Span,
    losses: Vec<String>,
}

impl Source<'_> {
    /// Loads one window after another, so that any length of trace fits in memory.
    fn each_run(&mut self, mut write: impl FnMut(Run) -> Result<()>) -> Result<()> {
        let (windows, progress) =
            (self.trace.windows(self.span, WINDOW_CALLS), Progress::new("Exporting"));
        for (done, &window) in windows.iter().enumerate() {
            progress.reached(done as f64 / windows.len() as f64);
            let run = self.trace.load(window)?;
            self.losses.extend_from_slice(&run.losses);
            self.losses.sort();
            self.losses.dedup();
            write(run)?;
        }
        Ok(())
    }
}

/// An old file at `path` stays until the new one is whole.
fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        write(&mut out)?;
        Ok(out.flush()?)
    };
    if path == Path::new("-") {
        return buffered(&mut io::stdout().lock());
    }
    let written = || {
        if path.exists() && !path.is_file() {
            return buffered(&mut File::create(path)?);
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = target.parent().unwrap_or(Path::new("."));
        let permissions = std::fs::Permissions::from_mode(0o666);
        let file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
        buffered(file.as_file_mut())?;
        file.persist(&target)?;
        Ok(())
    };
    written().with_context(|| format!("cannot write {}", units::printable(&path.to_string_lossy())))
}
