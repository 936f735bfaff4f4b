//! What the name of an output leads to, and whether that may be written.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use crate::draft::Draft;
use crate::kind::{Kind, START_BYTES};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
const BUFFER_BYTES: usize = 1 << 16;

pub enum Destination {
    Stream(Stream),
    File(Place),
}

/// A pipe, a terminal, or a descriptor such as `/dev/stdout`. Writing there replaces nothing.
pub enum Stream {
    StandardOutput,
    Path(PathBuf),
}

/// The name of a regular file, which need not exist.
pub struct Place {
    /// It is no link.
    pub path: PathBuf,
    /// The file that had the name when it was checked.
    pub old: Option<File>,
    pub(crate) kind: Kind,
}

pub fn is_same_file(path: &Path, other: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| other.canonicalize().is_ok_and(|other| path == other))
}

impl Destination {
    /// Fails where writing `kind` to `path` would cost the user a file. It changes nothing.
    pub fn check(path: &Path, kind: Kind) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            if let Some(stream) = Stream::of_descriptor(&path) {
                return Ok(Self::Stream(stream));
            }
            let Ok(target) = fs::read_link(&path) else { break };
            path.pop();
            path.push(target);
        }
        if path.metadata().is_ok_and(|old| is_stream(old.file_type())) {
            return Ok(Self::Stream(Stream::Path(path)));
        }
        Place::check(path, kind).map(Self::File)
    }

    /// If `write` fails, or the process ends in it, no file has changed and none is left over.
    pub fn write<E: From<io::Error>>(
        self,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), E> {
        let buffered = |out: &mut dyn Write| -> Result<(), E> {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        match self {
            Self::Stream(stream) => buffered(&mut stream.open()?),
            Self::File(place) => {
                let draft = Draft::create(place)?;
                buffered(&mut draft.file())?;
                Ok(draft.persist()?)
            }
        }
    }
}

impl Stream {
    /// A descriptor may lead to a regular file, whose name and content are its opener's affair.
    fn of_descriptor(path: &Path) -> Option<Self> {
        let folder = path.parent()?;
        if !is_same_file(folder, "/dev/fd".as_ref()) || path.is_dir() {
            return None;
        }
        Some(if path.ends_with("1") { Self::StandardOutput } else { Self::Path(path.into()) })
    }

    /// Waits until a named pipe has a reader.
    pub fn open(&self) -> io::Result<Box<dyn Write>> {
        Ok(match self {
            Self::StandardOutput => Box::new(io::stdout().lock()),
            Self::Path(path) => Box::new(File::options().append(true).open(path)?),
        })
    }
}

#[cfg(unix)]
fn is_stream(file_type: fs::FileType) -> bool {
    use std::os::unix::fs::FileTypeExt;
    file_type.is_fifo() || file_type.is_char_device()
}

#[cfg(not(unix))]
fn is_stream(file_type: fs::FileType) -> bool {
    !file_type.is_file() && !file_type.is_dir()
}

impl Place {
    pub(crate) fn check(path: PathBuf, kind: Kind) -> io::Result<Self> {
        let refusal = |what: &str| Err(io::Error::other(format!("it exists, and is {what}")));
        match path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self { path, old: None, kind });
            }
            Err(error) => return Err(error),
            Ok(old) if old.is_dir() => return refusal("a folder"),
            Ok(old) if !old.is_file() => return refusal("a disk or a socket"),
            Ok(_) => {}
        }
        let mut start = Vec::new();
        File::open(&path)?.take(START_BYTES).read_to_end(&mut start)?;
        match Kind::of(&start, &path) {
            _ if start.is_empty() => {}
            Some(found) if found == kind => {}
            Some(found) => return refusal(&format!("{}, not {}", found.noun(), kind.noun())),
            None => return refusal(&format!("not {}", kind.noun())),
        }
        // Fails for a file that the user has protected.
        let old = File::options().append(true).open(&path)?;
        Ok(Self { path, old: Some(old), kind })
    }

    /// Gives `new` the permissions and the owners of the old file, as far as the user and the file
    /// system allow.
    pub fn pass_on_permissions(&self, new: &File) {
        let Some(Ok(old)) = self.old.as_ref().map(File::metadata) else { return };
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            let _ = fchown(new, None, Some(old.gid()));
            let _ = fchown(new, Some(old.uid()), None);
        }
        let _ = new.set_permissions(old.permissions());
    }
}
