//! `clscope demo --list`.

use std::io::{self, Write};

use clscope_samples::{DEFAULT_SAMPLE, SAMPLES};

pub fn print() -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "   {:21} planted cause", "sample")?;
    for sample in SAMPLES {
        writeln!(out, "\n{}  {:21} {}", sample.number, sample.name, sample.rules.join(", "))?;
        writeln!(out, "     {}.\n     --fixed {}.", sample.problem, sample.fix)?;
    }
    writeln!(
        out,
        "\n`clscope demo NAME` takes a name or a number, and defaults to {DEFAULT_SAMPLE}."
    )
}
