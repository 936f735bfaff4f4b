//! Tells clscope's exports, of any release, from the user's files of the same format.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use clscope_output::Kind;
use flate2::read::ZlibDecoder;

/// Every mark lies within these.
const START_BYTES: u64 = 4096;
const CSV_HEADER: &str = "id,pid,thread,device,queue,kind,name,bytes,call_begin_ns,";
const HTML_MARKS: [&str; 2] =
    [r#"<meta name="generator" content="clscope">"#, " – clscope report</title>"];
const SVG_FIRST_LINE_END: &str =
    r#" font-family="Inter, Helvetica, Arial, 'Liberation Sans', sans-serif">"#;
const PNG_MARK: &str = "tEXtSoftware\0clscope";
/// The top left pixel of a chart, in the light theme and the dark one.
const PNG_CORNERS: [[u8; 4]; 2] = [[0xf6, 0xf7, 0xf9, 0xff], [0x18, 0x1b, 0x22, 0xff]];

/// Whether a file of this kind holds something that clscope did not write.
pub fn is_foreign(path: &Path, kind: Kind) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
    let text = String::from_utf8_lossy(&start);
    let is_ours = match kind {
        Kind::Csv => text.starts_with(CSV_HEADER),
        Kind::Html => HTML_MARKS.iter().any(|mark| text.contains(mark)),
        Kind::Svg => text.lines().next().is_some_and(|line| line.ends_with(SVG_FIRST_LINE_END)),
        Kind::Png => text.contains(PNG_MARK) || is_unmarked_chart(&start),
        Kind::Trace | Kind::Chrome | Kind::Perfetto | Kind::Paje | Kind::Parquet => true,
    };
    Ok(!is_ours && !start.is_empty())
}

/// Release 0.1 wrote no mark: only a header for 8-bit RGBA, and then the pixels.
fn is_unmarked_chart(png: &[u8]) -> bool {
    const DEPTH_AND_COLOUR_AT: usize = 24;
    const SECOND_CHUNK_TYPE_AT: usize = 37;
    let second_chunk = png.get(SECOND_CHUNK_TYPE_AT..).unwrap_or_default();
    let Some(pixels) = second_chunk.strip_prefix(b"IDAT") else { return false };
    // A row starts with its filter, and no filter changes the first pixel of a picture.
    let mut row = [0; 5];
    png[DEPTH_AND_COLOUR_AT..].starts_with(&[8, 6])
        && ZlibDecoder::new(pixels).read_exact(&mut row).is_ok()
        && PNG_CORNERS.iter().any(|corner| row.ends_with(corner))
}
