//! The lanes of a timeline, and the rows in them.

use serde::{Deserialize, Serialize};

use super::{Bar, BarKind, CoarseRow, Piece, Raster, Row};
use crate::base::table::{DeviceIndex, QueueIndex, TableIndex, ThreadIndex};
use crate::base::units;
use crate::trace::catalog::Catalog;

/// Variant order is the encoding of a stored overview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lane {
    Thread(ThreadIndex),
    Queue(QueueIndex),
    /// Commands without device times, each at its enqueue call.
    Untimed(Option<DeviceIndex>),
    Inferred(DeviceIndex),
    Exposed(DeviceIndex),
    /// All of a device's queues in one row, without the transfers.
    Compute(DeviceIndex),
    /// All of a device's transfers in one row.
    Transfers(DeviceIndex),
    /// Kernels and exposed transfers, over all devices.
    Activity,
}

impl Lane {
    /// Whether what it belongs to is in `catalog`.
    pub fn exists_in(self, catalog: &Catalog) -> bool {
        match self {
            Self::Thread(thread) => thread.position() < catalog.threads.len(),
            Self::Queue(queue) => queue.position() < catalog.queues.len(),
            _ => {
                self.device(catalog).is_none_or(|device| device.position() < catalog.devices.len())
            }
        }
    }

    pub fn device(self, catalog: &Catalog) -> Option<DeviceIndex> {
        match self {
            Self::Thread(_) | Self::Activity => None,
            Self::Queue(queue) => catalog.queues[queue].device,
            Self::Untimed(device) => device,
            Self::Inferred(device)
            | Self::Exposed(device)
            | Self::Compute(device)
            | Self::Transfers(device) => Some(device),
        }
    }

    /// Where a bar of this lane shows when its device is collapsed.
    pub fn folded(self, kind: BarKind, catalog: &Catalog) -> Option<Self> {
        if !matches!(self, Self::Queue(_) | Self::Inferred(_)) {
            return None;
        }
        let device = self.device(catalog)?;
        Some(if kind.is_transfer() { Self::Transfers(device) } else { Self::Compute(device) })
    }

    pub fn label(self, catalog: &Catalog) -> String {
        match self {
            Self::Thread(thread) => format!("thread {}", catalog.threads[thread].os_id),
            Self::Queue(queue) => format!("queue {}", queue.0),
            Self::Untimed(_) => "no device time".into(),
            Self::Inferred(_) => "inferred transfers".into(),
            Self::Exposed(_) => "exposed transfers".into(),
            Self::Compute(_) => "compute".into(),
            Self::Transfers(_) => "transfers".into(),
            Self::Activity => "all devices".into(),
        }
    }

    /// What to add to the label where there is room.
    pub fn remark(self, catalog: &Catalog) -> String {
        match self {
            Self::Thread(thread) => units::shortened(&catalog.threads[thread].name, 32),
            Self::Queue(queue) if catalog.queues[queue].out_of_order => "out of order".into(),
            _ => String::new(),
        }
    }
}

/// One row of a lane.
#[derive(Clone, Debug)]
pub enum Track {
    Exact(Row),
    Coarse(CoarseRow),
}

impl Track {
    /// Hands what there is to draw in `raster` to `emit`. Columns come in order, standouts last.
    pub fn sample(&self, raster: Raster, emit: &mut dyn FnMut(Piece)) {
        match self {
            Self::Exact(row) => row.sample(raster, emit),
            Self::Coarse(row) => row.sample(raster, emit),
        }
    }

    pub fn exact(&self) -> Option<&Row> {
        match self {
            Self::Exact(row) => Some(row),
            Self::Coarse(_) => None,
        }
    }

    /// Every bar of an exact row; none of a coarse one.
    pub fn bars(&self) -> &[Bar] {
        self.exact().map_or(&[], Row::bars)
    }

    /// The kinds of its bars, each once.
    pub(super) fn kinds(&self) -> impl Iterator<Item = BarKind> {
        match self {
            Self::Exact(row) => row.busy().kinds(),
            Self::Coarse(row) => row.busy().kinds(),
        }
    }
}
