//! The trace's file: its name, and how it takes the place of an older one.
//!
//! A recording never costs the user a file. A new name that ends in `.clscope` is written in place,
//! so that it opens even if clscope is killed. Any other name may be one that the program writes, so
//! the trace grows beside it, as it does beside an older trace. At the end it replaces that trace,
//! unless it is incomplete itself or something else has written to the name.
//!
//! A trace is locked while it grows. That is how other recordings and `pack` know of its writer.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, io, process};

use anyhow::{Context, Result, anyhow, ensure};
use clscope_output::{Destination, Kind, Place, Stream};
use tempfile::TempPath;

use super::say;

/// Leaves room for a suffix within the longest name of a file.
const MAX_STEM_BYTES: usize = 200;
const PUBLIC: u32 = 0o666;
const PRIVATE: u32 = 0o600;

/// A trace that is being written. It is deleted again unless it is kept.
pub struct Output {
    pub file: File,
    /// Where it grows. It opens at any moment, should clscope be killed.
    pub growing: PathBuf,
    /// Where it goes at the end, as the user named it.
    target: PathBuf,
    final_step: FinalStep,
    is_kept: bool,
}

/// How the finished trace gets to its target.
enum FinalStep {
    Nothing,
    /// To this name, which was free at the start.
    Move(PathBuf),
    Replace(OlderTrace),
    Copy(Stream),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completeness {
    Complete,
    /// The recording stopped early, as on a full disk.
    Cut,
}

/// Writes to a trace only as long as nothing else has, so that it spoils no other writer's data.
pub struct Appender(File);

/// The file that had the target's name at the start.
struct OlderTrace {
    place: Place,
    at_start: Metadata,
    was_growing: bool,
}

impl Output {
    /// Takes the first of `NAME.clscope`, `NAME-2.clscope`, ... that is free.
    pub fn named_after(program: &OsStr) -> Result<Self> {
        let stem = Path::new(program).file_name().unwrap_or("trace".as_ref());
        let path = PathBuf::from([shortened(stem), ".clscope".as_ref()].join(OsStr::new("")));
        let created = with_free_name(&path, |path| Self::create(path, PUBLIC));
        created.map_err(|error| explained(&error, &path))
    }

    pub fn at(path: &Path) -> Result<Self> {
        let mut output = Self::create_at(path).map_err(|error| explained(&error, path))?;
        output.target = path.into();
        Ok(output)
    }

    fn create_at(path: &Path) -> io::Result<Self> {
        let suffix = format!("partial-{}.clscope", process::id());
        let place = match Destination::check(path, Kind::Trace)? {
            Destination::File(place) => place,
            Destination::Stream(stream) => {
                let growing = env::temp_dir().join(suffix);
                let mut output = with_free_name(&growing, |path| Self::create(path, PRIVATE))?;
                output.final_step = FinalStep::Copy(stream);
                return Ok(output);
            }
        };
        let stem = shortened(place.path.file_stem().unwrap_or_default());
        let growing = place.path.with_file_name([stem, suffix.as_ref()].join(OsStr::new(".")));
        let Some(old) = &place.old else {
            if place.path.as_os_str().as_bytes().ends_with(b"/") {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            if place.path.extension() != Some("clscope".as_ref()) {
                let mut output = with_free_name(&growing, |path| Self::create(path, PUBLIC))?;
                output.final_step = FinalStep::Move(place.path);
                return Ok(output);
            }
            return match Self::create(&place.path, PUBLIC) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Self::create_at(path),
                created => created,
            };
        };
        // In this order: a writer locks its file before it writes, so one of the two shows it.
        let at_start = old.metadata()?;
        let was_growing = is_growing(old);
        let mut output = with_free_name(&growing, |path| Self::create(path, PRIVATE))?;
        place.pass_on_permissions(&output.file);
        output.final_step = FinalStep::Replace(OlderTrace { place, at_start, was_growing });
        Ok(output)
    }

    fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let growing = std::path::absolute(path)?;
        let file = File::options().read(true).write(true).create_new(true).mode(mode).open(path)?;
        // Some file systems have no locks. There a trace counts as growing if it changes.
        let _ = file.lock();
        let (target, final_step) = (path.into(), FinalStep::Nothing);
        Ok(Self { file, growing, target, final_step, is_kept: false })
    }

    pub fn appender(&self) -> io::Result<Appender> {
        self.file.try_clone().map(Appender)
    }

    /// Whether [`Self::keep`] can wait for a reader.
    pub fn is_stream(&self) -> bool {
        matches!(self.final_step, FinalStep::Copy(_))
    }

    /// The older trace that this one is to replace.
    pub fn replaced(&self) -> Option<&Path> {
        match &self.final_step {
            FinalStep::Replace(older) => Some(&older.place.path),
            FinalStep::Nothing | FinalStep::Move(_) | FinalStep::Copy(_) => None,
        }
    }

