//! Hands the members of a sync back to the tool that it took over from.

use futures::StreamExt;

use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Api, Effect, Lookup, Resource};
use crate::engine::failure::Failure;
use crate::engine::jobs::concurrently;
use crate::engine::scope::Scope;
use crate::plan::{self, Id, Ledger, Owner};

/// How often an object is read again because it changed before it could be patched.
const ATTEMPTS: usize = 5;

/// Lifts every fence, and takes our labels and managed fields off every member. It does nothing for a sync that took
/// nothing over, and can be repeated after a failure.
pub async fn hand_back(scope: &Scope, ledger: &Ledger) -> Result<(), Failure> {
    let Some(heir) = ledger.predecessors().first().map(|predecessor| predecessor.tool) else { return Ok(()) };
    let discovered = scope.cluster.discovery.fresh().await;
    let catalog = &discovered.map_err(|error| Failure::request("discover the cluster's kinds", &error))?;
    let one = |id: Id| async move {
        let result = match catalog.find(&id.group, &id.kind, None) {
            Lookup::Served(resource) => give_back(&scope.api, &resource, &id, &scope.owner, heir).await,
            Lookup::Absent => Ok(()),
            Lookup::Unknown => Err(cluster::Error::other(format!("the API group {} does not answer", id.group))),
        };
        match result {
            // The account's bindings go when its namespace is deleted, which waiting for them would block for ever.
            Err(error) if error.lacks_rights() => {
                tracing::warn!(object = %id, "cannot hand it back, since the ServiceAccount has lost its rights");
                Ok(())
            }
            result => result.map_err(|error| Failure::request(&format!("hand {id} back"), &error)),
        }
    };
    let written = ledger.rows().filter(|(_, row)| row.uid.is_some() || !row.taken_from.is_empty());
    let ids: Vec<Id> = written.map(|(id, _)| id.clone()).collect();
    concurrently(ids, one).collect::<Vec<_>>().await.into_iter().collect()
}

/// The same for one object.
pub async fn give_back(
    api: &Api,
    resource: &Resource,
    id: &ObjectRef,
    owner: &Owner,
    heir: impl Into<plan::Heir> + Copy,
) -> Result<(), cluster::Error> {
    let mut attempt = 1;
    loop {
        let live = api.get(resource, id).await?;
        let Some(patch) = live.and_then(|live| plan::hand_back(&live, owner, heir)) else { return Ok(()) };
        match api.patch(resource, id, &patch, keys::FIELD_MANAGER, Effect::Write).await {
            Err(error) if error.is_conflict() && attempt < ATTEMPTS => attempt += 1,
            Err(error) if !error.is_not_found() => return Err(error),
            _ => return Ok(()),
        }
    }
}
