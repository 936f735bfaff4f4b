//! What a command does, apart from when.

use std::ops::Range;

use clscope_format::{self as format, AccessMode, CommandKind, HostMemory, Malformed, Rect};

use crate::base::hardware::{FASTEST_LINK_BYTES_PER_NS, MAX_LINK_OVER_RATING};
use crate::base::span::Span;
use crate::base::table::{DeviceIndex, KernelIndex, MemoryIndex, QueueIndex};
use crate::trace::catalog::{Catalog, Resolver};

/// 256 TiB. Sums of sizes then stay far from overflow.
pub(crate) const MAX_BYTES: u64 = 1 << 48;

#[derive(Clone, Debug)]
pub struct Operation {
    pub queue: QueueIndex,
    pub device: Option<DeviceIndex>,
    pub kind: CommandKind,
    pub blocking: bool,
    pub bytes: Option<u64>,
    pub launch: Option<Launch>,
    /// A copy lists its source first.
    pub accesses: Box<[Access]>,
    pub host: Option<HostMemory>,
    /// It runs again on another queue, and totals count it there.
    pub forwarded: bool,
    /// `--sample` left it untimed.
    pub(crate) skipped_by_sampling: bool,
    /// A budget left it untimed.
    pub(crate) is_quiet: bool,
    /// How far off the estimates of such commands may be in their sum, as a share of it.
    pub(crate) margin: Option<f32>,
    usual_class: Class,
    /// The shortest time in which its bytes can really move, where the driver may skip the move.
    copies_above_ns: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub kernel: KernelIndex,
    pub dimensions: u8,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// `None` where the driver chooses.
    pub local: Option<[u64; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub memory: MemoryIndex,
    /// The object that owns the storage.
    pub root: MemoryIndex,
    pub mode: AccessMode,
    /// From the start of `root`.
    pub root_offset_bytes: u64,
    /// Of one row, where there is a `rect`.
    pub length_bytes: u64,
    pub rect: Option<Rect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Direction {
    HostToDevice,
    DeviceToHost,
    DeviceToDevice,
}

/// How a command's time counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    Kernel,
    Transfer(Direction),
    /// Fills, and mappings that copy nothing.
    Other,
    /// Markers and barriers, which occupy no device.
    Ordering,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::HostToDevice, Self::DeviceToHost, Self::DeviceToDevice];

    /// The name in JSON.
    pub fn key(self) -> &'static str {
        ["host_to_device", "device_to_host", "device_to_device"][self as usize]
    }

    pub fn label(self) -> &'static str {
        ["host to device", "device to host", "device to device"][self as usize]
    }
}

/// The name in CSV.
pub fn kind_key(kind: CommandKind) -> &'static str {
    match kind {
        CommandKind::Kernel => "kernel",
        CommandKind::NativeKernel => "native_kernel",
        CommandKind::Write => "write",
        CommandKind::Read => "read",
        CommandKind::Copy => "copy",
        CommandKind::Fill => "fill",
        CommandKind::Map => "map",
        CommandKind::Unmap => "unmap",
        CommandKind::Migrate | CommandKind::MigrateToHost => "migrate",
        CommandKind::Marker => "marker",
        CommandKind::Barrier => "barrier",
        CommandKind::CommandBuffer => "command_buffer",
        CommandKind::Other => "other",
    }
}

impl Launch {
    pub(crate) fn work_items(&self) -> u64 {
        self.global.iter().fold(1, |items, &size| items.saturating_mul(size))
    }

    /// `None` where the driver chooses their size.
    pub(crate) fn work_groups(&self) -> Option<u64> {
        let sizes = self.global.iter().zip(self.local?);
        Some(sizes.fold(1, |groups, (global, local)| {
            groups.saturating_mul(global.div_ceil(local.max(1)))
        }))
    }
}

impl Access {
    /// From its first byte in `root` to past its last.
    pub fn extent(&self) -> Range<u64> {
        let last_row = self.rect.map_or(0, |rect| {
            let skip = |count: u64, pitch: u64| count.saturating_sub(1).saturating_mul(pitch);
            skip(rect.rows, rect.row_pitch_bytes)
                .saturating_add(skip(rect.slices, rect.slice_pitch_bytes))
        });
        let end = self.root_offset_bytes.saturating_add(last_row).saturating_add(self.length_bytes);
        self.root_offset_bytes..end
    }

    /// Each contiguous range of `root` that it touches.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let extent = self.extent();
        let length = self.length_bytes;
        let has_holes = |rect: &Rect| {
            length.saturating_mul(rect.rows).saturating_mul(rect.slices) < extent.end - extent.start
        };
        let one_row = Rect { rows: 1, row_pitch_bytes: 0, slices: 1, slice_pitch_bytes: 0 };
        let (rect, length) = match self.rect.filter(has_holes) {
            Some(rect) => (rect, length),
            None => (one_row, extent.end - extent.start),
        };
        let slices = if length == 0 || rect.rows == 0 { 0 } else { rect.slices };
        (0..slices).flat_map(move |slice| {
            (0..rect.rows).map(move |row| {
                let start = (extent.start)
                    .saturating_add(slice.saturating_mul(rect.slice_pitch_bytes))
                    .saturating_add(row.saturating_mul(rect.row_pitch_bytes));
                start..start.saturating_add(length)
            })
        })
    }
}

