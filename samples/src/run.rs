//! What goes into a run of a sample, and what comes out.

use std::fmt;
use std::time::{Duration, Instant};

use crate::cl::Device;
use crate::error::{Error, Result};

/// The strength of about one processor core, at which a sample does all its repeats.
const FULL_STRENGTH: usize = 500;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Runs the twin.
    pub fixed: bool,
    /// Does just enough to fill the driver's caches of compiled kernels.
    pub warm_up: bool,
}

impl Settings {
    /// How often to run a loop that takes about half a second with `full` repeats.
    pub(crate) fn repeats(self, full: usize, device: &Device) -> usize {
        let scaled = full * device.strength().min(FULL_STRENGTH) / FULL_STRENGTH;
        self.exactly(scaled.max(2))
    }

    /// How often to run a loop whose work already suits the device.
    pub(crate) fn exactly(self, repeats: usize) -> usize {
        if self.warm_up { 1 } else { repeats }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    devices: Vec<String>,
    steady: Duration,
    /// What these devices lack to show the planted cause.
    lacks: Option<&'static str>,
    /// The planted fault, where it spoilt the run.
    pub(crate) fault: Option<Error>,
}

impl Report {
    pub(crate) fn on(devices: &[Device]) -> Self {
        let devices = devices.iter().map(|device| device.name.clone()).collect();
        Self { devices, ..Self::default() }
    }

    pub(crate) fn needs(mut self, present: bool, what: &'static str) -> Self {
        self.lacks = self.lacks.or((!present).then_some(what));
        self
    }

    /// Counts `phase` towards the part of the run that the fix changes.
    pub(crate) fn time(&mut self, phase: impl FnOnce() -> Result) -> Result {
        let begin = Instant::now();
        phase()?;
        self.steady += begin.elapsed();
        Ok(())
    }

    pub(crate) fn checked(self, correct: bool) -> Result<Self> {
        if correct { Ok(self) } else { Err(Error::WrongResult) }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for device in &self.devices {
            writeln!(out, "Device:       {}", device.escape_debug())?;
        }
        if let Some(what) = self.lacks {
            writeln!(out, "Not shown:    the planted cause needs {what}")?;
        }
        writeln!(out, "Steady phase: {:.4} s", self.steady.as_secs_f64())?;
        match &self.fault {
            None => writeln!(out, "Result:       correct"),
            Some(fault) => writeln!(out, "As planted:   {}", fault.to_string().trim_end()),
        }
    }
}

/// Indices spread over `0..length`, for results that are too costly to compute again in full.
pub(crate) fn spot_checks(length: usize) -> impl Iterator<Item = usize> {
    (0..length).step_by(length / 256 + 1).chain([length - 1])
}
