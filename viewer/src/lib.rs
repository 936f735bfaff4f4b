//! The window of `clscope view`.
//!
//! `session` holds the open traces and what is picked out in them, `timeline` and `panels` show
//! that, and `shell` is the frame around them. `action` lists all that a user can do.

mod action;
mod app;
mod camera;
mod paint;
mod panels;
mod session;
mod settings;
mod shell;
mod style;
mod task;
mod timeline;
mod window;

pub use app::{App, Environment};
pub use egui;
pub use session::{Document, Session, Source};
pub use settings::Settings;
pub use window::{WindowError, has_display, run};
