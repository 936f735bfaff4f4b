//! Sorts commands by their kernel or their buffer, to colour them by.

use std::cmp::Reverse;
use std::hash::Hash;

use clscope_format::AccessMode;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::base::table::{OperationIndex, Table};
use crate::trace::run::{Operation, Run};

/// Numbered from the one that takes the most device time, so those get colours of their own.
#[derive(Debug)]
pub struct Categories {
    pub names: Vec<String>,
    pub of_operation: Table<OperationIndex, Option<u32>>,
}

impl Categories {
    pub(super) fn by_kernel(run: &Run) -> Self {
        let name =
            |operation: &Operation| Some(&*run.catalog.kernels[operation.launch?.kernel].name);
        Self::new(run, name, |name| run.catalog.kernel_name_label(name))
    }

    /// A command that touches several buffers counts for the largest that it may write.
    pub(super) fn by_buffer(run: &Run) -> Self {
        let main_buffer = |operation: &Operation| {
            let accesses = operation.accesses.iter();
            let main = accesses
                .max_by_key(|access| (access.mode != AccessMode::Read, access.length_bytes));
            main.map(|access| access.root)
        };
        Self::new(run, main_buffer, |buffer| run.catalog.memory_label(buffer))
    }

    fn new<K: Copy + Ord + Hash>(
        run: &Run,
        key: impl Fn(&Operation) -> Option<K>,
        name: impl Fn(K) -> String,
    ) -> Self {
        let mut operation_ns = run.operations.map(|_| 0i64);
        for command in run.commands.iter() {
            let total_ns = &mut operation_ns[command.operation];
            *total_ns = total_ns.saturating_add(command.known_duration_ns());
        }
        let keys = run.operations.map(key);
        let costs =
            keys.entries().filter_map(|(at, &key)| Some((key?, i128::from(operation_ns[at]))));
        let mut ranked = Vec::from_iter(costs.into_grouping_map().sum());
        ranked.sort_by_key(|&(key, ns)| (Reverse(ns), key));
        let ranks: FxHashMap<K, u32> = ranked.iter().map(|&(key, _)| key).zip(0..).collect();
        Self {
            names: ranked.into_iter().map(|(key, _)| name(key)).collect(),
            of_operation: keys.map(|key| key.map(|key| ranks[&key])),
        }
    }
}
