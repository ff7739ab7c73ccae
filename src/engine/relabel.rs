//! Moves the members into the view of another shard's watches. Only the label changes, whatever the drift policy.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::json;

use super::failure::Failure;
use super::jobs::concurrently;
use super::parent::pointer;
use super::scope::Scope;
use crate::api::keys;
use crate::cluster::Effect;
use crate::plan::{Id, Ledger};

pub(super) fn relabel(scope: &Arc<Scope>, ledger: &Ledger) -> impl Future<Output = Result<(), Failure>> + use<> {
    move_members(scope.clone(), ledger.rows().map(|(id, _)| id.clone()).collect(), ledger.shard().map(Into::into))
}

async fn move_members(scope: Arc<Scope>, ids: Vec<Id>, old_shard: Option<String>) -> Result<(), Failure> {
    let failed = |error| Failure::request("move the members to this shard", &error);
    let catalog = scope.cluster.discovery.fresh().await.map_err(failed)?;
    let label = pointer("labels", keys::SHARD);
    let one = |id: Id| {
        let resource = catalog.find(&id.group, &id.kind, None).served();
        let mut patch =
            vec![json!({"op": "test", "path": pointer("labels", keys::PART_OF), "value": scope.owner.applyset})];
        // A sync that has a shard of its own keeps it.
        patch.extend(id.is_sync().then(|| json!({"op": "test", "path": label, "value": old_shard})));
        patch.push(match &scope.owner.shard {
            Some(shard) => json!({"op": "add", "path": label, "value": shard}),
            None => json!({"op": "remove", "path": label}),
        });
        let api = &scope.api;
        async move { api.patch(&*resource?, &id, &patch.into(), keys::FIELD_MANAGER, Effect::Write).await.err() }
    };
    let errors: Vec<_> = concurrently(ids, one).collect().await;
    // A failed test means that the object is no longer ours, or has been moved already.
    errors
        .into_iter()
        .flatten()
        .find(|error| !matches!(error.code, 404 | 422))
        .map_or(Ok(()), |error| Err(failed(error)))
}
