//! Text from a traced program.

use std::fmt::Write;

use crate::limits::MAX_TEXT_BYTES;

/// Turns bytes into text. Bytes that are not UTF-8 become `\xNN`, so different names stay
/// different.
pub fn text_from_bytes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(MAX_TEXT_BYTES)].utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}
