//! Picks out bars: by a search, by a finding, or by the critical path.

use rustc_hash::FxHashSet;

use super::{BarKind, Excerpt, Item, Timeline};
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, Table};
use crate::trace::run::{Access, kind_key};

/// A bar must pass every part that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Parts of names of kernels, buffers, kinds or functions, with commas between alternatives.
    /// `#12` is the command with that id.
    pub query: String,
    /// A position among the excerpt's findings.
    pub finding: Option<usize>,
    pub critical_path: bool,
}

impl Filter {
    pub fn is_active(&self) -> bool {
        *self != Self::default()
    }

    pub fn apply(&self, excerpt: &Excerpt) -> Timeline {
        let analysis = &excerpt.analysis;
        let search = (!self.query.is_empty()).then(|| search(excerpt, &self.query));
        let evidence = self.finding.map(|finding| FxHashSet::from_iter(excerpt.evidence(finding)));
        let evidence = evidence.filter(|evidence| !evidence.is_empty());
        let critical_calls = Marks::from_iter(analysis.critical_calls());
        let is_critical = |item| match item {
            Item::Call(call) => critical_calls.has(call),
            Item::Command(command) => analysis.is_critical(command),
            Item::Inferred(position) => {
                let transfer = &analysis.residency.transfers[position as usize];
                if transfer.in_call {
                    critical_calls.has(analysis.run.commands[transfer.command].call)
                } else {
                    analysis.is_critical(transfer.command)
                }
            }
            Item::Stuck(_) => false,
        };
        excerpt.timeline.filtered(|item, kind| {
            search.as_ref().is_none_or(|matches| matches(item, kind))
                && evidence.as_ref().is_none_or(|evidence| evidence.contains(&item))
                && (!self.critical_path || is_critical(item))
        })
    }
}

fn search<'a>(excerpt: &'a Excerpt, query: &str) -> impl Fn(Item, BarKind) -> bool + use<'a> {
    let run = excerpt.run();
    let catalog = &run.catalog;
    let query = query.to_lowercase();
    // A comma in brackets is part of a name.
    let mut depth = 0;
    let ends_term = |character: char| {
        depth +=
            i32::from("(<".contains(character)) - i32::from(depth > 0 && ")>".contains(character));
        character == ',' && depth == 0
    };
    let terms: Vec<_> =
        query.split(ends_term).map(str::trim).filter(|term| !term.is_empty()).collect();
    let matches = |name: &str| terms.iter().any(|term| holds(&name.to_lowercase(), term));
    let by_id = |term: &&str| run.command_with_id(term.strip_prefix('#')?.parse().ok()?);
    let numbered: Vec<CommandIndex> = terms.iter().filter_map(by_id).collect();

    // Names are matched once for all the bars that share them.
    let is_meant =
        |kind: &BarKind| matches(kind.name()) || (kind.is_transfer() && matches("transfer"));
    let kinds = Vec::from_iter(BarKind::ALL.iter().map(is_meant));
    let kernels = catalog
        .kernels
        .map(|kernel| matches(&kernel.name) || matches(&catalog.kernel_name_label(&kernel.name)));
    let memories: Table<_, _> =
        catalog.memories.indexes().map(|memory| matches(&catalog.memory_label(memory))).collect();
    let sites = run.sites.map(|site| {
        let function = site.function.to_lowercase();
        terms.iter().any(|term| term.starts_with("cl") && holds(&function, term))
    });
    let is_named = |access: &Access| memories[access.memory] || memories[access.root];
    let operations = run.operations.map(|operation| {
        matches(&kind_key(operation.kind).replace('_', " "))
            || operation.launch.is_some_and(|launch| kernels[launch.kernel])
            || operation.accesses.iter().any(is_named)
    });
    move |item, kind| {
        kinds[kind as usize]
            || match item {
                Item::Call(call) => sites[run.calls[call].site],
                Item::Command(command) => {
                    operations[run.commands[command].operation] || numbered.contains(&command)
                }
                Item::Inferred(position) => {
                    memories[excerpt.analysis.residency.transfers[position as usize].memory]
                }
                Item::Stuck(_) => false,
            }
    }
}

/// Whether `term` is in `name`, without cutting a number short: `buffer 1` is not in `buffer 12`.
fn holds(name: &str, term: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    name.match_indices(term)
        .any(|(at, _)| !(term.ends_with(is_digit) && name[at + term.len()..].starts_with(is_digit)))
}
