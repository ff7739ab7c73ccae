//! The sets of every shard, as the process knows them.

use std::collections::HashMap;
use std::sync::Arc;

use kube::core::ObjectMeta;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef as StoreKey, Store};
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::syncs::{decode_event, strip};
use crate::api::{KustomizationSyncSet, KustomizationSyncSetSpec, ObjectRef, SyncTemplate};
use crate::cluster::{Digest, digest};
use crate::plan::set::Generated;

/// What a set generates at one commit, once somebody has worked it out.
pub type Forecast = Arc<OnceCell<Arc<Generated>>>;

pub struct Sets {
    pub store: Store<KustomizationSyncSet>,
    listed: CancellationToken,
    /// Shared by all the prunes that one commit causes.
    forecasts: Mutex<HashMap<(ObjectRef, Digest), Forecast>>,
}

/// Feeds [`Sets`] with what a watch or a list gives.
pub struct SetWriter {
    listed: CancellationToken,
    store: Writer<KustomizationSyncSet>,
}

impl Sets {
    pub fn new() -> (Arc<Self>, SetWriter) {
        let writer = SetWriter { listed: CancellationToken::new(), store: Writer::default() };
        let sets = Self { store: writer.store.as_reader(), listed: writer.listed.clone(), forecasts: Mutex::default() };
        (Arc::new(sets), writer)
    }

    /// Until this has returned, a set that the store lacks may exist.
    pub async fn listed(&self) {
        self.listed.cancelled().await;
    }

    pub fn get(&self, id: &ObjectRef) -> Option<Arc<KustomizationSyncSet>> {
        self.store.get(&StoreKey::new(&id.name).within(&id.namespace)).filter(|_| id.is_set())
    }

    pub fn forecast(&self, set: &KustomizationSyncSet, commit: Option<String>) -> Forecast {
        self.forecasts.lock().entry((set.id(), digest(&(&set.spec, commit)))).or_default().clone()
    }

    pub fn tidy(&self) {
        self.forecasts.lock().clear();
    }
}

impl SetWriter {
    /// Returns the event once the store has it.
    pub fn apply(&mut self, event: Event<Value>) -> Event<KustomizationSyncSet> {
        let event = decode_event(event, decode);
        self.store.apply_watcher_event(&event);
        if matches!(event, Event::InitDone) {
            self.listed.cancel();
        }
        event
    }
}

/// A set that cannot be decoded still owns its syncs and its ledger. Its stand-in has no generator, which is invalid.
fn decode(mut object: Value) -> KustomizationSyncSet {
    strip(&mut object);
    KustomizationSyncSet::deserialize(&object).unwrap_or_else(|error| {
        tracing::warn!(name = object["metadata"]["name"].as_str(), %error, "cannot decode a set");
        KustomizationSyncSet {
            metadata: ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default(),
            spec: KustomizationSyncSetSpec::new(None, Vec::new(), SyncTemplate::default()),
            status: Deserialize::deserialize(&object["status"]).ok(),
        }
    })
}
