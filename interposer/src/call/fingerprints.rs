//! Tells [`crate::contents`] what a call does with host memory.

use std::cell::Cell;

use clscope_format::{
    AccessMode, Command, CommandKind, Detail, EventId, Fingerprinted, MemoryKind, ObjectId, Rect,
    SampledFingerprint,
};
use opencl_sys::{CL_MEM_COPY_HOST_PTR, CL_SUCCESS, cl_int};

use super::active::ActiveCall;
use crate::base::guard::guarded;
use crate::contents::{
    Accepted, Contents, HostBytes, Movement, News, Position, Reading, write_fingerprint,
};
use crate::driver::Function;
use crate::objects::Queue;

/// What a thread has learned of the transfer that it is enqueueing, beyond its [`Command`].
#[derive(Default)]
pub struct TransferNotes {
    /// The length and layout of the host's rows, where they have gaps.
    pub rows: Cell<Option<(u64, Rect)>>,
    /// Of the memory at this address, from before the call.
    early: Cell<Option<(u64, SampledFingerprint)>>,
}

impl ActiveCall {
    /// `None` without `--contents`.
    #[inline(always)]
    fn contents(&self) -> Option<&'static Contents> {
        self.thread.process.contents.as_ref()
    }

    /// Once the driver has an unmap, the memory may be gone.
    pub fn before_unmap(&self, address: usize) {
        let (journal, address) = (&self.thread.journal, address as u64);
        self.take_early(address, |contents| {
            contents.before_unmap(journal, self.objects, address, self.is_deep())
        });
    }

    pub fn before_read(&self, address: usize, offset: usize, size: usize) {
        let (address, bytes) = (address as u64, size as u64);
        let host = HostBytes { address, bytes, rows: None, device_offset_bytes: offset as u64 };
        self.take_early(address, |contents| {
            self.is_deep().then(|| contents.before_read(&self.thread.journal, host))?
        });
    }

    fn take_early(&self, address: u64, take: impl FnOnce(&Contents) -> Option<SampledFingerprint>) {
        if let Some(contents) = self.contents() {
            let taken = guarded(|| take(contents)).flatten();
            self.thread.transfer.early.set(taken.map(|fingerprint| (address, fingerprint)));
        }
    }

    #[inline(always)]
    pub fn note_launch(&self, id: Option<EventId>, queue: &Queue, waits: &[EventId]) {
        if let Some((contents, id)) = self.contents().filter(|own| own.is_following()).zip(id) {
            contents.add_command(&position(id, queue, waits, CommandKind::Kernel, self.end_ns()));
        }
    }

    /// For a command that the driver has just accepted.
    pub fn note_command(
        &self,
        id: Option<EventId>,
        queue: &Queue,
        waits: &[EventId],
        command: &Command,
    ) {
        let (Some(contents), notes) = (self.contents(), &self.thread.transfer) else { return };
        let (rows, early) = (notes.rows.take(), notes.early.take());
        let Some(id) = id else { return };
        let position = position(id, queue, waits, command.kind, self.end_ns());
        match self.accepted_transfer(command, rows) {
            Some(transfer) => {
                if let Some((_, mut early)) = early.filter(|&(at, _)| at == transfer.host.address) {
                    early.fingerprint.subject = match transfer.movement {
                        Movement::Unmap => Fingerprinted::Sent(id),
                        _ => Fingerprinted::Overwritten(id),
                    };
                    write_fingerprint(&self.thread.journal, self.begin_ns(), &early);
                }
                // SAFETY: the driver has accepted the memory, and the call has not yet returned.
                unsafe { contents.add_transfer(&self.thread.journal, &position, transfer) };
            }
            None if contents.is_following() => contents.add_command(&position),
            None => {}
        }
        match command.kind {
            _ if !command.blocking => {}
            CommandKind::Read | CommandKind::Map => self.tell(News::Ended(&[id])),
            _ => self.tell(News::MayHaveEnded(&[id])),
        }
    }

    /// For any call, as it is recorded.
    #[inline(always)]
    pub(super) fn note_wait(&self, status: cl_int, detail: &Detail, events: &[EventId]) {
        match *detail {
            Detail::Finish(queue) => self.tell(News::Finished { queue, begin_ns: self.begin_ns() }),
            Detail::Wait | Detail::SawEnd if status == CL_SUCCESS => self.tell(News::Ended(events)),
            Detail::Wait => self.tell(News::MayHaveEnded(events)),
            _ => {}
        }
    }

    /// For a memory object that the driver has just made from these flags and this memory.
    pub fn note_initial_content(&self, memory: ObjectId, flags: u64, host: HostBytes) {
        if let Some(contents) =
            self.contents().filter(|_| flags & CL_MEM_COPY_HOST_PTR != 0 && self.is_deep())
        {
            let subject = Fingerprinted::Initial(memory);
            // SAFETY: the driver has just copied it, and the call has not yet returned.
            unsafe { contents.record(&self.thread.journal, subject, host, Reading::Direct) };
        }
    }

    #[inline(always)]
    fn tell(&self, news: News) {
        self.thread.tell_contents(news);
    }

    fn accepted_transfer(&self, command: &Command, rows: Option<(u64, Rect)>) -> Option<Accepted> {
        let (access, address) = (command.accesses.first()?, command.host?.address);
        let movement = match command.kind {
            CommandKind::Write => Movement::Write,
            CommandKind::Read => Movement::Read,
            CommandKind::Unmap => Movement::Unmap,
            CommandKind::Map => Movement::Map {
                reads: access.mode != AccessMode::Write,
                writes: access.mode != AccessMode::Read,
            },
            _ => return None,
        };
        // The host's side of a read or write may be an allocation that the host cannot touch.
        let allocation = || self.objects.regions.allocation(address);
        let is_hosts = matches!(movement, Movement::Map { .. } | Movement::Unmap)
            || allocation().is_none_or(|own| own.kind == MemoryKind::UsmHost);
        // A copy between pointers may name device memory whose allocation we did not see.
        let copies_pointers = matches!(
            self.function(),
            Function::clEnqueueSVMMemcpy
                | Function::clEnqueueSVMMemcpyARM
                | Function::clEnqueueMemcpyINTEL
        );
        let device_offset_bytes = if access.rect.is_some() { 0 } else { access.offset_bytes };
        Some(Accepted {
            movement,
            memory: access.memory,
            host: HostBytes { address, bytes: command.bytes?, rows, device_offset_bytes },
            reading: if copies_pointers && allocation().is_none() {
                Reading::Checked
            } else {
                Reading::Direct
            },
            is_blocking: command.blocking,
            is_deep: is_hosts && self.is_deep(),
        })
    }
}

pub fn position<'a>(
    command: EventId,
    queue: &Queue,
    waits: &'a [EventId],
    kind: CommandKind,
    enqueued_ns: u64,
) -> Position<'a> {
    let is_in_order = queue.backlog.is_in_order();
    let orders = matches!(kind, CommandKind::Marker | CommandKind::Barrier);
    Position {
        command,
        queue: queue.life.id,
        waits,
        follows_queue: is_in_order || (orders && waits.is_empty()),
        holds_queue: is_in_order || kind == CommandKind::Barrier,
        enqueued_ns,
    }
}
