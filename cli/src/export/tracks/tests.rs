use std::collections::BTreeSet;

use clscope_analysis::{Trace, synthetic};

use super::*;

/// Checks what [`stream`] promises, and keeps the ids of the commands.
#[derive(Default)]
struct Checker {
    now_ns: i64,
    busy: BTreeSet<Track>,
    arrows_under_way: BTreeSet<u64>,
    commands: Vec<u64>,
}

impl Checker {
    fn advance(&mut self, at_ns: i64) {
        assert!(at_ns >= self.now_ns);
        self.now_ns = at_ns;
    }
}

impl Sink for &mut Checker {
    fn group(&mut self, _: Id, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn track(&mut self, _: Track, _: u32, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn begin(&mut self, slice: &Slice) -> io::Result<()> {
        self.advance(slice.span.start_ns);
        assert!(self.busy.insert(slice.track));
        let under_way = &mut self.arrows_under_way;
        for arrow in slice.arrows {
            assert!(if arrow.arrives {
                under_way.remove(&arrow.id)
            } else {
                under_way.insert(arrow.id)
            });
        }
        self.commands
            .extend(slice.item.and_then(Item::command).map(|at| slice.excerpt.run().id(at)));
        Ok(())
    }

    fn end(&mut self, track: Track, at_ns: i64) -> io::Result<()> {
        self.advance(at_ns);
        assert!(self.busy.remove(&track));
        Ok(())
    }
}

#[test]
fn windows_join_in_order_with_each_command_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    synthetic::generate(file.path(), 60_000).unwrap();
    let trace = Trace::open(&[file.path()]).unwrap();
    let mut source =
        Source { trace: &trace, span: trace.span(), window_calls: 1, losses: Vec::new() };
    assert!(trace.windows(source.span, source.window_calls).len() > 2);

    let mut checker = Checker::default();
    stream(&mut source, &mut checker).unwrap();
    assert!(checker.busy.is_empty() && checker.arrows_under_way.is_empty());
    checker.commands.sort_unstable();
    assert!(checker.commands.into_iter().eq(0..trace.command_count()));
}
