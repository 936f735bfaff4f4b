//! Says why a program left no record.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use clscope_format::Exit;
use clscope_format::journal::Folder;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, FileKind, ReadCache, elf};
use rustix::process::{getgid, getuid};

pub fn escaped(pid: u32) -> String {
    format!(
        "process {pid} loaded an OpenCL driver but escaped recording: its loader is linked \
         statically and has no layers, or it calls the driver directly; link it to libOpenCL.so.1"
    )
}

/// For a run in which no process made a call, and none was seen to load a driver.
pub fn nothing_recorded(program: &Path, exit: Exit, journal: &Folder) -> String {
    let name = program.display();
    if let Exit::Signal(signal) = exit {
        return format!(
            "{name} died of signal {signal} before any OpenCL call, so there is no trace"
        );
    }
    let library_ahead = journal.library_ahead().map(|library| {
        format!("{} comes before clscope's library in LD_PRELOAD; put it last", library.display())
    });
    let of_program = || Some(obstacle(&which::which(program).ok()?)?.to_owned());
    match library_ahead.or_else(of_program) {
        Some(obstacle) => format!(
            "no OpenCL call of {name} was recorded, so there is no trace; if it made any, it \
             escaped because {obstacle}"
        ),
        None => format!(
            "{name} made no OpenCL calls, so there is no trace; if it should have, run `clscope \
             doctor`, and check that nothing clears its environment"
        ),
    }
}

fn obstacle(path: &Path) -> Option<&'static str> {
    let metadata = path.metadata().ok()?;
    let (user, group) = (getuid().as_raw(), getgid().as_raw());
    if (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user)
        || (metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group)
    {
        return Some("it is setuid or setgid; record a copy of it without that bit");
    }
    let file = ReadCache::new(File::open(path).ok()?);
    if FileKind::parse(&file).ok()? == FileKind::Elf32 {
        return Some("it is a 32-bit program; build it for 64 bits");
    }
    let file = ElfFile64::<Endianness, _>::parse(&file).ok()?;
    let mut segments = file.elf_program_headers().iter();
    let is_dynamic = segments.any(|segment| segment.p_type(file.endian()) == elf::PT_INTERP);
    (!is_dynamic).then_some("it is linked statically; link it to libOpenCL.so.1")
}
