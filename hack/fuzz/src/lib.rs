//! What several targets need. No target can reach a file or the network.

use std::io;
use std::path::Path;
use std::sync::Arc;

use kustomize::{Entry, EntryKind, Error, Files, Offline, Options, Output};

/// Builds a root directory with these files.
pub fn build(files: [(&'static str, String); 2]) -> Result<Output, Error> {
    kustomize::build(Arc::new(Memory(files)), Path::new("/"), &Options::default(), &Offline)
}

struct Memory([(&'static str, String); 2]);

impl Files for Memory {
    fn resolve(&self, path: &Path) -> io::Result<Entry> {
        let kind = if path == "/" { EntryKind::Directory } else { self.read(path, 0).map(|_| EntryKind::File)? };
        Ok(Entry { path: path.into(), kind })
    }

    fn read(&self, path: &Path, _limit: u64) -> io::Result<Vec<u8>> {
        let file = self.0.iter().find(|(name, _)| Path::new("/").join(name) == path);
        Ok(file.ok_or(io::ErrorKind::NotFound)?.1.clone().into())
    }

    fn list(&self, _path: &Path) -> io::Result<Vec<String>> {
        Ok(self.0.iter().map(|&(name, _)| name.into()).collect())
    }
}
