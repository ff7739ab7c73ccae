//! Files without names in the cache directory. They vanish with the process, however it ends.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::size;
use super::{Error, ErrorKind, Limits};

pub struct Scratch {
    pub root: PathBuf,
    pub limits: Limits,
    /// The bytes of all unpacked artifacts.
    used: AtomicU64,
}

/// Bytes that count against [`Limits::artifacts`] until this is dropped.
pub struct Share {
    scratch: Arc<Scratch>,
    bytes: u64,
}

/// Mirrors may fill three quarters of the cache's volume, and these share the rest.
impl Limits {
    fn artifacts(&self) -> u64 {
        self.cache / 8
    }

    /// For chart archives, and again for the layers of artifacts.
    pub(super) fn downloads(&self) -> u64 {
        self.cache / 12
    }
}

impl Scratch {
    pub fn new(root: PathBuf, limits: Limits) -> Self {
        Self { root, limits, used: AtomicU64::new(0) }
    }

    pub fn file(&self) -> Result<File, Error> {
        fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root)).map_err(Error::cache)
    }

    pub fn share(self: &Arc<Self>, bytes: u64) -> Result<Share, Error> {
        let share = Share { scratch: self.clone(), bytes };
        if self.used.fetch_add(bytes, Relaxed) + bytes <= self.limits.artifacts() {
            return Ok(share);
        }
        let limit = size(self.limits.artifacts());
        Err(Error::new(
            ErrorKind::CacheFull,
            format!("the artifacts in use fill their {limit} of the cache; enlarge it"),
        ))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.scratch.used.fetch_sub(self.bytes, Relaxed);
    }
}
