//! The ranges and marks that the program made through NVTX.
//!
//! A command belongs to the ranges that were open on its thread when it was enqueued. A range that
//! one thread began and another ended, or whose thread never called OpenCL, takes the commands of
//! every thread in its process.

use std::cmp::Reverse;
use std::sync::Arc;

use clscope_format::{Annotation, AnnotationKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::span::Span;
use crate::base::table::{ProcessIndex, ThreadIndex};
use crate::trace::catalog::Catalog;
use crate::trace::catalog::source::Source;

/// A command belongs to no more than this many ranges of its thread, and as many of its process.
const MAX_NESTING: usize = 64;

type Owner = (ProcessIndex, Option<ThreadIndex>);

#[derive(Clone, Debug)]
pub struct NamedRange {
    /// As the program spelled it; pass it through [`crate::units::printable`] to show it.
    pub name: Arc<str>,
    /// It may reach past the trace's last call. One that began before the first begins there.
    pub span: Span,
    pub is_mark: bool,
    pub process: ProcessIndex,
    /// `None` for a range of the whole process.
    pub thread: Option<ThreadIndex>,
    /// How many ranges of that thread, or of that process, were open when it began.
    pub depth: u32,
    /// The position of the latest of those.
    outer: Option<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Ranges {
    /// By start, and the outer before the inner.
    all: Vec<NamedRange>,
    /// Their positions, without those of marks.
    by_owner: FxHashMap<Owner, Vec<u32>>,
}

impl Ranges {
    pub fn read(&mut self, source: &Source) {
        let mut texts = FxHashSet::<Arc<str>>::default();
        let mut shared = |text: &str| {
            texts.get(text).cloned().unwrap_or_else(|| {
                let new = Arc::<str>::from(text);
                texts.insert(new.clone());
                new
            })
        };
        for record in source.records() {
            let Annotation { name, kind, .. } = &record.evidence;
            let is_of_process = *kind == AnnotationKind::ProcessRange;
            self.all.push(NamedRange {
                name: shared(name),

                span: source.span(&record),
                is_mark: *kind == AnnotationKind::Mark,
                process: source.process,
                thread: if is_of_process { None } else { source.ids.thread(record.thread) },
                depth: 0,
                outer: None,
            });
        }
    }

    pub fn finish(&mut self) {
        self.all.sort_by_key(|range| (range.span.start_ns, Reverse(range.span.end_ns)));
        let mut open = FxHashMap::<Owner, Vec<u32>>::default();
        for position in 0..self.all.len() {
            let NamedRange { span, process, thread, is_mark, .. } = self.all[position];
            let open = open.entry((process, thread)).or_default();
            let has_ended = |&last: &u32| self.all[last as usize].span.end_ns <= span.start_ns;
            while open.last().is_some_and(has_ended) {
                open.pop();
            }
            let range = &mut self.all[position];
            range.depth = open.len() as u32;
            range.outer = open.last().copied();
            if !is_mark {
                open.push(position as u32);
                self.by_owner.entry((process, thread)).or_default().push(position as u32);
            }
        }
    }

    fn open_at(&self, owner: Owner, time_ns: i64) -> impl Iterator<Item = &NamedRange> {
        let at = |position: u32| &self.all[position as usize];
        let positions = self.by_owner.get(&owner).map_or(&[][..], Vec::as_slice);
        let begun = positions.partition_point(|&position| at(position).span.start_ns <= time_ns);
        let latest = positions[..begun].last();
        let outwards =
            std::iter::successors(latest.copied().map(at), move |range| range.outer.map(at));
        outwards.take(MAX_NESTING).filter(move |range| range.span.contains(time_ns))
    }
}

impl Catalog {
    /// The program's NVTX ranges and marks, by start, and the outer before the inner.
    pub fn ranges(&self) -> &[NamedRange] {
        &self.extras.ranges.all
    }

    /// The ranges that a call of this thread at this time belongs to, the innermost first.
    pub(crate) fn ranges_at(
        &self,
        thread: ThreadIndex,
        time_ns: i64,
    ) -> impl Iterator<Item = &NamedRange> {
        let process = self.threads[thread].process;
        let open = |thread| self.extras.ranges.open_at((process, thread), time_ns);
        open(Some(thread)).chain(open(None))
    }
}
