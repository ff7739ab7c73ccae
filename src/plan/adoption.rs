//! Taking a release over from Helm, or from a HelmRelease of Flux.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::ReleaseId;
use crate::api::{ObjectRef, keys};

const LONGEST_RELEASE_NAME: usize = 53;

/// What going back must undo. Ledgers store it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adopted {
    pub release: ReleaseId,
    /// The namespace of its records.
    pub store: String,
    /// The HelmReleases that install it.
    pub installers: Vec<ObjectRef>,
}

/// Whether a live HelmRelease installs this release in its own cluster, and keeps the records in `store`.
pub fn installs(helm_release: &Value, release: &ReleaseId, store: &str) -> bool {
    let (metadata, spec) = (&helm_release["metadata"], &helm_release["spec"]);
    let stated = |field: &str| spec[field].as_str().filter(|text| !text.is_empty());
    let (name, namespace) = (metadata["name"].as_str().unwrap_or(""), metadata["namespace"].as_str().unwrap_or(""));
    let default_name = || stated("targetNamespace").map_or(name.into(), |target| format!("{target}-{name}"));
    spec["kubeConfig"].is_null()
        && stated("targetNamespace").unwrap_or(namespace) == release.namespace
        && stated("storageNamespace").unwrap_or(namespace) == store
        && shortened(stated("releaseName").map_or_else(default_name, Into::into)) == release.name
}

fn shortened(name: String) -> String {
    if name.len() <= LONGEST_RELEASE_NAME {
        return name;
    }
    format!("{}-{}", name.chars().take(40).collect::<String>(), &hex::encode(Sha256::digest(&name))[..12])
}

/// Whether `spec.suspend` of a live HelmRelease comes from git, so that a change to it would be undone.
pub fn is_suspension_in_git(helm_release: &Value) -> bool {
    let states_it = |entry: &Value| {
        entry["operation"] == "Apply"
            && matches!(
                entry["manager"].as_str(),
                Some("kustomize-controller" | "argocd-controller" | keys::FIELD_MANAGER)
            )
            && entry["fieldsV1"]["f:spec"]["f:suspend"].is_object()
    };
    helm_release["metadata"]["managedFields"].as_array().into_iter().flatten().any(states_it)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_namespace_becomes_part_of_the_name_and_leaves_the_records_where_they_are() {
        let of = |spec: Value| json!({"metadata": {"name": "web", "namespace": "gitops"}, "spec": spec});
        let release = |name: &str, namespace: &str| ReleaseId { name: name.into(), namespace: namespace.into() };
        assert!(installs(&of(json!({})), &release("web", "gitops"), "gitops"));
        let targeted = of(json!({"targetNamespace": "shop"}));
        assert!(installs(&targeted, &release("shop-web", "shop"), "gitops"));
        assert!(!installs(&targeted, &release("shop-web", "shop"), "shop"));
        assert!(!installs(&of(json!({"kubeConfig": {}})), &release("web", "gitops"), "gitops"));
        assert_eq!(shortened("a".repeat(54)).len(), LONGEST_RELEASE_NAME);
    }
}
