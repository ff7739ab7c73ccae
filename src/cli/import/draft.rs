//! A sync in the making. Fields are taken out of the original one by one, so whatever is left can be named.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::fields::Fields;
use super::original::{Identity, is_bookkeeping};
use crate::api::{KustomizationSync, KustomizationSyncSpec, Source};
use crate::cli::{Error, Result, create};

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
        use crate::api::keys::{ARGO_SYNC_OPTIONS, ARGO_WAVE, FLUX_PRUNE};
        let mut pairs: BTreeMap<String, String> = metadata.take_or_default(field)?;
        pairs.retain(|key, _| {
            let is_tools = key.contains(domain) && ![FLUX_PRUNE, ARGO_SYNC_OPTIONS, ARGO_WAVE].contains(&key.as_str());
            let is_bookkeeping = is_bookkeeping(key);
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
        for path in fields.unread() {
            self.suspend(&path, "is not known to this importer");
        }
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
