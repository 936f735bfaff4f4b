//! A buffer's life: when it was made, each of its moves, and which of those were redundant.

use clscope_analysis::statistics::Move;
use clscope_analysis::timeline::{Excerpt, Item};
use clscope_analysis::{MemoryIndex, units};

use super::{Sheet, place_name};

const MAX_MOVES: usize = 200;

impl Sheet {
    pub fn of_buffer(excerpt: &Excerpt, memory: MemoryIndex, moves: &[Move]) -> Self {
        let catalog = &excerpt.run().catalog;
        let (buffer, mut sheet) =
            (&catalog.memories[memory], Self::new(catalog.memory_label(memory), None));
        let sum = |bytes: fn(&Move) -> u64| {
            units::bytes(moves.iter().map(bytes).fold(0, u64::saturating_add))
        };
        let line = catalog.memory_stack(memory).and_then(|stack| catalog.source_line(stack));
        let line = line.map(|line| format!(", at {line}")).unwrap_or_default();
        sheet.row("Size", units::bytes(buffer.size_bytes));
        let lifetime = catalog.memories.lifetime(memory);
        sheet.row("Made", format!("after {}{line}", units::duration(lifetime.created_ns)));
        let released = lifetime.released_ns.map(|ns| format!("after {}", units::duration(ns)));
        sheet.row("Released", released.unwrap_or("not in this trace".into()));
        sheet.row(
            "Moved",
            format!("{} in {}", sum(|own| own.bytes), units::counted(moves.len() as u64, "move")),
        );
        let checked = moves.iter().filter(|own| own.redundant_bytes.is_some()).count() as u64;
        sheet.optional_row(
            "Redundant",
            (!moves.is_empty()).then(|| match checked {
                0 => "unknown: no move has a fingerprint".into(),
                _ => format!(
                    "{}, proven; {} had a fingerprint",
                    sum(|own| own.redundant_bytes.unwrap_or(0)),
                    units::counted(checked, "move")
                ),
            }),
        );
        sheet.heading("Moves");
        for own in moves.iter().take(MAX_MOVES) {
            let remark = match (own.item, own.redundant_bytes) {
                (Item::Inferred(_), _) => ", inferred".into(),
                (_, Some(all)) if all == own.bytes => ", redundant".into(),
                (_, Some(part @ 1..)) => format!(", {} redundant", units::bytes(part)),
                _ => String::new(),
            };
            let [from, to] = [own.from, own.to].map(place_name);
            let text = format!("{from} → {to}, {}{remark}", units::bytes(own.bytes));
            sheet.link(&units::duration(own.at_ns), text, Some(own.item));
        }
        if let Some(more @ 1..) = moves.len().checked_sub(MAX_MOVES) {
            sheet.row("", format!("and {} more, in the List table", units::count(more as u64)));
        }
        sheet
    }
}
