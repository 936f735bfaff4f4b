//! The sources of programs, on their way from a traced process to the packer.
//!
//! Each source, with its build options, is a file that is named by a number. The packer puts what it
//! has learned from one in its place, so the source goes, and the journal can still be packed again.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::writer::reserve;
use super::{Folder, Uncancellable};

const SOURCE: &str = "source";
const LEARNED: &str = "learned";

pub struct Sources(PathBuf);

pub struct SourceText {
    pub options: Vec<u8>,
    pub text: Vec<u8>,
}

impl Sources {
    pub fn of(folder: &Folder) -> Self {
        Self(folder.path().join("sources"))
    }

    fn path(&self, number: u64, extension: &str) -> PathBuf {
        self.0.join(format!("{number}.{extension}"))
    }

    pub fn contains(&self, number: u64) -> bool {
        // In this order, since the packer makes the second before it deletes the first.
        [SOURCE, LEARNED].iter().any(|extension| self.path(number, extension).exists())
    }

    /// `options` hold no zero byte.
    pub fn add(&self, number: u64, options: &[u8], text: &[u8]) -> io::Result<()> {
        self.write(number, SOURCE, &[options, &[0], text])
    }

    pub fn source(&self, number: u64) -> Option<SourceText> {
        let mut options = fs::read(self.path(number, SOURCE)).ok()?;
        let text = options.split_off(options.iter().position(|&byte| byte == 0)? + 1);
        options.pop();
        Some(SourceText { options, text })
    }

    pub fn learned(&self, number: u64) -> Option<Vec<u8>> {
        fs::read(self.path(number, LEARNED)).ok()
    }

    /// The source goes even where `learned` cannot be written.
    pub fn replace(&self, number: u64, learned: &[u8]) {
        let _ = self.write(number, LEARNED, &[learned]);
        let _ = fs::remove_file(self.path(number, SOURCE));
    }

    /// The numbers of the sources that have not been replaced.
    pub fn unread(&self) -> Vec<u64> {
        let number = |path: PathBuf| {
            path.file_name()?.to_str()?.strip_suffix(SOURCE)?.strip_suffix('.')?.parse().ok()
        };
        self.files().filter_map(number).collect()
    }

    /// Deletes all but what was learned. A process that was killed may have left half a source.
    pub fn delete_sources(&self) {
        for path in self.files().filter(|path| path.extension().is_none_or(|last| last != LEARNED))
        {
            let _ = fs::remove_file(path);
        }
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// The file appears whole, since other threads and processes may build the same source.
    fn write(&self, number: u64, extension: &str, parts: &[&[u8]]) -> io::Result<()> {
        let _opens_a_file = Uncancellable::begin();
        // It fails where the folder exists. Any other cause fails the next step too.
        let _ = DirBuilder::new().mode(0o700).create(&self.0);
        // SAFETY: it takes no arguments.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) };
        let draft = self.path(number, &format!("draft-{thread}"));
        let written = write_new(&draft, parts)
            .and_then(|()| fs::rename(&draft, self.path(number, extension)));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))
    }
}

fn write_new(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    reserve(&file, parts.iter().map(|part| part.len()).sum())?;
    parts.iter().try_for_each(|part| file.write_all(part))
}
