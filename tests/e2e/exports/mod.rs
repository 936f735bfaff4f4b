//! Each export, as the tools that it is made for read it.

mod documents;
mod output;
mod parquet;
mod timelines;

use std::fs;

use clscope_analysis::synthetic::{Script, Step};
use clscope_format::{Build, ChunkKind, CommandKind, Detail, Fact, Process, Program, Reader};
use serde::de::DeserializeOwned;

use crate::support::{Lab, assert_one_message, checkout, python, stdout};

/// Tries to end a string, a tag, a cell and a line, and to steer a terminal.
const HOSTILE: &str = "=1+\"' # ,\\ </text><script src=//x>&\n\x1b[2J\u{ffff}";
const AS_TEXT: &str = "</text><script src=//x>&";
const MIB: u64 = 1 << 20;

/// An upload; `first`, which waits for it; `second`, which overlaps both on the same out-of-order
/// queue; a download; and a command that never ends.
fn pipeline() -> Lab {
    let mut script = Script::default();
    let device = script.device("GPU", |_| ());
    let (queue, buffer) = (script.queue(device, true), script.buffer(MIB, |_| ()));
    let [first, second, stuck] = ["first", "second", "stuck"].map(|name| script.kernel(name));
    let upload = script.enqueue(Step::transfer(queue, CommandKind::Write, buffer, MIB, 1_000_001));
    script.enqueue(Step::kernel(queue, second, 500_003));
    let kernel = script.enqueue(Step::kernel(queue, first, 2_000_002).after(upload));
    script.enqueue(Step::transfer(queue, CommandKind::Read, buffer, MIB, 700_000).after(kernel));
    script.finish_queue(queue);
    let never = script.user_event(u64::MAX);
    script.enqueue(Step::kernel(queue, stuck, 1).after(never));
    Lab::holding(script)
}

fn hostile() -> Lab {
    let mut script = Script::default();
    let command_line = vec![HOSTILE.replace('/', ""), HOSTILE.into()];
    script.fact(Fact::Process(Process { command_line, ..Process::default() }));
    let device = script.device(HOSTILE, |_| ());
    let (queue, program) = (script.queue(device, false), script.new_id());
    script.fact(Fact::Program(Program {
        id: program,
        context: script.context.id,
        ..Program::default()
    }));
    let (log, begin_ns) = (Some(HOSTILE.into()), script.host_ns());
    script.fact(Fact::Build(Build { program, result: -11, log, begin_ns, ..Build::default() }));
    script.call("clBuildProgram", -11, &Detail::Build(program), &[], 1000);
    for name in [HOSTILE, "", "\"", "”"] {
        let kernel = script.kernel(name);
        script.enqueue(Step::kernel(queue, kernel, if name == HOSTILE { 9_000_000 } else { 1000 }));
    }
    script.finish_queue(queue);
    Lab::holding(script)
}

/// Exports the lab's trace, and returns what `read.py` sees in it.
fn read<T: DeserializeOwned>(lab: &Lab, format: &str, flags: &[&str]) -> T {
    stdout(lab.clscope(&["export", "--to", format, "-o", format, Lab::TRACE]).args(flags));
    let mut reader = lab.command(python());
    reader.arg(checkout().join("tests/e2e/exports/read.py")).args([format, format]);
    serde_json::from_str(&stdout(&mut reader)).unwrap()
}

#[test]
fn a_damaged_trace_is_exported_as_an_incomplete_one() {
    let lab = pipeline();
    let reader = Reader::open(&lab.path(Lab::TRACE)).unwrap();
    let chunk = reader.chunks().iter().find(|chunk| chunk.kind == ChunkKind::COMPLETIONS).unwrap();
    let mut bytes = fs::read(lab.path(Lab::TRACE)).unwrap();
    bytes[chunk.end_offset() as usize - 1] ^= 1;
    fs::write(lab.path(Lab::TRACE), bytes).unwrap();
    for format in ["clscope", "csv", "svg", "html", "chrome", "perfetto", "paje"] {
        let export = lab.clscope(&["export", "--to", format, "-o", format, Lab::TRACE]).assert();
        assert_one_message(&export.success(), "incomplete");
    }
    assert_eq!(lab.summary_of(&["clscope"])["complete"], false);
    for format in ["html", "chrome", "perfetto", "paje"] {
        let bytes = fs::read(lab.path(format)).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains("ncomplete"), "{format}");
    }
}
