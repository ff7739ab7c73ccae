//! The file tree that a build reads: a disk or a commit.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
}

/// What a path leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Absolute, with no symlink, `.` or `..` left in it.
    pub path: PathBuf,
    pub kind: EntryKind,
}

/// A read-only tree of files. Paths are absolute; the root of a repository is `/`.
pub trait Files: Send + Sync {
    /// Follows symlinks. Fails with `NotFound` if nothing is there, and with `PermissionDenied` if the path leads
    /// out of the tree.
    fn resolve(&self, path: &Path) -> io::Result<Entry>;

    /// Reads a resolved file. One of more than `limit` bytes fails with `FileTooLarge` before it is loaded.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>>;

    /// The names in a resolved directory, sorted.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
}
