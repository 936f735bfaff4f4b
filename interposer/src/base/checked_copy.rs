//! Copies the program's memory through the kernel, which reports an address that is not readable
//! where a load would crash.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use clscope_format::journal::Uncancellable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyError {
    /// The memory is not readable.
    Gone,
    /// The system allows no way to read it.
    Refused,
}

/// A contiguous part of the process's memory.
#[derive(Clone, Copy)]
pub struct Piece {
    pub address: u64,
    pub bytes: usize,
}

/// `process_vm_readv` copies once, but sandboxes refuse it, and it cannot read memory that a device
/// driver has mapped. A pipe copies twice, and has neither limit.
#[derive(Default)]
pub struct CheckedCopier {
    /// Opened once `process_vm_readv` has failed.
    pipe: Option<Pipe>,
}

impl CheckedCopier {
    pub fn append(&mut self, pieces: &[Piece], copy: &mut Vec<u8>) -> Result<(), CopyError> {
        for batch in pieces.chunks(libc::UIO_MAXIOV as usize) {
            if self.pipe.is_none() && !append_with_readv(batch, copy) {
                self.pipe = Some(Pipe::open()?);
            }
            if let Some(pipe) = &self.pipe {
                batch.iter().try_for_each(|&piece| pipe.append(piece, copy))?;
            }
        }
        Ok(())
    }
}

/// Appends all of the pieces or nothing.
fn append_with_readv(pieces: &[Piece], copy: &mut Vec<u8>) -> bool {
    let as_iovec =
        |piece: &Piece| libc::iovec { iov_base: piece.address as _, iov_len: piece.bytes };
    let sources = Vec::from_iter(pieces.iter().map(as_iovec));
    let bytes = pieces.iter().map(|piece| piece.bytes).sum();
    copy.reserve(bytes);
    let target =
        libc::iovec { iov_base: copy.spare_capacity_mut().as_mut_ptr().cast(), iov_len: bytes };
    // SAFETY: the kernel checks the sources, and the target is the room that was just reserved.
    unsafe {
        let count = sources.len() as _;
        let copied = libc::process_vm_readv(libc::getpid(), &target, 1, sources.as_ptr(), count, 0);
        let is_whole = copied == bytes as isize;
        if is_whole {
            copy.set_len(copy.len() + bytes);
        }
        is_whole
    }
}

struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
    /// Dropped last, since closing is a cancellation point too.
    _uncancellable: Uncancellable,
}

impl Pipe {
    fn open() -> Result<Self, CopyError> {
        let mut ends = [0; 2];
        // SAFETY: the array has room for both descriptors.
        if unsafe { libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC | libc::O_NONBLOCK) } != 0 {
            return Err(CopyError::Refused);
        }
        // SAFETY: they have just been opened, and nothing else owns them.
        let [reader, writer] = ends.map(|end| unsafe { OwnedFd::from_raw_fd(end) });
        Ok(Self { reader, writer, _uncancellable: Uncancellable::begin() })
    }

    fn append(&self, mut piece: Piece, copy: &mut Vec<u8>) -> Result<(), CopyError> {
        copy.reserve(piece.bytes);
        while piece.bytes > 0 {
            // SAFETY: the kernel checks the source. It takes what fits the pipe.
            let written =
                unsafe { libc::write(self.writer.as_raw_fd(), piece.address as _, piece.bytes) };
            if written <= 0 {
                let is_gone = io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
                return Err(if is_gone { CopyError::Gone } else { CopyError::Refused });
            }
            let (target, bytes) = (copy.spare_capacity_mut().as_mut_ptr(), written as usize);
            // SAFETY: there is room for the rest of the piece, and the length covers what was read.
            unsafe {
                if libc::read(self.reader.as_raw_fd(), target.cast(), bytes) != written {
                    return Err(CopyError::Refused);
                }
                copy.set_len(copy.len() + bytes);
            }
            piece = Piece { address: piece.address + bytes as u64, bytes: piece.bytes - bytes };
        }
        Ok(())
    }
}
