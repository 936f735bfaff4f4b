//! The parts of a range that are modelled for speed: all of it, or an even draw of a long one.
//!
//! A long range is cut into windows of equally many calls, and those are drawn with a chance in
//! proportion to their duration. Start-up, stalls and other times with few calls are therefore always
//! in, and each window that is drawn from a loop stands for an equal share of the loop's time.

use rayon::prelude::*;

use crate::base::span::Span;
use crate::model::analysis::Analysis;
use crate::trace::load::Stages;
use crate::trace::{OpenError, Trace};

/// A range of up to so many calls is modelled whole.
const MAX_WHOLE_CALLS: u64 = 600_000;
/// A window holds at least so many calls. It ends where one of the file's chunks does.
const WINDOW_CALLS: u64 = 16_000;
/// A window with more calls is cut up, as where the chunks of many ranks all end at once.
const MAX_WINDOW_CALLS: u64 = 64_000;
/// One window in so many is drawn, within these bounds.
const WINDOWS_PER_DRAW: usize = 24;
const MIN_DRAWN: usize = 6;
const MAX_DRAWN: usize = 24;

pub(crate) struct Stretch {
    pub analysis: Analysis,
    /// The time that it stands for, over its own.
    pub weight: f64,
}

pub(crate) fn is_modelled_whole(trace: &Trace, range: Span) -> bool {
    trace.calls_in(range) <= MAX_WHOLE_CALLS
}

/// In order of time.
pub(crate) fn load(trace: &Trace, range: Span) -> Result<Vec<Stretch>, OpenError> {
    let drawn = if is_modelled_whole(trace, range) {
        vec![(range, 1.0)]
    } else {
        let windows = trace.windows(range, WINDOW_CALLS).into_iter();
        draw(windows.flat_map(|window| cut_up(window, trace.calls_in(window))).collect())
    };
    let stretches = drawn.into_par_iter().map(|(span, weight)| {
        let run = trace.load_run(span, Stages::Without)?;
        Ok(Stretch { analysis: Analysis::without_races(run.into()), weight })
    });
    stretches.collect()
}

/// Parts of equal time, each with a bounded share of the window's `calls`.
fn cut_up(window: Span, calls: u64) -> impl Iterator<Item = Span> {
    let parts = (calls.div_ceil(MAX_WINDOW_CALLS) as i64).min(window.duration_ns()).max(1);
    let part_ns = window.duration_ns() / parts;
    let start_ns =
        move |part| if part == parts { window.end_ns } else { window.start_ns + part * part_ns };
    (0..parts).map(move |part| Span::new(start_ns(part), start_ns(part + 1)))
}

/// The drawn windows with their weights, whose times add up to that of all the windows.
fn draw(mut windows: Vec<Span>) -> Vec<(Span, f64)> {
    let total_ns = |spans: &[Span]| spans.iter().map(|span| span.duration_ns() as f64).sum::<f64>();
    let count = (windows.len() / WINDOWS_PER_DRAW).clamp(MIN_DRAWN, MAX_DRAWN);
    // The first window has the start-up, and under a budget the steps with stacks and fingerprints.
    let mut drawn = vec![(windows.remove(0), 1.0)];
    let long_ns = total_ns(&windows) / count as f64;
    let long = windows.extract_if(.., |window| window.duration_ns() as f64 >= long_ns);
    drawn.extend(long.map(|window| (window, 1.0)));
    let interval_ns = total_ns(&windows) / count as f64;
    let mut until_draw_ns = interval_ns / 2.0;
    for window in windows {
        let duration_ns = window.duration_ns() as f64;
        until_draw_ns -= duration_ns;
        if until_draw_ns < 0.0 {
            let hits = (-until_draw_ns / interval_ns).ceil();
            until_draw_ns += hits * interval_ns;
            drawn.push((window, hits * interval_ns / duration_ns));
        }
    }
    drawn.sort_by_key(|&(window, _)| window);
    drawn
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_crowded_window_is_cut_up_and_its_parts_cover_it() {
        let parts = |calls| Vec::from_iter(cut_up(Span::new(10, 21), calls));
        assert_eq!(parts(MAX_WINDOW_CALLS), [Span::new(10, 21)]);
        assert_eq!(parts(MAX_WINDOW_CALLS + 1), [Span::new(10, 15), Span::new(15, 21)]);
    }

    #[test]
    fn a_draw_holds_the_start_and_each_stall_and_stands_for_all_the_time() {
        let mut end_ns = 0;
        let windows = Vec::from_iter((0..100).map(|position| {
            let start_ns = end_ns;
            end_ns += if position == 61 { 50_000 } else { 1000 + position };
            Span::new(start_ns, end_ns)
        }));
        let drawn = draw(windows.clone());
        assert!(drawn.contains(&(windows[0], 1.0)) && drawn.contains(&(windows[61], 1.0)));
        assert_eq!(drawn.len(), MIN_DRAWN + 2);
        let weighted = drawn.iter().map(|&(span, weight)| span.duration_ns() as f64 * weight);
        assert_eq!(weighted.sum::<f64>().round() as i64, end_ns);
    }
}
