//! What the trace shows of an update that the host makes between two kernels.

use clscope_format::CommandKind;

use super::amount::{Amount, said_if, where_called};
use crate::base::units;
use crate::speed::cause::HostUpdates;
use crate::speed::fix::Fix;
use crate::speed::model::Model;
use crate::trace::catalog::{CallSite, HostFunctions};

/// Where samples show the host to compute, which is the code to move.
pub(in crate::report) fn site_of_update(model: &Model, facts: &HostUpdates) -> Option<CallSite> {
    let mut functions = HostFunctions::default();
    for work in &facts.work {
        functions.add(model.catalog, model.run.site(work.call).thread, work.pause);
    }
    let (source, _) = functions.ranked(model.catalog).into_iter().next()?;
    Some(CallSite { source, count: functions.sample_count(), through: None, is_notable: true })
}

pub(super) fn message(model: &Model, fix: &Fix, facts: &HostUpdates) -> String {
    let is_download = |&transfer: &_| {
        matches!(model.run.operation(transfer).kind, CommandKind::Read | CommandKind::Map)
    };
    let downloads = Amount::of(model, fix.commands.iter().filter(is_download));
    let uploads = Amount::of(model, fix.commands.iter().filter(|at| !is_download(at)));
    let work_ns = facts.work.iter().map(|work| work.ns).fold(0, i64::saturating_add);
    let site = site_of_update(model, facts).map(|site| format!(" in {}", site.source));
    format!(
        "{} times between two kernels, the host fetches {}, {}{} for {} in all, and sends {} {}. The \
         transfers take {} more.{}{}",
        units::count(facts.count as u64),
        downloads.memories(),
        if model.catalog.is_host_watched() { "computes" } else { "is outside OpenCL" },
        site.unwrap_or_default(),
        units::duration(work_ns),
        if facts.are_in_place { "the same array back to" } else { "as many bytes to" },
        uploads.memories(),
        units::duration(downloads.total_ns.saturating_add(uploads.total_ns)),
        said_if(
            !facts.are_in_place,
            " The trace does not show whether the one is made from the other."
        ),
        where_called(model, fix),
    )
}
