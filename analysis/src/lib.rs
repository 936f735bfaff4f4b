//! What a trace means.
