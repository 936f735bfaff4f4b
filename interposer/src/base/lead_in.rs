//! How long the process has run before its first OpenCL call.

use std::sync::OnceLock;

use clscope_format::LeadIn;

use super::clock::{now_ns, process_cpu_ns};

struct Loaded {
    pid: u32,
    at_ns: u64,
    cpu_ns: u64,
}

static LOADED: OnceLock<Loaded> = OnceLock::new();

pub fn note_loading() {
    LOADED.get_or_init(|| Loaded {
        pid: std::process::id(),
        at_ns: now_ns(),
        cpu_ns: process_cpu_ns(),
    });
}

/// `None` in a forked child, which did not run for all that time.
pub fn until_now() -> Option<LeadIn> {
    let loaded = LOADED.get().filter(|loaded| loaded.pid == std::process::id())?;
    Some(LeadIn {
        duration_ns: now_ns().saturating_sub(loaded.at_ns),
        cpu_ns: process_cpu_ns().saturating_sub(loaded.cpu_ns),
    })
}
