//! Describes the commands that move data, for the hooks that enqueue or record them.

use clscope_format::{Access, AccessMode, Command, CommandKind, MemoryKind};
use opencl_sys::{CL_FALSE, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, CL_MIGRATE_MEM_OBJECT_HOST};

use super::{Opaque, Sizes};
use crate::call::ActiveCall;
use crate::driver::{Handle, triple};
use crate::objects::rect_access;

/// The bytes that an access touches.
pub fn bytes(access: &Access) -> u64 {
    let rows = access.rect.map_or(1, |rect| rect.rows.saturating_mul(rect.slices));
    access.length_bytes.saturating_mul(rows)
}

/// A command that moves what `access` names.
pub fn moving(kind: CommandKind, access: Access) -> Command {
    Command { kind, bytes: Some(bytes(&access)), accesses: vec![access], ..Command::default() }
}

pub fn fill(target: Access) -> Command {
    moving(CommandKind::Fill, Access { mode: AccessMode::Write, ..target })
}

pub fn copy(source: Access, target: Access) -> Command {
    let accesses = vec![source, Access { mode: AccessMode::Write, ..target }];
    Command { accesses, ..moving(CommandKind::Copy, source) }
}

pub fn migration(flags: u64, accesses: impl IntoIterator<Item = Access>) -> Command {
    let to_host = flags & CL_MIGRATE_MEM_OBJECT_HOST != 0;
    let keeps_content = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0;
    let mode = if keeps_content { AccessMode::Read } else { AccessMode::Write };
    let accesses: Vec<_> = accesses.into_iter().map(|access| Access { mode, ..access }).collect();
    Command {
        kind: if to_host { CommandKind::MigrateToHost } else { CommandKind::Migrate },
        bytes: accesses.iter().map(bytes).reduce(u64::saturating_add),
        accesses,
        ..Command::default()
    }
}

/// The accesses that these return read; the functions above change that where a command writes.
impl ActiveCall {
    pub(super) fn range(&self, buffer: Handle, offset: usize, size: usize) -> Access {
        self.memory(buffer).range(AccessMode::Read, offset as u64, size as u64)
    }

    /// # Safety
    /// `origin` and `region` are null or point to three sizes.
    pub(super) unsafe fn rect(
        &self,
        buffer: Handle,
        origin: Sizes,
        region: Sizes,
        pitches: [usize; 2],
    ) -> Access {
        // SAFETY: by this function's contract.
        let (origin, region) = unsafe { (triple(origin, 3, 0), triple(region, 3, 1)) };
        let pitches = pitches.map(|pitch| pitch as u64);
        rect_access(self.memory(buffer).life.id, AccessMode::Read, origin, region, pitches)
    }

    /// # Safety
    /// `origin` and `region` are null or point to three sizes.
    pub(super) unsafe fn pixels(&self, image: Handle, origin: Sizes, region: Sizes) -> Access {
        // SAFETY: by this function's contract.
        let (origin, region) = unsafe { (triple(origin, 3, 0), triple(region, 3, 1)) };
        self.memory(image).pixels(AccessMode::Read, origin, region)
    }

    pub(super) fn copy_to_image(&self, buffer: Handle, offset: usize, pixels: Access) -> Command {
        copy(self.range(buffer, offset, bytes(&pixels) as usize), pixels)
    }

    pub(super) fn copy_from_image(&self, pixels: Access, buffer: Handle, offset: usize) -> Command {
        copy(pixels, self.range(buffer, offset, bytes(&pixels) as usize))
    }

    /// `None` outside every SVM and USM allocation. A `size` of 0 reaches to the end.
    pub(super) fn pointed(&self, pointer: Opaque, size: usize) -> Option<Access> {
        let allocation = self.objects.regions.allocation(pointer as u64)?;
        Some(allocation.access(AccessMode::Read, pointer as u64, (size > 0).then_some(size as u64)))
    }

    pub(super) fn read(&self, blocking: u32, source: Access, host: Opaque) -> Command {
        let host = Some(self.objects.regions.host_memory(host as u64));
        Command { blocking: blocking != CL_FALSE, host, ..moving(CommandKind::Read, source) }
    }

    pub(super) fn write(&self, blocking: u32, target: Access, host: Opaque) -> Command {
        let target = Access { mode: AccessMode::Write, ..target };
        Command { kind: CommandKind::Write, ..self.read(blocking, target, host) }
    }

    pub(super) fn fill_pointer(&self, target: Opaque, size: usize) -> Command {
        let command = self.pointed(target, size).filter(|_| size > 0).map(fill).unwrap_or_default();
        Command { kind: CommandKind::Fill, bytes: Some(size as u64), ..command }
    }

    /// A copy between pointers is a read, a write or a copy, by where they point.
    pub(super) fn copy_pointers(
        &self,
        blocking: u32,
        target: Opaque,
        source: Opaque,
        size: usize,
    ) -> Command {
        let on_device = |pointer| {
            let allocation = self.objects.regions.allocation(pointer as u64)?;
            let access = allocation.access(AccessMode::Read, pointer as u64, Some(size as u64));
            (allocation.kind != MemoryKind::UsmHost).then_some(access)
        };
        let command = match (on_device(source), on_device(target)) {
            (Some(source), Some(target)) => copy(source, target),
            (Some(source), None) => self.read(blocking, source, target),
            (None, Some(target)) => self.write(blocking, target, source),
            (None, None) => Command { bytes: Some(size as u64), ..Command::default() },
        };
        Command { blocking: blocking != CL_FALSE, ..command }
    }
}
