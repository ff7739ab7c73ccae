//! Releases that Helm or Flux installed: reading their records, and taking them over.

mod read;

pub use read::{Found, find_release};
