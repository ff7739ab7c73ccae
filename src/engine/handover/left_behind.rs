//! Finds what the old tool lists as its own and we do not build. Nobody would ever update or prune it.

use futures::StreamExt;
use serde_json::Value;

use crate::api::{ObjectRef, Tool, keys};
use crate::cluster::{Api, Catalog, Detail};
use crate::engine::jobs::concurrently;
use crate::plan::Predecessor;

/// Where an Application is looked for by whoever may not list them everywhere.
const USUAL_ARGO_NAMESPACE: &str = "argocd";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeftBehind {
    pub id: ObjectRef,
    pub by: Predecessor,
}

impl LeftBehind {
    pub fn reason(&self) -> String {
        format!("{} lists it, and this sync does not build it; add it to git, or delete it", self.by)
    }
}

/// The objects that `predecessors` list, that are not `built` and that no sync has, in order. A predecessor that is gone
/// or may not be read lists nothing.
pub async fn left_behind(
    api: &Api,
    catalog: &Catalog,
    predecessors: &[Predecessor],
    built: impl Fn(&ObjectRef) -> bool,
) -> Vec<LeftBehind> {
    let mut listed = Vec::new();
    for predecessor in predecessors {
        let Some(live) = read(api, catalog, predecessor).await else { continue };
        let unbuilt = predecessor.inventory(&live).into_iter().filter(|id| !built(id));
        listed.extend(unbuilt.map(|id| LeftBehind { id, by: predecessor.clone() }));
    }
    let confirm = |left: LeftBehind| async move {
        let resource = catalog.find(&left.id.group, &left.id.kind, None).served()?;
        match api.get(&resource, &left.id).await {
            Ok(live) => live?["metadata"]["labels"][keys::PART_OF].is_null().then_some(left),
            // It is listed, and nothing says that it has gone.
            Err(_) => Some(left),
        }
    };
    let mut found: Vec<_> = concurrently(listed, confirm).collect::<Vec<_>>().await.into_iter().flatten().collect();
    found.sort();
    found
}

async fn read(api: &Api, catalog: &Catalog, predecessor: &Predecessor) -> Option<Value> {
    if predecessor.name.is_empty() {
        return None;
    }
    let (group, kind) = predecessor.tool.kind();
    let resource = catalog.find(group, kind, None).served()?;
    let mut id = ObjectRef::new(group, kind, &predecessor.namespace, &predecessor.name);
    if predecessor.tool == Tool::ArgoCd && id.namespace.is_empty() {
        let home = |found: Value| {
            let metadata = &found["metadata"];
            metadata["namespace"].as_str().filter(|_| metadata["name"] == *predecessor.name).map(String::from)
        };
        let found = api.find(&resource, "", "", Detail::Metadata, home).await;
        id.namespace = found.unwrap_or(Some(USUAL_ARGO_NAMESPACE.into()))?;
    }
    api.get(&resource, &id).await.ok().flatten()
}
