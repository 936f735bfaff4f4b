//! Perfetto's protobuf format. A file is a `Trace`, and those can be written end to end.

use std::io::{self, Write};

use prost::Message;

use super::perfetto_schema::*;
use super::tracks::{Counter, Id, Sink, Slice, Track, Value};

pub struct Perfetto<W> {
    out: W,
    encoded: Vec<u8>,
}

impl<W: Write> Perfetto<W> {
    pub fn new(out: W) -> Self {
        Self { out, encoded: Vec::new() }
    }

    fn write(&mut self, packet: TracePacket) -> io::Result<()> {
        self.encoded.clear();
        let packet = Some(TracePacket { trusted_packet_sequence_id: 1, ..packet });
        Trace { packet }.encode(&mut self.encoded)?;
        self.out.write_all(&self.encoded)
    }

    fn declare(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.write(TracePacket { track_descriptor: Some(track), ..Default::default() })
    }

    fn event(&mut self, at_ns: i64, event: TrackEvent) -> io::Result<()> {
        self.write(TracePacket {
            timestamp: Some(at_ns as u64),
            track_event: Some(event),
            ..Default::default()
        })
    }
}

impl<W: Write> Sink for Perfetto<W> {
    fn group(&mut self, id: Id, name: &str) -> io::Result<()> {
        let uuid = id.into();
        let name = name.into();
        self.declare(TrackDescriptor {
            uuid,
            name,
            child_ordering: EXPLICIT_ORDER,
            ..Default::default()
        })
    }

    fn track(&mut self, track: Track, rank: u32, name: &str) -> io::Result<()> {
        self.declare(TrackDescriptor {
            uuid: track.id.into(),
            parent_uuid: track.group.into(),
            name: name.into(),
            sibling_order_rank: rank.try_into().unwrap_or(i32::MAX),
            ..Default::default()
        })
    }

    fn begin(&mut self, slice: &Slice) -> io::Result<()> {
        let flows = |arrives| slice.arrows.iter().filter(move |arrow| arrow.arrives == arrives);
        let annotation = |(name, value): (&str, Value)| {
            let (uint_value, string_value) = match value {
                Value::Number(number) => (Some(number), None),
                Value::Text(text) => (None, Some(text)),
            };
            DebugAnnotation { name: name.into(), uint_value, string_value }
        };
        let event = TrackEvent {
            r#type: SLICE_BEGIN,
            track_uuid: slice.track.id.into(),
            name: slice.name.into(),
            category: slice.category.into(),
            debug_annotations: slice.arguments().into_iter().map(annotation).collect(),
            flow_ids: flows(false).map(|arrow| arrow.id).collect(),
            terminating_flow_ids: flows(true).map(|arrow| arrow.id).collect(),
            counter_value: None,
        };
        self.event(slice.span.start_ns, event)
    }

    fn end(&mut self, track: Track, at_ns: i64) -> io::Result<()> {
        self.event(
            at_ns,
            TrackEvent { r#type: SLICE_END, track_uuid: track.id.into(), ..Default::default() },
        )
    }

    fn counter(&mut self, counter: &Counter) -> io::Result<()> {
        let uuid = counter_uuid(counter);
        let name = counter.name.into();
        let counter = Some(CounterDescriptor { unit_name: counter.unit.into() });
        self.declare(TrackDescriptor { uuid, name, counter, ..Default::default() })
    }

    fn count(&mut self, counter: &Counter, at_ns: i64, value: u64) -> io::Result<()> {
        let event = TrackEvent {
            r#type: COUNTER,
            track_uuid: counter_uuid(counter),
            counter_value: Some(value.try_into().unwrap_or(i64::MAX)),
            ..Default::default()
        };
        self.event(at_ns, event)
    }
}

/// Above every [`Id`].
fn counter_uuid(counter: &Counter) -> u64 {
    1 << Id::BITS | u64::from(counter.index)
}
