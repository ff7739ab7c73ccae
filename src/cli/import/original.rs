//! The old tool's objects, as the converters get them.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::api::keys;

/// Labels and annotations with which tools track an object. On a sync they would make it look like theirs to prune.
const BOOKKEEPING: [&str; 12] = [
    "argocd.argoproj.io/refresh",
    "reconcile.fluxcd.io/requestedAt",
    keys::ARGO_TRACKING_ID,
    keys::ARGO_TRACKING_LABELS[0],
    keys::ARGO_TRACKING_LABELS[1],
    keys::FLUX_NAME,
    keys::FLUX_NAMESPACE,
    keys::LAST_APPLIED,
    keys::HUB,
    keys::PART_OF,
    keys::SYNC_NAME,
    keys::SYNC_NAMESPACE,
];

pub fn is_bookkeeping(key: &str) -> bool {
    BOOKKEEPING.contains(&key)
}

/// An object as its file has it.
#[derive(Clone, PartialEq)]
pub struct Written {
    pub object: Value,
    pub file: PathBuf,
}

/// One object that was read. A file that several parents build gives one for each.
#[derive(Clone)]
pub struct Original {
    /// As the cluster holds it, or would once its parent has built it.
    pub object: Value,
    /// `None` if it comes from a cluster, a pipe or a chart's templates.
    pub written: Option<Written>,
    /// The original that applies it, by its place in the same list. Parents come before their children.
    pub parent: Option<usize>,
    /// Its parent replaces `${VAR}` in it with values that only the cluster has.
    pub awaits_variables: bool,
    /// Why `object` may not be what the cluster holds.
    pub doubt: Option<String>,
    /// The directory of the files from which its cluster starts. `None` if nothing in the working tree applies it.
    pub entry: Option<PathBuf>,
}

impl Original {
    pub fn plain(object: Value) -> Self {
        Self { object, written: None, parent: None, awaits_variables: false, doubt: None, entry: None }
    }

    /// Its parent, that one's parent, and so on.
    pub fn ancestors<'a>(&self, all: &'a [Self]) -> impl Iterator<Item = &'a Self> + use<'a> {
        let at = |index: Option<usize>| all.get(index?);
        std::iter::successors(at(self.parent), move |ancestor| at(ancestor.parent))
    }

    pub fn identity(&self) -> Identity {
        Identity::of(&self.object)
    }

    /// The object as one would commit it: without what the cluster and the tools have added.
    pub fn manifest(&self) -> Value {
        let object = self.written.as_ref().map_or(&self.object, |written| &written.object);
        let mut metadata = json!({"name": object["metadata"]["name"]});
        if let Some(namespace) = self.identity().namespace {
            metadata["namespace"] = namespace.into();
        }
        for field in ["labels", "annotations"] {
            let pairs = object["metadata"][field].as_object().into_iter().flatten();
            for (key, value) in pairs.filter(|(key, _)| !is_bookkeeping(key)) {
                metadata[field][key] = value.clone();
            }
        }
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]})
    }
}

/// The group, kind, namespace and name of a manifest.
#[derive(Clone, PartialEq, Eq, Hash)]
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
