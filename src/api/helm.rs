//! `spec.helm`: a chart and its values.

use kube::KubeSchema;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{SecretRef, VariableKind, Verify};

/// A Helm chart and its values. Later values win: the chart's own, `valuesFiles`, `valuesFrom`, `values`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("has(self.repo) || !(has(self.chart) || has(self.version) || has(self.verify))")
        .message("chart, version and verify need repo; without repo, spec.path is the chart"),
    validation = Rule::new("!has(self.repo) || has(self.chart) || self.repo.startsWith('oci')")
        .message("name the chart to take from repo"),
)]
#[serde(rename_all = "camelCase")]
pub struct Helm {
    /// A chart repository, as `https://…` or `http://…`, or a registry, as `oci://…` or `oci+http://…`. Without it, `path` is the chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    #[x_kube(
        validation = Rule::new("self.matches('^(https?|oci|oci[+]http)://[^/]')")
            .message("must start with https://, http://, oci:// or oci+http://"),
        validation = Rule::new("!self.matches('^[a-z+]+://[^/@]*:[^/]*@')")
            .message("must not hold a password: put username and password in a Secret and name it in helm.secretRef"),
    )]
    pub repo: Option<String>,
    /// The chart's name in `repo`. In a registry, the default is the last part of `repo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub chart: Option<String>,
    /// A version, a range such as `6.x`, or a digest as `sha256:…` or `1.2.3@sha256:…`. The default is the newest release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,
    /// A Secret with credentials for `repo` and for the chart's dependencies, with the keys of `source.secretRef`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
    /// Use only a chart that has a cosign signature by a listed key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// What the templates see as `.Release.Name`. The default is the sync's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub release_name: Option<String>,
    /// Files of `source`, relative to `path`, or else files of the chart. They may be encrypted with SOPS.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 1024)))]
    pub values_files: Vec<String>,
    /// Leave out the `valuesFiles` that do not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_missing_values_files: bool,
    /// ConfigMaps and Secrets that hold values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values_from: Vec<ValuesSource>,
    /// Values given here.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub values: Map<String, Value>,
    /// Leave out what is in the chart's `crds/`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_crds: bool,
    /// Leave out the chart's hooks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_hooks: bool,
    /// Do not check the values against the chart's `values.schema.json`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_schema_validation: bool,
    /// The chart's version with the suffix that Flux gave it, such as `1.2.3+4f9c0d2e71ab`. The templates see it for as
    /// long as the chart is at `1.2.3`. The default is the version in the record of an adopted release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub recorded_version: Option<String>,
}

/// One key of a ConfigMap or Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    /// `ConfigMap` or `Secret`.
    pub kind: VariableKind,
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its namespace, if not the sync's own. The sync's ServiceAccount must be allowed to read it there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// The key to read. The default is `values.yaml`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
    /// The key holds one value, which goes here, such as `auth.password`. Without it, the key holds a values file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub target_path: Option<String>,
    /// With `targetPath`, the value is text even if it looks like a number, a boolean or a list.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
    /// Go on if the object or the key does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl ValuesSource {
    pub fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("values.yaml")
    }
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
