//! What a trace leaves out unless the user asks to keep it: a program's arguments, the values of
//! its macros, and wide kernel arguments.
//!
//! The recorder applies these rules before anything reaches a disk. Readers apply them again, for
//! traces of older recorders.

mod build_options;
mod command_line;
mod key;

pub use build_options::BuildOptions;
pub use command_line::CommandLine;
pub use key::Key;
