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
use crate::base::table::{CallIndex, ContextIndex, KernelIndex, ProcessIndex, ProgramIndex, Table};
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

#[derive(Default)]
pub(crate) struct Repeats {
    /// The objects that repeat an earlier one. A program counts by its builds.
    objects: FxHashMap<Object, SetUp>,
    /// The kinds among those.
    kinds: FxHashSet<SetUp>,
    /// When each build began that repeats an earlier one.
    builds: FxHashSet<(ProcessIndex, i64)>,
    /// Releases in this time are part of the loop.
    looping: Span,
}

struct Made<Key> {
    object: Object,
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
) -> Vec<Object> {
    let mut releases = FxHashMap::<Key, BinaryHeap<Reverse<i64>>>::default();
    let mut replacing = Vec::new();
    let mut piling = Vec::new();
    for Made { object, key, lifetime } in objects.sorted_by_key(|made| made.lifetime.created_ns) {
        let has_forerunner = releases.contains_key(&key);
        let releases = releases.entry(key).or_default();
        if releases.peek().is_some_and(|&Reverse(released_ns)| released_ns <= lifetime.created_ns) {
            releases.pop();
            replacing.push(object);
        } else if has_forerunner && looping.contains(lifetime.created_ns) {
            piling.push(object);
        }
        releases.extend(lifetime.released_ns.map(Reverse));
    }
    if min_in_loop.is_some_and(|count| piling.len() >= count) {
        replacing.extend(piling);
    }
    replacing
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
            Some(Made { object, key: devices(Some(context)), lifetime })
        });
        let kernels = lifetimes().filter_map(|&(object, lifetime)| {
            let Object::Kernel(kernel) = object else { return None };
            let context =
                catalog.kernels[kernel].program.and_then(|at| catalog.programs[at].context);
            let key = (first_kernels[kernel], devices(context));
            Some(Made { object, key, lifetime })
        });
        let queues = catalog.queues.entries().map(|(index, queue)| Made {
            object: Object::Queue(index),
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
            Made { object: Object::Memory(index), key, lifetime: memory.lifetime }
        });
        let mut repeats = Self { looping, ..Self::default() };
        repeats.add(SetUp::Context, MIN_LARGE_REPEATS, made_again(contexts, looping, most_steps));
        repeats.add(SetUp::Queue, MIN_LARGE_REPEATS, made_again(queues, looping, None));
        repeats.add(SetUp::Kernel, MIN_SMALL_REPEATS, made_again(kernels, looping, most_steps));
        repeats.add(SetUp::Buffer, MIN_SMALL_REPEATS, made_again(buffers, looping, None));
        repeats.find_rebuilds(catalog);
        if let Some(most_steps) = most_steps {
            repeats.find_changed_builds(catalog, most_steps);
        }
        repeats
    }

    /// Takes the objects if they are at least `min_count`.
    fn add(&mut self, set_up: SetUp, min_count: usize, objects: Vec<Object>) {
        if objects.len() >= min_count {
            self.kinds.insert(set_up);
            self.objects.extend(objects.into_iter().map(|object| (object, set_up)));
        }
    }

    fn of_program(&self, program: ProgramIndex) -> Option<SetUp> {
        self.objects.get(&Object::Program(program)).copied()
    }

    fn find_rebuilds(&mut self, catalog: &Catalog) {
        let mut seen = FxHashSet::default();
        for build in &catalog.builds {
            let inputs = catalog.processes[build.process].build_inputs(build.begin_ns);
            let (Some(index), Some(inputs), 0) = (build.program, inputs, build.result) else {
                continue;
            };
            let program = &catalog.programs[index];
            // Each context that is kept needs a build of its own.
            let context = if self.has_contexts() { None } else { program.context };
            // A driver may name the parent where a program is built for sub-devices.
            let devices = (&build.devices, program.context.map(|at| &catalog.contexts[at].devices));
            let key =
                (build.process, context, devices, program.content_hash, inputs, &build.options);
            if program.content_hash != 0 && !seen.insert(key) {
                self.builds.insert((build.process, build.begin_ns));
                self.add(SetUp::Build, 1, vec![Object::Program(index)]);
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
            .filter(|&program| reusing_names.has(program) && self.of_program(program).is_none());
        let changed = changed.map(Object::Program).collect();
        self.add(SetUp::ChangedBuild, most_steps.max(MIN_LARGE_REPEATS), changed);
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    pub fn has_contexts(&self) -> bool {
        self.kinds.contains(&SetUp::Context)
    }

    /// The repeated set-up that an object is part of.
    pub fn of_object(&self, catalog: &Catalog, object: Object) -> Option<SetUp> {
        let by_itself = self.objects.get(&object).copied();
        let Object::Kernel(kernel) = object else { return by_itself };
        match catalog.kernels[kernel].program.and_then(|program| self.of_program(program)) {
            Some(SetUp::Build) => Some(SetUp::Kernel),
            of_program => of_program.or(by_itself),
        }
    }

    /// The repeated set-up that a call makes, builds or releases.
    pub fn of_call(&self, run: &Run, call: CallIndex) -> Option<SetUp> {
        let (catalog, site) = (&*run.catalog, run.site(call));
        let begin_ns = run.calls[call].begin_ns;
        match site.role {
            _ if site.result != 0 => None,
            Role::Create(object) => self.of_object(catalog, object),
            Role::Build(Some(program)) if self.of_program(program) == Some(SetUp::ChangedBuild) => {
                Some(SetUp::ChangedBuild)
            }
            Role::Build(_) => {
                let process = catalog.threads[site.thread].process;
                self.builds.contains(&(process, begin_ns)).then_some(SetUp::Build)
            }
            Role::Plain if site.releases() && self.looping.contains(begin_ns) => {
                self.of_release(&site.function)
            }
            _ => None,
        }
    }

    /// A release does not name its object, so it counts wherever objects of its kind repeat.
    fn of_release(&self, function: &str) -> Option<SetUp> {
        let has_changed_builds = self.kinds.contains(&SetUp::ChangedBuild);
        let set_up = match function {
            "clReleaseContext" => SetUp::Context,
            "clReleaseCommandQueue" => SetUp::Queue,
            "clReleaseProgram" | "clReleaseKernel" if has_changed_builds => SetUp::ChangedBuild,
            "clReleaseProgram" => SetUp::Build,
            "clReleaseKernel" => SetUp::Kernel,
            "clReleaseMemObject" | "clSVMFree" | "clMemFreeINTEL" | "clMemBlockingFreeINTEL" => {
                SetUp::Buffer
            }
            _ => return None,
        };
        self.kinds.get(&set_up).copied()
    }
}

/// Whether a call of repeated set-up makes something. A program counts as made by its build.
pub(crate) fn makes_object(run: &Run, call: CallIndex) -> bool {
    !matches!(run.site(call).role, Role::Plain | Role::Create(Object::Program(_)))
}
