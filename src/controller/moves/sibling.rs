//! Another sync of the pruning sync's repository, which may not exist yet.

use std::sync::Arc;

use super::whereabouts::Whereabouts;
use crate::api::{ConditionType, KustomizationSync, ObjectRef, Reason, keys};
use crate::cluster::Error;
use crate::engine::{Build, Candidate};

#[derive(Clone)]
pub struct Sibling {
    pub sync: Arc<KustomizationSync>,
    /// Where this spec comes from, if the cluster does not have it yet.
    pub declaration: Option<Declaration>,
}

#[derive(Clone)]
pub struct Declaration {
    /// The sync whose build has the spec.
    pub by: Arc<KustomizationSync>,
    /// The existing sync with which the chain of declarations begins.
    pub origin: ObjectRef,
}

impl Sibling {
    pub fn existing(sync: Arc<KustomizationSync>) -> Self {
        Self { sync, declaration: None }
    }

    /// The sync that has, or had, this one in its build.
    pub fn parent(&self) -> Option<ObjectRef> {
        if let Some(declaration) = &self.declaration {
            return Some(declaration.by.id());
        }
        let namespace = self.sync.label(keys::SYNC_NAMESPACE).unwrap_or(self.sync.home_namespace());
        Some(ObjectRef::sync(namespace, self.sync.label(keys::SYNC_NAME)?))
    }

    /// A sync that may not write an object cannot keep it from being pruned.
    pub async fn may_write(&self, whereabouts: &Whereabouts<'_>, candidate: &Candidate) -> Result<bool, Error> {
        match (whereabouts.may_write(&self.sync, candidate).await?, &self.declaration) {
            // The commit that creates a sync usually binds its ServiceAccount too, so its declarer's rights count as well.
            (Some(false), Some(declaration)) => {
                Ok(whereabouts.may_write(&declaration.by, candidate).await? == Some(true))
            }
            (own, _) => Ok(own == Some(true)),
        }
    }

    /// Whether its answer could keep any of the candidates.
    pub async fn matters_to(&self, whereabouts: &Whereabouts<'_>, candidates: &[Candidate]) -> Result<bool, Error> {
        let kinds = self.sync.annotation(keys::APPLYSET_KINDS);
        if kinds.is_some_and(|kinds| kinds.contains("KustomizationSync.kusync.dev")) {
            return Ok(true);
        }
        for candidate in candidates {
            if self.may_write(whereabouts, candidate).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn fails_with(sync: &KustomizationSync, reason: Reason) -> bool {
    sync.condition(ConditionType::Synced).is_some_and(|synced| synced.reason == format!("{reason:?}"))
}

pub fn has_applied(sync: &KustomizationSync, commit: Option<&str>) -> bool {
    commit.is_some() && commit == sync.applied_revision().map(|revision| revision.id())
}

/// Whether a sync could not fetch even before the candidates left git, so that a slow answer is not worth waiting for.
///
/// `needs_no_fetch` tells that it is built from the pruning sync's snapshot. Only a remote base can hang then. A sync
/// that fails on a remote base has fetched a commit and not applied it; one that has applied all that it fetched fails
/// on its own repository, which does not matter here.
pub fn was_failing_before(sync: &KustomizationSync, candidates: &[Candidate], needs_no_fetch: bool) -> bool {
    let fails_on_remote_base = sync.attempted_revision() != sync.applied_revision();
    fails_with(sync, Reason::FetchFailed)
        && (fails_on_remote_base || !needs_no_fetch)
        && !candidates.iter().any(|candidate| has_applied(sync, candidate.last_commit.as_deref()))
}

/// The syncs among a build's objects.
pub fn declared(build: &Build) -> impl Iterator<Item = KustomizationSync> {
    build.synced().filter(|(manifest, _)| manifest.stated.is_sync()).filter_map(|(manifest, _)| {
        let mut sync: KustomizationSync = serde_json::from_str(manifest.json()).ok()?;
        sync.metadata.namespace = Some(manifest.stated.namespace.clone());
        Some(sync)
    })
}
