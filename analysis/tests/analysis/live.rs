//! Following a file while it is being written.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use clscope_analysis::{Follower, Span, Trace};
use clscope_format::Reader;

use crate::bench::*;

/// A file of which only the first `written` bytes exist so far.
#[derive(Clone)]
struct Growing {
    bytes: Cursor<Arc<[u8]>>,
    written: Arc<AtomicU64>,
    read_bytes: Arc<AtomicU64>,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.written.load(Relaxed) - self.bytes.position();
        let count = self.bytes.by_ref().take(left).read(buffer)?;
        self.read_bytes.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

impl Seek for Growing {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let is_end = to == SeekFrom::End(0);
        self.bytes.seek(if is_end { SeekFrom::Start(self.written.load(Relaxed)) } else { to })
    }
}

#[test]
fn a_refresh_reads_only_what_is_new() {
    const REFRESHES: u64 = 40;
    let mut bench = Bench::gpus(1);
    for _ in 0..200 {
        bench.buffer(MIB, |_| {});
        (0..20)
            .for_each(|launch| _ = bench.run(|b| b.launch(0, 0, US * (launch * launch % 17 + 1))));
        bench.finish_all();
        bench.flush();
    }
    let bytes: Arc<[u8]> = bench.script.finish().into();
    let step_bytes = bytes.len() as u64 / REFRESHES;
    let (written, read_bytes) = (Arc::new(AtomicU64::new(step_bytes)), Arc::default());
    let file = Growing { bytes: Cursor::new(bytes.clone()), written, read_bytes };
    let latest = |trace: &Trace| {
        let run =
            trace.load(Span::new(trace.duration_ns - 2 * MS as i64, trace.duration_ns)).unwrap();
        let commands =
            run.commands.entries().map(|(index, command)| (run.id(index), command.span()));
        (Vec::from_iter(commands), trace.catalog.memories.len(), trace.is_whole())
    };
    let (mut reader, mut follower) = (Reader::new(file.clone()).unwrap(), Follower::default());
    for refresh in 1..=REFRESHES {
        let written = if refresh < REFRESHES { refresh * step_bytes } else { bytes.len() as u64 };
        file.written.store(written, Relaxed);
        file.read_bytes.store(0, Relaxed);
        reader = reader.grown().unwrap();
        let seen = latest(&follower.open("live".as_ref(), reader.clone()).unwrap());
        assert_eq!(seen, latest(&Trace::from_bytes(bytes[..written as usize].to_vec()).unwrap()));
        // A new chunk's header is read twice, and the search for a next one reads a cut chunk.
        let read_bytes = file.read_bytes.load(Relaxed);
        assert!(read_bytes < 3 * step_bytes || seen.2, "{read_bytes} for {step_bytes} new bytes");
    }
    assert!(reader.is_whole());
}
