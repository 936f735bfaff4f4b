//! Tells whether two builds of one source had the same headers.
//!
//! We do not guess which file a compiler picks for a name, nor which lines it skips: the hash covers
//! every file that an `#include` line could mean. Builds with equal hashes had equal headers.
//! They are read during the build's call, since a program may change its folder or delete them after.

use std::ffi::OsStr;
use std::fs;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashSet, FxHasher};

/// Past these, the headers count as unknown.
const MAX_FILES: usize = 256;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The names in a source's `#include` lines; `None` for one that a macro gives.
pub type Includes = Vec<Option<PathBuf>>;

pub fn includes(source: &[u8]) -> Includes {
    let operands = source.split(|&byte| byte == b'\n').filter_map(|line| {
        line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start().strip_prefix(b"include")
    });
    let name = |operand: &[u8]| {
        let [b'"' | b'<', name @ ..] = operand.trim_ascii_start() else { return None };
        let name = name.split(|byte| b"\">".contains(byte)).next()?;
        Some(OsStr::from_bytes(name).into())
    };
    operands.map(name).collect()
}

/// The working folder, and those that `-I` names.
fn folders(options: &[u8]) -> Vec<PathBuf> {
    let mut is_quoted = false;
    let words = options.split(|&byte| {
        is_quoted ^= byte == b'"';
        byte.is_ascii_whitespace() && !is_quoted
    });
    let (mut words, mut folders) = (words.filter(|word| !word.is_empty()), vec![PathBuf::new()]);
    while let Some(word) = words.next() {
        let folder = word.strip_prefix(b"-I");
        let folder =
            folder.and_then(|rest| if rest.is_empty() { words.next() } else { Some(rest) });
        let unquoted = |text: &[u8]| Vec::from_iter(text.iter().copied().filter(|&b| b != b'"'));
        folders.extend(folder.map(|folder| OsStr::from_bytes(&unquoted(folder)).into()));
    }
    folders
}

/// Of the files that `includes` lead to. `None` where they cannot all be known.
pub fn hash_headers(includes: Includes, options: &[u8]) -> Option<u64> {
    let (folders, mut seen, mut hasher) =
        (folders(options), FxHashSet::default(), FxHasher::default());
    let mut open = Vec::from_iter(includes.into_iter().map(|name| (PathBuf::new(), name)));
    while let Some((own_folder, name)) = open.pop() {
        let name = name?;
        for folder in folders.iter().chain([&own_folder]) {
            let Ok(path) = folder.join(&name).canonicalize() else { continue };
            if !seen.insert(path.clone()) {
                continue;
            }
            // To read a pipe would take its content from the compiler.
            fs::metadata(&path)
                .ok()
                .filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
            let text = fs::read(&path).ok().filter(|_| seen.len() <= MAX_FILES)?;
            text.hash(&mut hasher);
            let folder = path.parent().map(Path::to_owned).unwrap_or_default();
            open.extend(self::includes(&text).into_iter().map(|name| (folder.clone(), name)));
        }
    }
    Some(hasher.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_in_a_nested_header_changes_the_hash() {
        let folder = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        let options = format!("-DX -I \"{}\"", folder.path().display());
        let hash = || hash_headers(includes(b" # include <a.h> // b\nint x;"), options.as_bytes());
        write("a.h", "#include \"b.h\"\n#include \"a.h\"\n#include <absent.h>");
        write("b.h", "1");
        let first = hash().unwrap();
        assert_eq!(hash(), Some(first));
        write("b.h", "2");
        assert_ne!(hash().unwrap(), first);
        write("b.h", "#include NAME");
        assert_eq!(hash(), None);
    }
}
