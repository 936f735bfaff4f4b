//! Text reports: 100 columns wide, and coloured only where that is wanted.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clscope_analysis::{Severity, units};
use comfy_table::{CellAlignment, Table, presets};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const WIDTH: usize = 100;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const KERNEL: Style = AnsiColor::Blue.on_default();
pub const EXPOSED: Style = AnsiColor::Red.on_default();
pub const OVERLAPPED: Style = AnsiColor::Cyan.on_default();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();

pub fn severity_style(severity: Severity) -> Style {
    match severity {
        Severity::Error => EXPOSED.bold(),
        Severity::Warning => CAUTION.bold(),
        Severity::Note => BOLD,
    }
}

pub fn styled(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Text from a traced program, made printable and cut to `columns`.
pub fn fitted(text: &str, columns: usize) -> String {
    let text = units::shortened(text, columns);
    if text.width() <= columns {
        return text;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn line(&mut self, text: impl AsRef<str>) {
        self.0 += text.as_ref().trim_end();
        self.0.push('\n');
    }

    pub fn heading(&mut self, text: &str) {
        self.line("");
        self.line(styled(BOLD, text));
    }

    /// Wraps `text`, with `lead` before its first line and as many spaces before the others.
    pub fn paragraph(&mut self, style: Style, lead: &str, text: &str) {
        let hanging = " ".repeat(lead.width());
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(text, options).iter().for_each(|line| self.line(styled(style, line)));
    }

    /// The first header is the table's title. Its column is aligned left, and the others right.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        for mut row in rows {
            row[0].insert_str(0, "  ");
            table.add_row(row);
        }
        if table.is_empty() {
            return;
        }
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { 2 }, 0));
            column.set_cell_alignment(if index == 0 {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        let mut lines = table.lines();
        self.heading(lines.next().unwrap_or_default().trim_end());
        lines.for_each(|line| self.line(line));
    }

    pub fn print(&self) -> io::Result<()> {
        self.write(anstream::stdout())
    }

    pub fn print_to_stderr(&self) -> io::Result<()> {
        self.write(anstream::stderr())
    }

    fn write(&self, mut out: impl Write) -> io::Result<()> {
        out.write_all(self.0.as_bytes())?;
        out.flush()
    }
}
