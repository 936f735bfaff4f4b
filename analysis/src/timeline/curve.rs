//! A quantity that changes in steps, such as the bytes allocated.

use super::Raster;
use crate::base::span::Span;

const FAN_OUT: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Curve {
    /// When each step begins. The value is zero before the first.
    times_ns: Vec<i64>,
    values: Vec<u64>,
    /// The peaks of ever larger blocks of steps.
    peaks: Vec<Vec<u64>>,
    /// The area under the curve before each block of [`FAN_OUT`] steps.
    areas: Vec<f64>,
}

impl Curve {
    /// From the times at which the value rises or falls, and by how much.
    pub(super) fn new(mut changes: Vec<(i64, i64)>) -> Self {
        changes.sort_by_key(|&(at_ns, _)| at_ns);
        let mut value = 0i128;
        let steps = changes.chunk_by(|a, b| a.0 == b.0).map(|together| {
            value += together.iter().map(|&(_, change)| i128::from(change)).sum::<i128>();
            (together[0].0, value.clamp(0, u64::MAX.into()) as u64)
        });
        let (times_ns, values): (Vec<_>, Vec<_>) = steps.unzip();
        let mut peaks: Vec<Vec<u64>> = Vec::new();
        while let top @ [_, _, ..] = &peaks.last().unwrap_or(&values)[..] {
            peaks.push(top.chunks(FAN_OUT).map(highest).collect());
        }
        let mut curve = Self { times_ns, values, peaks, areas: Vec::new() };
        let mut area = 0.0;
        for step in 0..curve.values.len() {
            if step % FAN_OUT == 0 {
                curve.areas.push(area);
            }
            area += curve.area_of(step, i64::MAX);
        }
        curve
    }

    /// Of one step, up to `until_ns` at most.
    fn area_of(&self, step: usize, until_ns: i64) -> f64 {
        let end_ns = self.times_ns.get(step + 1).map_or(until_ns, |&ns| ns.min(until_ns));
        self.values[step] as f64 * end_ns.saturating_sub(self.times_ns[step]) as f64
    }

    /// The mean value in each pixel.
    pub fn means(&self, raster: Raster) -> impl Iterator<Item = f64> {
        let mut begun = 0;
        let mut area_until = move |at_ns: i64| {
            begun += count_before(&self.times_ns[begun..], at_ns);
            let Some(block) = begun.checked_sub(1).map(|last| last / FAN_OUT) else { return 0.0 };
            (block * FAN_OUT..begun)
                .fold(self.areas[block], |sum, step| sum + self.area_of(step, at_ns))
        };
        let mut before = area_until(raster.span.start_ns);
        (0..raster.pixels).map(move |pixel| {
            let span = raster.pixel_span(pixel);
            let after = area_until(span.end_ns);
            let area = after - std::mem::replace(&mut before, after);
            if span.duration_ns() == 0 {
                self.value_at(span.start_ns) as f64
            } else {
                area / span.duration_ns() as f64
            }
        })
    }

    pub fn peak(&self) -> u64 {
        highest(self.peaks.last().unwrap_or(&self.values))
    }

    /// Each time at which the value changes, and the value from then on.
    pub fn steps(&self) -> impl Iterator<Item = (i64, u64)> {
        self.times_ns.iter().copied().zip(self.values.iter().copied())
    }

    pub fn value_at(&self, at_ns: i64) -> u64 {
        let begun = self.times_ns.partition_point(|&step_ns| step_ns <= at_ns);
        begun.checked_sub(1).map_or(0, |step| self.values[step])
    }

    /// The highest value in each pixel, so that no spike is lost.
    pub fn sample(&self, raster: Raster) -> impl Iterator<Item = u64> {
        let mut begun = 0;
        (0..raster.pixels).map(move |pixel| {
            let Span { start_ns, end_ns } = raster.pixel_span(pixel);
            begun += count_before(&self.times_ns[begun..], start_ns + 1);
            let first = begun.saturating_sub(1);
            begun += count_before(&self.times_ns[begun..], end_ns);
            self.peak_of_steps(first, begun)
        })
    }

    fn peak_of_steps(&self, mut first: usize, mut end: usize) -> u64 {
        let mut peak = 0;
        for level in std::iter::once(&self.values).chain(&self.peaks) {
            let first_block = first.div_ceil(FAN_OUT);
            let end_block = end / FAN_OUT;
            if first_block >= end_block {
                return peak.max(highest(&level[first..end]));
            }
            let edges = [&level[first..first_block * FAN_OUT], &level[end_block * FAN_OUT..end]];
            peak = edges.into_iter().map(highest).fold(peak, u64::max);
            (first, end) = (first_block, end_block);
        }
        peak
    }
}

fn highest(values: &[u64]) -> u64 {
    values.iter().copied().max().unwrap_or(0)
}

/// An exponential search, because the answer is mostly small.
fn count_before(times_ns: &[i64], end_ns: i64) -> usize {
    let mut reach = 1;
    while times_ns.get(reach).is_some_and(|&at_ns| at_ns < end_ns) {
        reach *= 2;
    }
    times_ns[..reach.min(times_ns.len())].partition_point(|&at_ns| at_ns < end_ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_follows_the_share_of_the_time() {
        let spikes = (0..1000).flat_map(|at| [(at * 100, 50), (at * 100 + 2, -50)]);
        let (curve, span) = (Curve::new(spikes.collect()), Span::new(0, 200_000));
        assert_eq!(Vec::from_iter(curve.means(Raster { span, pixels: 4 })), [1.0, 1.0, 0.0, 0.0]);
    }
}
