//! Deletes the ledgers and release notes of syncs and sets that no longer exist.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::nudge::resource_of;
use super::services::Services;
use crate::api::keys;
use crate::cluster::{self, Detail, Resource};
use crate::engine::ledger_owner;

/// Looks at the ledger of the owner with this uid, or at all, in the background. The next start catches what it misses.
pub fn delete_orphans(services: &Arc<Services>, uid: Option<String>) {
    let services = services.clone();
    tokio::spawn(async move {
        if let Err(error) = sweep(&services, uid.as_deref()).await {
            tracing::warn!(%error, "cannot delete the ledgers of deleted syncs");
        }
    });
}

async fn sweep(services: &Services, uid: Option<&str>) -> Result<(), cluster::Error> {
    sweep_labelled(services, keys::NOTES, uid).await?;
    sweep_labelled(services, keys::LEDGER, uid).await
}

async fn sweep_labelled(services: &Services, label: &str, uid: Option<&str>) -> Result<(), cluster::Error> {
    let (api, secrets) = (&services.home.api, Resource::of::<Secret>());
    let selector = uid.map_or(label.into(), |uid| format!("{label}={uid}"));
    let mut orphans = Vec::new();
    let visit = |secret: Value| {
        let (owner, uid) = ledger_owner(&secret, label)?;
        if services.owner(&owner).is_none_or(|known| known.uid() != uid) {
            orphans.push((cluster::object_ref(&secrets, &secret), owner, uid.to_owned()));
        }
        None::<()>
    };
    api.find(&secrets, &services.home.namespace, &selector, Detail::Metadata, visit).await?;
    // Sets come last, since the cluster may not serve them.
    orphans.sort_by_key(|(_, owner, _)| owner.is_set());
    for (secret, owner, uid) in orphans {
        // The store can lag behind an owner that another shard has just begun on.
        if api.get(&resource_of(&owner), &owner).await?.is_none_or(|owner| owner["metadata"]["uid"] != *uid) {
            api.delete(&secrets, &secret, json!({})).await?;
        }
    }
    Ok(())
}
