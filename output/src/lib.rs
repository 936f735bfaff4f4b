//! Writes the files that a user names, and loses none.
//!
//! An output replaces only a file of its own kind, only once it is whole, and takes over that file's
//! permissions. A link is followed, and stays.

mod destination;
mod draft;
mod kind;

pub use destination::{Destination, Place, Stream, is_same_file};
pub use draft::Draft;
pub use kind::Kind;
