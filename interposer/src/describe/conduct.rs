//! Writes the evidence of hangs, leaked events, shared kernels and host memory that is reused.
//!
//! The hooks call these on their usual paths, so each begins with a test that nearly always ends
//! it. None draws a conclusion: the analysis holds each record against the rest of the trace.

use std::hash::{BuildHasher, Hasher};

use clscope_format::{
    Awaiting, ChangedSource, Command, EventBalance, EventId, ObjectId, OverwrittenArgument,
};
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::call::{ActiveCall, PendingWrite, Thread};
use crate::driver::scope::InCallback;
use crate::driver::{Function, Handle};
use crate::objects::{Kernel, Setting};

/// A fingerprint covers this many pieces of this many bytes, spread evenly.
const PIECES: u64 = 16;
const PIECE_BYTES: u64 = 16;

impl Thread {
    /// Follows the references that the program holds to events. `handle` has gained or lost one.
    #[inline(always)]
    pub fn count_event(&self, handle: Handle, change: i64) {
        if let Some(references) = self.watch.events.add(change) {
            self.write_event_balance(handle, references);
        }
    }

    #[cold]
    fn write_event_balance(&self, handle: Handle, references: i64) {
        if self.journal.session.is_recording() {
            let (examples, at_ns) =
                (self.process.events.some_held_near(handle), self.clock.last_ns());
            self.journal.evidence(at_ns, at_ns, &EventBalance { references, examples });
        }
    }
}

impl ActiveCall {
    /// Runs a call that blocks until `queue` has drained and `events` have ended.
    #[inline(always)]
    pub fn awaiting<T>(
        &self,
        queue: Option<ObjectId>,
        events: impl ExactSizeIterator<Item = EventId>,
        block: impl FnOnce() -> T,
    ) -> T {
        let event_count = u8::try_from(events.len()).unwrap_or(u8::MAX);
        let event = events.reduce(|best, next| if best.as_user().is_some() { best } else { next });
        let (journal, waits) = (&self.thread.journal, &self.thread.watch.waits);
        journal.set_awaiting(Awaiting {
            queue,
            event,
            event_count,
            is_in_callback: InCallback::now(),
        });
        let result = block();
        journal.set_awaiting(Awaiting::default());
        waits.set(waits.get() + 1);
        result
    }

    /// Before the launch is recorded.
    #[inline(always)]
    pub fn watch_launch(&self, kernel: &Kernel) {
        if kernel.sharing.is_shared() {
            self.watch_shared_launch(kernel);
        }
    }

    #[cold]
    fn watch_shared_launch(&self, kernel: &Kernel) {
        let journal = &self.thread.journal;
        if let Some(Setting { index, set_ns, overwritten_by: Some(overwritten_by), .. }) =
            kernel.sharing.launch(journal.thread)
            && let Some(launch) = journal.next_command()
        {
            let kernel = kernel.life.id;
            let evidence = OverwrittenArgument { launch, kernel, index, overwritten_by };
            journal.evidence(set_ns, self.end_ns(), &evidence);
        }
    }

    /// Looks at a write that the driver has accepted, before it is recorded. Its source is read only
    /// where the thread has just given the same one to another write, and has not waited since.
    #[inline(always)]
    pub fn watch_write(&self, command: &Command) {
        if self.function() == Function::clEnqueueWriteBuffer && !command.blocking {
            self.watch_non_blocking_write(command);
        }
    }

    fn watch_non_blocking_write(&self, command: &Command) -> Option<()> {
        let (watch, later) = (&self.thread.watch, self.thread.journal.next_command()?);
        let (source, waits) = ((command.host?.address, command.bytes?), watch.waits.get());
        let slot = &watch.writes[FxBuildHasher.hash_one(source.0) as usize % watch.writes.len()];
        let earlier = slot.get().filter(|old| (old.source, old.waits) == (source, waits));
        // Kernels may change SVM, and the host may be unable to read a device's allocation.
        let is_compared = earlier.is_some()
            && watch.changed_sources.get() < ChangedSource::MAX_RECORDS
            && self.objects.regions.allocation(source.0).is_none();
        // SAFETY: the driver has accepted these bytes as its source. The program must keep them
        // until the write ends, which it cannot know of before this call returns.
        let fingerprint = is_compared.then(|| unsafe { fingerprint(source) });
        slot.set(Some(PendingWrite { command: later, source, waits, fingerprint }));
        if earlier?.fingerprint? != fingerprint? {
            watch.changed_sources.set(watch.changed_sources.get() + 1);
            self.evidence(&ChangedSource { earlier: earlier?.command, later });
        }
        Some(())
    }
}

/// # Safety
/// `bytes` from `address` on are readable.
unsafe fn fingerprint((address, bytes): (u64, u64)) -> u64 {
    let (piece_bytes, mut hasher) = (PIECE_BYTES.min(bytes), FxHasher::default());
    for piece in 0..PIECES {
        let first = address + (bytes - piece_bytes) * piece / (PIECES - 1);
        for place in first..first + piece_bytes {
            // SAFETY: by this function's contract. A device may be writing there meanwhile.
            hasher.write_u8(unsafe { (place as *const u8).read_volatile() });
        }
    }
    hasher.finish()
}
