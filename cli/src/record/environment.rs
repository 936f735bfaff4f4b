//! The environment variables that switch recording on, and `clscope env`, which prints them.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use clscope_analysis::units;
use clscope_format::journal::{
    BUDGET_VARIABLE, CONTENTS_VARIABLE, DELAY_VARIABLE, DURATION_VARIABLE, FOLDER_VARIABLE,
    HOST_VARIABLE, KEEP_ARGUMENTS_VARIABLE, KEY_VARIABLE, SAMPLE_VARIABLE, STACKS_VARIABLE,
    with_runtime_last,
};
use clscope_format::privacy::Key;

use super::{journal, library};

/// How much is recorded.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Detail {
    /// Record the function, file and line of each enqueue, wait, build and new object
    #[arg(long)]
    stacks: bool,
    /// Record fingerprints of transferred bytes, which prove that a transfer was needless
    #[arg(long)]
    contents: bool,
    /// Record whether threads run or sleep between OpenCL calls, and in which functions they run
    #[arg(long)]
    host: bool,
    /// Time only about one in N repeats of a short kernel launch; all are still recorded
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Slow the program down by no more than this, by timing its loop in bursts; all is still counted
    #[arg(long, value_name = "PERCENT", value_parser = parse_budget, conflicts_with = "sample")]
    #[arg(allow_negative_numbers = true)]
    budget: Option<f64>,
    /// Record only from this time after the first OpenCL call, as in 30s
    #[arg(long, value_name = "TIME", value_parser = units::parse_time, allow_hyphen_values = true)]
    delay: Option<i64>,
    /// Record only for this long; the program runs on
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    duration: Option<i64>,
    /// Keep the command line, -D values and wide kernel arguments, which may hold secrets
    #[arg(long)]
    pub keep_arguments: bool,
}

/// What `explain` and `demo` may slow a program down by.
const BUDGET_PERCENT: f64 = 5.0;

impl Detail {
    /// With all evidence, and within a budget unless the user has chosen how to save time.
    pub fn for_explaining(self) -> Self {
        let budget = self.budget.or(self.sample.is_none().then_some(BUDGET_PERCENT));
        Self { stacks: true, contents: true, host: true, budget, ..self }
    }

    /// Enough fingerprints to prove a transfer needless, and too few to slow the program down.
    pub fn with_some_fingerprints() -> Self {
        Self { contents: true, budget: Some(BUDGET_PERCENT), ..Self::default() }
    }

    /// Whether only a part of the run is recorded.
    pub fn is_partial(&self) -> bool {
        self.delay.is_some_and(|ns| ns > 0) || self.duration.is_some()
    }
}

fn parse_budget(text: &str) -> Result<f64, &'static str> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches("percent").trim_end_matches('%').trim_end();
    let percent = number.parse().ok().filter(|percent| (0.01..=10_000.0).contains(percent));
    percent.ok_or("a budget is a percentage from 0.01 to 10000, as in 5 or 2.5%")
}

fn parse_duration(text: &str) -> Result<i64, String> {
    match units::parse_time(text)? {
        0 => Err("that would record nothing; give a longer time, as in 2s".into()),
        ns => Ok(ns),
    }
}

/// Print the variables that record a program without `clscope record`
///
/// For services and job schedulers. Programs that have these variables write to the journal, which
/// `clscope pack` turns into a trace.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clscope env /var/tmp/journal > solver.env
  (set -a; . ./solver.env; ./solver)
  clscope pack /var/tmp/journal -o solver.clscope")]
pub struct Options {
    #[command(flatten)]
    detail: Detail,
    /// The folder to write to; it is made if it is missing
    journal: PathBuf,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let journal =
        fs::create_dir_all(&options.journal).and_then(|()| options.journal.canonicalize());
    let journal = journal.with_context(|| format!("cannot make {}", options.journal.display()))?;
    let library = unpack_library(&journal)?;
    let mut out = io::stdout().lock();
    for (name, value) in variables(&library, &journal, options.detail) {
        out.write_all(&[name.as_bytes(), b"=", &quoted(value.as_bytes()), b"\n"].concat())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// No process of ours stays to hold the library in memory. Where the journal cannot hold it, it
/// gets a temporary folder of its own.
fn unpack_library(journal: &Path) -> Result<PathBuf> {
    library::unpack_into(journal).or_else(|cause| {
        let elsewhere = || {
            let mut folder = journal::private_folder(&env::temp_dir(), "clscope-library-")?;
            let library = library::unpack_into(folder.path())?;
            folder.disable_cleanup(true);
            io::Result::Ok(library)
        };
        elsewhere().or_else(|other| {
            bail!(
                "cannot put the recorder in {} ({cause}) or in TMPDIR ({other}); choose another \
                 journal",
                journal.display()
            )
        })
    })
}

/// As a shell and systemd's `EnvironmentFile` both read it.
fn quoted(value: &[u8]) -> Vec<u8> {
    if value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:=,+".contains(byte)) {
        return value.to_vec();
    }
    let escaped = value
        .iter()
        .flat_map(|&byte| b"\"\\$`".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}

pub fn variables(library: &Path, journal: &Path, detail: Detail) -> Vec<(&'static str, OsString)> {
    /// Names the one library that hears a program's NVTX ranges. Another tool's stays.
    const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";
    let library = library.as_os_str();
    let nvtx_tool =
        env::var_os(NVTX_VARIABLE).filter(|own| !own.is_empty() && !library::is_interposer(own));
    vec![
        (FOLDER_VARIABLE, journal.into()),
        (SAMPLE_VARIABLE, detail.sample.unwrap_or(1).to_string().into()),
        (STACKS_VARIABLE, u8::from(detail.stacks).to_string().into()),
        (CONTENTS_VARIABLE, u8::from(detail.contents).to_string().into()),
        (HOST_VARIABLE, u8::from(detail.host).to_string().into()),
        (NVTX_VARIABLE, nvtx_tool.unwrap_or_else(|| library.into())),
        (BUDGET_VARIABLE, detail.budget.unwrap_or(0.0).to_string().into()),
        (DELAY_VARIABLE, detail.delay.unwrap_or(0).to_string().into()),
        (DURATION_VARIABLE, detail.duration.unwrap_or(0).to_string().into()),
        (KEY_VARIABLE, Key::random().to_string().into()),
        (KEEP_ARGUMENTS_VARIABLE, u8::from(detail.keep_arguments).to_string().into()),
        // The user's own entries stay first: some loaders pass only the first layer to children.
        preload(library),
        after_own_entries("OPENCL_LAYERS", library),
        // AddressSanitizer would refuse to run behind a preloaded library.
        after_own_entries("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()),
    ]
}

fn preload(library: &OsStr) -> (&'static str, OsString) {
    let (name, list) = after_own_entries("LD_PRELOAD", library);
    (name, with_runtime_last(list.as_bytes()).map_or(list, OsString::from_vec))
}

fn after_own_entries(name: &'static str, entry: &OsStr) -> (&'static str, OsString) {
    let own = env::var_os(name).unwrap_or_default();
    let entries = own.as_bytes().split(|&byte| byte == b':').map(OsStr::from_bytes);
    // Under another clscope, its interposer would record every call a second time.
    let is_kept =
        |other: &&OsStr| !other.is_empty() && *other != entry && !library::is_interposer(other);
    (name, entries.filter(is_kept).chain([entry]).collect::<Vec<_>>().join(":".as_ref()))
}
