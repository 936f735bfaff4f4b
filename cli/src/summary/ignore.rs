//! `--ignore` and `--ignore-file`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use clscope_analysis::{Ignore, Report};

use crate::message::say;

const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Args)]
#[group(id = "ignored")]
pub struct Options {
    /// Set a rule's findings aside, or those about a kernel, buffer or source file; may be repeated
    ///
    /// They are still counted, and trip no gate. In a pattern, * and ? stand for any text and any one
    /// character.
    #[arg(long, value_name = "RULE[:PATTERN]")]
    ignore: Vec<Ignore>,
    /// Read such entries from a file, one a line; # opens a comment
    #[arg(long, value_name = "FILE")]
    ignore_file: Vec<PathBuf>,
}

pub struct Entries {
    /// Each with where it was given.
    entries: Vec<(String, Ignore)>,
    has_matched: Vec<bool>,
}

impl Options {
    pub fn read(&self) -> Result<Entries> {
        let mut entries =
            Vec::from_iter(self.ignore.iter().map(|entry| ("--ignore".into(), entry.clone())));
        for path in &self.ignore_file {
            let text = read_text(path)
                .with_context(|| format!("cannot read the ignore file {}", path.display()))?;
            let place = |line| format!("{}, line {line}:", path.display());
            let lines = Ignore::parse_lines(&text)
                .map_err(|(line, why)| anyhow!("{} {why}", place(line)))?;
            entries.extend(lines.into_iter().map(|(line, entry)| (place(line), entry)));
        }
        Ok(Entries { has_matched: vec![false; entries.len()], entries })
    }
}

impl Entries {
    pub fn set_aside(&mut self, report: &mut Report) {
        let counts = report.set_aside(self.entries.iter().map(|(_, entry)| entry));
        for (has_matched, count) in self.has_matched.iter_mut().zip(counts) {
            *has_matched |= count > 0;
        }
    }

    pub fn report_unmatched(&self) {
        for ((place, entry), has_matched) in self.entries.iter().zip(&self.has_matched) {
            if !has_matched {
                say(format_args!("{place} {entry} matches no finding"));
            }
        }
    }
}

/// Windows' editors and shells also save UTF-16, with a byte-order mark.
fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is over 1 MiB; give a text file with one RULE[:PATTERN] a line"
    );
    let units = |unit: fn([u8; 2]) -> u16| {
        Vec::from_iter(bytes.as_chunks().0.iter().map(|&pair| unit(pair)))
    };
    Ok(match bytes[..] {
        [0xff, 0xfe, ..] => String::from_utf16_lossy(&units(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => String::from_utf16_lossy(&units(u16::from_be_bytes)),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    })
}
