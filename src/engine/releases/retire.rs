//! The requests that stop Helm and Flux from managing a release, and those that undo that.

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};

use super::read::{HELM_RELEASE, find_release, get, helm_release, list_records};
use crate::api::{ObjectRef, Reason, keys};
use crate::cluster::{self, Catalog, Detail, Effect, Resource, object_ref};
use crate::engine::desired::Desired;
use crate::engine::failure::Failure;
use crate::engine::handover::give_back;
use crate::engine::jobs::concurrently;
use crate::engine::objects::binding_advice;
use crate::engine::scope::Scope;
use crate::plan::{self, Adopted, Heir, Id, Labelled, Ledger, OWNED_BY_HELM, RECORD_OWNER, RETIRED, ReleaseId};

/// A release as it stands.
pub struct Survey {
    pub adopted: Adopted,
    /// The record of the deployed revision.
    pub record: ObjectRef,
    /// Helm can still see a record.
    pub is_live: bool,
    /// What the record lists, the build lacks, and no sync has.
    pub left_behind: Vec<ObjectRef>,
}

/// `None` if Helm has no record of such a release. It writes nothing.
pub async fn survey(scope: &Scope, desired: &Desired, release: &ReleaseId) -> Result<Option<Survey>, Failure> {
    let Some(found) = find_release(&scope.cluster, &scope.api, release).await? else { return Ok(None) };
    let store = found.current.labels.secret.namespace.clone();
    let mut installers = Vec::new();
    if let Some(kind) = helm_releases(&desired.catalog) {
        let visit = |live: Value| {
            installers.extend(plan::installs(&live, release, &store).then(|| object_ref(&kind, &live)));
            None::<()>
        };
        let listed = scope.cluster.api.find(&kind, "", "", Detail::Whole, visit).await;
        listed.map_err(|error| Failure::request("look for the HelmRelease of the release", &error))?;
    }
    let is_built = |id: &ObjectRef| desired.builds(id) || desired.builds(&id.without_namespace());
    let unowned = |id: ObjectRef| async move {
        let live = get(&scope.api, &desired.catalog, &id).await.ok()??;
        let id = if live["metadata"]["namespace"].is_null() { id.without_namespace() } else { id };
        (plan::labelled(&live, &scope.owner) == Labelled::Nobody).then_some(id)
    };
    let unbuilt: Vec<_> = found.current.listed().filter(|id| !is_built(id)).collect();
    let looked: Vec<_> = concurrently(unbuilt, unowned).collect().await;
    let mut left_behind: Vec<_> = looked.into_iter().flatten().collect();
    left_behind.sort();
    let is_live = found.history.iter().any(|record| !record.is_retired);
    let record = found.current.labels.secret.clone();
    Ok(Some(Survey { record, adopted: Adopted { release: release.clone(), store, installers }, is_live, left_behind }))
}

fn helm_releases(catalog: &Catalog) -> Option<std::sync::Arc<Resource>> {
    catalog.find(HELM_RELEASE.0, HELM_RELEASE.1, None).served()
}

/// Suspends the HelmReleases, and then hides the records from Helm. It writes only what is not so already.
pub(super) async fn retire(scope: &Scope, catalog: &Catalog, adopted: &Adopted) -> Result<(), Failure> {
    for id in &adopted.installers {
        let failed = |error| refusal(scope, "suspend", id, &error);
        let (Some(kind), Some(live)) =
            (helm_releases(catalog), helm_release(&scope.cluster, catalog, id).await.map_err(failed)?)
        else {
            continue;
        };
        if live["spec"]["suspend"] == true {
            continue;
        }
        if plan::is_suspension_in_git(&live) {
            return Err(waiting(format!(
                "{id} still manages it, and its manifest says suspend: false; set that to true"
            )));
        }
        let annotations = json!({keys::SUSPENDED_BY: format!("{}/{}", scope.owner.namespace, scope.owner.name)});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"suspend": true}});
        scope.api.patch(&kind, id, &patch, keys::FENCE_MANAGER, Effect::Write).await.map_err(failed)?;
    }
    let records = records_of(scope, adopted).await?;
    // Helm would write that record again when it ends.
    if let Some(busy) = records.iter().find(|record| record.is_under_way && !record.is_retired) {
        return Err(waiting(format!("Helm is still at work on its revision {}", busy.revision)));
    }
    for record in records.iter().filter(|record| !record.is_retired) {
        set_owner(scope, &record.secret, RETIRED)
            .await
            .map_err(|error| refusal(scope, "retire", &record.secret, &error))?;
    }
    Ok(())
}

