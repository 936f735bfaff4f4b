//! Made-up traces whose truth is known, for tests and benchmarks.

mod generate;
mod script;
mod step;

pub use generate::generate;
pub use script::Script;
pub use step::{Handle, Step};
