//! Where, as whom and by which rules an engine works.

use std::sync::Arc;
use std::time::Duration;

use prometheus::HistogramTimer;

use super::desired::{Desired, Wanted};
use super::neighbours::Neighbours;
use super::objects::{Task, Writer};
use crate::api::ObjectRef;
use crate::cluster::{Api, Cluster, Lane};
use crate::plan::{HealthChecks, IgnoreRules, Ignored, Ledger, Owner};
use crate::server::{Metrics, Phase};

/// The owner's choices.
#[derive(Clone, Default)]
pub struct Policy {
    pub ignore: IgnoreRules,
    pub health: HealthChecks,
    /// Drift is corrected, not only reported.
    pub corrects: bool,
    pub prunes: bool,
    /// Objects other than Secrets can hold secret values, so what admission says of them may not be shown.
    pub has_secrets: bool,
    /// The prune waits until every member is healthy.
    pub waits: bool,
    /// How long applying, and the wait for health, may take before that counts as a failure.
    pub timeout: Duration,
}

pub struct Scope {
    pub cluster: Arc<Cluster>,
    /// The cluster, as `account`.
    pub api: Api,
    /// The ServiceAccount that advice on missing rights names, or the Secret with the credentials for another cluster.
    pub account: ObjectRef,
    pub owner: Owner,
    /// What kusync itself has in this namespace is never deleted without approval.
    pub controller_namespace: String,
    pub policy: Policy,
    pub neighbours: Arc<dyn Neighbours>,
    pub metrics: Option<Arc<Metrics>>,
}

impl Scope {
    /// A writer remembers other owners' ledgers, so it serves one attempt only.
    pub fn writer(&self, lane: Lane) -> Writer {
        Writer::new(
            self.cluster.clone(),
            self.api.in_lane(lane),
            self.owner.clone(),
            self.neighbours.clone(),
            &self.controller_namespace,
        )
    }

    /// The fields of an object that are left to others. `autoscaled` tells whether an autoscaler in the cluster has it.
    pub fn ignored(&self, wanted: &Wanted, desired: &Desired, autoscaled: bool) -> Ignored {
        self.policy.ignore.on(&wanted.id, &wanted.manifest, autoscaled || desired.autoscales(&wanted.id))
    }

    pub fn task(&self, wanted: &Arc<Wanted>, desired: &Desired, ledger: &Ledger, autoscaled: bool) -> Task {
        Task::new(wanted, self.policy.corrects, ledger, self.ignored(wanted, desired, autoscaled))
    }

    /// Measures until the timer is dropped.
    pub(super) fn time(&self, phase: Phase) -> Option<HistogramTimer> {
        self.metrics.as_ref().map(|metrics| metrics.time(phase))
    }
}
