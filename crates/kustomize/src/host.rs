//! The I/O that a build asks its caller for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{EntryKind, Files, Remote};

pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// What a file is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<'a> {
    Resource,
    Patch,
    /// With the key that it gets in the generated object.
    GeneratorFile(&'a str),
    EnvFile,
}

pub trait Host {
    /// Sees a file before it is parsed, and may replace it, as by decrypting it.
    fn open(&self, _role: Role, _path: &Path, bytes: Vec<u8>) -> Result<Vec<u8>, HostError> {
        Ok(bytes)
    }

    /// Whether a directory without a kustomization leaves this out. By default, hidden names are.
    fn ignores(&self, path: &Path, _kind: EntryKind) -> Result<bool, HostError> {
        Ok(path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
    }

    /// A remote base's repository, whose root is `/`. Asked once for each distinct remote of a build.
    fn repository(&self, _remote: &Remote) -> Result<Arc<dyn Files>, HostError> {
        Err("remote bases are not available here".into())
    }

    /// The body of a successful HTTP GET.
    fn download(&self, _url: &str) -> Result<Vec<u8>, HostError> {
        Err("remote files are not available here".into())
    }

    /// Fetches and unpacks a chart. Gives its tree and the directory in it that holds `Chart.yaml`.
    fn helm_pull(&self, _chart: &HelmPull) -> Result<(Arc<dyn Files>, PathBuf), HostError> {
        Err(NO_HELM.into())
    }

    /// What `helm template` prints.
    fn helm_template(&self, _run: &HelmTemplate) -> Result<Vec<u8>, HostError> {
        Err(NO_HELM.into())
    }
}

const NO_HELM: &str = "Helm is not available here";

/// A host that does no I/O.
pub struct Offline;

impl Host for Offline {}

/// Every string is a repository's text, unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HelmPull {
    /// A chart repository's URL, or an `oci://` prefix.
    pub repo: String,
    pub name: String,
    pub version: Option<String>,
    pub devel: bool,
}

/// Every string is a repository's text, unchecked.
#[derive(Clone)]
pub struct HelmTemplate {
    pub files: Arc<dyn Files>,
    /// The chart's directory in `files`.
    pub chart: PathBuf,
    /// Without it or a template, the release is called `release-name`.
    pub release_name: Option<String>,
    pub name_template: Option<String>,
    pub namespace: Option<String>,
    /// What to call each values file, and its content, in order.
    pub values: Vec<(String, Vec<u8>)>,
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
    pub include_crds: bool,
    pub skip_tests: bool,
    pub skip_hooks: bool,
}
