//! Syncs that are labelled for a shard which no controller takes.
//!
//! A controller writes its shard into the status of its syncs. So the one that had a sync last can tell when no other
//! has taken it over, and says so. For a new sync that falls to the controller without a shard.

use std::collections::HashMap;
use std::time::Duration;

use kube::runtime::controller::Action;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::Instant;

use super::runtime::Runtime;
use super::sync::status;
use crate::api::{KustomizationSync, ObjectRef, now};
use crate::cluster::Resource;

/// The time that the other shard's controller gets to write the status.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Unhandled(Mutex<HashMap<ObjectRef, Waiting>>);

struct Waiting {
    since: Instant,
    /// The shard that the gauge counts it for, once it has waited for too long.
    counted_for: Option<String>,
}

/// Whether the sync has left the shard of this process, and no other has written its status since.
pub fn has_left(sync: &KustomizationSync, our_shard: Option<&str>) -> bool {
    sync.shard() != our_shard && sync.status.as_ref().and_then(|status| status.shard.as_deref()) == our_shard
}

impl Unhandled {
    /// For a sync that [`has_left`].
    pub async fn reconcile(&self, runtime: &Runtime, sync: &KustomizationSync) -> Action {
        let shard = sync.shard().unwrap_or("");
        {
            let mut syncs = self.0.lock();
            let waiting = syncs.entry(sync.id()).or_insert(Waiting { since: Instant::now(), counted_for: None });
            if let Some(left) = PATIENCE.checked_sub(waiting.since.elapsed()) {
                return Action::requeue(left);
            }
            runtime.metrics.count_unhandled(waiting.counted_for.replace(shard.into()).as_deref(), Some(shard));
        }
        let previous = sync.status.clone().unwrap_or_default();
        let status = status::unhandled(&previous, sync, &now());
        // The version makes sure that the other controller has not come after all.
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": sync.metadata.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let (api, syncs) = (&runtime.services.home.api, Resource::of::<KustomizationSync>());
        if status != previous && api.patch_status(&syncs, &sync.id(), &patch).await.is_err() {
            return Action::requeue(PATIENCE);
        }
        Action::await_change()
    }

    /// The sync is handled again, or has gone.
    pub fn forget(&self, runtime: &Runtime, id: &ObjectRef) {
        if let Some(waiting) = self.0.lock().remove(id) {
            runtime.metrics.count_unhandled(waiting.counted_for.as_deref(), None);
        }
    }

    pub fn ids(&self) -> Vec<ObjectRef> {
        self.0.lock().keys().cloned().collect()
    }
}
