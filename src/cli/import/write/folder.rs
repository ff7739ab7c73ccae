//! The directory that holds the syncs of one cluster, and the sync that applies them.
//!
//! The syncs cannot lie beside their originals. A kustomization there would move them to its own namespace, where they
//! would need an account with every right.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::api::{KustomizationSync, KustomizationSyncSpec, Source, Tool};
use crate::cli::import::batch::{Earlier, Item};
use crate::cli::import::checkout::Checkout;
use crate::cli::import::draft::Draft;
use crate::cli::import::fleet::Variables;
use crate::cli::import::names::slug;
use crate::cli::import::original::{Identity, Written};
use crate::cli::{Error, Result, input, output};

/// The directory, at the top of the repository, of all that is written.
pub const TOP: &str = "kusync";
/// On a written sync: its cluster's directory, and the kind, namespace and name of its original.
pub const ORIGINAL: &str = "import.kusync.dev/original";
/// On a written sync whose original must stay for now: a run has seen in the cluster that it has taken over.
pub const ADOPTED: &str = "import.kusync.dev/adopted";

pub struct Folder {
    pub name: String,
    /// The directory from which the old tool starts.
    pub entry: PathBuf,
    directory: PathBuf,
    /// What earlier runs have written.
    pub syncs: Vec<Written>,
}

impl Folder {
    pub fn read(checkout: &Checkout, entry: &Path) -> Result<Self> {
        let name = Some(slug(&checkout.inside(entry))).filter(|name| !name.is_empty()).unwrap_or("cluster".into());
        let directory = checkout.root.join(TOP).join(&name);
        let mut syncs = Vec::new();
        for file in if directory.is_dir() { input::files(&directory)? } else { Vec::new() } {
            syncs.extend(input::objects(&file)?.into_iter().map(|object| Written { object, file: file.clone() }));
        }
        Ok(Self { name, entry: entry.into(), directory, syncs })
    }

    /// The key of the item that a sync was written for, if it is of this cluster.
    pub fn key_of<'a>(&self, sync: &'a Value) -> Option<&'a str> {
        sync["metadata"]["annotations"][ORIGINAL].as_str()?.strip_prefix(&self.name)?.strip_prefix('/')
    }

    pub fn mark(&self, manifest: &mut Value, key: &str) {
        manifest["metadata"]["annotations"][ORIGINAL] = format!("{}/{key}", self.name).into();
    }

    /// The syncs that were written for an original: one, or one for each source of an Application.
    pub fn syncs_of<'a>(&'a self, original: &Identity) -> Vec<&'a Written> {
        let key = format!("{}/{original}", original.kind);
        let is_its = |own: &str| {
            own == key || own.rsplit_once('/').is_some_and(|(own, part)| own == key && part.parse::<u32>().is_ok())
        };
        self.syncs.iter().filter(|sync| self.key_of(&sync.object).is_some_and(is_its)).collect()
    }

    /// By key. A sync that has none is there too, so that its name is not given again.
    pub fn earlier(&self) -> HashMap<String, Earlier> {
        let earlier = |Written { object, .. }: &Written| {
            let sync = Identity::of(object);
            let key = self.key_of(object).map_or_else(|| sync.to_string(), String::from);
            (key, Earlier { sync, is_suspended: is_suspended(object) })
        };
        self.syncs.iter().map(earlier).collect()
    }

    /// The name of the sync that applies the others, and itself.
    pub fn root_name(&self) -> String {
        slug(&format!("{TOP}-{}", self.name))
    }

    /// The directory that the sync named `applier` applies, or else the root.
    pub fn shelf(&self, applier: Option<&str>) -> PathBuf {
        self.directory.join(applier.unwrap_or("syncs"))
    }

    /// A sync that applies other syncs. They report their own health.
    pub fn applier(
        &self,
        checkout: &Checkout,
        name: Option<&str>,
        namespace: &str,
        source: Source,
    ) -> KustomizationSync {
        let mut spec = KustomizationSyncSpec::new(source);
        spec.path = checkout.inside(&self.shelf(name));
        spec.wait = false;
        // Whatever `.sourceignore` says, now or later.
        spec.source_ignore = Some(format!("!/{TOP}/"));
        let mut sync = KustomizationSync::new(&name.map_or_else(|| self.root_name(), String::from), spec);
        sync.metadata.namespace = Some(namespace.into());
        sync
    }

    /// Where this repository is, with the branch and the credentials that the originals use for it.
    pub fn source(&self, checkout: &Checkout, items: &[Item]) -> Result<Source> {
        let root = self.syncs.iter().find(|sync| sync.object["metadata"]["name"] == self.root_name());
        if let Some(root) = root {
            return Ok(serde_json::from_value(root.object["spec"]["source"].clone())?);
        }
        let drafts = items.iter().filter_map(|item| item.draft.as_ref().ok());
        let of_set = |draft: &Draft| draft.fleet.as_ref().and_then(|fleet| fleet.source.clone());
        let sources =
            drafts.map(|draft| (of_set(draft).unwrap_or(draft.sync.spec.source.clone()), &draft.sync.spec.path));
        let is_plain = |text: String| !text.contains("${") && !Variables::are_in(&text);
        let mut sources: Vec<_> = sources
            .filter(|(source, _)| !source.is_absent() && !source.url.starts_with("oci") && checkout.may_be(&source.url))
            .filter(|(source, _)| is_plain(json!(source).to_string()))
            .collect();
        sources.sort_by_key(|(source, path)| checkout.directory(Some(&source.url), path).is_none());
        let stated = sources.into_iter().next().map(|(source, _)| source);
        let found = stated.or_else(|| Some(Source { url: checkout.url()?, ..Source::default() }));
        let mut source =
            found.ok_or_else(|| Error::new("cannot tell the URL of this repository; give it a git remote"))?;
        // No tag or commit of today has the syncs.
        source.reference = source.reference.filter(|reference| reference.branch.is_some());
        Ok(source)
    }
}

pub fn is_suspended(sync: &Value) -> bool {
    sync["spec"]["suspend"] == true || sync["spec"]["template"]["spec"]["suspend"] == true
}

/// The manifest of an applier that fills in the variables of `parent`, as Flux did in the originals.
pub fn with_variables(mut applier: KustomizationSync, parent: &KustomizationSync) -> Result<Value> {
    applier.spec.build_as = Some(Tool::Flux);
    applier.spec.substitute = parent.spec.substitute.clone();
    output::manifest_of(&applier)
}
