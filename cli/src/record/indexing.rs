//! Derives what lets a trace open quickly. That can take long, and the user need not wait for it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clscope_format::ChunkKind;

use super::say;
use super::signals::{Signal, Signals};
use crate::progress::Progress;

/// Each holds decoded chunks, and `record` is to stay small on a machine with many cores too.
const THREADS: usize = 2;
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

pub type Attachments = Vec<(ChunkKind, Vec<u8>)>;

enum News {
    Reached(f32),
    Done(Attachments),
}

/// The attachments for the trace at `path`. There are none if they cannot be derived, or a signal asks
/// us to end first.
pub fn attachments(path: &Path, signals: &Signals, is_quiet: bool) -> Attachments {
    let progress = Progress::after_recording("indexing the trace", is_quiet);
    let Ok(pool) = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build() else {
        return Vec::new();
    };
    let (sender, news) = mpsc::channel();
    let path = PathBuf::from(path);
    // After a signal, this thread runs on until the process ends. It only reads.
    let spawned = std::thread::Builder::new().spawn(move || {
        let tell = |share| _ = sender.send(News::Reached(share));
        let derived = pool.install(|| clscope_analysis::attachments(&path, tell));
        let _ = sender.send(News::Done(derived.unwrap_or_default()));
    });
    while spawned.is_ok() && signals.request_to_end().is_none() {
        match news.recv_timeout(SIGNAL_PERIOD) {
            Ok(News::Reached(share)) => progress.reached(share.into()),
            Ok(News::Done(attachments)) => return attachments,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    Vec::new()
}

/// Says where the trace is, and returns the status of a command that the signal has ended.
pub fn report_interruption(signal: &Signal, trace: Option<&Path>) -> ExitCode {
    if let Some(trace) = trace {
        say(format_args!("interrupted; the trace is kept as {}", trace.display()));
    }
    ExitCode::from(128 + signal.number as u8)
}
