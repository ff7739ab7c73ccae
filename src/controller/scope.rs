//! A sync's spec, in the engine's terms.

use std::sync::Arc;

use super::services::Services;
use crate::api::{DriftPolicy, KustomizationSync, KustomizationSyncSpec, Reason};
use crate::engine::{Failure, Policy, Scope};
use crate::plan::{HealthChecks, IgnoreRules, Owner};

/// Fails if an ignore rule or a health check does not compile.
pub fn policy_of(spec: &KustomizationSyncSpec) -> Result<Policy, Failure> {
    let invalid = |message: String| Failure::lasting(Reason::InvalidSpec, message);
    if spec.cluster.is_some() {
        return Err(invalid("spec.cluster is not supported".into()));
    }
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

pub fn owner_of(sync: &KustomizationSync) -> Owner {
    Owner::new(sync.home_namespace(), &sync.id().name, sync.shard())
}

pub fn scope_of(services: &Arc<Services>, sync: &KustomizationSync, policy: Policy) -> Scope {
    Scope {
        cluster: services.cluster.clone(),
        api: services.member_api(sync),
        account: sync.account(),
        owner: owner_of(sync),
        controller_namespace: services.home.namespace.clone(),
        policy,
        neighbours: services.clone(),
        metrics: services.metrics.clone(),
    }
}
