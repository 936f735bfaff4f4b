//! Several devices run the same range of the same kernel on the same buffers, or on copies of them.
//!
//! It is wrong where a kernel is meant to be applied once on each device, as when it accumulates.

mod own_copies;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clscope_format::{AccessMode, Argument};
use rustc_hash::FxHashMap;

use self::own_copies::{OwnCopies, partly_read};
use super::*;
use crate::base::marks::Marks;
use crate::base::numbering::IdSet;
use crate::base::table::*;
use crate::base::units;
use crate::model::replay::Cut;
use crate::trace::run::{Access, Run};

pub(super) const RULE: RuleEntry = RuleEntry {
    name: "duplicate-work",
    title: "devices that repeat each other's work",
    new: |_| Box::new(Observed::default()),
};

/// The same buffer under two devices is rare, and the search is not free. A first look therefore
/// only finds such buffers, and the devices from which parts of buffers are read.
#[derive(Default)]
struct Observed {
    users: FxHashMap<MemoryIndex, Option<DeviceIndex>>,
    shared: Marks,
    partly_read: Marks,
    search: Option<Search>,
    own_copies: Option<OwnCopies>,
}

/// What makes launches equal.
#[derive(PartialEq, Eq, Hash)]
struct Work {
    kernel: Arc<str>,
    offset: [u64; 3],
    global: [u64; 3],
    accesses: Box<[Access]>,
    arguments: Box<[Argument]>,
}

#[derive(Clone, Copy)]
struct Member {
    id: u64,
    begin_ns: i64,
    device: Option<DeviceIndex>,
}

/// Finds *groups*: equal launches, one on each of several devices, with no other kernel writing
/// their memory between, and no new input.
#[derive(Default)]
struct Search {
    open: FxHashMap<Work, Vec<Member>>,
    last_writers: FxHashMap<MemoryIndex, Member>,
    /// The bytes of each object that a transfer or a fill wrote last.
    last_loaded: FxHashMap<MemoryIndex, Range<u64>>,
    /// By kernel name.
    found: BTreeMap<Arc<str>, Duplicates>,
}

#[derive(Default)]
struct Duplicates {
    groups: u64,
    /// The launches, by the size of their group.
    ids: BTreeMap<usize, IdSet>,
    /// When the first group began, and its work-items.
    first: Option<(i64, u64)>,
}

impl Rule for Observed {
    fn observe(&mut self, context: &Context) {
        let run = context.run;
        let Some(search) = &mut self.search else {
            for operation in run.operations.iter().filter(|operation| operation.launch.is_some()) {
                for access in &operation.accesses {
                    if *self.users.entry(access.root).or_insert(operation.device)
                        != operation.device
                    {
                        self.shared.add(access.root);
                    }
                }
            }
            let reads =
                run.operations.iter().filter(|own| partly_read(context.catalog, own).is_some());
            reads.filter_map(|own| own.device).for_each(|device| self.partly_read.add(device));
            return;
        };
        self.own_copies.iter_mut().for_each(|own| own.observe(context));
        if self.shared.is_empty() {
            return;
        }
        context.in_order(|_| true).for_each(|command| search.add(run, command, &self.shared));
        let Search { open, last_writers, found, .. } = search;
        let ended = open.extract_if(|work, group| {
            context.closes_range() || is_overwritten(last_writers, work, group)
        });
        ended.for_each(|(work, group)| close(found, &work.kernel, work.global, &group));
    }

    fn conclude(&mut self, _: &Overall, _: &Totals) -> Conclusion {
        if let Some(Search { found, .. }) = self.search.replace(Search::default()) {
            let mut on_copies = self.own_copies.take().unwrap_or_default().found;
            on_copies.retain(|name, _| !found.contains_key(name));
            let on_shared = found.into_iter().map(|own| candidate(own, false));
            return Conclusion::of(
                on_shared.chain(on_copies.into_iter().map(|own| candidate(own, true))),
            );
        }
        self.own_copies =
            self.partly_read.iter::<DeviceIndex>().nth(1).map(|_| OwnCopies::default());
        match self.shared.is_empty() && self.own_copies.is_none() {
            true => Conclusion::NOTHING,
            false => Conclusion::LookAgain,
        }
    }
}

