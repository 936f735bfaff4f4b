//! What a rule hands in.

use super::Severity;
use super::context::Context;
use super::evidence::Evidence;
use crate::base::marks::Marks;
use crate::base::span::Span;
use crate::base::table::*;
use crate::findings::citation::Citation;
use crate::findings::finding::Certainty;
use crate::model::replay::{Change, Cut};

pub(super) enum Conclusion {
    Faults(Vec<Fault>),
    Candidates(Vec<Candidate>),
    /// It now knows what to look for, and must observe the windows once more.
    LookAgain,
}

impl Conclusion {
    pub const NOTHING: Self = Self::Faults(Vec::new());

    pub fn of(candidates: impl IntoIterator<Item = Option<Candidate>>) -> Self {
        Self::Candidates(candidates.into_iter().flatten().collect())
    }
}

/// A finding that is not about speed, and so needs no replay.
pub(super) struct Fault {
    pub severity: Severity,
    pub certainty: Certainty,
    pub message: String,
    pub fix: String,
    pub citation: Citation,
}

/// How a candidate's severity is decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weight {
    /// A warning if it saves 5% of the loop, or without one 2% of the run; else a note, or nothing.
    BySaving,
    /// The same, but worth a note even if it saves nothing.
    AtLeastNote,
    /// Happens once, as in any program: a note, unless it is much of a run with no loop.
    StartUp,
    /// Likely harmless or unavoidable: never more than a note.
    Doubtful,
}

#[derive(Clone)]
pub(super) struct Description {
    pub weight: Weight,
    pub certainty: Certainty,
    pub message: String,
    pub fix: String,
}

impl Description {
    pub fn new(weight: Weight, message: String, fix: impl Into<String>) -> Option<Self> {
        Some(Self { weight, certainty: Certainty::Likely, message, fix: fix.into() })
    }

    pub fn with(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }
}

type Select = dyn for<'a> Fn(&Context<'a>) -> Selection<'a> + Send;
type Describe = dyn Fn(&Evidence) -> Option<Description> + Send;

/// The selected commands whose cost a candidate explains, so that later rules leave them alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Nothing,
    /// Only as a warning, since the finding explains just a part of their cost.
    Transfers,
    All,
}

/// A finding about speed, before its saving and its severity are known.
pub(super) struct Candidate {
    /// Its part of any one window.
    pub select: Box<Select>,
    /// Given the sums over all that it selected. `None` withdraws it.
    pub describe: Box<Describe>,
    pub claim: Claim,
    /// Where to look, if not at the commands.
    pub place: Option<Span>,
}

impl Candidate {
    pub fn citing(
        describe: impl Fn(&Evidence) -> Option<Description> + Send + 'static,
        select: impl for<'a> Fn(&Context<'a>) -> Selection<'a> + Send + 'static,
    ) -> Self {
        Self {
            select: Box::new(select),
            describe: Box::new(describe),
            claim: Claim::Nothing,
            place: None,
        }
    }

    pub fn claiming(
        describe: impl Fn(&Evidence) -> Option<Description> + Send + 'static,
        select: impl for<'a> Fn(&Context<'a>) -> Selection<'a> + Send + 'static,
    ) -> Self {
        Self { claim: Claim::All, ..Self::citing(describe, select) }
    }
}

/// The commands of one window that a candidate is about, and its fix for the replay.
pub(super) struct Selection<'a> {
    pub commands: Marks,
    pub change: Change<'a>,
    /// Another finding's fix that `change` includes, and whose saving is not this one's.
    pub on_top_of: Option<Change<'a>>,
}

impl<'a> Selection<'a> {
    pub fn changing(
        commands: Marks,
        change: impl Fn(CallIndex, Option<CommandIndex>) -> Cut + Send + Sync + 'a,
    ) -> Self {
        Self { commands, change: Box::new(change), on_top_of: None }
    }

    /// A fix that changes these commands and nothing else.
    pub fn cutting(commands: Marks, cut: impl Fn(CommandIndex) -> Cut + Send + Sync + 'a) -> Self {
        Self::changing(commands.clone(), move |_, command| {
            command.filter(|&own| commands.has(own)).map_or_else(Cut::default, &cut)
        })
    }
}
