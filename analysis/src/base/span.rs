//! Stretches of the trace's one clock, in nanoseconds from the first OpenCL call.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start_ns: i64,
    /// Exclusive.
    pub end_ns: i64,
}

impl Span {
    pub const fn new(start_ns: i64, end_ns: i64) -> Self {
        Self { start_ns, end_ns }
    }

    pub fn duration_ns(self) -> i64 {
        self.end_ns - self.start_ns
    }

    pub fn is_empty(self) -> bool {
        self.end_ns <= self.start_ns
    }

    pub fn contains(self, time_ns: i64) -> bool {
        (self.start_ns..self.end_ns).contains(&time_ns)
    }

    /// Also true where they only meet at one instant, so that nothing of zero length is missed.
    pub fn touches(self, other: Self) -> bool {
        self.start_ns <= other.end_ns && other.start_ns <= self.end_ns
    }

    /// The part inside `bounds`; empty if there is none.
    pub fn clip(self, bounds: Self) -> Self {
        let start_ns = self.start_ns.max(bounds.start_ns);
        Self::new(start_ns, self.end_ns.min(bounds.end_ns).max(start_ns))
    }

    /// The shortest span that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start_ns.min(other.start_ns), self.end_ns.max(other.end_ns))
    }
}

/// A union of spans: sorted, and none touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SpanSet(Vec<Span>);

impl SpanSet {
    pub(crate) const EMPTY: Self = Self(Vec::new());

    pub(crate) fn union_of(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.is_empty());
        // The input is a few sorted runs, one a queue, which the stable sort merges in linear time.
        spans.sort_by_key(|span| span.start_ns);
        spans.dedup_by(|next, kept| {
            let joins = next.start_ns <= kept.end_ns;
            if joins {
                kept.end_ns = kept.end_ns.max(next.end_ns);
            }
            joins
        });
        Self(spans)
    }

    pub(crate) fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn total_ns(&self) -> i64 {
        self.0.iter().map(|span| span.duration_ns()).sum()
    }

    /// From the first start to the last end.
    pub fn hull(&self) -> Option<Span> {
        Some(self.0.first()?.hull(*self.0.last()?))
    }

    /// The members that overlap `span`, unclipped.
    pub(crate) fn overlapping(&self, span: Span) -> &[Span] {
        let rest = &self.0[self.0.partition_point(|member| member.end_ns <= span.start_ns)..];
        &rest[..rest.partition_point(|member| member.start_ns < span.end_ns)]
    }

    /// The parts of the members that lie in `span`.
    pub(crate) fn within(&self, span: Span) -> impl Iterator<Item = Span> {
        self.overlapping(span).iter().map(move |member| member.clip(span))
    }

    pub(crate) fn overlap_ns(&self, span: Span) -> i64 {
        self.within(span).map(Span::duration_ns).sum()
    }

    /// The parts of `span` that the set leaves free.
    pub(crate) fn gaps(&self, span: Span) -> impl Iterator<Item = Span> {
        let members = self.overlapping(span);
        let starts = [span.start_ns].into_iter().chain(members.iter().map(|member| member.end_ns));
        let ends = members.iter().map(|member| member.start_ns).chain([span.end_ns]);
        starts.zip(ends).map(|(start, end)| Span::new(start, end)).filter(|gap| !gap.is_empty())
    }

    /// The parts of `spans`, which are sorted and apart, that the set leaves free. One linear
    /// sweep.
    pub(crate) fn uncovered(
        &self,
        mut spans: impl Iterator<Item = Span>,
    ) -> impl Iterator<Item = Span> {
        let mut members = self.0.iter().peekable();
        let mut rest = Span::default();
        std::iter::from_fn(move || {
            loop {
                if rest.is_empty() {
                    rest = spans.next()?;
                    continue;
                }
                while members.next_if(|member| member.end_ns <= rest.start_ns).is_some() {}
                let cover = members.peek().map_or(Span::new(i64::MAX, i64::MAX), |&&member| member);
                let free = Span::new(rest.start_ns, cover.start_ns.min(rest.end_ns));
                rest.start_ns = cover.end_ns;
                if !free.is_empty() {
                    return Some(free);
                }
            }
        })
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        if self.0.is_empty() || other.0.is_empty() {
            return self.clone();
        }
        Self(other.uncovered(self.0.iter().copied()).collect())
    }
}

impl FromIterator<Span> for SpanSet {
    fn from_iter<Spans: IntoIterator<Item = Span>>(spans: Spans) -> Self {
        Self::union_of(Vec::from_iter(spans))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(spans: &[(i64, i64)]) -> SpanSet {
        spans.iter().map(|&(start, end)| Span::new(start, end)).collect()
    }

    #[test]
    fn a_union_counts_overlap_once() {
        assert_eq!(set(&[(5, 9), (0, 6), (20, 20), (9, 10), (2, 3)]), set(&[(0, 10)]));
    }

    #[test]
    fn subtraction_keeps_what_is_uncovered() {
        let rest = set(&[(0, 10), (20, 30)]).without(&set(&[(2, 4), (8, 22), (30, 40)]));
        assert_eq!(rest, set(&[(0, 2), (4, 8), (22, 30)]));
    }
}
