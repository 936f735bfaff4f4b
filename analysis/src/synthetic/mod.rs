//! Made-up traces whose truth is known, for tests and benchmarks.

mod generate;
mod script;

pub use generate::generate;
pub use script::{Handle, Script, Step};
