//! Records a tiny program on each device.

use anyhow::{Context, Result, ensure};
use clscope_analysis::{Trace, units};
use clscope_format::Exit;
use clscope_samples::probe::COMMANDS;

use super::{Verdict, probe};
use crate::record::session::Request;
use crate::summary;

pub fn check_all() -> Box<dyn Iterator<Item = Verdict>> {
    match probe::device_names() {
        Ok(names) => Box::new(names.into_iter().enumerate().map(|(at, name)| check(at, &name))),
        Err(cause) => Box::new(std::iter::once(Verdict::Problem(
            format!("no device can be used: {cause}"),
            "mend the loaders and drivers above, and check that you may open the GPU (the groups \
             video and render; in a container, pass it in)"
                .into(),
        ))),
    }
}

fn check(index: usize, name: &str) -> Verdict {
    if let Err(cause) = probe::run_untraced(index) {
        let problem = format!("{name} cannot run a tiny program, even without clscope: {cause}");
        return Verdict::Problem(problem, "reinstall or update its driver".into());
    }
    record_on(index, name).unwrap_or_else(|error| {
        let remedy = "if that names no cause, report it as a bug of clscope, with this output";
        Verdict::Problem(format!("{name} works, but is not recorded: {error:#}"), remedy.into())
    })
}

fn record_on(index: usize, name: &str) -> Result<Verdict> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let (command, output) =
        (probe::command_to_run_on(index)?, Some(folder.path().join("t.clscope")));
    let recorded = Request { command, output, ..Request::default() }.record()?;
    ensure!(recorded.exit == Exit::Status(0), "the program fails when it is traced");
    let trace = Trace::open(&[recorded.trace.context("no call reached the recorder")?])?;
    let summary = summary::summarise(&trace, trace.span())?;
    let totals = &summary.totals;
    let is_whole = summary.is_complete() && totals.commands >= COMMANDS;
    ensure!(is_whole && totals.unfinished_commands == 0, "commands are missing from the trace");
    if let Some(untimed) = totals.untimed_commands.keys().next() {
        return Ok(Verdict::Problem(
            format!("{name} records its calls, but gives no device times: {}", untimed.reason()),
            "update its driver; until then a trace shows only the host's side".into(),
        ));
    }
    let clocks = summary.catalog.devices.iter().filter_map(|device| device.clock);
    let error_ns = clocks.map(|clock| clock.error_ns).max().context("its clock was not fitted")?;
    let error = units::duration(error_ns);
    Ok(Verdict::Works(format!("{name} records, with device times (aligned within {error})")))
}
