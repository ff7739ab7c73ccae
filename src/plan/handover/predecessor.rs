//! What deployed an object before we did, and what else it lists as its own.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{ObjectRef, Tool, keys};

/// A Flux Kustomization or an Argo CD Application. Ledgers store it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Predecessor {
    pub tool: Tool,
    /// Empty for an Application in Argo CD's own namespace, which its marks leave out.
    pub namespace: String,
    /// Empty if only the managed fields show that the tool wrote the object.
    pub name: String,
}

impl Tool {
    pub(super) const ALL: [Self; 2] = [Self::Flux, Self::ArgoCd];

    /// The group and kind of the tool's equivalent of a sync.
    pub fn kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Flux => ("kustomize.toolkit.fluxcd.io", "Kustomization"),
            Self::ArgoCd => ("argoproj.io", "Application"),
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Flux => "flux",
            Self::ArgoCd => "argocd",
        }
    }

    /// Argo CD also writes the status of Applications, and their `operation`, under the name of its controller.
    fn has_written(self, live: &Value) -> bool {
        let is_tools = |entry: &Value| match (self, entry["manager"].as_str()) {
            (Self::Flux, Some("kustomize-controller")) => entry["operation"] == "Apply",
            (Self::ArgoCd, Some("argocd-controller")) => true,
            (Self::ArgoCd, Some("argocd-application-controller")) => live["kind"] != "Application",
            _ => false,
        };
        let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.any(|entry| entry["subresource"].is_null() && is_tools(entry))
    }

    /// Reads the tool's marks on a live object. One that git states too was exported along with the manifest, and
    /// proves nothing.
    pub(super) fn detect(self, live: &Value, stated: &Value) -> Option<Predecessor> {
        let has_written = self.has_written(live);
        let mark = |field: &str, key: &str| {
            live["metadata"][field][key].as_str().filter(|_| has_written || stated["metadata"][field][key].is_null())
        };
        let named = match self {
            Self::Flux => mark("labels", keys::FLUX_NAMESPACE).zip(mark("labels", keys::FLUX_NAME)),
            Self::ArgoCd => {
                let id = mark("annotations", keys::ARGO_TRACKING_ID).and_then(|id| id.split(':').next());
                // Many tools set these labels.
                let label = || keys::ARGO_TRACKING_LABELS.iter().find_map(|key| mark("labels", key));
                id.or_else(|| label().filter(|_| has_written)).map(|name| name.split_once('_').unwrap_or(("", name)))
            }
        };
        let (namespace, name) = named.or(has_written.then_some(("", "")))?;
        Some(Predecessor { tool: self, namespace: namespace.into(), name: name.into() })
    }
}

impl Predecessor {
    /// As [`keys::TAKEN_FROM`] has it.
    pub(super) fn spell(&self) -> String {
        format!("{}:{}", self.tool.word(), self.path())
    }

    fn parse(text: &str) -> Option<Self> {
        let (word, path) = text.split_once(':')?;
        let tool = Tool::ALL.into_iter().find(|tool| tool.word() == word)?;
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        Some(Self { tool, namespace: namespace.into(), name: name.into() })
    }

    /// Whoever may edit a member can write its marks, and they go into ledgers and requests.
    pub(super) fn is_well_formed(&self) -> bool {
        let is_name = |name: &String| {
            name.len() <= 253
                && !name.starts_with('.')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        };
        is_name(&self.namespace) && is_name(&self.name)
    }

    fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }

    /// The objects that the status of the live Kustomization or Application lists. Argo CD's hooks are left out.
    pub fn inventory(&self, live: &Value) -> Vec<ObjectRef> {
        let items = |pointer| live.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        match self.tool {
            Tool::Flux => {
                items("/status/inventory/entries").filter_map(|entry| flux_id(entry["id"].as_str()?)).collect()
            }
            Tool::ArgoCd => items("/status/resources")
                .filter(|resource| resource["hook"] != true)
                .filter_map(|resource| ObjectRef::deserialize(resource).ok())
                .collect(),
        }
    }
}

impl fmt::Display for Predecessor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tool {
            Tool::Flux => write!(f, "Flux's Kustomization {}", self.path()),
            Tool::ArgoCd => write!(f, "Argo CD's Application {}", self.path()),
        }
    }
}

/// What deployed a live object, at most one for each tool: by the tool's marks, or else by our fence or by what is `known`.
pub fn predecessors(live: &Value, stated: &Value, known: &[Predecessor]) -> Vec<Predecessor> {
    let recorded = recorded_predecessors(live);
    let of_tool = |tool: Tool| {
        let detected = tool.detect(live, stated).filter(Predecessor::is_well_formed);
        let found = detected.iter().chain(&recorded).chain(known).filter(|found| found.tool == tool);
        found.min_by_key(|found| found.name.is_empty()).cloned()
    };
    Tool::ALL.into_iter().filter_map(of_tool).collect()
}

/// What the fence on a live object says that it was taken from, at most one for each tool.
pub fn recorded_predecessors(live: &Value) -> Vec<Predecessor> {
    let Some(text) = live["metadata"]["annotations"][keys::TAKEN_FROM].as_str() else { return Vec::new() };
    let listed = || text.split(',').filter_map(Predecessor::parse).filter(Predecessor::is_well_formed);
    Tool::ALL.into_iter().filter_map(|tool| listed().find(|listed| listed.tool == tool)).collect()
}

/// Reads `namespace_name_group_kind`, where `__` in the name stands for a colon.
fn flux_id(id: &str) -> Option<ObjectRef> {
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    Some(ObjectRef::new(group, kind, namespace, &name.replace("__", ":")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_inventory_id_may_lack_a_namespace_or_a_group_and_have_a_colon() {
        assert_eq!(flux_id("shop_web__Service"), Some(ObjectRef::new("", "Service", "shop", "web")));
        let role = ObjectRef::new("rbac.authorization.k8s.io", "ClusterRole", "", "system:shop");
        assert_eq!(flux_id("_system__shop_rbac.authorization.k8s.io_ClusterRole"), Some(role));
    }

    #[test]
    fn marks_count_only_where_the_tool_itself_has_set_them() {
        let labelled = json!({"metadata": {"labels": {
            keys::FLUX_NAME: "shop", keys::FLUX_NAMESPACE: "gitops", "app.kubernetes.io/instance": "team_shop",
        }}});
        let detect = |tool: Tool, live, stated| tool.detect(live, stated).map(|found| found.spell());
        assert_eq!(detect(Tool::Flux, &labelled, &Value::Null).as_deref(), Some("flux:gitops/shop"));
        assert_eq!(detect(Tool::Flux, &labelled, &labelled), None);
        assert_eq!(detect(Tool::ArgoCd, &labelled, &Value::Null), None);
        let mut written = labelled.clone();
        written["metadata"]["managedFields"] = json!([{"manager": "argocd-controller", "operation": "Update"}]);
        assert_eq!(detect(Tool::ArgoCd, &written, &labelled).as_deref(), Some("argocd:team/shop"));
    }
}
