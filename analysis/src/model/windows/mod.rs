//! Analyses a trace of any length in bounded memory, with the answers that the whole would give.
//!
//! A [`Pass`] cuts the trace into consecutive windows of time. Each node of the graph is *settled*
//! in one window, the one in which it starts; before that it is *future*, and afterwards *past*. A
//! window holds its own nodes, the future ones that are already enqueued, and those past ones that
//! anything may still refer to. Every node therefore has, when it is settled, the edges that it has
//! in the whole graph. Totals, rules, overviews and exports each fold the windows into their state.
//!
//! A few facts cannot be known in time, such as when a user event will be set. The pass notes them
//! as [`super::late_facts::LateFacts`], and is made again if it had assumed otherwise.

mod carry;
mod hand_over;
mod pass;

pub(crate) use carry::Analysed;
pub use pass::Pass;
