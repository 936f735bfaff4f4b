//! A folder and a choice of driver, in which programs run traced or untraced.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use assert_cmd::assert::Assert;
use clscope_analysis::synthetic::Script;
use clscope_analysis::{Report, Trace};
use clscope_format::{Evidence, EvidenceRecord, Reader};
use serde_json::Value;
use tempfile::TempDir;

use super::process_group::{DEADLINE, ProcessGroup};
use super::{Contents, programs, stdout};

pub const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";
const NOT_INHERITED: [&[&str]; 3] = [
    &["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"],
    &["OCL_ICD_FILENAMES", "OPENCL_LAYERS"],
    &["CLICOLOR_FORCE", "NO_COLOR"],
];

/// Tests start every program through one of these, so that it has a deadline and default signals.
pub struct Lab {
    processes: ProcessGroup,
    folder: TempDir,
    environment: Vec<(String, OsString)>,
}

impl Lab {
    pub const TRACE: &str = "t.clscope";

    pub fn on(vendors: impl AsRef<OsStr>) -> Self {
        let (processes, folder) = (ProcessGroup::new(), TempDir::new().unwrap());
        let lab = Self { processes, folder, environment: Vec::new() };
        let temporary = lab.path("tmp");
        fs::create_dir(&temporary).unwrap();
        lab.with("OCL_ICD_VENDORS", vendors).with("TMPDIR", temporary)
    }

    /// Two devices with the same name.
    pub fn pocl() -> Self {
        Self::on(POCL).with("POCL_DEVICES", "pthread pthread").with("POCL_MAX_PTHREAD_COUNT", "2")
    }

    /// Mesa's driver, on the processor.
    pub fn rusticl() -> Self {
        Self::on("/etc/OpenCL/vendors/rusticl.icd").with("RUSTICL_ENABLE", "llvmpipe")
    }

    pub fn without_driver() -> Self {
        Self::on("/nonexistent")
    }

    /// With the script's trace as [`Self::TRACE`].
    pub fn holding(script: Script) -> Self {
        let lab = Self::without_driver();
        fs::write(lab.path(Self::TRACE), script.finish()).unwrap();
        lab
    }

    /// With a copy of this file as [`Self::TRACE`].
    pub fn holding_file(trace: &Path) -> Self {
        let lab = Self::without_driver();
        fs::copy(trace, lab.path(Self::TRACE)).unwrap();
        lab
    }

    pub fn simulating(devices: &str) -> Self {
        Self::simulated().with("CLSCOPE_SIM_DEVICES", devices)
    }

    pub fn simulated() -> Self {
        Self::on(Self::simulated_driver())
    }

    pub fn simulated_driver() -> PathBuf {
        std::env::current_exe().unwrap().with_file_name("libclscope_sim_driver.so")
    }

