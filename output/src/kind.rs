//! Tells whether an existing file is of the kind that is about to be written.

use std::path::Path;

use clscope_format::MAGIC;

/// Enough to pass the comments before the first element of a page or a picture.
pub(crate) const START_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Trace,
    Csv,
    Chrome,
    Perfetto,
    Paje,
    Svg,
    Png,
    Html,
    Parquet,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Trace => "a clscope trace",
            Self::Csv => "a CSV table",
            Self::Chrome => "a Chrome trace",
            Self::Perfetto => "a Perfetto trace",
            Self::Paje => "a Paje trace",
            Self::Svg => "an SVG picture",
            Self::Png => "a PNG picture",
            Self::Html => "an HTML page",
            Self::Parquet => "a Parquet table",
        }
    }

    /// Of a file with these first bytes. `None` for any other kind.
    pub(crate) fn of(start: &[u8], path: &Path) -> Option<Self> {
        /// The fields of our first packet, after its length: sequence 1, and a track's descriptor.
        const PERFETTO_FIELDS: &[u8] = b"\x50\x01\xe2\x03";
        let text = String::from_utf8_lossy(start).trim_start().to_lowercase();
        let is_named_csv = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv"));
        Some(match start {
            _ if start.starts_with(MAGIC) => Self::Trace,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [b'\n', ..] if start.windows(4).take(4).any(|at| at == PERFETTO_FIELDS) => {
                Self::Perfetto
            }
            _ if text.starts_with("%eventdef") => Self::Paje,
            _ if text.starts_with('{') && text.contains("\"traceevents\"") => Self::Chrome,
            _ if text.starts_with("<!doctype html") || text.starts_with("<html") => Self::Html,
            _ if text.starts_with('<') && text.contains("<svg") => Self::Svg,
            _ if text.starts_with("id,pid,thread,") => Self::Csv,
            // Other tables have no signature, so their name must tell.
            _ if is_named_csv && !start.contains(&0) => Self::Csv,
            _ => return None,
        })
    }
}
