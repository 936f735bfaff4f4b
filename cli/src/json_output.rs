//! Writes JSON to standard output.

use std::io::{self, Write};

use serde_json::Value;

pub fn print(value: &Value) -> io::Result<()> {
    let mut text = String::new();
    // JSON allows DEL and the C1 controls in strings, and some terminals obey them.
    for c in format!("{value:#}\n").chars() {
        if c.is_control() && c != '\n' {
            text += &format!("\\u{:04x}", c as u32)
        } else {
            text.push(c)
        }
    }
    io::stdout().write_all(text.as_bytes())
}
