//! What else a deletion would affect. Everything is read as the sync's ServiceAccount.

mod claims;
mod kinds;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

pub use self::claims::owned_claims;
use self::kinds::{group_of, served};
use crate::api::ObjectRef;
use crate::cluster::{Api, Catalog, Detail, Error, Resource, object_ref};
use crate::engine::jobs::concurrently;
use crate::plan;

/// What can need a ConfigMap or Secret that git no longer has. Pods come last: the first referrer found is watched
/// until it goes, and Pods are the costliest kind to watch.
const REFERRERS: [(&str, &str); 5] =
    [("apps", "ReplicaSet"), ("apps", "ControllerRevision"), ("batch", "CronJob"), ("batch", "Job"), ("", "Pod")];

/// For each of the names that is still referred to in the namespace, one object that does.
pub async fn referrers(
    api: &Api,
    catalog: &Catalog,
    namespace: &str,
    mut names: HashSet<String>,
) -> Result<HashMap<String, (Arc<Resource>, ObjectRef)>, Error> {
    let mut found = HashMap::new();
    for (group, kind) in REFERRERS {
        let Some(resource) = served(catalog, group, kind)? else { continue };
        let visit = |object: Value| {
            // A ControllerRevision holds its template in `data`.
            for name in
                plan::mentioned(&object["spec"], &names).into_iter().chain(plan::mentioned(&object["data"], &names))
            {
                names.remove(&name);
                found.insert(name, (resource.clone(), object_ref(&resource, &object)));
            }
            names.is_empty().then_some(())
        };
        if api.find(&resource, namespace, "", Detail::Whole, visit).await?.is_some() {
            break;
        }
    }
    Ok(found)
}

pub enum Occupancy {
    Vacant,
    /// This object, for one, would be lost.
    Occupied(Arc<Resource>, ObjectRef),
    /// Discovery does not say what to list, for this reason.
    Unknown(String),
}

/// What would go with a Namespace or CRD, apart from the `doomed` uids.
pub async fn occupancy(
    api: &Api,
    catalog: &Catalog,
    container: &ObjectRef,
    doomed: &HashSet<String>,
) -> Result<Occupancy, Error> {
    let (namespace, kinds) = if container.is_definition() {
        let Some(definition) = api.get(&Resource::of::<CustomResourceDefinition>(), container).await? else {
            return Ok(Occupancy::Vacant);
        };
        let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
        match catalog
            .find(&text(&definition["spec"]["group"]), &text(&definition["spec"]["names"]["kind"]), None)
            .served()
        {
            Some(resource) => ("", vec![resource]),
            None => return Ok(Occupancy::Unknown("its kind is not served".into())),
        }
    } else if let Some(group) = catalog.stale_group() {
        return Ok(Occupancy::Unknown(format!("the API group {group} does not answer discovery")));
    } else {
        let is_event = |kind: &Resource| kind.is("", "Event") || kind.is("events.k8s.io", "Event");
        let kinds = catalog.kinds().filter(|kind| kind.namespaced && kind.stored && !is_event(kind));
        (container.name.as_str(), kinds.cloned().collect())
    };
    let is_namespaced = |owner: &Value| {
        catalog
            .find(group_of(owner), owner["kind"].as_str().unwrap_or(""), None)
            .served()
            .is_some_and(|kind| kind.namespaced)
    };
    let search = |resource: Arc<Resource>| async move {
        let visit = |object: Value| {
            let id = object_ref(&resource, &object);
            plan::counts_as_occupant(container, &id, &object, doomed, is_namespaced).then(|| (resource.clone(), id))
        };
        api.find(&resource, namespace, "", Detail::Metadata, visit).await
    };
    let (mut occupants, mut errors) = (Vec::new(), Vec::new());
    for result in concurrently(kinds, search).collect::<Vec<_>>().await {
        match result {
            Ok(found) => occupants.extend(found),
            Err(error) => errors.push(error),
        }
    }
    // The least of each, so that the same state always gives the same message.
    let first = occupants.into_iter().min_by(|(_, one), (_, other)| one.cmp(other));
    match (first, errors.into_iter().min_by(|one, other| one.message.cmp(&other.message))) {
        (Some((resource, id)), _) => Ok(Occupancy::Occupied(resource, id)),
        (None, Some(error)) => Err(error),
        (None, None) => Ok(Occupancy::Vacant),
    }
}
