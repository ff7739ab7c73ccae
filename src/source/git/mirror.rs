//! What is kept of one repository, as one set of credentials sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::protocol::{Ref, Remote};
use super::selector::{Selector, Target};
use super::snapshot::{Origin, Peeled, WeakSnapshot};
use super::store::Store;
use super::{Error, ErrorKind, Mirrors, ObjectId, Request, Snapshot, transport};
use crate::net::Deadline;
use crate::source::location::Location;

const KEPT_CONNECTIONS: usize = 2;
/// A kept connection may have died without a word, and must not use up the time of a new one.
const KEPT_CONNECTION_PATIENCE: Duration = Duration::from_secs(10);

pub struct Mirror {
    location: Location,
    state: Mutex<State>,
    turn_is_free: Condvar,
}

struct State {
    /// Where new packs go. A store that was replaced lives on while snapshots read from it.
    store: Option<Arc<Store>>,
    /// The commits whose files are all in `store`, by the id that was asked for.
    fetched: HashMap<ObjectId, Peeled>,
    snapshots: HashMap<(Target, bool), WeakSnapshot>,
    connections: Vec<Remote>,
    /// Polls run side by side, but packs arrive one at a time.
    receiving: bool,
    used: Instant,
}

/// The right to receive a pack.
struct Turn<'a>(&'a Mirror);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().receiving = false;
        self.0.turn_is_free.notify_all();
    }
}

impl Mirror {
    pub fn new(location: Location) -> Self {
        let state = State {
            store: None,
            fetched: HashMap::new(),
            snapshots: HashMap::new(),
            connections: Vec::new(),
            receiving: false,
            used: Instant::now(),
        };
        Self { location, state: Mutex::new(state), turn_is_free: Condvar::new() }
    }

    pub fn fetch(&self, mirrors: &Mirrors, request: &Request, deadline: Deadline) -> Result<Snapshot, Error> {
        let origin = Origin { mirrors: mirrors.clone(), request: request.clone(), timeout: deadline.timeout() };
        let selector = request.reference.selector()?;
        self.state.lock().used = Instant::now();
        if let Selector::Commit(id) = selector
            && let Some(snapshot) = self.find(&Target { name: None, id }, &origin)
        {
            return Ok(snapshot);
        }

        let (mut remote, refs) = self.list(&origin, &selector.prefixes(), deadline)?;
        let outcome = selector.select(&refs).and_then(|target| match self.find(&target, &origin) {
            Some(snapshot) => Ok(snapshot),
            None => self.receive(&mut remote, &target, &origin, deadline),
        });
        remote.hang_up();
        let mut state = self.state.lock();
        if state.connections.len() < KEPT_CONNECTIONS && !outcome.as_ref().is_err_and(Error::is_transient) {
            state.connections.push(remote);
        }
        outcome
    }

    fn list(&self, origin: &Origin, prefixes: &[&str], deadline: Deadline) -> Result<(Remote, Vec<Ref>), Error> {
        let kept = self.state.lock().connections.pop().filter(Remote::is_fresh);
        let patience = (deadline.remaining()? / 2).min(KEPT_CONNECTION_PATIENCE);
        if let Some(mut remote) = kept
            && let Ok(refs) = remote.list(prefixes, deadline.within(patience))
        {
            return Ok((remote, refs));
        }
        let transport =
            transport::open(&self.location, &origin.request.credentials, origin.mirrors.access(), deadline)?;
        let mut remote = Remote::new(transport);
        let refs = remote.list(prefixes, deadline)?;
        Ok((remote, refs))
    }

    /// The snapshot of `target`, if that needs no fetch.
    fn find(&self, target: &Target, origin: &Origin) -> Option<Snapshot> {
        let mut state = self.state.lock();
        let key = (target.clone(), origin.request.submodules);
        if let Some(snapshot) = state.snapshots.get(&key).and_then(WeakSnapshot::upgrade).filter(Snapshot::is_intact) {
            return Some(snapshot);
        }
        let peeled = *state.fetched.get(&target.id)?;
        let store = state.store.clone().filter(|store| store.is_intact(Duration::ZERO))?;
        let snapshot = Snapshot::new(store, target.clone(), peeled, origin.clone());
        state.snapshots.retain(|_, snapshot| snapshot.is_held());
        state.snapshots.insert(key, snapshot.downgrade());
        Some(snapshot)
    }

    fn receive(
        &self,
        remote: &mut Remote,
        target: &Target,
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<Snapshot, Error> {
        let _turn = self.wait_for_turn(deadline)?;
        if let Some(snapshot) = self.find(target, origin) {
            return Ok(snapshot);
        }
        let (store, haves) = self.writable_store(&origin.mirrors)?;
        let missing = || Error::new(ErrorKind::NotFound, format!("commit {} does not exist", target.id));
        match store.receive(deadline, |sink| remote.fetch(target, &haves, deadline, sink)) {
            Err(error) if error.kind() == ErrorKind::NotFound && target.name.is_none() => return Err(missing()),
            // The ref moved, and its commit went, between the listing and the fetch.
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Error::network(error.to_string())),
            outcome => outcome?,
        }
        if !store.contains(target.id) && !store.is_damaged() {
            return Err(missing());
        }
        let peeled = Peeled::read(&store, target.id)?;
        self.state.lock().fetched.insert(target.id, peeled);
        tracing::debug!(url = %self.location, commit = %peeled.commit, "fetched");
        self.find(target, origin).ok_or_else(|| Error::new(ErrorKind::Cache, "the mirror changed during the fetch"))
    }

    fn wait_for_turn(&self, deadline: Deadline) -> Result<Turn<'_>, Error> {
        let mut state = self.state.lock();
        self.turn_is_free.wait_while_for(&mut state, |state| state.receiving, deadline.remaining()?);
        if state.receiving {
            return Err(deadline.missed().into());
        }
        state.receiving = true;
        Ok(Turn(self))
    }

    /// The store for the next pack, and its commits. Replacing a worn store is what keeps history from piling up.
    fn writable_store(&self, mirrors: &Mirrors) -> Result<(Arc<Store>, Vec<ObjectId>), Error> {
        let mut state = self.state.lock();
        let store = match state.store.take().filter(|store| store.is_intact(Duration::ZERO) && !store.is_worn()) {
            Some(store) => store,
            None => {
                state.fetched.clear();
                Arc::new(Store::create(mirrors.disk())?)
            }
        };
        state.store = Some(store.clone());
        Ok((store, state.fetched.values().map(|peeled| peeled.commit).collect()))
    }

    /// Makes the next fetch start from nothing.
    pub fn forget(&self, deadline: Deadline) -> Result<(), Error> {
        let _turn = self.wait_for_turn(deadline)?;
        self.state.lock().store = None;
        Ok(())
    }

    /// Closes old connections, and says whether a snapshot is held or the last fetch is less than `idle` ago.
    pub fn tidy(&self, idle: Duration) -> bool {
        let mut state = self.state.lock();
        state.connections.retain(Remote::is_fresh);
        state.used.elapsed() < idle || state.snapshots.values().any(WeakSnapshot::is_held)
    }
}
