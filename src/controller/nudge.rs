//! How one process asks another to fetch.

use serde_json::json;

use crate::api::{KustomizationSync, KustomizationSyncSet, ObjectRef, keys};
use crate::cluster::{Api, Effect, Resource};

/// Asks whichever process handles a sync to fetch now. If this fails, the next poll does the same.
pub async fn request_fetch(api: &Api, id: &ObjectRef) {
    let patch = json!({"metadata": {"annotations": {keys::FETCH_AT: jiff::Timestamp::now()}}});
    if let Err(error) = api.patch(&resource_of(id), id, &patch, keys::PARENT_MANAGER, Effect::Write).await {
        tracing::warn!(sync = %id, %error, "cannot ask for a fetch");
    }
}

/// The resource of a sync or a set.
pub fn resource_of(owner: &ObjectRef) -> Resource {
    if owner.is_set() { Resource::of::<KustomizationSyncSet>() } else { Resource::of::<KustomizationSync>() }
}
