//! Runs the variants of one program: traced for their findings, and on PoCL for their results.

use std::ffi::OsString;

use serde_json::Value;

use crate::support::{Lab, findings, programs, stdout};

/// Where a program is diagnosed. The simulated driver runs no kernels, so results come from PoCL.
#[derive(Clone, Copy)]
pub enum Driver {
    Pocl,
    /// With these devices.
    Simulated(&'static str),
}

#[derive(Clone, Copy)]
pub enum Safety {
    Safe,
    Conditional,
}

/// A variant in which the fix changes the result.
#[derive(Clone, Copy)]
pub enum Trap {
    /// The trace shows the harm, so the fix is not offered.
    Withheld(&'static str),
    /// The fix is not offered, or only with a condition.
    Guarded(&'static str),
}

pub struct Program {
    pub command_line: [OsString; 2],
    pub driver: Driver,
    /// Of `clscope record`.
    pub flags: &'static [&'static str],
}

impl Program {
    pub fn in_c(
        file: &str,
        scenario: &str,
        driver: Driver,
        flags: &'static [&'static str],
    ) -> Self {
        let executable = programs::linked(&format!("fixes/{file}"));
        Self { command_line: [executable.into(), scenario.into()], driver, flags }
    }

    fn pocl(&self) -> Lab {
        match self.driver {
            Driver::Simulated(devices) if devices.contains(';') => Lab::pocl(),
            _ => Lab::pocl().with("POCL_DEVICES", "pthread"),
        }
    }

    pub fn checksum(&self, variant: &str) -> u64 {
        let lab = self.pocl().with("TEST_VARIANT", format!("{variant} stalled"));
        let [executable, argument] = &self.command_line;
        stdout(lab.command(executable).arg(argument)).trim().parse().unwrap()
    }

    pub fn summary(&self, variant: &str) -> Value {
        let lab = match self.driver {
            Driver::Pocl => self.pocl(),
            Driver::Simulated(devices) => Lab::simulating(devices),
        };
        let lab = lab.with("TEST_VARIANT", variant);
        lab.recorder().args(self.flags).args(&self.command_line).assert().success();
        lab.summary()
    }

    /// Returns the finding that offers the fix.
    #[track_caller]
    pub fn assert_is_mended_by(&self, kind: &str, safety: Safety) -> Value {
        let slow = self.summary("slow");
        let finding = assert_offers(&slow, kind, safety);
        assert_eq!(self.checksum("slow"), self.checksum("fixed"), "{kind} changes the result");
        assert_withholds(&self.summary("fixed"), kind, "fixed");
        finding.clone()
    }

    #[track_caller]
    pub fn assert_is_not_harmed_by(&self, kind: &str, trap: Trap) {
        let (Trap::Withheld(variant) | Trap::Guarded(variant)) = trap;
        let harmed = self.checksum(&format!("{variant} fixed"));
        assert_ne!(self.checksum(variant), harmed, "{variant} is no trap for {kind}");
        let summary = self.summary(variant);
        if let Trap::Withheld(_) = trap {
            assert_withholds(&summary, kind, variant);
        }
        for finding in findings::with(&summary, "fix_kind", kind) {
            assert_safety(finding, Safety::Conditional);
        }
    }
}

#[track_caller]
pub fn assert_offers<'a>(summary: &'a Value, kind: &str, safety: Safety) -> &'a Value {
    let offers = findings::with(summary, "fix_kind", kind);
    assert!(!offers.is_empty(), "no {kind} in {:#}", summary["findings"]);
    for offer in &offers {
        assert_safety(offer, safety);
    }
    offers[0]
}

#[track_caller]
pub fn assert_withholds(summary: &Value, kind: &str, variant: &str) {
    let offers = findings::with(summary, "fix_kind", kind);
    assert!(offers.is_empty(), "{variant} is offered {:#}", offers[0]);
}

#[track_caller]
fn assert_safety(finding: &Value, safety: Safety) {
    let expected = match safety {
        Safety::Safe => (Some("safe"), false),
        Safety::Conditional => (Some("conditional"), true),
    };
    let actual = (finding["safety"].as_str(), finding["condition"].is_string());
    assert_eq!(actual, expected, "{finding:#}");
}
