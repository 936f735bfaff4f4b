//! The files in a journal's folder: segments, and small files that leave a message.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const STOPPED: &str = "stopped";
const LIBRARY_AHEAD: &str = "library-ahead";
const DRIVER_LOADED: &str = "driver-loaded-";

/// Sorts by process, oldest first, then by thread, then in the order of writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SegmentName {
    /// With `pid`, tells process images apart.
    pub started_wall_ns: u64,
    pub pid: u32,
    pub thread: u32,
    pub sequence: u32,
}

impl SegmentName {
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(".segment")?.split('-');
        Some(Self {
            started_wall_ns: parts.next()?.parse().ok()?,
            pid: parts.next()?.parse().ok()?,
            thread: parts.next()?.parse().ok()?,
            sequence: parts.next()?.parse().ok()?,
        })
    }

    pub fn next(self) -> Self {
        Self { sequence: self.sequence + 1, ..self }
    }
}

impl fmt::Display for SegmentName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { started_wall_ns, pid, thread, sequence } = self;
        write!(out, "{started_wall_ns}-{pid}-{thread}-{sequence}.segment")
    }
}

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn segment_path(&self, name: SegmentName) -> PathBuf {
        self.0.join(name.to_string())
    }

    /// The segments, sorted.
    pub fn segments(&self) -> io::Result<Vec<SegmentName>> {
        self.list(SegmentName::parse)
    }

    /// Tells every process to stop recording. False if another had done so, and warned the user.
    pub fn stop(&self) -> bool {
        let created = File::create_new(self.0.join(STOPPED));
        !created.is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists)
    }

    pub fn is_stopped(&self) -> bool {
        self.0.join(STOPPED).exists()
    }

    /// Notes that a process loaded a driver by a way that has not passed a hook so far.
    pub fn note_driver_loaded(&self, pid: u32) {
        let _ = File::create(self.0.join(format!("{DRIVER_LOADED}{pid}")));
    }

    pub fn pids_that_loaded_a_driver(&self) -> io::Result<Vec<u32>> {
        self.list(|name| name.strip_prefix(DRIVER_LOADED)?.parse().ok())
    }

    /// Notes the path of a library that gets a process's OpenCL calls before the interposer does.
    pub fn note_library_ahead(&self, path: &[u8]) {
        // Unlike a write, a link cannot run into a limit on the size of files.
        let _ = symlink(OsStr::from_bytes(path), self.0.join(LIBRARY_AHEAD));
    }

    pub fn library_ahead(&self) -> Option<PathBuf> {
        fs::read_link(self.0.join(LIBRARY_AHEAD)).ok()
    }

    fn list<T: Ord>(&self, parse: impl Fn(&str) -> Option<T>) -> io::Result<Vec<T>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            found.extend(entry?.file_name().to_str().and_then(&parse));
        }
        found.sort();
        Ok(found)
    }
}
