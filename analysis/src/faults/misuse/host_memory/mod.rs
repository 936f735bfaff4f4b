//! The host's side of a non-blocking transfer belongs to the driver until the program has learned that
//! the transfer ended.
//!
//! Commands are taken in the order in which they were enqueued. Only the transfers whose end the host
//! does not know yet go on to the next window, so two are paired however far apart they are.

mod changed_source;
mod order;
mod pending;
mod reach;
mod unawaited;

use clscope_format::CommandKind::{self, Map, Read, Unmap, Write};

use self::changed_source::ChangedSources;
use self::order::{Order, may_be_held_back};
use self::pending::{Pending, PendingTransfers};
use self::reach::reaches_host;
use self::unawaited::Results;
use super::Tally;
use crate::base::table::CommandIndex;
use crate::faults::{Fault, PROVEN_ERROR};
use crate::model::analysis::Analysis;
use crate::model::host_memory::HostBytes;
use crate::model::races::RaceSearch;
use crate::totals::overall::Overall;
use crate::trace::catalog::Catalog;
use crate::trace::run::Run;

#[derive(Default)]
pub(super) struct HostMemory {
    reads: PendingTransfers,
    writes: PendingTransfers,
    maps: PendingTransfers,
    order: Order,
    changed: ChangedSources,
    results: Results,
    /// False where one in-order queue orders everything.
    may_lack_order: bool,
    /// By whether the two transfers are of one context.
    unordered: Tally<bool>,
}

fn has_non_blocking(run: &Run, kind: CommandKind) -> bool {
    run.operations.iter().any(|operation| operation.kind == kind && !operation.blocking)
}

impl HostMemory {
    pub fn new(catalog: &Catalog) -> Self {
        Self {
            changed: ChangedSources::new(catalog),
            results: Results::new(catalog),
            may_lack_order: RaceSearch::applies_to(catalog),
            ..Self::default()
        }
    }

    pub fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        self.changed.note_indirect_access(run);
        let follows_results =
            !self.reads.is_empty() || self.results.is_waiting() || has_non_blocking(run, Read);
        let follows_maps = !self.maps.is_empty() || has_non_blocking(run, Map);
        let follows_all = follows_results || follows_maps || self.changed.is_waiting();
        let follows_writes = self.may_lack_order
            && (!self.writes.is_empty() || has_non_blocking(run, Write))
            && (!analysis.window.is_last || run.operations.iter().any(|read| read.kind == Read));
        if !follows_all && !follows_writes {
            return;
        }
        let known_ns = analysis.known_ns();
        let mut order = std::mem::take(&mut self.order);
        order.begin_window(analysis, known_ns, self.pending_mut());
        let reaches_host = run.operations.map(|operation| reaches_host(&run.catalog, operation));
        let is_followed = run
            .operations
            .map(|operation| !operation.forwarded && (follows_all || operation.host.is_some()));
        let mut commands = Vec::from_iter(run.commands.indexes().filter(|&command| {
            is_followed[run.commands[command].operation] && run.owns(run.call_of(command).begin_ns)
        }));
        if !analysis.graph.is_sequential {
            commands.sort_by_key(|&command| run.call_of(command).begin_ns);
        }
        for command in commands {
            if follows_results {
                self.results.add_command(run, command);
            }
            if let Some(bytes) = HostBytes::of(run, command) {
                let transfer = Pending::new(run, command, known_ns[command]);
                self.add_transfer(analysis, &mut order, command, transfer, &bytes);
            }
            if reaches_host[run.commands[command].operation] {
                self.results.add_user(run, command, &mut self.reads);
            }
            if self.changed.is_waiting() {
                self.changed.add_filler(run, command, known_ns[command]);
            }
        }
        for transfers in [&mut self.reads, &mut self.writes, &mut self.maps] {
            transfers.drop_ended(run.span.end_ns - 1);
        }
        self.changed.end_window(run);
        self.results.end_window(analysis, !self.reads.is_empty());
        order.end_window(analysis, known_ns, self.pending_mut());
        self.order = order;
    }

    fn pending_mut(&mut self) -> impl Iterator<Item = &mut Pending> {
        let transfers = [&mut self.reads, &mut self.writes, &mut self.maps];
        let transfers = transfers.into_iter().flat_map(PendingTransfers::iter_mut);
        transfers.chain(self.changed.pending_mut()).chain(self.results.pending_mut())
    }

    fn add_transfer(
        &mut self,
        analysis: &Analysis,
        order: &mut Order,
        command: CommandIndex,
        mut new: Pending,
        bytes: &HostBytes,
    ) {
        let run = &*analysis.run;
        let catalog = &*run.catalog;
        let now_ns = new.cited.call.start_ns;
        let is_blocking = run.operation(command).blocking;
        let read = self.reads.meeting(bytes, now_ns);
        let map = self.maps.meeting(bytes, now_ns);
        let opposite = match new.cited.kind {
            Write => read,
            Read => self.writes.meeting(bytes, now_ns),
            _ => None,
        };
        if let Some(earlier) = opposite
            && earlier.surely_meets(&new, catalog)
            && !order.may_precede(analysis, &earlier, command)
        {
            let [first, second] = [&earlier, &new].map(|side| catalog.queues[side.queue].context);
            let shares_context = first == second;
            let describe = || unordered(&earlier, &new, shares_context, catalog);
            self.unordered.entry(shares_context).or_insert_with(describe).add(&new.cited);
        }
        match new.cited.kind {
            Write => {
                if self.changed.is_waiting() {
                    let is_being_filled = read.is_some() || map.is_some();
                    self.changed.add_write(run, command, &new, bytes, is_being_filled);
                }
                if read.is_some() {
                    self.reads.mark_used(bytes);
                }
                if self.may_lack_order && !is_blocking {
                    self.writes.replace(bytes, new, false);
                }
            }
            Read => {
                self.results.add_read(run, command, &mut new, read);
                self.changed.excuse(bytes, now_ns);
                self.reads.replace(bytes, new, is_blocking);
            }
            Map => {
                self.changed.excuse(bytes, now_ns);
                return self.maps.replace(bytes, new, is_blocking);
            }
            Unmap => {
                if let Some(map) = map
                    && !may_be_held_back(run, command)
                {
                    self.results.add_early_unmap(run, command, &new, &map);
                }
                return self.maps.remove(bytes);
            }
            _ => {}
        }
        if map.is_some() {
            self.maps.mark_used(bytes);
        }
    }

    pub fn faults(&mut self, overall: &Overall) -> Vec<Fault> {
        let mut faults = self.results.faults(overall, &mut self.reads);
        faults.extend(self.changed.fault(&overall.catalog));
        faults.extend(std::mem::take(&mut self.unordered).into_values());
        faults
    }
}

fn unordered(first: &Pending, second: &Pending, shares_context: bool, catalog: &Catalog) -> Fault {
    let message = format!(
        "A non-blocking {} on queue {} and a later {} on queue {} use the same host memory, and \
         nothing orders them. The write may send the bytes from before the read, or from after it.",
        first.cited.phrase(catalog),
        first.queue.0,
        second.cited.phrase(catalog),
        second.queue.0,
    );
    let fix = if shares_context {
        "Put the first transfer's event in the second one's wait list, and clFlush the first one's \
         queue if that is another. If they are unrelated, give each host memory of its own."
    } else {
        "Wait for the first transfer on the host before enqueuing the second, since a wait list takes \
         no event of another context. If they are unrelated, give each host memory of its own."
    };
    Fault::new(PROVEN_ERROR, message, fix)
        .headed("a read and a write of the same host memory, in no order".into())
}
