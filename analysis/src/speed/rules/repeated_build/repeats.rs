//! Which objects and builds repeat earlier ones, and could have been kept instead.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::Hash;

use clscope_format::Memory;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::*;
use crate::trace::catalog::{Catalog, Lifetime, Object};
use crate::trace::run::{Call, Role, Site};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SetUp {
    Context,
    Queue,
    Build,
    /// Another source each time, for kernels of the same names.
    ChangedBuild,
    Kernel,
    Buffer,
}

impl SetUp {
    pub const ALL: [Self; 6] =
        [Self::Context, Self::Queue, Self::Build, Self::ChangedBuild, Self::Kernel, Self::Buffer];

    /// Fewer repeats are not a loop.
    fn least(self) -> usize {
        match self {
            Self::Build => 1,
            Self::Context | Self::Queue | Self::ChangedBuild => 3,
            Self::Kernel | Self::Buffer => 8,
        }
    }
}

#[derive(Default)]
pub(super) struct Repeats {
    /// By [`SetUp`]: the indexes of its objects, or of its builds in the catalog.
    marks: [Marks; SetUp::ALL.len()],
    /// The programs of those builds.
    programs: Marks,
    /// When the releases of each kind are part of the loop.
    looping: Span,
}

/// The items that come after another with the same key.
fn later<K: Hash + Eq>(keys: impl Iterator<Item = Option<K>>) -> Vec<usize> {
    let mut seen = FxHashSet::default();
    keys.positions(|key| key.is_some_and(|key| !seen.insert(key))).collect()
}

/// The objects that are made when one with the same key has been released, and not yet replaced.
fn replacing<K: Hash + Eq>(objects: impl Iterator<Item = Option<(K, Lifetime)>>) -> Vec<usize> {
    let objects = objects.enumerate().filter_map(|(position, own)| Some((position, own?)));
    let mut spares = FxHashMap::<K, BinaryHeap<Reverse<i64>>>::default();
    let in_order = objects.sorted_by_key(|(_, (_, lifetime))| lifetime.created_ns);
    let replaces = |(position, (key, lifetime)): (usize, (K, Lifetime))| {
        let spares = spares.entry(key).or_default();
        let has_spare = spares.peek().is_some_and(|own| own.0 <= lifetime.created_ns);
        has_spare.then(|| spares.pop());
        spares.extend(lifetime.released_ns.map(Reverse));
        has_spare.then_some(position)
    };
    in_order.filter_map(replaces).collect()
}

impl Repeats {
    /// `steps` is how many the main loop has, or 0.
    pub fn of(catalog: &Catalog, looping: Span, steps: u64) -> Self {
        let devices =
            |context: Option<ContextIndex>| context.map(|own| &catalog.contexts[own].devices);
        let contexts = later(catalog.contexts.iter().map(|own| Some(&own.devices)));
        let queues =
            catalog.queues.iter().map(|own| Some(((own.device, own.out_of_order), own.lifetime)));
        let buffers = catalog.memories.entries().map(|(index, own)| {
            // A pool serves sizes that differ a little.
            let key =
                (devices(own.context), own.size_bytes.checked_ilog2(), own.flags, own.is_pointer());
            (own.root == index && own.flags & Memory::USE_HOST_PTR == 0)
                .then_some((key, own.lifetime))
        });
        let builds = later(catalog.builds.iter().map(|build| {
            let program = build
                .program
                .map(|own| &catalog.programs[own])
                .filter(|own| own.content_hash != 0)?;
            let inputs = catalog.processes[build.process].build_inputs(build.begin_ns)?;
            // A driver may name the parent where a program is built for sub-devices.
            let targets = (&build.devices, devices(program.context));
            (build.result == 0).then_some((
                build.process,
                program.content_hash,
                inputs,
                &build.options,
                targets,
            ))
        }));
        let kernels = later(catalog.kernels.iter().map(|kernel| Some(&kernel.name)));
        let in_loop = catalog.builds.iter().positions(|build| looping.contains(build.begin_ns));
        let mut changed = in_loop.filter(|at| builds.binary_search(at).is_err()).collect_vec();
        // Libraries build each of their kernels at its first use, and that is no repeat.
        if steps == 0 || (changed.len() as u64) < steps / 2 || kernels.len() < changed.len() / 2 {
            changed.clear();
        }
        let found = [contexts, replacing(queues), builds, changed, kernels, replacing(buffers)];
        let mut repeats = Self { looping, ..Self::default() };
        for (set_up, positions) in
            SetUp::ALL.into_iter().zip(found).filter(|(own, found)| found.len() >= own.least())
        {
            if matches!(set_up, SetUp::Build | SetUp::ChangedBuild) {
                positions
                    .iter()
                    .filter_map(|&at| catalog.builds[at].program)
                    .for_each(|own| repeats.programs.add(own));
            }
            repeats.marks[set_up as usize] = positions.into_iter().map(CallIndex::new).collect();
        }
        repeats
    }

    pub fn is_empty(&self) -> bool {
        self.marks.iter().all(Marks::is_empty)
    }

    pub fn has(&self, set_up: SetUp, index: impl TableIndex) -> bool {
        self.marks[set_up as usize].has(index)
    }

    fn any(&self, set_up: SetUp) -> Option<SetUp> {
        (!self.marks[set_up as usize].is_empty()).then_some(set_up)
    }

    fn of_programs(&self) -> Option<SetUp> {
        self.any(SetUp::ChangedBuild).or(self.any(SetUp::Build))
    }

    /// The set-up that the calls of a site may belong to. [`Self::covers`] tells for each.
    pub fn of_site(&self, site: &Site) -> Option<SetUp> {
        let own = |set_up, has: bool| has.then_some(set_up);
        match site.role {
            _ if site.result != 0 => None,
            Role::Create(Object::Context(at)) => own(SetUp::Context, self.has(SetUp::Context, at)),
            Role::Create(Object::Queue(at)) => own(SetUp::Queue, self.has(SetUp::Queue, at)),
            Role::Create(Object::Kernel(at)) => own(SetUp::Kernel, self.has(SetUp::Kernel, at)),
            Role::Create(Object::Memory(at)) => own(SetUp::Buffer, self.has(SetUp::Buffer, at)),
            Role::Create(Object::Program(at)) | Role::Build(Some(at)) if self.programs.has(at) => {
                self.of_programs()
            }
            _ if site.releases() => match &*site.function {
                "clReleaseContext" => self.any(SetUp::Context),
                "clReleaseCommandQueue" => self.any(SetUp::Queue),
                "clReleaseProgram" => self.of_programs(),
                "clReleaseKernel" => self.any(SetUp::Kernel),
                name if name == "clReleaseMemObject" || name.contains("Free") => {
                    self.any(SetUp::Buffer)
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn covers(&self, catalog: &Catalog, site: &Site, call: &Call) -> bool {
        match site.role {
            Role::Build(_) => {
                let key = (catalog.threads[site.thread].process, call.begin_ns);
                let at =
                    catalog.builds.binary_search_by_key(&key, |own| (own.process, own.begin_ns));
                at.map(CallIndex::new)
                    .is_ok_and(|at| self.has(SetUp::Build, at) || self.has(SetUp::ChangedBuild, at))
            }
            Role::Create(_) => true,
            _ => self.looping.contains(call.begin_ns),
        }
    }
}
