//! What there is to say about a call, a command or an inferred transfer.

mod arguments;
mod buffer;
mod command;
mod span;
mod value;

use clscope_analysis::timeline::{Excerpt, Item, LinkKind};
use clscope_analysis::{CallIndex, Place, Role, Run, Span, result_label, units};
use clscope_chart::exact_time;

use super::Sheet;

const MAX_LINKS: usize = 24;
const MAX_LOG_LINES: usize = 400;

impl Sheet {
    pub fn of(excerpt: &Excerpt, item: Item) -> Option<Self> {
        let (run, (_, bar)) = (excerpt.run(), excerpt.place(item)?);
        let mut sheet = Self::new(excerpt.label(item), Some(bar.kind));
        let call = match item {
            Item::Command(command) => {
                command::describe(&mut sheet, excerpt, command);
                Some(run.commands[command].call)
            }
            Item::Call(call) => {
                describe_call(&mut sheet, run, call);
                Some(call)
            }
            Item::Inferred(position) => {
                describe_inferred(&mut sheet, excerpt, position);
                None
            }
            Item::Stuck(_) => {
                sheet.note = Some("This call had not returned when its process ended.".into());
                sheet.row("Began", exact_time(bar.span.start_ns));
                None
            }
        };
        describe_links(&mut sheet, excerpt, item);
        call.into_iter().for_each(|call| describe_stack(&mut sheet, run, call));
        Some(sheet)
    }
}

/// `1.50 ms`, and to the nanosecond where that says more.
fn exact_duration(span: Span) -> String {
    match span.duration_ns() {
        ns if ns < 1000 => units::duration(ns),
        ns => format!("{}  ({} ns)", units::duration(ns), units::count(ns.unsigned_abs())),
    }
}

pub(super) fn place_name(place: Place) -> String {
    match place {
        Place::Host => "host".into(),
        Place::Device(device) => format!("device {}", device.0),
    }
}

fn describe_call(sheet: &mut Sheet, run: &Run, call: CallIndex) {
    let (site, span) = (run.site(call), run.calls[call].span());
    sheet.row("Duration", exact_duration(span));
    sheet.row("Result", result_label(site.result));
    sheet.optional_row("Source", run.source_line(call));
    if run.blocks(call) {
        sheet.note =
            Some("A blocking call: this thread could enqueue nothing until it returned.".into());
    }
    sheet.heading("Times");
    sheet.row("Began", exact_time(span.start_ns));
    sheet.row("Returned", exact_time(span.end_ns));

    let build = run.catalog.build_at(run.catalog.threads[site.thread].process, span.start_ns);
    if let (Role::Build(_), Some(build)) = (site.role, build) {
        sheet.heading("Build");
        sheet.row(
            "Options",
            if build.options.is_empty() {
                "none".into()
            } else {
                units::shortened(&build.recorded_options, 2000)
            },
        );
        if let Some(log) = &build.log {
            let mut lines: Vec<_> = log.lines().map(|line| units::shortened(line, 400)).collect();
            if lines.len() > MAX_LOG_LINES {
                let more = format!(
                    "… and {} more, which `clscope summary --json` has",
                    lines.len() - MAX_LOG_LINES
                );
                lines.splice(MAX_LOG_LINES.., [more]);
            }
            sheet.heading("Build log");
            sheet.block(lines.join("\n"));
        }
    }
}

fn describe_inferred(sheet: &mut Sheet, excerpt: &Excerpt, position: u32) {
    let (run, transfer) = (excerpt.run(), &excerpt.analysis.residency.transfers[position as usize]);
    let (place, command) = (
        if transfer.in_call { "in the enqueue call" } else { "before the start" },
        run.phrase(transfer.command),
    );
    sheet.note = Some(format!(
        "No event shows this transfer. It is inferred from time that went missing {place} of {command}."
    ));
    sheet.row("Duration", format!("about {}", units::duration(transfer.span.duration_ns())));
    sheet.row(
        "Size",
        format!(
            "{} of {}",
            units::bytes(transfer.bytes),
            run.catalog.memory_label(transfer.memory)
        ),
    );
    sheet.row("Route", format!("{} to {}", place_name(transfer.from), place_name(transfer.to)));
}

fn describe_links(sheet: &mut Sheet, excerpt: &Excerpt, item: Item) {
    let run = excerpt.run();
    let before = excerpt.links_into(item).into_iter().map(|link| match link.kind {
        LinkKind::Enqueue => ("Enqueued by", link.from),
        LinkKind::Order => ("Waited for", link.from),
        LinkKind::Data => ("Data from", link.from),
    });
    let after = excerpt.links_from(item).into_iter().map(|link| match link.kind {
        LinkKind::Enqueue => ("Enqueued", link.to),
        LinkKind::Order => ("Awaited by", link.to),
        LinkKind::Data => ("Data to", link.to),
    });
    let mut links: Vec<_> = before.chain(after).collect();
    let cause =
        excerpt.dependency(item).filter(|&cause| links.iter().all(|&(_, other)| other != cause));
    links.splice(..0, cause.map(|cause| ("Held by", cause)));
    sheet.heading("Dependencies");
    for &(relation, other) in links.iter().take(MAX_LINKS) {
        let name = match other {
            Item::Command(command) => format!("{} #{}", run.label(command), run.id(command)),
            _ => excerpt.label(other),
        };
        sheet.link(relation, name, Some(other));
    }
    if links.len() > MAX_LINKS {
        sheet.row("", format!("and {} more", links.len() - MAX_LINKS));
    }
}

fn describe_stack(sheet: &mut Sheet, run: &Run, call: CallIndex) {
    let Some(stack) = run.site(call).stack else { return };
    let frames = run.catalog.stacks[stack].iter().map(|frame| {
        let place = match frame.file.as_ref().zip(frame.line) {
            Some((file, line)) => format!("{file}:{line}"),
            None => format!("{}+{:#x}", frame.module, frame.address),
        };
        let function = units::shortened(frame.function.as_deref().unwrap_or("?"), 200);
        format!("{function}\n  {}", units::shortened(&place, 400))
    });
    sheet.heading("Call stack");
    sheet.block(frames.collect::<Vec<_>>().join("\n"));
}
