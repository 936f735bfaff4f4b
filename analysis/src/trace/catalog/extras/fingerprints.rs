//! The fingerprints of transfers, and how two of them compare.

use std::ops::Range;
use std::sync::Arc;

use clscope_format::{Fingerprint, Fingerprinted, SampledFingerprint};
use derive_more::AddAssign;
use rustc_hash::FxHashMap;

use crate::base::table::MemoryIndex;
use crate::trace::catalog::Catalog;
use crate::trace::catalog::source::Source;

/// 256 TiB, as for a command.
const MAX_BYTES: u64 = 1 << 48;

/// The hashes of some bytes, block by block.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Blocks {
    pub bytes: u64,
    block_bytes: u64,
    /// By how much the first block is short.
    lead_bytes: u64,
    hashes: Box<[u64]>,
    /// Each hash covers only the start of its block, so blocks that compare as the same may differ.
    pub is_sample: bool,
}

/// How some bytes compare with earlier ones. Only blocks with the same edges can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, AddAssign)]
pub(crate) struct Likeness {
    pub same_bytes: u64,
    /// Of the blocks in which anything differs.
    pub changed_bytes: u64,
    /// In how many separate places those lie.
    pub changed_places: u64,
}

impl Blocks {
    /// `None` where its numbers contradict each other.
    fn checked(fingerprint: Fingerprint, is_sample: bool) -> Option<Self> {
        let Fingerprint { bytes, block_bytes, first_block_bytes, hashes, .. } = fingerprint;
        let lead_bytes = block_bytes.checked_sub(first_block_bytes)?;
        let is_sound = (1..=MAX_BYTES).contains(&bytes)
            && block_bytes <= MAX_BYTES
            && first_block_bytes > 0
            && (lead_bytes + bytes).div_ceil(block_bytes) == hashes.len() as u64;
        is_sound.then(|| Self { bytes, block_bytes, lead_bytes, hashes: hashes.into(), is_sample })
    }

    /// The bytes and the hash of the block that holds this byte.
    fn block_at(&self, byte: u64) -> Option<(Range<u64>, u64)> {
        if byte >= self.bytes {
            return None;
        }
        let number = (byte + self.lead_bytes) / self.block_bytes;
        let edge = |number: u64| {
            (number * self.block_bytes).saturating_sub(self.lead_bytes).min(self.bytes)
        };
        Some((edge(number)..edge(number + 1), self.hashes[number as usize]))
    }

    /// Compares the blocks that lie wholly `within` a range. `start` and `earlier_start` say where
    /// each one's first byte lies. All three are addresses, or all are offsets in one object.
    pub fn compare(
        &self,
        earlier: &Self,
        [start, earlier_start]: [u64; 2],
        within: Range<u64>,
    ) -> Likeness {
        let wanted = within.start.saturating_sub(start)..within.end.saturating_sub(start);
        let earlier_hash = |block: &Range<u64>| {
            let there = start.saturating_add(block.start).checked_sub(earlier_start)?;
            let (other, hash) = earlier.block_at(there)?;
            (other == (there..there + (block.end - block.start))).then_some(hash)
        };
        let mut likeness = Likeness::default();
        let mut was_changed = false;
        let mut next = wanted.start;
        while let Some((block, hash)) = self.block_at(next)
            && block.end <= wanted.end
        {
            next = block.end;
            if block.start < wanted.start {
                continue;
            }
            let Some(earlier_hash) = earlier_hash(&block) else { continue };
            if hash == earlier_hash {
                likeness.same_bytes += block.end - block.start;
            } else {
                likeness.changed_bytes += block.end - block.start;
                likeness.changed_places += u64::from(!was_changed);
            }
            was_changed = hash != earlier_hash;
        }
        likeness
    }

    /// Whether its inner blocks are all the same, as those of zeros are.
    pub fn is_uniform(&self) -> bool {
        let inner = self.hashes.get(1..self.hashes.len() - 1).unwrap_or_default();
        inner.len() > 1 && inner.iter().all(|&hash| hash == inner[0])
    }
}