    /// PoCL, and one more driver.
    pub fn pocl_and(library: impl AsRef<OsStr>) -> Self {
        let lab = Self::pocl();
        let vendors = lab.path("vendors");
        fs::create_dir(&vendors).unwrap();
        fs::copy(POCL, vendors.join("pocl.icd")).unwrap();
        fs::write(vendors.join("other.icd"), library.as_ref().as_encoded_bytes()).unwrap();
        lab.with("OCL_ICD_VENDORS", vendors)
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The names of the files in the folder.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap().map(Result::unwrap);
        let files = entries.filter(|entry| entry.path().is_file());
        let mut names: Vec<_> = files.map(|file| file.file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn process(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.processes.command(program);
        for name in NOT_INHERITED.into_iter().flatten() {
            command.env_remove(name);
        }
        command.current_dir(&self.folder).envs(self.environment.iter().cloned());
        command
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> assert_cmd::Command {
        self.process(program).into()
    }

    pub fn clscope(&self, arguments: &[&str]) -> assert_cmd::Command {
        let mut clscope = self.command(env!("CARGO_BIN_EXE_clscope"));
        clscope.args(arguments);
        clscope
    }

    #[track_caller]
    pub fn printed(&self, arguments: &[&str]) -> String {
        stdout(&mut self.clscope(arguments))
    }

    /// Records a sample to [`Self::TRACE`], and returns what was printed.
    pub fn demo(&self, arguments: &[&str]) -> String {
        stdout(self.clscope(&["demo", "-o", Self::TRACE]).args(arguments))
    }

    /// `clscope record` to [`Self::TRACE`], still to be given a program.
    pub fn recorder(&self) -> assert_cmd::Command {
        self.clscope(&["record", "--quiet", "-o", Self::TRACE])
    }

    /// The same as in a container, which refuses `perf_event_open`.
    pub fn recorder_without_perf_events(&self) -> assert_cmd::Command {
        let (recorder, mut refusing) =
            (self.recorder(), self.command(programs::linked("refusing")));
        refusing.arg(recorder.get_program()).args(recorder.get_args());
        refusing
    }

    /// Runs a scenario of one of the C programs under the recorder.
    pub fn run(&self, program: &str, scenario: &str) -> Assert {
        self.recorder().arg(programs::linked(program)).arg(scenario).assert()
    }

    /// Records a scenario of `work.c`.
    pub fn record(&self, scenario: &str) -> Contents {
        self.run("work", scenario).success();
        self.contents()
    }

    /// Runs the ordinary scenario of `work.c` with the variables of `clscope env`.
    pub fn record_into_journal(&self, journal: &str) {
        let script = r#"set -a; eval "$("$0" env "$1")"; "$2" ordinary"#;
        let mut shell = self.command("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_clscope"), journal]);
        shell.arg(programs::linked("work")).assert().success();
    }

    pub fn contents(&self) -> Contents {
        Contents::read(&self.path(Self::TRACE))
    }

    /// The evidence of one kind, from all processes.
    pub fn evidence<E: Evidence>(&self) -> Vec<EvidenceRecord<E>> {
        let reader = Reader::open(&self.path(Self::TRACE)).unwrap();
        let processes = BTreeSet::from_iter(reader.chunks().iter().map(|chunk| chunk.process));
        processes
            .into_iter()
            .flat_map(|process| reader.evidence(process, ..))
            .map(Result::unwrap)
            .collect()
    }

    pub fn summary(&self) -> Value {
        self.summary_of(&[Self::TRACE])
    }

    pub fn summary_of(&self, arguments: &[impl AsRef<OsStr>]) -> Value {
        serde_json::from_str(&stdout(self.clscope(&["summary", "--json"]).args(arguments))).unwrap()
    }

    /// The commands, as the CSV export has them.
    pub fn rows(&self) -> Vec<Row> {
        self.clscope(&["export", "--to", "csv", "-o", "t.csv", Self::TRACE]).assert().success();
        let mut reader = csv::Reader::from_path(self.path("t.csv")).unwrap();
        reader.deserialize().map(|row| Row(row.unwrap())).collect()
    }
}

/// Each trace that a test leaves must keep the laws of the ledger, whatever else was asked of it.
impl Drop for Lab {
    fn drop(&mut self) {
        /// Of a longer trace only the start is checked, since a debug build takes seconds over so many.
        const MAX_CALLS: u64 = 300_000;
        if std::thread::panicking() {
            return;
        }
        for name in self.files().iter().filter(|name| name.ends_with(".clscope")) {
            // Some tests leave a broken file on purpose.
            let Ok(trace) = Trace::open(&[self.path(name)]) else { continue };
            let span = trace.windows(trace.span(), MAX_CALLS)[0];
            if let Ok(report) = Report::of(&trace, span, &mut |_| ()) {
                assert_eq!(report.broken_laws(), [""; 0], "{name}");
            }
        }
    }
}

#[derive(Debug)]
pub struct Row(HashMap<String, String>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    pub fn number(&self, column: &str) -> i64 {
        self.text(column).parse().unwrap_or_else(|_| panic!("no {column} in {self:?}"))
    }
}

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The interpreter that has the packages of `scripts/requirements.txt`.
pub fn python() -> &'static Path {
    static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| checkout().join(".venv/bin/python"));
    assert!(PYTHON.exists(), "run scripts/test.sh once, which installs Python's packages");
    &PYTHON
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
