//! Looks at everything that left git and decides what becomes of it. Only `removal` writes.

mod dependents;
mod moves;
mod removal;
mod survey;

pub use moves::{Pruner, same_source};
pub use survey::{Decision, Leftover, PATIENCE, RecheckOn, Survey};
