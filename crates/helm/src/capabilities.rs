//! What a chart is told about the cluster.

use crate::{Error, Result};

/// What `helm template` 4.2 assumes without a cluster.
const KUBE_VERSION: [u64; 3] = [1, 36, 0];
/// Likewise, by group, in Helm's order.
const API_VERSIONS: &[(&str, &str)] = &[
    ("admissionregistration.k8s.io", "v1 v1alpha1 v1beta1"),
    ("internal.apiserver.k8s.io", "v1alpha1"),
    ("apps", "v1 v1beta1 v1beta2"),
    ("authentication.k8s.io", "v1 v1alpha1 v1beta1"),
    ("authorization.k8s.io", "v1 v1beta1"),
    ("autoscaling", "v1 v2"),
    ("batch", "v1 v1beta1"),
    ("certificates.k8s.io", "v1 v1beta1 v1alpha1"),
    ("coordination.k8s.io", "v1alpha2 v1beta1 v1"),
    ("discovery.k8s.io", "v1 v1beta1"),
    ("events.k8s.io", "v1 v1beta1"),
    ("extensions", "v1beta1"),
    ("flowcontrol.apiserver.k8s.io", "v1 v1beta1 v1beta2 v1beta3"),
    ("networking.k8s.io", "v1 v1beta1"),
    ("node.k8s.io", "v1 v1alpha1 v1beta1"),
    ("policy", "v1 v1beta1"),
    ("rbac.authorization.k8s.io", "v1 v1beta1 v1alpha1"),
    ("resource.k8s.io", "v1 v1beta2 v1beta1 v1alpha3"),
    ("scheduling.k8s.io", "v1alpha2 v1beta1 v1"),
    ("storage.k8s.io", "v1beta1 v1 v1alpha1"),
    ("storagemigration.k8s.io", "v1beta1"),
    ("apiextensions.k8s.io", "v1beta1 v1"),
];

/// The default is that of `helm template`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    pub kube_version: KubeVersion,
    /// Such as `apps/v1`. A real cluster's also has each kind, as `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

impl Default for Capabilities {
    fn default() -> Self {
        let grouped = API_VERSIONS
            .iter()
            .flat_map(|(group, versions)| versions.split(' ').map(move |version| format!("{group}/{version}")));
        Self {
            kube_version: KubeVersion::of(&KUBE_VERSION),
            api_versions: ["v1".into()].into_iter().chain(grouped).collect(),
        }
    }
}

impl Capabilities {
    /// The default, with `--kube-version` and `--api-versions`.
    pub fn assumed(kube_version: Option<&str>, api_versions: &[String]) -> Result<Self> {
        let mut capabilities = Self::default();
        if let Some(version) = kube_version.filter(|version| !version.is_empty()) {
            capabilities.kube_version = KubeVersion::parse(version)?;
        }
        capabilities.api_versions.extend(api_versions.iter().flat_map(|list| list.split(',')).map(String::from));
        Ok(capabilities)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KubeVersion {
    pub(crate) version: String,
    pub(crate) major: String,
    pub(crate) minor: String,
    /// What a chart's `kubeVersion` is held against.
    pub(crate) compared: String,
}

impl KubeVersion {
    /// From a user's text, such as `1.30` or `v1.30.2-gke.1`.
    pub fn parse(text: &str) -> Result<Self> {
        let bare = text.strip_prefix('v').unwrap_or(text);
        let digits = bare.split(|c: char| !c.is_ascii_digit() && c != '.').next().unwrap_or_default();
        let numbers: Vec<u64> = digits.split('.').map_while(|number| number.parse().ok()).collect();
        if numbers.len() < 2 {
            return Err(Error::Chart(format!("{text:?} is not a Kubernetes version such as 1.34.0")));
        }
        Ok(Self { version: format!("v{bare}"), ..Self::of(&numbers) })
    }

    /// From the fields of an API server's `/version`.
    pub fn of_server(git_version: &str, major: &str, minor: &str) -> Self {
        Self { version: git_version.into(), major: major.into(), minor: minor.into(), compared: git_version.into() }
    }

    fn of(numbers: &[u64]) -> Self {
        let numbers: Vec<_> = numbers.iter().map(u64::to_string).collect();
        Self::of_server(&format!("v{}", numbers.join(".")), &numbers[0], &numbers[1])
    }
}