/// Deletes the retired records of a release whose objects have been deleted, as an uninstall does. They would make the
/// next install of that name pass for an upgrade.
pub(super) async fn discard(scope: &Scope, adopted: &Adopted) -> Result<(), Failure> {
    for record in records_of(scope, adopted).await?.iter().filter(|record| record.is_retired) {
        match scope.api.delete(&Resource::of::<Secret>(), &record.secret, json!({})).await {
            // The account's binding may have been a member.
            Err(error) if !error.lacks_rights() => {
                return Err(Failure::request(&format!("delete Helm's record {}", record.secret), &error));
            }
            _ => {}
        }
    }
    Ok(())
}

async fn records_of(scope: &Scope, adopted: &Adopted) -> Result<Vec<plan::RecordLabels>, Failure> {
    Ok(list_records(&scope.cluster.api, &adopted.release).await?.remove(&adopted.store).unwrap_or_default())
}

fn waiting(why: String) -> Failure {
    Failure::transient(Reason::OwnedByAnother, format!("cannot adopt the release yet: {why}"))
}

fn refusal(scope: &Scope, doing: &str, id: &ObjectRef, error: &cluster::Error) -> Failure {
    let message = format!("cannot {doing} {id}, through which an uninstall would delete this release: {error}");
    match error.lacks_rights() {
        true => {
            Failure::transient(Reason::Forbidden, format!("{message}. {}", binding_advice(&scope.account, id, "admin")))
        }
        false => Failure::transient(Reason::ApplyFailed, message),
    }
}

async fn set_owner(scope: &Scope, record: &ObjectRef, owner: &str) -> Result<(), cluster::Error> {
    let patch = json!({"metadata": {"labels": {RECORD_OWNER: owner}}});
    match scope.api.patch(&Resource::of::<Secret>(), record, &patch, keys::FENCE_MANAGER, Effect::Write).await {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

/// Undoes an adoption: the members go back to Helm, the records come out of retirement, and a HelmRelease that this
/// owner suspended runs again. It can be repeated after a failure.
pub async fn hand_back(scope: &Scope, ledger: &Ledger) -> Result<(), Failure> {
    let Some(adopted) = ledger.adopted() else { return Ok(()) };
    let discovered = scope.cluster.discovery.fresh().await;
    let catalog = &discovered.map_err(|error| Failure::request("discover the cluster's kinds", &error))?;
    let one = |id: Id| async move { tolerate(&id, return_member(scope, catalog, adopted, &id).await) };
    let members: Vec<Id> = ledger.rows().filter(|(_, row)| row.uid.is_some()).map(|(id, _)| id.clone()).collect();
    concurrently(members, one).collect::<Vec<_>>().await.into_iter().collect::<Result<(), _>>()?;
    let records = records_of(scope, adopted).await?;
    for record in records.iter().filter(|record| record.is_retired) {
        tolerate(&record.secret, set_owner(scope, &record.secret, OWNED_BY_HELM).await)?;
    }
    for id in &adopted.installers {
        tolerate(id, resume(scope, catalog, id).await)?;
    }
    Ok(())
}

/// The account's bindings go when its namespace is deleted, which waiting for them would block for ever.
fn tolerate(id: &ObjectRef, result: Result<(), cluster::Error>) -> Result<(), Failure> {
    match result {
        Err(error) if error.lacks_rights() || error.is_not_found() => {
            tracing::warn!(object = %id, %error, "cannot hand it back to Helm");
            Ok(())
        }
        other => other.map_err(|error| Failure::request(&format!("hand {id} back to Helm"), &error)),
    }
}

async fn return_member(
    scope: &Scope,
    catalog: &Catalog,
    adopted: &Adopted,
    id: &ObjectRef,
) -> Result<(), cluster::Error> {
    let Some(kind) = catalog.find(&id.group, &id.kind, None).served() else { return Ok(()) };
    let manager = if adopted.installers.is_empty() { "helm" } else { "helm-controller" };
    give_back(&scope.api, &kind, id, &scope.owner, Heir { manager, operation: "Apply" }).await
}

async fn resume(scope: &Scope, catalog: &Catalog, id: &ObjectRef) -> Result<(), cluster::Error> {
    let (Some(kind), Some(live)) = (helm_releases(catalog), helm_release(&scope.cluster, catalog, id).await?) else {
        return Ok(());
    };
    if live["metadata"]["annotations"][keys::SUSPENDED_BY].is_null() {
        return Ok(());
    }
    // Git may have come to say so too.
    let spec = if plan::is_suspension_in_git(&live) { json!({}) } else { json!({"suspend": null}) };
    let patch = json!({"metadata": {"annotations": {keys::SUSPENDED_BY: null}}, "spec": spec});
    scope.api.patch(&kind, id, &patch, keys::FENCE_MANAGER, Effect::Write).await.map(|_| ())
}
