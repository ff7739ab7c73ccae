//! A store's files, which outlive the process: its packs, and a catalog that says what they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use super::Fetched;
use crate::source::ObjectId;

const PREFIX: &str = "kusync-mirror-";
const CATALOG: &str = "catalog.json";

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    /// A digest of the URL and the credentials that fetched all of this.
    pub owner: String,
    /// The bytes of each pack and its index, by name.
    pub packs: BTreeMap<String, u64>,
    /// The commits whose files are all there, the most recently used one last. A snapshot holds its own.
    pub commits: Vec<Arc<Fetched>>,
    /// Those among them that a sync has last applied.
    pub applied: BTreeSet<ObjectId>,
}

/// Locked for as long as it is held, since several processes may share the cache.
pub struct Directory {
    path: PathBuf,
    lock: File,
    discarded: AtomicBool,
}

impl Directory {
    /// The name is never used twice, because libgit2 remembers open packs by their paths.
    pub fn create(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let private = Permissions::from_mode(0o700);
        let directory =
            Self::lock(tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(root)?.keep())?;
        fs::create_dir(directory.packs())?;
        Ok(directory)
    }

    /// The directories under `root` whose processes have ended.
    pub fn left_behind(root: &Path) -> io::Result<Vec<Self>> {
        fs::create_dir_all(root)?;
        let ours =
            fs::read_dir(root)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX));
        Ok(ours.filter_map(|entry| Self::lock(entry.path()).ok()).collect())
    }

    fn lock(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock()?;
        Ok(Self { path, lock, discarded: AtomicBool::new(false) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn packs(&self) -> PathBuf {
        self.path.join("pack")
    }

    /// `extension` is `pack` or `idx`.
    pub fn file(&self, pack: &str, extension: &str) -> PathBuf {
        self.packs().join(format!("pack-{pack}.{extension}"))
    }

    /// The bytes of a pack and its index.
    pub fn measure(&self, pack: &str) -> io::Result<u64> {
        Ok(fs::metadata(self.file(pack, "pack"))?.len() + fs::metadata(self.file(pack, "idx"))?.len())
    }

    pub fn matches(&self, catalog: &Catalog) -> bool {
        catalog.packs.iter().all(|(pack, bytes)| self.measure(pack).is_ok_and(|found| found == *bytes))
    }

    pub fn load(&self) -> io::Result<Catalog> {
        Ok(serde_json::from_slice(&fs::read(self.path.join(CATALOG))?)?)
    }

    pub fn save(&self, catalog: &Catalog) -> io::Result<()> {
        let draft = self.path.join("draft");
        fs::write(&draft, serde_json::to_vec(catalog)?)?;
        fs::rename(draft, self.path.join(CATALOG))
    }

    /// Deletes the packs that `catalog` does not list, finished or not.
    pub fn sweep(&self, catalog: &Catalog) -> io::Result<()> {
        for entry in fs::read_dir(self.packs())? {
            let path = entry?.path();
            let name = path.file_stem().and_then(|stem| stem.to_str()?.strip_prefix("pack-"));
            if !name.is_some_and(|name| catalog.packs.contains_key(name)) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// The files go when this is dropped. Should the process end first, the next one finds no catalog.
    pub fn discard(&self) {
        self.discarded.store(true, Relaxed);
        // There may be none yet.
        let _ = fs::remove_file(self.path.join(CATALOG));
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.discarded.load(Relaxed)
            && let Err(error) = fs::remove_dir_all(&self.path)
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(path = %self.path.display(), %error, "cannot delete a mirror");
        }
        // Closing alone would leave the lock with a child process that has not yet started its program.
        let _ = self.lock.unlock();
    }
}
