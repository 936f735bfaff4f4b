//! Compares each upload with what its device held, and with the reads that came before it.

use std::cell::OnceCell;
use std::collections::VecDeque;

use clscope_format::CommandKind;
use rustc_hash::FxHashMap;

use super::{Shape, Source, Upload, Verdict, Waste};
use crate::base::hardware::FASTEST_HOST_WRITE_BYTES_PER_NS;
use crate::base::table::{CallIndex, CommandIndex, DeviceIndex, MemoryIndex, Table};
use crate::model::analysis::Analysis;
use crate::model::contents::Contents;
use crate::model::host_memory::{HostBytes, HostHistory, overlap};
use crate::thresholds::{MAX_CHANGED_PLACES, MAX_CHANGED_SHARE, TINY_BYTES};
use crate::trace::catalog::{Blocks, Likeness};
use crate::trace::run::{Class, Run};

/// An upload is compared with so many of the latest downloads, wherever the host kept their bytes.
const RECENT_DOWNLOADS: usize = 16;

/// The uploads of a range, apart from tiny ones: parameters and counters are meant to travel.
pub(crate) fn uploads(analysis: &Analysis, history: &HostHistory) -> Vec<Upload> {
    let run = &*analysis.run;
    let mut judge = Judge {
        run,
        history,
        returned_bytes: FxHashMap::default(),
        last_uploads: FxHashMap::default(),
        downloads: VecDeque::new(),
        host_times_ns: OnceCell::new(),
    };
    let has_fingerprints = run.catalog.has_fingerprints();
    let mut contents = Contents::default();
    let mut uploads = Vec::new();
    for command in analysis.commands_in_order() {
        let held = if has_fingerprints { contents.add(run, command) } else { None };
        let operation = run.operation(command);
        let is_transfer = matches!(run.class(command), Class::Transfer(_))
            && run.commands[command].span().is_some()
            && !operation.forwarded;
        if !is_transfer || operation.bytes < Some(TINY_BYTES) {
            continue;
        }
        match operation.kind {
            CommandKind::Write | CommandKind::Unmap => {
                uploads.extend(judge.add_upload(command, held.unwrap_or_default()));
            }
            CommandKind::Read | CommandKind::Map => judge.add_download(command),
            _ => {}
        }
    }
    uploads
}

struct Judge<'a> {
    run: &'a Run,
    history: &'a HostHistory,
    /// How much of each read has gone back to its device so far.
    returned_bytes: FxHashMap<CommandIndex, u64>,
    /// By object, offset and device.
    last_uploads: FxHashMap<(MemoryIndex, u64, DeviceIndex), CommandIndex>,
    /// The latest with a fingerprint, the newest first.
    downloads: VecDeque<CommandIndex>,
    /// How long each call's thread had spent outside OpenCL until then.
    host_times_ns: OnceCell<Table<CallIndex, i64>>,
}

