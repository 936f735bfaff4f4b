//! What a run is called: the user's program, and not what started or interprets it.

use std::cmp::Reverse;

use clscope_format::privacy::CommandLine;

use super::Catalog;
use super::user_frame::file_name;
use crate::base::table::ProcessIndex;
use crate::base::units;

const MAX_NAME_CHARS: usize = 80;
/// Launchers show up in traces because they ask OpenCL for its devices, to describe the machine.
#[rustfmt::skip]
const LAUNCHERS: [&str; 9] = [
    "mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy", "srun",
];

impl Catalog {
    /// The program's file name, or under an interpreter that of its script, module or class.
    pub fn process_label(&self, process: ProcessIndex) -> String {
        let name = CommandLine::new(&self.processes[process].info.command_line).name();
        units::shortened(file_name(name), MAX_NAME_CHARS)
    }

    /// The arguments that follow what [`Self::process_label`] names, as far as the trace has them.
    /// They may be secret, so they are for the user's own screen.
    pub fn process_arguments(&self, process: ProcessIndex) -> &[String] {
        CommandLine::new(&self.processes[process].recorded_command_line).arguments()
    }

    /// The processes that are the user's program, without launchers such as `mpirun`. The one that
    /// gives the run its title comes first: of those that enqueued anything, the earliest.
    pub fn users_processes(&self) -> Vec<ProcessIndex> {
        let mut enqueues = self.processes.map(|_| false);
        for thread in self.threads.iter() {
            enqueues[thread.process] |= thread.commands > 0;
        }
        let is_launcher = |&process: &ProcessIndex| {
            let label = self.process_label(process);
            !enqueues[process] && LAUNCHERS.contains(&label.split('.').next().unwrap_or_default())
        };
        let (launchers, mut programs): (Vec<_>, Vec<_>) =
            self.processes.indexes().partition(is_launcher);
        programs.sort_by_key(|&process| Reverse(enqueues[process]));
        if programs.is_empty() { launchers } else { programs }
    }
}
