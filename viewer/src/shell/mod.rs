//! The frame around the traces: menus, the start screen, files and help.

mod demo;
mod files;
pub mod help;
mod image;
pub mod start;
pub mod toolbar;

pub use files::{Files, Purpose};
