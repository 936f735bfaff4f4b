//! Sums over the commands that differ only in when they ran. One pass serves all who count.

use rustc_hash::FxHashMap;

use super::Run;
use super::command::{Command, Outcome};
use super::operation::Class;
use crate::base::span::Span;
use crate::base::table::OperationIndex;

/// What the commands of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct GroupKey {
    pub operation: OperationIndex,
    pub class: Class,
    pub outcome: Outcome,
    pub has_failed: bool,
}

impl GroupKey {
    fn of(command: &Command) -> Self {
        let Command { operation, class, outcome, status, .. } = *command;
        Self { operation, class, outcome, has_failed: status != 0 }
    }
}

pub(crate) struct CommandGroup {
    pub key: GroupKey,
    pub count: u64,
    /// When its first command was enqueued.
    pub first_call_ns: i64,
    /// `None` where its commands have no device time.
    pub times: Option<GroupTimes>,
}

#[derive(Clone, Copy)]
pub(crate) struct GroupTimes {
    pub total_ns: i64,
    pub shortest_ns: i64,
    /// From the first start to the last end.
    pub hull: Span,
}

pub(super) struct CommandGroups {
    pub groups: Vec<CommandGroup>,
    /// Also counts the commands that belong to other spans.
    pub has_failures: bool,
}

impl CommandGroups {
    pub fn of(run: &Run) -> Self {
        let mut groups = Vec::<CommandGroup>::new();
        let mut has_failures = false;
        // Nearly every operation has one group, which then takes no hashing.
        let mut first_groups = run.operations.map(|_| None);
        let mut other_groups = FxHashMap::default();
        for (index, command) in run.commands.entries() {
            let key = GroupKey::of(command);
            has_failures |= key.has_failed;
            if !run.owns_command(index) {
                continue;
            }
            let mut number = *first_groups[key.operation].get_or_insert(groups.len());
            if groups.get(number).is_some_and(|group| group.key != key) {
                number = *other_groups.entry(key).or_insert(groups.len());
            }
            let Some(group) = groups.get_mut(number) else {
                let times = command.span().map(|ran| {
                    let ns = ran.duration_ns();
                    GroupTimes { total_ns: ns, shortest_ns: ns, hull: ran }
                });
                let first_call_ns = run.calls[command.call].begin_ns;
                groups.push(CommandGroup { key, count: 1, first_call_ns, times });
                continue;
            };
            group.count += 1;
            if let Some(times) = &mut group.times {
                let ran = Span::new(command.start_ns, command.end_ns);
                times.total_ns = times.total_ns.saturating_add(ran.duration_ns());
                times.shortest_ns = times.shortest_ns.min(ran.duration_ns());
                times.hull = times.hull.hull(ran);
            }
        }
        Self { groups, has_failures }
    }
}
