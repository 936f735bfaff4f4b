//! What faults and advice on speed have in common: the form of a finding, and what it cites.

pub(crate) mod citation;
pub(crate) mod finding;
pub(crate) mod fix_kind;
pub(crate) mod phrases;
pub(crate) mod subjects;
