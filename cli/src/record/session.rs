//! One recording, from before the program starts until the trace is in place.
//!
//! Whatever can fail is tried before the program starts. From then on the program comes first: a
//! failure of ours stops the recording with one message, and the program runs on to its own status.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clscope_format::Exit;
use clscope_format::journal::Folder;
use clscope_output::is_same_file;

use super::child::Child;
use super::deaths::Deaths;
use super::environment::{self, Detail};
use super::indexing::Attachments;
use super::journal::TemporaryJournal;
use super::long_calls::LongCalls;
use super::output::{Completeness, Output};
use super::packer::Packer;
use super::signals::{Signal, Signals};
use super::{indexing, live, pattern, say, unrecorded};
use crate::progress::Progress;

const POLL_PERIOD: Duration = Duration::from_millis(40);
const CHECKPOINT_PERIOD: Duration = Duration::from_secs(1);
const LIVE_CHECKPOINT_PERIOD: Duration = Duration::from_millis(200);
/// How long to wait for what the program left behind, if that is not known to use OpenCL or was
/// asked to end.
const WAIT_FOR_ORPHANS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Request {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Variables for the program, beyond those that it inherits.
    pub environment: Vec<(OsString, OsString)>,
    /// `None` names the trace after the program.
    pub output: Option<PathBuf>,
    /// Stands for the program in that name.
    pub name: Option<OsString>,
    pub detail: Detail,
    pub live: bool,
    /// Whether to say so when the program stays inside one call, or our own work takes long.
    pub tells_of_delays: bool,
}

pub struct Recorded {
    pub exit: Exit,
    /// `None` where there is no trace to read. The user has been told why.
    pub trace: Option<PathBuf>,
    /// Whether opening it takes little memory.
    pub is_light: bool,
    /// It came after the program's end, and cut our own work on the trace short.
    pub interruption: Option<Signal>,
}

impl Request {
    pub fn create_output(&self) -> Result<Output> {
        match (&self.output, self.name.as_ref().or(self.command.first())) {
            (Some(path), _) => {
                let output = Output::at(&pattern::expand(path)?)?;
                if let Some(old) = output.replaced().filter(|old| self.names_for_program(old)) {
                    bail!("the program uses {} too; choose another file with -o", old.display());
                }
                Ok(output)
            }
            (None, name) => Output::named_after(name.context("no program is named")?),
        }
    }

    /// Whether the file is among the program's arguments or standard streams.
    fn names_for_program(&self, file: &Path) -> bool {
        let streams = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].map(Path::new);
        self.command.iter().map(Path::new).chain(streams).any(|path| is_same_file(path, file))
    }

    pub fn record(&self) -> Result<Recorded> {
        let (program, arguments) = self.command.split_first().context("no program is named")?;
        let signals = Signals::hold();
        let output = self.create_output()?;
        let mut journal = TemporaryJournal::create(&output.growing)?;
        let folder = journal.folder.clone();
        let packer = Packer::new(folder.clone(), &output);
        let packer =
            packer.with_context(|| format!("cannot write {}", output.growing.display()))?;
        let is_live = self.live && live::start_viewer(&output.growing, &signals);

        let mut command = Command::new(program);
        command.args(arguments).envs(self.environment.iter().cloned());
        command.envs(environment::variables(&journal.library, folder.path(), self.detail));
        signals.restore_in(&mut command);
        // The recording is whole without it.
        let deaths = Deaths::watch(&folder).unwrap_or_default();
        let mut child = Child::start(&mut command)?;

        let period = if is_live { LIVE_CHECKPOINT_PERIOD } else { CHECKPOINT_PERIOD };
        let mut packer = GuardedPacker { packer: Some(packer), folder, trace: &output.growing };
        let long_calls = self.tells_of_delays.then(LongCalls::default);
        let exit = packer.follow(&mut child, &signals, period, long_calls);
        // Those so far were meant for the program.
        signals.forget();

        let is_quiet = !self.tells_of_delays;
        packer.attempt(|packer| {
            let _progress = Progress::after_recording("packing the trace", is_quiet);
            packer.poll(true)
        });
        for (pid, signal) in deaths.signals().into_iter().filter(|&(pid, _)| pid != child.pid()) {
            packer.attempt(|packer| packer.note_death(pid, signal));
        }
        let is_light = packer.packer.as_ref().is_none_or(Packer::is_light);
        let index = |path: &Path| indexing::attachments(path, &signals, is_quiet);
        let completeness = packer.finish(program.as_ref(), exit, self.detail, index);
        if child.reap() {
            journal.leave_library();
        }
        drop(journal);
        let interruption = signals.request_to_end();
        if output.is_stream() {
            // Nobody may ever read it, and Ctrl-C must then end the wait.
            drop(signals);
        }
        let trace = completeness.map(|completeness| output.keep(completeness)).transpose()?;
        Ok(Recorded { exit, trace: trace.flatten(), is_light, interruption })
    }
}

