//! Devices share a step, and one keeps the others waiting.
//!
//! This is wrong where the work cannot be divided otherwise.

mod shares;
mod unsplit;

use super::of_costliest_kernels;
use crate::base::table::{CommandIndex, KernelIndex};
use crate::findings::fix_kind::FixKind;
use crate::speed::cause::{Cause, Imbalance, Unevenness};
use crate::speed::fix::{Condition, Fix};
use crate::speed::model::Model;

pub(super) fn propose(model: &Model) -> Vec<Fix> {
    of_costliest_kernels(model, shares::propose(model).into_iter().chain(unsplit::propose(model)))
}

fn fix(kernel: KernelIndex, factors: Vec<(CommandIndex, f64)>, pattern: Unevenness) -> Fix {
    let commands = factors.iter().map(|&(launch, _)| launch).collect();
    let cause = Cause::Imbalance(Imbalance { kernel, factors, pattern });
    Fix::new(FixKind::BalanceWork, cause, commands).only_if(Condition::WorkDivides)
}
