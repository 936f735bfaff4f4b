//! Which objects and builds repeat earlier ones, and could have been kept instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use clscope_format::Memory;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::Structure;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{CallIndex, ContextIndex, KernelIndex, Table, TableIndex};
use crate::thresholds::{MIN_LARGE_REPEATS, MIN_REPEATING_STEP_SHARE, MIN_SMALL_REPEATS};
use crate::trace::catalog::{Catalog, Lifetime, Object};
use crate::trace::run::{Role, Run};

/// A kind of set-up that a program can repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum SetUp {
    Context,
    Queue,
    Build,
    /// Another source in most steps, for kernels of the same names. Their kernel objects count too.
    ChangedBuild,
    Kernel,
    Buffer,
}

/// Each field holds the indexes of the objects that repeat an earlier one.
#[derive(Default)]
pub(crate) struct Repeats {
    contexts: Marks,
    queues: Marks,
    kernels: Marks,
    buffers: Marks,
    /// Positions among the catalog's builds, and the programs of those builds.
    builds: Marks,
    rebuilt_programs: Marks,
    changed_programs: Marks,
    /// Releases in this time are part of the loop.
    looping: Span,
}

struct Made<Key> {
    position: usize,
    /// Objects with equal keys could serve for each other.
    key: Key,
    lifetime: Lifetime,
}

/// The objects that were made when one with the same key had been released, and not yet replaced.
/// With `min_in_loop`, also those that the loop made while their like was still held, if they are
/// that many.
fn made_again<Key: Hash + Eq>(
    objects: impl Iterator<Item = Made<Key>>,
    looping: Span,
    min_in_loop: Option<usize>,
) -> Vec<usize> {
    let mut releases = FxHashMap::<Key, BinaryHeap<Reverse<i64>>>::default();
    let mut replacing = Vec::new();
    let mut piling = Vec::new();
    for Made { position, key, lifetime } in objects.sorted_by_key(|made| made.lifetime.created_ns) {
        let has_forerunner = releases.contains_key(&key);
        let releases = releases.entry(key).or_default();
        if releases.peek().is_some_and(|&Reverse(released_ns)| released_ns <= lifetime.created_ns) {
            releases.pop();
            replacing.push(position);
        } else if has_forerunner && looping.contains(lifetime.created_ns) {
            piling.push(position);
        }
        releases.extend(lifetime.released_ns.map(Reverse));
    }
    if min_in_loop.is_some_and(|count| piling.len() >= count) {
        replacing.extend(piling);
    }
    replacing
}

fn if_at_least(count: usize, positions: Vec<usize>) -> Marks {
    if positions.len() < count {
        return Marks::default();
    }
    positions.into_iter().map(CallIndex::new).collect()
}

impl Repeats {
    pub fn of(
        catalog: &Catalog,
        first_kernels: &Table<KernelIndex, KernelIndex>,
        structure: &Structure,
        looping: Span,
    ) -> Self {
        let steps = structure.steps.as_ref();
        let most_steps =
            steps.map(|steps| (steps.count as f64 * MIN_REPEATING_STEP_SHARE) as usize);
        let devices =
            |context: Option<ContextIndex>| context.map(|at| &catalog.contexts[at].devices);
        let lifetimes = || catalog.processes.iter().flat_map(|process| process.lifetimes());
        let contexts = lifetimes().filter_map(|&(object, lifetime)| {
            let Object::Context(context) = object else { return None };
            Some(Made { position: context.position(), key: devices(Some(context)), lifetime })
        });
        let kernels = lifetimes().filter_map(|&(object, lifetime)| {
            let Object::Kernel(kernel) = object else { return None };
            let context =
                catalog.kernels[kernel].program.and_then(|at| catalog.programs[at].context);
            let key = (first_kernels[kernel], devices(context));
            Some(Made { position: kernel.position(), key, lifetime })
        });
        let queues = catalog.queues.iter().enumerate().map(|(position, queue)| Made {
            position,
            key: (queue.device, queue.out_of_order),
            lifetime: queue.lifetime,
        });
        let owners = catalog.memories.entries().filter(|&(index, memory)| {
            memory.root == index && memory.flags & Memory::USE_HOST_PTR == 0
        });
        let buffers = owners.map(|(index, memory)| {
            // A pool serves sizes that differ a little.
            let size_class = memory.size_bytes.checked_ilog2();
            let key = (devices(memory.context), size_class, memory.flags, memory.is_pointer());
            Made { position: index.position(), key, lifetime: memory.lifetime }
        });
        let mut repeats = Self {
            contexts: if_at_least(MIN_LARGE_REPEATS, made_again(contexts, looping, most_steps)),
            queues: if_at_least(MIN_LARGE_REPEATS, made_again(queues, looping, None)),
            kernels: if_at_least(MIN_SMALL_REPEATS, made_again(kernels, looping, most_steps)),
            buffers: if_at_least(MIN_SMALL_REPEATS, made_again(buffers, looping, None)),
            looping,
            ..Self::default()
        };
        repeats.find_rebuilds(catalog);
        if let Some(most_steps) = most_steps {
            repeats.find_changed_builds(catalog, most_steps);
        }
        repeats
    }

