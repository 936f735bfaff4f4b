//! Makes the C library give large freed blocks back.

/// glibc raises its threshold for separate mappings whenever one is freed, up to 32 MiB, and then
/// keeps what the analysis's passes free. A fixed threshold saves a tenth of the peak memory. It
/// lies above the size of a frame's mesh, which would otherwise be mapped anew for each frame.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` only sets a parameter, and is called before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 7 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 24 << 20);
    }
}
