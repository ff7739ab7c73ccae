//! Finds the records of a release.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use crate::api::{ObjectRef, Reason, keys};
use crate::cluster::{Api, Catalog, Cluster, Detail, Error, Resource};
use crate::engine::failure::Failure;
use crate::plan::{RecordLabels, ReleaseId, ReleaseRecord};

pub(super) const HELM_RELEASE: (&str, &str) = ("helm.toolkit.fluxcd.io", "HelmRelease");
/// How many of a record's objects are asked whether they know of it.
const WITNESSES: usize = 5;

/// A release that Helm or Flux installed.
pub struct Found {
    /// The revision that is deployed.
    pub current: ReleaseRecord,
    /// Every revision that is kept.
    pub history: Vec<RecordLabels>,
}

/// Looks in the release's namespace, and then wherever Flux may keep the records. Retired records count too. They are
/// found as the cluster's own identity, and read as `account`. Without any, this costs one request.
pub async fn find_release(cluster: &Cluster, account: &Api, release: &ReleaseId) -> Result<Option<Found>, Failure> {
    let mut stores = list_records(&cluster.api, release).await?;
    let own = stores.remove(&release.namespace);
    for history in own.into_iter().chain(stores.into_values()) {
        let Some(labels) = RecordLabels::current(&history) else { continue };
        let is_foreign = labels.secret.namespace != release.namespace;
        if is_foreign && !is_named_by_flux(cluster, account, release, labels).await? {
            continue;
        }
        if let Some(current) = read(account, labels).await?.filter(|record| record.release == *release) {
            return Ok(Some(Found { current, history }));
        }
    }
    Ok(None)
}

/// The records of every release of this name, by the namespace that they are in.
pub(super) async fn list_records(
    api: &Api,
    release: &ReleaseId,
) -> Result<BTreeMap<String, Vec<RecordLabels>>, Failure> {
    let (secrets, selector) = (Resource::of::<Secret>(), release.selector());
    let mut stores: BTreeMap<String, Vec<_>> = BTreeMap::new();
    let mut keep = |secret: Value| {
        let labels = RecordLabels::of(&secret, jiff::Timestamp::now())?;
        stores.entry(labels.secret.namespace.clone()).or_default().push(labels);
        None::<()>
    };
    let mut listed = api.find(&secrets, "", &selector, Detail::Metadata, &mut keep).await;
    // A person who runs `diff` may have rights in the one namespace only.
    if listed.as_ref().is_err_and(|error| error.lacks_rights()) {
        listed = api.find(&secrets, &release.namespace, &selector, Detail::Metadata, &mut keep).await;
    }
    listed.map_err(|error| Failure::request("look for Helm's record of the release", &error))?;
    Ok(stores)
}

async fn read(api: &Api, labels: &RecordLabels) -> Result<Option<ReleaseRecord>, Failure> {
    let id = &labels.secret;
    let secret = api.get(&Resource::of::<Secret>(), id).await;
    let secret = secret.map_err(|error| Failure::request(&format!("read Helm's record {id}"), &error))?;
    let decoded = secret.map(|secret| ReleaseRecord::decode(labels.clone(), &secret)).transpose();
    decoded.map_err(|why| {
        Failure::transient(Reason::BuildFailed, format!("Helm's record {id} cannot be read, since {why}; delete it"))
    })
}

/// Anyone can write a record into a namespace of their own. So one outside the release's namespace counts only if a
/// live object of the release names a HelmRelease that keeps its records there.
async fn is_named_by_flux(
    cluster: &Cluster,
    account: &Api,
    release: &ReleaseId,
    labels: &RecordLabels,
) -> Result<bool, Failure> {
    let unavailable = |error| Failure::request("look for the HelmRelease of the release", &error);
    // A damaged record of another namespace must not stop this release.
    let selector = format!("{},version={}", release.selector(), labels.revision);
    let secret = pick(cluster, &Resource::of::<Secret>(), &labels.secret, &selector).await.map_err(unavailable)?;
    let record = secret.and_then(|secret| ReleaseRecord::decode(labels.clone(), &secret).ok());
    let Some(record) = record.filter(|record| record.release == *release) else { return Ok(false) };
    let catalog = cluster.discovery.cached().await.map_err(unavailable)?;
    let store = &labels.secret.namespace;
    let inside = record.listed().filter(|id| id.namespace == release.namespace);
    for id in inside.take(WITNESSES).collect::<Vec<_>>() {
        let live = match get(account, &catalog, &id).await {
            Err(error) if error.lacks_rights() => None,
            other => other.map_err(unavailable)?,
        };
        let Some(named) = live.as_ref().and_then(helm_release_of) else { continue };
        if named.namespace == *store {
            return Ok(true);
        }
        let named = helm_release(cluster, &catalog, &named).await.map_err(unavailable)?;
        return Ok(named.is_some_and(|it| it["spec"]["storageNamespace"] == **store));
    }
    Ok(false)
}

/// Reads one object as the controller, which may list but not get.
async fn pick(cluster: &Cluster, kind: &Resource, id: &ObjectRef, selector: &str) -> Result<Option<Value>, Error> {
    let is_it = |live: Value| (live["metadata"]["name"] == *id.name).then_some(live);
    cluster.api.find(kind, &id.namespace, selector, Detail::Whole, is_it).await
}

/// An account needs no rights to a HelmRelease that is suspended already.
pub(super) async fn helm_release(cluster: &Cluster, catalog: &Catalog, id: &ObjectRef) -> Result<Option<Value>, Error> {
    match catalog.find(&id.group, &id.kind, None).served() {
        Some(kind) => pick(cluster, &kind, id, "").await,
        None => Ok(None),
    }
}

/// The HelmRelease that the labels of a live object name.
fn helm_release_of(live: &Value) -> Option<ObjectRef> {
    let label = |key| live["metadata"]["labels"][key].as_str();
    let (group, kind) = HELM_RELEASE;
    Some(ObjectRef::new(group, kind, label(keys::FLUX_HELM_NAMESPACE)?, label(keys::FLUX_HELM_NAME)?))
}

/// Reads an object whose namespace is stated even if its kind has none.
pub(super) async fn get(api: &Api, catalog: &Catalog, id: &ObjectRef) -> Result<Option<Value>, Error> {
    match catalog.find(&id.group, &id.kind, None).served() {
        Some(kind) if kind.namespaced => api.get(&kind, id).await,
        Some(kind) => api.get(&kind, &id.without_namespace()).await,
        None => Ok(None),
    }
}
