//! The old tool's objects, as the converters get them.

use std::fmt;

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

/// One object that was read.
pub struct Original {
    /// As the cluster holds it, or would once its parent has built it.
    pub object: Value,
    /// As its file has it, if a parent builds it.
    pub written: Option<Value>,
    /// Why `object` may not be what the cluster holds.
    pub doubt: Option<String>,
}

impl Original {
    pub fn plain(object: Value) -> Self {
        Self { object, written: None, doubt: None }
    }

    pub fn identity(&self) -> Identity {
        Identity::of(&self.object)
    }

    /// The object as one would commit it: without what the cluster and the tools have added.
    pub fn manifest(&self) -> Value {
        let object = self.written.as_ref().unwrap_or(&self.object);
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
#[derive(PartialEq)]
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
