//! Argo CD evaluates the Jsonnet in a directory without a kustomization. We do not, and must not pass over it in silence.

use std::collections::HashSet;
use std::path::Path;

use kustomize::{EntryKind, Files, KUSTOMIZATION_FILES};

use super::ignore::Ignore;
use super::{Error, ErrorKind};

/// Fails if `dir` has no kustomization and there is a Jsonnet file below it that is not ignored.
pub fn refuse(files: &dyn Files, dir: &Path, ignore: &Ignore) -> Result<(), Error> {
    if KUSTOMIZATION_FILES.iter().any(|name| files.resolve(&dir.join(name)).is_ok()) {
        return Ok(());
    }
    let mut seen = HashSet::new();
    let mut pending: Vec<_> = files.resolve(dir).into_iter().map(|entry| entry.path).collect();
    while let Some(dir) = pending.pop() {
        for path in files.list(&dir).unwrap_or_default().iter().map(|name| dir.join(name)) {
            let Ok(entry) = files.resolve(&path) else { continue };
            let is_jsonnet = path.extension().is_some_and(|extension| extension == "jsonnet");
            match entry.kind {
                EntryKind::File if is_jsonnet && !ignore.ignores(&path, entry.kind)? => {
                    let file = path.strip_prefix("/").unwrap_or(&path).display();
                    let remedy = "commit the manifests that it gives, and list it in spec.sourceIgnore";
                    return Err(Error::new(ErrorKind::Build, format!("{file}: Jsonnet is not evaluated; {remedy}")));
                }
                EntryKind::Directory if !ignore.ignores(&path, entry.kind)? && seen.insert(entry.path.clone()) => {
                    pending.push(entry.path);
                }
                _ => {}
            }
        }
    }
    Ok(())
}
