//! How one of Flux's objects names another.

use serde::{Deserialize, Serialize};

use crate::cli::import::original::Identity;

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
    /// Files often leave the namespace to a kustomization above them, so an absent one matches any.
    pub fn reaches(&self, object: &Identity) -> bool {
        self.namespace.is_none() || object.namespace.is_none() || self.namespace == object.namespace
    }
}
