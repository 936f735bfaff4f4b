//! Which objects and builds repeat earlier ones, and could have been kept instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use clscope_format::Memory;
use rustc_hash::{FxHashMap, FxHashSet};

use super::loops::Structure;
use crate::base::folded::Folded;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::{
    CallIndex, ContextIndex, KernelIndex, ProcessIndex, ProgramIndex, TableIndex,
};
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
    /// The indexes of the objects that repeat an earlier one, for each kind that has any. A program
    /// counts by its builds.
    objects: FxHashMap<SetUp, Marks>,
    /// When each build began that repeats an earlier one.
    builds: FxHashSet<(ProcessIndex, i64)>,
    /// Releases in this time are part of the loop.
    looping: Span,
}

struct Made<I, Key> {
    index: I,
    /// Objects with equal keys could serve for each other.
    key: Key,
    lifetime: Lifetime,
}

/// The objects that were made when one with the same key had been released, and not yet replaced.
/// With `min_in_loop`, also those that the loop made while their like was still held, if they are
/// that many. `objects` come by index, which within a process is the order of their making.
fn made_again<I: TableIndex, Key: Hash + Eq>(
    objects: impl Iterator<Item = Made<I, Key>>,
    looping: Span,
    min_in_loop: Option<usize>,
) -> Marks {
    let mut releases = FxHashMap::<Key, BinaryHeap<Reverse<i64>>>::default();
    let mut replacing = Marks::default();
    let mut piling = Marks::default();
    for Made { index, key, lifetime } in objects {
        let has_forerunner = releases.contains_key(&key);
        let releases = releases.entry(key).or_default();
        if releases.peek().is_some_and(|&Reverse(released_ns)| released_ns <= lifetime.created_ns) {
            releases.pop();
            replacing.add(index);
        } else if has_forerunner && looping.contains(lifetime.created_ns) {
            piling.add(index);
        }
        releases.extend(lifetime.released_ns.map(Reverse));
    }
    if min_in_loop.is_some_and(|count| piling.count() >= count) {
        piling.iter::<I>().for_each(|index| replacing.add(index));
    }
    replacing
}

impl Repeats {
    pub fn of(
        catalog: &Catalog,
        first_kernels: &Folded<KernelIndex, KernelIndex>,
        structure: &Structure,
        looping: Span,
    ) -> Self {
        let steps = structure.steps.as_ref();
        let most_steps =
            steps.map(|steps| (steps.count as f64 * MIN_REPEATING_STEP_SHARE) as usize);
        let devices =
            |context: Option<ContextIndex>| context.map(|at| &catalog.contexts[at].devices);
        let contexts = catalog.contexts.entries().map(|(index, context)| Made {
            index,
            key: &context.devices,
            lifetime: catalog.contexts.lifetime(index),
        });
        let kernels = catalog.kernels.entries().map(|(index, kernel)| {
            let context = kernel.program.and_then(|at| catalog.programs[at].context);
            let key = (first_kernels[index], devices(context));
            Made { index, key, lifetime: catalog.kernels.lifetime(index) }
        });
        let queues = catalog.queues.entries().map(|(index, queue)| Made {
            index,
            key: (queue.process, queue.device, queue.out_of_order),
            lifetime: catalog.queues.lifetime(index),
        });
        let owners = catalog.memories.entries().filter(|&(index, memory)| {
            catalog.owns_storage(index) && memory.flags & Memory::USE_HOST_PTR == 0
        });
        let buffers = owners.map(|(index, memory)| {
            // A pool serves sizes that differ a little.
            let size_class = memory.size_bytes.checked_ilog2();
            let key = (devices(memory.context), size_class, memory.flags, memory.is_pointer());
            Made { index, key, lifetime: catalog.memories.lifetime(index) }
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
    fn add(&mut self, set_up: SetUp, min_count: usize, objects: Marks) {
        if objects.count() >= min_count {
            self.objects.insert(set_up, objects);
        }
    }

    /// `set_up`, if the object is part of it.
    fn part_of(&self, set_up: SetUp, index: impl TableIndex) -> Option<SetUp> {
        self.objects.get(&set_up)?.has(index).then_some(set_up)
    }

    fn of_program(&self, program: ProgramIndex) -> Option<SetUp> {
        self.part_of(SetUp::Build, program).or(self.part_of(SetUp::ChangedBuild, program))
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
                self.objects.entry(SetUp::Build).or_default().add(index);
            }
        }
    }

    /// Libraries build each of their kernels at its first use. That is no repeat, so only programs
    /// count that make a kernel whose name an earlier program had.
    fn find_changed_builds(&mut self, catalog: &Catalog, most_steps: usize) {
        let mut first_programs = FxHashMap::default();
        let mut reusing_names = Marks::default();
        for kernel in catalog.kernels.distinct() {
            let Some(program) = kernel.program else { continue };
            if *first_programs.entry(&kernel.name).or_insert(program) != program {
                reusing_names.add(program);
            }
        }
        let in_loop = catalog.builds.iter().filter(|build| self.looping.contains(build.begin_ns));
        let programs = in_loop.filter_map(|build| build.program);
        let changed = programs
            .filter(|&program| reusing_names.has(program) && self.of_program(program).is_none());
        let changed = changed.collect();
        self.add(SetUp::ChangedBuild, most_steps.max(MIN_LARGE_REPEATS), changed);
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn has_contexts(&self) -> bool {
        self.objects.contains_key(&SetUp::Context)
    }

    /// The repeated set-up that an object is part of.
    pub fn of_object(&self, catalog: &Catalog, object: Object) -> Option<SetUp> {
        match object {
            Object::Context(context) => self.part_of(SetUp::Context, context),
            Object::Queue(queue) => self.part_of(SetUp::Queue, queue),
            Object::Memory(memory) => self.part_of(SetUp::Buffer, memory),
            Object::Program(program) => self.of_program(program),
            Object::Kernel(kernel) => {
                match catalog.kernels[kernel].program.and_then(|program| self.of_program(program)) {
                    Some(SetUp::Build) => Some(SetUp::Kernel),
                    of_program => of_program.or(self.part_of(SetUp::Kernel, kernel)),
                }
            }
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
        let has_changed_builds = self.objects.contains_key(&SetUp::ChangedBuild);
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
        self.objects.contains_key(&set_up).then_some(set_up)
    }
}

/// Whether a call of repeated set-up makes something. A program counts as made by its build.
pub(crate) fn makes_object(run: &Run, call: CallIndex) -> bool {
    !matches!(run.site(call).role, Role::Plain | Role::Create(Object::Program(_)))
}
