//! The cache directory, and how much of it is used.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::net::size;
use crate::source::{Error, ErrorKind, Limits};

pub struct Disk {
    pub root: PathBuf,
    pub limits: Limits,
    used: AtomicU64,
}

/// Deletes one mirror that can be spared, and says whether there was one.
pub type MakeRoom<'a> = &'a dyn Fn() -> bool;

impl Disk {
    pub fn new(root: PathBuf, limits: Limits) -> Self {
        Self { root, limits, used: AtomicU64::new(0) }
    }

    pub fn is_crowded(&self) -> bool {
        self.used.load(Relaxed) > self.limits.cache / 4 * 3
    }

    pub fn unusable(&self, cause: &io::Error) -> Error {
        let kind = if cause.kind() == io::ErrorKind::StorageFull { ErrorKind::CacheFull } else { ErrorKind::Cache };
        Error::new(kind, format!("cannot use the cache directory {}: {cause}", self.root.display()))
    }
}

/// Bytes that count against the cache's limit until this is dropped.
pub struct Claim {
    disk: Arc<Disk>,
    bytes: u64,
}

impl Claim {
    /// For bytes that are on the disk already.
    pub fn new(disk: &Arc<Disk>, bytes: u64) -> Self {
        disk.used.fetch_add(bytes, Relaxed);
        Self { disk: disk.clone(), bytes }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn grow(&mut self, bytes: u64, make_room: MakeRoom) -> Result<(), Error> {
        let limits = &self.disk.limits;
        self.bytes += bytes;
        self.disk.used.fetch_add(bytes, Relaxed);
        if self.bytes > limits.repository {
            return Err(Error::too_large("the repository", limits.repository));
        }
        while self.disk.used.load(Relaxed) > limits.cache {
            if !make_room() {
                let message = format!(
                    "the mirrors in use fill the cache's limit of {}; raise the chart's cache.sizeLimit (--cache-size)",
                    size(limits.cache)
                );
                return Err(Error::new(ErrorKind::CacheFull, message));
            }
        }
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.disk.used.fetch_sub(self.bytes, Relaxed);
    }
}
