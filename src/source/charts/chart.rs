//! One version of a chart.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use kustomize::{Entry, EntryKind, Files};

use super::identity::Identity;
use super::pull::Pulled;
use super::{Charts, Wanted};
use crate::net::Deadline;
use crate::source::sharing::Caller;
use crate::source::{Digest, Error, oci};

/// It holds no more than names: the archive is in the cache. As [`Files`] it is one file, [`Chart::ARCHIVE`].
pub struct Chart {
    charts: Arc<Charts>,
    identity: Identity,
    pulled: Pulled,
    revision: String,
    timeout: Duration,
}

impl Chart {
    pub const ARCHIVE: &str = "chart.tgz";

    pub(in crate::source) fn fetch(
        charts: &Arc<Charts>,
        caller: Caller,
        repository: &str,
        name: &str,
        version: &str,
        deadline: Deadline,
    ) -> Result<Self, Error> {
        let identity = Identity::new(caller, repository, name)?;
        let pulled = charts.resolve(&identity, &Wanted::parse(version)?, deadline)?;
        let revision = match pulled.version.as_str() {
            "" => pulled.digest.to_string(),
            version => format!("{version}@{}", pulled.digest),
        };
        Ok(Self { charts: charts.clone(), identity, pulled, revision, timeout: deadline.timeout() })
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    /// As the repository lists it, with `+` where a tag has `_`.
    pub fn version(&self) -> &str {
        &self.pulled.version
    }

    /// That of the archive in an HTTP repository. In a registry it is that of the manifest, as `helm pull` shows it.
    pub fn digest(&self) -> Digest {
        self.pulled.digest
    }

    /// `1.2.3@sha256:<hex>`.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// The bytes of the `.tgz`, checked against its digest. If the cache has lost them, this pulls them again.
    pub fn archive(&self) -> Result<Vec<u8>, Error> {
        self.charts.archive(&self.identity, &self.pulled, Deadline::after(self.timeout))
    }

    pub(in crate::source) fn verify(&self, keys: &[oci::Key]) -> Result<(), Error> {
        self.charts.verify(&self.identity, &self.pulled, keys, Deadline::after(self.timeout))
    }
}

impl fmt::Debug for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chart").field(&self.name()).field(&self.revision).finish()
    }
}

impl Files for Chart {
    fn resolve(&self, path: &Path) -> io::Result<Entry> {
        let path: PathBuf = Path::new("/").join(path).components().collect();
        match path.to_str().and_then(|path| path.strip_prefix('/')) {
            Some("") => Ok(Entry { path, kind: EntryKind::Directory }),
            Some(Self::ARCHIVE) => Ok(Entry { path, kind: EntryKind::File }),
            _ => Err(io::Error::new(io::ErrorKind::NotFound, "the sync has no source to read files from")),
        }
    }

    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        if self.resolve(path)?.kind == EntryKind::Directory {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Some(self.archive()?).filter(|archive| archive.len() as u64 <= limit).ok_or(io::ErrorKind::FileTooLarge.into())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        match self.resolve(path)?.kind {
            EntryKind::Directory => Ok(vec![Self::ARCHIVE.into()]),
            EntryKind::File => Err(io::ErrorKind::NotADirectory.into()),
        }
    }
}
