//! The Paje format, for ViTE and `pj_dump`.

use std::io::{self, Write};

use clscope_analysis::Direction;
use clscope_analysis::timeline::{BarKind, LinkKind};
use clscope_chart::Theme;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tracks::{Id, Sink, Slice, Track, decimal};

/// The events that are used, with their fields. A line starts with its event's position here.
const EVENTS: [(&str, &str); 10] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineEntityValue", "Alias Type Name Color"),
    ("CreateContainer", "Time Alias Type Container Name"),
    ("DestroyContainer", "Time Type Name"),
    ("PushState", "Time Type Container Value"),
    ("PopState", "Time Type Container"),
    ("StartLink", "Time Type Container StartContainer Value Key"),
    ("EndLink", "Time Type Container EndContainer Value Key"),
];

const TYPES: &str = r#"0 R 0 "Run"
0 G R "Host or device"
0 T G "Thread or queue"
1 S T "Activity"
2 D R T T "Dependency"
2 X R T T "Transfer"
4 0 r R 0 "run"
"#;

/// One end of a link.
#[derive(Clone, Copy)]
struct LinkEnd {
    is_transfer: bool,
    arrives: bool,
    track: Id,
    key: (char, u64),
}

pub struct Paje<W> {
    out: W,
    /// Containers are made at the time of the last event, as times must not run backwards.
    now_ns: i64,
    containers: Vec<(char, Id)>,
    /// The alias of each name, for each kind.
    values: [FxHashMap<String, usize>; BarKind::COUNT],
    shown_values: FxHashSet<String>,
    /// What to write when the slice on a track ends.
    at_end: FxHashMap<Id, Vec<LinkEnd>>,
    host_transfers: u64,
}

impl<W: Write> Paje<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        for (number, (event, fields)) in EVENTS.iter().enumerate() {
            writeln!(out, "%EventDef Paje{event} {number}")?;
            for field in fields.split(' ') {
                let kind = match field {
                    "Time" => "date",
                    "Color" => "color",
                    _ => "string",
                };
                writeln!(out, "% {field} {kind}")?;
            }
            writeln!(out, "%EndEventDef")?;
        }
        out.write_all(TYPES.as_bytes())?;
        let (containers, values, shown_values, at_end) = Default::default();
        Ok(Self { out, now_ns: 0, containers, values, shown_values, at_end, host_transfers: 0 })
    }

    fn create(&mut self, kind: char, id: Id, parent: &str, name: &str) -> io::Result<()> {
        self.containers.push((kind, id));
        writeln!(self.out, "4 {} c{id} {kind} {parent} {}", decimal(self.now_ns, 9), quoted(name))
    }

    fn value(&mut self, kind: BarKind, name: &str) -> io::Result<usize> {
        if let Some(&alias) = self.values[kind as usize].get(name) {
            return Ok(alias);
        }
        let alias = self.shown_values.len();
        // A reader refuses two values of one name.
        let mut shown = quoted(name);
        while !self.shown_values.insert(shown.clone()) {
            shown.insert_str(shown.len() - 1, &format!(" [{}]", kind.name()));
        }
        let [red, green, blue, _] = Theme::LIGHT.kind(kind).to_normalized_gamma_f32();
        writeln!(self.out, "3 v{alias} S {shown} \"{red:.3} {green:.3} {blue:.3}\"")?;
        self.values[kind as usize].insert(name.into(), alias);
        Ok(alias)
    }

    fn link(
        &mut self,
        LinkEnd { is_transfer, arrives, track, key: (series, key) }: LinkEnd,
    ) -> io::Result<()> {
        let event = if arrives { 9 } else { 8 };
        let now = decimal(self.now_ns, 9);
        let (kind, value) = if is_transfer { ('X', "data") } else { ('D', "wait") };
        writeln!(self.out, "{event} {now} {kind} r c{track} {value} {series}{key}")
    }

    fn link_at_end(&mut self, track: Track, end: LinkEnd) {
        self.at_end.entry(track.id).or_default().push(end);
    }
}

impl<W: Write> Sink for Paje<W> {
    fn group(&mut self, id: Id, name: &str) -> io::Result<()> {
        self.create('G', id, "r", name)
    }

    fn track(&mut self, track: Track, _rank: u32, name: &str) -> io::Result<()> {
        self.create('T', track.id, &format!("c{}", track.group), name)
    }

    fn begin(&mut self, slice: &Slice) -> io::Result<()> {
        self.now_ns = slice.span.start_ns;
        let track = slice.track.id;
        let value = self.value(slice.kind, slice.name)?;
        writeln!(self.out, "6 {} S c{track} v{value}", decimal(self.now_ns, 9))?;
        // An arrow from every enqueue call would bury the rest.
        for arrow in slice.arrows.iter().filter(|arrow| arrow.kind != LinkKind::Enqueue) {
            let is_transfer = arrow.kind == LinkKind::Data;
            let end = LinkEnd { is_transfer, arrives: arrow.arrives, track, key: ('a', arrow.id) };
            if arrow.arrives { self.link(end)? } else { self.link_at_end(slice.track, end) }
        }
        if let Some((host, direction)) = slice.host_end {
            self.host_transfers += 1;
            let key = ('h', self.host_transfers);
            let (from, to) = if direction == Direction::HostToDevice {
                (host.id, track)
            } else {
                (track, host.id)
            };
            self.link(LinkEnd { is_transfer: true, arrives: false, track: from, key })?;
            self.link_at_end(
                slice.track,
                LinkEnd { is_transfer: true, arrives: true, track: to, key },
            );
        }
        Ok(())
    }

    fn end(&mut self, track: Track, at_ns: i64) -> io::Result<()> {
        self.now_ns = at_ns;
        writeln!(self.out, "7 {} S c{}", decimal(at_ns, 9), track.id)?;
        for end in self.at_end.remove(&track.id).unwrap_or_default() {
            self.link(end)?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let now = decimal(self.now_ns, 9);
        for (kind, id) in self.containers.iter().rev() {
            writeln!(self.out, "5 {now} {kind} c{id}")?;
        }
        writeln!(self.out, "5 {now} R r")
    }
}

/// The format has no escapes, so quotation marks become ones that end no string.
fn quoted(name: &str) -> String {
    let name = if name.is_empty() { "unnamed" } else { name };
    format!("\"{}\"", name.replace('"', "”").replace('\'', "’"))
}
