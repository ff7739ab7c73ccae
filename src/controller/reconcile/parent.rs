//! What the controller keeps in a sync's own metadata, and what it reads there: the ApplySet, the finalizer, the
//! approval and the shard.

use futures::StreamExt;
use kube::core::ObjectMeta;
use serde_json::{Value, json};

use super::Pass;
use crate::api::{KustomizationSync, ObjectRef, Reason, keys};
use crate::cluster::{self, Effect, Resource};
use crate::controller::services::{Services, concurrently, id_of, owner_of};
use crate::engine::failure::Failure;
use crate::plan::{Contents, Id, Ledger, Owner, count};

pub struct Parent {
    id: ObjectRef,
    /// The newest that is known: the store lags behind the controller's own writes.
    metadata: ObjectMeta,
}

fn version(metadata: &ObjectMeta) -> Option<u64> {
    metadata.resource_version.as_ref()?.parse().ok()
}

fn pointer(map: &str, key: &str) -> String {
    json_patch::jsonptr::PointerBuf::from_tokens(["metadata", map, key]).to_string()
}

impl Parent {
    pub fn new(sync: &KustomizationSync) -> Self {
        Self { id: id_of(sync), metadata: sync.metadata.clone() }
    }

    pub fn learn(&mut self, metadata: &ObjectMeta) {
        if version(metadata) > version(&self.metadata) {
            self.metadata = ObjectMeta { managed_fields: None, ..metadata.clone() };
        }
    }

    pub fn learn_from_answer(&mut self, mut sync: Value) {
        if let Ok(metadata) = serde_json::from_value(sync["metadata"].take()) {
            self.learn(&metadata);
        }
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn check_tooling(&self) -> Result<(), Failure> {
        match self.annotation(keys::APPLYSET_TOOLING).filter(|tooling| !tooling.starts_with("kusync/")) {
            Some(tooling) => Err(Failure::lasting(
                Reason::InvalidSpec,
                format!(
                    "this sync is an ApplySet of {tooling}; remove its annotation {} to hand it to kusync",
                    keys::APPLYSET_TOOLING
                ),
            )),
            None => Ok(()),
        }
    }

    pub fn is_stamped(&self, owner: &Owner) -> bool {
        self.metadata.labels.as_ref().and_then(|labels| labels.get(keys::APPLYSET_ID)) == Some(&owner.applyset)
            && self.annotation(keys::APPLYSET_KINDS).is_some()
    }

    pub fn contents(&self) -> Contents {
        self.metadata.annotations.as_ref().map(Contents::from_annotations).unwrap_or_default()
    }

    /// Lists the ledger's kinds and namespaces. Others that are listed stay unless `narrow` is set.
    pub async fn record(
        &mut self,
        services: &Services,
        owner: &Owner,
        ledger: &Ledger,
        narrow: bool,
    ) -> Result<(), Failure> {
        let mut contents = if narrow { Contents::default() } else { self.contents() };
        contents.add(ledger.rows().map(|(id, _)| &**id));
        let annotations = contents.annotations(&owner.namespace);
        if self.is_stamped(owner) && annotations.iter().all(|(key, value)| self.annotation(key) == Some(value)) {
            return Ok(());
        }
        let annotations: Value = annotations.into_iter().collect();
        let metadata = json!({"uid": self.metadata.uid, "labels": {keys::APPLYSET_ID: owner.applyset}, "annotations": annotations});
        self.patch(services, json!({"metadata": metadata}))
            .await
            .map_err(|error| Failure::request("record the ApplySet", &error))
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == keys::FINALIZER)
    }

