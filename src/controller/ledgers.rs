//! Ledgers as Secrets in the controller's namespace, one for each part.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::services::{Services, id_of, shard_of, uid_of};
use crate::api::{KustomizationSync, ObjectRef, Reason, keys};
use crate::cluster::{self, Detail, Effect, Resource};
use crate::engine::failure::Failure;
use crate::plan::Ledger;

const DATA_KEY: &str = "ledger.json.gz";
const SYNC_ANNOTATION: &str = "kusync.dev/sync";

/// A ledger, and the resourceVersion at which each part was last read or written.
pub struct Stored {
    pub ledger: Ledger,
    versions: Vec<Option<String>>,
}

/// Why a save failed.
pub enum Unsaved {
    /// Someone else wrote the ledger, so what is in memory is out of date.
    Overtaken,
    Failed(Failure),
}

impl Stored {
    /// A ledger with no rows.
    pub fn empty(sync: &KustomizationSync) -> Result<Self, Failure> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)
            .map_err(|error| Failure::transient(Reason::ApplyFailed, format!("no random numbers: {error}")))?;
        Ok(Self { ledger: Ledger::new(hex::encode(key), shard_of(sync).map(Into::into)), versions: Vec::new() })
    }

    /// Reads a sync's ledger. A part that is missing or damaged has no rows, so its objects are adopted or held.
    pub async fn load(services: &Services, sync: &KustomizationSync) -> Result<Self, Failure> {
        let mut stored = Self::empty(sync)?;
        while stored.versions.len() < stored.ledger.parts() {
            let part = stored.versions.len();
            let id = secret_id(services, sync, part);
            let secret = services.api.get(&Resource::of::<Secret>(), &id).await;
            let secret = secret.map_err(|error| Failure::request("read the ledger", &error))?.unwrap_or_default();
            stored.versions.push(secret["metadata"]["resourceVersion"].as_str().map(Into::into));
            let Some(data) = secret["data"][DATA_KEY].as_str() else { continue };
            match stored.ledger.decode(part, &BASE64_STANDARD.decode(data).unwrap_or_default()) {
                Err(error) if error.kind() == std::io::ErrorKind::Unsupported => {
                    let message = format!("the ledger {id} was written by a newer kusync; upgrade the controller");
                    return Err(Failure::transient(Reason::ApplyFailed, message));
                }
                Err(_) => tracing::warn!(secret = %id, "the ledger is damaged and counts as lost"),
                Ok(()) => {}
            }
        }
        Ok(stored)
    }

    /// Writes the parts that changed.
    pub async fn save(&mut self, services: &Services, sync: &KustomizationSync) -> Result<(), Unsaved> {
        while let Some(part) = self.ledger.unsaved_part() {
            self.versions.resize(self.versions.len().max(part + 1), None);
            let data = self.ledger.encode(part);
            let data =
                data.map_err(|error| Unsaved::Failed(Failure::transient(Reason::ApplyFailed, error.to_string())))?;
            match write(services, sync, part, &data, self.versions[part].as_deref()).await {
                Ok(secret) => {
                    self.versions[part] = secret["metadata"]["resourceVersion"].as_str().map(Into::into);
                    self.ledger.mark_saved(part);
                }
                Err(error) if error.is_conflict() => return Err(Unsaved::Overtaken),
                Err(error) if error.is_not_found() && self.versions[part].is_some() => self.versions[part] = None,
                Err(error) => return Err(Unsaved::Failed(Failure::request("write the ledger", &error))),
            }
        }
        Ok(())
    }
}

async fn write(
    services: &Services,
    sync: &KustomizationSync,
    part: usize,
    data: &[u8],
    version: Option<&str>,
) -> Result<Value, cluster::Error> {
    let (secrets, id, owner) = (Resource::of::<Secret>(), secret_id(services, sync, part), id_of(sync));
    let body = json!({
        "metadata": {
            "name": id.name,
            "resourceVersion": version,
            "labels": {keys::LEDGER: uid_of(sync)},
            "annotations": {SYNC_ANNOTATION: format!("{}/{}", owner.namespace, owner.name)},
        },
        "type": keys::LEDGER,
        "data": {DATA_KEY: BASE64_STANDARD.encode(data)},
    });
    if version.is_some() {
        return services.api.update(&secrets, &id, &body).await;
    }
    match services.api.create(&secrets, &id.namespace, &body, Effect::Write).await {
        // Part 0 was saved first, so this one is left from a ledger whose part 0 was lost.
        Err(error) if error.is_conflict() && part > 0 => services.api.update(&secrets, &id, &body).await,
        other => other,
    }
}

fn secret_id(services: &Services, sync: &KustomizationSync, part: usize) -> ObjectRef {
    ObjectRef::new("", "Secret", &services.namespace, &format!("kusync-ledger-{}-{part}", uid_of(sync)))
}

/// Deletes the ledgers of syncs that no longer exist: of the one with this uid, or of all.
pub async fn sweep(services: &Services, uid: Option<&str>) -> Result<(), cluster::Error> {
    let (secrets, syncs) = (Resource::of::<Secret>(), Resource::of::<KustomizationSync>());
    let selector = uid.map_or(keys::LEDGER.into(), |uid| format!("{}={uid}", keys::LEDGER));
    let mut orphans = Vec::new();
    let visit = |secret: Value| {
        let metadata = &secret["metadata"];
        let (namespace, name) = metadata["annotations"][SYNC_ANNOTATION].as_str()?.split_once('/')?;
        let (sync, uid) = (ObjectRef::sync(namespace, name), metadata["labels"][keys::LEDGER].as_str()?);
        if services.sync(&sync).is_none_or(|known| uid_of(&known) != uid) {
            orphans.push((cluster::object_ref(&secrets, &secret), sync, uid.to_owned()));
        }
        None::<()>
    };
    services.api.find(&secrets, &services.namespace, &selector, Detail::Metadata, visit).await?;
    for (secret, sync, uid) in orphans {
        // The store can lag behind a sync that another shard has just begun on.
        if services.api.get(&syncs, &sync).await?.is_none_or(|sync| sync["metadata"]["uid"] != *uid) {
            services.api.delete(&secrets, &secret, json!({})).await?;
        }
    }
    Ok(())
}
