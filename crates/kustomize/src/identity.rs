//! What makes two objects the same one, as kustomize sees it.

use std::fmt;

use compact_str::CompactString;

use super::decode::{Decoded, Fields, Record};
use yaml::Node;

/// The scope of a cluster-scoped object. A patch target's regex is matched against this very text.
pub const NO_NAMESPACE: &str = "_non_namespaceable_";

#[derive(Clone, Copy, Debug, Default)]
pub struct Id<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
    /// As written.
    pub namespace: &'a str,
    /// The namespace that counts: `default` for none, or [`NO_NAMESPACE`].
    pub scope: &'a str,
}

impl<'a> Id<'a> {
    /// `cluster_scoped` says so for a kind that only a custom schema knows.
    pub fn of(object: &'a Node, cluster_scoped: bool) -> Self {
        let (group, version) = split_api_version(object.text_at("apiVersion"));
        let (name, namespace) = object
            .get("metadata")
            .map_or(("", ""), |metadata| (metadata.text_at("name"), metadata.text_at("namespace")));
        Self { group, version, kind: object.text_at("kind"), name, namespace, scope: "" }.scoped(cluster_scoped)
    }

    /// Works out `scope` from the rest.
    pub fn scoped(self, cluster_scoped: bool) -> Self {
        let scope = if cluster_scoped || self.is_cluster_kind() { NO_NAMESPACE } else { or_default(self.namespace) };
        Self { scope, ..self }
    }

    /// Equal for two ids of the same object.
    pub fn key(&self) -> [&'a str; 5] {
        [self.name, self.kind, self.scope, self.group, self.version]
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }

    /// The cluster-scoped kinds of Kubernetes 1.21. kustomize gives every later one a namespace.
    fn is_cluster_kind(&self) -> bool {
        let group = match self.kind {
            "ComponentStatus" | "Namespace" | "Node" | "NodeProxyOptions" | "PersistentVolume" => "",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io",
            "CustomResourceDefinition" => "apiextensions.k8s.io",
            "APIService" => "apiregistration.k8s.io",
            "CertificateSigningRequest" => "certificates.k8s.io",
            "FlowSchema" | "PriorityLevelConfiguration" => "flowcontrol.apiserver.k8s.io",
            "IngressClass" => "networking.k8s.io",
            "RuntimeClass" => "node.k8s.io",
            "PodSecurityPolicy" => "policy",
            "ClusterRole" | "ClusterRoleBinding" => "rbac.authorization.k8s.io",
            "PriorityClass" => "scheduling.k8s.io",
            "CSIDriver" | "CSINode" | "StorageClass" | "VolumeAttachment" => "storage.k8s.io",
            _ => return false,
        };
        self.group == group
            && match self.version {
                "v1" => !matches!(group, "policy" | "flowcontrol.apiserver.k8s.io"),
                "v1beta1" => !group.is_empty(),
                _ => false,
            }
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace {
            "" => write!(out, "{} {}", self.kind, self.name),
            namespace => write!(out, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

pub fn or_default(namespace: &str) -> &str {
    if namespace.is_empty() { "default" } else { namespace }
}

pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Selects kinds. An empty part matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Gvk {
    pub group: CompactString,
    pub version: CompactString,
    pub kind: CompactString,
}

impl Gvk {
    pub fn selects(&self, id: &Id) -> bool {
        let fits = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
        fits(&self.kind, id.kind) && fits(&self.group, id.group) && fits(&self.version, id.version)
    }

    /// A nameless id of this kind.
    pub fn id(&self) -> Id<'_> {
        Id { group: &self.group, version: &self.version, kind: &self.kind, ..Id::default() }
    }
}

impl Record for Gvk {
    fn read(fields: &mut Fields) -> Decoded<Self> {
        Ok(Self { group: fields.get("group")?, version: fields.get("version")?, kind: fields.get("kind")? })
    }
}
