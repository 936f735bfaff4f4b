//! Tells whether a wait protects a host array that a later transfer uses again.
//!
//! It does, unless both transfers send the array, and fingerprints show that the host left it alone in
//! between. That is a broadcast, whose writes can all be under way at once.

use std::ops::Range;
use std::sync::Arc;

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use super::round::overlap;
use crate::base::table::*;
use crate::trace::catalog::Blocks;
use crate::trace::run::Run;

const MAX_ARRAYS: usize = 1024;

/// The host memory of one read or write.
#[derive(Clone)]
pub(super) struct HostArray {
    addresses: Range<u64>,
    is_sent: bool,
    fingerprint: Option<Arc<Blocks>>,
}

impl HostArray {
    pub fn of(run: &Run, command: CommandIndex) -> Option<Self> {
        let operation = run.operation(command);
        let is_sent = operation.kind == CommandKind::Write;
        let addresses =
            operation.host_range().filter(|_| is_sent || operation.kind == CommandKind::Read)?;
        Some(Self {
            addresses,
            is_sent,
            fingerprint: run.catalog.fingerprint(run.id(command)).cloned(),
        })
    }

    pub fn meets(&self, other: &Self) -> bool {
        overlap(&self.addresses, &other.addresses)
    }
}

/// For each array that went to one queue after another, whether it always held the same. Under a
/// budget, the few steps with fingerprints speak for those that follow.
#[derive(Default)]
pub(super) struct Broadcasts(FxHashMap<Range<u64>, bool>);

impl Broadcasts {
    pub fn sends_again(&mut self, earlier: &HostArray, later: &HostArray) -> bool {
        if !(earlier.is_sent && later.is_sent && earlier.addresses == later.addresses) {
            return false;
        }
        if let (Some(one), Some(other)) = (&earlier.fingerprint, &later.fingerprint)
            && (self.0.len() < MAX_ARRAYS || self.0.contains_key(&later.addresses))
        {
            *self.0.entry(later.addresses.clone()).or_insert(true) &= one == other;
        }
        self.0.get(&later.addresses) == Some(&true)
    }
}
