//! A timeline of fixed resolution. It is made a window at a time, in bounded memory, and `record`
//! stores one so that a trace of any length shows at once.

use std::collections::BTreeMap;

use clscope_format::{ChunkKind, codec};
use serde::{Deserialize, Serialize};

use super::coarse::{CoarseBuilder, StoredRow};
use super::shares::ActivityBuilder;
use super::{Bar, CoarseRow, Lane, Raster, Shares, Timeline, Track, packing, placement};
use crate::base::span::Span;
use crate::model::analysis::Analysis;
use crate::model::late_facts::RerunReason;
use crate::model::windows::Pass;
use crate::totals::RunningTotals;
use crate::trace::{OpenError, Trace};

/// Raise this when the content changes, and stored overviews are computed again.
const VERSION: u32 = 1;
const BINS: u32 = 2048;
pub(super) const WINDOW_CALLS: u64 = 50_000;

/// Field order is the encoding.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    duration_ns: i64,
    device_work: Option<(i64, i64)>,
    shares: Vec<Shares>,
    lanes: Vec<(Lane, StoredRow)>,
}

/// The resolution of an overview of `span`.
pub fn bins(span: Span) -> Raster {
    Raster { span, pixels: span.duration_ns().clamp(1, BINS.into()) as u32 }
}

pub fn of(trace: &Trace, span: Span) -> Result<Timeline, OpenError> {
    Ok(compute(trace, span, |_| true)?.expect("nothing gives it up"))
}

/// Like [`of`], but tells `go_on` the share done, and gives up once that returns false.
pub fn compute(
    trace: &Trace,
    span: Span,
    go_on: impl Fn(f32) -> bool,
) -> Result<Option<Timeline>, OpenError> {
    let empty = || Builder::new(trace, span);
    // An estimate that is a little off does not show at this resolution, and is worth no second pass.
    let mut pass = Pass::new(trace, span, WINDOW_CALLS);
    let builder = pass
        .fold(RerunReason::Correction, go_on, empty, |builder, analysis| builder.add(&analysis))?;
    Ok(builder.map(Builder::finish))
}

pub(super) fn encode(overview: &Timeline) -> Vec<u8> {
    let lanes = overview.lanes.iter().filter_map(|(&lane, rows)| match rows.first()? {
        Track::Coarse(row) => Some((lane, row.to_stored())),
        Track::Exact(_) => None,
    });
    codec::encode(&Stored {
        version: VERSION,
        duration_ns: overview.span.end_ns,
        device_work: overview.device_work.map(|work| (work.start_ns, work.end_ns)),
        shares: overview.shares.to_vec(),
        lanes: lanes.collect(),
    })
}

/// The overview in the file, if there is one and it fits the trace.
pub fn stored(trace: &Trace) -> Option<Timeline> {
    decode(trace, &trace.attachment(ChunkKind::OVERVIEW)?)
}

pub(super) fn decode(trace: &Trace, bytes: &[u8]) -> Option<Timeline> {
    let stored: Stored = codec::decode(bytes).ok()?;
    let span = trace.span();
    let device_work = stored.device_work.map(|(start_ns, end_ns)| Span::new(start_ns, end_ns));
    let fits = (stored.version, stored.duration_ns) == (VERSION, span.end_ns)
        && device_work.is_none_or(|work| work.clip(span) == work && work.end_ns <= span.end_ns)
        && stored.shares.len() == trace.catalog.devices.len()
        && stored.shares.iter().all(|shares| shares.fits(span.duration_ns()))
        && stored.lanes.iter().all(|(lane, _)| lane.exists_in(&trace.catalog));
    if !fits {
        return None;
    }
    let lanes = stored.lanes.into_iter().map(|(lane, row)| {
        Some((lane, vec![Track::Coarse(CoarseRow::from_stored(row, bins(span))?)]))
    });
    let lanes = lanes.collect::<Option<_>>()?;
    Some(Timeline::new(trace.catalog.clone(), span, device_work, stored.shares.into(), lanes))
}

struct Builder<'a> {
    trace: &'a Trace,
    bins: Raster,
    device_work: Option<Span>,
    totals: RunningTotals,
    activity: ActivityBuilder,
    lanes: BTreeMap<Lane, CoarseBuilder>,
}

impl<'a> Builder<'a> {
    fn new(trace: &'a Trace, span: Span) -> Self {
        Self {
            trace,
            bins: bins(span),
            device_work: None,
            totals: RunningTotals::new(&trace.catalog, span),
            activity: ActivityBuilder::new(bins(span)),
            lanes: BTreeMap::new(),
        }
    }

    fn add(&mut self, analysis: &Analysis) {
        let run = &*analysis.run;
        self.totals.add(analysis);
        self.activity.add(analysis);
        let work = [self.device_work, placement::device_work(analysis)];
        self.device_work = work.into_iter().flatten().reduce(Span::hull);

        let mut lanes = placement::bars_by_lane(analysis);
        for bars in lanes.values_mut() {
            // The neighbouring windows draw the rest.
            bars.retain_mut(|bar| {
                let starts_here = run.owns(bar.span.start_ns);
                bar.span = bar.span.clip(run.span);
                starts_here || !bar.span.is_empty()
            });
        }
        let mut folded = BTreeMap::<Lane, Vec<Bar>>::new();
        for (&lane, bars) in &lanes {
            for &bar in bars {
                if let Some(lane) = lane.folded(bar.kind, &run.catalog) {
                    folded.entry(lane).or_default().push(bar);
                }
            }
        }
        for (lane, bars) in lanes.into_iter().chain(folded).filter(|(_, bars)| !bars.is_empty()) {
            let row = self.lanes.entry(lane).or_default();
            packing::flatten(bars).sample(self.bins, &mut |piece| row.add(piece));
        }
    }

    fn finish(self) -> Timeline {
        let rows = self.lanes.into_iter().map(|(lane, row)| (lane, row.finish(self.bins)));
        let rows = rows.chain([(Lane::Activity, self.activity.finish())]);
        let lanes = rows.map(|(lane, row)| (lane, vec![Track::Coarse(row)])).collect();
        let shares = Shares::of_each_device(&self.totals.totals);
        Timeline::new(self.trace.catalog.clone(), self.bins.span, self.device_work, shares, lanes)
    }
}