/// A packer whose failure stops the recording, and not the program.
struct GuardedPacker<'a> {
    packer: Option<Packer>,
    folder: Folder,
    trace: &'a Path,
}

impl GuardedPacker<'_> {
    fn attempt(&mut self, step: impl FnOnce(&mut Packer) -> io::Result<()>) {
        if let Some(Err(error)) = self.packer.as_mut().map(step) {
            self.give_up(&error);
        }
    }

    fn give_up(&mut self, error: &io::Error) {
        self.packer = None;
        if self.folder.stop() {
            let trace = self.trace.display();
            say(format_args!("cannot write {trace}: {error}; the trace will be incomplete"));
        }
    }

    /// Ends the trace. `None` where nothing was recorded; the user has then been told why.
    fn finish(
        mut self,
        program: &Path,
        exit: Exit,
        detail: Detail,
        index: impl FnOnce(&Path) -> Attachments,
    ) -> Option<Completeness> {
        if let Some(packer) = self.packer.as_ref().filter(|packer| !packer.has_records()) {
            match packer.escaped_pids().first() {
                Some(&pid) => say(unrecorded::escaped(pid)),
                None => say(unrecorded::nothing_recorded(program, exit, &self.folder)),
            }
            return None;
        }
        if detail.is_partial() && self.packer.as_ref().is_some_and(|packer| !packer.has_calls()) {
            say(
                "the program made no OpenCL call in the part of its run that --delay and --duration \
                 name, so there is no trace; they count from its first OpenCL call",
            );
            return None;
        }
        let Some(packer) = self.packer.take() else { return Some(Completeness::Cut) };
        let has_stopped_early = packer.has_stopped_early();
        let finished = packer.finish(Some(exit), index).inspect_err(|error| self.give_up(error));
        Some(if has_stopped_early || finished.is_err() {
            Completeness::Cut
        } else {
            Completeness::Complete
        })
    }

    /// Packs until the program has ended, and with it the processes that were recording.
    fn follow(
        &mut self,
        child: &mut Child,
        signals: &Signals,
        period: Duration,
        mut long_calls: Option<LongCalls>,
    ) -> Exit {
        let started = Instant::now();
        let (mut checkpointed, mut ended) = (started, None);
        let (mut is_asked_to_end, mut has_explained) = (false, false);
        loop {
            let has_children = child.reap();
            self.attempt(|packer| packer.poll(false));
            if let Some((long_calls, packer)) = long_calls.as_mut().zip(self.packer.as_ref()) {
                long_calls.check(packer.open_calls());
            }
            // Sooner at first, so that little is lost if we are killed early.
            if checkpointed.elapsed() >= period.min(started.elapsed() / 4) {
                self.attempt(Packer::checkpoint);
                checkpointed = Instant::now();
            }
            if let Some(exit) = child.exit {
                let running = self.packer.as_ref().map(Packer::running_pids).unwrap_or_default();
                let is_overdue =
                    ended.get_or_insert_with(Instant::now).elapsed() > WAIT_FOR_ORPHANS;
                if !has_children || (is_overdue && (running.is_empty() || is_asked_to_end)) {
                    return exit;
                }
                if is_overdue && !std::mem::replace(&mut has_explained, true) {
                    let pids = running.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
                    say(format_args!(
                        "waiting for process {pids}, which uses OpenCL; Ctrl-C stops"
                    ));
                }
            }
            if let Some(signal) = signals.wait(POLL_PERIOD) {
                is_asked_to_end |= signal.asks_to_end();
                child.forward(&signal);
            }
        }
    }
}
