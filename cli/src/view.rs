//! `clscope view`.

use std::path::PathBuf;
use std::process::ExitCode;

use clscope_analysis::OpenError;
use clscope_format::Reader;

const EXAMPLES: &str = "\
Examples:
  clscope view solver.clscope
  clscope view rank-*.clscope                         several traces as one timeline
  clscope view --compare before.clscope after.clscope
  clscope view                                        the start screen

Press ? in the window for its keys.";

const WITHOUT_A_WINDOW: &str =
    "`clscope summary` and `clscope export -o report.html` work without one";

/// Open traces in the timeline viewer
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Traces to open as one timeline
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,

    /// Stack two traces on one time scale
    #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"], conflicts_with = "traces", action = clap::ArgAction::Set)]
    compare: Vec<PathBuf>,

    /// Follow a trace that is still being written, as `record --live` does
    #[arg(long, value_name = "TRACE", conflicts_with_all = ["traces", "compare"])]
    follow: Option<PathBuf>,
}

/// Whether this build has the viewer, and there is a display for it.
pub fn is_available() -> bool {
    #[cfg(feature = "gui")]
    return clscope_viewer::has_display();
    #[cfg(not(feature = "gui"))]
    false
}

/// Shows one trace until the window is closed.
pub fn open(trace: PathBuf) -> anyhow::Result<ExitCode> {
    run(Options { traces: vec![trace], compare: Vec::new(), follow: None })
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    // A wrong file is refused on the terminal, with a status that scripts can test.
    for path in options.traces.iter().chain(&options.compare) {
        Reader::open(path).map_err(|cause| OpenError { path: path.clone(), cause })?;
    }
    show(options)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(feature = "gui")]
fn show(Options { traces, compare, follow }: Options) -> anyhow::Result<()> {
    use clscope_viewer::Source;

    let timelines = compare.into_iter().map(|path| vec![path]).chain([traces]);
    let files = timelines.filter(|paths| !paths.is_empty()).map(Source::Files);
    clscope_viewer::run(files.chain(follow.map(Source::Live)).collect())
        .map_err(|error| anyhow::anyhow!("cannot open a window: {error}; {WITHOUT_A_WINDOW}"))
}

#[cfg(not(feature = "gui"))]
fn show(_: Options) -> anyhow::Result<()> {
    anyhow::bail!(
        "this clscope was built without its window (install it without --no-default-features to \
         get that); {WITHOUT_A_WINDOW}"
    )
}
