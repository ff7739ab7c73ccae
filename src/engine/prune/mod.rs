//! Deleting what left git. A [`Survey`] decides, and only `removal` writes.

mod leftover;
mod remains;
mod removal;
mod stage;
mod survey;

pub use leftover::{Decision, Leftover};
pub(super) use stage::{Prune, Resolution};
pub use survey::{Survey, candidates};