impl Search {
    fn add(&mut self, run: &Run, command: CommandIndex, shared: &Marks) {
        let operation = run.operation(command);
        if operation.forwarded {
            return;
        }
        let (begin_ns, id) = run.enqueue_order(command);
        let member = Member { id, begin_ns, device: operation.device };
        let accesses = &operation.accesses;
        let Some(launch) = operation.launch else { return self.add_input(accesses, member) };
        if !accesses.is_empty() && accesses.iter().all(|access| shared.has(access.root)) {
            let work = Work {
                kernel: run.catalog.kernels[launch.kernel].name.clone(),
                offset: launch.offset,
                global: launch.global,
                accesses: accesses.clone(),
                arguments: run.arguments(command).into(),
            };
            let mut group = self.open.remove(&work).unwrap_or_default();
            // Waiting for the other launch's event says that this one builds on its result. It is
            // then the end of a chain, and no twin of a later launch either.
            let mut awaited = run.events(run.commands[command].call).iter();
            let builds_on_last = group.last().is_some_and(|last| {
                last.device != member.device && awaited.any(|own| own.command_id() == Some(last.id))
            });
            if builds_on_last
                || group.iter().any(|other| other.device == member.device)
                || is_overwritten(&self.last_writers, &work, &group)
            {
                close(&mut self.found, &work.kernel, work.global, &group);
                group.clear();
            }
            if !builds_on_last {
                group.push(member);
                self.open.insert(work, group);
            }
        }
        for access in accesses.iter().filter(|access| access.mode != AccessMode::Read) {
            self.last_writers.insert(access.root, member);
        }
    }

    /// Bytes that are loaded anew make other work. A further part, one for each device, does not.
    fn add_input(&mut self, accesses: &[Access], member: Member) {
        for access in accesses.iter().filter(|access| access.mode != AccessMode::Read) {
            let bytes = access.extent();
            let last = self.last_loaded.insert(access.root, bytes.clone());
            if last.is_none_or(|last| last.start < bytes.end && bytes.start < last.end) {
                self.last_writers.insert(access.root, member);
            }
        }
    }
}

/// Whether another command has written the group's memory since its last launch.
fn is_overwritten(writers: &FxHashMap<MemoryIndex, Member>, work: &Work, group: &[Member]) -> bool {
    let mut writers = work.accesses.iter().filter_map(|access| writers.get(&access.root));
    group
        .last()
        .is_some_and(|last| writers.any(|own| own.id != last.id && own.begin_ns > last.begin_ns))
}

fn close(
    found: &mut BTreeMap<Arc<str>, Duplicates>,
    kernel: &Arc<str>,
    global: [u64; 3],
    group: &[Member],
) {
    if let [first, _, ..] = group {
        let duplicates = found.entry(kernel.clone()).or_default();
        let first = (first.begin_ns, global.into_iter().fold(1, u64::saturating_mul));
        duplicates.groups += 1;
        duplicates.ids.entry(group.len()).or_default().extend(group.iter().map(|member| member.id));
        duplicates.first = Some(duplicates.first.map_or(first, |earlier| earlier.min(first)));
    }
}

fn candidate((name, duplicates): (Arc<str>, Duplicates), has_copies: bool) -> Option<Candidate> {
    let Duplicates { groups, ids, first } = duplicates;
    let (_, work_items) = first?;
    let (caveat, fix) = match has_copies {
        true => (
            "They get their input from the same host memory, and only a part of each result is read.",
            "If the part that is read needs no other work-items, launch only that part's range on \
             each device, with a global offset.",
        ),
        false => (
            "The trace cannot see whether the kernel is meant to be applied more than once.",
            "Give each device its own part: pass it sub-buffers, whose origins are aligned to \
             CL_DEVICE_MEM_BASE_ADDR_ALIGN bits, and launch only that part's range.",
        ),
    };
    let describe = move |launches: &Evidence| {
        let message = format!(
            "Each of {} runs all {} work-items of kernel {} with the same arguments, on {}{}. {}{}",
            launches.all.devices(),
            units::count(work_items),
            launches.all.catalog.kernel_name_label(&name),
            launches.all.memories(),
            if groups > 1 { format!(", {} times", units::count(groups)) } else { String::new() },
            caveat,
            launches.first_at(),
        );
        Description::new(Weight::AtLeastNote, message, fix)
    };
    Some(Candidate::claiming(describe, move |context| {
        let run = context.run;
        let of_size = |(&size, ids)| {
            run.command_ids.indexes::<CommandIndex>(ids).map(move |command| (command, size as i64))
        };
        let copies: FxHashMap<_, _> = ids.iter().flat_map(of_size).collect();
        Selection::cutting(copies.keys().copied().collect(), move |command| {
            let duration_ns = run.commands[command].known_duration_ns();
            Cut::run(duration_ns - duration_ns / copies[&command])
        })
    }))
}
