//! One revision of a source as a tree of files.

use std::io;
use std::path::Path;

use kustomize::{Entry, Files};

use super::{Error, ObjectId, Signers, git};

/// Cheap to clone, and readable for as long as it is held.
#[derive(Clone, Debug, PartialEq)]
pub struct Snapshot(git::Snapshot);

impl From<git::Snapshot> for Snapshot {
    fn from(snapshot: git::Snapshot) -> Self {
        Self(snapshot)
    }
}

impl Snapshot {
    /// `main@sha1:<hex>`, or `sha1:<hex>` for a pinned commit.
    pub fn revision(&self) -> &str {
        self.0.revision()
    }

    pub fn commit(&self) -> ObjectId {
        self.0.commit()
    }

    /// An id that changes whenever what `path` leads to does.
    pub fn id(&self, path: &Path) -> Option<ObjectId> {
        self.0.id(path)
    }

    pub fn verify(&self, signers: &Signers) -> Result<(), Error> {
        self.0.verify(signers)
    }

    /// Whether a read failed for a reason that is not in the revision. The next fetch then returns a new snapshot.
    pub fn is_damaged(&self) -> bool {
        self.0.is_damaged()
    }
}

impl Files for Snapshot {
    fn resolve(&self, path: &Path) -> io::Result<Entry> {
        self.0.resolve(path)
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        self.0.read(path, limit)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.0.list(path)
    }
}
