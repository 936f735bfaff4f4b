//! Records the demo, for the start screen.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use clscope_analysis::units;
use tempfile::TempDir;

/// Returns the trace, and its folder, which is removed when dropped.
pub fn record(clscope: &Path) -> Result<(PathBuf, TempDir), String> {
    let failed = |cause: &dyn std::fmt::Display| format!("The demo failed: {cause}");
    let folder =
        tempfile::Builder::new().prefix("clscope-").tempdir().map_err(|error| failed(&error))?;
    let trace = folder.path().join("demo.clscope");
    let mut command = Command::new(clscope);
    command.args(["demo", "--no-view", "-o"]).arg(&trace).stdin(Stdio::null());
    let output = command.output().map_err(|error| failed(&error))?;
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let last_line = errors.lines().last().map(|line| units::shortened(line, 300));
        return Err(failed(&last_line.unwrap_or_else(|| output.status.to_string())));
    }
    Ok((trace, folder))
}
