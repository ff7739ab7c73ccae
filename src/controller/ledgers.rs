//! Deletes the ledgers and release notes of syncs that no longer exist.

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::services::Services;
use crate::api::{KustomizationSync, ObjectRef, keys};
use crate::cluster::{self, Detail, Resource};
use crate::engine::ledger_owner;

/// Looks at the ledger of the sync with this uid, or at all.
pub async fn sweep(services: &Services, uid: Option<&str>) -> Result<(), cluster::Error> {
    sweep_labelled(services, keys::LEDGER, uid).await?;
    sweep_labelled(services, keys::NOTES, uid).await
}

async fn sweep_labelled(services: &Services, label: &str, uid: Option<&str>) -> Result<(), cluster::Error> {
    let (secrets, syncs) = (Resource::of::<Secret>(), Resource::of::<KustomizationSync>());
    let api = &services.home.api;
    let selector = uid.map_or(label.into(), |uid| format!("{label}={uid}"));
    let mut orphans = Vec::new();
    let visit = |secret: Value| {
        let (namespace, name, uid) = ledger_owner(&secret, label)?;
        let sync = ObjectRef::sync(namespace, name);
        if services.syncs.stored(&sync).is_none_or(|known| known.uid() != uid) {
            orphans.push((cluster::object_ref(&secrets, &secret), sync, uid.to_owned()));
        }
        None::<()>
    };
    api.find(&secrets, &services.home.namespace, &selector, Detail::Metadata, visit).await?;
    for (secret, sync, uid) in orphans {
        // The store can lag behind a sync that another shard has just begun on.
        if api.get(&syncs, &sync).await?.is_none_or(|sync| sync["metadata"]["uid"] != *uid) {
            api.delete(&secrets, &secret, json!({})).await?;
        }
    }
    Ok(())
}
