//! When host threads were held up: blocked in a call, or building a program.

use derive_more::AddAssign;
use itertools::Itertools;

use super::driver_work::LateBuild;
use crate::base::span::{Span, SpanSet};
use crate::base::table::{CallIndex, SiteIndex, Table, TableIndex, ThreadIndex};
use crate::trace::run::Run;

/// For how long a thread was held up. Building counts as such even where it happens in a callback,
/// inside a blocking call.
#[derive(Clone, Copy, Default, PartialEq, AddAssign)]
pub(crate) struct HeldTime {
    pub blocked_ns: i64,
    pub building_ns: i64,
}

pub(crate) struct HostActivity {
    /// The blocking calls that no other encloses, in order of time.
    blocking: Vec<CallIndex>,
    building: SpanSet,
}

/// Where the last search in a thread's blocking calls ended. The next one mostly ends there too, or
/// one call later.
#[derive(Default)]
pub(crate) struct Cursor(usize);

impl HostActivity {
    pub fn of_each_thread(run: &Run, late_builds: &[LateBuild]) -> Table<ThreadIndex, Self> {
        let blocks = run.sites.map(|site| run.role_blocks(site.role));
        let mut building = run.catalog.threads.map(|_| Vec::new());
        for build in late_builds {
            building[build.thread].push(build.span.clip(run.span));
        }
        let threads = run.catalog.threads.indexes().zip(building.items);
        threads.map(|(thread, building)| Self::of(run, thread, &blocks, building)).collect()
    }

    fn of(
        run: &Run,
        thread: ThreadIndex,
        blocks: &Table<SiteIndex, bool>,
        mut building: Vec<Span>,
    ) -> Self {
        let mut blocking = Vec::<CallIndex>::new();
        for index in run.calls_of(thread).map(CallIndex::new) {
            let call = &run.calls[index];
            if blocks[call.site] {
                while blocking.last().is_some_and(|&last| run.calls[last].begin_ns >= call.begin_ns)
                {
                    blocking.pop();
                }
                blocking.push(index);
            } else if run.builds(index) {
                building.push(call.span().clip(run.span));
            }
        }
        Self { blocking, building: SpanSet::union_of(building) }
    }

    #[inline(always)]
    pub fn held_time(&self, run: &Run, span: Span, cursor: &mut Cursor) -> HeldTime {
        let is_over = |call: &CallIndex| run.calls[*call].end_ns <= span.start_ns;
        let is_first_not_over = |position: usize| {
            self.blocking.split_at_checked(position).is_some_and(|(before, after)| {
                !after.first().is_some_and(is_over) && before.last().is_none_or(is_over)
            })
        };
        if !is_first_not_over(cursor.0) {
            cursor.0 += 1;
            if !is_first_not_over(cursor.0) {
                cursor.0 = self.blocking.partition_point(is_over);
            }
        }
        let later = self.blocking[cursor.0..].iter().map(|&call| run.calls[call].span());
        held_time(later.take_while(|call| call.start_ns < span.end_ns), &self.building, span)
    }

    /// For how long any of the threads was blocked, and for how long any was building.
    pub fn of_any(run: &Run, threads: &[Self]) -> HeldTime {
        let building = threads.iter().flat_map(|thread| thread.building.spans()).copied().collect();
        let span_of = |&call: &CallIndex| run.calls[call].span();
        let blocking = threads.iter().map(|thread| thread.blocking.iter().map(span_of));
        held_time(blocking.kmerge(), &building, run.span)
    }
}

/// The time within `bounds`. The `blocking` calls are in order of their begin.
#[inline(always)]
fn held_time(blocking: impl Iterator<Item = Span>, building: &SpanSet, bounds: Span) -> HeldTime {
    let builds = building.hull().is_some_and(|hull| hull.touches(bounds));
    let building_ns = |span: Span| if builds { building.overlap_ns(span) } else { 0 };
    let mut blocked_ns = 0;
    let mut uncounted = bounds;
    for call in blocking {
        let blocked = call.clip(uncounted);
        uncounted.start_ns = blocked.end_ns;
        blocked_ns += blocked.duration_ns() - building_ns(blocked);
    }
    HeldTime { blocked_ns, building_ns: building_ns(bounds) }
}
