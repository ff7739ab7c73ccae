//! Which volumes the garbage collector would delete along with an object.
//!
//! Nothing lists an object's dependents, so the search starts at the claims and follows their owner references upward,
//! with one list for each kind of owner that it meets.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::TryStreamExt;
use serde_json::Value;

use super::kinds::{group_of, served};
use crate::api::ObjectRef;
use crate::cluster::{Api, Catalog, Detail, Error, Resource, object_ref};
use crate::engine::jobs::concurrently;

/// With more namespaces than this, one list of the whole cluster is cheaper than a list of each.
const FEW_NAMESPACES: usize = 3;

/// An owner reference.
#[derive(Clone)]
struct Link {
    group: String,
    kind: String,
    uid: String,
}

/// For the uid of each doomed object that owns data at any depth: a claim, a volume, or a StatefulSet that deletes its
/// claims. Only the names of those are learned, so the controller's own identity may ask on a tenant's behalf.
pub async fn owned_claims(
    api: &Api,
    catalog: &Catalog,
    doomed: &[(Arc<ObjectRef>, impl AsRef<str>)],
) -> Result<HashMap<String, ObjectRef>, Error> {
    let search = Search { api, catalog, namespaces: doomed.iter().map(|(id, _)| id.namespace.as_str()).collect() };
    let doomed: HashSet<&str> = doomed.iter().map(|(_, uid)| uid.as_ref()).collect();
    let mut owners_by_uid: HashMap<String, Vec<Link>> = HashMap::new();
    let mut listed = HashSet::new();
    let mut visited = HashSet::new();
    let mut found = HashMap::new();
    for (data, mut above) in search.data().await? {
        while let Some(owner) = above.pop() {
            if !visited.insert(owner.uid.clone()) {
                continue;
            }
            if doomed.contains(owner.uid.as_str()) {
                found.insert(owner.uid.clone(), data.clone());
            }
            if listed.insert((owner.group.clone(), owner.kind.clone())) {
                let keep = |_: &Resource, object: &Value| Some((text(&object["metadata"]["uid"]), owners(object)));
                owners_by_uid.extend(search.list(&owner.group, &owner.kind, Detail::Metadata, keep).await?);
            }
            above.extend(owners_by_uid.remove(&owner.uid).unwrap_or_default());
        }
    }
    Ok(found)
}

struct Search<'a> {
    api: &'a Api,
    catalog: &'a Catalog,
    /// Those of the doomed objects. The empty one stands for a cluster-scoped object, which can own things anywhere.
    namespaces: BTreeSet<&'a str>,
}

impl Search<'_> {
    /// What holds data and has owners, claims first and in a fixed order, so that one state gives one message.
    async fn data(&self) -> Result<Vec<(ObjectRef, Vec<Link>)>, Error> {
        let keep = |resource: &Resource, object: &Value| {
            let owners = owners(object);
            // The claim of an ephemeral volume belongs to its Pod, and is meant to go with it.
            let ephemeral = owners.iter().all(|owner| owner.group.is_empty() && owner.kind == "Pod");
            let holds_data = resource.kind != "StatefulSet"
                || object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
            let going = !object["metadata"]["deletionTimestamp"].is_null();
            let id = object_ref(resource, object);
            // A list of the whole cluster also shows namespaces whose owners need not be asked about.
            let in_reach = self.namespaces.contains("") || self.namespaces.contains(id.namespace.as_str());
            (holds_data && in_reach && !ephemeral && !going).then_some((id, owners))
        };
        let (claims, volumes, sets) = tokio::try_join!(
            self.list("", "PersistentVolumeClaim", Detail::Metadata, keep),
            self.list("", "PersistentVolume", Detail::Metadata, keep),
            self.list("apps", "StatefulSet", Detail::Whole, keep),
        )?;
        let mut data = Vec::new();
        for mut kind in [claims, volumes, sets] {
            kind.sort_by(|(one, _), (other, _)| one.cmp(other));
            data.extend(kind);
        }
        Ok(data)
    }

    /// What `keep` makes of each object of a kind that a doomed object could own.
    async fn list<T>(
        &self,
        group: &str,
        kind: &str,
        detail: Detail,
        keep: impl Fn(&Resource, &Value) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let Some(resource) = served(self.catalog, group, kind)? else { return Ok(Vec::new()) };
        let list_in = |namespace: String| {
            let (resource, keep) = (&resource, &keep);
            async move {
                let mut kept = Vec::new();
                let visit = |object: Value| {
                    kept.extend(keep(resource, &object));
                    None::<()>
                };
                self.api.find(resource, &namespace, "", detail, visit).await?;
                Ok::<_, Error>(kept)
            }
        };
        if self.namespaces.contains("") {
            return list_in(String::new()).await;
        }
        if !resource.namespaced {
            return Ok(Vec::new());
        }
        if self.namespaces.len() > FEW_NAMESPACES {
            match list_in(String::new()).await {
                Err(error) if error.lacks_rights() => {}
                everywhere => return everywhere,
            }
        }
        let namespaces: Vec<String> = self.namespaces.iter().map(ToString::to_string).collect();
        concurrently(namespaces, list_in).try_concat().await
    }
}

fn owners(object: &Value) -> Vec<Link> {
    let link = |owner| Link { group: group_of(owner).into(), kind: text(&owner["kind"]), uid: text(&owner["uid"]) };
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().map(link).collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or("").to_owned()
}
