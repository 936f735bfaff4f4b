//! What release 0.1.0 promised: scripts written against it keep working, and its traces keep
//! opening. The expected values came from that release, so add to them and change none.

mod command_line;
mod outputs;
mod traces;
