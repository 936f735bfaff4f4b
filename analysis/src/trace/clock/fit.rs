//! Fits one line from a device's clock to the host's.

use clscope_format::limits::MAX_TIME_NS;
use serde::{Deserialize, Serialize};

use super::RawTimes;
use super::hull::{Point, UpperHull};
use crate::base::span::Span;

/// Oscillators and NTP's slewing stay within this.
const MAX_DRIFT: f64 = 1e-3;
/// The longest tick of a driver that reports ticks and calls them nanoseconds.
const MAX_TICK_NS: f64 = 1e4;
/// Without an upper bound from QUEUED, the quickest command is taken to be queued this soon.
const TYPICAL_QUEUEING_NS: f64 = 2e3;
/// How far a command may disagree with the commands around it and still count.
const OUTLIER_NS: i64 = 1_000_000;

/// How a device's timestamps map to the host's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClockFit {
    device_origin: i64,
    host_origin_ns: i64,
    /// Host nanoseconds a device tick, less one.
    drift: f64,
    /// How far an aligned time can be from the truth, if the drift is steady.
    pub error_ns: i64,
    /// When the device's last timed command ended, on its process's host clock.
    pub(crate) last_end_ns: i64,
}

impl ClockFit {
    /// How much faster the device's clock runs than the host's, in parts per million.
    pub fn drift_ppm(&self) -> f64 {
        (1.0 / (1.0 + self.drift) - 1.0) * 1e6
    }

    /// The length of a tick, where the driver does not count nanoseconds.
    pub fn tick_ns(&self) -> Option<f64> {
        (self.drift.abs() > 2.0 * MAX_DRIFT).then_some(1.0 + self.drift)
    }

    /// Never decreases as `stamp` grows.
    pub(crate) fn host_ns(&self, stamp: i64) -> i64 {
        let ticks = stamp - self.device_origin;
        let correction_ns =
            if self.drift == 0.0 { 0 } else { (ticks as f64 * self.drift).ceil() as i64 };
        let elapsed_ns = ticks.saturating_add(correction_ns);
        self.host_origin_ns.saturating_add(elapsed_ns).clamp(0, MAX_TIME_NS as i64)
    }

    /// Whether a fit that was read from a file is safe to use.
    pub(crate) fn is_sane(&self) -> bool {
        let times = [self.device_origin, self.error_ns, self.last_end_ns];
        (-1.0..MAX_TICK_NS).contains(&self.drift)
            && times.iter().all(|time| (0..=MAX_TIME_NS as i64).contains(time))
    }
}

/// One command, as the device and the host saw it.
#[derive(Clone, Copy)]
pub(crate) struct Witness {
    pub raw: RawTimes,
    /// From the begin of its enqueue call to when the host saw that it had ended.
    pub alive: Span,
    pub call_end_ns: i64,
}

impl Witness {
    fn first_stamp(&self) -> i64 {
        self.raw.queued.unwrap_or(self.raw.start)
    }

    /// Host time less device time is at least this, since no stamp is taken before the call.
    pub(super) fn least_offset_ns(&self) -> i64 {
        self.alive.start_ns - self.first_stamp()
    }

    /// Whether the command fits in the time that the host gave it.
    pub(super) fn is_possible(&self) -> bool {
        let alive_ns = self.alive.duration_ns();
        self.raw.end - self.raw.start <= alive_ns + alive_ns / 100 + OUTLIER_NS
    }
}

/// What commands prove about one clock. Upper bounds are kept mirrored, as lower bounds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    call_begins: UpperHull,
    call_ends: UpperHull,
    sightings: UpperHull,
}

fn mirrored((x, y): Point) -> Point {
    (x, -y)
}

impl Evidence {
    /// From possible commands, close in time.
    pub(super) fn of(mut commands: Vec<Witness>) -> Self {
        drop_outliers(&mut commands);

        let mut evidence = Self::default();
        let begins = commands.iter().map(|command| (command.first_stamp(), command.alive.start_ns));
        let ends =
            commands.iter().filter_map(|command| Some((command.raw.queued?, command.call_end_ns)));
        let sightings = commands.iter().map(|command| (command.raw.end, command.alive.end_ns));
        evidence.call_begins.add(begins);
        evidence.call_ends.add(ends.map(mirrored));
        evidence.sightings.add(sightings.map(mirrored));
        evidence
    }

