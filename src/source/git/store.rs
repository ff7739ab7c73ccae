//! A directory of packs, which libgit2 indexes and reads. It is deleted when its last user lets go of it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant, SystemTime};

use git2::{ErrorClass, Indexer, ObjectType, Odb, OdbLookupFlags, Oid};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Error, ErrorKind, Limits, ObjectId};
use crate::net::Deadline;
use crate::source::error::size;

const PREFIX: &str = "kusync-mirror-";
/// libgit2 unpacks an object in memory, however small the delta that describes it.
const OBJECT_LIMIT: usize = 128 << 20;
const OBJECT_COUNT_LIMIT: usize = 1_000_000;
/// Each fetch adds a pack, and each pack costs a file descriptor and slows lookups.
const PACK_COUNT_LIMIT: usize = 50;
/// How long a look at the files' sizes is trusted. See [`Store::is_intact`].
const CHECK_LIFETIME: Duration = Duration::from_millis(10);

/// The cache directory, and how much of it is used.
pub struct Disk {
    root: PathBuf,
    pub limits: Limits,
    used: AtomicU64,
}

impl Disk {
    /// Deletes the stores of processes that have ended. A live store's directory is locked.
    pub fn open(root: PathBuf, limits: Limits) -> Result<Self, Error> {
        configure_libgit2();
        let entries = fs::create_dir_all(&root).and_then(|()| fs::read_dir(&root));
        for entry in entries.map_err(|cause| unusable(&root, &cause))?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX)
                && let Ok(directory) = File::open(entry.path())
                && directory.try_lock().is_ok()
                && let Err(error) = fs::remove_dir_all(entry.path())
            {
                tracing::warn!(path = %entry.path().display(), %error, "cannot delete an abandoned mirror");
            }
        }
        Ok(Self { root, limits, used: AtomicU64::new(0) })
    }

    pub fn is_crowded(&self) -> bool {
        self.used.load(Relaxed) > self.limits.cache / 4 * 3
    }
}

/// Bytes that count against the cache's limit until this is dropped.
struct Claim {
    disk: Arc<Disk>,
    bytes: u64,
}

impl Claim {
    fn grow(&mut self, bytes: u64) -> Result<(), Error> {
        let limits = &self.disk.limits;
        self.bytes += bytes;
        let used = self.disk.used.fetch_add(bytes, Relaxed) + bytes;
        if self.bytes > limits.repository {
            Err(Error::too_large("the repository", limits.repository))
        } else if used > limits.cache {
            let message = format!("the mirrors in use fill the cache's limit of {}", size(limits.cache));
            Err(Error::new(ErrorKind::CacheFull, message))
        } else {
            Ok(())
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.disk.used.fetch_sub(self.bytes, Relaxed);
    }
}

pub struct Store {
    odb: Odb<'static>,
    directory: TempDir,
    _lock: File,
    disk: Arc<Disk>,
    damaged: AtomicBool,
    contents: Mutex<Contents>,
}

struct Contents {
    packs: Vec<Claim>,
    files: BTreeMap<PathBuf, Option<(u64, SystemTime)>>,
    checked: Instant,
}

impl Store {
    pub fn create(disk: &Arc<Disk>) -> Result<Self, Error> {
        let create = || -> io::Result<Self> {
            fs::create_dir_all(&disk.root)?;
            let private = Permissions::from_mode(0o700);
            let directory = tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(&disk.root)?;
            let lock = File::open(directory.path())?;
            lock.lock()?;
            fs::create_dir(directory.path().join("pack"))?;
            let odb = Odb::new().map_err(io::Error::other)?;
            odb.add_disk_alternate(&directory.path().to_string_lossy()).map_err(io::Error::other)?;
            let contents = Mutex::new(Contents { packs: Vec::new(), files: BTreeMap::new(), checked: Instant::now() });
            Ok(Self { odb, directory, _lock: lock, disk: disk.clone(), damaged: AtomicBool::new(false), contents })
        };
        create().map_err(|cause| unusable(&disk.root, &cause))
    }

