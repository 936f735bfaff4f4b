//! Which of a driver's timestamps can be believed.

use clscope_format::limits::MAX_TIME_NS;
use clscope_format::{Completion, Stamps};
use strum::IntoStaticStr;

/// Why a command that ended has no device time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum NoTime {
    Failed,
    Refused,
    Untouched,
    Zero,
    Reversed,
    Constant,
    Repeated,
    Impossible,
    EndOnly,
    NotSampled,
}

impl NoTime {
    /// The name in JSON.
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Failed => "the command failed",
            Self::Refused => "the driver gave no timestamps",
            Self::Untouched => "the driver left the timestamps unwritten",
            Self::Zero => "the driver's timestamps are zero",
            Self::Reversed => "the driver's end lies before its start",
            Self::Constant => "the driver gives every command the same timestamps",
            Self::Repeated => "the driver gave it the timestamps of an earlier command",
            Self::Impossible => "the timestamps contradict what the host saw",
            Self::EndOnly => "the driver stamps only the end of a command buffer",
            Self::NotSampled => "sampling left it out",
        }
    }
}

/// Timestamps that make sense among themselves, on the device's clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawTimes {
    pub queued: Option<i64>,
    pub submit: Option<i64>,
    pub start: i64,
    pub end: i64,
}

impl RawTimes {
    /// No running clock reads this low; rusticl answers 0, 1, 2, 3.
    const PLACEHOLDER_LIMIT: u64 = 16;

    pub fn of(completion: &Completion) -> Result<Self, NoTime> {
        if completion.status != 0 {
            return Err(NoTime::Failed);
        }
        let [queued, submit, start, end] = match completion.stamps {
            Stamps::Refused => return Err(NoTime::Refused),
            Stamps::Untouched => return Err(NoTime::Untouched),
            Stamps::Read(stamps) => stamps,
        };
        if start == 0 || end == 0 {
            return Err(NoTime::Zero);
        } else if end < start {
            return Err(NoTime::Reversed);
        } else if end < Self::PLACEHOLDER_LIMIT {
            return Err(NoTime::Constant);
        } else if end >= MAX_TIME_NS {
            return Err(NoTime::Impossible);
        }
        let queued = (1..=start).contains(&queued).then_some(queued);
        let submit = (queued.unwrap_or(1)..=start).contains(&submit).then_some(submit);
        Ok(Self {
            queued: queued.map(|stamp| stamp as i64),
            submit: submit.map(|stamp| stamp as i64),
            start: start as i64,
            end: end as i64,
        })
    }
}