    pub fn merge(&mut self, other: &Self) {
        self.call_begins.add(other.call_begins.points().iter().copied());
        self.call_ends.add(other.call_ends.points().iter().copied());
        self.sightings.add(other.sightings.points().iter().copied());
    }

    /// By how much the best line misses the evidence.
    pub(super) fn miss_ns(&self) -> i64 {
        let Some(bounds) = Bounds::tight(self).filter(|bounds| bounds.feasible_line().is_none())
        else {
            return 0;
        };
        let (bounds, (slope, _)) = bounds.fallback();
        -bounds.room(slope).min(0.0) as i64
    }

    /// The best line. Where the evidence of `family` fits one line, that line is used, so that
    /// devices which share a clock keep their exact order.
    pub fn fit(&self, family: &Self) -> Option<ClockFit> {
        let tight = Bounds::tight(self)?;
        let shared = Bounds::tight(family).and_then(|family| {
            let (slope, offset) = family.feasible_line()?;
            Some((slope, offset + family.height_at(slope, tight.origin)))
        });
        let (bounds, (slope, offset)) = match shared.or_else(|| tight.feasible_line()) {
            Some(line) => (tight, line),
            None => tight.fallback(),
        };
        let mut fit = ClockFit {
            device_origin: tight.origin.0,
            host_origin_ns: tight.origin.1.saturating_add(offset.ceil() as i64),
            drift: slope - 1.0,
            error_ns: (bounds.error(slope, offset).ceil() as i64).clamp(0, MAX_TIME_NS as i64),
            last_end_ns: 0,
        };
        // A coarse tick rounds both the stamps that bound the line and the one that is placed on it.
        let rounding_ns = fit.tick_ns().map_or(0, |tick_ns| (2.0 * tick_ns).ceil() as i64);
        fit.error_ns = (fit.error_ns + rounding_ns).min(MAX_TIME_NS as i64);
        fit.last_end_ns = fit.host_ns(tight.last_stamp());
        Some(fit)
    }
}

/// Drops the odd command whose stamps would drag the whole device's line away.
fn drop_outliers(commands: &mut Vec<Witness>) {
    let offset_ns = Witness::least_offset_ns;
    let step = commands.len().div_ceil(64).max(1);
    let mut sample: Vec<_> = commands.iter().step_by(step).copied().collect();
    sample.sort_by_key(offset_ns);
    let Some(typical) = sample.get(sample.len() / 2) else { return };
    let agrees = |command: &Witness| {
        let drift_ns = (command.alive.start_ns - typical.alive.start_ns).abs() / 1000;
        let allowed_ns = command.alive.duration_ns().max(typical.alive.duration_ns()) + drift_ns;
        offset_ns(command).abs_diff(offset_ns(typical)) <= (allowed_ns + OUTLIER_NS) as u64
    };
    // Where many disagree, the clock does not count nanoseconds, and all of them are needed.
    if sample.iter().filter(|command| agrees(command)).count() * 4 >= sample.len() * 3 {
        commands.retain(agrees);
    }
}

/// Lines as a slope and an offset at `origin`, and the room that the evidence leaves them.
#[derive(Clone, Copy)]
struct Bounds<'a> {
    evidence: &'a Evidence,
    origin: Point,
    /// QUEUED is believed to lie inside the enqueue call.
    trust_queued: bool,
}

impl<'a> Bounds<'a> {
    fn tight(evidence: &'a Evidence) -> Option<Self> {
        let origin = *evidence.call_begins.points().first()?;
        Some(Self { evidence, origin, trust_queued: true })
    }

    fn last_stamp(&self) -> i64 {
        self.evidence.sightings.points().last().map_or(self.origin.0, |point| point.0)
    }

