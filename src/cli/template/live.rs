//! What a chart learns from a real cluster: `.Capabilities` and `lookup`.

use std::collections::BTreeSet;

use helm::{Capabilities, KubeVersion, Lookup};
use serde_json::{Value, json};

use crate::api::ObjectRef;
use crate::cluster::{self, Api, Catalog, Detail};

pub struct Live {
    api: Api,
    catalog: Catalog,
}

impl Live {
    pub async fn open(api: Api) -> Result<Self, cluster::Error> {
        Ok(Self { catalog: Catalog::fetch(&api).await?, api })
    }

    pub async fn capabilities(&self) -> Result<Capabilities, kube::Error> {
        let server = self.api.client().apiserver_version().await?;
        let names = |kind: &cluster::Resource| [kind.api_version(), format!("{}/{}", kind.api_version(), kind.kind)];
        let served: BTreeSet<_> = self.catalog.all_versions().flat_map(|kind| names(kind)).collect();
        Ok(Capabilities {
            kube_version: KubeVersion::of_server(&server.git_version, &server.major, &server.minor),
            api_versions: served.into_iter().collect(),
        })
    }

    /// A kind that the cluster does not serve has no objects.
    pub async fn lookup(&self, lookup: &Lookup) -> Result<Option<Value>, cluster::Error> {
        let Lookup { api_version, kind, namespace, name } = lookup;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = match self.catalog.find(group, kind, Some(version)) {
            cluster::Lookup::Served(resource) => resource,
            cluster::Lookup::Absent => return Ok(None),
            cluster::Lookup::Unknown => return Err(cluster::Error::other(format!("the API {group} does not answer"))),
        };
        let namespace = if resource.namespaced { namespace } else { "" };
        if resource.namespaced && namespace.is_empty() && !name.is_empty() {
            return Ok(None);
        }
        if !name.is_empty() {
            let id =
                ObjectRef { group: group.into(), kind: kind.clone(), namespace: namespace.into(), name: name.clone() };
            return self.api.get(&resource, &id).await;
        }
        let mut items = Vec::new();
        let keep = |mut item: Value| {
            // The API server leaves these out of the items of its own kinds.
            json_patch::merge(&mut item, &json!({"apiVersion": api_version, "kind": kind}));
            items.push(item);
            None::<()>
        };
        self.api.find(&resource, namespace, "", Detail::Whole, keep).await?;
        Ok(Some(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": items})))
    }
}
