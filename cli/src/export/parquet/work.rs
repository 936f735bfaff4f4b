//! The long tables, which are written window by window: commands, calls, what they wait for, and
//! the transfers that no event shows.

use anyhow::Result;
use clscope_analysis::{
    Analysis, CallIndex, CommandIndex, Direction, Event, InferredTransfer, Outcome, Place, Run,
    Span, StepTime, Steps, ThreadIndex, error_code, kind_key,
};

use super::file::{TableFile, Text, flag, integer, text};
use super::partition::{IdKind, Partition};

pub struct Tables<'a> {
    partition: &'a Partition,
    commands: TableFile,
    calls: TableFile,
    dependencies: TableFile,
    inferred_transfers: TableFile,
    counted_rows: u64,
}

/// A row of `calls`.
struct CallRow<'a> {
    id: i64,
    thread: ThreadIndex,
    span: Span,
    /// Or else the function of calls that were only counted.
    call: Result<CallIndex, &'a str>,
    count: u64,
}

/// Finds the step in which a call was made.
fn step_at(steps: Option<&Steps>) -> impl Fn(i64) -> Option<u64> {
    let all = steps.map_or(&[][..], |steps| &steps.sample);
    let holds = |step: &&StepTime, time_ns| step.calls.contains(time_ns);
    // Most rows lie in the step of the row before, or in the next.
    let last = std::cell::Cell::new(0);
    move |time_ns| {
        let near = (last.get()..last.get() + 2)
            .find(|&at| all.get(at).is_some_and(|step| holds(&step, time_ns)));
        let at = near.unwrap_or_else(|| all.partition_point(|step| step.calls.end_ns <= time_ns));
        last.set(at);
        all.get(at).filter(|step| holds(step, time_ns)).map(|step| step.index)
    }
}

impl<'a> Tables<'a> {
    pub fn create(partition: &'a Partition) -> Result<Self> {
        let create = |table| TableFile::create(partition.path(table));
        Ok(Self {
            partition,
            commands: create("commands")?,
            calls: create("calls")?,
            dependencies: create("dependencies")?,
            inferred_transfers: create("inferred_transfers")?,
            counted_rows: 0,
        })
    }

    pub fn add(&mut self, analysis: &Analysis, steps: Option<&Steps>) -> Result<()> {
        self.add_commands(analysis, steps)?;
        self.add_calls(&analysis.run, steps)?;
        self.add_dependencies(&analysis.run)?;
        self.add_inferred_transfers(analysis)
    }

    pub fn into_files(self) -> [TableFile; 4] {
        [self.commands, self.calls, self.dependencies, self.inferred_transfers]
    }

    fn add_commands(&mut self, analysis: &Analysis, steps: Option<&Steps>) -> Result<()> {
        let run = &*analysis.run;
        let partition = self.partition;
        let [command_id, call_id, device_id, queue_id, buffer_id] =
            [IdKind::Command, IdKind::Call, IdKind::Device, IdKind::Queue, IdKind::Buffer]
                .map(|kind| partition.ids(kind));
        let rows = Vec::from_iter(run.commands.indexes().filter(|&at| run.owns_command(at)));
        let command = |&at: &CommandIndex| &run.commands[at];
        let operation = |&at: &CommandIndex| run.operation(at);
        let kinds = run.operations.map(|operation| Text::from(kind_key(operation.kind)));
        let kernels = run.operations.map(|operation| run.kernel_name(operation).map(Text::from));
        let directions = Direction::ALL.map(|direction| Text::from(direction.key()));
        let [measured, estimated, untimed, unfinished] =
            ["measured", "estimated", "untimed", "unfinished"].map(Text::from);
        let time = |ns: Option<i64>| Some(partition.time(ns?));
        let step_at = step_at(steps);
        let columns = [
            integer("id", |&at| Some(command_id(run.id(at)))),
            integer("number", |&at| Some(run.id(at))),
            integer("call", |at| Some(call_id(run.call_id(command(at).call)))),
            integer("device", |at| Some(device_id(operation(at).device?.0.into()))),
            integer("queue", |at| Some(queue_id(operation(at).queue.0.into()))),
            integer("step", |&at| step_at(run.call_of(at).begin_ns)),
            text("kind", |at| Some(kinds[command(at).operation].clone())),
            text("kernel", |at| kernels[command(at).operation].clone()),
            integer("work_items", |at| {
                operation(at).launch?.global.into_iter().try_fold(1, u64::checked_mul)
            }),
            text("direction", |&at| match analysis.direction(at) {
                Some(way)
                    if command(&at).status().unwrap_or(0) == 0 && !operation(&at).forwarded =>
                {
                    Some(directions[way as usize].clone())
                }
                _ => None,
            }),
            integer("buffer", |at| {
                if operation(at).launch.is_some() {
                    return None;
                }
                Some(buffer_id(operation(at).accesses.first()?.memory.0.into()))
            }),
            integer("bytes", |at| operation(at).bytes),
            flag("blocking", |at| operation(at).blocking),
            flag("forwarded", |at| operation(at).forwarded),
            text("timing", |at| {
                let name = match command(at).outcome {
                    Outcome::Timed => &measured,
                    Outcome::Estimated => &estimated,
                    Outcome::Untimed(_) => &untimed,
                    Outcome::Unfinished => &unfinished,
                };
                Some(name.clone())
            }),
            integer("queued_ns", |&at| time(run.queued_ns(at))),
            integer("submit_ns", |&at| time(run.submit_ns(at))),
            integer("start_ns", |at| time(command(at).measured_span().map(|span| span.start_ns))),
            integer("end_ns", |at| time(command(at).measured_span().map(|span| span.end_ns))),
            integer("duration_ns", |at| command(at).span().map(Span::duration_ns)),
            integer("status", |at| command(at).status()),
        ];
        self.commands.append(&rows, &columns)
    }

