//! The parts of the spec that change what is built.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SecretRef;

/// A tool whose way of building a sync can follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Tool {
    Flux,
    #[serde(rename = "ArgoCD")]
    ArgoCd,
}

/// An entry of a kustomization's `replicas`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replicas {
    /// The name of a workload.
    #[schemars(length(min = 1))]
    pub name: String,
    /// How many Pods it has.
    #[schemars(range(min = 0))]
    pub count: i32,
}

/// An entry of a kustomization's `images`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// The image to change, without its tag.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The name to use in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_name: Option<String>,
    /// The tag to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new_tag: Option<String>,
    /// The digest to use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// An inline entry of a kustomization's `patches`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// A strategic-merge or JSON 6902 patch, as YAML or JSON text.
    #[schemars(length(min = 1))]
    pub patch: String,
    /// The objects to patch. A strategic-merge patch that names its object needs none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    /// What a strategic-merge patch may change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<PatchOptions>,
}

/// What a strategic-merge patch may change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchOptions {
    /// Let the patch rename its target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_name_change: bool,
    /// Let the patch change its target's kind.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_kind_change: bool,
}

/// Selects objects as a kustomize patch target does. Whatever is left out matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    /// A regular expression for the whole API group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// A regular expression for the whole API version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// A regular expression for the whole kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A regular expression for the whole name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A regular expression for the whole namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// A label selector, such as `app=web,tier in (front)`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// The same syntax, matched against annotations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
}

/// An entry of a kustomization's `labels`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Labels {
    /// The labels to add to every object.
    pub pairs: BTreeMap<String, String>,
    /// Also add them to selectors and pod templates. A workload's selector cannot change once it exists.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_selectors: bool,
    /// Also add them to pod templates.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub include_templates: bool,
}

/// Variables for `${VAR}` in the built objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Substitute {
    /// Variables given here. They win over those of `from`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// ConfigMaps and Secrets whose keys are variables. Later entries win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub from: Vec<VariableSource>,
    /// `WithVariables` leaves the objects as they are while no variable is set. The default is `Always`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<SubstituteStrategy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SubstituteStrategy {
    Always,
    WithVariables,
}

/// A ConfigMap or Secret whose keys are variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VariableSource {
    /// `ConfigMap` or `Secret`.
    pub kind: VariableKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace, if not the sync's own. The sync's ServiceAccount must be allowed to read it there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// Go on if it does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum VariableKind {
    ConfigMap,
    Secret,
}

/// Decryption of SOPS files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decryption {
    /// A Secret whose keys ending in `.agekey` hold age identities, and those ending in `.asc` PGP private keys.
    pub secret_ref: SecretRef,
}
