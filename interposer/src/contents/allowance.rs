//! Keeps fingerprints within the budget. One that would overrun it is not begun.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::timing::budget::Pacer;

/// Until some have been measured: 10 GB/s, about what one core reads from memory.
const ASSUMED_NS_PER_MIB: u64 = 100_000;
/// For a fingerprint of any size.
const CALL_NS: u64 = 2_000;
/// The time for fewer bytes says little of the rate.
const MIN_MEASURED_BYTES: u64 = 256 << 10;

pub struct Allowance {
    pacer: &'static Pacer,
    ns_per_mib: AtomicU64,
}

impl Allowance {
    pub fn new(pacer: &'static Pacer) -> Self {
        Self { pacer, ns_per_mib: ASSUMED_NS_PER_MIB.into() }
    }

    fn expected_ns(&self, bytes: u64) -> u64 {
        CALL_NS + (bytes.saturating_mul(self.ns_per_mib.load(Relaxed)) >> 20)
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.pacer.can_afford(self.expected_ns(bytes))
    }

    pub fn spend(&self, bytes: u64, ns: u64) {
        // One interruption is not to rule out all further fingerprints.
        let ns = ns.min(2 * self.expected_ns(bytes));
        self.pacer.charge_deep(ns);
        if bytes >= MIN_MEASURED_BYTES {
            let believed = self.ns_per_mib.load(Relaxed);
            self.ns_per_mib.store((3 * believed + (ns << 20) / bytes) / 4, Relaxed);
        }
    }
}
