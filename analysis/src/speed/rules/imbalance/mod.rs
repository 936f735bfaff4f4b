//! Devices share a step, and one keeps the others waiting.
//!
//! It can be wrong where the parts cannot be divided otherwise, or where work-items differ in weight
//! on devices that differ in speed.

mod shifting;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::shifting::Shifting;
use super::underfilled_launch::filled_share;
use super::wording::{list, percent};
use super::*;
use crate::base::span::{Span, SpanSet};
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::trace::feed::LOOK_AHEAD_CALLS;
use crate::trace::run::{Role, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "imbalance",
    title: "work split unevenly over devices",
    new: |_| Box::new(Observed::default()),
};

/// The slowest device may take this much longer than a fair split would.
const TOLERANCE: f64 = 1.12;

const EVEN_OUT: &str = "Even out the work: interleave the parts, or hand out smaller ones as each device becomes free.";

/// A first look sums each device's share of each kernel. Where those are uneven, a second finds
/// which devices had their launches in hand at the same time as the slowest, and so share a step.
#[derive(Default)]
struct Observed {
    shares: BTreeMap<LaunchGroup, Share>,
    /// By kernel name.
    uneven: BTreeMap<Arc<str>, Uneven>,
    /// Only in the second look.
    shifting: Option<Shifting>,
}

#[derive(Clone, Copy, Default)]
struct Share {
    count: u64,
    /// The union of the launches' times, and where that ends so far.
    busy_ns: i64,
    busy_until_ns: i64,
    items: u128,
    leaves_units_free: bool,
    /// How many launches were in hand together with one of the slowest device's.
    together: u64,
}

impl Share {
    fn busy_ns(&self) -> f64 {
        self.busy_ns.max(1) as f64
    }

    fn items(&self) -> f64 {
        self.items.max(1) as f64
    }
}

struct Uneven {
    /// The slowest first.
    shares: Vec<(DeviceIndex, Share)>,
    /// When the slowest had a launch in hand, as far back as still matters.
    slowest_pending: SpanSet,
    /// The launches that are in hand beyond the window, by the position of their share.
    undecided: Vec<(usize, Span)>,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        if let Some(shifting) = &mut self.shifting {
            shifting.observe(context);
            return self.find_shared_steps(context);
        }
        let run = context.run;
        if context.catalog.queues.iter().map(|queue| queue.device).all_equal() {
            return;
        }
        let sizes = run.operations.map(|operation| {
            (
                operation.launch.map_or(0, |own| own.work_items()),
                filled_share(context.catalog, operation),
            )
        });
        for (group, mut commands) in context.launches(|command| context.is_new(command)) {
            commands.sort_by_key(|&command| run.commands[command].start_ns);
            let share = self.shares.entry(group).or_default();
            for command in commands.into_iter().map(|command| &run.commands[command]) {
                let (items, filled_share) = sizes[command.operation];
                share.count += 1;
                share.busy_ns +=
                    (command.end_ns - command.start_ns.max(share.busy_until_ns)).max(0);
                share.busy_until_ns = share.busy_until_ns.max(command.end_ns);
                share.items += u128::from(items);
                share.leaves_units_free |= filled_share < 1.0;
            }
        }
    }

    fn conclude(&mut self, overall: &Overall, _: &Totals) -> Conclusion {
        if let Some(shifting) = self.shifting.take() {
            // Where one device is always the slowest, that says more.
            let mut candidates = shifting.candidates(&overall.catalog);
            candidates.extend(std::mem::take(&mut self.uneven).into_iter().filter_map(
                |(name, own)| Some((name.clone(), candidate(&overall.catalog, name, own.shares)?)),
            ));
            return Conclusion::Candidates(candidates.into_values().collect());
        }
        for (name, shares) in &self.shares.iter().chunk_by(|((name, _), _)| name) {
            let mut shares = shares.map(|(&(_, device), &share)| (device, share)).collect_vec();
            shares.sort_by_key(|(_, share)| std::cmp::Reverse(share.busy_ns));
            if let [(_, slowest), .., (_, fastest)] = &shares[..]
                && fastest.busy_ns() * TOLERANCE <= slowest.busy_ns()
            {
                let (slowest_pending, undecided) = Default::default();
                self.uneven.insert(name.clone(), Uneven { shares, slowest_pending, undecided });
            }
        }
        let devices_wait = (overall.time_use.scaling)
            .is_some_and(|own| own.taking_turns >= own.useful * (TOLERANCE - 1.0));
        self.shifting = (devices_wait || !self.uneven.is_empty()).then(Shifting::default);
        if self.shifting.is_some() { Conclusion::LookAgain } else { Conclusion::NOTHING }
    }
}

