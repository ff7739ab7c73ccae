//! What is kept of one repository, as one set of credentials sees it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::protocol::{Ref, Remote};
use super::receiver::{Memory, Receiver};
use super::selector::{Selector, Target};
use super::snapshot::{Origin, WeakSnapshot};
use super::store::Store;
use super::{Error, ErrorKind, Mirrors, Request, Snapshot, transport};
use crate::net::Deadline;
use crate::source::location::Location;

const KEPT_CONNECTIONS: usize = 2;
/// A kept connection may have died without a word, and must not use up the time of a new one.
const KEPT_CONNECTION_PATIENCE: Duration = Duration::from_secs(10);

pub struct Mirror {
    /// The digest of its URL and credentials.
    owner: String,
    state: Mutex<State>,
    /// Polls run side by side, but packs arrive one at a time: this lock is the turn to receive one.
    turn: Mutex<Memory>,
}

struct State {
    /// Where new packs go. A damaged store that was replaced lives on while snapshots hold it.
    store: Option<Arc<Store>>,
    snapshots: HashMap<(Target, bool), WeakSnapshot>,
    connections: Vec<Remote>,
    /// The server's request to be left alone, and until when. It holds for every ref.
    pause: Option<(Error, Instant)>,
    used: Instant,
}

/// What speaks for keeping a mirror that no snapshot holds. The least comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Worth {
    pub has_applied: bool,
    pub used: Instant,
}

impl Mirror {
    pub fn new(owner: String, store: Option<Store>) -> Self {
        let state = State {
            store: store.map(Arc::new),
            snapshots: HashMap::new(),
            connections: Vec::new(),
            pause: None,
            used: Instant::now(),
        };
        Self { owner, state: Mutex::new(state), turn: Mutex::default() }
    }

    pub fn fetch(
        &self,
        mirrors: &Mirrors,
        location: &Location,
        request: &Request,
        deadline: Deadline,
    ) -> Result<Snapshot, Error> {
        let origin = Origin { mirrors: mirrors.clone(), request: request.clone(), timeout: deadline.timeout() };
        let selector = request.reference.selector()?;
        self.state.lock().used = Instant::now();
        if let Selector::Commit(id) = selector
            && let Some(snapshot) = self.find(&Target { name: None, id }, &origin)
        {
            return Ok(snapshot);
        }
        if let Some((error, end)) = self.state.lock().pause.clone()
            && let Some(left) = end.checked_duration_since(Instant::now())
        {
            return Err(error.with_retry_after(left));
        }
        let outcome = self.ask_server(location, &selector, &origin, deadline);
        if let Err(error) = &outcome
            && let Some(pause) = error.retry_after()
        {
            self.state.lock().pause = Some((error.clone(), Instant::now() + pause));
        }
        outcome
    }

    fn ask_server(
        &self,
        location: &Location,
        selector: &Selector,
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<Snapshot, Error> {
        let (mut remote, refs) = self.list(location, origin, &selector.prefixes(), deadline)?;
        let outcome = selector.select(&refs).and_then(|candidates| {
            if let [target] = candidates.as_slice()
                && let Some(snapshot) = self.find(target, origin)
            {
                return Ok(snapshot);
            }
            self.receive(&mut remote, &candidates, origin, deadline)
        });
        remote.hang_up();
        let mut state = self.state.lock();
        if state.connections.len() < KEPT_CONNECTIONS && !outcome.as_ref().is_err_and(Error::is_transient) {
            state.connections.push(remote);
        }
        outcome
    }

    fn list(
        &self,
        location: &Location,
        origin: &Origin,
        prefixes: &[&str],
        deadline: Deadline,
    ) -> Result<(Remote, Vec<Ref>), Error> {
        let kept = self.state.lock().connections.pop().filter(Remote::is_fresh);
        let patience = (deadline.remaining()? / 2).min(KEPT_CONNECTION_PATIENCE);
        if let Some(mut remote) = kept {
            match remote.list(prefixes, deadline.within(patience)) {
                Ok(refs) => return Ok((remote, refs)),
                Err(error) if error.retry_after().is_some() => return Err(error),
                Err(_) => {}
            }
        }
        let transport = transport::open(location, &origin.request.credentials, origin.mirrors.access(), deadline)?;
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
        let store = state.store.clone().filter(|store| store.is_intact())?;
        let fetched = store.find(target.id)?;
        let snapshot = Snapshot::new(store, target.clone(), fetched, origin.clone());
        state.snapshots.retain(|_, snapshot| snapshot.is_held());
        state.snapshots.insert(key, snapshot.downgrade());
        Some(snapshot)
    }

    /// The snapshot of the newest of `candidates`.
    fn receive(
        &self,
        remote: &mut Remote,
        candidates: &[Target],
        origin: &Origin,
        deadline: Deadline,
    ) -> Result<Snapshot, Error> {
        let mut memory = self.turn.try_lock_for(deadline.remaining()?).ok_or_else(|| deadline.missed())?;
        let store = self.writable_store(&origin.mirrors)?;
        let mut receiver = Receiver { store: &store, remote, memory: &mut memory, mirrors: &origin.mirrors, deadline };
        let outcome = receiver.receive_newest(candidates).and_then(|target| {
            let changed = || Error::new(ErrorKind::Cache, "the mirror changed during the fetch");
            self.find(target, origin).ok_or_else(changed)
        });
        if store.is_worn()
            && let Err(error) = store.compact(&|| origin.mirrors.evict(|worth| !worth.has_applied))
        {
            tracing::warn!(%error, "cannot compact a mirror");
        }
        outcome
    }

    fn writable_store(&self, mirrors: &Mirrors) -> Result<Arc<Store>, Error> {
        let mut state = self.state.lock();
        let store = match state.store.take().filter(|store| store.is_intact()) {
            Some(store) => store,
            None => Arc::new(Store::create(mirrors.disk(), &self.owner)?),
        };
        Ok(state.store.insert(store).clone())
    }

    pub fn store(&self) -> Option<Arc<Store>> {
        self.state.lock().store.clone()
    }

    /// Deletes the files, and makes the next fetch start from nothing.
    pub fn forget(&self) {
        let store = self.state.lock().store.take();
        store.inspect(|store| store.discard());
    }

    pub fn close_old_connections(&self) {
        self.state.lock().connections.retain(Remote::is_fresh);
    }

    /// `None` while a snapshot is held.
    pub fn worth(&self) -> Option<Worth> {
        let state = self.state.lock();
        let has_applied = state.store.as_ref().is_some_and(|store| store.has_applied());
        (!state.snapshots.values().any(WeakSnapshot::is_held)).then_some(Worth { has_applied, used: state.used })
    }
}
