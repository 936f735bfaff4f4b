//! Between two kernels, the host fetches a result, computes, and uploads as much again.
//!
//! The trace does not show that the upload is made from the result, unless both use one array. So this
//! is offered only where that work and its transfers are most of the loop, and the host is the answer
//! anyway. It is wrong where the host loads the next of many independent items.

use clscope_format::{AccessMode, CommandKind};

use crate::base::hardware::{FASTEST_HOST_WRITE_BYTES_PER_NS, SLOWEST_UPDATE_NS_PER_BYTE};
use crate::base::marks::Marks;
use crate::base::table::{CommandIndex, ThreadIndex};
use crate::findings::finding::Certainty;
use crate::findings::fix_kind::FixKind;
use crate::model::graph::Phase;
use crate::model::host_memory::HostBytes;
use crate::speed::cause::{Cause, HostUpdates, HostWork};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;
use crate::thresholds::{
    MIN_HOST_BOUND_SHARE, MIN_HOST_WORK_NS, MIN_TURNS, MIN_UPDATE_SHARE, SMALL_BYTES,
};
use crate::totals::time_use::Part;

/// With more transfers between two kernels, the host does more than update a few arrays.
const MAX_TRANSFERS: usize = 16;

/// What a thread did since its last launch.
#[derive(Default)]
struct Interlude {
    downloads: Vec<CommandIndex>,
    uploads: Vec<CommandIndex>,
    /// The work after the first download had ended.
    work: Vec<HostWork>,
}

#[derive(Default)]
struct Found {
    count: usize,
    /// How many of them send back the very array that they read.
    in_place: usize,
    transfers: Marks,
    work: Vec<HostWork>,
}

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    let catalog = model.catalog;
    // The ranks of a job exchange data in such a pause.
    let is_job = catalog.processes.indexes().any(|process| catalog.rank(process).is_some());
    let host_share = model.overall.time_use.main.share(&[Part::Running, Part::Host]);
    if is_job || host_share < MIN_UPDATE_SHARE {
        return Vec::new();
    }
    let Found { count, in_place, transfers, work } = find(model);
    let Some(device) = transfers.iter().find_map(|at| model.run.operation(at).device) else {
        return Vec::new();
    };
    let loop_ns = model.shared.looping.clip(model.run.span).duration_ns().max(1) as f64;
    let work_share = work.iter().map(|work| work.ns as f64).sum::<f64>() / loop_ns;
    let transfer_share = model.total_ns(transfers.iter()) as f64 / loop_ns;
    let are_in_place = in_place * 2 > count;
    let counted_share = if are_in_place { work_share + transfer_share } else { work_share };
    if count < MIN_TURNS || work_share < MIN_UPDATE_SHARE || counted_share < MIN_HOST_BOUND_SHARE {
        return Vec::new();
    }
    let is_watched = catalog.is_host_watched();
    let certainty =
        if are_in_place && is_watched { Certainty::Likely } else { Certainty::Possible };
    let cause = Cause::HostUpdates(HostUpdates { count, device, are_in_place, work });
    let fix = Fix::new(FixKind::UpdateInKernel, cause, transfers);
    vec![Fix { certainty, ..fix.only_if(Condition::UploadFollowsFromDownload) }]
}

fn find(model: &Model) -> Found {
    let (run, graph) = (model.run, model.graph);
    let results = model.written_on_devices(&model.commands);
    let mut found = Found::default();
    let mut interlude = Interlude::default();
    let mut thread = None::<ThreadIndex>;
    for node in graph.step_nodes() {
        let call = graph.call(node);
        let site = run.site(call);
        if thread.replace(site.thread) != Some(site.thread) {
            interlude = Interlude::default();
        }
        if let Some(&first) = interlude.downloads.first()
            && let Some(pause) = model.pause_before(node)
            && model.is_known_ended(first, pause.start_ns)
        {
            let ns = model.working_ns(site.thread, pause);
            if ns >= MIN_HOST_WORK_NS {
                interlude.work.push(HostWork { call, pause, ns });
            }
        }
        let step = graph.step(node).filter(|step| step.phase() != Phase::Return);
        let Some(command) = step.and_then(|step| step.command()) else { continue };
        if model.kernel_device(command).is_some() {
            found.add(model, std::mem::take(&mut interlude));
        } else if model.bytes(command) >= SMALL_BYTES && model.is_in_loop(command) {
            interlude.add_transfer(model, command, &results);
        }
    }
    found
}

impl Interlude {
    /// `results` are the buffers that devices write.
    fn add_transfer(&mut self, model: &Model, command: CommandIndex, results: &Marks) {
        let operation = model.run.operation(command);
        let [access] = &*operation.accesses else { return };
        let maps_to_read =
            access.mode == AccessMode::Read || model.catalog.is_mapped_both_ways(access.root);
        match operation.kind {
            _ if model.is_needless(command) => {}
            CommandKind::Map if !maps_to_read => {}
            CommandKind::Read | CommandKind::Map if results.has(access.root) => {
                self.downloads.push(command);
            }
            CommandKind::Write | CommandKind::Unmap if access.mode != AccessMode::Read => {
                self.uploads.push(command);
            }
            _ => {}
        }
    }
}

impl Found {
    fn add(&mut self, model: &Model, Interlude { downloads, uploads, mut work }: Interlude) {
        let run = model.run;
        if downloads.len() + uploads.len() > MAX_TRANSFERS {
            return;
        }
        let mut transfers = Vec::new();
        let mut is_in_place = false;
        let mut bytes = 0;
        let mut last_call = None;
        for upload in uploads {
            let host = HostBytes::of(run, upload);
            let sources = downloads.iter().copied().filter(|&download| {
                download < upload
                    && run.operation(download).device == run.operation(upload).device
                    && model.bytes(download) == model.bytes(upload)
            });
            let same_array = sources.clone().find(|&source| HostBytes::of(run, source) == host);
            // State lives in one array, which was sent before. New items often come from new places.
            let is_state = !model.host_history.previous(upload).is_empty();
            if let Some(source) = same_array.or(sources.into_iter().find(|_| is_state)) {
                transfers.extend([source, upload]);
                is_in_place |= same_array.is_some();
                bytes += model.bytes(upload);
                last_call = Some(run.commands[upload].call);
            }
        }
        work.retain(|work| Some(work.call) <= last_call);
        let work_ns = work.iter().map(|work| work.ns as u64).fold(0, u64::saturating_add);
        let is_too_brief = work_ns <= bytes / FASTEST_HOST_WRITE_BYTES_PER_NS;
        if is_too_brief || (!is_in_place && work_ns > bytes * SLOWEST_UPDATE_NS_PER_BYTE) {
            return;
        }
        self.count += 1;
        self.in_place += usize::from(is_in_place);
        self.work.extend(work);
        for transfer in transfers {
            self.transfers.add(transfer);
        }
    }
}
