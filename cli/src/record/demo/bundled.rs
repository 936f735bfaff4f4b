//! The traces that stand in for a recording on a machine without OpenCL.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clscope_samples::DEFAULT_SAMPLE;

use super::Choice;
use crate::record::output::{Completeness, Output};

/// Made by `clscope demo` and `clscope demo --fixed` on the hardware that [`NOTICE`] names.
const SLOW: &[u8] = include_bytes!("solver-shuttle.clscope");
const FIXED: &[u8] = include_bytes!("solver-shuttle-fixed.clscope");

const NOTICE: &str = "\
No OpenCL device was found, so nothing was run. This is a bundled trace of the sample, recorded on
an NVIDIA H200 and a 16-core CPU.";
const ADVICE: &str = "install a driver (on Debian and Ubuntu, pocl-opencl-icd works on any CPU)";

pub(super) fn unpack(choice: Choice, mut output: Output) -> Result<Option<PathBuf>> {
    ensure!(
        choice.sample.name == DEFAULT_SAMPLE,
        "no OpenCL device was found; {ADVICE}, or run `clscope demo` for a bundled trace"
    );
    writeln!(io::stdout(), "\n{NOTICE}\nTo record here, {ADVICE}.\n")?;
    let written = output.file.write_all(if choice.fixed { FIXED } else { SLOW });
    written.with_context(|| format!("cannot write {}", output.growing.display()))?;
    output.keep(Completeness::Complete)
}
