//! How often host threads are sampled, whether by `record` or by the interposer.
//!
//! In a virtual machine a native sample takes about 16 µs from its thread, and one of an interpreter's
//! frames about 45 µs from some processor. At these periods either is at most a third of a per cent.

pub const NATIVE_PERIOD_NS: u64 = 7_310_000;
pub const INTERPRETER_PERIOD_NS: u64 = 13_700_000;
const SAMPLES_PER_DOUBLING: u64 = 2048;
const MAX_DOUBLINGS: u64 = 10;

/// The period grows with the samples taken, so that a long run has few more than a short one.
pub fn period_ns(first_period_ns: u64, sample_count: u64) -> u64 {
    first_period_ns << (sample_count / SAMPLES_PER_DOUBLING).min(MAX_DOUBLINGS)
}

/// Between a half and one and a half periods, so that a timer cannot fall into step with a loop.
pub fn jittered(period_ns: u64, now_ns: u64) -> u64 {
    period_ns / 2 + (now_ns.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % period_ns
}
