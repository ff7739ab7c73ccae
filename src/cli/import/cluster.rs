//! Reads the originals from a cluster.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::api::{DynamicObject, ListParams};
use kube::{Api, discovery};
use serde_json::Value;

use super::original::Original;
use super::tool::{Subject, Tool};
use super::{argocd, flux};
use crate::api::keys;
use crate::cli::connect::Connection;
use crate::cli::{Context, Error, Result};
use crate::plan::without_fence;

/// All that becomes a sync or a set, and the sources that it names.
pub async fn read(tool: Tool, connection: &Connection, all_namespaces: bool) -> Result<Vec<Original>> {
    let [(group, kind), second] = tool.subjects().map(Subject::kind);
    let scope = (!all_namespaces).then_some(connection.namespace.as_str());
    let mut objects = match (list(connection, (group, kind), scope).await?, list(connection, second, scope).await?) {
        (None, None) => {
            return Err(Error::new(format!("this cluster has no {kind} resource of {group}; -f reads files")));
        }
        (first, second) => first.into_iter().chain(second).flatten().collect::<Vec<_>>(),
    };
    // A source can be in another namespace, and the source of that source in a third.
    for kind in flux::SOURCE_KINDS {
        for namespace in objects.iter().flat_map(flux::source_namespaces).collect::<BTreeSet<_>>() {
            objects.extend(list(connection, kind, Some(&namespace)).await?.unwrap_or_default());
        }
    }
    if tool == Tool::Argocd {
        objects.extend(cluster_secrets(connection, scope).await);
    }
    // An original is fenced itself once its parent has become a sync.
    let objects: Vec<_> = objects.into_iter().map(without_fence).collect();
    let parent = |object: &Value| {
        let labels = &object["metadata"]["labels"];
        let is_parent = |other: &Value| {
            tool.subject_of(other) == Some(Subject::Kustomization)
                && other["metadata"]["name"] == labels[keys::FLUX_NAME]
                && other["metadata"]["namespace"] == labels[keys::FLUX_NAMESPACE]
        };
        (tool.subject_of(object) == Some(Subject::HelmRelease)).then(|| objects.iter().position(is_parent)).flatten()
    };
    Ok(objects.iter().map(|object| Original { parent: parent(object), ..Original::plain(object.clone()) }).collect())
}

/// Argo CD's clusters. Without the right to read them, a sync for another cluster is suspended.
async fn cluster_secrets(connection: &Connection, namespace: Option<&str>) -> Vec<Value> {
    let api: Api<Secret> = match namespace {
        Some(namespace) => Api::namespaced(connection.client.clone(), namespace),
        None => Api::all(connection.client.clone()),
    };
    let listed = api.list(&ListParams::default().labels(&format!("{}=cluster", argocd::SECRET_TYPE))).await;
    listed.into_iter().flatten().map(|secret| serde_json::json!(secret)).collect()
}

/// The objects of a kind, or `None` if the cluster does not serve it.
pub async fn list(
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
