//! A sync in the making. Fields are taken out of the original one by one, so whatever is left can be named.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::fields::Fields;
use super::fleet::{Fleet, Variables};
use super::original::{Identity, is_bookkeeping};
use crate::api::{Helm, KustomizationSync, KustomizationSyncSpec, SecretRef, Source};
use crate::cli::{Error, Result, create, output};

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
    /// For a set, of which `sync` is then the template.
    pub fleet: Option<Fleet>,
    gaps: Vec<Gap>,
}

impl Draft {
    /// Starts from the original's metadata, less the keys under the tool's `domain`.
    pub fn new(original: &Value, namespace: Option<String>, domain: &str) -> Result<Self> {
        let mut sync =
            KustomizationSync::new(&Identity::of(original).name, KustomizationSyncSpec::new(Source::default()));
        sync.metadata.namespace = namespace;
        let mut draft = Self { sync, fleet: None, gaps: Vec::new() };
        let mut metadata = Fields::new("metadata", original["metadata"].clone());
        draft.sync.metadata.labels = draft.own_keys(&mut metadata, "labels", domain)?;
        draft.sync.metadata.annotations = draft.own_keys(&mut metadata, "annotations", domain)?;
        Ok(draft)
    }

    pub fn own_keys(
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

    pub fn helm(&mut self) -> &mut Helm {
        self.sync.spec.helm.get_or_insert_default()
    }

    /// Takes the reference to a Secret of the namespace `home`. A sync reads credentials only in its own.
    pub fn secret(&mut self, fields: &mut Fields, field: &str, home: Option<&str>) -> Result<Option<SecretRef>> {
        let secret: Option<SecretRef> = fields.take(field)?;
        if let Some(SecretRef { name }) = &secret {
            self.needs_secret(&fields.name(field), name, home);
        }
        Ok(secret)
    }

    pub fn needs_secret(&mut self, field: &str, name: &str, home: Option<&str>) {
        if let (Some(from), Some(to)) = (self.foreign(home), &self.sync.metadata.namespace) {
            self.note(field, format!("copy the Secret {name} from the namespace {from} to {to}"));
        }
    }

    /// A namespace as the spec names it, which is not at all if it is the sync's own.
    pub fn foreign(&self, namespace: Option<&str>) -> Option<String> {
        namespace.filter(|namespace| Some(*namespace) != self.sync.metadata.namespace.as_deref()).map(String::from)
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

    /// Fails if the API server would refuse the sync, or if its URL holds a password.
    pub fn check(&self) -> Result {
        let repo = self.sync.spec.helm.as_ref().and_then(|helm| helm.repo.as_deref());
        for url in [self.sync.spec.url()].into_iter().chain(repo) {
            let mut sync = self.sync.clone();
            sync.spec.source.url = match &self.fleet {
                Some(_) if Variables::open(url) => format!("https://{url}"),
                _ => url.into(),
            };
            create::check(&sync)?;
        }
        Ok(())
    }

    /// The sync or the set as one would commit it.
    pub fn manifest(&self) -> Result<Value> {
        let sync = output::manifest_of(&self.sync)?;
        Ok(match &self.fleet {
            Some(fleet) => fleet.manifest(sync),
            None => sync,
        })
    }

    pub fn into_gaps(self) -> Vec<Gap> {
        self.gaps
    }
}

/// `file` as seen from `directory`. Both are given from the top of one repository.
pub fn relative(directory: &str, file: &str) -> String {
    let steps = |path: &str| -> Vec<String> {
        let clean = kustomize::clean(&std::path::Path::new("/").join(path));
        clean.iter().skip(1).map(|step| step.to_string_lossy().into_owned()).collect()
    };
    let (from, to) = (steps(directory), steps(file));
    let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
    let up = std::iter::repeat_n("..".to_owned(), from.len() - shared);
    up.chain(to.into_iter().skip(shared)).collect::<Vec<_>>().join("/")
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
