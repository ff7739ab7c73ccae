//! Which hooks a release runs, in what order, and what is remembered of them.
//!
//! A hook is no member: it is not corrected, pruned or counted in the health of its sync.

mod log;
mod outcome;
mod steps;

pub use log::{HookLog, HookObject, HookState, Occasion, Past, Run, StoredHook};
pub use outcome::{hook_health, is_hook, runs_to_an_end};
pub use steps::{Barrier, HookStep, HookSteps, Slot};
