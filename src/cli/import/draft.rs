//! A sync in the making. Fields are taken out of the original one by one, so whatever is left can be named.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{KustomizationSync, KustomizationSyncSpec, Patch, Source, Target};
use crate::cli::{Context, Error, Result, create};

/// Labels and annotations with which tools track an object. On a sync they would make it look like theirs to prune.
const BOOKKEEPING: [&str; 9] = [
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/refresh",
    "argocd.argoproj.io/tracking-id",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    "reconcile.fluxcd.io/requestedAt",
    crate::api::keys::PART_OF,
];

/// The group, kind, namespace and name of a manifest.
pub struct Identity {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Identity {
    pub fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).map(String::from);
        Self {
            group: text("/apiVersion").and_then(|v| Some(v.split_once('/')?.0.into())).unwrap_or_default(),
            kind: text("/kind").unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name").unwrap_or_default(),
        }
    }

    pub fn is(&self, (group, kind): (&str, &str)) -> bool {
        self.group == group && self.kind == kind
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// Something of the original that the sync does not have.
#[derive(PartialEq, Eq, Hash)]
pub struct Gap {
    field: String,
    why: String,
    /// The sync might apply other objects than the original did, or elsewhere, so it starts suspended.
    suspends: bool,
}

impl Gap {
    pub fn harmless(field: &str, why: impl Into<String>) -> Self {
        Self { field: field.into(), why: why.into(), suspends: false }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.field, self.why, if self.suspends { "; imported as suspended" } else { "" })
    }
}

/// What is still unread of a part of the original.
pub struct Fields {
    path: String,
    value: Value,
}

impl Fields {
    pub fn new(path: impl Into<String>, value: Value) -> Self {
        Self { path: path.into(), value }
    }

    pub fn name(&self, field: &str) -> String {
        format!("{}.{field}", self.path)
    }

    /// Removes a field, given with dots. An empty value counts as absent, as it does in Go.
    pub fn take<T: DeserializeOwned>(&mut self, field: &str) -> Result<Option<T>> {
        let value = field.split('.').try_fold(&mut self.value, |value, key| value.get_mut(key)).map(Value::take);
        match value.filter(|value| !value.is_null() && value != "") {
            Some(value) => serde_json::from_value(value).context(self.name(field)),
            None => Ok(None),
        }
    }

    pub fn take_or_default<T: DeserializeOwned + Default>(&mut self, field: &str) -> Result<T> {
        Ok(self.take(field)?.unwrap_or_default())
    }

    /// Removes a list of objects.
    pub fn take_each(&mut self, field: &str) -> Result<Vec<Self>> {
        let items: Vec<Value> = self.take_or_default(field)?;
        Ok(items.into_iter().map(|item| Self::new(self.name(field), item)).collect())
    }

    /// Removes a field and tells whether it asked for anything.
    pub fn discard(&mut self, field: &str) -> bool {
        self.take::<Value>(field).ok().flatten().is_some_and(|value| !unread(String::new(), &value).is_empty())
    }
}

/// The paths of the values that are set in `value`.
fn unread(path: String, value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| unread(format!("{path}.{key}"), value)).collect(),
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::Array(items) if items.is_empty() => Vec::new(),
        _ => vec![path],
    }
}

pub struct Draft {
    pub sync: KustomizationSync,
    gaps: Vec<Gap>,
}

impl Draft {
    /// Starts from the original's metadata, less the keys under the tool's `domain`.
    pub fn new(original: &Value, namespace: Option<String>, domain: &str) -> Result<Self> {
        let mut sync =
            KustomizationSync::new(&Identity::of(original).name, KustomizationSyncSpec::new(Source::default()));
        sync.metadata.namespace = namespace;
        let mut draft = Self { sync, gaps: Vec::new() };
        let mut metadata = Fields::new("metadata", original["metadata"].clone());
        draft.sync.metadata.labels = draft.own_keys(&mut metadata, "labels", domain)?;
        draft.sync.metadata.annotations = draft.own_keys(&mut metadata, "annotations", domain)?;
        Ok(draft)
    }

