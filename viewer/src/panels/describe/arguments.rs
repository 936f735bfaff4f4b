//! A launch's arguments, or the memory that another command touches.

use clscope_analysis::{CommandIndex, MemoryIndex, Run, units};
use clscope_format::{AccessMode, Argument};

use super::Sheet;
use super::value::value;

const MAX_ROWS: usize = 256;

pub fn describe(sheet: &mut Sheet, run: &Run, index: CommandIndex) {
    let (operation, catalog) = (run.operation(index), &run.catalog);
    let Some(launch) = operation.launch.filter(|_| !run.arguments(index).is_empty()) else {
        sheet.heading("Memory");
        for access in operation.accesses.iter().take(MAX_ROWS) {
            let extent = access.extent();
            let range =
                format!("bytes {} to {}", units::count(extent.start), units::count(extent.end));
            sheet.row(
                &catalog.memory_label(access.root),
                format!("{}, {range}", mode_name(access.mode)),
            );
        }
        return;
    };
    let describe_memory = |memory: MemoryIndex| {
        let access = operation.accesses.iter().find(|access| access.memory == memory);
        let mode = access.map(|access| format!(", {}", mode_name(access.mode))).unwrap_or_default();
        let (label, size) =
            (catalog.memory_label(memory), units::bytes(catalog.memories[memory].size_bytes));
        if label.contains(&size) {
            format!("{label}{mode}")
        } else {
            format!("{label}, {size}{mode}")
        }
    };
    sheet.heading("Arguments");
    for (position, argument) in run.arguments(index).iter().enumerate().take(MAX_ROWS) {
        let parameter = catalog.kernels[launch.kernel].parameters.get(position);
        let name = parameter
            .map(|parameter| units::shortened(&parameter.name, 40))
            .filter(|name| !name.is_empty());
        let memory = run.argument_memory(index, argument).map_or("null".into(), describe_memory);
        let value = match argument {
            Argument::Unset => "not set".into(),
            Argument::Memory(_) | Argument::Pointer { offset_bytes: 0, .. } => memory,
            Argument::Pointer { offset_bytes, .. } => {
                format!("{memory}, from byte {}", units::count(*offset_bytes))
            }
            Argument::Local { bytes } => format!("{} of local memory", units::bytes(*bytes)),
            Argument::Value(bytes) => {
                value(bytes, parameter.map_or("", |parameter| &parameter.type_name))
            }
            Argument::LongValue { bytes, .. } => {
                format!("a value of {}, which was not kept", units::bytes(*bytes))
            }
        };
        sheet.row(&name.unwrap_or_else(|| format!("argument {position}")), value);
    }
}

fn mode_name(mode: AccessMode) -> &'static str {
    match mode {
        AccessMode::Read => "read",
        AccessMode::Write => "written",
        AccessMode::ReadWrite | AccessMode::Unknown => "may be written",
    }
}
