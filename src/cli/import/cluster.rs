//! Reads the originals from a cluster.

use std::collections::BTreeSet;

use kube::api::{DynamicObject, ListParams};
use kube::{Api, discovery};
use serde_json::Value;

use super::flux;
use super::tool::Tool;
use crate::cli::connect::Connection;
use crate::cli::{Context, Error, Result};

/// The Kustomizations or Applications, and the sources that they name.
pub async fn read(tool: Tool, connection: &Connection, all_namespaces: bool) -> Result<Vec<Value>> {
    let (group, kind) = tool.subject();
    let scope = (!all_namespaces).then_some(connection.namespace.as_str());
    let Some(mut objects) = list(connection, (group, kind), scope).await? else {
        return Err(Error::new(format!("this cluster has no {kind} resource of {group}; -f reads files")));
    };
    // A source can be in another namespace, and an ArtifactGenerator's source in a third.
    for kind in [flux::GENERATOR, flux::GIT_REPOSITORY] {
        for namespace in objects.iter().flat_map(flux::source_namespaces).collect::<BTreeSet<_>>() {
            objects.extend(list(connection, kind, Some(&namespace)).await?.unwrap_or_default());
        }
    }
    Ok(objects)
}

/// The objects of a kind, or `None` if the cluster does not serve it.
async fn list(
    connection: &Connection,
    (group, kind): (&str, &str),
    namespace: Option<&str>,
) -> Result<Option<Vec<Value>>> {
    let served = match discovery::group(&connection.client, group).await {
        Err(kube::Error::Discovery(_)) => None,
        found => found.map_err(|error| connection.explain(error))?.recommended_kind(kind),
    };
    let Some((resource, _)) = served else { return Ok(None) };
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(connection.client.clone(), namespace, &resource),
        None => Api::all_with(connection.client.clone(), &resource),
    };
    let listed = api.list(&ListParams::default()).await.map_err(|error| connection.explain(error));
    let items = listed.context(format!("cannot list {}", resource.plural))?.items;
    Ok(Some(items.iter().map(serde_json::to_value).collect::<Result<_, _>>()?))
}
