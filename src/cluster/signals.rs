//! Tells when a named object changes, without keeping or showing anything of it.

use std::collections::HashMap;
use std::sync::Arc;

use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use serde_json::Value;

use super::watch::{News, WatchTask};
use super::{Api, Detail, Digest, Inbox, Resource, Rights, SharedTasks, Sight, digest, object_ref};
use crate::api::ObjectRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    AnyChange,
    Deletion,
}

/// One metadata watch per kind, for as long as any object of the kind is of interest.
pub struct Signals {
    api: Api,
    rights: Rights,
    /// By kind and watched namespace.
    watches: SharedTasks<(Resource, String), Shared>,
}

struct Shared {
    kind: Arc<Mutex<Kind>>,
    task: WatchTask,
}

#[derive(Default)]
struct Kind {
    listeners: HashMap<ObjectRef, Vec<Arc<Listener>>>,
    /// What the list that is under way has shown: the resourceVersion of each object by its name, both as digests.
    listed: HashMap<Digest, Digest>,
}

struct Listener {
    trigger: Trigger,
    inbox: Arc<Inbox>,
    known: Mutex<Known>,
}

/// The state of its object that a listener's holder has read or been signalled.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Absent,
    Version(Digest),
}

/// While this is held, the inbox hears of the object.
pub struct Interest {
    shared: Arc<Shared>,
    id: ObjectRef,
    listener: Arc<Listener>,
}

impl Signals {
    pub fn new(api: &Api, rights: Rights) -> Self {
        Self { api: api.clone(), rights, watches: SharedTasks::default() }
    }

    /// Changes after this returns are signalled, so read the object afterwards. An `id` without a namespace and a name
    /// stands for every object of the kind.
    pub fn listen(&self, resource: &Resource, id: ObjectRef, trigger: Trigger, inbox: &Arc<Inbox>) -> Interest {
        let namespace = self.rights.watched(&id.namespace);
        let shared =
            self.watches.share(&(resource.clone(), namespace.into()), || self.start(resource.clone(), namespace));
        let listener = Arc::new(Listener { trigger, inbox: inbox.clone(), known: Mutex::new(Known::Nothing) });
        shared.kind.lock().listeners.entry(id.clone()).or_default().push(listener.clone());
        Interest { shared, id, listener }
    }

    fn start(&self, resource: Resource, namespace: &str) -> Shared {
        let kind = Arc::new(Mutex::new(Kind::default()));
        let task = WatchTask::start_in(&self.api, &resource.clone(), namespace, "", Detail::Metadata, {
            let kind = kind.clone();
            move |news| kind.lock().take_in(&resource, news)
        });
        Shared { kind, task }
    }
}

impl Kind {
    fn take_in(&mut self, resource: &Resource, news: News) {
        let version = |object: &Value| digest(&object["metadata"]["resourceVersion"]);
        let any = || ObjectRef::new(&resource.group, &resource.kind, "", "");
        match news {
            News::Sight => {
                for listener in self.listeners.values().flatten() {
                    listener.inbox.post(|notices| notices.relisted = true);
                }
            }
            // The list that follows shows each version that differs.
            News::Rewound => {}
            News::Objects(Event::Init) => self.listed.clear(),
            News::Objects(Event::InitApply(object)) => {
                self.listed.insert(digest(&object_ref(resource, &object)), version(&object));
            }
            News::Objects(Event::InitDone) => self.end_list(),
            News::Objects(Event::Apply(object)) => {
                self.change(&object_ref(resource, &object), Known::Version(version(&object)));
                self.change(&any(), Known::Version(version(&object)));
            }
            News::Objects(Event::Delete(object)) => {
                self.change(&object_ref(resource, &object), Known::Absent);
                self.change(&any(), Known::Version(version(&object)));
            }
        }
    }

    fn change(&self, id: &ObjectRef, now: Known) {
        self.listeners.get(id).into_iter().flatten().for_each(|listener| listener.tell(id, now));
    }

    /// Signals what may have changed while nothing was watching.
    fn end_list(&mut self) {
        let listed = std::mem::take(&mut self.listed);
        for id in self.listeners.keys() {
            self.change(id, listed.get(&digest(id)).map_or(Known::Absent, |version| Known::Version(*version)));
        }
    }
}

impl Listener {
    fn tell(&self, id: &ObjectRef, now: Known) {
        let before = std::mem::replace(&mut *self.known.lock(), now);
        if before != now && (now == Known::Absent || self.trigger == Trigger::AnyChange) {
            self.inbox.post(|notices| _ = notices.signalled.insert(id.clone()));
        }
    }
}

impl Interest {
    pub fn id(&self) -> &ObjectRef {
        &self.id
    }

    /// Whether a change would be signalled at once.
    pub fn is_live(&self) -> bool {
        self.shared.task.sight() == Sight::Live
    }

    /// Tells the resourceVersion that was read, or `None` if there was no such object. It spares the signal, and with
    /// it a second read, that the watch's next list must otherwise give.
    pub fn saw(&self, version: Option<&str>) {
        *self.listener.known.lock() = version.map_or(Known::Absent, |version| Known::Version(digest(&version)));
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let listeners = &mut self.shared.kind.lock().listeners;
        if let Some(interested) = listeners.get_mut(&self.id) {
            interested.retain(|listener| !Arc::ptr_eq(listener, &self.listener));
            if interested.is_empty() {
                listeners.remove(&self.id);
            }
        }
    }
}
