//! What an engine tells its owner.

use std::fmt;

use super::failure::Failure;
use crate::api::DriftedObject;
use crate::plan::Id;

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// What one attempt of a rollout wrote.
    Applied(Vec<(Id, Action)>),
    /// The API server accepted an object, with a warning.
    Warned(Id, String),
    /// Drift was found that was not known. What was done about it follows.
    DriftSeen,
    DriftCorrected(DriftedObject),
    /// Drift is left standing, for the reason in its message or because the policy says so.
    DriftLeft(DriftedObject),
    /// Something keeps undoing a correction. The text says how to end that.
    DriftFight(Id, String),
    Pruned(Vec<Id>),
    HookSucceeded(Id),
    /// With the cause.
    HookFailed(Id, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Created,
    Configured,
    /// Deleted and created again.
    Replaced,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Replaced => "replaced",
        })
    }
}

/// How far the target has come.
#[derive(Clone, Debug)]
pub enum Progress {
    Failed(Failure),
    Working(String),
    /// This step starts once the members before it are healthy.
    AwaitingHealth(String),
    /// Applied and pruned, with a remark on what is still on its way out.
    Done(Option<String>),
}
