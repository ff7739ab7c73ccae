//! One watch per kind on everything that carries an ApplySet label, shared by all subscribers and routed by that label.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;

use super::watch::WatchTask;
use super::{Detail, Digest, Inbox, Resource, Seen, Sight, Sighting, digest, object_ref};
use crate::api::{ObjectRef, keys};

/// A kind, and whether whole objects of it are kept.
type Key = (Arc<Resource>, bool);

/// Starts a watch for its first subscriber and ends it with the last.
pub struct MemberWatches {
    client: kube::Client,
    selector: String,
    watches: Mutex<HashMap<Key, Weak<Shared>>>,
}

struct Shared {
    cache: Arc<Mutex<Cache>>,
    task: WatchTask,
}

#[derive(Default)]
struct Cache {
    objects: HashMap<Arc<ObjectRef>, Seen>,
    by_owner: HashMap<Digest, HashSet<Arc<ObjectRef>>>,
    subscribers: HashMap<Digest, Arc<Inbox>>,
    /// During a list: what was known before it and has not been listed yet.
    unconfirmed: HashSet<Arc<ObjectRef>>,
    listed: bool,
}

/// One ApplySet's view of one kind.
pub struct MemberWatch {
    shared: Arc<Shared>,
    owner: Digest,
    inbox: Arc<Inbox>,
}

impl MemberWatches {
    pub fn new(client: kube::Client, shard: Option<&str>) -> Self {
        let selector = match shard {
            Some(shard) => format!("{},{}={shard}", keys::PART_OF, keys::SHARD),
            None => format!("{},!{}", keys::PART_OF, keys::SHARD),
        };
        Self { client, selector, watches: Mutex::default() }
    }

    pub fn subscribe(
        &self,
        resource: &Arc<Resource>,
        keep_bodies: bool,
        applyset: &str,
        inbox: &Arc<Inbox>,
    ) -> MemberWatch {
        let mut watches = self.watches.lock();
        let key = (resource.clone(), keep_bodies);
        let shared = watches.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let shared = self.start(resource.clone(), keep_bodies);
            watches.retain(|_, watch| watch.strong_count() > 0);
            watches.insert(key, Arc::downgrade(&shared));
            shared
        });
        let owner = digest(&applyset);
        shared.cache.lock().subscribers.insert(owner, inbox.clone());
        MemberWatch { shared, owner, inbox: inbox.clone() }
    }

    /// Tells whoever owns this workload that it gained or lost an autoscaler.
    pub(super) fn announce_autoscaler(&self, kind: &str, namespace: &str, name: &str) {
        for ((resource, _), watch) in self.watches.lock().iter().filter(|((resource, _), _)| resource.kind == kind) {
            let Some(shared) = watch.upgrade() else { continue };
            let id = ObjectRef {
                group: resource.group.clone(),
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
            };
            let cache = shared.cache.lock();
            if let Some((id, seen)) = cache.objects.get_key_value(&id)
                && let Some(inbox) = cache.subscribers.get(&seen.owner)
            {
                inbox.post(|notices| _ = notices.autoscaled.insert(id.clone()));
            }
        }
    }

    fn start(&self, resource: Arc<Resource>, keep_bodies: bool) -> Arc<Shared> {
        let cache = Arc::new(Mutex::new(Cache::default()));
        let detail = if resource.has_health() || keep_bodies { Detail::Whole } else { Detail::Metadata };
        // On a sync the shard label says where that sync runs, which need not be where its owner does.
        let selector = if resource.is("kusync.dev", "KustomizationSync") { keys::PART_OF } else { &self.selector };
        let task = WatchTask::start(&self.client, &resource.clone(), selector, detail, {
            let cache = cache.clone();
            let reduce = move |mut object: Value| {
                let mut seen = Seen::of(&resource, &object);
                if keep_bodies {
                    object["metadata"]["managedFields"].take();
                    seen.body = Some(object.to_string().into());
                }
                (object_ref(&resource, &object), seen)
            };
            move |event| match event {
                Event::Init => cache.lock().begin_list(),
                Event::InitApply(object) | Event::Apply(object) => {
                    let (id, seen) = reduce(object);
                    cache.lock().update(id, seen);
                }
                Event::Delete(object) => {
                    let (id, seen) = reduce(object);
                    cache.lock().remove(&id, Some(seen));
                }
                Event::InitDone => cache.lock().end_list(),
            }
        });
        Arc::new(Shared { cache, task })
    }
}