    fn add_calls(&mut self, run: &Run, steps: Option<&Steps>) -> Result<()> {
        let partition = self.partition;
        let catalog = &run.catalog;
        let [call_id, counted_id] =
            [IdKind::Call, IdKind::CountedCalls].map(|kind| partition.ids(kind));
        let owned = run.calls.entries().filter(|(_, call)| run.owns(call.begin_ns));
        let mut rows = Vec::from_iter(owned.map(|(at, call)| CallRow {
            id: call_id(run.call_id(at)),
            thread: run.sites[call.site].thread,
            span: call.span(),
            call: Ok(at),
            count: 1,
        }));
        let polls = catalog.threads.indexes().flat_map(|thread| {
            let touching = catalog.polls_touching(thread, run.span).iter();
            let owned = touching.filter(|polls| run.owns(polls.span.start_ns));
            owned.map(move |polls| (thread, "clGetEventInfo", polls.span, polls.count))
        });
        let folded = catalog.folded_calls(run.span).iter().map(|calls| {
            let span = Span::new(calls.span.start_ns, calls.span.start_ns + calls.total_ns);
            (calls.thread, &*calls.function, span, calls.count)
        });
        for (thread, function, span, count) in polls.chain(folded) {
            let id = counted_id(self.counted_rows);
            rows.push(CallRow { id, thread, span, call: Err(function), count });
            self.counted_rows += 1;
        }
        let site = |row: &CallRow| row.call.ok().map(|call| run.calls[call].site);
        let functions = run.sites.map(|site| Text::from(&*site.function));
        let lines = catalog.stacks.indexes().map(|stack| catalog.source_line(stack));
        let lines = Vec::from_iter(lines.map(|line| line.as_deref().map(Text::from)));
        let step_at = step_at(steps);
        let columns = [
            integer("id", |row: &CallRow| Some(row.id)),
            integer("thread", |row: &CallRow| Some(catalog.threads[row.thread].os_id)),
            integer("step", |row: &CallRow| step_at(row.span.start_ns)),
            text("function", |row: &CallRow| {
                Some(
                    row.call
                        .map_or_else(Text::from, |call| functions[run.calls[call].site].clone()),
                )
            }),
            integer("result", |row| error_code(site(row).map_or(0, |site| run.sites[site].result))),
            integer("count", |row: &CallRow| Some(row.count)),
            integer("start_ns", |row: &CallRow| Some(partition.time(row.span.start_ns))),
            integer("duration_ns", |row: &CallRow| Some(row.span.duration_ns())),
            text("source", |row| lines[run.sites[site(row)?].stack?.0 as usize].clone()),
        ];
        self.calls.append(&rows, &columns)
    }

    fn add_dependencies(&mut self, run: &Run) -> Result<()> {
        type Row = (CallIndex, Option<CommandIndex>, Event);
        let [command_id, call_id] =
            [IdKind::Command, IdKind::Call].map(|kind| self.partition.ids(kind));
        let mut commands = run.commands.entries().peekable();
        let mut rows = Vec::<Row>::new();
        for (at, call) in run.calls.entries() {
            let command =
                commands.next_if(|(_, command)| command.call == at).map(|(command, _)| command);
            let is_owned =
                command.map_or(run.owns(call.begin_ns), |command| run.owns_command(command));
            if is_owned && (command.is_some() || run.blocks(at)) {
                rows.extend(run.events(at).iter().map(|&event| (at, command, event)));
            }
        }
        let [command, user_event, unknown] = ["command", "user_event", "unknown"].map(Text::from);
        let columns = [
            integer("call", |row: &Row| Some(call_id(run.call_id(row.0)))),
            integer("command", |row: &Row| Some(command_id(run.id(row.1?)))),
            integer("waits_for", |row: &Row| row.2.command_id().map(command_id)),
            text("kind", |row: &Row| match (row.2.command_id(), row.2.user_event()) {
                (Some(_), _) => Some(command.clone()),
                (_, Some(_)) => Some(user_event.clone()),
                _ => Some(unknown.clone()),
            }),
        ];
        self.dependencies.append(&rows, &columns)
    }

    fn add_inferred_transfers(&mut self, analysis: &Analysis) -> Result<()> {
        type Row = InferredTransfer;
        let partition = self.partition;
        let run = &analysis.run;
        let [command_id, device_id, buffer_id] =
            [IdKind::Command, IdKind::Device, IdKind::Buffer].map(|kind| partition.ids(kind));
        let transfers = analysis.residency.transfers.iter().copied();
        let rows = Vec::from_iter(transfers.filter(|transfer| run.owns(transfer.span.start_ns)));
        let device = |place| match place {
            Place::Host => None,
            Place::Device(device) => Some(device_id(device.0.into())),
        };
        let columns = [
            integer("command", |row: &Row| Some(command_id(run.id(row.command)))),
            integer("buffer", |row: &Row| Some(buffer_id(row.memory.0.into()))),
            text("direction", |row: &Row| Some(row.direction().key().into())),
            integer("from_device", |row: &Row| device(row.from)),
            integer("to_device", |row: &Row| device(row.to)),
            integer("bytes", |row: &Row| Some(row.bytes)),
            integer("start_ns", |row: &Row| Some(partition.time(row.span.start_ns))),
            integer("duration_ns", |row: &Row| Some(row.span.duration_ns())),
        ];
        self.inferred_transfers.append(&rows, &columns)
    }
}
