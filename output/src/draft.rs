//! A file that has no name until it is whole, so that nothing is left if its writer is killed.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use tempfile::{Builder, TempPath};

use crate::destination::Place;

const NAME_PREFIX: &str = "clscope-draft-";

pub struct Draft {
    file: File,
    place: Place,
}

impl Draft {
    pub fn create(place: Place) -> io::Result<Self> {
        let folder = folder_of(&place);
        let file = create_linkable(folder).or_else(|_| tempfile::tempfile_in(folder))?;
        Ok(Self { file, place })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives it its name.
    pub fn persist(self) -> io::Result<()> {
        let Self { mut file, place } = self;
        // Another file may have got the name meanwhile.
        let place = Place::check(place.path, place.kind)?;
        place.pass_on_permissions(&file);
        if place.old.is_some() {
            // A network file system reports a full disk only now.
            file.sync_data()?;
        }
        let linked =
            Builder::new().prefix(NAME_PREFIX).make_in(folder_of(&place), |path| link(&file, path));
        let named = match linked {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => named_copy(&mut file, &place)?,
        };
        Ok(named.persist(&place.path)?)
    }
}

fn folder_of(place: &Place) -> &Path {
    place.path.parent().unwrap_or(&place.path)
}

/// For a file system that cannot name a file which has no name, such as NFS.
fn named_copy(file: &mut File, place: &Place) -> io::Result<TempPath> {
    // Unlike the usual temporary file, it gets the permissions of any new one.
    let mut copy = Builder::new()
        .prefix(NAME_PREFIX)
        .make_in(folder_of(place), |path| File::create_new(path))?;
    place.pass_on_permissions(copy.as_file());
    file.rewind()?;
    io::copy(file, copy.as_file_mut())?;
    copy.as_file().sync_data()?;
    Ok(copy.into_temp_path())
}

#[cfg(target_os = "linux")]
fn create_linkable(folder: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, open};
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(open(folder, flags, Mode::from_raw_mode(0o666))?.into())
}

#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};
    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(linkat(CWD, descriptor, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

#[cfg(not(target_os = "linux"))]
fn create_linkable(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::{self, Permissions};
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::Kind;

    #[test]
    fn a_draft_that_cannot_be_linked_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.csv");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        // A file that had a name and lost it cannot get another.
        let file = Builder::new().tempfile_in(&folder).unwrap().into_file();
        let draft = Draft { file, place: Place::check(path.clone(), Kind::Csv).unwrap() };
        draft.file().write_all(b"new").unwrap();
        draft.persist().unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }
}
