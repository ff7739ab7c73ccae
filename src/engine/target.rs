//! What an engine is told to bring about.

use std::sync::Arc;

use super::desired::Build;
use super::neighbours::Moves;
use crate::api::Revision;

#[derive(Clone)]
pub struct Target {
    /// A new revision with the same `Arc` costs no request.
    pub build: Arc<Build>,
    pub revision: Revision,
    pub purpose: Purpose,
    pub moves: Arc<dyn Moves>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Apply it, and prune what it lacks.
    Release,
    /// It was applied earlier, and only serves to correct drift.
    Guard,
    /// The owner is being deleted, so the build is empty on purpose.
    Teardown,
}

/// Whether the rollout and the prune may make their next request. Drift is corrected either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    Go,
    Wait,
}
