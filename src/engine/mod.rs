//! Applies, guards and prunes the objects of one owner in one cluster.

pub(crate) mod desired;
pub(crate) mod failure;
pub(crate) mod handover;
mod neighbours;
pub(crate) mod objects;
pub(crate) mod prune;

pub use failure::Failure;
pub use neighbours::Neighbours;
