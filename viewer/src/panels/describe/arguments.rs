//! A launch's arguments, or the memory that another command touches.

use clscope_analysis::{CommandIndex, MemoryIndex, Run, units};
use clscope_format::{AccessMode, Argument};

use super::Sheet;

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
        format!(
            "{}, {}{mode}",
            catalog.memory_label(memory),
            units::bytes(catalog.memories[memory].size_bytes)
        )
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
            Argument::LongValue { bytes, .. } => format!("a value of {}", units::bytes(*bytes)),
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

/// As its declared scalar or vector type where that is known, and otherwise as bytes.
fn value(bytes: &[u8], type_name: &str) -> String {
    fn lanes<const N: usize, T: ToString>(bytes: &[u8], read: fn([u8; N]) -> T) -> Option<String> {
        let (lanes, []) = bytes.as_chunks() else { return None };
        Some(lanes.iter().map(|&lane| read(lane).to_string()).collect::<Vec<_>>().join(", "))
    }
    let typed = match type_name.trim_end_matches(|character: char| character.is_ascii_digit()) {
        "char" => lanes(bytes, i8::from_le_bytes),
        "uchar" => lanes(bytes, u8::from_le_bytes),
        "short" => lanes(bytes, i16::from_le_bytes),
        "ushort" => lanes(bytes, u16::from_le_bytes),
        "int" => lanes(bytes, i32::from_le_bytes),
        "uint" => lanes(bytes, u32::from_le_bytes),
        "long" => lanes(bytes, i64::from_le_bytes),
        "ulong" => lanes(bytes, u64::from_le_bytes),
        "float" => lanes(bytes, f32::from_le_bytes),
        "double" => lanes(bytes, f64::from_le_bytes),
        _ => None,
    };
    typed.unwrap_or_else(|| {
        bytes.iter().fold("bytes".into(), |text, byte| format!("{text} {byte:02x}"))
    })
}

#[cfg(test)]
mod tests {
    use super::value;

    #[test]
    fn values_follow_their_declared_type() {
        assert_eq!(value(&(-2i32).to_le_bytes(), "int"), "-2");
        assert_eq!(value(&[0.5f32.to_le_bytes(), 2f32.to_le_bytes()].concat(), "float2"), "0.5, 2");
        assert_eq!(value(&[1, 255], "real_t"), "bytes 01 ff");
        assert_eq!(value(&[1, 2, 3], "int"), "bytes 01 02 03");
    }
}
