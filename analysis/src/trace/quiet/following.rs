//! Corrects the lengths of untimed commands by the waits for them, so that a loop whose work grows or shrinks
//! is followed through its quiet stretches.
//!
//! A wait that blocked tells when its last command ended. Taking off the driver's usual delays leaves the time
//! of the chain of commands that led up to it. Those delays are known only roughly, and a thread can be slow to
//! wake, so the lengths change only where the wait disagrees clearly, and grow only where like waits do too.

use itertools::Itertools;

use super::delays::Delay;
use super::order::{Order, trusted_span};
use super::plan::{Freedom, Plan};
use super::rivals::Rivals;
use crate::base::hardware::SHORTEST_WORKING_KERNEL_NS;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CommandIndex, Table};
use crate::thresholds::{
    AGREEING_SHARE, FOLLOWED_NEIGHBOURS, MAX_STEP_DEVIATIONS, UNSURE_SHARE_OF_DELAYS,
};
use crate::trace::run::{Class, Run};

/// `run` may lack untimed commands that were enqueued before `complete_from_ns`.
pub(super) fn follow_waits(run: &mut Run, order: &Order, plan: &mut Plan, complete_from_ns: i64) {
    let Walk { chains, paths, .. } = Walk::through(run, order, plan, complete_from_ns);
    let trends = trends(&chains);
    for (chain, trend) in chains.iter().zip(trends) {
        let path = &paths[chain.path.clone()];
        if chain.agrees() {
            chain.confirm(run, plan, path);
        } else {
            chain.correct(run, plan, path, trend);
        }
        shrink_to_fit(run, plan, path, chain.bounds);
    }
}

/// What one wait says of the untimed commands that it waited for.
struct Chain {
    /// Where [`Walk::paths`] has those commands, from the last one back.
    path: std::ops::Range<usize>,
    /// They all ran within this.
    bounds: Span,
    /// The kind of the last one.
    kind: usize,
    /// Whether kernels take up the whole difference. A transfer's time follows from its bytes.
    has_kernel: bool,
    /// The last ones, which ran without a pause.
    busy: Sums,
    /// The kernels that they may have had to wait for.
    rivals_ns: f64,
    /// The time that the wait leaves to them, and the time that they take if it is believed.
    room_ns: f64,
    measured_ns: f64,
}

/// Over the last commands of a path.
#[derive(Clone, Copy, Default)]
struct Sums {
    count: usize,
    /// These two are of the commands whose lengths may change.
    length_ns: f64,
    scatter_ns: f64,
    /// The delays, and the other commands.
    overhead_ns: f64,
    /// How far off that may be.
    doubt_ns: f64,
}

/// Lays the commands out with their first lengths, and measures a chain at each wait.
struct Walk<'a> {
    run: &'a Run,
    plan: &'a Plan,
    complete_from_ns: i64,
    rivals: Rivals,
    ends_ns: Table<CommandIndex, i64>,
    /// The predecessor that ended last.
    behind: Table<CommandIndex, Option<CommandIndex>>,
    /// The commands whose ends are measured, or have been put in a chain.
    settled: Marks,
    paths: Vec<CommandIndex>,
    chains: Vec<Chain>,
}