impl Operation {
    /// The device that runs it. `None` also where a platform only forwards it.
    pub(crate) fn real_device(&self) -> Option<DeviceIndex> {
        if self.forwarded { None } else { self.device }
    }

    /// By `--sample` or by a budget.
    pub(crate) fn is_left_untimed(&self) -> bool {
        self.skipped_by_sampling || self.is_quiet
    }

    /// The addresses of the host's side of a transfer.
    pub(crate) fn host_range(&self) -> Option<Range<u64>> {
        let address = self.host?.address;
        Some(address..address.saturating_add(self.bytes?))
    }

    /// `None` where its queue was lost.
    pub(crate) fn resolve(
        command: &format::Command,
        ids: Resolver,
        catalog: &Catalog,
    ) -> Result<Option<Self>, Malformed> {
        let Some(queue) = ids.queue(command.queue)? else { return Ok(None) };
        if command.bytes.is_some_and(|bytes| bytes > MAX_BYTES) {
            return Err(Malformed("a command moves more than 256 TiB"));
        }
        let mut accesses = Vec::with_capacity(command.accesses.len());
        for access in &command.accesses {
            let Some(memory) = ids.memory(access.memory)? else { continue };
            let object = &catalog.memories[memory];
            accesses.push(Access {
                memory,
                root: catalog.root_of(memory),
                mode: access.mode,
                root_offset_bytes: object.root_offset_bytes.saturating_add(access.offset_bytes),
                length_bytes: access.length_bytes.min(MAX_BYTES),
                rect: access.rect,
            });
        }
        let mut launch = None;
        if let Some(format::Launch { kernel, dimensions, offset, global, local }) = command.launch
            && let Some(kernel) = ids.kernel(kernel)?
        {
            launch =
                Some(Launch { kernel, dimensions: dimensions.clamp(1, 3), offset, global, local });
        }
        let device = catalog.queues[queue].device;
        let memory_owner = device.and_then(|device| catalog.own_memory(device));
        let usual_class = usual_class(command, memory_owner.is_some());
        let link =
            memory_owner.and_then(|device| catalog.devices[device].info.link_bytes_per_second);
        let top_bytes_per_ns = link.map_or(FASTEST_LINK_BYTES_PER_NS, |rate| {
            (rate / (1_000_000_000 / MAX_LINK_OVER_RATING)).max(1)
        });
        let has_budget = ids.process.has_budget();
        let may_skip =
            !matches!(command.kind, CommandKind::Write | CommandKind::Read | CommandKind::Copy);
        Ok(Some(Self {
            queue,
            device,
            kind: command.kind,
            blocking: command.blocking,
            bytes: command.bytes,
            launch,
            accesses: accesses.into(),
            host: command.host,
            forwarded: catalog.queues[queue].forwards,
            skipped_by_sampling: command.skipped_by_sampling && !has_budget,
            is_quiet: command.skipped_by_sampling && has_budget,
            margin: None,
            usual_class,
            copies_above_ns: (may_skip && matches!(usual_class, Class::Transfer(_)))
                .then(|| (command.bytes.unwrap_or(0) / top_bytes_per_ns) as i64),
        }))
    }

    pub(crate) fn class(&self, ran: Option<Span>) -> Class {
        match self.copies_above_ns {
            Some(limit_ns) if ran.is_none_or(|ran| ran.duration_ns() <= limit_ns) => Class::Other,
            _ => self.usual_class,
        }
    }
}

fn usual_class(command: &format::Command, has_device_memory: bool) -> Class {
    let any = |mode: fn(AccessMode) -> bool| {
        has_device_memory && command.accesses.iter().any(|access| mode(access.mode))
    };
    let needs_content = any(|mode| mode != AccessMode::Write);
    match command.kind {
        CommandKind::Kernel | CommandKind::NativeKernel | CommandKind::CommandBuffer => {
            Class::Kernel
        }
        CommandKind::Write => Class::Transfer(Direction::HostToDevice),
        CommandKind::Read => Class::Transfer(Direction::DeviceToHost),
        CommandKind::Copy => Class::Transfer(Direction::DeviceToDevice),
        CommandKind::Map | CommandKind::MigrateToHost if needs_content => {
            Class::Transfer(Direction::DeviceToHost)
        }
        CommandKind::Migrate if needs_content => Class::Transfer(Direction::HostToDevice),
        CommandKind::Unmap if any(|mode| mode != AccessMode::Read) => {
            Class::Transfer(Direction::HostToDevice)
        }
        CommandKind::Marker | CommandKind::Barrier => Class::Ordering,
        _ => Class::Other,
    }
}
