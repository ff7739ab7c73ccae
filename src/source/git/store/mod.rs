//! Commits on disk, in packs that libgit2 indexes and reads.

mod compact;
mod directory;
mod disk;
mod libgit2;
mod pack;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use git2::{ErrorClass, Indexer, ObjectType, Odb, OdbLookupFlags, Oid};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use self::directory::{Catalog, Directory};
pub use self::disk::Disk;
use self::disk::{Claim, MakeRoom};
use self::libgit2::{OBJECT_LIMIT, guarded};
pub use self::pack::Sink;
use super::object::header;
use super::{Error, ErrorKind, ObjectId};
use crate::net::Deadline;

const OBJECT_COUNT_LIMIT: usize = 1_000_000;
const TAG_DEPTH_LIMIT: usize = 10;

/// A commit whose files are all in a store. They stay there while its `Arc` is held.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Fetched {
    /// What was asked for: the commit, or an annotated tag that leads to it.
    pub id: ObjectId,
    pub commit: ObjectId,
    pub tree: ObjectId,
}

pub struct Store {
    /// Replaced when packs go. Whoever needs both locks takes this one first.
    objects: RwLock<Odb<'static>>,
    directory: Directory,
    disk: Arc<Disk>,
    damaged: AtomicBool,
    contents: Mutex<Contents>,
}

struct Contents {
    catalog: Catalog,
    claim: Claim,
    /// The size after the first pack or the last compaction.
    settled_bytes: u64,
}

impl Store {
    pub fn create(disk: &Arc<Disk>, owner: &str) -> Result<Self, Error> {
        let catalog = Catalog { owner: owner.into(), ..Catalog::default() };
        let store = Directory::create(&disk.root).and_then(|directory| Self::new(disk, directory, catalog));
        store.map_err(|cause| disk.unusable(&cause))
    }

    /// The stores that earlier processes have left. Those that are not whole are deleted.
    pub fn recover(disk: &Arc<Disk>) -> Result<Vec<Self>, Error> {
        let open = |directory: Directory| match directory.load() {
            Ok(catalog) if directory.matches(&catalog) && directory.sweep(&catalog).is_ok() => {
                Self::new(disk, directory, catalog).ok()
            }
            _ => {
                directory.discard();
                None
            }
        };
        let directories = Directory::left_behind(&disk.root).map_err(|cause| disk.unusable(&cause))?;
        Ok(directories.into_iter().filter_map(open).collect())
    }

    fn new(disk: &Arc<Disk>, directory: Directory, catalog: Catalog) -> io::Result<Self> {
        let settled_bytes = catalog.packs.values().max().copied().unwrap_or(0);
        let contents = Contents { claim: Claim::new(disk, catalog.packs.values().sum()), catalog, settled_bytes };
        Ok(Self {
            objects: RwLock::new(open_objects(&directory)?),
            directory,
            disk: disk.clone(),
            damaged: AtomicBool::new(false),
            contents: Mutex::new(contents),
        })
    }

    pub fn owner(&self) -> String {
        self.contents.lock().catalog.owner.clone()
    }

    /// Its files go once the last snapshot has let go of it.
    pub fn discard(&self) {
        self.directory.discard();
    }

