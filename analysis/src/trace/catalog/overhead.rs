//! The recorder's running account of what it has cost a process.

use clscope_format::Overhead;
use itertools::Itertools;

use super::source::Source;
use crate::base::span::Span;

/// What tracing added to a run: for stacks and fingerprints, for timing commands, and for recording calls.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TracingCost {
    pub own_work_ns: i64,
    pub timing_ns: i64,
    pub calls_ns: i64,
}

impl TracingCost {
    pub fn total_ns(self) -> i64 {
        self.own_work_ns.saturating_add(self.timing_ns).saturating_add(self.calls_ns)
    }
}

/// Empty without a budget, and in the traces of recorders that kept none.
#[derive(Debug, Default)]
pub(crate) struct Account {
    /// In order of time.
    balances: Vec<(i64, Overhead)>,
}

impl Account {
    pub(super) fn read(source: &Source) -> Self {
        let records = source.records().sorted_by_key(|record| record.begin_ns);
        let balances = records.map(|record| (source.ids.time(record.begin_ns), record.evidence));
        Self { balances: balances.collect() }
    }

    /// The cost between two records is taken to be spread evenly.
    pub fn cost_in(&self, spans: &[Span]) -> Option<TracingCost> {
        self.balances.first()?;
        let part_ns = |part: fn(&Overhead) -> u64| {
            let each = spans.iter().map(|span| {
                let ns = self.balance_ns(span.end_ns, part) - self.balance_ns(span.start_ns, part);
                ns.clamp(0.0, span.duration_ns().max(0) as f64)
            });
            each.sum::<f64>() as i64
        };
        Some(TracingCost {
            own_work_ns: part_ns(|overhead| overhead.evidence_ns),
            timing_ns: part_ns(|overhead| overhead.timing_ns),
            calls_ns: part_ns(|overhead| overhead.recording_ns),
        })
    }

    fn balance_ns(&self, time_ns: i64, part: fn(&Overhead) -> u64) -> f64 {
        let later = self.balances.partition_point(|&(at_ns, _)| at_ns <= time_ns);
        let Some((before_ns, before)) = self.balances[..later].last() else { return 0.0 };
        let Some((after_ns, after)) = self.balances.get(later) else { return part(before) as f64 };
        let share =
            (time_ns as f64 - *before_ns as f64) / (*after_ns as f64 - *before_ns as f64).max(1.0);
        part(before) as f64 + share * (part(after) as f64 - part(before) as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_charged_what_was_spent_in_it() {
        let balance =
            |at_ns, recording_ns| (at_ns, Overhead { recording_ns, ..Overhead::default() });
        let account =
            Account { balances: vec![balance(0, 0), balance(1000, 10), balance(1100, 60)] };
        let cost_ns = |spans: &[Span]| account.cost_in(spans).unwrap().calls_ns;
        assert_eq!(cost_ns(&[Span::new(0, 1000)]), 10);
        assert_eq!(cost_ns(&[Span::new(0, 500), Span::new(1050, 9000)]), 5 + 25);
        assert!(Account::default().cost_in(&[Span::new(0, 1000)]).is_none());
    }
}
