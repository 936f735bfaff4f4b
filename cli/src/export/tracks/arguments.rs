//! The details that go with a slice.

use clscope_analysis::timeline::Item;
use clscope_analysis::{
    Analysis, CallIndex, CommandIndex, Outcome, Run, error_name, kind_key, units,
};

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(u64),
    Text(String),
}

use Value::{Number, Text};

type Known = Vec<(&'static str, Option<Value>)>;

pub fn of(analysis: &Analysis, item: Item) -> Vec<(&'static str, Value)> {
    let run = &*analysis.run;
    let arguments = match item {
        Item::Call(call) => of_call(run, call),
        Item::Command(command) => of_command(run, command),
        Item::Inferred(position) => {
            let transfer = &analysis.residency.transfers[position as usize];
            vec![
                ("time", Some(Text("estimated".into()))),
                ("direction", Some(Text(transfer.direction().label().into()))),
                ("bytes", Some(Number(transfer.bytes))),
                ("memory", Some(Text(run.catalog.memory_label(transfer.memory)))),
                ("for_command", Some(Number(run.id(transfer.command)))),
            ]
        }
        Item::Stuck(_) => vec![("error", Some(Text("the call never returned".into())))],
    };
    arguments.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn of_call(run: &Run, call: CallIndex) -> Known {
    let site = run.site(call);
    let build =
        run.catalog.build_at(run.catalog.threads[site.thread].process, run.calls[call].begin_ns);
    vec![
        ("error", error(site.result)),
        ("build_log", build.and_then(|build| printable_lines(build.log.as_ref()?))),
        ("source", run.source_line(call).map(Text)),
    ]
}

fn of_command(run: &Run, index: CommandIndex) -> Known {
    let command = &run.commands[index];
    let operation = run.operation(index);
    let launch = operation.launch.as_ref();
    let axes = launch.map_or(0, |launch| launch.dimensions.into());
    let sizes = |sizes: [u64; 3]| list(sizes[..axes].iter().map(u64::to_string), " x ");
    let memories = operation.accesses.iter().map(|access| run.catalog.memory_label(access.memory));
    let awaited = run.events(command.call).iter().filter_map(|event| event.command_id());
    let time = match command.outcome {
        Outcome::Timed => None,
        Outcome::Estimated => Some("estimated from sampled repeats"),
        Outcome::Untimed(_) | Outcome::Unfinished => Some("unknown: this is the enqueue call"),
    };
    vec![
        ("id", Some(Number(run.id(index)))),
        ("kind", Some(Text(kind_key(operation.kind).into()))),
        ("time", time.map(|time| Text(time.into()))),
        ("error", command.status().and_then(error)),
        ("bytes", operation.bytes.map(Number)),
        ("global_size", launch.and_then(|launch| sizes(launch.global))),
        ("local_size", launch.and_then(|launch| sizes(launch.local?))),
        ("memory", list(memories, ", ")),
        ("range", run.range_of(index).map(|range| Text(units::printable(&range.name).into()))),
        ("waits_for", list(awaited.map(|id| id.to_string()), " ")),
    ]
}

fn error(code: i32) -> Option<Value> {
    (code != 0).then(|| Text(error_name(code).to_string()))
}

fn printable_lines(text: &str) -> Option<Value> {
    list(text.lines().map(|line| units::printable(line).into()), "\n")
}

fn list(items: impl Iterator<Item = String>, separator: &str) -> Option<Value> {
    let items: Vec<_> = items.collect();
    (!items.is_empty()).then(|| Text(items.join(separator)))
}
