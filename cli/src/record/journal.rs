//! The temporary folder of one recording, which holds its journal and the interposer.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};
use clscope_format::journal::{Folder, Sources};
use tempfile::TempDir;

use super::library;

pub const NAME_PREFIX: &str = "clscope-journal-";

/// It is deleted when dropped.
pub struct TemporaryJournal {
    pub folder: Folder,
    pub library: PathBuf,
    temporary: TempDir,
    /// Keeps `library` alive, where that is in memory.
    memory: Option<File>,
}

impl TemporaryJournal {
    pub fn create(trace: &Path) -> Result<Self> {
        let temporary = places(trace).find_map(|place| private_folder(&place, NAME_PREFIX).ok());
        let temporary = temporary
            .context("cannot make a temporary folder; set TMPDIR to one that is writable")?;
        let (library, memory) = library::unpack_into(temporary.path())
            .map(|path| (path, None))
            .or_else(|_| library::unpack_into_memory().map(|(path, file)| (path, Some(file))))
            .context("cannot unpack the recorder")?;
        Ok(Self { folder: Folder::new(temporary.path()), library, temporary, memory })
    }

    /// For processes that outlive the recording. Whatever they start still loads the library,
    /// and the dynamic linker would complain on their standard error if it were gone.
    pub fn leave_library(&mut self) {
        self.folder.stop();
        for name in self.folder.segments().unwrap_or_default() {
            let _ = fs::remove_file(self.folder.segment_path(name));
        }
        Sources::of(&self.folder).delete_sources();
        self.temporary.disable_cleanup(self.memory.is_none());
    }
}

/// Where the journal of `trace` may be, best first: a local disk is faster than a shared one.
pub fn places(trace: &Path) -> impl Iterator<Item = PathBuf> {
    [env::temp_dir(), "/tmp".into()].into_iter().chain(trace.parent().map(Path::to_owned))
}

/// A process that has a file of the journal in its memory. Each process of a recording has: the
/// interposer from its start, and segments from its first OpenCL call.
pub fn user_of(journal: &Path) -> Option<u32> {
    let name = format!("/{}/", journal.file_name()?.display());
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    entries("/proc".as_ref()).find_map(|process| {
        let pid: u32 = process.file_name().to_str()?.parse().ok()?;
        // A first thread that has ended shows no memory.
        let mut maps = entries(&process.path().join("task"))
            .filter_map(|thread| fs::read(thread.path().join("maps")).ok());
        let maps = maps.find(|maps| !maps.is_empty())?;
        (String::from_utf8_lossy(&maps).contains(&name) && pid != std::process::id()).then_some(pid)
    })
}

pub fn private_folder(place: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).permissions(Permissions::from_mode(0o700));
    builder.tempdir_in(std::path::absolute(place)?)
}
