//! The commands that may have been running when something went wrong. None is singled out: a driver
//! tells of a command's end only some time later, so even the first of them may have ended well.

use clscope_format::{CommandKind, DeviceKind};
use itertools::Itertools;

use super::cited::{Cited, source_suffix};
use crate::base::table::{CommandIndex, DeviceIndex};
use crate::base::units;
use crate::findings::citation::Citation;
use crate::findings::phrases::list;
use crate::trace::catalog::Catalog;
use crate::trace::run::{Class, Run};

/// A message names so many kernels and kinds of transfer, and a headline so many.
const MAX_NAMED: usize = 40;
const MAX_IN_HEADLINE: usize = 3;

/// `None` for a command that does no work itself.
pub(super) fn suspect(run: &Run, command: CommandIndex) -> Option<Cited> {
    let does_work = run.class(command) != Class::Ordering && !run.operation(command).forwarded;
    does_work.then(|| Cited::new(run, command))
}

pub(super) struct Suspects<'a> {
    /// In the order in which they were enqueued.
    all: Vec<Cited>,
    catalog: &'a Catalog,
}

impl<'a> Suspects<'a> {
    pub fn new(catalog: &'a Catalog, mut all: Vec<Cited>) -> Self {
        all.sort_by_key(|suspect| (suspect.call.start_ns, suspect.id));
        Self { all, catalog }
    }

    pub fn first_enqueued_ns(&self) -> Option<i64> {
        self.all.first().map(|first| first.call.start_ns)
    }

    pub fn has_kernel(&self) -> bool {
        self.all.iter().any(Cited::runs_code)
    }

    /// Such a kernel runs inside the program, where a stray access is the program's crash.
    pub fn has_kernel_on_cpu(&self) -> bool {
        let is_cpu =
            |device: DeviceIndex| self.catalog.devices[device].info.kind == DeviceKind::Cpu;
        self.all.iter().any(|suspect| suspect.runs_code() && suspect.device.is_some_and(is_cpu))
    }

    pub fn has_host_transfer(&self) -> bool {
        use CommandKind::{Read, Write};
        self.all.iter().any(|suspect| matches!(suspect.kind, Read | Write))
    }

    /// The suspects that have one label, kernels first.
    fn groups(&self) -> Vec<Vec<&Cited>> {
        let groups = self.all.iter().into_group_map_by(|suspect| {
            let name = suspect.kernel.map(|kernel| &self.catalog.kernels[kernel].name);
            (name, suspect.kind, if suspect.runs_code() { None } else { suspect.memory })
        });
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| (!group[0].runs_code(), group[0].call.start_ns, group[0].id));
        groups
    }

    /// `kernel grind or kernel scatter`: for a headline.
    pub fn alternatives(&self) -> String {
        let groups = self.groups();
        if groups.len() > MAX_IN_HEADLINE {
            return format!("one of {}", units::counted(self.all.len() as u64, "command"));
        }
        groups.iter().map(|group| group[0].label(self.catalog)).join(" or ")
    }

    /// `3 commands may have been running: kernel grind (commands 3 and 5), kernel scatter (command 4).`
    pub fn sentence(&self) -> String {
        if self.all.is_empty() {
            return "No command was running.".into();
        }
        let groups = self.groups();
        let mut named = Vec::new();
        for group in groups.iter().take(MAX_NAMED) {
            let noun = if group.len() > 1 { "commands" } else { "command" };
            let ids = list(group.iter().map(|suspect| suspect.id.to_string()));
            let line = source_suffix(self.catalog, group[0].stack);
            named.push(format!("{} ({noun} {ids}{line})", group[0].label(self.catalog)));
        }
        if groups.len() > MAX_NAMED {
            let more = (groups.len() - MAX_NAMED) as u64;
            named.push(format!("and {}", units::counted(more, "other kind")));
        }
        let count = units::counted(self.all.len() as u64, "command");
        format!("{count} may have been running: {}.", named.join(", "))
    }

    pub fn citation(&self) -> Citation {
        let mut citation = Citation::default();
        for suspect in &self.all {
            suspect.add_to(&mut citation);
        }
        citation
    }
}
