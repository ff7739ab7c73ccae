//! Who writes, what is to be written, and what came of it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Mutex;

use super::Problem;
use crate::api::ObjectRef;
use crate::cluster::{Api, Cluster, Effect, Resource};
use crate::engine::desired::Wanted;
use crate::engine::neighbours::Neighbours;
use crate::plan::{self, Ignored, Ledger, Owner, Row};

/// How often a write starts over because the object changed under it.
pub(super) const ATTEMPTS: usize = 8;
pub(super) const TERMINATING: &str = "it is being deleted, and will be created again once it has gone";

/// One object to write or check.
pub struct Task {
    pub wanted: Arc<Wanted>,
    pub row: Row,
    pub ignored: Ignored,
    /// Remove what people added with kubectl.
    pub corrects: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    CreateOnly,
    DryRun,
}

impl Mode {
    pub(super) fn effect(self) -> Effect {
        if self == Self::DryRun { Effect::DryRun } else { Effect::Write }
    }
}

pub struct Written {
    pub before: Option<Value>,
    /// Absent for a Job that has run and is gone.
    pub after: Option<Value>,
    /// It was, or would be, deleted and created again.
    pub replaced: bool,
    /// What the API server warned of, with secret values masked.
    pub warnings: Vec<String>,
}

impl Written {
    pub(super) fn new(before: Option<Value>, after: Option<Value>, replaced: bool) -> Self {
        Self { before, after, replaced, warnings: Vec::new() }
    }
}

/// Writes as one sync.
pub struct Writer {
    pub(super) cluster: Arc<Cluster>,
    pub(super) neighbours: Arc<dyn Neighbours>,
    pub(super) controller_namespace: String,
    pub api: Api,
    pub owner: Owner,
    /// The ledgers of other syncs whose labels were met.
    pub(super) rivals: Mutex<HashMap<ObjectRef, Arc<Ledger>>>,
}

impl Task {
    pub fn new(wanted: &Arc<Wanted>, corrects: bool, ledger: &Ledger, ignored: Ignored) -> Self {
        let row = ledger.get(&wanted.id).cloned().unwrap_or_default();
        Self { wanted: wanted.clone(), row, ignored, corrects }
    }

    pub(super) fn resource(&self) -> Result<&Arc<Resource>, Problem> {
        self.wanted.resource().ok_or(Problem::Unserved)
    }

    /// It is a Job that failed with another spec. The server may accept the change, but would not run it again.
    pub(super) fn retries_job(&self) -> bool {
        self.row
            .job
            .is_some_and(|run| Some(run.spec) != self.wanted.job_spec && run.outcome == Some(plan::Outcome::Failed))
    }

    /// It is a Job that has run with this very spec.
    pub fn has_run(&self) -> bool {
        self.row.job.is_some_and(|run| Some(run.spec) == self.wanted.job_spec && run.outcome.is_some())
    }
}

impl Writer {
    pub fn new(
        cluster: Arc<Cluster>,
        api: Api,
        owner: Owner,
        neighbours: Arc<dyn Neighbours>,
        controller_namespace: &str,
    ) -> Self {
        Self {
            cluster,
            api,
            owner,
            neighbours,
            controller_namespace: controller_namespace.into(),
            rivals: Mutex::default(),
        }
    }
}