    /// What to add to an offset at this origin to get it at `other`.
    fn height_at(&self, slope: f64, other: Point) -> f64 {
        slope * (other.0 - self.origin.0) as f64 - (other.1 - self.origin.1) as f64
    }

    fn lowest(&self, slope: f64) -> f64 {
        self.evidence.call_begins.support(self.origin, slope)
    }

    fn highest(&self, slope: f64) -> f64 {
        let below = |hull: &UpperHull| -hull.support(mirrored(self.origin), -slope);
        let by_calls = if self.trust_queued { below(&self.evidence.call_ends) } else { f64::MAX };
        below(&self.evidence.sightings).min(by_calls)
    }

    fn room(&self, slope: f64) -> f64 {
        self.highest(slope) - self.lowest(slope)
    }

    /// The room is concave in the slope, so a ternary search finds its peak.
    fn roomiest_slope(&self, mut low: f64, mut high: f64) -> f64 {
        for _ in 0..120 {
            let third = (high - low) / 3.0;
            if self.room(low + third) < self.room(high - third) {
                low += third
            } else {
                high -= third
            }
        }
        low
    }

    /// No drift if that fits, so that durations stay exactly the driver's.
    fn steady_slope(&self) -> f64 {
        if self.room(1.0) >= 0.0 {
            1.0
        } else {
            self.roomiest_slope(1.0 - MAX_DRIFT, 1.0 + MAX_DRIFT)
        }
    }

    fn line(&self, slope: f64) -> (f64, f64) {
        let mut lift = (self.room(slope) / 2.0).max(0.0);
        if !self.trust_queued || self.evidence.call_ends.points().is_empty() {
            lift = lift.min(TYPICAL_QUEUEING_NS);
        }
        (slope, self.lowest(slope) + lift.floor())
    }

    fn feasible_line(&self) -> Option<(f64, f64)> {
        let slope = self.steady_slope();
        // A device that stamps with the host's own clock needs no fit at all.
        let same_clock = (self.origin.0 - self.origin.1) as f64;
        if (self.lowest(1.0)..=self.highest(1.0)).contains(&same_clock) {
            return Some((1.0, same_clock));
        }
        (self.room(slope) >= 0.0).then(|| self.line(slope))
    }

    /// For a driver that stamps QUEUED late or counts ticks, or a clock that wanders. The line may
    /// break any other bound, but lets no command start before its call.
    fn fallback(self) -> (Self, (f64, f64)) {
        let loose = Self { trust_queued: false, ..self };
        let tick_ns = self.roomiest_slope(1.0, MAX_TICK_NS);
        // A coarse tick rounds stamps by up to its own length.
        if tick_ns > 1.5 && self.room(tick_ns) >= -2.0 * tick_ns {
            return (self, self.line(tick_ns));
        }
        let wandering = self.steady_slope();
        if loose.room(1.0) < 0.0 && loose.room(wandering) >= 0.0 {
            return (self, self.line(wandering));
        }
        (loose, loose.line(loose.steady_slope()))
    }

    /// The farthest that any line which fits the evidence strays from this one.
    fn error(&self, slope: f64, offset: f64) -> f64 {
        if self.room(slope) < 0.0 {
            return -self.room(slope);
        }
        let last_feasible = |mut outside: f64| {
            let mut inside = slope;
            for _ in 0..60 {
                let middle = (inside + outside) / 2.0;
                if self.room(middle) >= 0.0 { inside = middle } else { outside = middle }
            }
            inside
        };
        let ticks = (self.last_stamp() - self.origin.0) as f64;
        let extremes = [1.0 - MAX_DRIFT, 1.0 + MAX_DRIFT].map(|scale| last_feasible(slope * scale));
        let strays = extremes.into_iter().chain([slope]).flat_map(|other| {
            [self.lowest(other) - offset, self.highest(other) - offset]
                .map(|at_first| at_first.abs().max((at_first + (other - slope) * ticks).abs()))
        });
        strays.fold(0.0, f64::max)
    }
}