impl<'a> Walk<'a> {
    fn through(run: &'a Run, order: &Order, plan: &'a Plan, complete_from_ns: i64) -> Self {
        let mut walk = Self {
            run,
            plan,
            complete_from_ns,
            rivals: Rivals::of(run, order),
            ends_ns: run.commands.map(|_| 0),
            behind: run.commands.map(|_| None),
            settled: Marks::default(),
            paths: Vec::new(),
            chains: Vec::new(),
        };
        let mut waits = order.waits.iter().peekable();
        for (position, &command) in order.commands.iter().enumerate() {
            let behind = order.before(run, command).max_by_key(|&before| walk.ends_ns[before]);
            walk.behind[command] = behind;
            if let Some(ran) = trusted_span(run, command) {
                // A timed command that had to queue has waited for those before it.
                if let Some(behind) = behind {
                    let delays = &plan.kind(run, command).delays;
                    let (issued_ns, delay) = plan.issue(run, command);
                    let free_ns = issued_ns + delays[delay].ns + delays[delay].scatter_ns;
                    let queued = Span::new(free_ns.min(ran.start_ns), ran.start_ns);
                    walk.close(behind, queued, Some(command));
                }
                walk.ends_ns[command] = ran.end_ns;
                walk.settled.add(command);
            } else {
                let length_ns = run.commands[command].known_duration_ns();
                walk.ends_ns[command] = walk.start_ns(command, behind).saturating_add(length_ns);
            }
            if plan.freedom(command) == Freedom::InsideCall {
                walk.close(command, run.call_of(command).span(), None);
            }
            while let Some(wait) = waits.next_if(|wait| wait.position == position) {
                // Of an out-of-order queue, any command may be the one that ended last.
                let is_any = wait.covers_queue && run.is_out_of_order(command);
                let from_ns = if is_any { wait.span.end_ns } else { wait.span.start_ns };
                walk.close(command, Span::new(from_ns, wait.span.end_ns), None);
            }
        }
        walk
    }

    fn start_ns(&self, command: CommandIndex, behind: Option<CommandIndex>) -> i64 {
        let delays = &self.plan.kind(self.run, command).delays;
        let (issued_ns, delay) = self.plan.issue(self.run, command);
        let ready_ns = behind.map(|behind| self.ends_ns[behind] + delays[Delay::AfterCommand].ns);
        let start_ns = (issued_ns + delays[delay].ns).max(ready_ns.unwrap_or(i64::MIN));
        start_ns.min(2 * self.run.trace_duration_ns)
    }

    /// Takes a wait for `last`: by the host, or by a timed command.
    fn close(&mut self, last: CommandIndex, wait: Span, waiter: Option<CommandIndex>) {
        let (run, plan) = (self.run, self.plan);
        let first = self.paths.len();
        let mut anchor = Some(last);
        // The time that the path may have spent on something that has no estimate is no command's.
        let mut is_known = true;
        while let Some(command) = anchor.filter(|&command| !self.settled.has(command)) {
            self.settled.add(command);
            is_known &= run.user_events(run.commands[command].call).next().is_none();
            is_known &= !(run.is_out_of_order(command) && run.class(command) == Class::Ordering);
            if run.class(command) != Class::Ordering {
                is_known &= plan.freedom(command) != Freedom::Fixed;
                self.paths.push(command);
            }
            anchor = self.behind[command];
        }
        let path = &self.paths[first..];
        let Some(&final_command) = path.first() else { return };
        // Before a run that starts within the trace, commands may be pending that it does not hold.
        is_known &= run.span.start_ns == 0
            || anchor.is_some_and(|anchor| run.call_of(anchor).begin_ns >= self.complete_from_ns);
        let waking = match waiter {
            Some(waiter) => plan.kind(run, waiter).delays[Delay::AfterCommand],
            None => plan.kind(run, final_command).delays[Delay::Waking],
        };
        let end_ns = (wait.end_ns - waking.ns).min(wait.end_ns);
        let has_blocked = is_known && end_ns - waking.scatter_ns > wait.start_ns;
        let unexplained_ns = if has_blocked { (end_ns - self.ends_ns[last]).max(0) } else { 0 };
        let has_kernel = path.iter().any(|&command| run.class(command) == Class::Kernel);
        let sums = Sums { doubt_ns: waking.scatter_ns as f64, ..Sums::default() };
        if let Some((busy, room_ns)) = self.tightest(path, anchor, has_kernel, sums, end_ns) {
            let measured_before = anchor.and_then(|anchor| trusted_span(run, anchor));
            self.chains.push(Chain {
                path: first..self.paths.len(),
                bounds: Span::new(measured_before.map_or(0, |ran| ran.end_ns), wait.end_ns),
                kind: plan.kind(run, final_command).number,
                has_kernel,
                busy,
                rivals_ns: self.rivals.length_ns(run, path[busy.count - 1], wait.end_ns) as f64,
                room_ns: if has_blocked { room_ns } else { f64::INFINITY },
                measured_ns: room_ns.clamp(0.0, busy.length_ns + unexplained_ns as f64),
            });
        }
        for &command in path {
            self.ends_ns[command] = self.ends_ns[command].min(end_ns);
        }
        self.ends_ns[last] = if has_blocked { end_ns } else { self.ends_ns[last].min(end_ns) };
    }