    /// Puts the trace in its place. Returns its path, unless it cannot be read back from there.
    pub fn keep(mut self, completeness: Completeness) -> Result<Option<PathBuf>> {
        self.is_kept = true;
        let (target, growing) = (self.target.display(), self.growing.display());
        let not_moved = || format!("the trace is in {growing}, and cannot be moved to {target}");
        if let FinalStep::Copy(stream) = &self.final_step {
            let copied = stream.open().and_then(|mut out| self.copy_to(&mut out));
            copied.and_then(|()| fs::remove_file(&self.growing)).with_context(not_moved)?;
            return Ok(None);
        }
        ensure!(
            !has_other_writer(&self.file)?,
            "the trace is lost, since something else wrote to {growing}; choose another file with -o"
        );
        if !self.has_its_name() {
            let path = self.restore().with_context(|| format!("{growing} was deleted"))?;
            say(format_args!(
                "{growing} was deleted, moved or replaced, so the trace is {}",
                path.display()
            ));
            return Ok(Some(path));
        }
        match &self.final_step {
            FinalStep::Replace(older) => self.replace(older, completeness).with_context(not_moved),
            FinalStep::Move(name) => self.move_to_free_name(name).with_context(not_moved),
            FinalStep::Nothing | FinalStep::Copy(_) => Ok(self.target.clone()),
        }
        .map(Some)
    }

    fn replace(&self, older: &OlderTrace, completeness: Completeness) -> io::Result<PathBuf> {
        let target = self.target.display();
        // A network file system reports a full disk only when it is asked to write.
        let is_cut = completeness == Completeness::Cut || self.file.sync_data().is_err();
        if is_cut && older.at_start.len() > 0 {
            let growing = self.growing.display();
            say(format_args!(
                "{target} stays as it was, since the new trace is incomplete; that is {growing}"
            ));
            return Ok(self.growing.clone());
        }
        if older.lock_if_unchanged() {
            older.place.pass_on_permissions(&self.file);
            fs::rename(&self.growing, &older.place.path)?;
            return Ok(self.target.clone());
        }
        self.move_to_free_name(&self.target)
    }

    /// `wanted` is the target, or where its link leads.
    fn move_to_free_name(&self, wanted: &Path) -> io::Result<PathBuf> {
        let path = with_free_name(wanted, |path| {
            let mut growing = TempPath::try_from_path(&self.growing)?;
            growing.disable_cleanup(true);
            growing.persist_noclobber(path)?;
            Ok(path.to_owned())
        })?;
        if path == wanted {
            return Ok(self.target.clone());
        }
        let (target, kept) = (self.target.display(), path.display());
        say(format_args!("something else wrote {target} meanwhile, so this trace is {kept}"));
        Ok(path)
    }

    fn has_its_name(&self) -> bool {
        let is_ours = |named: Metadata| {
            self.file.metadata().is_ok_and(|ours| identity(&ours) == identity(&named))
        };
        self.growing.metadata().is_ok_and(is_ours)
    }

    /// Gives the content a name again, after the file has lost its own. Its folder may be gone too.
    fn restore(&self) -> io::Result<PathBuf> {
        let name = Path::new(self.target.file_name().unwrap_or_default());
        self.copy_to_free_name(&self.target)
            .or_else(|_| self.copy_to_free_name(name))
            .or_else(|_| self.copy_to_free_name(&env::temp_dir().join(name)))
    }

    fn copy_to_free_name(&self, wanted: &Path) -> io::Result<PathBuf> {
        with_free_name(wanted, |path| {
            let mut copy = File::create_new(path)?;
            copy.set_permissions(self.file.metadata()?.permissions())?;
            self.copy_to(&mut copy).inspect_err(|_| _ = fs::remove_file(path))?;
            Ok(path.to_owned())
        })
    }

    fn copy_to(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut file = &self.file;
        file.rewind()?;
        io::copy(&mut file, out)?;
        out.flush()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_kept && self.has_its_name() && !has_other_writer(&self.file).unwrap_or(false) {
            let _ = fs::remove_file(&self.growing);
        }
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if has_other_writer(&self.0)? {
            return Err(io::Error::other("something else has written to it"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl OlderTrace {
    /// Whether it still has its name and content. Of several recordings that end at once, the lock
    /// lets one find that.
    fn lock_if_unchanged(&self) -> bool {
        let state = |file: &Metadata| (identity(file), file.len(), file.modified().ok());
        let is_unchanged =
            || self.place.path.metadata().is_ok_and(|now| state(&now) == state(&self.at_start));
        if self.was_growing || !is_unchanged() {
            return false;
        }
        let is_taken = |old: &File| matches!(old.try_lock(), Err(TryLockError::WouldBlock));
        !self.place.old.as_ref().is_some_and(is_taken) && is_unchanged()
    }
}

/// We only add to a trace, so it ends where we last wrote.
fn has_other_writer(mut trace: &File) -> io::Result<bool> {
    Ok(trace.metadata()?.len() != trace.stream_position()?)
}

/// Whether a recording is writing to this trace.
pub fn is_growing(trace: &File) -> bool {
    let locked = trace.try_lock_shared();
    let _ = trace.unlock();
    matches!(locked, Err(TryLockError::WouldBlock))
}

/// What a file keeps when it is renamed.
pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn shortened(stem: &OsStr) -> &OsStr {
    OsStr::from_bytes(&stem.as_bytes()[..stem.len().min(MAX_STEM_BYTES)])
}

/// Tries `NAME.EXTENSION`, `NAME-2.EXTENSION`, ... until `take` finds that one does not exist.
fn with_free_name<T>(first: &Path, take: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let mut path = first.to_owned();
    let mut number = 1;
    loop {
        match take(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            taken => return taken,
        }
        let mut name = OsString::from(first.file_stem().unwrap_or_default());
        name.push(format!("-{number}"));
        path.set_file_name(name);
        path.add_extension(first.extension().unwrap_or_default());
    }
}

fn explained(error: &io::Error, path: &Path) -> anyhow::Error {
    anyhow!("cannot write {}: {error}; choose another file with -o", path.display())
}