    /// Adds the pack that `produce` passes, piece by piece, to the function that it is given.
    pub fn receive(
        &self,
        deadline: Deadline,
        produce: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let packs = self.directory.path().join("pack");
        let failed =
            |cause: git2::Error| deadline.remaining().map_or_else(Error::from, |_| self.indexing_error(&cause));
        let mut claim = Claim { disk: self.disk.clone(), bytes: 0 };
        let mut indexer = Indexer::new(Some(&self.odb), &packs, 0o600, false).map_err(failed)?;
        indexer.progress(move |done| done.total_objects() <= OBJECT_COUNT_LIMIT && deadline.remaining().is_ok());
        produce(&mut |data| {
            claim.grow(data.len() as u64)?;
            indexer.write_all(data).map_err(|error| error.downcast().map_or_else(Error::from, failed))
        })?;
        let name = indexer.commit().map_err(failed)?;

        let mut contents = self.contents.lock();
        let files = ["pack", "idx"].map(|extension| packs.join(format!("pack-{name}.{extension}")));
        let stamps = files.each_ref().map(|path| stamp(path));
        contents.files.extend(files.into_iter().zip(stamps));
        // The index, and the bases that complete a thin pack, take room too.
        let on_disk = stamps.iter().flatten().map(|(bytes, _)| bytes).sum::<u64>();
        self.disk.used.fetch_add(on_disk.saturating_sub(claim.bytes), Relaxed);
        claim.bytes = claim.bytes.max(on_disk);
        contents.packs.push(claim);
        self.odb.refresh().map_err(failed)
    }

    fn indexing_error(&self, cause: &git2::Error) -> Error {
        let message = cause.message();
        if message.contains("too large") || message.contains("overly large") {
            Error::too_large("a file in the repository", OBJECT_LIMIT as u64)
        } else if cause.class() == ErrorClass::Callback {
            Error::new(ErrorKind::TooLarge, format!("the repository has more than {OBJECT_COUNT_LIMIT} objects"))
        } else if message.contains("No space left") || message.contains("quota exceeded") {
            Error::new(ErrorKind::CacheFull, format!("the disk under {} is full", self.disk.root.display()))
        } else {
            Error::new(ErrorKind::Cache, format!("cannot store what the server sent: {message}"))
        }
    }

    /// Whether what later commits added outweighs a fresh start.
    pub fn is_worn(&self) -> bool {
        let packs = &self.contents.lock().packs;
        let first = packs.first().map_or(0, |pack| pack.bytes);
        let added: u64 = packs.iter().skip(1).map(|pack| pack.bytes).sum();
        packs.len() >= PACK_COUNT_LIMIT || added > first.max(16 << 20)
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Relaxed)
    }

    /// Looks at the files too. libgit2 maps them into memory, where reading past a shortened end is a fatal signal.
    pub fn is_intact(&self, trust_for: Duration) -> bool {
        let mut contents = self.contents.lock();
        if contents.checked.elapsed() >= trust_for {
            if contents.files.iter().any(|(path, before)| stamp(path) != *before) {
                self.damaged.store(true, Relaxed);
            }
            contents.checked = Instant::now();
        }
        !self.is_damaged()
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.oid(id).is_ok_and(|oid| self.odb.exists_ext(oid, OdbLookupFlags::NO_REFRESH))
    }

    /// The type and size of an object.
    pub fn describe(&self, id: ObjectId) -> Result<(ObjectType, u64), Error> {
        let (bytes, kind) = self.odb.read_header(self.oid(id)?).map_err(|cause| self.damage(cause.message()))?;
        Ok((kind, bytes as u64))
    }

    /// libgit2 checks the content against `id`.
    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>, Error> {
        let object = self.odb.read(self.oid(id)?).map_err(|cause| self.damage(cause.message()))?;
        Ok(object.data().to_vec())
    }

    fn oid(&self, id: ObjectId) -> Result<Oid, Error> {
        if !self.is_intact(CHECK_LIFETIME) {
            return Err(self.damage("its files have changed"));
        }
        Oid::from_bytes(&id.0).map_err(|cause| self.damage(cause.message()))
    }

    fn damage(&self, cause: impl Display) -> Error {
        self.damaged.store(true, Relaxed);
        Error::new(ErrorKind::Cache, format!("the mirror is damaged and will be fetched again: {cause}"))
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

fn unusable(root: &Path, cause: &io::Error) -> Error {
    let kind = if cause.kind() == io::ErrorKind::StorageFull { ErrorKind::CacheFull } else { ErrorKind::Cache };
    Error::new(kind, format!("cannot use the cache directory {}: {cause}", root.display()))
}

/// By default libgit2 maps gigabytes of packs and caches 256 MiB of objects. Snapshots keep the trees they read.
#[allow(unsafe_code)]
fn configure_libgit2() {
    static ONCE: Once = Once::new();
    // SAFETY: the options are plain integers in globals, set once and before any store exists. Each variadic
    // argument has the type that libgit2 reads for its option. Setting them cannot fail.
    ONCE.call_once(|| unsafe {
        git2::opts::enable_caching(false);
        let _ = git2::opts::set_mwindow_size(1 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(8 << 20);
        let _ = git2::opts::set_mwindow_file_limit(128);
        libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_SET_PACK_MAX_OBJECT_SIZE as _, OBJECT_LIMIT);
    });
}