    /// Of the path's last commands, those that have least room for their lengths, and that room.
    fn tightest(
        &self,
        path: &[CommandIndex],
        anchor: Option<CommandIndex>,
        has_kernel: bool,
        mut sums: Sums,
        end_ns: i64,
    ) -> Option<(Sums, f64)> {
        let (run, plan) = (self.run, self.plan);
        let mut tightest = None::<(Sums, f64)>;
        for &command in path {
            let kind = plan.kind(run, command);
            let length_ns = run.commands[command].known_duration_ns() as f64;
            let scatter_ns = length_ns * f64::from(plan.estimates[command].scatter);
            sums.count += 1;
            if may_change(run, plan, command, has_kernel) {
                sums.length_ns += length_ns;
                sums.scatter_ns += scatter_ns;
            } else {
                sums.overhead_ns += length_ns;
                sums.doubt_ns += scatter_ns;
            }
            // The delays are those of timed commands, of which some part was the event's.
            sums.overhead_ns -= kind.event_ns as f64 / 2.0;
            sums.doubt_ns += kind.event_ns as f64 / 2.0;
            let behind = if sums.count == path.len() { anchor } else { None };
            let room_ns = (end_ns - self.start_ns(command, behind)) as f64 - sums.overhead_ns;
            let is_tighter = tightest.is_none_or(|(least, least_room_ns)| {
                room_ns * least.length_ns < least_room_ns * sums.length_ns
            });
            if sums.length_ns > 0.0 && is_tighter {
                let lead = kind.delays[plan.issue(run, command).1];
                let doubt_ns = sums.doubt_ns + lead.scatter_ns as f64;
                tightest = Some((Sums { doubt_ns, ..sums }, room_ns));
            }
            let gap = kind.delays[Delay::AfterCommand];
            sums.overhead_ns += gap.ns as f64;
            sums.doubt_ns += gap.scatter_ns as f64 + gap.ns.abs() as f64 * UNSURE_SHARE_OF_DELAYS;
        }
        tightest
    }
}

fn may_change(run: &Run, plan: &Plan, command: CommandIndex, has_kernel: bool) -> bool {
    plan.freedom(command) != Freedom::Fixed && (!has_kernel || run.class(command) == Class::Kernel)
}

/// For each chain, by what factor it and the like chains around it differ from their first lengths.
fn trends(chains: &[Chain]) -> Vec<f64> {
    let mut trends = vec![1.0; chains.len()];
    let by_kind = (0..chains.len()).into_group_map_by(|&position| chains[position].kind);
    let mut nearby = Vec::new();
    for positions in by_kind.into_values() {
        let factor =
            |&position: &usize| chains[position].measured_ns / chains[position].busy.length_ns;
        let factors = positions.iter().map(factor).collect_vec();
        for (number, &position) in positions.iter().enumerate() {
            if chains[position].agrees() {
                continue;
            }
            let first = number.saturating_sub(FOLLOWED_NEIGHBOURS);
            nearby.clear();
            nearby.extend(factors[first..].iter().take(number - first + 1 + FOLLOWED_NEIGHBOURS));
            nearby.sort_unstable_by(f64::total_cmp);
            // A busy host makes many waits late, and none early.
            let [quartile, median] = [4, 2].map(|parts| nearby[(nearby.len() - 1) / parts]);
            trends[position] = median.min(1.0).max(quartile);
        }
    }
    trends
}

/// Nothing of a difference within the `tolerance`, and all of one beyond twice that.
fn believed(difference: f64, tolerance: f64) -> f64 {
    difference * (difference.abs() / tolerance.max(1.0) - 1.0).clamp(0.0, 1.0)
}

impl Chain {
    fn doubt_ns(&self) -> f64 {
        self.busy.doubt_ns + self.rivals_ns
    }

    fn tolerance_ns(&self) -> f64 {
        self.doubt_ns() + self.busy.length_ns * AGREEING_SHARE
    }

