//! What templates gave, cut into documents, told into hooks and others, and put in the order of installing.

use std::collections::BTreeMap;

use crate::fields::Fields;
use crate::{Error, Result};

/// Helm installs these kinds first, in this order, and then all others by their names.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList \
    RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment \
    HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

/// One YAML document. It may hold nothing but comments.
#[derive(Clone, PartialEq, Eq)]
pub struct Manifest {
    /// The template, such as `shop/charts/redis/templates/service.yaml`.
    pub path: String,
    pub kind: String,
    pub name: String,
    pub text: String,
}

/// The text may hold secrets.
impl std::fmt::Debug for Manifest {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}/{} of {}", self.kind, self.name, self.path)
    }
}

/// A document with the annotation `helm.sh/hook`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub manifest: Manifest,
    pub events: Vec<HookEvent>,
    pub weight: i64,
    /// As the chart lists them. With none, Helm acts as for `BeforeHookCreation`.
    pub delete_policies: Vec<DeletePolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletePolicy {
    BeforeHookCreation,
    HookSucceeded,
    HookFailed,
}

impl HookEvent {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pre-install" => Self::PreInstall,
            "post-install" => Self::PostInstall,
            "pre-upgrade" => Self::PreUpgrade,
            "post-upgrade" => Self::PostUpgrade,
            "pre-rollback" => Self::PreRollback,
            "post-rollback" => Self::PostRollback,
            "pre-delete" => Self::PreDelete,
            "post-delete" => Self::PostDelete,
            "test" | "test-success" => Self::Test,
            _ => return None,
        })
    }
}

impl DeletePolicy {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "before-hook-creation" => Self::BeforeHookCreation,
            "hook-succeeded" => Self::HookSucceeded,
            "hook-failed" => Self::HookFailed,
            _ => return None,
        })
    }
}

#[derive(Default)]
pub struct Sorted {
    pub manifests: Vec<Manifest>,
    pub hooks: Vec<Hook>,
    pub warnings: Vec<String>,
}

/// `outputs` holds what each template gave, by its path.
pub fn sort(outputs: BTreeMap<String, Vec<u8>>) -> Result<Sorted> {
    let mut sorted = Sorted::default();
    for (path, output) in outputs {
        let not_text = |_| Error::Template(format!("{path} gives bytes that are not UTF-8; pass them through b64enc"));
        let output = String::from_utf8(output).map_err(not_text)?;
        for text in documents(&output) {
            sorted.add(&path, text).map_err(|error| {
                let above = output[..text.as_ptr().addr() - output.as_ptr().addr()].matches('\n').count();
                let line = above + error.line as usize;
                Error::Template(format!("{path} gives invalid YAML, on line {line} of its output: {}", error.message))
            })?;
        }
    }
    let ranks: BTreeMap<_, _> = INSTALL_ORDER.split(' ').zip(0..).collect();
    let rank = |manifest: &Manifest| (ranks.get(&*manifest.kind).copied().unwrap_or(u32::MAX), manifest.kind.clone());
    sorted.manifests.sort_by_cached_key(rank);
    sorted.hooks.sort_by_cached_key(|hook| rank(&hook.manifest));
    Ok(sorted)
}

impl Sorted {
    fn add(&mut self, path: &str, text: &str) -> Result<(), yaml::Error> {
        let document = yaml::parse_config(text.as_bytes())?;
        let fields = Fields::of(document.as_ref(), "a document")?;
        fields.text("apiVersion")?;
        let metadata = fields.map("metadata")?;
        let annotations = metadata.text_map("annotations")?;
        let manifest =
            Manifest { path: path.into(), kind: fields.text("kind")?, name: metadata.text("name")?, text: text.into() };
        let Some(events) = annotations.get("helm.sh/hook") else {
            self.manifests.push(manifest);
            return Ok(());
        };
        let Some(events) = words(events).map(|name| HookEvent::named(&name)).collect() else {
            self.warnings.push(format!("{path}: a hook is left out, as Helm 4 does not know all of {events:?}"));
            return Ok(());
        };
        let policies = annotations.get("helm.sh/hook-delete-policy").into_iter().flat_map(|list| words(list));
        self.hooks.push(Hook {
            manifest,
            events,
            weight: annotations.get("helm.sh/hook-weight").and_then(|weight| weight.parse().ok()).unwrap_or(0),
            delete_policies: policies.filter_map(|name| DeletePolicy::named(&name)).collect(),
        });
        Ok(())
    }
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|word| word.trim().to_lowercase())
}

/// Cuts as Helm does, without reading the YAML: at each line that starts with `---`, whatever follows on it.
///
/// A cut takes the white space on both sides with it. So the last document alone keeps its final line breaks, and
/// a `---` that directly follows another stays, as the start of the next document.
pub fn documents(text: &str) -> impl Iterator<Item = &str> {
    let is_blank = |c: char| c.is_ascii_whitespace();
    let text = text.trim_start();
    let mut rest = Some(text.strip_prefix("---").map_or(text, |rest| rest.trim_start_matches(is_blank)));
    let separator = memchr::memmem::Finder::new("\n---");
    let pieces = std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(at) = separator.find(text.as_bytes()) else { return Some(text) };
        rest = Some(text[at + 4..].trim_start_matches(is_blank));
        Some(text[..at].trim_end_matches(is_blank))
    });
    pieces.map(str::trim_start).filter(|piece| !piece.is_empty())
}
