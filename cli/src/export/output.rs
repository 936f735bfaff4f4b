//! Where an export goes: a file, a device or pipe, or standard output.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clscope_format::{ChunkKind, Evidence, Exported, KeptRange, Reader};
use clscope_output::{Destination, Kind, Stream};

use super::authorship;

pub const STANDARD_OUTPUT: &str = "-";

pub fn is_terminal(path: &Path) -> bool {
    path == STANDARD_OUTPUT && io::stdout().is_terminal()
}

/// Refuses a name before any work is done for it.
fn destination(path: &Path, kind: Kind) -> Result<Destination> {
    if path == STANDARD_OUTPUT {
        return Ok(Destination::Stream(Stream::StandardOutput));
    }
    let destination = Destination::check(path, kind).map_err(|error| {
        anyhow::anyhow!("cannot write {}: {error}; choose another name with -o", path.display())
    })?;
    // `-o rank-*.clscope` names the first of the traces as the output.
    ensure!(
        !matches!(&destination, Destination::File(place) if is_recording(&place.path)),
        "the output would replace {}, which is a recording; choose another name with -o",
        path.display()
    );
    if let Destination::File(place) = &destination
        && place.old.is_some()
    {
        ensure!(
            !authorship::is_foreign(&place.path, kind)?,
            "the output would replace {}, which clscope did not write; delete it first, or choose \
             another name with -o",
            path.display()
        );
    }
    Ok(destination)
}

/// Whether it is a trace that no export made.
fn is_recording(path: &Path) -> bool {
    let marks = [Exported::TAG, KeptRange::TAG].map(ChunkKind::evidence);
    let is_exported =
        |trace: Reader| trace.chunks().iter().any(|chunk| marks.contains(&chunk.kind));
    Reader::open(path).is_ok_and(|trace| !is_exported(trace))
}

pub fn replace(
    path: &Path,
    kind: Kind,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let written = destination(path, kind)?.write(write);
    written.with_context(|| format!("cannot write {}", path.display()))
}
