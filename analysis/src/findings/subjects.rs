//! The kernels, buffers and source files that a finding is about, by which it can be set aside.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::base::table::{CommandIndex, KernelIndex, MemoryIndex, StackIndex};
use crate::base::units;
use crate::trace::catalog::Catalog;
use crate::trace::run::Run;

/// A finding goes by no more names of one kind.
const MAX_NAMES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Subjects {
    pub kernels: BTreeSet<KernelIndex>,
    pub memories: BTreeSet<MemoryIndex>,
    pub stacks: BTreeSet<StackIndex>,
    /// Those that failed, or the kind of object that leaks.
    pub functions: BTreeSet<String>,
    /// Of a race: each side is a launch, or moves only a part of the buffer. A sub-buffer for each
    /// launch would then end it.
    pub is_race_of_parts: bool,
}

impl Subjects {
    /// Adds a command's kernel and its place in the source.
    pub fn add_origin(&mut self, run: &Run, command: CommandIndex) {
        self.kernels.extend(run.operation(command).launch.map(|launch| launch.kernel));
        self.stacks.extend(run.site(run.commands[command].call).stack);
    }

    /// Also adds the memory that it names.
    pub fn add(&mut self, run: &Run, command: CommandIndex) {
        self.add_origin(run, command);
        self.memories.extend(run.operation(command).accesses.iter().map(|access| access.root));
    }

    /// Printable, and with those first that are most likely to be the same in the next run.
    pub fn names(&self, catalog: &Catalog) -> Vec<String> {
        let kernels = self.kernels.iter().map(|&kernel| catalog.kernel_label(kernel));
        let lines = self.stacks.iter().filter_map(|&stack| catalog.source_line(stack));
        let lines = Vec::from_iter(lines.unique().take(MAX_NAMES));
        let files = lines.iter().filter_map(|line| Some(line.rsplit_once(':')?.0.to_owned()));
        let frames = self.stacks.iter().take(MAX_NAMES).flat_map(|&stack| &catalog.stacks[stack]);
        let is_named = |path: &&str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            lines.iter().any(|line| line.rsplit_once(':').is_some_and(|(file, _)| file == name))
        };
        let paths = frames.filter_map(|frame| frame.file.as_deref()).unique().filter(is_named);
        let memories = || self.memories.iter().take(MAX_NAMES);
        let parameters = memories().filter_map(|&memory| catalog.memory_name(memory));
        let parameters = parameters.map(|name| units::printable(name).into_owned());
        let numbered = memories().map(|memory| format!("buffer {}", memory.0));
        let spelled = self
            .kernels
            .iter()
            .map(|&kernel| units::printable(&catalog.kernels[kernel].name).into_owned());
        (kernels.unique().take(MAX_NAMES).chain(self.functions.iter().cloned()))
            .chain(parameters.chain(files).chain(numbered).chain(lines.iter().cloned()))
            .chain(spelled.take(MAX_NAMES))
            .chain(paths.map(|path| units::printable(path).into_owned()))
            .unique()
            .collect()
    }
}

impl<'a> FromIterator<&'a Subjects> for Subjects {
    fn from_iter<All: IntoIterator<Item = &'a Self>>(all: All) -> Self {
        let mut union = Self { is_race_of_parts: true, ..Self::default() };
        for subjects in all {
            union.is_race_of_parts &= subjects.is_race_of_parts;
            union.kernels.extend(&subjects.kernels);
            union.memories.extend(&subjects.memories);
            union.stacks.extend(&subjects.stacks);
            union.functions.extend(subjects.functions.iter().cloned());
        }
        union
    }
}
