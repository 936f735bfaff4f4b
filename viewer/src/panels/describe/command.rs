//! What there is to say about a command.

use clscope_analysis::timeline::Excerpt;
use clscope_analysis::{CommandIndex, Launch, Outcome, Run, SourceSite, error_name, units};
use clscope_chart::exact_time;

use super::{Sheet, arguments, exact_duration};

pub fn describe(sheet: &mut Sheet, excerpt: &Excerpt, index: CommandIndex) {
    let (run, analysis) = (excerpt.run(), &excerpt.analysis);
    let (command, operation) = (&run.commands[index], run.operation(index));
    sheet.note = Some(match command.outcome {
        Outcome::Timed => analysis.start_cause(index).sentence(run),
        Outcome::Estimated => {
            "Sampling or a budget left this command untimed. Its length and place are estimates."
                .into()
        }
        Outcome::Untimed(reason) => format!(
            "It has no device time ({}), and is drawn at its enqueue call.",
            reason.reason()
        ),
        Outcome::Unfinished => "It was never seen to end, and is drawn at its enqueue call.".into(),
    });
    let failure = command.status().filter(|&status| status != 0);
    sheet
        .optional_row("Failed", failure.map(|status| format!("{} ({status})", error_name(status))));
    let estimate =
        command.span().map(|span| format!("about {}", units::duration(span.duration_ns())));
    sheet.optional_row("Duration", command.measured_span().map(exact_duration).or(estimate));
    if let Some(bytes) = operation.bytes {
        let of = operation
            .accesses
            .first()
            .map(|access| format!(" of {}", run.catalog.memory_label(access.memory)));
        sheet.row("Size", units::bytes(bytes) + &of.unwrap_or_default());
    }
    if let (Some(direction), None) = (analysis.direction(index), failure) {
        let rate = operation.bytes.zip(command.measured_span());
        let rate =
            rate.and_then(|(bytes, span)| units::bytes_per_second(bytes, span.duration_ns()));
        sheet.optional_row(
            "Bandwidth",
            rate.map(|rate| format!("{}, {}", units::rate(rate), direction.label())),
        );
    }
    operation.launch.into_iter().for_each(|launch| describe_launch(sheet, launch));
    let slack = analysis.slack_ns(index).map(|slack_ns| match analysis.is_critical(index) {
        true => "none: on the critical path".into(),
        false => units::duration(slack_ns),
    });
    sheet.optional_row("Slack", slack);
    sheet.optional_row("Source", source(excerpt, index));
    sheet
        .optional_row("NVTX range", run.range_of(index).map(|own| units::shortened(&own.name, 80)));

    sheet.heading("Stages");
    describe_stages(sheet, run, index);
    sheet.heading("Command");
    let device = operation.device.map(|device| format!(" on device {}", device.0));
    sheet.row(
        "Id",
        format!("#{}, in queue {}{}", run.id(index), operation.queue.0, device.unwrap_or_default()),
    );
    sheet.optional_row("Blocking", operation.blocking.then(|| "yes".into()));
    let host = operation.host.map(|host| {
        format!("{:#x}, {}", host.address, if host.pinned { "pinned" } else { "pageable" })
    });
    sheet.optional_row("Host memory", host);
    arguments::describe(sheet, run, index);
}

/// Under a budget few launches have a stack, and under a scheduler that is a worker's. Such a launch
/// borrows the lines of its kernel's others.
fn source(excerpt: &Excerpt, index: CommandIndex) -> Option<String> {
    const MAX_SITES: usize = 4;
    let run = excerpt.run();
    let own =
        run.site(run.commands[index].call).stack.and_then(|stack| run.catalog.source_site(stack));
    let has_lines = excerpt.sites_of_kernel(index).any(|site| site.line.is_some());
    let is_best = |site: &&SourceSite| site.line.is_some() || !has_lines;
    own.as_ref().filter(is_best).and_then(SourceSite::brief).or_else(|| {
        let others = excerpt.sites_of_kernel(index).filter(is_best).filter_map(SourceSite::brief);
        let others = Vec::from_iter(others.take(MAX_SITES));
        (!others.is_empty())
            .then(|| format!("{} (from other launches of this kernel)", others.join(" or ")))
    })
}

fn describe_launch(sheet: &mut Sheet, launch: Launch) {
    let sizes = |sizes: [u64; 3]| {
        let used = sizes.into_iter().take(launch.dimensions.into());
        used.map(units::count).collect::<Vec<_>>().join(" × ")
    };
    sheet.row("Global size", sizes(launch.global));
    sheet.row("Local size", launch.local.map_or("the driver's choice".into(), sizes));
    sheet.optional_row("Offset", (launch.offset != [0; 3]).then(|| sizes(launch.offset)));
}

/// Each stage with its time, and how long after the one before it came.
fn describe_stages(sheet: &mut Sheet, run: &Run, index: CommandIndex) {
    let command = &run.commands[index];
    let ran = command.measured_span();
    let stages = [
        ("Queued", run.queued_ns(index)),
        ("Submitted", run.submit_ns(index)),
        ("Started", ran.map(|span| span.start_ns)),
        ("Ended", ran.map(|span| span.end_ns)),
    ];
    let mut last_ns = None;
    for (name, at_ns) in stages {
        let Some(at_ns) = at_ns else {
            sheet.row(name, "unknown");
            continue;
        };
        let after = last_ns.replace(at_ns).filter(|&last_ns| last_ns <= at_ns);
        let after = after.map(|last_ns| format!("   +{}", units::duration(at_ns - last_ns)));
        sheet.row(name, exact_time(at_ns) + &after.unwrap_or_default());
    }
}
