//! Finds out which other syncs want an object that is about to be pruned. [`crate::plan::moves`] decides.

mod forecast;
mod search;
mod sibling;
mod whereabouts;
mod wishes;

pub use search::Pruner;