    /// Adds the pack that `produce` writes, and returns its name.
    pub fn receive(
        &self,
        deadline: Deadline,
        make_room: MakeRoom,
        produce: impl FnOnce(Sink) -> Result<(), Error>,
    ) -> Result<String, Error> {
        let failed =
            |cause: git2::Error| deadline.remaining().map_or_else(Error::from, |_| self.indexing_error(&cause));
        let objects = self.objects.read();
        let mut arriving = Claim::new(&self.disk, 0);
        let mut indexer = Indexer::new(Some(&objects), &self.directory.packs(), 0o600, false).map_err(failed)?;
        indexer.progress(move |done| done.total_objects() <= OBJECT_COUNT_LIMIT && deadline.remaining().is_ok());
        produce(&mut |data| {
            arriving.grow(data.len() as u64, make_room)?;
            guarded(|| indexer.write_all(data)).map_err(|error| error.downcast().map_or_else(Error::from, failed))
        })?;
        let name = guarded(|| indexer.commit()).map_err(failed)?;
        guarded(|| objects.refresh()).map_err(failed)?;
        drop(arriving);

        // The index, and the bases that complete a thin pack, take room too.
        let bytes = self.directory.measure(&name).map_err(|cause| self.damage(cause))?;
        let mut contents = self.contents.lock();
        if contents.catalog.packs.is_empty() {
            contents.settled_bytes = bytes;
        }
        contents.catalog.packs.insert(name.clone(), bytes);
        contents.claim = Claim::new(&self.disk, contents.catalog.packs.values().sum());
        Ok(name)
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

    /// Notes that all files of these commits or tags have arrived.
    pub fn record(&self, ids: &[ObjectId]) -> Result<(), Error> {
        let fetched: Vec<_> = ids.iter().map(|id| self.peel(*id).map(Arc::new)).collect::<Result<_, _>>()?;
        let mut contents = self.contents.lock();
        contents.catalog.commits.extend(fetched);
        self.save(&mut contents)
    }

    fn peel(&self, start: ObjectId) -> Result<Fetched, Error> {
        let no_commit = || Error::invalid(format!("object {start} is neither a commit nor a tag of one"));
        let mut id = start;
        for _ in 0..TAG_DEPTH_LIMIT {
            let link = |name| header(&self.read(id)?, name).and_then(ObjectId::parse).ok_or_else(no_commit);
            match self.describe(id)?.0 {
                ObjectType::Commit => return Ok(Fetched { id: start, commit: id, tree: link("tree")? }),
                ObjectType::Tag => id = link("object")?,
                _ => break,
            }
        }
        Err(no_commit())
    }

    fn save(&self, contents: &mut Contents) -> Result<(), Error> {
        contents.claim = Claim::new(&self.disk, contents.catalog.packs.values().sum());
        self.directory.save(&contents.catalog).map_err(|cause| self.disk.unusable(&cause))
    }

    /// A commit is also found if it came by way of a tag.
    pub fn find(&self, id: ObjectId) -> Option<Arc<Fetched>> {
        let commits = &mut self.contents.lock().catalog.commits;
        let fetched = commits.remove(commits.iter().rposition(|fetched| fetched.id == id || fetched.commit == id)?);
        commits.push(fetched.clone());
        Some(fetched)
    }

    pub fn commits(&self) -> Vec<ObjectId> {
        let commits: BTreeSet<_> = self.contents.lock().catalog.commits.iter().map(|fetched| fetched.commit).collect();
        commits.into_iter().collect()
    }

    /// Notes which of its commits are among those that syncs have last applied.
    pub fn mark_applied(&self, all: &HashSet<ObjectId>) -> Result<(), Error> {
        let applied: BTreeSet<_> = self.commits().into_iter().filter(|commit| all.contains(commit)).collect();
        let mut contents = self.contents.lock();
        if contents.catalog.applied == applied {
            return Ok(());
        }
        contents.catalog.applied = applied;
        self.save(&mut contents)
    }

    pub fn has_applied(&self) -> bool {
        !self.contents.lock().catalog.applied.is_empty()
    }

    pub fn is_damaged(&self) -> bool {
        self.damaged.load(Relaxed)
    }

    /// Looks at the sizes of the files too.
    pub fn is_intact(&self) -> bool {
        if !self.directory.matches(&self.contents.lock().catalog) {
            self.damage("its files have changed");
        }
        !self.is_damaged()
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.look_up(id, |objects, oid| Ok(objects.exists_ext(oid, OdbLookupFlags::NO_REFRESH))).unwrap_or(false)
    }

    /// The type and size of an object.
    pub fn describe(&self, id: ObjectId) -> Result<(ObjectType, u64), Error> {
        self.look_up(id, libgit2::read_header)
    }

    /// libgit2 checks the content against `id`.
    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>, Error> {
        Ok(self.read_typed(id)?.1)
    }

    fn read_typed(&self, id: ObjectId) -> Result<(ObjectType, Vec<u8>), Error> {
        self.look_up(id, |objects, oid| objects.read(oid).map(|object| (object.kind(), object.data().to_vec())))
    }

    fn look_up<T>(
        &self,
        id: ObjectId,
        call: impl FnOnce(&Odb<'static>, Oid) -> Result<T, git2::Error>,
    ) -> Result<T, Error> {
        if self.is_damaged() {
            return Err(self.damage("its files have changed"));
        }
        let objects = self.objects.read();
        let outcome = Oid::from_bytes(&id.0).and_then(|oid| guarded(|| call(&objects, oid)));
        outcome.map_err(|cause| self.damage(cause.message()))
    }

    fn damage(&self, cause: impl Display) -> Error {
        if !self.damaged.swap(true, Relaxed) {
            self.discard();
        }
        Error::new(ErrorKind::Cache, format!("the mirror is damaged and will be fetched again: {cause}"))
    }
}

fn open_objects(directory: &Directory) -> io::Result<Odb<'static>> {
    libgit2::configure();
    let objects = Odb::new().map_err(io::Error::other)?;
    objects.add_disk_alternate(&directory.path().to_string_lossy()).map_err(io::Error::other)?;
    Ok(objects)
}
