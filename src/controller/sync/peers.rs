//! The other syncs that this one waits for: hearing of their changes, and asking them to catch up.

use std::collections::{BTreeSet, HashMap};

use crate::api::{KustomizationSync, ObjectRef, Revision};
use crate::controller::nudge::request_fetch;
use crate::controller::services::Services;
use crate::controller::source::same_source;
use crate::controller::syncs::Listener;
use crate::engine::Spawner;

#[derive(Default)]
pub struct Peers {
    listeners: HashMap<ObjectRef, Listener>,
    /// The syncs that were asked to fetch, each with its revision and ours at that time.
    nudged: HashMap<ObjectRef, (Revision, Revision)>,
}

impl Peers {
    /// Makes each change of these syncs, and of no others, a signal to this one.
    pub fn listen_to(&mut self, ids: &BTreeSet<ObjectRef>, services: &Services, spawner: &Spawner) {
        self.listeners.retain(|id, _| ids.contains(id));
        self.nudged.retain(|id, _| ids.contains(id));
        for id in ids {
            if !self.listeners.contains_key(id) {
                self.listeners.insert(id.clone(), services.syncs.listen(id, &spawner.inbox));
                // It may have changed since it was looked at.
                spawner.inbox.signal(id.clone());
            }
        }
    }

    /// Asks another sync to fetch, if it follows our ref and is at another revision. Returns whether it did: this sync
    /// should then fetch too, since either may be the one that is behind.
    pub fn nudge(&mut self, id: &ObjectRef, us: &KustomizationSync, ours: &Revision, services: &Services) -> bool {
        let Some(other) = services.syncs.get(id) else { return false };
        let Some(theirs) = other.attempted_revision() else { return false };
        if theirs == ours || shares_poll(us, &other) || !same_source(us, &other) {
            return false;
        }
        let revisions = (theirs.clone(), ours.clone());
        if self.nudged.insert(id.clone(), revisions.clone()) == Some(revisions) {
            return false;
        }
        let (api, id) = (services.home.api.clone(), id.clone());
        tokio::spawn(async move { request_fetch(&api, &id).await });
        true
    }
}

/// Syncs that share a poll learn of a commit together.
fn shares_poll(one: &KustomizationSync, other: &KustomizationSync) -> bool {
    one.shard() == other.shard()
        && one.spec.source == other.spec.source
        && one.spec.timeout == other.spec.timeout
        && (one.spec.source.secret_ref.is_none() || one.home_namespace() == other.home_namespace())
}
