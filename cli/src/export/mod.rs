//! `clscope export`.

mod chart;
mod chrome;
mod csv;
mod html;
mod paje;
mod perfetto;
mod perfetto_schema;
mod tracks;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum, ValueHint};
use clscope_analysis::{Run, Span, Trace, units};

use crate::input::Input;
use crate::progress::Progress;
use crate::summary::summarise;

/// How many calls are held at a time.
const WINDOW_CALLS: u64 = 500_000;

/// Write a trace in another tool's format
#[derive(Args)]
#[command(after_help = "Examples:
  clscope export -o report.html solver.clscope
  clscope export -o chart.png --from 1.5s --until 2s solver.clscope
  clscope export -o solver.pftrace solver.clscope
  clscope export --to csv -o - solver.clscope | head")]
pub struct Options {
    /// The format; without this it is taken from the output's extension
    #[arg(long, value_name = "FORMAT")]
    to: Option<Format>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    look: chart::Look,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// One row a command (.csv)
    Csv,
    /// JSON for chrome://tracing (.json)
    Chrome,
    /// Protobuf for Perfetto (.pftrace)
    Perfetto,
    /// For ViTE (.paje, .trace)
    Paje,
    /// The chart (.svg)
    Svg,
    /// The chart (.png)
    Png,
    /// A report in one file, with findings, chart and tables (.html)
    Html,
}

impl Format {
    fn of_file(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let unknown = |_| {
            anyhow::anyhow!("cannot tell the format from the output's name; choose one with --to")
        };
        match &*extension.to_lowercase() {
            "json" => Ok(Self::Chrome),
            "pftrace" | "perfetto-trace" => Ok(Self::Perfetto),
            "trace" => Ok(Self::Paje),
            "htm" => Ok(Self::Html),
            name => Self::from_str(name, false).map_err(unknown),
        }
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let format = options.to.map_or_else(|| Format::of_file(&options.output), Ok)?;
    let (trace, span) = options.input.open()?;
    let output = options.output.canonicalize().ok();
    if trace.paths().any(|path| path.canonicalize().ok() == output) {
        bail!("the output would replace the trace; choose another name with -o");
    }
    let windows = trace.windows(span, WINDOW_CALLS);
    let mut source = Source { trace: &trace, span, windows, losses: trace.losses.clone() };
    replace_file(&options.output, |out| write(format, &mut source, &options.look, out))?;
    for loss in source.losses {
        let _ = writeln!(io::stderr(), "clscope: the trace is incomplete. {loss}");
    }
    Ok(ExitCode::SUCCESS)
}

fn write(
    format: Format,
    source: &mut Source,
    look: &chart::Look,
    out: &mut dyn Write,
) -> Result<()> {
    let chart = || chart::draw(source, look);
    match format {
        Format::Csv => csv::write(source, out)?,
        Format::Chrome => tracks::stream(source, chrome::Chrome::new(out)?)?,
        Format::Perfetto => tracks::stream(source, perfetto::Perfetto::new(out))?,
        Format::Paje => tracks::stream(source, paje::Paje::new(out)?)?,
        Format::Svg => out.write_all(chart()?.to_svg().as_bytes())?,
        Format::Png => out.write_all(&chart()?.to_png(chart::PIXELS_PER_POINT)?)?,
        Format::Html => html::write(&summarise(source.trace, source.span)?, &chart()?, out)?,
    }
    Ok(())
}

/// The part of a trace that is exported.
struct Source<'a> {
    trace: &'a Trace,
    span: Span,
    /// They tile `span`.
    windows: Vec<Span>,
    losses: Vec<String>,
}

impl Source<'_> {
    /// Loads one window after another, so that any length of trace fits in memory.
    fn each_run(
        &mut self,
        doing: &'static str,
        mut write: impl FnMut(Run) -> Result<()>,
    ) -> Result<()> {
        let (windows, progress) = (&self.windows, Progress::new(doing));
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
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
        buffered(file.as_file_mut())?;
        file.persist(&target)?;
        Ok(())
    };
    written().with_context(|| format!("cannot write {}", units::printable(&path.to_string_lossy())))
}
