//! Keeps what older recorders stored unasked out of every report.

use clscope_format::privacy::{BuildOptions, CommandLine};
use rustc_hash::FxHashMap;

use super::Catalog;
use crate::base::table::ProcessIndex;

/// Numbers the values of each macro in one file, in the order of their first use.
///
/// A number says as much as a keyed hash. Unlike that, it is the same in every recording of a
/// program, and so in the traces of all ranks of a job.
#[derive(Default)]
pub(crate) struct MacroValues(FxHashMap<String, FxHashMap<String, usize>>);

impl MacroValues {
    fn stand_in(&mut self, name: &str, value: &str) -> String {
        let numbers = self.0.entry(name.to_owned()).or_default();
        let next = numbers.len() + 1;
        format!("#{}", numbers.entry(value.to_owned()).or_insert(next))
    }
}

impl Catalog {
    /// Does nothing where the user asked to keep the process's arguments.
    pub(crate) fn conceal_arguments(&mut self, index: ProcessIndex, values: &mut MacroValues) {
        let process = &mut self.processes[index];
        if process.keeps_arguments {
            return;
        }
        process.info.command_line =
            CommandLine::new(&process.info.command_line).without_arguments();
        let first = self.builds.partition_point(|build| build.process < index);
        for build in self.builds[first..].iter_mut().take_while(|build| build.process == index) {
            let options = BuildOptions::new(&build.options);
            build.log = build.log.as_ref().map(|log| options.concealed_log(log));
            build.options = options.concealed(|name, value| values.stand_in(name, value));
        }
    }
}
