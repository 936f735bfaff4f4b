//! What a run is called: the user's program, and not what started or interprets it.

use std::cmp::Reverse;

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

/// The names of interpreters, less their versions, and their options that take a value.
#[rustfmt::skip]
const INTERPRETERS: [(&[&str], &[&str]); 3] = [
    (&["python", "pypy"], &["-W", "-X", "--check-hash-based-pycs"]),
    (&["java"], &["-cp", "-classpath", "--class-path", "-p", "--module-path", "--add-modules",
                  "--add-opens", "--add-exports"]),
    (&["ruby", "perl", "node", "julia", "lua", "luajit", "mono", "dotnet"], &["-I", "-r", "-t"]),
];

/// The command line without an interpreter and its options.
fn users_part(command_line: &[String]) -> &[String] {
    let Some((program, mut rest)) = command_line.split_first() else { return command_line };
    let name =
        file_name(program).split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    let version = &file_name(program)[name.len()..];
    let is_version = version.is_empty() || version.starts_with(|c: char| c.is_ascii_digit());
    let known = INTERPRETERS.iter().find(|(names, _)| is_version && names.contains(&name));
    let Some((_, options_with_value)) = known else { return command_line };
    while let Some(word) = rest.first().map(String::as_str) {
        let skipped = match word {
            // The program is that text, or standard input, and has no name.
            "-c" | "-e" | "-" => break,
            _ if options_with_value.contains(&word) => 2,
            _ if word.starts_with(['-', '@']) => 1,
            _ => return rest,
        };
        rest = rest.get(skipped..).unwrap_or_default();
    }
    command_line
}

impl Catalog {
    /// The program's file name, or under an interpreter that of its script, module or class.
    pub fn process_label(&self, process: ProcessIndex) -> String {
        let program = users_part(&self.processes[process].info.command_line).first();
        units::shortened(program.map_or("", |path| file_name(path)), MAX_NAME_CHARS)
    }

    /// The arguments that follow what [`Self::process_label`] names.
    pub fn process_arguments(&self, process: ProcessIndex) -> &[String] {
        users_part(&self.processes[process].info.command_line).get(1..).unwrap_or_default()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interpreter_gives_way_to_its_program() {
        for (command_line, expected) in [
            ("/usr/bin/python3.11 -u -X dev sim/water.py 6000", "sim/water.py 6000"),
            ("python -m solver --fast", "solver --fast"),
            ("python3 -c pass", "python3 -c pass"),
            ("java -Xmx2g -cp a.jar:b org.a.Main 3", "org.a.Main 3"),
            ("java -jar app.jar", "app.jar"),
            ("./python_like input", "./python_like input"),
            ("python3 -X", "python3 -X"),
        ] {
            let words = Vec::from_iter(command_line.split(' ').map(String::from));
            assert_eq!(users_part(&words).join(" "), expected);
        }
    }
}
