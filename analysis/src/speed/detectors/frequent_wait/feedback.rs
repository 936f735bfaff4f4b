//! Whether the host seems to hand what it reads back to a kernel, as an argument.
//!
//! Then every step needs the value, and to read it less often would change the result. A trace shows no
//! host code, so the sign is a floating-point argument that changes by uneven amounts, as no counter
//! or clock does.

use clscope_format::Argument;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::speed::model::Model;

/// So many of the loop's first launches are looked at.
const MAX_LAUNCHES: usize = 2000;
/// Fewer values can be the sizes of an inner loop.
const MIN_VALUES: usize = 8;
/// The changes of a clock differ by rounding alone, and so by far less than this factor.
const UNEVEN_FACTOR: f64 = 1.5;

pub(super) fn is_seen(model: &Model) -> bool {
    let run = model.run;
    let in_loop = model.commands.iter().filter(|&&command| model.is_in_loop(command));
    let launches = in_loop.filter_map(|&command| Some((command, run.operation(command).launch?)));
    let mut series = FxHashMap::<_, Vec<f64>>::default();
    for (command, launch) in launches.take(MAX_LAUNCHES) {
        let name = &model.catalog.kernels[launch.kernel].name;
        for (position, argument) in run.arguments(command).iter().enumerate() {
            series.entry((name, position)).or_default().extend(floating_point(argument));
        }
    }
    series.values().any(|values| changes_unevenly(values))
}

/// Small integers read as subnormal numbers, or as not a number.
fn floating_point(argument: &Argument) -> Option<f64> {
    let Argument::Value(bytes) = argument else { return None };
    if let Ok(bytes) = bytes[..].try_into() {
        return Some(f32::from_ne_bytes(bytes)).filter(|value| value.is_normal()).map(f64::from);
    }
    Some(f64::from_ne_bytes(bytes[..].try_into().ok()?)).filter(|value| value.is_normal())
}

fn changes_unevenly(values: &[f64]) -> bool {
    let distinct = values.iter().copied().unique_by(|value| value.to_bits()).collect_vec();
    let changes = distinct.iter().tuple_windows().map(|(before, after)| (after - before).abs());
    let extremes = changes.minmax().into_option();
    distinct.len() >= MIN_VALUES
        && extremes.is_some_and(|(least, most)| most > least * UNEVEN_FACTOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_and_a_few_constants_are_no_feedback() {
        let of_steps = |value: fn(f32) -> f32| {
            changes_unevenly(&Vec::from_iter((1..100).map(|step| value(step as f32).into())))
        };
        assert!(!of_steps(|step| step * 0.01));
        assert!(!of_steps(|step| (step % 3.0).powi(3)));
        assert!(of_steps(|step| 1.0 / step));
        assert_eq!(floating_point(&Argument::Value(4096_u32.to_ne_bytes().into())), None);
    }
}
