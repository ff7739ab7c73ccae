//! How one of Flux's objects names another.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cli::import::fields::Fields;
use crate::cli::import::original::Identity;
use crate::cli::{Error, Result};

pub const SOURCES: &str = "source.toolkit.fluxcd.io";

/// Names a Flux source.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceRef {
    pub api_version: Option<String>,
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl SourceRef {
    /// Takes a reference that an object of the namespace `home` makes.
    pub fn take(fields: &mut Fields, field: &str, home: Option<&str>) -> Result<Self> {
        let source: Self =
            fields.take(field)?.ok_or_else(|| Error::new(format!("it has no {}", fields.name(field))))?;
        Ok(Self { namespace: source.namespace.clone().or(home.map(String::from)), ..source })
    }

    pub fn names(&self, object: &Value) -> bool {
        object["metadata"]["name"] == self.name && {
            let identity = Identity::of(object);
            identity.is((SOURCES, &self.kind)) && self.reaches(&identity)
        }
    }

    /// The one that it names, in the namespace in which it is looked for.
    pub fn find(&self, objects: &[Value]) -> Result<Value> {
        let Self { kind, name, .. } = self;
        let mut named = objects.iter().filter(|object| self.names(object));
        let Some(first) = named.next() else {
            return Err(Error::new(format!(
                "its {kind} {name} was not found; add the file that has it with -f, or read the cluster"
            )));
        };
        if named.any(|other| other["spec"] != first["spec"]) {
            return Err(Error::new(format!(
                "more than one {kind} is named {name}; import one cluster's files at a time"
            )));
        }
        let mut found = first.clone();
        if let Some(namespace) = &self.namespace {
            found["metadata"]["namespace"] = namespace.as_str().into();
        }
        Ok(found)
    }

    /// Files often leave the namespace to a kustomization above them, so an absent one matches any.
    pub fn reaches(&self, object: &Identity) -> bool {
        self.namespace.is_none() || object.namespace.is_none() || self.namespace == object.namespace
    }
}
