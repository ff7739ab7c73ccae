//! What the engine asks about the other owners of objects in its cluster.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::failure::Failure;
use crate::api::ObjectRef;
use crate::cluster::{Error, Resource};
use crate::plan::{Id, Ledger};

pub trait Neighbours: Send + Sync {
    /// The ledger of another owner, or `None` if that owner does not exist.
    fn ledger_of<'a>(&'a self, owner: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Ledger>, Failure>>;
}

/// Knows who else wants which objects at one revision.
pub trait Moves: Send + Sync {
    /// The owner that each candidate should stay for. This can take as long as another owner's build, and names in
    /// `waiting` those that keep it waiting.
    fn receivers<'a>(
        &'a self,
        candidates: &'a [Candidate],
        waiting: &'a Waiting,
    ) -> BoxFuture<'a, Result<HashMap<Id, Receiver>, Error>>;
}

/// An object that is about to be deleted, held or released.
pub struct Candidate {
    pub id: Id,
    pub resource: Arc<Resource>,
    /// The last commit at which its owner had it.
    pub last_commit: Option<String>,
}

/// An owner that wants a candidate, or may once it builds again.
#[derive(Clone, Debug)]
pub struct Receiver {
    pub owner: ObjectRef,
    /// The existing owner that will create or change it.
    pub declared_by: Option<ObjectRef>,
    /// Its build failed in a way that a retry may cure.
    pub unreachable: bool,
}

/// The owners whose answer a prune is waiting for.
#[derive(Clone, Default)]
pub struct Waiting(Arc<Mutex<BTreeSet<ObjectRef>>>);

impl Waiting {
    pub fn add(&self, owner: ObjectRef) {
        self.0.lock().insert(owner);
    }

    pub fn remove(&self, owner: &ObjectRef) {
        self.0.lock().remove(owner);
    }

    pub fn owners(&self) -> Vec<ObjectRef> {
        self.0.lock().iter().cloned().collect()
    }
}
