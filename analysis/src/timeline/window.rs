//! One window of a long timeline, with what reaches it from the earlier ones: which command last
//! had the data that a transfer brings, and how many commands are still pending.

use rustc_hash::FxHashMap;

use super::data_sources::DataSources;
use super::{Gauges, Item, LinkKind, placement};
use crate::base::table::CommandIndex;
use crate::model::analysis::Analysis;

/// An end of an arrow, by its command's id. Unlike an [`Item`], it is the same in every span.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    EnqueueCall(u64),
    Command(u64),
    /// With its position among the transfers that were inferred for the command.
    Inferred(u64, u32),
}

pub struct TimelineWindow<'a> {
    pub analysis: Analysis,
    pub(crate) is_first: bool,
    /// The command on another device from which each transfer has its data.
    source_ids: &'a FxHashMap<Anchor, u64>,
    /// How many commands never ended, and are loaded no longer.
    stranded: i64,
}

/// What the windows so far leave to the next.
#[derive(Default)]
pub(super) struct TimelineCarry {
    data_sources: Option<DataSources>,
    source_ids: FxHashMap<Anchor, u64>,
    unfinished: i64,
}

impl TimelineCarry {
    pub fn add(&mut self, analysis: Analysis) -> TimelineWindow<'_> {
        let run = &*analysis.run;
        let is_first = analysis.window.is_first;
        let released = &analysis.sequence[analysis.window.released.clone()];
        let data_sources = self.data_sources.get_or_insert_with(|| DataSources::new(run));
        self.source_ids.retain(|&target, _| target.item(&analysis).is_some());
        for (source_id, target) in data_sources.follow(&analysis, released) {
            self.source_ids.extend(Anchor::of(&analysis, target).map(|to| (to, source_id)));
        }
        let unfinished_before = |until_ns: i64| {
            let is_counted = |&command: &CommandIndex| {
                run.commands[command].status().is_none()
                    && !run.operation(command).forwarded
                    && run.call_of(command).begin_ns < until_ns
            };
            run.commands.indexes().filter(is_counted).count() as i64
        };
        let stranded =
            if is_first { 0 } else { self.unfinished - unfinished_before(run.span.start_ns) };
        self.unfinished = stranded + unfinished_before(run.span.end_ns);
        TimelineWindow { analysis, is_first, source_ids: &self.source_ids, stranded }
    }
}

impl Anchor {
    /// `None` for a call that enqueued nothing.
    pub fn of(analysis: &Analysis, item: Item) -> Option<Self> {
        let run = &*analysis.run;
        let transfers = &analysis.residency.transfers;
        match item {
            Item::Call(call) => Some(Self::EnqueueCall(run.id(run.command_of(call)?))),
            Item::Command(command) => Some(Self::Command(run.id(command))),
            Item::Inferred(position) => {
                let command = transfers[position as usize].command;
                let first = transfers.partition_point(|transfer| transfer.command < command);
                Some(Self::Inferred(run.id(command), position - first as u32))
            }
            Item::Stuck(_) => None,
        }
    }

    /// `None` where its command is not loaded.
    pub fn item(self, analysis: &Analysis) -> Option<Item> {
        let (Self::EnqueueCall(id) | Self::Command(id) | Self::Inferred(id, _)) = self;
        let command = analysis.run.command_with_id(id)?;
        match self {
            Self::EnqueueCall(_) => Some(Item::Call(analysis.run.commands[command].call)),
            Self::Command(_) => Some(Item::Command(command)),
            Self::Inferred(_, nth) => {
                placement::inferred_for(analysis, command).nth(nth as usize).map(|(item, _)| item)
            }
        }
    }
}

impl TimelineWindow<'_> {
    pub fn gauges(&self) -> Gauges {
        Gauges::of(&self.analysis, self.stranded)
    }

    /// Where the arrows into a command or an inferred transfer come from, loaded or not.
    pub(crate) fn sources(&self, item: Item) -> Vec<(LinkKind, Anchor)> {
        let analysis = &self.analysis;
        let run = &*analysis.run;
        let mut sources = Vec::new();
        if let Item::Command(command) = item {
            let id = run.id(command);
            let events = run.events(run.commands[command].call);
            let inferred = 0..analysis.residency.transfers_for(command).len() as u32;
            let awaited = events.iter().filter_map(|event| event.command_id());
            sources.push((LinkKind::Enqueue, Anchor::EnqueueCall(id)));
            sources.extend(awaited.map(|id| (LinkKind::Order, Anchor::Command(id))));
            sources.extend(inferred.map(|nth| (LinkKind::Data, Anchor::Inferred(id, nth))));
        }
        if let Item::Command(_) | Item::Inferred(_) = item {
            let source_id =
                Anchor::of(analysis, item).and_then(|target| self.source_ids.get(&target));
            sources.extend(source_id.map(|&id| (LinkKind::Data, Anchor::Command(id))));
        }
        sources
    }
}
