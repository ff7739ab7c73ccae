//! Between charts and the file trees that builds read.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kustomize::{Entry, EntryKind, Files};

/// Loads the chart in `dir`, an absolute path in `files`.
pub fn load_chart(files: &dyn Files, dir: &Path) -> helm::Result<helm::Chart> {
    helm::Chart::from_folder(&Folder { files, dir })
}

struct Folder<'a> {
    files: &'a dyn Files,
    dir: &'a Path,
}

impl Folder<'_> {
    fn resolve(&self, path: &str) -> io::Result<Entry> {
        self.files.resolve(&self.dir.join(path))
    }
}

impl helm::Folder for Folder<'_> {
    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        self.files.list(&self.resolve(path)?.path)
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(self.resolve(path)?.kind == EntryKind::Directory)
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Vec<u8>> {
        self.files.read(&self.resolve(path)?.path, limit)
    }
}

/// A chart's archive as a tree, with `Chart.yaml` at its root. kustomize too unpacks what it pulls.
#[derive(Default)]
pub struct Unpacked {
    files: BTreeMap<PathBuf, Arc<[u8]>>,
    folders: BTreeMap<PathBuf, BTreeSet<String>>,
}

impl Unpacked {
    pub fn new(archive: &[u8]) -> helm::Result<Self> {
        let mut tree = Self::default();
        for (name, data) in helm::unpack(archive)? {
            let mut path = PathBuf::from("/");
            for part in name.split('/') {
                tree.folders.entry(path.clone()).or_default().insert(part.into());
                path.push(part);
            }
            tree.files.insert(path, data);
        }
        Ok(tree)
    }
}

impl Files for Unpacked {
    fn resolve(&self, given: &Path) -> io::Result<Entry> {
        let mut path = PathBuf::from("/");
        for part in given.components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::ParentDir if !path.pop() => return Err(io::ErrorKind::PermissionDenied.into()),
                _ => {}
            }
        }
        match (self.folders.contains_key(&path), self.files.contains_key(&path)) {
            (true, _) => Ok(Entry { path, kind: EntryKind::Directory }),
            (_, true) => Ok(Entry { path, kind: EntryKind::File }),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let data = self.files.get(path).ok_or(io::ErrorKind::NotFound)?;
        if data.len() as u64 > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(data.to_vec()) }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        Ok(self.folders.get(path).ok_or(io::ErrorKind::NotFound)?.iter().cloned().collect())
    }
}