    fn find_rebuilds(&mut self, catalog: &Catalog) {
        let mut seen = FxHashSet::default();
        for (position, build) in catalog.builds.iter().enumerate() {
            let inputs = catalog.processes[build.process].build_inputs(build.begin_ns);
            let (Some(index), Some(inputs), 0) = (build.program, inputs, build.result) else {
                continue;
            };
            let program = &catalog.programs[index];
            // Each context that is kept needs a build of its own.
            let context = if self.contexts.is_empty() { program.context } else { None };
            // A driver may name the parent where a program is built for sub-devices.
            let devices = (&build.devices, program.context.map(|at| &catalog.contexts[at].devices));
            let key =
                (build.process, context, devices, program.content_hash, inputs, &build.options);
            if program.content_hash != 0 && !seen.insert(key) {
                self.builds.add(CallIndex::new(position));
                self.rebuilt_programs.add(index);
            }
        }
    }

    /// Libraries build each of their kernels at its first use. That is no repeat, so only programs
    /// count that make a kernel whose name an earlier program had.
    fn find_changed_builds(&mut self, catalog: &Catalog, most_steps: usize) {
        let mut first_programs = FxHashMap::default();
        let mut reusing_names = Marks::default();
        for kernel in catalog.kernels.iter() {
            let Some(program) = kernel.program else { continue };
            if *first_programs.entry(&kernel.name).or_insert(program) != program {
                reusing_names.add(program);
            }
        }
        let in_loop = catalog.builds.iter().filter(|build| self.looping.contains(build.begin_ns));
        let programs = in_loop.filter_map(|build| build.program);
        let changed = programs
            .filter(|&program| reusing_names.has(program) && !self.rebuilt_programs.has(program))
            .collect_vec();
        if changed.len() >= most_steps.max(MIN_LARGE_REPEATS) {
            self.changed_programs = changed.into_iter().collect();
        }
    }

    pub fn is_empty(&self) -> bool {
        let Self { contexts, queues, kernels, buffers, builds, changed_programs, .. } = self;
        [contexts, queues, kernels, buffers, builds, changed_programs]
            .iter()
            .all(|marks| marks.is_empty())
    }

    pub fn has_contexts(&self) -> bool {
        !self.contexts.is_empty()
    }

    /// The repeated set-up that an object is part of.
    pub fn of_object(&self, catalog: &Catalog, object: Object) -> Option<SetUp> {
        let is_changed = |program| self.changed_programs.has(program);
        match object {
            Object::Context(context) if self.contexts.has(context) => Some(SetUp::Context),
            Object::Queue(queue) if self.queues.has(queue) => Some(SetUp::Queue),
            Object::Memory(memory) if self.buffers.has(memory) => Some(SetUp::Buffer),
            Object::Program(program) if is_changed(program) => Some(SetUp::ChangedBuild),
            Object::Program(program) if self.rebuilt_programs.has(program) => Some(SetUp::Build),
            Object::Kernel(kernel) => match catalog.kernels[kernel].program {
                Some(program) if is_changed(program) => Some(SetUp::ChangedBuild),
                _ if self.kernels.has(kernel) => Some(SetUp::Kernel),
                Some(program) if self.rebuilt_programs.has(program) => Some(SetUp::Kernel),
                _ => None,
            },
            _ => None,
        }
    }

    /// The repeated set-up that a call makes, builds or releases.
    pub fn of_call(&self, run: &Run, call: CallIndex) -> Option<SetUp> {
        let (catalog, site) = (&*run.catalog, run.site(call));
        let begin_ns = run.calls[call].begin_ns;
        match site.role {
            _ if site.result != 0 => None,
            Role::Create(object) => self.of_object(catalog, object),
            Role::Build(Some(program)) if self.changed_programs.has(program) => {
                Some(SetUp::ChangedBuild)
            }
            Role::Build(_) => {
                let position =
                    catalog.build_position(catalog.threads[site.thread].process, begin_ns)?;
                self.builds.has(CallIndex::new(position)).then_some(SetUp::Build)
            }
            Role::Plain if site.releases() && self.looping.contains(begin_ns) => {
                self.of_release(&site.function)
            }
            _ => None,
        }
    }

    /// A release does not name its object, so it counts wherever objects of its kind repeat.
    fn of_release(&self, function: &str) -> Option<SetUp> {
        let has_changed_builds = !self.changed_programs.is_empty();
        let (set_up, repeated) = match function {
            "clReleaseContext" => (SetUp::Context, &self.contexts),
            "clReleaseCommandQueue" => (SetUp::Queue, &self.queues),
            "clReleaseProgram" | "clReleaseKernel" if has_changed_builds => {
                (SetUp::ChangedBuild, &self.changed_programs)
            }
            "clReleaseProgram" => (SetUp::Build, &self.builds),
            "clReleaseKernel" => (SetUp::Kernel, &self.kernels),
            "clReleaseMemObject" | "clSVMFree" | "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => {
                (SetUp::Buffer, &self.buffers)
            }
            _ => return None,
        };
        (!repeated.is_empty()).then_some(set_up)
    }
}

/// Whether a call of repeated set-up makes something. A program counts as made by its build.
pub(crate) fn makes_object(run: &Run, call: CallIndex) -> bool {
    !matches!(run.site(call).role, Role::Plain | Role::Create(Object::Program(_)))
}