    pub async fn set_finalizer(&mut self, services: &Services, wanted: bool) -> Result<(), Failure> {
        if self.has_finalizer() == wanted {
            return Ok(());
        }
        let others =
            self.metadata.finalizers.iter().flatten().map(String::as_str).filter(|name| *name != keys::FINALIZER);
        let finalizers: Vec<_> = others.chain(wanted.then_some(keys::FINALIZER)).collect();
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": self.metadata.uid},
            {"op": "test", "path": "/metadata/finalizers", "value": self.metadata.finalizers},
            {"op": "add", "path": "/metadata/finalizers", "value": finalizers},
        ]);
        match self.patch(services, patch).await {
            Err(error) if !error.is_not_found() => Err(Failure::request("update the sync's finalizer", &error)),
            _ => Ok(()),
        }
    }

    /// Removes the approval and returns it. It is removed first, so that a crash can lose it but never repeat it.
    async fn spend_approval(&mut self, services: &Services) -> Result<Option<String>, Failure> {
        let Some(approval) = self.annotation(keys::APPROVE_PRUNE).map(str::to_owned) else { return Ok(None) };
        let path = pointer("annotations", keys::APPROVE_PRUNE);
        let patch = json!([{"op": "test", "path": path, "value": approval}, {"op": "remove", "path": path}]);
        match self.patch(services, patch).await {
            Ok(()) => Ok(Some(approval)),
            // It has changed, and the watch will bring the new value.
            Err(error) if error.code == 422 => Ok(None),
            Err(error) => Err(Failure::request("spend the approval", &error)),
        }
    }

    async fn patch(&mut self, services: &Services, patch: Value) -> Result<(), cluster::Error> {
        let syncs = Resource::of::<KustomizationSync>();
        let answer = services.api.patch(&syncs, &self.id, &patch, keys::PARENT_MANAGER, Effect::Write).await?;
        self.learn_from_answer(answer);
        Ok(())
    }
}

impl Pass<'_> {
    /// An approval covers what is held when it is given, so it is taken before this pass can hold anything new.
    pub(super) async fn take_approval(&mut self) -> Result<(), Failure> {
        let Some(approval) = self.parent.spend_approval(&self.runtime.services).await? else { return Ok(()) };
        match self.work.stored.ledger.approve(&approval) {
            0 => self
                .journal
                .warn(Reason::ApprovalUnused, format!("Nothing is held at {approval}, so the approval had no effect")),
            approved => self
                .journal
                .note(Reason::Approved, format!("The deletion of {} was approved", count(approved, "object"))),
        }
        self.work.pruning.schedule.now();
        Ok(())
    }

    /// Moves the members into the view of this shard's watches. Only the label changes, whatever the drift policy.
    pub(super) async fn follow_shard(&mut self) -> Result<(), Failure> {
        let (owner, ledger, services) = (owner_of(self.sync), &self.work.stored.ledger, &self.runtime.services);
        if ledger.shard() == owner.shard.as_deref() {
            return Ok(());
        }
        let failed = |error| Failure::request("move the members to this shard", &error);
        let (catalog, api) = (services.discovery.fresh().await.map_err(failed)?, services.acting_for(self.sync));
        let relabel = |id: Id| {
            let (label, resource) = (pointer("labels", keys::SHARD), catalog.find(&id.group, &id.kind, None).served());
            let mut patch =
                vec![json!({"op": "test", "path": pointer("labels", keys::PART_OF), "value": owner.applyset})];
            // A sync that has a shard of its own keeps it.
            patch.extend(id.is_sync().then(|| json!({"op": "test", "path": label, "value": ledger.shard()})));
            patch.push(match &owner.shard {
                Some(shard) => json!({"op": "add", "path": label, "value": shard}),
                None => json!({"op": "remove", "path": label}),
            });
            let api = &api;
            async move { api.patch(&*resource?, &id, &patch.into(), keys::FIELD_MANAGER, Effect::Write).await.err() }
        };
        let errors: Vec<_> = concurrently(ledger.rows().map(|(id, _)| id.clone()).collect(), relabel).collect().await;
        // A failed test means that the object is no longer ours, or has been moved already.
        if let Some(error) = errors.into_iter().flatten().find(|error| !matches!(error.code, 404 | 422)) {
            return Err(failed(error));
        }
        self.work.stored.ledger.set_shard(owner.shard.as_deref());
        Ok(())
    }
}
