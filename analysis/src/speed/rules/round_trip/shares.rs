//! Transfers, each with the share of its bytes that need not travel.

use std::collections::BTreeMap;

use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::table::*;
use crate::model::replay::Cut;
use crate::speed::candidate::Selection;
use crate::speed::context::Context;
use crate::trace::run::Run;

/// A share is kept in this many steps.
const WHOLE: f64 = 1024.0;

/// A transfer that is added twice counts with the larger share.
#[derive(Default)]
pub(super) struct Shares(BTreeMap<u16, IdSet>);

impl Shares {
    pub fn add(&mut self, id: u64, share: f64) {
        self.0.entry((share.min(1.0) * WHOLE).ceil() as u16).or_default().insert(id);
    }

    /// Adds the others, each with `factor` times its share.
    pub fn add_all(&mut self, others: &Self, factor: f64) {
        for (&steps, ids) in &others.0 {
            *self.0.entry((f64::from(steps) * factor).ceil() as u16).or_default() |= ids;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn select<'a>(&self, context: &Context<'a>) -> Selection<'a> {
        let (run, mut commands) = (context.run, Marks::default());
        let mut shares = run.commands.map(|_| 0);
        for (&steps, ids) in &self.0 {
            for command in run.command_ids.indexes::<CommandIndex>(ids) {
                commands.add(command);
                shares[command] = steps;
            }
        }
        Selection::cutting(commands, move |command| {
            without_share(run, command, f64::from(shares[command]) / WHOLE)
        })
    }
}

/// Takes a share out of a transfer, and out of its call, in which drivers stage pageable memory.
fn without_share(run: &Run, command: CommandIndex, share: f64) -> Cut {
    let part = |ns: i64| (ns as f64 * share) as i64;
    let run_ns = part(run.commands[command].known_duration_ns());
    let call_ns = if run.operation(command).blocking {
        0
    } else {
        part(run.call_of(command).span().duration_ns())
    };
    Cut { run_ns, call_ns, ..Cut::default() }
}
