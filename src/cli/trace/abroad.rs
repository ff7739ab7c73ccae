//! Finds the cluster that has an object, among this one and those that its syncs write to.

use std::collections::BTreeMap;

use futures::future::join_all;
use kube::ResourceExt;
use kube::api::ListParams;

use crate::api::KustomizationSync;
use crate::cli::connect::Connection;
use crate::cli::{Error, Result};
use crate::cluster::Api;
use crate::controller::destination::{cluster_secret, member_api};
use crate::plan::{Contents, summarise};

/// What `find` gives in the cluster of the sync `chosen`. Without one: in this cluster, or else in the only other one
/// in which it succeeds.
pub async fn search<T>(
    connection: &Connection,
    chosen: Option<&str>,
    find: impl AsyncFn(Api) -> Result<T>,
) -> Result<T> {
    let find_for = async |sync: &KustomizationSync| find(member_api(&connection.objects(), sync).await?).await;
    if let Some(chosen) = chosen {
        let (namespace, name) = chosen.split_once('/').unwrap_or((&connection.namespace, chosen));
        let sync = kube::Api::namespaced(connection.client.clone(), namespace).get(name).await;
        return find_for(&sync.map_err(|error| connection.explain(error))?).await;
    }
    let not_here = match find(connection.objects()).await {
        Ok(found) => return Ok(found),
        Err(error) => error,
    };
    let syncs = one_sync_for_each_cluster(connection).await;
    let results = syncs.iter().zip(join_all(syncs.iter().map(find_for)).await);
    let mut found: Vec<_> = results.filter_map(|(sync, result)| Some((sync, result.ok()?))).collect();
    if found.len() > 1 {
        let flags = found.iter().map(|(sync, _)| format!("--cluster-of {}/{}", sync.home_namespace(), sync.name_any()));
        return Err(Error::new(format!(
            "several kubeconfigs lead to such an object; add one of: {}",
            summarise(flags, 10)
        )));
    }
    found.pop().map(|(_, found)| found).ok_or(not_here)
}

/// Of the syncs that the user may see, and that write to the chosen namespace if any does.
async fn one_sync_for_each_cluster(connection: &Connection) -> Vec<KustomizationSync> {
    let all = ListParams::default();
    let listed = match kube::Api::<KustomizationSync>::all(connection.client.clone()).list(&all).await {
        Err(_) => connection.syncs().list(&all).await,
        listed => listed,
    };
    let remote = listed.into_iter().flatten().filter(|sync| sync.spec.cluster.is_some());
    let (near, others): (Vec<_>, Vec<_>) = remote.partition(|sync| {
        sync.home_namespace() == connection.namespace
            || Contents::from_annotations(sync.annotations()).namespaces.contains(&connection.namespace)
    });
    // A cluster-scoped object is in no namespace.
    let syncs = if near.is_empty() { others } else { near };
    let by_secret: BTreeMap<_, _> = syncs.into_iter().map(|sync| (cluster_secret(&sync), sync)).collect();
    by_secret.into_values().collect()
}
