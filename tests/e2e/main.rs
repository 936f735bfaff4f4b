//! End-to-end tests of the `clscope` binary.

mod cases;
mod corpus;
mod demo;
mod diff;
mod doctor;
mod explain;
mod exports;
mod fixes;
mod package;
mod predictions;
mod ranks;
mod record;
mod released;
mod reports;
mod samples;
mod scripts;
mod support;
#[cfg(feature = "gui")]
mod window;
mod wrong;
