//! What `/proc` and `process_vm_readv` tell of a thread, without stopping it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use clscope_cpython::Memory;

pub struct Task {
    os_id: u32,
    /// Reading it fails once the thread has ended, even if another has taken its id.
    status: File,
}

pub struct Status {
    /// On a processor, or waiting for one.
    pub is_running: bool,
    /// How often it has left a processor.
    pub switches: u64,
}

impl Task {
    /// `None` for a thread that has ended.
    pub fn open(pid: u32, os_id: u32) -> Option<Self> {
        Some(Self { os_id, status: File::open(format!("/proc/{pid}/task/{os_id}/status")).ok()? })
    }

    /// `None` once it has ended.
    pub fn status(&self) -> Option<Status> {
        let mut bytes = [0; 8192];
        let length = self.status.read_at(&mut bytes, 0).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        let field = |name| Some(text.split_once(name)?.1.lines().next()?.trim());
        let count = |name| field(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
        // A thread that is ending has let go of its memory.
        let (state, _) = field("\nState:").zip(field("\nVmSize:"))?;
        Some(Status {
            is_running: state.starts_with('R'),
            switches: count("\nvoluntary_ctxt_switches:") + count("\nnonvoluntary_ctxt_switches:"),
        })
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        Some(u64::from_ne_bytes(self.read(address, size_of::<u64>())?.try_into().ok()?))
    }
}

impl Memory for Task {
    fn read(&mut self, address: u64, bytes: usize) -> Option<Vec<u8>> {
        let mut copy = vec![0; bytes];
        let target = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: bytes };
        let source = libc::iovec { iov_base: address as _, iov_len: bytes };
        // SAFETY: the kernel checks the source, and the target has room for it.
        let copied = unsafe { libc::process_vm_readv(self.os_id as _, &target, 1, &source, 1, 0) };
        (copied == bytes as isize).then_some(copy)
    }
}
