//! Sorts commands by their start while they are collected.

use crate::base::table::CommandIndex;
use crate::trace::run::Run;

/// A command that belongs further back than this leaves the work to a real sort.
const MAX_INSERTION_DEPTH: usize = 32;

/// Commands mostly start in nearly the order of their calls. Inserting each while its neighbours
/// are in the cache is several times quicker than a sort afterwards.
#[derive(Clone, Default)]
pub(super) struct ByStart {
    commands: Vec<CommandIndex>,
    last_start_ns: i64,
    needs_sort: bool,
}

impl ByStart {
    #[inline(always)]
    pub fn push(&mut self, run: &Run, command: CommandIndex) {
        let start_ns = run.commands[command].start_ns;
        self.commands.push(command);
        if start_ns >= self.last_start_ns {
            self.last_start_ns = start_ns;
        } else if !self.needs_sort {
            self.move_last_into_place(run, start_ns);
        }
    }

    fn move_last_into_place(&mut self, run: &Run, start_ns: i64) {
        for position in (1..self.commands.len()).rev().take(MAX_INSERTION_DEPTH) {
            if run.commands[self.commands[position - 1]].start_ns <= start_ns {
                return;
            }
            self.commands.swap(position - 1, position);
        }
        self.needs_sort = self.commands.len() > MAX_INSERTION_DEPTH + 1;
    }

    /// Commands that start together stay in the order in which they were pushed.
    pub fn into_sorted(self, run: &Run) -> Vec<CommandIndex> {
        if !self.needs_sort {
            return self.commands;
        }
        let starts = self.commands.iter().map(|&command| (run.commands[command].start_ns, command));
        let mut starts = Vec::from_iter(starts);
        // Each thread's commands are a sorted run, and the stable sort merges those.
        starts.sort_by_key(|&(start_ns, _)| start_ns);
        starts.iter().map(|&(_, command)| command).collect()
    }
}
