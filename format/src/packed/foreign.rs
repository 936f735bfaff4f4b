//! Names a file that is not a trace, so that the user learns what they passed.

/// What the file that starts with `start` appears to be.
pub(super) fn identify(start: &[u8]) -> &'static str {
    let text = start.trim_ascii_start();
    let holds = |needle: &[u8]| start.windows(needle.len()).any(|window| window == needle);
    match text {
        _ if start.is_empty() => "an empty file",
        [0x7f, b'E', b'L', b'F', ..] => "a program",
        [b'#', b'!', ..] => "a script",
        [0x1f, 0x8b, ..] => "a gzip archive (unpack it first)",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "a zstd archive (unpack it first)",
        [b'P', b'K', 3, 4, ..] => "a zip archive (unpack it first)",
        [0x89, b'P', b'N', b'G', ..] => "a PNG image",
        _ if text.starts_with(b"PERFILE2") => "a perf recording",
        _ if text.starts_with(b"SQLite format") => "an SQLite database",
        _ if holds(b"%EventDef") => "a Paje trace (ViTE opens those)",
        [b'{' | b'[', ..] if holds(b"\"traceEvents\"") || holds(b"\"ph\"") => {
            "a Chrome JSON trace (Perfetto opens those)"
        }
        [b'{' | b'[', ..] => "a JSON file",
        [b'<', ..] => "an HTML, SVG or XML file",
        _ if text.starts_with(b"id,pid,thread,") => "a CSV export",
        _ if start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace()) => "a text file",
        _ if start[0] == 0x0a => "probably a Perfetto trace",
        _ => "a file of another kind",
    }
}
