//! A directory on disk as the file tree of a build.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use kustomize::{Entry, EntryKind, Files};

/// A temporary directory that other users of the machine cannot read.
pub(super) fn private_dir() -> io::Result<TempDir> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()
}

/// The files below one directory, which a build sees as `/`.
pub struct Disk {
    root: PathBuf,
    /// Directories known to have no symlink in their path. A name in one resolves with a single system call.
    real: Mutex<HashSet<PathBuf>>,
}

impl Disk {
    pub fn new(root: &Path) -> io::Result<Self> {
        Ok(Self { root: root.canonicalize()?, real: Mutex::default() })
    }

    fn on_disk(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn follow(&self, path: PathBuf) -> io::Result<(PathBuf, fs::Metadata)> {
        let mut real = self.real.lock().unwrap_or_else(PoisonError::into_inner);
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name())
            && let Some(parent) = real.get(parent)
        {
            let path = parent.join(name);
            let metadata = fs::symlink_metadata(&path)?;
            if metadata.is_dir() {
                real.insert(path.clone());
            }
            if !metadata.is_symlink() {
                return Ok((path, metadata));
            }
        }
        let path = path.canonicalize()?;
        let metadata = fs::metadata(&path)?;
        real.extend(if metadata.is_dir() { Some(&*path) } else { path.parent() }.map(Path::to_owned));
        Ok((path, metadata))
    }
}

impl Files for Disk {
    fn resolve(&self, path: &Path) -> io::Result<Entry> {
        let (path, metadata) = self.follow(self.on_disk(path)).map_err(|error| match error.kind() {
            io::ErrorKind::NotADirectory => io::ErrorKind::NotFound.into(),
            _ => error,
        })?;
        let inside = path
            .strip_prefix(&self.root)
            .map_err(|_| io::Error::new(io::ErrorKind::PermissionDenied, "the path leads out of the repository"))?;
        let kind = if metadata.is_dir() { EntryKind::Directory } else { EntryKind::File };
        Ok(Entry { path: Path::new("/").components().chain(inside.components()).collect(), kind })
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = File::open(self.on_disk(path))?;
        let size = file.metadata()?.len();
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.reserve_exact(size as usize + 1);
            // A device or a pipe has no size, and may have no end.
            file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
        }
        if size.max(bytes.len() as u64) > limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(self.on_disk(path))?;
        let mut names: Vec<_> =
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<io::Result<_>>()?;
        names.sort_unstable();
        Ok(names)
    }
}
