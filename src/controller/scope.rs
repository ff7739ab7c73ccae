//! A sync's spec, in the engine's terms.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::services::{Destination, Services};
use crate::api::{DriftPolicy, KustomizationSync, KustomizationSyncSpec, ObjectRef, Reason};
use crate::engine::{Failure, Neighbours, Policy, Scope};
use crate::plan::{ClusterId, HealthChecks, IgnoreRules, Ledger, Owner, same_cluster};

/// Fails if an ignore rule or a health check does not compile.
pub fn policy_of(spec: &KustomizationSyncSpec) -> Result<Policy, Failure> {
    let invalid = |message: String| Failure::lasting(Reason::InvalidSpec, message);
    Ok(Policy {
        ignore: IgnoreRules::compile(&spec.drift.ignore).map_err(invalid)?,
        health: HealthChecks::compile(&spec.health_checks).map_err(invalid)?,
        corrects: spec.drift.policy == DriftPolicy::Correct,
        prunes: spec.prune,
        has_secrets: spec.has_secret_inputs(),
        waits: spec.wait,
        timeout: spec.timeout.into(),
    })
}

pub fn owner_of(sync: &KustomizationSync, destination: &Destination) -> Owner {
    destination.owner(Owner::of(&sync.id(), sync.shard()))
}

pub fn scope_of(
    services: &Arc<Services>,
    sync: &KustomizationSync,
    destination: &Destination,
    policy: Policy,
) -> Scope {
    Scope {
        cluster: destination.cluster.clone(),
        api: destination.api.with_own_share(sync.uid()),
        account: destination.secret().cloned().unwrap_or_else(|| sync.account()),
        owner: owner_of(sync, destination),
        controller_namespace: services.home.namespace.clone(),
        policy,
        neighbours: Arc::new(InCluster { services: services.clone(), cluster: destination.id.clone() }),
        metrics: services.metrics.clone(),
    }
}

/// The other owners in one cluster. What an owner left behind there when it was pointed elsewhere is free.
struct InCluster {
    services: Arc<Services>,
    cluster: Option<ClusterId>,
}

impl Neighbours for InCluster {
    fn ledger_of<'a>(&'a self, owner: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Ledger>, Failure>> {
        // A lost ledger has no rows, and does not know its cluster.
        let has_left = |ledger: &Ledger| {
            ledger.rows().next().is_some() && same_cluster(ledger.cluster(), self.cluster.as_ref()) == Some(false)
        };
        Box::pin(async move { Ok(self.services.ledger_of(owner).await?.filter(|ledger| !has_left(ledger))) })
    }
}
