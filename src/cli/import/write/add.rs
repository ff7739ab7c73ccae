//! The first step of a rewrite: the syncs of one cluster are added.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use super::changes::Changes;
use super::folder::{self, Folder};
use super::{documents, text};
use crate::api::Source;
use crate::cli::edit::syntax::Document;
use crate::cli::import::batch::Item;
use crate::cli::import::checkout::Checkout;
use crate::cli::import::files::is_complete;
use crate::cli::import::flux;
use crate::cli::import::names::slug;
use crate::cli::import::original::{Identity, Original, Written};
use crate::cli::import::report::Report;
use crate::cli::{Result, output};

pub struct Adder<'a> {
    pub folder: &'a Folder,
    pub checkout: &'a Checkout,
    pub all: &'a [Original],
    /// That of the controller.
    pub namespace: &'a str,
    pub changes: &'a mut Changes,
    pub report: &'a mut Report,
    /// The files that have been added.
    pub added: HashSet<PathBuf>,
}

/// The sync of the original's parent, if that can fill in variables for the controller's namespace.
fn filler<'a, 'o>(item: &Item, items: &'a [Item<'o>], all: &[Original], namespace: &str) -> Option<&'a Item<'o>> {
    let parent = item.original.ancestors(all).next()?.identity();
    let found = items.iter().find(|other| other.original.identity() == parent)?;
    (found.draft.is_ok() && found.namespace.as_deref() == Some(namespace)).then_some(found)
}

/// Suspends the syncs whose variables nothing would fill in.
pub fn check_variables(items: &mut [Item], all: &[Original], namespace: &str) {
    for index in 0..items.len() {
        let item = &items[index];
        if item.awaits_variables()
            && filler(item, items, all, namespace).is_none()
            && let Ok(draft) = &mut items[index].draft
        {
            draft.suspend(
                "its parent",
                "substitutes variables in it, and is a tenant's or not imported; write them out",
            );
        }
    }
}

impl Adder<'_> {
    /// Gives the file of the root sync, if that is new.
    pub fn add(mut self, items: Vec<Item>) -> Result<Option<PathBuf>> {
        let is_new = |item: &Item| item.earlier.is_none() && item.draft.is_ok();
        let mut shelves = HashMap::new();
        let mut root = None;
        if items.iter().any(is_new) {
            let source = self.folder.source(self.checkout, &items)?;
            let manifest =
                output::manifest_of(&self.folder.applier(self.checkout, None, self.namespace, source.clone()))?;
            root = self.put_once(self.folder.shelf(None), &manifest);
            for item in items.iter().filter(|item| is_new(item)) {
                shelves.insert(item.key.clone(), self.shelf(item, &items, &source)?);
            }
        }
        for item in items {
            if item.earlier.is_some() {
                if !item.runs() {
                    self.report.note(&item.identity, "stays as it is, because its sync is suspended");
                }
                continue;
            }
            let (key, original) = (item.key.clone(), item.original);
            if let (Some(mut manifest), Some(shelf)) = (self.report.add(item), shelves.remove(&key)) {
                self.folder.mark(&mut manifest, &key);
                let documents = self.documents(original);
                self.put(shelf, &manifest, &documents);
            }
        }
        Ok(root)
    }

    /// The directory for an item. One with variables goes where a sync of its own fills them in.
    fn shelf(&mut self, item: &Item, items: &[Item], source: &Source) -> Result<PathBuf> {
        let parent = filler(item, items, self.all, self.namespace).filter(|_| item.awaits_variables());
        let Some((parent, Ok(draft))) = parent.map(|parent| (parent, &parent.draft)) else {
            return Ok(self.folder.shelf(None));
        };
        let name = slug(&format!("{}-variables", parent.name));
        let applier = self.folder.applier(self.checkout, Some(&name), self.namespace, source.clone());
        let shelf = self.shelf(parent, items, source)?;
        self.put_once(shelf, &folder::with_variables(applier, &draft.sync)?);
        Ok(self.folder.shelf(Some(&name)))
    }

    fn put_once(&mut self, shelf: PathBuf, manifest: &Value) -> Option<PathBuf> {
        let identity = Identity::of(manifest);
        let is_written = self.folder.syncs.iter().any(|sync| Identity::of(&sync.object) == identity)
            || self.added.contains(&shelf.join(format!("{}.yaml", identity.name)));
        (!is_written).then(|| self.put(shelf, manifest, &[]))
    }

    /// Never overwrites a file.
    fn put(&mut self, shelf: PathBuf, manifest: &Value, documents: &[Document]) -> PathBuf {
        let Identity { mut name, .. } = Identity::of(manifest);
        let path = |name: &str| shelf.join(format!("{name}.yaml"));
        // A file of this name would be read as the list of what to apply.
        while name == "kustomization" || path(&name).exists() || self.added.contains(&path(&name)) {
            name += "-sync";
        }
        self.changes.set(&path(&name), Some(text::of(manifest, documents)));
        self.added.insert(path(&name));
        path(&name)
    }

    /// The original's document, then those of its patches and of the sources beside it.
    fn documents(&self, original: &Original) -> Vec<Document> {
        let Some(own) = &original.written else { return Vec::new() };
        let is_related = |other: &&Written| {
            let is_source = other.file.parent() == own.file.parent() && flux::may_use(&own.object, &other.object);
            is_source || is_patch_for(&other.object, &own.object)
        };
        let mut related = vec![own];
        for other in self.all.iter().filter_map(|other| other.written.as_ref()).filter(is_related) {
            if !related.contains(&other) {
                related.push(other);
            }
        }
        let document = |Written { object, file }: &Written| {
            Some(documents::find(&self.changes.read(file).ok()?, &Identity::of(object)).ok()?.0)
        };
        related.into_iter().map_while(document).collect()
    }
}

pub fn is_patch_for(patch: &Value, object: &Value) -> bool {
    patch["kind"] == object["kind"] && patch["metadata"]["name"] == object["metadata"]["name"] && !is_complete(patch)
}
