//! One row a command. Scripts rely on these columns: add at the end, and rename or remove none.

use std::io::Write;

use anyhow::Result;
use clscope_analysis::{CommandIndex, Run, kind_key, units};
use serde::Serialize;

use super::Source;
use crate::progress::Progress;

const HEADER: &str = "id,pid,thread,device,queue,kind,name,bytes,call_begin_ns,call_end_ns,\
    queued_ns,submit_ns,start_ns,end_ns,status,waits_for,range";

#[derive(Serialize)]
struct Row<'a> {
    id: u64,
    pid: u32,
    thread: u32,
    device: Option<u32>,
    queue: u32,
    kind: &'static str,
    name: &'a str,
    bytes: Option<u64>,
    call_begin_ns: i64,
    call_end_ns: i64,
    queued_ns: Option<i64>,
    submit_ns: Option<i64>,
    start_ns: Option<i64>,
    end_ns: Option<i64>,
    status: Option<i32>,
    waits_for: String,
    range: Option<String>,
}

pub(super) fn write(source: &mut Source, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{HEADER}")?;
    let names = source.trace.catalog.kernels.map_distinct(|_, kernel| text_cell(&kernel.name));
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    let mut pass = source.pass().with_stages();
    let progress = Progress::new("Exporting");
    let share_done = pass.share_done();
    for window in pass.windows() {
        let window = window?;
        let run = &*window.run;
        let mut commands: Vec<_> =
            run.commands.indexes().filter(|&command| run.owns_command(command)).collect();
        commands.sort_by_key(|&command| run.call_of(command).begin_ns);
        for command in commands {
            let name = run.operation(command).launch.map_or("", |launch| &names[launch.kernel]);
            writer.serialize(row(run, command, name)).map_err(into_io_error)?;
        }
        source.losses.extend(run.losses.iter().cloned());
        progress.reached(share_done(&window).into());
    }
    Ok(writer.flush()?)
}

/// Keeps a closed pipe recognisable.
fn into_io_error(error: csv::Error) -> std::io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => std::io::Error::other(format!("{other:?}")),
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn text_cell(text: &str) -> String {
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{}", units::printable(text))
}

fn row<'a>(run: &Run, index: CommandIndex, name: &'a str) -> Row<'a> {
    let command = &run.commands[index];
    let operation = run.operation(index);
    let call = run.call_of(index);
    let thread = &run.catalog.threads[run.site(command.call).thread];
    let awaited = run.events(command.call).iter().filter_map(|event| event.command_id());
    Row {
        id: run.id(index),
        pid: run.catalog.processes[thread.process].info.pid,
        thread: thread.os_id,
        device: if operation.forwarded { None } else { operation.device.map(|device| device.0) },
        queue: operation.queue.0,
        kind: kind_key(operation.kind),
        name,
        bytes: operation.bytes,
        call_begin_ns: call.begin_ns,
        call_end_ns: call.end_ns,
        queued_ns: run.queued_ns(index),
        submit_ns: run.submit_ns(index),
        start_ns: command.measured_span().map(|span| span.start_ns),
        end_ns: command.measured_span().map(|span| span.end_ns),
        status: command.status(),
        waits_for: awaited.map(|id| id.to_string()).collect::<Vec<_>>().join(" "),
        range: run.range_of(index).map(|range| text_cell(&range.name)),
    }
}
