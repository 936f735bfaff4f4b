//! One stretch of time on the timeline, and what kind of thing it is.

use strum::VariantArray;

use crate::base::span::Span;
use crate::base::table::{CallIndex, CommandIndex};
use crate::trace::run::Direction;

/// What a bar shows. Density is kept for each kind, and colours by kind follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, VariantArray)]
pub enum BarKind {
    Kernel,
    /// A command that sampling or a budget left untimed. Its length and place are estimates.
    Estimated,
    Upload,
    Download,
    DeviceCopy,
    /// A transfer that no event shows.
    Inferred,
    OtherCommand,
    Failed,
    /// Never seen to end. Drawn over its enqueue call, as it has no device time.
    Unfinished,
    /// Ended without usable device times. Drawn over its enqueue call.
    Untimed,
    /// Data moves while the device runs no kernel.
    Exposed,
    Call,
    BlockingCall,
    Build,
    Callback,
}

impl BarKind {
    pub const ALL: &[Self] = Self::VARIANTS;
    pub const COUNT: usize = Self::ALL.len();

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Estimated => "estimated kernel",
            Self::Upload => Direction::HostToDevice.label(),
            Self::Download => Direction::DeviceToHost.label(),
            Self::DeviceCopy => Direction::DeviceToDevice.label(),
            Self::Inferred => "inferred transfer",
            Self::OtherCommand => "other command",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
            Self::Untimed => "no device time",
            Self::Exposed => "exposed transfer",
            Self::Call => "call",
            Self::BlockingCall => "blocking call",
            Self::Build => "build",
            Self::Callback => "callback",
        }
    }

    pub fn of_transfer(direction: Direction) -> Self {
        match direction {
            Direction::HostToDevice => Self::Upload,
            Direction::DeviceToHost => Self::Download,
            Direction::DeviceToDevice => Self::DeviceCopy,
        }
    }

    /// Something went wrong with it, which its colour must always show.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Failed | Self::Unfinished | Self::Untimed)
    }

    /// Its length is not a measurement of the thing that it shows.
    pub fn is_guess(self) -> bool {
        self.is_fault() || matches!(self, Self::Estimated | Self::Inferred)
    }

    pub(crate) fn is_transfer(self) -> bool {
        matches!(self, Self::Upload | Self::Download | Self::DeviceCopy | Self::Inferred)
    }
}

/// What a bar stands for. It is valid in one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Item {
    Call(CallIndex),
    Command(CommandIndex),
    /// A position among the analysis's inferred transfers.
    Inferred(u32),
    /// A position among the catalog's calls that never returned.
    Stuck(u32),
}

impl Item {
    pub fn command(self) -> Option<CommandIndex> {
        match self {
            Self::Command(command) => Some(command),
            _ => None,
        }
    }
}

/// Packed into 24 bytes, as there is one for every call and command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bar {
    pub span: Span,
    pub kind: BarKind,
    source: Source,
    index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Anonymous,
    Call,
    Command,
    Inferred,
    Stuck,
    Range,
}

impl Bar {
    pub fn new(span: Span, kind: BarKind, item: Option<Item>) -> Self {
        let (source, index) = match item {
            None => (Source::Anonymous, 0),
            Some(Item::Call(index)) => (Source::Call, index.0),
            Some(Item::Command(index)) => (Source::Command, index.0),
            Some(Item::Stuck(index)) => (Source::Stuck, index),
            Some(Item::Inferred(index)) => (Source::Inferred, index),
        };
        Self { span, kind, source, index }
    }

    pub(super) fn of_range(span: Span, position: u32) -> Self {
        Self { span, kind: BarKind::Call, source: Source::Range, index: position }
    }

    /// For the bar of an NVTX range, its position among the catalog's.
    pub fn range(&self) -> Option<usize> {
        (self.source == Source::Range).then_some(self.index as usize)
    }

    /// `None` for exposed time, and for the bars of an overview.
    pub fn item(&self) -> Option<Item> {
        match self.source {
            Source::Anonymous | Source::Range => None,
            Source::Call => Some(Item::Call(CallIndex(self.index))),
            Source::Command => Some(Item::Command(CommandIndex(self.index))),
            Source::Stuck => Some(Item::Stuck(self.index)),
            Source::Inferred => Some(Item::Inferred(self.index)),
        }
    }
}
