//! What both a running controller and a preview work with.

use std::sync::Arc;

use futures::{Stream, StreamExt};
use kube::runtime::reflector::{ObjectRef as StoreKey, Store};

use super::source::Builds;
use crate::api::{KustomizationSync, ObjectRef, keys};
use crate::cluster::{Api, Discovery};
use crate::plan::Owner;

pub struct Services {
    /// The process's own identity.
    pub api: Api,
    /// False for a preview by a user who may not impersonate, and so acts as themselves.
    pub impersonates: bool,
    /// Where the ledgers are.
    pub namespace: String,
    pub discovery: Discovery,
    pub builds: Arc<Builds>,
    /// The syncs of every shard.
    pub syncs: Store<KustomizationSync>,
}

impl Services {
    /// The identity as which everything is read and written on a sync's behalf.
    pub fn acting_for(&self, sync: &KustomizationSync) -> Api {
        if self.impersonates {
            self.api.as_service_account(namespace_of(sync), &sync.spec.service_account_name)
        } else {
            self.api.clone()
        }
    }

    pub fn sync(&self, id: &ObjectRef) -> Option<Arc<KustomizationSync>> {
        self.syncs.get(&store_key(id))
    }
}

pub fn store_key(id: &ObjectRef) -> StoreKey<KustomizationSync> {
    StoreKey::new(&id.name).within(&id.namespace)
}

pub fn namespace_of(sync: &KustomizationSync) -> &str {
    sync.metadata.namespace.as_deref().unwrap_or("")
}

pub fn uid_of(sync: &KustomizationSync) -> &str {
    sync.metadata.uid.as_deref().unwrap_or("")
}

pub fn id_of(sync: &KustomizationSync) -> ObjectRef {
    ObjectRef::sync(namespace_of(sync), sync.metadata.name.as_deref().unwrap_or(""))
}

pub fn shard_of(sync: &KustomizationSync) -> Option<&str> {
    sync.metadata.labels.as_ref()?.get(keys::SHARD).map(String::as_str)
}

pub fn owner_of(sync: &KustomizationSync) -> Owner {
    let id = id_of(sync);
    Owner::new(&id.namespace, &id.name, shard_of(sync))
}

/// The commit that a sync last applied in full.
pub fn applied_commit(sync: &KustomizationSync) -> Option<&str> {
    sync.status.as_ref()?.last_applied_revision.as_deref().map(crate::api::commit_of)
}

/// Runs `work` on every item, a bounded number at a time, and yields the results as they come.
pub fn concurrently<T, F: Future>(items: Vec<T>, work: impl FnMut(T) -> F) -> impl Stream<Item = F::Output> {
    futures::stream::iter(items).map(work).buffer_unordered(Api::CONCURRENCY)
}

impl crate::engine::Neighbours for Services {
    fn ledger_of<'a>(
        &'a self,
        owner: &'a ObjectRef,
    ) -> futures::future::BoxFuture<'a, Result<Option<crate::plan::Ledger>, crate::engine::Failure>> {
        Box::pin(async move {
            let Some(sync) = self.sync(owner) else { return Ok(None) };
            Ok(Some(super::ledgers::Stored::load(self, &sync).await?.ledger))
        })
    }
}