    fn own_keys(
        &mut self,
        metadata: &mut Fields,
        field: &str,
        domain: &str,
    ) -> Result<Option<BTreeMap<String, String>>> {
        use crate::api::keys::{ARGO_SYNC_OPTIONS, FLUX_PRUNE};
        let mut pairs: BTreeMap<String, String> = metadata.take_or_default(field)?;
        pairs.retain(|key, _| {
            let is_tools = key.contains(domain) && ![FLUX_PRUNE, ARGO_SYNC_OPTIONS].contains(&key.as_str());
            let is_bookkeeping = BOOKKEEPING.contains(&key.as_str());
            if is_tools && !is_bookkeeping {
                self.note(&metadata.name(field), format!("{key} has no equivalent"));
            }
            !is_tools && !is_bookkeeping
        });
        Ok(Some(pairs).filter(|pairs| !pairs.is_empty()))
    }

    pub fn spec(&mut self) -> &mut KustomizationSyncSpec {
        &mut self.sync.spec
    }

    /// Records a difference that changes nothing about which objects are applied.
    pub fn note(&mut self, field: &str, why: impl Into<String>) {
        self.record(Gap::harmless(field, why));
    }

    /// Records a difference that someone must settle before the sync may run.
    pub fn suspend(&mut self, field: &str, why: impl Into<String>) {
        self.sync.spec.suspend = true;
        self.record(Gap { suspends: true, ..Gap::harmless(field, why) });
    }

    fn record(&mut self, gap: Gap) {
        if !self.gaps.contains(&gap) {
            self.gaps.push(gap);
        }
    }

    /// Takes fields that have no equivalent and no bearing on the objects.
    pub fn note_any(&mut self, fields: &mut Fields, table: &[(&str, &str)]) {
        for (field, instead) in table {
            if fields.discard(field) {
                self.note(&fields.name(field), format!("has no equivalent; {instead}"));
            }
        }
    }

    /// Takes fields that have no equivalent and do change the objects.
    pub fn suspend_for_any(&mut self, fields: &mut Fields, table: &[(&str, &str)]) {
        for (field, instead) in table {
            if fields.discard(field) {
                self.suspend(&fields.name(field), format!("has no equivalent; {instead}"));
            }
        }
    }

    /// Names what nothing has taken. A field we do not know could mean anything.
    pub fn close(&mut self, fields: Fields) {
        for path in unread(fields.path, &fields.value) {
            self.suspend(&path, "is not known to this importer");
        }
    }

    /// Merges `body` into every object of the kinds that the regular expression matches.
    pub fn merge_into(&mut self, kinds: &str, body: &Value) {
        // A patch with a target must have a kind and a name, which are then not used.
        let mut patch = json!({"apiVersion": "v1", "kind": "Any", "metadata": {"name": "any"}});
        json_patch::merge(&mut patch, body);
        self.sync.spec.patches.push(Patch {
            patch: yaml::to_yaml(&patch),
            target: Some(Target { kind: Some(kinds.into()), ..Target::default() }),
            options: None,
        });
    }

    pub fn finish(self) -> Result<(KustomizationSync, Vec<Gap>)> {
        create::check(&self.sync)?;
        Ok((self.sync, self.gaps))
    }
}

/// The branch or tag that a full reference such as `refs/heads/main` names.
pub fn full_reference(name: &str) -> Result<crate::api::GitRef> {
    let below = |prefix| name.strip_prefix(prefix).map(String::from);
    match (below("refs/heads/"), below("refs/tags/")) {
        (None, None) => {
            Err(Error::new(format!("it follows {name}, and a sync follows only branches, tags and commits")))
        }
        (branch, tag) => Ok(crate::api::GitRef { branch, tag, ..Default::default() }),
    }
}
