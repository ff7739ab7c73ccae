//! `spec.source`: where the manifests come from.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The git repository or OCI artifact to sync from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("!has(self.ref) || (self.url.matches('^oci([+]http)?://') ? !has(self.ref.branch) && !has(self.ref.commit) : !has(self.ref.digest))")
        .message("ref.branch and ref.commit are for git, and ref.digest is for an oci:// URL")
)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The repository: `https://…`, `http://…`, `ssh://…` or `user@host:path` for git; `oci://…` for a registry, or `oci+http://…` for one without TLS.
    #[schemars(length(min = 1, max = 2048))]
    #[x_kube(
        validation = Rule::new("self.matches('^((https?|ssh|oci|oci[+]http)://[^/]|[^/:@]+@[^/:]+:.)')")
            .message("must start with https://, http://, ssh://, oci:// or oci+http://, or have the form user@host:path"),
        validation = Rule::new("!self.matches('^[a-z+]+://[^/@]*:[^/]*@')")
            .message("must not hold a password: put username and password in a Secret and name it in source.secretRef"),
    )]
    pub url: String,
    /// The branch, tag, version range, commit or digest to follow. The default is git's HEAD, or a registry's tag `latest`.
    #[serde(default, rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<GitRef>,
    /// A Secret with credentials: `username` and `password`, `bearerToken`, `identity` and `known_hosts`, `.dockerconfigjson`, `ca.crt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
    /// Apply only revisions that are signed by a listed key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// Accept push webhooks for this sync.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
}

impl Source {
    /// Whether the spec has no `source`, which only one with `helm.repo` may lack.
    pub fn is_absent(&self) -> bool {
        self.url.is_empty()
    }
}

/// One of `branch`, `tag`, `semver`, `commit` and `digest`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("[has(self.branch), has(self.tag), has(self.semver), has(self.commit), has(self.digest)].filter(set, set).size() <= 1")
        .message("set only one of branch, tag, semver, commit and digest")
)]
pub struct GitRef {
    /// A branch name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub branch: Option<String>,
    /// A tag name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub tag: Option<String>,
    /// A version range such as `>=1.2.0 <2.0.0`. The highest tag in it is followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,
    /// A commit id of 40 hex digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9a-fA-F]{40}$"))]
    pub commit: Option<String>,
    /// The digest of an OCI artifact, as `sha256:` and 64 hex digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
}

/// A Secret in the sync's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Signature checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Secret whose values are trusted public keys: OpenPGP or SSH for git, cosign for a registry.
    pub secret_ref: SecretRef,
}

/// Push webhooks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// A Secret whose `token` key is the secret shared with the git host.
    pub secret_ref: SecretRef,
}