    fn agrees(&self) -> bool {
        (self.measured_ns - self.busy.length_ns).abs() <= self.tolerance_ns()
    }

    /// The margin that the wait gives to a total of this length.
    fn margin(&self, length_ns: f64) -> f64 {
        ((self.room_ns - length_ns).abs() + self.doubt_ns()) / length_ns
    }

    fn confirm(&self, run: &Run, plan: &mut Plan, path: &[CommandIndex]) {
        let confirmed = self.margin(self.busy.length_ns) as f32;
        for &command in &path[..self.busy.count] {
            if may_change(run, plan, command, self.has_kernel) {
                let margin = &mut plan.estimates[command].margin;
                *margin = margin.min(confirmed);
            }
        }
    }

    fn correct(&self, run: &mut Run, plan: &mut Plan, path: &[CommandIndex], trend: f64) {
        let Sums { count, length_ns, scatter_ns, .. } = self.busy;
        let level_ns = length_ns + believed((trend - 1.0) * length_ns, self.tolerance_ns());
        let seen_ns = level_ns + believed(self.measured_ns - level_ns, self.tolerance_ns());
        let most_ns =
            level_ns.max(length_ns) * (1.0 + MAX_STEP_DEVIATIONS * scatter_ns / length_ns);
        let new_ns = seen_ns.min(most_ns).max(1.0);
        let changing = path[..count].iter().copied();
        let changing = changing
            .filter(|&command| may_change(run, plan, command, self.has_kernel))
            .collect_vec();
        let measured_margin = self.margin(new_ns);
        // The wait does not say which of several kernels has changed.
        let is_shared = !changing.iter().map(|&command| plan.kind(run, command).number).all_equal();
        let all_working_ns: f64 = changing.iter().map(|&command| working_ns(run, command)).sum();
        let working_change = ((new_ns - length_ns) / all_working_ns).max(-1.0);
        // What the working parts cannot give comes out of all alike.
        let rest_factor = new_ns / (length_ns + working_change * all_working_ns).max(1.0);
        for command in changing {
            let old_ns = run.commands[command].known_duration_ns().max(1) as f64;
            let factor = (1.0 + working_change * working_ns(run, command) / old_ns) * rest_factor;
            scale(run, command, factor);
            let change = (factor - 1.0).abs() / factor.max(1.0);
            let unshared = if is_shared { change } else { 0.0 };
            let margin = &mut plan.estimates[command].margin;
            *margin = (f64::from(*margin) + change).min(measured_margin + unshared) as f32;
        }
    }
}

/// The part of a command's length that changes with its work. Little of a very short one does.
fn working_ns(run: &Run, command: CommandIndex) -> f64 {
    let length_ns = run.commands[command].known_duration_ns() as f64;
    length_ns * length_ns / (length_ns + SHORTEST_WORKING_KERNEL_NS as f64)
}

fn scale(run: &mut Run, command: CommandIndex, factor: f64) {
    let command = &mut run.commands[command];
    let length_ns = (command.known_duration_ns() as f64 * factor).round() as i64;
    command.end_ns = command.start_ns + length_ns.min(run.trace_duration_ns);
}

/// Where the last commands of a path cannot fit before the wait's end even without delays, all of them give
/// way alike. An event can lengthen the command that it times, so their intervals still hold the old lengths.
fn shrink_to_fit(run: &mut Run, plan: &mut Plan, path: &[CommandIndex], bounds: Span) {
    let mut length_ns = 0.0;
    let mut least_factor = 1.0;
    let mut count = 0;
    for (position, &command) in path.iter().enumerate() {
        length_ns += run.commands[command].known_duration_ns() as f64;
        let room_ns = (bounds.end_ns - run.call_of(command).begin_ns.max(bounds.start_ns)).max(0);
        if (room_ns as f64) < least_factor * length_ns {
            least_factor = room_ns as f64 / length_ns;
            count = position + 1;
        }
    }
    for &command in &path[..count] {
        if plan.freedom(command) != Freedom::Fixed {
            scale(run, command, least_factor);
            plan.estimates[command].margin += (1.0 / least_factor - 1.0).min(1.0) as f32;
        }
    }
}
