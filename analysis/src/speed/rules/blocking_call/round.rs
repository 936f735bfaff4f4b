//! What the visits of one round have touched, to tell whether the next visit needs any of it.

use std::ops::Range;

use clscope_format::{AccessMode, CommandKind};
use rustc_hash::FxHashMap;

use crate::base::table::*;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Operation, Run};

const MAX_FETCHED: usize = 64;

/// One access, with what [`are_shares`] asks about its command.
#[derive(Clone, Copy)]
struct Touch {
    access: Access,
    /// The kernel, and the offset of its range.
    launch: Option<(KernelIndex, [u64; 3])>,
    /// Its position among its command's accesses, and how many those are.
    role: usize,
    accesses: usize,
}

impl Touch {
    fn each_of(operation: &Operation) -> impl Iterator<Item = Self> {
        let launch = operation.launch.map(|launch| (launch.kernel, launch.offset));
        let accesses = operation.accesses.len();
        operation.accesses.iter().enumerate().map(move |(role, &access)| Self {
            access,
            launch,
            role,
            accesses,
        })
    }
}

/// The accesses to one object, which can be to several parts of it.
struct Touches {
    last: Touch,
    /// Spans the earlier ones that a later one did not cover.
    earlier: Option<Range<u64>>,
}

impl Touches {
    fn put(all: &mut FxHashMap<MemoryIndex, Self>, mut new: Self) {
        let (root, covered) = (new.last.access.root, new.last.access.extent());
        if let Some(old) = all.get(&root) {
            let parts = [Some(old.last.access.extent()), old.earlier.clone()].into_iter().flatten();
            let left = parts.filter(|own| own.start < covered.start || covered.end < own.end);
            let hull = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
            new.earlier = left.chain(new.earlier).reduce(hull);
        }
        all.insert(root, new);
    }

    fn conflict(&self, catalog: &Catalog, touch: &Touch) -> bool {
        let bytes = touch.access.extent();
        overlap(&self.last.access.extent(), &bytes) && !are_shares(catalog, &self.last, touch)
            || self.earlier.as_ref().is_some_and(|earlier| overlap(earlier, &bytes))
    }
}

/// The memory that some commands have used.
#[derive(Default)]
pub(super) struct Footprint {
    /// The accesses that may have written each object, and the same for kernels that only read.
    written: FxHashMap<MemoryIndex, Touches>,
    read: FxHashMap<MemoryIndex, Touches>,
    /// The host memory that was read into or mapped.
    fetched: Vec<Range<u64>>,
    /// The last bytes of each object that were checked against the round, and whether for a kernel.
    /// Only a visit has any.
    checked: FxHashMap<MemoryIndex, (Range<u64>, bool)>,
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Footprint {
    pub fn add(&mut self, operation: &Operation) {
        for touch in Touch::each_of(operation) {
            let touches = Touches { last: touch, earlier: None };
            if touch.access.mode != AccessMode::Read {
                Touches::put(&mut self.written, touches);
            } else if touch.launch.is_some() {
                Touches::put(&mut self.read, touches);
            }
        }
        if matches!(operation.kind, CommandKind::Read | CommandKind::Map)
            && self.fetched.len() < MAX_FETCHED
        {
            self.fetched.extend(operation.host_range());
        }
    }

    /// Moves all of a visit into its round.
    pub fn take_in(&mut self, visit: &mut Self) {
        visit.written.drain().for_each(|(_, own)| Touches::put(&mut self.written, own));
        visit.read.drain().for_each(|(_, own)| Touches::put(&mut self.read, own));
        self.fetched.append(&mut visit.fetched);
        self.fetched.truncate(MAX_FETCHED);
        visit.checked.clear();
    }

    pub fn clear(&mut self) {
        self.written.clear();
        self.read.clear();
        self.fetched.clear();
    }

    /// Whether the next command of `visit` needs anything that this round has produced.
    pub fn feeds(&self, run: &Run, visit: &mut Self, operation: &Operation) -> bool {
        let sent = operation.host_range().filter(|_| operation.kind == CommandKind::Write);
        sent.is_some_and(|sent| self.fetched.iter().any(|fetched| overlap(fetched, &sent)))
            || Touch::each_of(operation).any(|touch| {
                let (access, root) = (touch.access, touch.access.root);
                let conflicts = |theirs: &Touches| theirs.conflict(&run.catalog, &touch);
                // An upload of one device's part leaves alone what another's kernel reads.
                let overwrites = |reader: &&Touches| {
                    access.mode != AccessMode::Read
                        && access.length_bytes >= reader.last.access.length_bytes
                };
                // A kernel is taken to keep to the part that its visit transfers, before it or after.
                let (bytes, is_launch) = (access.extent(), touch.launch.is_some());
                let is_known = visit.checked.get(&root).is_some_and(|(known, was_launch)| {
                    (is_launch || *was_launch) && overlap(known, &bytes)
                });
                if is_launch || !is_known {
                    visit.checked.insert(root, (bytes, is_launch));
                }
                !is_known
                    && (self.written.get(&root).is_some_and(conflicts)
                        || self.read.get(&root).filter(overwrites).is_some_and(conflicts))
            })
    }
}

/// Whether two commands are two devices' shares of one step: the same kernel with the object in the
/// same role, on another range or with other arguments.
fn are_shares(catalog: &Catalog, a: &Touch, b: &Touch) -> bool {
    a.launch.zip(b.launch).is_some_and(|((a_kernel, a_offset), (b_kernel, b_offset))| {
        catalog.kernels[a_kernel].name == catalog.kernels[b_kernel].name
            && a.role == b.role
            && (a_offset != b_offset || a.access != b.access || a.accesses.max(b.accesses) > 1)
    })
}