impl Cache {
    fn begin_list(&mut self) {
        self.unconfirmed = self.objects.keys().cloned().collect();
    }

    fn end_list(&mut self) {
        for id in std::mem::take(&mut self.unconfirmed) {
            self.remove(&id, None);
        }
        self.listed = true;
        for inbox in self.subscribers.values() {
            inbox.post(|notices| notices.relisted = true);
        }
    }

    fn update(&mut self, id: ObjectRef, seen: Seen) {
        self.unconfirmed.remove(&id);
        let id = self.objects.get_key_value(&id).map_or_else(|| Arc::new(id), |(known, _)| known.clone());
        if let Some(old) = self.objects.get(&id).filter(|old| old.owner != seen.owner) {
            let last = Seen { version: seen.version, ..old.clone() };
            self.remove(&id, Some(last));
        }
        let unchanged = self.objects.get(&id).is_some_and(|old| {
            old.fingerprint == seen.fingerprint && old.health == seen.health && old.body == seen.body
        });
        // The end of the first list announces everything in it at once.
        if !unchanged && self.listed {
            self.announce(&id, Sighting { seen: seen.clone(), gone: false });
        }
        self.by_owner.entry(seen.owner).or_default().insert(id.clone());
        self.objects.insert(id, seen);
    }

    fn remove(&mut self, id: &ObjectRef, last: Option<Seen>) {
        let Some((id, old)) = self.objects.remove_entry(id) else { return };
        if let Some(owned) = self.by_owner.get_mut(&old.owner) {
            owned.remove(&id);
            if owned.is_empty() {
                self.by_owner.remove(&old.owner);
            }
        }
        let seen = Seen { owner: old.owner, ..last.unwrap_or(Seen { version: 0, ..old }) };
        self.announce(&id, Sighting { seen, gone: true });
    }

    fn announce(&self, id: &Arc<ObjectRef>, sighting: Sighting) {
        if let Some(inbox) = self.subscribers.get(&sighting.seen.owner) {
            inbox.post(|notices| _ = notices.members.insert(id.clone(), sighting));
        }
    }
}

impl MemberWatch {
    pub fn sight(&self) -> Sight {
        self.shared.task.sight()
    }

    /// Waits until the first list has arrived or failed.
    pub async fn tried(&self) {
        self.shared.task.tried().await;
    }

    /// The object, if it carries this ApplySet's label.
    pub fn get(&self, id: &ObjectRef) -> Option<Seen> {
        self.shared.cache.lock().objects.get(id).filter(|seen| seen.owner == self.owner).cloned()
    }

    /// What carries this ApplySet's label and our managed-fields entry, or `None` if the kind could not be listed.
    pub fn applied(&self) -> Option<Vec<Arc<ObjectRef>>> {
        let cache = self.shared.cache.lock();
        let labelled = cache.by_owner.get(&self.owner).into_iter().flatten();
        let applied = labelled.filter(|id| cache.objects.get(*id).is_some_and(|seen| seen.has_our_entry));
        cache.listed.then(|| applied.cloned().collect())
    }
}

impl Drop for MemberWatch {
    fn drop(&mut self) {
        // A sync that was made again under the same name has the same id, and may have subscribed already.
        let subscribers = &mut self.shared.cache.lock().subscribers;
        if subscribers.get(&self.owner).is_some_and(|inbox| Arc::ptr_eq(inbox, &self.inbox)) {
            subscribers.remove(&self.owner);
        }
    }
}