impl Observed {
    fn find_shared_steps(&mut self, context: &Context) {
        let (run, until_ns) = (context.run, context.run.span.end_ns);
        let is_newly_enqueued = |command| {
            let begin_ns = run.call_of(command).begin_ns;
            run.owns(begin_ns) || (context.opens_range() && begin_ns < run.span.start_ns)
        };
        for ((name, device), commands) in context.launches(is_newly_enqueued) {
            let Some(kernel) = self.uneven.get_mut(&name) else { continue };
            let Some(position) = kernel.shares.iter().position(|own| own.0 == device) else {
                continue;
            };
            let spans = commands.into_iter().map(|command| pending(run, command)).collect_vec();
            kernel.undecided.extend(spans.iter().map(|&span| (position, span)));
            if position == 0 {
                kernel.slowest_pending =
                    SpanSet::union_of([kernel.slowest_pending.spans(), &spans].concat());
            }
        }
        for Uneven { shares, slowest_pending, undecided } in self.uneven.values_mut() {
            undecided.retain(|&(position, span)| {
                let is_together = !slowest_pending.overlapping(span).is_empty();
                shares[position].1.together += u64::from(is_together);
                !is_together && span.end_ns > until_ns
            });
            let still_pending = slowest_pending.overlapping(Span::new(until_ns, i64::MAX));
            *slowest_pending = SpanSet::union_of(still_pending.to_vec());
        }
    }
}

/// From a launch's call until it has ended and its thread has gone on to wait.
fn pending(run: &Run, command: CommandIndex) -> Span {
    let (first, launch) = (run.commands[command].call, &run.commands[command]);
    let later = (first.position()..run.calls.len()).take(LOOK_AHEAD_CALLS).map(CallIndex::new);
    let wait = later
        .take_while(|&call| run.site(call).thread == run.site(first).thread)
        .find(|&call| run.blocks(call));
    Span::new(
        run.calls[first].begin_ns,
        wait.map_or(0, |call| run.calls[call].begin_ns).max(launch.end_ns),
    )
}

/// Equal devices are equally fast, so unequal times mean that some work-items are heavier.
fn are_alike(catalog: &Catalog, devices: impl Iterator<Item = DeviceIndex>) -> bool {
    let infos = devices.map(|device| &catalog.devices[device].info);
    infos.map(|info| (&info.name, info.compute_units, info.clock_mhz)).all_equal()
}

/// Makes a launch run `factor` times as long.
fn scaled_run(run: &Run, command: CommandIndex, factor: f64) -> Cut {
    let cut_ns = run.commands[command].known_duration_ns() as f64 * (1.0 - factor);
    Cut::run((cut_ns as i64).max(-Cut::ALL_NS))
}

fn candidate(
    catalog: &Catalog,
    name: Arc<str>,
    mut shares: Vec<(DeviceIndex, Share)>,
) -> Option<Candidate> {
    shares.retain(|(_, share)| share.together * 2 >= share.count);
    let [slowest, .., fastest] = &shares[..] else { return None };
    let alike = are_alike(catalog, shares.iter().map(|&(device, _)| device));
    let speed = |share: &Share| if alike { 1.0 } else { share.items() / share.busy_ns() };
    let sum =
        |part: &dyn Fn(&Share) -> f64| shares.iter().map(|(_, share)| part(share)).sum::<f64>();
    let (total_speed, total_items) = (sum(&speed), sum(&Share::items));
    let fair_ns = sum(&|share| share.busy_ns() * speed(share)) / total_speed;
    let shares_cores = shares.iter().all(|&(device, _)| catalog.devices[device].shares_cores);
    // On shared cores, a launch that fills them has them all to itself once the others end.
    if slowest.1.busy_ns() < fair_ns * TOLERANCE || (shares_cores && !slowest.1.leaves_units_free) {
        return None;
    }
    let describe = |(device, share): &(DeviceIndex, Share)| {
        let (device, time) = (catalog.device_phrase(*device), units::duration(share.busy_ns));
        format!(
            "{device} takes {time} for {} of the work-items",
            percent(share.items() / total_items)
        )
    };
    let message = format!(
        "In kernel {}, {}, while {} and then waits.{}",
        catalog.kernel_name_label(&name),
        describe(slowest),
        describe(fastest),
        if shares_cores {
            " These devices share the host's cores, so the saving is an upper bound."
        } else {
            ""
        },
    );
    let fix = if alike {
        EVEN_OUT.into()
    } else {
        let parts = shares.iter().map(|(device, share)| {
            format!("{} to device {}", percent(speed(share) / total_speed), device.0)
        });
        format!(
            "Split the range by measured speed ({}), or hand out parts as each device becomes \
             free.",
            list(parts)
        )
    };
    let factors: FxHashMap<_, _> = shares
        .iter()
        .map(|(device, share)| ((name.clone(), *device), fair_ns / share.busy_ns()))
        .collect();
    let weight = if shares_cores { Weight::Doubtful } else { Weight::BySaving };
    Some(Candidate::claiming(
        move |launches| Description::new(weight, message.clone() + &launches.first_at(), &fix),
        move |context| {
            let run = context.run;
            let factors = run.operations.map(|own| factors.get(&context.group_of(own)?).copied());
            let factor = move |command: CommandIndex| factors[run.commands[command].operation];
            let own = context
                .all_kernels()
                .filter(|&own| factor(own).is_some() && !context.is_claimed(own));
            Selection::cutting(own.collect(), move |command| {
                scaled_run(run, command, factor(command).unwrap_or(1.0))
            })
        },
    ))
}
