//! A directory without a kustomization: every manifest below it.

use std::path::Path;

use foldhash::HashSet;

use super::layer::{Build, Gathered, Layer};
use super::{EntryKind, KUSTOMIZATION_FILES, Result, Role, read};

impl Build<'_> {
    /// Hidden files are skipped, and so is whatever has neither `apiVersion` nor `kind`. A directory with a
    /// kustomization is built as a base. Broken YAML is an error, since skipping it would prune its objects.
    pub fn gather_plain(&mut self, layer: &Layer, gathered: &mut Gathered) -> Result<()> {
        let mut seen = HashSet::from_iter([layer.dir.path.clone()]);
        let mut pending = vec![layer.dir.clone()];
        while let Some(dir) = pending.pop() {
            for name in dir.list()?.iter().filter(|name| !name.starts_with('.')) {
                let extension = Path::new(name).extension().and_then(|text| text.to_str()).map(str::to_ascii_lowercase);
                let is_manifest = matches!(extension.as_deref(), Some("yaml" | "yml" | "json"));
                let entry = if is_manifest { Some(dir.resolve(name)?) } else { dir.find(name) };
                let wanted = |kind| is_manifest || kind == EntryKind::Directory;
                let Some(entry) = entry.filter(|entry| wanted(entry.kind) && seen.insert(entry.path.clone())) else {
                    continue;
                };
                if entry.kind == EntryKind::Directory {
                    let inner = dir.enter(entry)?;
                    if KUSTOMIZATION_FILES.iter().any(|file| inner.has_file(file)) {
                        self.include(layer, name, inner, false, gathered)?;
                    } else {
                        pending.push(inner);
                    }
                    continue;
                }
                let file = self.open(layer.dir.read_entry(entry)?, Some(Role::Resource))?;
                // Much JSON that is no manifest has comments, and is not even YAML.
                if extension.as_deref() == Some("json")
                    && memchr::memmem::find(&file.bytes, b"\"apiVersion\"").is_none()
                {
                    continue;
                }
                let mut documents = read::documents(&file.bytes, &file.location, &mut self.budget)?;
                documents.retain(|document| document.get("apiVersion").or(document.get("kind")).is_some());
                self.add(layer, Some(name), read::from_documents(documents, &file.bytes, &file.location)?, gathered)?;
            }
        }
        Ok(())
    }
}
