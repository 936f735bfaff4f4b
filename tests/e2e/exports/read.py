"""Reads an export with the tools that users read it with, and prints what they saw as JSON."""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree


def timeline(slices, arrow_ends, counters=()):
    """Slices are (track, name, start_ns, end_ns, arguments); arrow ends are (id, arrives, slice name)."""
    arrows = defaultdict(dict)
    for arrow, arrives, name in arrow_ends:
        arrows[arrow][arrives] = name
    return {
        "slices": slices,
        "arrows": [[ends[False], ends[True]] for ends in arrows.values()],
        "counters": dict(counters),
    }


def paje(path):
    dump = subprocess.run(
        ["pj_dump", "-l", "9", path], check=True, stdout=subprocess.PIPE, text=True
    )
    slices, links = [], Counter()
    for line in dump.stdout.split("\n"):
        if line.startswith("State, "):
            _, track, _, start, end, _, _, name = line.split(", ", 7)
            slices.append((track, name, int(Decimal(start) * 10**9), int(Decimal(end) * 10**9), {}))
        elif line.startswith("Link, "):
            links[line.split(", ")[2]] += 1
    return timeline(slices, []) | {"links": links}


def chrome(path):
    events = json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices, arrow_ends, counters, names = [], [], defaultdict(int), {}
    for event in events:
        if event["ph"] == "X":
            start, end = (int(us * 1000) for us in (event["ts"], event["ts"] + event["dur"]))
            slices.append((tracks[event["tid"]], event["name"], start, end, event["args"]))
            names[event["tid"], event["ts"]] = event["name"]
        elif event["ph"] in "sf":
            arrow_ends.append((event["id"], event["ph"] == "f", names[event["tid"], event["ts"]]))
        elif event["ph"] == "C":
            counters[event["name"]] = max(counters[event["name"]], *event["args"].values())
    return timeline(slices, arrow_ends, counters)


def perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    tracks, begun, slices, arrow_ends, counters = {}, {}, [], [], defaultdict(int)
    for packet in Trace.FromString(path.read_bytes()).packet:
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert not track.HasField("parent_uuid") or track.parent_uuid in tracks
            tracks[track.uuid] = track.name
            continue
        event = packet.track_event
        track = tracks[event.track_uuid]
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            assert event.track_uuid not in begun
            begun[event.track_uuid] = packet
            arrow_ends += [(flow, False, event.name) for flow in event.flow_ids]
            arrow_ends += [(flow, True, event.name) for flow in event.terminating_flow_ids]
        elif event.type == TrackEvent.TYPE_SLICE_END:
            first = begun.pop(event.track_uuid)
            notes = first.track_event.debug_annotations
            arguments = {note.name: getattr(note, note.WhichOneof("value")) for note in notes}
            name = first.track_event.name
            slices.append((track, name, first.timestamp, packet.timestamp, arguments))
        else:
            assert event.type == TrackEvent.TYPE_COUNTER
            counters[track] = max(counters[track], event.counter_value)
    assert not begun
    return timeline(slices, arrow_ends, counters)


def csv(path):
    import duckdb
    import pandas

    frame = pandas.read_csv(path)
    query = (
        "select count(*), sum(bytes::bigint), sum(end_ns - start_ns), max(name) from read_csv(?)"
    )
    sums = [len(frame), int(frame.bytes.sum()), int((frame.end_ns - frame.start_ns).sum())]
    return {
        "pandas": [*sums, frame.name.dropna().max()],
        "duckdb": duckdb.execute(query, [str(path)]).fetchone(),
    }


def svg(path):
    elements = list(ElementTree.parse(path).iter())
    return {
        "tags": sorted({element.tag.split("}")[1] for element in elements}),
        "attributes": sorted({name for element in elements for name in element.attrib}),
        "text": " ".join(element.text or "" for element in elements),
    }


def html(path):
    tags, attributes, text = set(), set(), []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, pairs):
            tags.add(tag)
            attributes.update(name for name, value in pairs if value != "data:,")

        def handle_data(self, data):
            text.append(data)

    Parser().feed(path.read_text())
    return {"tags": sorted(tags), "attributes": sorted(attributes), "text": " ".join(text)}


if __name__ == "__main__":
    readers = {reader.__name__: reader for reader in (paje, chrome, perfetto, csv, svg, html)}
    print(json.dumps(readers[sys.argv[1]](Path(sys.argv[2]))))
