//! All mirrors of one process.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::mirror::Mirror;
use super::store::Disk;
use super::{Snapshot, user};
use crate::net::{Access, Deadline, Network};
use crate::source::location::Location;
use crate::source::{Credentials, Error, ErrorKind, Limits, Request};

#[derive(Clone)]
pub struct Mirrors(Arc<Shared>);

struct Shared {
    disk: Arc<Disk>,
    access: Access,
    /// With the credentials in the key, a mirror is of no use to anyone who lacks them.
    mirrors: Mutex<HashMap<(Location, Credentials), Arc<Mirror>>>,
}

impl Mirrors {
    pub fn open(directory: PathBuf, limits: Limits, network: &Network) -> Result<Self, Error> {
        let disk = Arc::new(Disk::open(directory, limits)?);
        Ok(Self(Arc::new(Shared { disk, access: network.trusted_access(), mirrors: Mutex::default() })))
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
        location.check(&self.0.access)?;
        let mirror = self
            .0
            .mirrors
            .lock()
            .entry((location.clone(), request.credentials.clone()))
            .or_insert_with(|| Arc::new(Mirror::new(location.clone())))
            .clone();
        match mirror.fetch(self, request, deadline) {
            Err(error) if error.kind() == ErrorKind::CacheFull => self.drop_mirrors(Duration::ZERO),
            Err(error) if error.kind() == ErrorKind::Cache => mirror.forget(deadline)?,
            outcome => return outcome,
        }
        mirror.fetch(self, request, deadline)
    }

    /// Drops the mirrors that no snapshot holds, once they have been idle or the cache is nearly full.
    pub fn tidy(&self) {
        let disk = &self.0.disk;
        self.drop_mirrors(if disk.is_crowded() { Duration::ZERO } else { disk.limits.idle });
    }

    fn drop_mirrors(&self, idle: Duration) {
        let unused = |mirror: &Arc<Mirror>| !mirror.tidy(idle) && Arc::strong_count(mirror) == 1;
        let dropped: Vec<_> = self.0.mirrors.lock().extract_if(|_, mirror| unused(mirror)).collect();
        // Their files are deleted here, with the lock released.
        drop(dropped);
    }

    pub(super) fn disk(&self) -> &Arc<Disk> {
        &self.0.disk
    }

    pub(super) fn access(&self) -> &Access {
        &self.0.access
    }
}