impl<'a> Judge<'a> {
    fn fingerprint(&self, command: CommandIndex) -> Option<&'a Blocks> {
        self.run.catalog.fingerprint(self.run.id(command)).map(|blocks| &**blocks)
    }

    fn root(&self, command: CommandIndex) -> Option<MemoryIndex> {
        self.run.operation(command).accesses.first().map(|access| access.root)
    }

    /// Data can stay on a device only within one context.
    fn are_in_one_place(&self, one: CommandIndex, other: CommandIndex) -> bool {
        let place = |command| {
            let operation = self.run.operation(command);
            (self.run.catalog.queues[operation.queue].context, operation.device)
        };
        place(one) == place(other)
    }

    fn add_download(&mut self, command: CommandIndex) {
        if self.fingerprint(command).is_some() {
            self.downloads.push_front(command);
            self.downloads.truncate(RECENT_DOWNLOADS);
        }
    }

    /// `held` compares the upload with what the device provably held.
    fn add_upload(&mut self, command: CommandIndex, held: Likeness) -> Option<Upload> {
        let operation = self.run.operation(command);
        let (access, device) = (operation.accesses.first()?, operation.device?);
        let host = HostBytes::of(self.run, command)?;
        let last =
            self.last_uploads.insert((access.root, access.root_offset_bytes, device), command);
        let mut sources = self.sources(command, &host);
        let shape = Shape {
            device,
            offset_bytes: access.root_offset_bytes,
            bytes: host.len(),
            follows_read: !sources.is_empty(),
        };
        let checked = self.fingerprint(command).and_then(|blocks| {
            let download = self.take_equal_download(command, blocks);
            let verdict = self.verdict(command, held, &sources, download, last);
            // A mapping for reading alone still brings the data to the host.
            let keeps_read =
                matches!(verdict, Some(Verdict::Needless { waste: Waste::Unmapped, .. }));
            if let Some(read) = download
                && sources.is_empty()
                && !keeps_read
            {
                sources.push(Source { read, share_of_read: 1.0 });
            }
            verdict
        });
        let verdict = checked.unwrap_or_else(|| Verdict::Unchecked {
            suspicion: self.suspicion(command, &host, &sources, last),
        });
        let has_forerunner = last.is_some();
        Some(Upload { command, shape, memory: access.root, sources, has_forerunner, verdict })
    }

    /// The reads that filled an upload's host memory, with how many bytes of it.
    fn filling_reads(
        &self,
        upload: CommandIndex,
        host: &HostBytes,
    ) -> impl Iterator<Item = (CommandIndex, u64)> {
        let reads = self.history.filled_by(upload).iter().filter(move |&&read| {
            self.run.operation(upload).kind == CommandKind::Write
                && self.run.operation(read).kind == CommandKind::Read
                && self.run.operation(read).bytes >= Some(TINY_BYTES)
        });
        let shares = reads
            .filter_map(|&read| Some((read, HostBytes::of(self.run, read)?.shared_bytes(host))));
        shares.filter(|&(_, bytes)| bytes > 0)
    }

    /// Counts the upload's bytes as gone back. A halo that goes to a neighbour has to travel, and has no
    /// source. Once all of a read has gone back, further uploads of it are repeats.
    fn sources(&mut self, upload: CommandIndex, host: &HostBytes) -> Vec<Source> {
        let mut sources = Vec::new();
        for (read, shared_bytes) in Vec::from_iter(self.filling_reads(upload, host)) {
            let comes_back =
                self.are_in_one_place(read, upload) || self.root(read) == self.root(upload);
            let read_bytes = self.run.operation(read).bytes.unwrap_or(0);
            let returned_bytes = self.returned_bytes.entry(read).or_default();
            if comes_back && *returned_bytes < read_bytes {
                *returned_bytes = (*returned_bytes + shared_bytes).min(read_bytes);
                let share_of_read = *returned_bytes as f64 / read_bytes as f64;
                sources.push(Source { read, share_of_read });
            }
        }
        sources
    }

    fn take_equal_download(
        &mut self,
        upload: CommandIndex,
        blocks: &Blocks,
    ) -> Option<CommandIndex> {
        // Zeros equal zeros by chance.
        if blocks.is_uniform() {
            return None;
        }
        let position = self.downloads.iter().position(|&download| {
            self.are_in_one_place(download, upload) && self.fingerprint(download) == Some(blocks)
        })?;
        self.downloads.remove(position)
    }

    /// Whether a read has put new bytes into the upload's host memory since the `last` upload.
    fn is_refilled(&self, upload: CommandIndex, last: Option<CommandIndex>) -> bool {
        let begin_ns = |command| self.run.call_of(command).begin_ns;
        let Some(host) = HostBytes::of(self.run, upload) else { return false };
        self.filling_reads(upload, &host).any(|(read, _)| Some(begin_ns(read)) > last.map(begin_ns))
    }

    /// Whether the reads took their bytes from where the upload puts them.
    fn waste_of_reads(
        &self,
        upload: CommandIndex,
        mut reads: impl Iterator<Item = CommandIndex>,
    ) -> Waste {
        let extent = |command| self.run.operation(command).accesses.first().map(|at| at.extent());
        let is_same_range = |read| {
            let extents = extent(read).zip(extent(upload));
            self.root(read) == self.root(upload)
                && extents.is_some_and(|(one, other)| overlap(&one, &other))
        };
        if reads.all(is_same_range) { Waste::Returned } else { Waste::Relayed }
    }

    /// `None` where a fingerprint to compare with is missing.
    fn verdict(
        &self,
        upload: CommandIndex,
        held: Likeness,
        sources: &[Source],
        download: Option<CommandIndex>,
        last: Option<CommandIndex>,
    ) -> Option<Verdict> {
        let blocks = self.fingerprint(upload)?;
        let needless = |waste, same_bytes, may_be_chance| {
            Some(Verdict::Needless {
                waste,
                same_bytes,
                may_be_chance,
                is_sample: blocks.is_sample,
            })
        };
        let is_held = is_nearly_same(held, blocks);
        let is_at_rest = last.and_then(|last| self.fingerprint(last)) == Some(blocks);
        if self.run.operation(upload).kind == CommandKind::Unmap && is_held {
            return needless(Waste::Unmapped, held.same_bytes, false);
        }
        // Bytes that another device sent are news, even where they happen to be the same as before.
        if sources.is_empty() && self.is_refilled(upload, last) {
            return Some(Verdict::Needed);
        }
        if sources.is_empty() && download.is_none() {
            // Bytes that equal those of a recent read may have come from it, through any array of the
            // host. A halo at rest looks like that.
            let may_be_chance =
                self.downloads.iter().any(|&read| self.fingerprint(read) == Some(blocks));
            if is_held {
                return needless(Waste::Repeated, held.same_bytes, may_be_chance);
            }
            if self.fingerprint(last?)? == blocks {
                return needless(Waste::Restored, blocks.bytes, may_be_chance);
            }
            return Some(Verdict::Needed);
        }
        // Addresses say where the bytes came from better than equal contents do.
        let waste = if sources.is_empty() {
            self.waste_of_reads(upload, download.into_iter())
        } else {
            self.waste_of_reads(upload, sources.iter().map(|source| source.read))
        };
        if is_held && waste == Waste::Returned {
            return needless(waste, held.same_bytes, is_at_rest && sources.is_empty());
        }
        let likeness = match download {
            Some(_) => Likeness { same_bytes: blocks.bytes, ..Likeness::default() },
            None => self.compare_with_reads(upload, sources)?,
        };
        if is_nearly_same(likeness, blocks) {
            let is_at_rest = held.same_bytes == blocks.bytes || (is_at_rest && sources.is_empty());
            let may_be_chance = is_at_rest || blocks.is_uniform();
            return needless(Waste::Relayed, likeness.same_bytes, may_be_chance);
        }
        Some(Verdict::Needed)
    }

    fn compare_with_reads(&self, upload: CommandIndex, sources: &[Source]) -> Option<Likeness> {
        let (blocks, host) = (self.fingerprint(upload)?, self.run.operation(upload).host_range()?);
        let mut likeness = Likeness::default();
        for source in sources {
            let read_start = self.run.operation(source.read).host_range()?.start;
            let read = self.fingerprint(source.read)?;
            likeness += blocks.compare(read, [host.start, read_start], host.clone());
        }
        Some(likeness)
    }

    fn suspicion(
        &self,
        upload: CommandIndex,
        host: &HostBytes,
        sources: &[Source],
        last: Option<CommandIndex>,
    ) -> Option<(Waste, f64)> {
        let run = self.run;
        if sources.is_empty() {
            let is_repeat = run.operation(upload).kind == CommandKind::Write
                && HostBytes::of(run, last?).as_ref() == Some(host)
                && !self.is_refilled(upload, last)
                && !self.is_staged(upload, last?);
            return is_repeat.then_some((Waste::Repeated, 1.0));
        }
        // A buffer that was made since the read mostly gets other data.
        let created_ns = run.catalog.memories.lifetime(self.root(upload)?).created_ns;
        let reads = sources.iter().map(|source| source.read);
        if reads.clone().all(|read| run.call_of(read).begin_ns < created_ns) {
            return None;
        }
        let shares = reads.clone().filter_map(|read| HostBytes::of(run, read));
        let shared_bytes: u64 = shares.map(|read| read.shared_bytes(host)).sum();
        let share = (shared_bytes as f64 / host.len() as f64).min(1.0);
        Some((self.waste_of_reads(upload, reads), share))
    }

    /// Pinned memory is scarce, and is there to be refilled. So an upload from it is taken to carry
    /// new data if the host had the time for that.
    fn is_staged(&self, upload: CommandIndex, last: CommandIndex) -> bool {
        let (run, operation) = (self.run, self.run.operation(upload));
        if !operation.host.is_some_and(|host| host.pinned) {
            return false;
        }
        let [call, last_call] = [upload, last].map(|command| run.commands[command].call);
        let times_ns = self.host_times_ns.get_or_init(|| host_times_ns(run));
        let refill_ns = operation.bytes.unwrap_or(0) / FASTEST_HOST_WRITE_BYTES_PER_NS;
        run.site(call).thread != run.site(last_call).thread
            || times_ns[call] - times_ns[last_call] > refill_ns as i64
    }
}

/// The running sum of the time between calls. Only differences within one thread mean anything.
fn host_times_ns(run: &Run) -> Table<CallIndex, i64> {
    let mut total_ns = 0i64;
    let mut last_end_ns = 0;
    run.calls.map(|call| {
        total_ns = total_ns.saturating_add((call.begin_ns - last_end_ns).max(0));
        last_end_ns = call.end_ns;
        total_ns
    })
}

/// Blocks that could not be compared count as changed.
fn is_nearly_same(likeness: Likeness, upload: &Blocks) -> bool {
    let changed_bytes = upload.bytes.saturating_sub(likeness.same_bytes);
    changed_bytes as f64 <= upload.bytes as f64 * MAX_CHANGED_SHARE
        && likeness.changed_places <= MAX_CHANGED_PLACES
}
