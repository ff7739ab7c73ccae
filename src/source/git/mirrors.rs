//! All mirrors of one process.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::mirror::{Mirror, Worth};
use super::store::{Disk, Store};
use super::{ObjectId, Snapshot, transport, user};
use crate::net::{Access, Deadline, Network};
use crate::source::location::Location;
use crate::source::{Credentials, Error, ErrorKind, Limits, Request};

/// Each mirror costs a file descriptor, and each change of a token makes a new one.
const UNUSED_MIRROR_LIMIT: usize = 200;

#[derive(Clone)]
pub struct Mirrors(Arc<Shared>);

struct Shared {
    disk: Arc<Disk>,
    access: Access,
    /// By [`owner`]. With the credentials in the key, a mirror is of no use to anyone who lacks them.
    mirrors: Mutex<HashMap<String, Arc<Mirror>>>,
}

impl Mirrors {
    pub fn open(directory: PathBuf, limits: Limits, network: &Network) -> Result<Self, Error> {
        let disk = Arc::new(Disk::new(directory, limits));
        let mut mirrors = HashMap::new();
        for store in Store::recover(&disk)? {
            let owner = store.owner();
            // Two processes may each have left one.
            if let Some(other) = mirrors.insert(owner.clone(), Arc::new(Mirror::new(owner, Some(store)))) {
                other.forget();
            }
        }
        Ok(Self(Arc::new(Shared { disk, access: network.trusted_access(), mirrors: Mutex::new(mirrors) })))
    }

    /// The commit that `request` means now. If that is unchanged and still held, it is the same snapshot as before.
    pub fn fetch(&self, request: &Request, timeout: Duration) -> Result<Snapshot, Error> {
        let deadline = Deadline::after(timeout);
        let mut location = Location::parse_public(&request.url)?;
        if self.0.access.is_local()
            && let Some(url) = user::rewrite(&request.url)
        {
            location = Location::parse(&url)?;
        }
        self.fetch_from(&location, request, deadline).map_err(|error| error.context(format!("cannot fetch {location}")))
    }

    fn fetch_from(&self, location: &Location, request: &Request, deadline: Deadline) -> Result<Snapshot, Error> {
        transport::check(location, &self.0.access)?;
        let mirror = (self.0.mirrors.lock().entry(owner(location, &request.credentials)))
            .or_insert_with_key(|owner| Arc::new(Mirror::new(owner.clone(), None)))
            .clone();
        match mirror.fetch(self, location, request, deadline) {
            // The disk itself may be smaller than the limit.
            Err(error) if error.kind() == ErrorKind::CacheFull => {
                if !self.evict(|worth| !worth.has_applied) {
                    return Err(error);
                }
                while self.evict(|worth| !worth.has_applied) {}
            }
            Err(error) if error.kind() == ErrorKind::Cache => mirror.forget(),
            outcome => return outcome,
        }
        mirror.fetch(self, location, request, deadline)
    }

    /// Names the commits that syncs have last applied. They stay in their mirrors, and those mirrors go last.
    pub fn keep(&self, applied: &HashSet<ObjectId>) {
        for store in self.all().iter().filter_map(|mirror| mirror.store()).filter(|store| !store.is_damaged()) {
            if let Err(error) = store.mark_applied(applied) {
                tracing::warn!(%error, "cannot note which commits are applied");
            }
        }
    }

    /// Drops the mirrors that nothing needs, once they are old or many or the cache is nearly full.
    pub fn tidy(&self) {
        let disk = &self.0.disk;
        let mut unused = 0;
        for mirror in self.all() {
            mirror.close_old_connections();
            unused += usize::from(mirror.worth().is_some_and(|worth| !worth.has_applied));
        }
        loop {
            let short_of_room = disk.is_crowded() || unused > UNUSED_MIRROR_LIMIT;
            if !self.evict(|worth| !worth.has_applied && (short_of_room || worth.used.elapsed() >= disk.limits.unused))
            {
                return;
            }
            unused = unused.saturating_sub(1);
        }
    }

    /// Deletes the mirror of least worth that is not in use, if `may_go` agrees. Says whether it did.
    pub(super) fn evict(&self, may_go: impl Fn(Worth) -> bool) -> bool {
        let mut mirrors = self.0.mirrors.lock();
        let idle = mirrors.iter().filter(|(_, mirror)| Arc::strong_count(mirror) == 1);
        let least = idle.filter_map(|(owner, mirror)| Some((mirror.worth()?, owner))).min();
        let owner = least.filter(|(worth, _)| may_go(*worth)).map(|(_, owner)| owner.clone());
        let evicted = owner.and_then(|owner| mirrors.remove(&owner));
        drop(mirrors);
        evicted.inspect(|mirror| mirror.forget()).is_some()
    }

    fn all(&self) -> Vec<Arc<Mirror>> {
        self.0.mirrors.lock().values().cloned().collect()
    }

    pub(super) fn disk(&self) -> &Arc<Disk> {
        &self.0.disk
    }

    pub(super) fn access(&self) -> &Access {
        &self.0.access
    }
}

/// A digest of a URL and all of its credentials, by which a later process knows whose mirror it has found.
fn owner(location: &Location, credentials: &Credentials) -> String {
    struct Digesting(Sha256);

    impl Hasher for Digesting {
        fn write(&mut self, bytes: &[u8]) {
            self.0.update(bytes);
        }

        fn finish(&self) -> u64 {
            0
        }
    }

    let mut hasher = Digesting(Sha256::new());
    (location, credentials).hash(&mut hasher);
    hex::encode(hasher.0.finalize())
}