#[derive(Debug, Default)]
pub(super) struct Fingerprints {
    /// What each command sent or received, by its id.
    carried: FxHashMap<u64, Arc<Blocks>>,
    changed_in_flight: FxHashMap<u64, u64>,
    /// For a read, whether its target held all the same bytes before.
    brought_nothing_new: FxHashMap<u64, bool>,
    initial: FxHashMap<MemoryIndex, Arc<Blocks>>,
}

impl Fingerprints {
    pub fn read(&mut self, source: &Source) {
        // A transfer's second fingerprint is only compared with its first.
        let mut seconds = Vec::new();
        let whole = source.evidence::<Fingerprint>().map(|whole| (whole, false));
        let samples =
            source.evidence::<SampledFingerprint>().map(|sample| (sample.fingerprint, true));
        for (fingerprint, is_sample) in whole.chain(samples) {
            let subject = fingerprint.subject;
            let Some(blocks) = Blocks::checked(fingerprint, is_sample) else { continue };
            match subject {
                Fingerprinted::Sent(command) | Fingerprinted::Received(command) => {
                    self.carried
                        .extend(source.command_id(command).map(|id| (id, Arc::new(blocks))));
                }
                Fingerprinted::SentAtEnd(command) | Fingerprinted::Overwritten(command) => {
                    seconds.extend(source.command_id(command).map(|id| (id, subject, blocks)));
                }
                Fingerprinted::Initial(memory) => {
                    if let Ok(Some(memory)) = source.ids.memory(memory) {
                        self.initial.insert(memory, Arc::new(blocks));
                    }
                }
            }
        }
        for (id, subject, second) in seconds {
            let Some(first) = self.carried.get(&id) else { continue };
            if let Fingerprinted::SentAtEnd(_) = subject {
                let likeness = second.compare(first, [0, 0], 0..second.bytes);
                self.changed_in_flight.insert(id, likeness.changed_bytes);
            } else {
                self.brought_nothing_new.insert(id, second == **first);
            }
        }
    }
}

impl Catalog {
    pub(crate) fn has_fingerprints(&self) -> bool {
        let fingerprints = &self.extras.fingerprints;
        !fingerprints.carried.is_empty() || !fingerprints.initial.is_empty()
    }

    /// What a transfer carried, where that is known.
    pub(crate) fn fingerprint(&self, command_id: u64) -> Option<&Arc<Blocks>> {
        if self.changed_in_flight(command_id).is_some_and(|bytes| bytes > 0) {
            return None;
        }
        self.extras.fingerprints.carried.get(&command_id)
    }

    /// What `CL_MEM_COPY_HOST_PTR` put into an object.
    pub(crate) fn initial_fingerprint(&self, memory: MemoryIndex) -> Option<&Arc<Blocks>> {
        self.extras.fingerprints.initial.get(&memory)
    }

    /// How much of a non-blocking write's source, in whole blocks, the host changed between the call
    /// and the first moment at which it knew that the write had ended. `None` where that is unknown.
    pub(crate) fn changed_in_flight(&self, command_id: u64) -> Option<u64> {
        self.extras.fingerprints.changed_in_flight.get(&command_id).copied()
    }

    /// The ids of the writes of which [`Self::changed_in_flight`] is more than nothing, in no order.
    pub(crate) fn writes_changed_in_flight(&self) -> impl Iterator<Item = u64> {
        let compared = self.extras.fingerprints.changed_in_flight.iter();
        compared.filter(|&(_, &bytes)| bytes > 0).map(|(&id, _)| id)
    }

    /// Whether the target of a read held all that the read brought. `None` where that is unknown.
    pub(crate) fn brought_nothing_new(&self, command_id: u64) -> Option<bool> {
        self.extras.fingerprints.brought_nothing_new.get(&command_id).copied()
    }
}
