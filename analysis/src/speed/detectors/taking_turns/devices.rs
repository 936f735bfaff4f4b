//! Devices that share no data are held in turn by an event, or by the threads that feed them.

use clscope_format::AccessMode;
use rustc_hash::FxHashMap;

use crate::base::marks::Marks;
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::graph::{Link, Node};
use crate::speed::cause::{Cause, Tie};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;

/// Whether, in the loop, one device uses a buffer that is written and that another uses too; or is
/// sent host memory that was read from another.
pub(super) fn share_data(model: &Model) -> bool {
    let run = model.run;
    let mut first_users = FxHashMap::default();
    let mut shared = Marks::default();
    let mut written = Marks::default();
    let is_in_loop = |command| model.shared.looping.contains(run.counts_at_ns(command));
    for &command in model.commands.iter().filter(|&&command| is_in_loop(command)) {
        let operation = run.operation(command);
        let mut sources = model.host_history.filled_by(command).iter();
        if sources.any(|&read| is_in_loop(read) && run.operation(read).device != operation.device) {
            return true;
        }
        for access in &operation.accesses {
            if *first_users.entry(access.root).or_insert(operation.device) != operation.device {
                shared.add(access.root);
            }
            if access.mode != AccessMode::Read {
                written.add(access.root);
            }
            if shared.has(access.root) && written.has(access.root) {
                return true;
            }
        }
    }
    false
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let kinds = [
        (Link::WaitList, FixKind::DropEvent, Certainty::Likely),
        (Link::Handoff, FixKind::DropLock, Certainty::Possible),
    ];
    let fixes = kinds.into_iter().filter_map(|(link, kind, certainty)| {
        let graph = model.graph;
        let held = graph.sorted_nodes().filter_map(|node| Some((node, holder(model, node, link)?)));
        let held = Vec::from_iter(held);
        let commands = held.iter().filter_map(|&(node, _)| graph.command(node)).collect();
        let tie = |&(node, holder): &_| Tie { call: graph.call(node), awaited: graph.call(holder) };
        let mut fix = Fix::new(kind, Cause::DeviceTurns(held.iter().map(tie).collect()), commands);
        if share_host_array(model) {
            fix = fix.only_if(Condition::EachSideGetsItsArray);
        }
        (!held.is_empty()).then_some(Fix { certainty, ..fix.only_if(Condition::NothingElseShared) })
    });
    fixes.collect()
}

/// Whether, in the loop, transfers of two devices use the same host memory.
fn share_host_array(model: &Model) -> bool {
    let in_loop = model.transfers.iter().filter(|transfer| model.is_in_loop(transfer.command));
    in_loop.into_iter().any(|transfer| {
        let mut earlier = model.host_history.previous(transfer.command).iter();
        earlier.any(|&other| model.run.operation(other).device != Some(transfer.device))
    })
}

/// What held a node back through this link, where that is a kernel on another device, or another thread.
fn holder(model: &Model, node: Node, link: Link) -> Option<Node> {
    let graph = model.graph;
    let (edge, _) = graph.binding_edge(node)?;
    if edge.link() != link || !model.shared.looping.contains(graph.span(node).start_ns) {
        return None;
    }
    let device = |node| model.kernel_device(graph.command(node)?);
    let process = |node| model.catalog.threads[model.run.site(graph.call(node)).thread].process;
    let is_tie = match link {
        Link::WaitList => device(node)? != device(edge.from())?,
        // A thread that has only just started waits behind no lock, and processes share none.
        _ => {
            graph.edges(node).any(|edge| edge.link() == Link::Program)
                && process(node) == process(edge.from())
        }
    };
    is_tie.then_some(edge.from())
}
