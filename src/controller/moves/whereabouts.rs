//! Which siblings write to the pruning sync's cluster. An object of the same name in another cluster is another object.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::api::{KustomizationSync, ObjectRef, Reason};
use crate::cluster::{Api, Error};
use crate::controller::destination::{Destination, cluster_secret};
use crate::controller::services::Services;
use crate::engine::{Candidate, Failure};
use crate::plan::same_cluster;

type Lookup = Arc<OnceCell<Result<Destination, Failure>>>;

/// Serves one search, in which each Secret is read once for each account.
pub struct Whereabouts<'a> {
    services: &'a Services,
    pruner: &'a KustomizationSync,
    lookups: Mutex<HashMap<(ObjectRef, ObjectRef), Lookup>>,
}

impl<'a> Whereabouts<'a> {
    pub fn new(services: &'a Services, pruner: &'a KustomizationSync) -> Self {
        Self { services, pruner, lookups: Mutex::default() }
    }

    async fn destination(&self, sync: &KustomizationSync) -> Result<Destination, Failure> {
        let Some(secret) = cluster_secret(sync) else { return Ok(self.services.at_home(sync)) };
        let lookup = self.lookups.lock().entry((secret, sync.account())).or_default().clone();
        lookup.get_or_init(|| self.services.destination(sync)).await.clone()
    }

    /// Whether the syncs in this one's build would be ours, and not those of another cluster's controller.
    pub async fn is_at_home(&self, sync: &KustomizationSync) -> bool {
        self.destination(sync).await.is_ok_and(|destination| destination.id.is_none())
    }

    /// Whether `sync` may write the candidate; `None` if it writes to another cluster.
    pub async fn may_write(&self, sync: &KustomizationSync, candidate: &Candidate) -> Result<Option<bool>, Error> {
        // A set's syncs can write to any cluster whose Secret is in its namespace.
        if sync.spec.stands_for_set && self.pruner.spec.cluster.is_some() {
            return Ok(Some(sync.home_namespace() == self.pruner.home_namespace()));
        }
        let ours = self.destination(self.pruner).await.map_err(|failure| Error::other(failure.message))?;
        let theirs = match self.destination(sync).await {
            Ok(theirs) => theirs,
            Err(failure) if failure.transient && failure.reason == Reason::SecretUnavailable => {
                return Err(Error::other("the cluster of another sync could not be looked up just now".into()));
            }
            Err(_) => return Ok(self.was_here(sync, &ours).await?.then_some(true)),
        };
        let is_here = match same_cluster(ours.id.as_ref(), theirs.id.as_ref()) {
            Some(is_same) => is_same,
            None => {
                let (ours, theirs) = tokio::try_join!(uid(&ours.api, candidate), uid(&theirs.api, candidate))?;
                ours.is_some() && ours == theirs
            }
        };
        match is_here {
            true => theirs.api.may("patch", &candidate.resource, &candidate.id).await.map(Some),
            false => Ok(None),
        }
    }

    /// For a sync whose credentials do not work just now, while ours do.
    async fn was_here(&self, sync: &KustomizationSync, ours: &Destination) -> Result<bool, Error> {
        if ours.id.is_none() {
            return Ok(false);
        }
        if cluster_secret(sync) == cluster_secret(self.pruner) && sync.metadata.uid.is_none() {
            // The commit that declares it may also be the one that lets its account read the Secret.
            return Ok(true);
        }
        let Some(existing) = self.services.syncs.get(&sync.id()) else { return Ok(false) };
        let stored = self.services.load_ledger(&existing).await.map_err(|failure| Error::other(failure.message))?;
        Ok(same_cluster(stored.ledger.cluster(), ours.id.as_ref()) == Some(true))
    }
}

async fn uid(api: &Api, candidate: &Candidate) -> Result<Option<String>, Error> {
    match api.get(&candidate.resource, &candidate.id).await {
        Err(error) if error.lacks_rights() || error.is_unserved() => Ok(None),
        live => Ok(live?.and_then(|live| live["metadata"]["uid"].as_str().map(Into::into))),
    }
}
