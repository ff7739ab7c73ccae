//! A directory without a kustomization: every manifest below it.

use std::hash::BuildHasher;
use std::path::Path;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use yaml::Node;

use super::directory::Directory;
use super::layer::{Build, Gathered, Layer};
use super::{Entry, EntryKind, Error, KUSTOMIZATION_FILES, Location, Result, Role, read};

/// Part of the name that stands in for that of a hook with a `generateName`, since a build needs a name for each object.
pub const UNNAMED_HOOK: &str = "unnamed-hook-";

fn name_hook(document: &mut Node, file: &str) {
    let place = FixedState::default().hash_one((file, document.line())) as u32;
    let Some(metadata) = document.get_mut("metadata") else { return };
    let marks =
        |annotations: &Node| annotations.get("argocd.argoproj.io/hook").or(annotations.get("helm.sh/hook")).is_some();
    let prefix = metadata.text_at("generateName");
    if metadata.text_at("name").is_empty() && !prefix.is_empty() && metadata.get("annotations").is_some_and(marks) {
        let name = Node::string(format!("{prefix}{UNNAMED_HOOK}{place:08x}"));
        metadata.as_map_mut().into_iter().for_each(|fields| fields.set("name", name.clone()));
    }
}

fn extension(name: &str) -> String {
    Path::new(name).extension().and_then(|text| text.to_str()).unwrap_or_default().to_ascii_lowercase()
}

impl Build<'_> {
    /// What the host ignores is skipped, and so are charts and whatever has neither `apiVersion` nor `kind`. A directory
    /// with a kustomization is built as a base. Broken YAML is an error, since skipping it would prune its objects.
    pub fn gather_plain(&mut self, layer: &Layer, gathered: &mut Gathered) -> Result<()> {
        let mut seen = HashSet::from_iter([layer.dir.path.clone()]);
        let mut pending = vec![layer.dir.clone()];
        while let Some(dir) = pending.pop() {
            for name in dir.list()? {
                let Some(entry) = self.candidate(&dir, &name)?.filter(|entry| seen.insert(entry.path.clone())) else {
                    continue;
                };
                let path = dir.join(&name);
                let relative = path.strip_prefix(&layer.dir.path).ok().and_then(Path::to_str).unwrap_or(&name);
                if entry.kind == EntryKind::File {
                    self.gather_manifests(layer, relative, entry, gathered)?;
                    continue;
                }
                let inner = dir.enter(entry)?;
                if self.has_any(&inner, &KUSTOMIZATION_FILES)? {
                    self.include(layer, relative, inner, false, gathered)?;
                } else if self.has_any(&inner, &["Chart.yaml"])? {
                    self.warn(inner.location("Chart.yaml"), || {
                        "this chart is left out; give it a sync of its own, or list it in .sourceignore".into()
                    });
                } else {
                    pending.push(inner);
                }
            }
        }
        Ok(())
    }

    /// Objects that the caller has made, each with the file to name as its origin.
    pub fn gather_given(
        &mut self,
        layer: &Layer,
        given: &[(String, serde_json::Value)],
        gathered: &mut Gathered,
    ) -> Result<()> {
        for (file, object) in given {
            let mut document = Node::from_json(object);
            name_hook(&mut document, file);
            let origin = Location { file: file.as_str().into(), line: 0 };
            self.add(layer, Some(file), read::from_documents(vec![document], b"", &origin)?, gathered)?;
        }
        Ok(())
    }

    /// The entry, if it is a directory or may hold manifests.
    fn candidate(&self, dir: &Directory, name: &str) -> Result<Option<Entry>> {
        let found = dir.find(name);
        let kind = found.as_ref().map_or(EntryKind::File, |entry| entry.kind);
        let wanted = kind == EntryKind::Directory || matches!(extension(name).as_str(), "yaml" | "yml" | "json");
        if !wanted || self.ignores(dir, name, kind)? {
            return Ok(None);
        }
        found.map_or_else(|| dir.resolve(name), Ok).map(Some)
    }

    fn has_any(&self, dir: &Directory, names: &[&str]) -> Result<bool> {
        for name in names {
            if dir.has_file(name) && !self.ignores(dir, name, EntryKind::File)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn ignores(&self, dir: &Directory, name: &str, kind: EntryKind) -> Result<bool> {
        let ignored = self.host.ignores(&dir.join(name), kind);
        ignored.map_err(|cause| Error::host(format!("cannot list {}", dir.label()), cause))
    }

    fn gather_manifests(&mut self, layer: &Layer, name: &str, entry: Entry, gathered: &mut Gathered) -> Result<()> {
        let file = self.open(layer.dir.read_entry(entry)?, Some(Role::Resource))?;
        // Much JSON that is no manifest has comments, and is not even YAML.
        if extension(name) == "json" && memchr::memmem::find(&file.bytes, b"\"apiVersion\"").is_none() {
            return Ok(());
        }
        let mut documents = read::documents(&file.bytes, &file.location, &mut self.budget)?;
        documents.retain(|document| document.get("apiVersion").or(document.get("kind")).is_some());
        documents.iter_mut().for_each(|document| name_hook(document, name));
        self.add(layer, Some(name), read::from_documents(documents, &file.bytes, &file.location)?, gathered)
    }
}
