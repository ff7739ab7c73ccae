//! One watch per kind on everything that carries an ApplySet label, shared by all subscribers and routed by that label.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::storage::v1::StorageClass;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;

use super::late_binding::LateBinding;
use super::watch::{News, WatchTask};
use super::{Api, Detail, Digest, Inbox, Resource, Seen, SharedTasks, Sight, Sighting, digest, object_ref};
use crate::api::{ObjectRef, keys};
use crate::plan::unbound_claim;

/// A kind, and whether whole objects of it are kept.
type Key = (Arc<Resource>, bool);

/// Starts a watch for its first subscriber and ends it with the last.
pub struct MemberWatches {
    api: Api,
    shard: Option<String>,
    watches: SharedTasks<Key, Shared>,
}

struct Shared {
    group: String,
    cache: Arc<Mutex<Cache>>,
    task: WatchTask,
    /// Only beside the watch on claims.
    _storage_classes: Option<WatchTask>,
}

#[derive(Default)]
struct Cache {
    objects: HashMap<Arc<ObjectRef>, Seen>,
    by_owner: HashMap<Digest, HashSet<Arc<ObjectRef>>>,
    subscribers: HashMap<Digest, Arc<Inbox>>,
    /// During a list: what was known before it and has not been listed yet.
    unconfirmed: HashSet<Arc<ObjectRef>>,
    listed: bool,
    /// The list that is under way has shown a version older than one seen before.
    rewound: bool,
    late_binding: LateBinding,
}

/// One ApplySet's view of one kind.
pub struct MemberWatch {
    shared: Arc<Shared>,
    owner: Digest,
    inbox: Arc<Inbox>,
}

impl MemberWatches {
    pub fn new(api: &Api, shard: Option<&str>) -> Self {
        Self { api: api.clone(), shard: shard.map(Into::into), watches: SharedTasks::default() }
    }

    pub fn subscribe(
        &self,
        resource: &Arc<Resource>,
        keep_bodies: bool,
        applyset: &str,
        inbox: &Arc<Inbox>,
    ) -> MemberWatch {
        let shared = self.watches.share(&(resource.clone(), keep_bodies), || self.start(resource.clone(), keep_bodies));
        let owner = digest(&applyset);
        shared.cache.lock().subscribers.insert(owner, inbox.clone());
        MemberWatch { shared, owner, inbox: inbox.clone() }
    }

    /// Tells whoever owns this workload that it gained or lost an autoscaler.
    pub(super) fn announce_autoscaler(&self, kind: &str, namespace: &str, name: &str) {
        for shared in self.watches.matching(|(resource, _)| resource.kind == kind) {
            let id = ObjectRef::new(&shared.group, kind, namespace, name);
            let cache = shared.cache.lock();
            if let Some((id, seen)) = cache.objects.get_key_value(&id)
                && let Some(inbox) = cache.subscribers.get(&seen.owner)
            {
                inbox.post(|notices| _ = notices.autoscaled.insert(id.clone()));
            }
        }
    }

    /// Tells every subscriber that what it knows may be out of date, or is up to date again.
    pub(super) fn announce_sight(&self) {
        self.watches.matching(|_| true).iter().for_each(|shared| shared.cache.lock().announce_relist());
    }

    fn start(&self, resource: Arc<Resource>, keep_bodies: bool) -> Shared {
        let cache = Arc::new(Mutex::new(Cache::default()));
        let detail = if resource.has_health() || keep_bodies { Detail::Whole } else { Detail::Metadata };
        let group = resource.group.clone();
        let selector = keys::members_in_shard(&group, self.shard.as_deref());
        let is_claim = resource.is("", "PersistentVolumeClaim");
        let storage_classes = is_claim.then(|| self.watch_storage_classes(cache.clone()));
        let task = WatchTask::start(&self.api, &resource.clone(), &selector, detail, {
            let cache = cache.clone();
            move |news| match news {
                News::Rewound => cache.lock().rewound = true,
                News::Sight => cache.lock().announce_relist(),
                News::Objects(Event::Init) => cache.lock().begin_list(),
                News::Objects(Event::InitApply(object) | Event::Apply(object)) => {
                    if is_claim {
                        cache.lock().late_binding.take_in_claim(&object_ref(&resource, &object), &object);
                    }
                    let (id, seen) = reduce(&resource, object, keep_bodies);
                    cache.lock().update(id, seen);
                }
                News::Objects(Event::Delete(object)) => {
                    let (id, seen) = reduce(&resource, object, keep_bodies);
                    cache.lock().remove(&id, Some(seen));
                }
                News::Objects(Event::InitDone) => cache.lock().end_list(),
            }
        });
        Shared { group, cache, task, _storage_classes: storage_classes }
    }

    fn watch_storage_classes(&self, claims: Arc<Mutex<Cache>>) -> WatchTask {
        WatchTask::start(&self.api, &Resource::of::<StorageClass>(), "", Detail::Whole, move |news| {
            if let News::Objects(event) = news {
                claims.lock().take_in_storage_class(event);
            }
        })
    }
}

fn reduce(resource: &Resource, mut object: Value, keep_body: bool) -> (ObjectRef, Seen) {
    let mut seen = Seen::of(resource, &object);
    if keep_body {
        object["metadata"]["managedFields"].take();
        seen.body = Some(object.to_string().into());
    }
    (object_ref(resource, &object), seen)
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
        if std::mem::take(&mut self.rewound) {
            self.subscribers.values().for_each(|inbox| inbox.post(|notices| notices.rewound = true));
        }
        self.announce_relist();
    }

    fn take_in_storage_class(&mut self, event: Event<Value>) {
        self.late_binding.take_in_class(event);
        let changed = |id: &ObjectRef| {
            let seen = self.objects.get(id)?;
            (self.late_binding.health(id)? != seen.health).then(|| (id.clone(), seen.clone()))
        };
        for (id, seen) in self.late_binding.unused_claims().filter_map(changed).collect::<Vec<_>>() {
            self.store(id, seen);
        }
    }

    fn announce_relist(&self) {
        for inbox in self.subscribers.values() {
            inbox.post(|notices| notices.relisted = true);
        }
    }

    fn update(&mut self, id: ObjectRef, seen: Seen) {
        if self.unconfirmed.remove(&id) {
            // A restored etcd may have counted past the old versions by now, so that only an object shows it.
            self.rewound |= self.objects.get(&id).is_some_and(|old| seen.is_older_than(old.version));
        }
        self.store(id, seen);
    }

    fn store(&mut self, id: ObjectRef, mut seen: Seen) {
        if let Some(health) = self.late_binding.health(&id) {
            seen.health = health;
        }
        let id = self.objects.get_key_value(&id).map_or_else(|| Arc::new(id), |(known, _)| known.clone());
        if let Some(old) = self.objects.get(&id).filter(|old| old.owner != seen.owner) {
            let last = Seen { version: seen.version, ..old.clone() };
            self.disown(&id, Some(last));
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
        self.late_binding.forget(id);
        self.disown(id, last);
    }

    /// Tells its owner that it has gone.
    fn disown(&mut self, id: &ObjectRef, last: Option<Seen>) {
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

    /// Adds what only the watch knows to an object that a request has shown: that a claim is meant to wait.
    pub fn complete(&self, id: &ObjectRef, seen: &mut Seen) {
        let cache = self.shared.cache.lock();
        let is_same = cache.objects.get(id).is_some_and(|watched| watched.fingerprint == seen.fingerprint);
        if let Some(health) = cache.late_binding.health(id).filter(|_| is_same && seen.health == unbound_claim()) {
            seen.health = health;
        }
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
