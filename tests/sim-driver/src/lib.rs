//! A simulated OpenCL driver. README.md describes the model and its switches.
//!
//! `api` checks calls and keeps objects; `model` decides when commands run.

mod abi;
mod api;
mod dispatch;
mod handles;
mod model;
mod quirks;
mod settings;
mod source;
mod stand_ins;
