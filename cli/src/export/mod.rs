//! `clscope export`.

mod authorship;
mod chart;
mod chrome;
mod csv;
mod html;
mod output;
mod paje;
mod parquet;
mod perfetto;
mod perfetto_schema;
mod source;
mod tracks;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, ValueHint};
use clscope_output::{Kind, is_same_file};

use self::chrome::Chrome;
use self::output::replace;
use self::paje::Paje;
use self::perfetto::Perfetto;
use self::source::Source;
use crate::input::Input;
use crate::message::say;
use crate::summary::summarise;

/// Write a trace in another tool's format
#[derive(Args)]
#[command(after_help = "Examples:
  clscope export -o report.html solver.clscope
  clscope export -o chart.png --from 1.5s --until 2s solver.clscope
  clscope export -o solver.pftrace solver.clscope
  clscope export -o part.clscope --from 2s --until 2.1s solver.clscope
  clscope export --to parquet -o tables rank-*.clscope
  clscope export --to csv -o - solver.clscope | head")]
pub struct Options {
    /// The format; without this it is taken from the output's extension
    #[arg(long, value_name = "FORMAT", value_parser = crate::spelling::any_of::<Format>())]
    to: Option<Format>,
    /// The file to write, or - for standard output; for Parquet, a folder
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// For Parquet: add to a folder that holds the tables of another run
    #[arg(long)]
    add: bool,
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
    /// The range as a small trace of its own (.clscope)
    Clscope,
    /// A folder of tables for DuckDB, Polars or Spark (.parquet)
    Parquet,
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
    let (mut trace, span) = options.input.open()?;
    trace.seek_damage(span)?;
    let output = &options.output;
    ensure!(
        !trace.paths().any(|path| is_same_file(path, output)),
        "the output would replace the trace; choose another name with -o"
    );
    ensure!(
        !(matches!(format, Format::Perfetto | Format::Png | Format::Clscope)
            && output::is_terminal(output)),
        "this format is not text; redirect the output, or name a file with -o"
    );
    if matches!(format, Format::Parquet) && !options.add {
        parquet::refuse_other_runs(&trace, output)?;
    }
    let mut source = Source::new(&trace, span);
    write(format, &mut source, &options.look, output)?;
    for loss in &source.losses {
        say(format_args!("the trace is incomplete. {loss}"));
    }
    Ok(ExitCode::SUCCESS)
}

fn write(format: Format, source: &mut Source, look: &chart::Look, path: &Path) -> Result<()> {
    let chart = || chart::draw(source, look);
    match format {
        Format::Parquet => parquet::write(source, path),
        Format::Clscope => {
            replace(path, Kind::Trace, |out| Ok(source.trace.write_span(source.span, out)?))
        }
        Format::Csv => replace(path, Kind::Csv, |out| csv::write(source, out)),
        Format::Chrome => {
            replace(path, Kind::Chrome, |out| tracks::stream(source, Chrome::new(out)?))
        }
        Format::Perfetto => {
            replace(path, Kind::Perfetto, |out| tracks::stream(source, Perfetto::new(out)))
        }
        Format::Paje => replace(path, Kind::Paje, |out| tracks::stream(source, Paje::new(out)?)),
        Format::Svg => {
            replace(path, Kind::Svg, |out| Ok(out.write_all(chart()?.to_svg().as_bytes())?))
        }
        Format::Png => replace(path, Kind::Png, |out| {
            Ok(out.write_all(&chart()?.to_png(chart::PIXELS_PER_POINT)?)?)
        }),
        Format::Html => replace(path, Kind::Html, |out| {
            let report = summarise(source.trace, source.span)?;
            html::write(&report, &html::Figures::of(source, look)?, out)?;
            Ok(())
        }),
    }
}
