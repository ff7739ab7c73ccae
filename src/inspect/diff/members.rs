//! The members of a sync, listed once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use crate::api::{KustomizationSync, keys};
use crate::cluster::{Api, Catalog, Detail, Resource, Seen, object_ref};
use crate::controller::scope::owner_of;
use crate::controller::services::Destination;
use crate::engine::concurrently;
use crate::plan::{Contents, Id, Ledger, Workload};

/// What the controller knows from its watches.
pub struct Members {
    pub seen: HashMap<Id, Seen>,
    pub autoscaled: HashSet<Workload>,
}

pub async fn list_members(destination: &Destination, sync: &KustomizationSync, catalog: &Catalog) -> Members {
    let mut contents = sync.metadata.annotations.as_ref().map(Contents::from_annotations).unwrap_or_default();
    contents
        .namespaces
        .extend([Some(sync.home_namespace()), sync.spec.stated_namespace()].into_iter().flatten().map(Into::into));
    let (selector, contents) = (&format!("{}={}", keys::PART_OF, owner_of(sync, destination).applyset), &contents);
    let kinds = contents.kinds.iter().filter_map(|(kind, group)| catalog.find(group, kind, None).served());
    let members_of = |kind: Arc<Resource>| async move {
        let detail = if kind.has_health() { Detail::Whole } else { Detail::Metadata };
        list(&destination.cluster.api, &kind, contents, selector, detail, |live| {
            Some((Arc::new(object_ref(&kind, live)), Seen::of(&kind, live)))
        })
        .await
    };
    let autoscalers = Resource::of::<HorizontalPodAutoscaler>();
    let (seen, autoscaled) = tokio::join!(
        concurrently(kinds.collect(), members_of).concat(),
        list(&destination.cluster.api, &autoscalers, contents, "", Detail::Whole, |autoscaler| Workload::scaled_by(
            autoscaler, ""
        )),
    );
    Members { seen: seen.into_iter().collect(), autoscaled: autoscaled.into_iter().collect() }
}

/// Lists in all namespaces, or else in each of the sync's. What cannot be listed is dry-run instead.
async fn list<T>(
    api: &Api,
    resource: &Resource,
    contents: &Contents,
    selector: &str,
    detail: Detail,
    reduce: impl Fn(&Value) -> Option<T>,
) -> Vec<T> {
    let mut found = Vec::new();
    let mut visit = |object: Value| {
        found.extend(reduce(&object));
        None::<()>
    };
    if api.find(resource, "", selector, detail, &mut visit).await.is_err() && resource.namespaced {
        for namespace in &contents.namespaces {
            let _ = api.find(resource, namespace, selector, detail, &mut visit).await;
        }
    }
    found
}

impl Members {
    /// For a user who may not read the ledger: what looks applied is taken to be.
    pub fn presumed_ledger(&self, mut ledger: Ledger) -> Ledger {
        for (id, seen) in self.seen.iter().filter(|(_, seen)| seen.has_our_entry) {
            ledger.edit(id, |row| row.uid = Some(seen.uid.clone()));
        }
        ledger
    }
}
