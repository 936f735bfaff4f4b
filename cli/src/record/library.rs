//! Puts the embedded interposer where the dynamic linker can load it.

use std::ffi::{CString, OsStr};
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, process};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libclscope.so"));
const NAME_PREFIX: &str = "libclscope-";

pub struct Library {
    pub path: PathBuf,
    /// Keeps `path` alive, where it names a file in this process's memory.
    _memory: Option<File>,
}

pub fn is_interposer(path: &OsStr) -> bool {
    let name = Path::new(path).file_name().unwrap_or_default();
    name.as_bytes().starts_with(NAME_PREFIX.as_bytes())
}

/// The result is good for as long as it is kept.
pub fn unpack() -> Result<Library> {
    if let Some(path) = unpack_privately() {
        return Ok(Library { path, _memory: None });
    }
    let file = in_memory().context(
        "cannot unpack the recorder; set XDG_CACHE_HOME to a folder that is writable, is not \
         mounted noexec, and has no space or colon in its path",
    )?;
    let path = format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd()).into();
    Ok(Library { path, _memory: Some(file) })
}

/// For programs that start later, perhaps as another user or on another host: whoever can reach the
/// journal can reach a file in it.
pub fn unpack_for(journal: &Path) -> Result<PathBuf> {
    let in_journal = is_loadable_from(journal).then(|| place_in(journal).ok()).flatten();
    in_journal.or_else(unpack_privately).context(
        "cannot unpack the recorder; choose a journal that is writable, is not mounted noexec, and \
         has no space or colon in its path",
    )
}

fn unpack_privately() -> Option<PathBuf> {
    // SAFETY: it takes no arguments.
    let user = unsafe { libc::geteuid() };
    let from = |name| env::var_os(name).map(PathBuf::from);
    let cache = from("XDG_CACHE_HOME").or_else(|| Some(from("HOME")?.join(".cache")));
    let own = [cache, from("XDG_RUNTIME_DIR")].into_iter().flatten().map(|f| f.join("clscope"));
    let shared = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
    let shared = shared.map(|folder| folder.join(format!("clscope-{user}")));
    own.chain(shared).find_map(|folder| {
        let is_usable = has_listable_path(&folder)
            && make_private(&folder, user).is_ok_and(|is_private| is_private)
            && is_loadable_from(&folder);
        is_usable.then(|| place_in(&folder).ok()).flatten()
    })
}

/// Whether the folder now exists, and no other user can put code in it.
fn make_private(folder: &Path, user: u32) -> io::Result<bool> {
    let is_trusted = |above: fs::Metadata| {
        const STICKY: u32 = 0o1000;
        [0, user].contains(&above.uid())
            && (above.mode() & 0o002 == 0 || above.mode() & STICKY != 0)
    };
    // Under sudo, HOME may belong to another user: make nothing there.
    if !folder.ancestors().skip(1).filter_map(|above| above.metadata().ok()).all(is_trusted) {
        return Ok(false);
    }
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let own = folder.symlink_metadata()?;
    Ok(own.is_dir() && own.uid() == user && own.mode() & 0o077 == 0)
}

/// `LD_PRELOAD` splits at spaces and colons and expands `$`, with no way to quote them.
fn has_listable_path(folder: &Path) -> bool {
    folder.is_absolute()
        && !folder.as_os_str().as_bytes().iter().any(|byte| b" :$\n".contains(byte))
}

fn is_loadable_from(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: all zeros are a `statvfs`, the path is a C string, and the place is a local.
    let allows_code = unsafe {
        let mut mount: libc::statvfs = std::mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut mount) == 0 && mount.f_flag & libc::ST_NOEXEC == 0
    };
    allows_code && has_listable_path(folder)
}

/// The file appears whole or not at all, so any number of recordings can start at once.
fn place_in(folder: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(BYTES);
    let path = folder.join(format!("{NAME_PREFIX}{:016x}.so", hasher.finish()));
    if !fs::read(&path).is_ok_and(|present| present == BYTES) {
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(BYTES)?;
        file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn in_memory() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"libclscope".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(BYTES)?;
    Ok(file)
}
