//! How watches tell a subscriber what happened while it was doing something else.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Seen;
use crate::api::ObjectRef;

/// The latest news of a labelled object.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub seen: Seen,
    /// It was deleted or lost the label; `seen` is its last state.
    pub gone: bool,
}

/// What happened since the inbox was last emptied. Repeated news of an object replaces the older.
#[derive(Debug, Default)]
pub struct Notices {
    pub members: HashMap<Arc<ObjectRef>, Sighting>,
    /// A watch started over or its sight changed, so an object may have come and gone unseen.
    pub relisted: bool,
    /// The cluster was restored to an earlier state, so no version, uid or ledger that was read from it still holds.
    pub rewound: bool,
    /// Members that gained or lost an autoscaler.
    pub autoscaled: HashSet<Arc<ObjectRef>>,
    /// Objects that an [`Interest`](super::Interest) was waiting on.
    pub signalled: HashSet<ObjectRef>,
}

pub struct Inbox {
    notices: Mutex<Notices>,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl Inbox {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { notices: Mutex::default(), wake: Box::new(wake) })
    }

    pub fn wake(&self) {
        (self.wake)();
    }

    /// Tells of a change to an object that no watch of the cluster reports to this inbox.
    pub fn signal(&self, id: ObjectRef) {
        self.post(|notices| _ = notices.signalled.insert(id));
    }

    pub fn take(&self) -> Notices {
        std::mem::take(&mut self.notices.lock())
    }

    pub(super) fn post(&self, add: impl FnOnce(&mut Notices)) {
        add(&mut self.notices.lock());
        self.wake();
    }
}
