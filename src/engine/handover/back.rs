//! Hands the members of a sync back to the tool that it took over from.

use futures::StreamExt;

use crate::api::{ObjectRef, Tool, keys};
use crate::cluster::{self, Api, Catalog, Effect, Lookup, Resource};
use crate::engine::jobs::concurrently;
use crate::plan::{self, Id, Ledger, Owner};

/// How often an object is read again because it changed before it could be patched.
const ATTEMPTS: usize = 5;

/// Lifts every fence, and takes our labels and managed fields off every member. It does nothing for a sync that took
/// nothing over, and can be repeated after a failure, which names one member that it failed on.
pub async fn hand_back(
    api: &Api,
    catalog: &Catalog,
    owner: &Owner,
    ledger: &Ledger,
) -> Result<(), (Id, cluster::Error)> {
    let Some(heir) = ledger.predecessors().first().map(|predecessor| predecessor.tool) else { return Ok(()) };
    let one = |id: Id| async move {
        let result = match catalog.find(&id.group, &id.kind, None) {
            Lookup::Served(resource) => give_back(api, &resource, &id, owner, heir).await,
            Lookup::Absent => Ok(()),
            Lookup::Unknown => Err(cluster::Error::other(format!("the API group {} does not answer", id.group))),
        };
        result.map_err(|error| (id, error))
    };
    let written = ledger.rows().filter(|(_, row)| row.uid.is_some() || !row.taken_from.is_empty());
    let results: Vec<_> = concurrently(written.map(|(id, _)| id.clone()).collect(), one).collect().await;
    results.into_iter().collect()
}

/// The same for one object.
pub async fn give_back(
    api: &Api,
    resource: &Resource,
    id: &ObjectRef,
    owner: &Owner,
    heir: Tool,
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
