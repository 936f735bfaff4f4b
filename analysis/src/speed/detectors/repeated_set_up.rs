//! Set-up is done again inside the loop: contexts, queues, builds, kernels or buffers.
//!
//! This is wrong where the builds are the point, as in a tuner.

use std::collections::{BTreeMap, BTreeSet};

use clscope_format::Memory;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::marks::Marks;
use crate::base::table::MemoryIndex;
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::effect::loads;
use crate::model::repeats::{SetUp, makes_object};
use crate::speed::cause::{Cause, RepeatedSetUp};
use crate::speed::fix::{Condition, Fix, Standing};
use crate::speed::model::Model;
use crate::thresholds::GROWING_BUFFER_SHARE;
use crate::trace::catalog::Object;
use crate::trace::run::Role;

#[derive(Default)]
struct Group {
    facts: RepeatedSetUp,
    /// The commands that were the first to use a repeated object.
    first_uses: Marks,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let (run, catalog, repeats) = (model.run, model.catalog, &model.shared.repeats);
    if repeats.is_empty() {
        return Vec::new();
    }
    let kind_of = |set_up| match set_up {
        SetUp::ChangedBuild => FixKind::PassConstants,
        // Buffers cannot be kept before their context is.
        SetUp::Buffer if !repeats.has_contexts() => FixKind::PoolBuffers,
        _ => FixKind::KeepObjects,
    };
    let mut groups = BTreeMap::<FixKind, Group>::new();
    for call in run.calls.indexes().filter(|&call| run.owns(run.calls[call].begin_ns)) {
        if let Some(set_up) = repeats.of_call(run, call) {
            groups.entry(kind_of(set_up)).or_default().facts.calls.push((call, set_up));
        }
    }
    // An object that was made before the stretch may have had its first use there too.
    let made = groups.values().flat_map(|group| &group.facts.calls);
    let mut unused =
        FxHashSet::from_iter(made.filter_map(|&(call, _)| match run.site(call).role {
            Role::Create(object) => Some(object),
            _ => None,
        }));
    for &command in &model.commands {
        let operation = run.operation(command);
        let memories = operation.accesses.iter().map(|access| Object::Memory(access.root));
        let kernel = operation.launch.map(|launch| Object::Kernel(launch.kernel));
        for object in memories.chain(kernel).chain([Object::Queue(operation.queue)]) {
            if unused.remove(&object)
                && let Some(set_up) = repeats.of_object(catalog, object)
            {
                let group = groups.entry(kind_of(set_up)).or_default();
                group.first_uses.add(command);
                if set_up == SetUp::Buffer {
                    group.facts.first_touches.push(command);
                }
            }
        }
    }
    if groups.contains_key(&FixKind::PassConstants) && keeps_changed_kernels(model) {
        groups.remove(&FixKind::PassConstants);
    }
    groups.into_iter().filter_map(|(kind, group)| fix(model, kind, group)).collect()
}

/// Whether the program comes back to like-named kernels after it has used others. They are then the
/// stages of generated code, and do not replace each other.
fn keeps_changed_kernels(model: &Model) -> bool {
    let repeats = &model.shared.repeats;
    let kernels = model.kernels.iter().filter_map(|&launch| model.launch_group(launch));
    let kernels = kernels.map(|group| group.kernel).filter(|&kernel| {
        repeats.of_object(model.catalog, Object::Kernel(kernel)) == Some(SetUp::ChangedBuild)
    });
    let by_name = kernels.into_group_map_by(|&kernel| &model.catalog.kernels[kernel].name);
    let turns: usize = by_name.values().map(|kernels| kernels.iter().dedup().count()).sum();
    let distinct: usize = by_name.values().map(|kernels| kernels.iter().unique().count()).sum();
    turns >= 2 * distinct.max(1)
}

fn fix(model: &Model, kind: FixKind, Group { mut facts, first_uses }: Group) -> Option<Fix> {
    let run = model.run;
    let made = facts.calls.iter().filter(|&&(call, _)| makes_object(run, call));
    let most_made = made.clone().counts_by(|&(_, set_up)| set_up).into_values().max()?;
    let buffers = made.filter_map(|&(call, _)| match run.site(call).role {
        Role::Create(Object::Memory(buffer)) => Some(buffer),
        _ => None,
    });
    let buffers = buffers.collect_vec();
    let mut conditions = match kind {
        FixKind::PassConstants => BTreeSet::from([Condition::SourcesDifferInConstants]),
        _ => conditions_for_reuse(model, &buffers),
    };
    let has_variables =
        |launch| model.has_side_effect(launch, |effects| effects.has_global_variables);
    if kind != FixKind::PoolBuffers && first_uses.iter().any(has_variables) {
        conditions.insert(Condition::GlobalVariablesNeedNoReset);
    }
    facts.buffers_grow = keep_growing(model, &buffers);
    Some(Fix {
        conditions,
        certainty: if kind == FixKind::PassConstants {
            Certainty::Likely
        } else {
            Certainty::Proven
        },
        standing: if most_made > 1 { Standing::BySaving } else { Standing::OneTime },
        ..Fix::new(kind, Cause::RepeatedSetUp(facts), first_uses)
    })
}

fn keep_growing(model: &Model, buffers: &[MemoryIndex]) -> bool {
    let mut largest_bytes = 0;
    let growths = buffers.iter().filter(|&&buffer| {
        let bytes = model.catalog.memories[buffer].size_bytes;
        let is_larger = (1..bytes).contains(&largest_bytes);
        largest_bytes = largest_bytes.max(bytes);
        is_larger
    });
    growths.count() as f64 > buffers.len() as f64 * GROWING_BUFFER_SHARE
}

/// A buffer can be handed out again at once only if all its commands are on one in-order queue. And it
/// then holds old data, where a new one often happens to hold zeros.
fn conditions_for_reuse(model: &Model, buffers: &[MemoryIndex]) -> BTreeSet<Condition> {
    let run = model.run;
    let mut conditions = BTreeSet::new();
    let mut loading_kernel = None;
    let is_reused: Marks = buffers.iter().copied().collect();
    let mut first_queues = FxHashMap::default();
    for &command in &model.commands {
        let operation = run.operation(command);
        let accesses = operation.accesses.iter().enumerate();
        for (position, access) in accesses.filter(|(_, access)| is_reused.has(access.root)) {
            let first_queue = first_queues.insert(access.root, operation.queue);
            if first_queue.is_some_and(|queue| queue != operation.queue)
                || model.catalog.queues[operation.queue].out_of_order
            {
                conditions.insert(Condition::BuffersReusedInOrder);
            }
            if let Some(launch) = operation.launch
                && first_queue.is_none()
                && model.catalog.memories[access.root].flags & Memory::COPY_HOST_PTR == 0
                && loads(run, command).nth(position) == Some(Some(true))
            {
                loading_kernel.get_or_insert(launch.kernel);
            }
        }
    }
    conditions.extend(loading_kernel.map(Condition::NewBuffersNeedNoZeros));
    conditions
}
