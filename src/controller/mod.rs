//! The reconcile loop.
//!
//! Watches, polls and timers wake a sync; a pass then does whatever is due and returns. It never waits for git, a
//! build or a rollout, so a stuck one occupies nothing and new work pre-empts it.

mod hooks;
mod leader;
pub(crate) mod ledgers;
pub(crate) mod reconcile;
mod run;
pub(crate) mod services;
pub(crate) mod source;
mod status;
mod syncs;

pub use run::{Settings, run};
