//! What a chart learns from a real cluster: `.Capabilities` and `lookup`.

use std::collections::BTreeSet;
use std::sync::Arc;

use helm::{Capabilities, KubeVersion, Lookup};
use serde_json::{Value, json};

use super::{Api, Catalog, Detail, Error, Resource, discovery};
use crate::api::ObjectRef;

pub struct ChartView {
    api: Api,
    catalog: Arc<Catalog>,
}

impl ChartView {
    pub fn new(api: Api, catalog: Arc<Catalog>) -> Self {
        Self { api, catalog }
    }

    pub async fn capabilities(&self) -> Result<Capabilities, kube::Error> {
        let server = self.api.client().apiserver_version().await?;
        let names = |kind: &Resource| [kind.api_version(), format!("{}/{}", kind.api_version(), kind.kind)];
        let served: BTreeSet<_> = self.catalog.all_versions().flat_map(|kind| names(kind)).collect();
        Ok(Capabilities {
            kube_version: KubeVersion::of_server(&server.git_version, &server.major, &server.minor),
            api_versions: served.into_iter().collect(),
        })
    }

    /// What a lookup names, or `None` if the cluster does not serve its kind.
    pub fn locate(&self, lookup: &Lookup) -> Result<Option<(Arc<Resource>, ObjectRef)>, Error> {
        let Lookup { api_version, kind, namespace, name } = lookup;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = match self.catalog.find(group, kind, Some(version)) {
            discovery::Lookup::Served(resource) => resource,
            discovery::Lookup::Absent => return Ok(None),
            discovery::Lookup::Unknown => return Err(Error::other(format!("the API {group} does not answer"))),
        };
        let id = ObjectRef::new(group, kind, if resource.namespaced { namespace } else { "" }, name);
        Ok(Some((resource, id)))
    }

    /// A kind that the cluster does not serve has no objects.
    pub async fn lookup(&self, lookup: &Lookup) -> Result<Option<Value>, Error> {
        let Lookup { api_version, kind, .. } = lookup;
        let Some((resource, id)) = self.locate(lookup)? else { return Ok(None) };
        // These are a template's text, and go into a URL.
        let is_name = |text: &str| !matches!(text, "." | "..") && !text.contains(['/', '%']);
        if !is_name(&id.namespace) || !is_name(&id.name) {
            return Ok(None);
        }
        if !id.name.is_empty() {
            let is_whole = !resource.namespaced || !id.namespace.is_empty();
            return if is_whole { self.api.get(&resource, &id).await } else { Ok(None) };
        }
        let mut items = Vec::new();
        let keep = |mut item: Value| {
            // The API server leaves these out of the items of its own kinds.
            json_patch::merge(&mut item, &json!({"apiVersion": api_version, "kind": kind}));
            items.push(item);
            None::<()>
        };
        self.api.find(&resource, &id.namespace, "", Detail::Whole, keep).await?;
        Ok(Some(json!({"apiVersion": api_version, "kind": format!("{kind}List"), "metadata": {}, "items": items})))
    }
}
