//! Declares groups and tracks as they are needed, and finds each slice a track that is free.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;

use clscope_analysis::timeline::Lane;
use clscope_analysis::{Catalog, DeviceIndex, ProcessIndex, Span, ThreadIndex, Trace};

use super::{Id, Sink, Track};

/// The ranks that a lane has for its tracks.
const RANKS_PER_LANE: u32 = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Process(ProcessIndex),
    Device(Option<DeviceIndex>),
}

/// A lane of the timeline, the marks of the stretches in which a device was not timed, or the NVTX
/// ranges of a thread or of a whole process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    Lane(Lane),
    Quiet(DeviceIndex),
    Ranges(ProcessIndex, Option<ThreadIndex>),
}

impl Line {
    fn label(self, catalog: &Catalog) -> String {
        match self {
            Self::Lane(lane) => lane.label(catalog),
            Self::Quiet(_) => "budget".into(),
            Self::Ranges(_, None) => "ranges".into(),
            Self::Ranges(_, Some(thread)) => {
                format!("ranges of {}", Lane::Thread(thread).label(catalog))
            }
        }
    }
}

struct Rows {
    first: Track,
    count: u32,
    free: BinaryHeap<Reverse<Track>>,
}

pub struct Roster<'a, S> {
    pub sink: S,
    is_complete: bool,
    catalog: &'a Catalog,
    groups: BTreeMap<Group, Id>,
    lanes: BTreeMap<Line, Rows>,
    /// The slices that have begun, by their end.
    open: BinaryHeap<Reverse<(i64, Track, Line)>>,
    last_id: Id,
}

impl<'a, S: Sink> Roster<'a, S> {
    pub fn new(trace: &'a Trace, sink: S) -> Self {
        let (groups, lanes, open) = Default::default();
        let (catalog, is_complete) = (&*trace.catalog, trace.losses.is_empty());
        Self { sink, is_complete, catalog, groups, lanes, open, last_id: 0 }
    }

    pub fn first_track(&mut self, lane: Line) -> io::Result<Track> {
        if let Some(rows) = self.lanes.get(&lane) {
            return Ok(rows.first);
        }
        let group = self.group(match lane {
            Line::Lane(Lane::Thread(thread)) => {
                Group::Process(self.catalog.threads[thread].process)
            }
            Line::Lane(lane) => Group::Device(lane.device(self.catalog)),
            Line::Quiet(device) => Group::Device(Some(device)),
            Line::Ranges(process, _) => Group::Process(process),
        })?;
        let first = Track { id: self.new_id(), group };
        self.sink.track(
            first,
            first.id.saturating_mul(RANKS_PER_LANE),
            &lane.label(self.catalog),
        )?;
        self.lanes.insert(lane, Rows { first, count: 1, free: [Reverse(first)].into() });
        Ok(first)
    }

    /// Ends the slices that are over by the start of `span`, and reserves a track for it.
    pub fn occupy(&mut self, lane: Line, span: Span) -> io::Result<Track> {
        self.end_until(span.start_ns)?;
        let first = self.first_track(lane)?;
        let rows = self.lanes.get_mut(&lane).expect("it has a first track");
        let track = match rows.free.pop() {
            Some(Reverse(track)) => track,
            None => {
                rows.count += 1;
                let name = format!("{} (row {})", lane.label(self.catalog), rows.count);
                let rank = first.id.saturating_mul(RANKS_PER_LANE).saturating_add(rows.count);
                let track = Track { id: self.new_id(), ..first };
                self.sink.track(track, rank, &name)?;
                track
            }
        };
        self.open.push(Reverse((span.end_ns, track, lane)));
        Ok(track)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_until(i64::MAX)?;
        self.sink.finish()
    }

    fn end_until(&mut self, now_ns: i64) -> io::Result<()> {
        while let Some(&Reverse((end_ns, track, lane))) = self.open.peek()
            && end_ns <= now_ns
        {
            self.open.pop();
            self.sink.end(track, end_ns)?;
            self.lanes.entry(lane).and_modify(|rows| rows.free.push(Reverse(track)));
        }
        Ok(())
    }

    fn group(&mut self, group: Group) -> io::Result<Id> {
        if let Some(&id) = self.groups.get(&group) {
            return Ok(id);
        }
        let id = self.new_id();
        let catalog = self.catalog;
        let name = match group {
            Group::Process(process) => {
                format!(
                    "host: {} (pid {})",
                    catalog.process_label(process),
                    catalog.processes[process].info.pid
                )
            }
            Group::Device(Some(device)) => {
                let parent = catalog.devices[device].parent;
                let part = parent.map(|parent| format!(" (part of device {})", parent.0));
                format!(
                    "device {}: {}{}",
                    device.0,
                    catalog.devices[device].label,
                    part.unwrap_or_default()
                )
            }
            Group::Device(None) => "device chosen by the platform".into(),
        };
        self.groups.insert(group, id);
        let mark = if self.is_complete { "" } else { " [incomplete trace]" };
        self.sink.group(id, &format!("{name}{mark}"))?;
        Ok(id)
    }

    fn new_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }
}
