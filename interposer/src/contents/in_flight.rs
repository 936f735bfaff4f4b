//! The transfers whose host memory belongs to the driver, and what tells the program that it has it
//! back.
//!
//! The program may reuse or free that memory as soon as it can know that the transfer has ended, so
//! the call that first tells it is our last chance to read it. That call may name any command that
//! had to wait for the transfer. So while transfers are in flight, each has a bit, and each new
//! command gets the bits of all that it comes after.

use clscope_format::{EventId, Fingerprinted, ObjectId};
use rustc_hash::FxHashMap;

use super::hash::HostBytes;

/// One bit for each transfer in flight.
type Transfers = u64;
/// After so many commands without a wait, we give up on the transfers before them.
const MAX_FOLLOWERS: usize = 4096;

pub struct Transfer {
    pub memory: ObjectId,
    pub host: HostBytes,
    /// The driver writes the memory.
    pub fills_host: bool,
    pub is_map: bool,
    /// It is a map that lets the program write.
    pub opens_mapping: bool,
    /// What to fingerprint it as when it has ended, if at all.
    pub subject: Option<Fingerprinted>,
}

/// A command's place in the order of the program's work.
pub struct Position<'a> {
    pub command: EventId,
    pub queue: ObjectId,
    pub waits: &'a [EventId],
    /// It comes after all earlier commands of its queue; it comes before all later ones.
    pub follows_queue: bool,
    pub holds_queue: bool,
    pub enqueued_ns: u64,
}

#[derive(Default)]
struct QueueState {
    /// What has ended once the queue is empty, and when that last grew.
    all: Transfers,
    grown_ns: u64,
    /// What its next command comes after.
    holding: Transfers,
}

#[derive(Default)]
pub struct InFlight {
    slots: Vec<Option<Transfer>>,
    commands: FxHashMap<EventId, Transfers>,
    queues: FxHashMap<ObjectId, QueueState>,
    /// When we last gave up on a transfer that may still be filling host memory.
    lost_track_ns: Option<u64>,
}

impl InFlight {
    pub fn is_empty(&self) -> bool {
        self.slots.iter().all(Option::is_none)
    }

    /// It holds until the next `clFinish`.
    pub fn has_lost_track(&self) -> bool {
        self.lost_track_ns.is_some()
    }

    pub fn may_be_filling(&self, host: &HostBytes) -> bool {
        let mut transfers = self.slots.iter().flatten();
        self.has_lost_track() || transfers.any(|own| own.fills_host && own.host.may_overlap(host))
    }

    /// For memory that is about to change or go, and then tells nothing of earlier transfers.
    pub fn spoil(&mut self, host: &HostBytes) {
        let overlapping = self.slots.iter_mut().flatten().filter(|own| own.host.may_overlap(host));
        overlapping.for_each(|transfer| transfer.subject = None);
    }

    pub fn add_command(&mut self, position: &Position, transfer: Option<Transfer>) {
        let is_full =
            self.slots.len() == Transfers::BITS as usize && self.slots.iter().all(Option::is_some);
        let gives_up = self.commands.len() >= MAX_FOLLOWERS || (is_full && transfer.is_some());
        if gives_up && self.take(Transfers::MAX).iter().any(|transfer| transfer.fills_host) {
            self.lost_track_ns = Some(position.enqueued_ns);
        }
        let mut after = self.before(position.waits) | transfer.map_or(0, |own| self.give_bit(own));
        if let Some(queue) = self.queues.get(&position.queue) {
            after |= if position.follows_queue { queue.all } else { queue.holding };
        }
        if after == 0 {
            return;
        }
        self.commands.insert(position.command, after);
        let queue = self.queues.entry(position.queue).or_default();
        if after & !queue.all != 0 {
            (queue.all, queue.grown_ns) = (queue.all | after, position.enqueued_ns);
        }
        queue.holding |= if position.holds_queue { after } else { 0 };
    }

    /// Removes the transfers that have ended if these commands have.
    pub fn end_with(&mut self, commands: &[EventId]) -> Vec<Transfer> {
        self.take(self.before(commands))
    }

    /// Likewise for a `clFinish` that began at `begin_ns`.
    pub fn end_queue(&mut self, queue: ObjectId, begin_ns: u64) -> Vec<Transfer> {
        self.lost_track_ns.take_if(|lost_ns| *lost_ns < begin_ns);
        let Some(&QueueState { all, grown_ns, .. }) = self.queues.get(&queue) else {
            return Vec::new();
        };
        let mut ended = self.take(all);
        // Another thread has enqueued meanwhile, so some of them may not have ended.
        if grown_ns > begin_ns {
            ended.clear();
        }
        ended
    }

    /// Likewise for a memory object that the driver has destroyed.
    pub fn end_memory(&mut self, memory: ObjectId) -> Vec<Transfer> {
        let mut ended = 0;
        for (bit, slot) in self.slots.iter().enumerate() {
            if slot.as_ref().is_some_and(|transfer| transfer.memory == memory) {
                ended |= 1 << bit;
            }
        }
        self.take(ended)
    }

    fn before(&self, commands: &[EventId]) -> Transfers {
        commands.iter().filter_map(|id| self.commands.get(id)).fold(0, |all, own| all | own)
    }

    fn give_bit(&mut self, transfer: Transfer) -> Transfers {
        let free = self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[free] = Some(transfer);
        1 << free
    }

    fn take(&mut self, transfers: Transfers) -> Vec<Transfer> {
        if transfers == 0 {
            return Vec::new();
        }
        self.commands.retain(|_, after| {
            *after &= !transfers;
            *after != 0
        });
        self.queues.retain(|_, queue| {
            (queue.all, queue.holding) = (queue.all & !transfers, queue.holding & !transfers);
            queue.all != 0
        });
        let slots = self.slots.iter_mut().enumerate().filter(|(bit, _)| transfers >> bit & 1 != 0);
        slots.filter_map(|(_, slot)| slot.take()).collect()
    }
}
