//! Which command on another device had the data that a transfer brings.

use std::collections::VecDeque;

use clscope_format::CommandKind;

use super::{Item, placement};
use crate::base::sparse::Sparse;
use crate::base::table::{CommandIndex, DeviceIndex, MemoryIndex};
use crate::model::analysis::Analysis;
use crate::model::host_memory::HostBytes;
use crate::trace::run::Run;

/// A write is matched with this many of the latest reads, by host address.
const REMEMBERED_READS: usize = 32;

#[derive(Clone, Copy)]
struct User {
    command_id: u64,
    device: Option<DeviceIndex>,
}

/// It holds no index of a run, and so can go on from one to the next.
pub(super) struct DataSources {
    last_users: Sparse<MemoryIndex, Option<User>>,
    reads: VecDeque<(User, HostBytes)>,
}

impl DataSources {
    pub fn new(run: &Run) -> Self {
        Self { last_users: run.catalog.memories.sparse(None), reads: VecDeque::new() }
    }

    /// The source's id for moves that the driver made, for migrations and copies after another
    /// device's use, and for writes of what was read from another device.
    pub fn follow(&mut self, analysis: &Analysis, sequence: &[CommandIndex]) -> Vec<(u64, Item)> {
        let run = &*analysis.run;
        let mut sources = Vec::new();
        for &command in sequence.iter().filter(|&&command| !run.operation(command).forwarded) {
            let operation = run.operation(command);
            let user = User { command_id: run.id(command), device: operation.device };
            let mut add = |source: Option<User>, item| {
                let elsewhere = source.filter(|source| source.device != user.device);
                sources.extend(elsewhere.map(|source| (source.command_id, item)));
            };
            for (moved, transfer) in placement::inferred_for(analysis, command) {
                if !transfer.first_upload {
                    add(self.last_users[run.catalog.root_of(transfer.memory)], moved);
                }
            }
            let source = match (operation.kind, HostBytes::of(run, command)) {
                (CommandKind::Read, Some(bytes)) => {
                    self.reads.truncate(REMEMBERED_READS - 1);
                    self.reads.push_front((user, bytes));
                    None
                }
                (CommandKind::Write, Some(bytes)) => {
                    self.reads.iter().find(|(_, read)| read.may_meet(&bytes)).map(|&(user, _)| user)
                }
                (CommandKind::Migrate | CommandKind::Copy, _) => {
                    operation.accesses.first().and_then(|source| self.last_users[source.root])
                }
                _ => None,
            };
            add(source, Item::Command(command));
            for access in operation.accesses.iter() {
                self.last_users[access.root] = Some(user);
            }
        }
        sources
    }
}
