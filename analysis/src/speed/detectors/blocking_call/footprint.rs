//! The buffers that the visits of one round have touched, to tell whether the next visit needs any.

use std::ops::Range;

use clscope_format::AccessMode;
use rustc_hash::FxHashMap;

use crate::base::table::{KernelIndex, MemoryIndex};
use crate::model::host_memory::overlap;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Access, Operation};

/// One access, with what tells whether it is a device's share of a step.
#[derive(Clone, Copy)]
struct Touch {
    access: Access,
    /// The kernel, and the offset of its range.
    launch: Option<(KernelIndex, [u64; 3])>,
    /// Its position among its command's accesses, and how many those are.
    position: usize,
    access_count: usize,
}

impl Touch {
    fn each_of(operation: &Operation) -> impl Iterator<Item = Self> {
        let launch = operation.launch.map(|launch| (launch.kernel, launch.offset));
        let access_count = operation.accesses.len();
        let accesses = operation.accesses.iter().enumerate();
        accesses.map(move |(position, &access)| Self { access, launch, position, access_count })
    }

    /// Whether two commands are two devices' shares of one step: like-named kernels, which may be built
    /// for each device, with the object in the same role, on another range or with other arguments.
    fn is_share_beside(&self, other: &Self, catalog: &Catalog) -> bool {
        let (Some((kernel, offset)), Some((other_kernel, other_offset))) =
            (self.launch, other.launch)
        else {
            return false;
        };
        catalog.kernels[kernel].name == catalog.kernels[other_kernel].name
            && self.position == other.position
            && (offset != other_offset
                || self.access != other.access
                || self.access_count.max(other.access_count) > 1)
    }
}

/// The accesses to one object, which can be to several parts of it.
struct Touches {
    last: Touch,
    /// Spans the earlier accesses that a later one did not cover.
    earlier: Option<Range<u64>>,
}

impl Touches {
    fn insert_into(mut self, all: &mut FxHashMap<MemoryIndex, Self>) {
        let (root, covered) = (self.last.access.root, self.last.access.extent());
        if let Some(old) = all.get(&root) {
            let parts = [Some(old.last.access.extent()), old.earlier.clone()].into_iter().flatten();
            let left = parts.filter(|part| part.start < covered.start || covered.end < part.end);
            let hull = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
            self.earlier = left.chain(self.earlier).reduce(hull);
        }
        all.insert(root, self);
    }

    fn conflict_with(&self, touch: &Touch, catalog: &Catalog) -> bool {
        let bytes = touch.access.extent();
        (overlap(&self.last.access.extent(), &bytes) && !self.last.is_share_beside(touch, catalog))
            || self.earlier.as_ref().is_some_and(|earlier| overlap(earlier, &bytes))
    }
}

#[derive(Default)]
pub(super) struct Footprint {
    /// The accesses that may have written each object, and those of kernels that only read.
    written: FxHashMap<MemoryIndex, Touches>,
    read: FxHashMap<MemoryIndex, Touches>,
    /// The access to each object that was last checked against the round. Only a visit has any.
    checked: FxHashMap<MemoryIndex, Touch>,
}

impl Footprint {
    pub fn add(&mut self, operation: &Operation) {
        for touch in Touch::each_of(operation) {
            let touches = Touches { last: touch, earlier: None };
            if touch.access.mode != AccessMode::Read {
                touches.insert_into(&mut self.written);
            } else if touch.launch.is_some() {
                touches.insert_into(&mut self.read);
            }
        }
    }

    /// Moves all of a visit into its round.
    pub fn take_in(&mut self, visit: &mut Self) {
        for (_, touches) in visit.written.drain() {
            touches.insert_into(&mut self.written);
        }
        for (_, touches) in visit.read.drain() {
            touches.insert_into(&mut self.read);
        }
        visit.checked.clear();
    }

    pub fn clear(&mut self) {
        self.written.clear();
        self.read.clear();
    }

    /// Whether the next command of `visit` needs a buffer that this round has used.
    pub fn feeds(&self, catalog: &Catalog, visit: &mut Self, operation: &Operation) -> bool {
        Touch::each_of(operation).any(|touch| {
            let Touch { access, launch, .. } = touch;
            // A kernel is taken to keep to the part that its visit transfers, before it or after.
            let is_checked = visit.checked.get(&access.root).is_some_and(|checked| {
                (launch.is_some() || checked.launch.is_some())
                    && overlap(&checked.access.extent(), &access.extent())
            });
            if launch.is_some() || !is_checked {
                visit.checked.insert(access.root, touch);
            }
            // An upload of one device's part leaves alone what another's kernel reads.
            let overwritten = self.read.get(&access.root).filter(|reader| {
                access.mode != AccessMode::Read
                    && access.length_bytes >= reader.last.access.length_bytes
            });
            let mut earlier = self.written.get(&access.root).into_iter().chain(overwritten);
            !is_checked && earlier.any(|touches| touches.conflict_with(&touch, catalog))
        })
    }
}
