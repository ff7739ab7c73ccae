//! Tells when a named object changes, without keeping or showing anything of it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use kube::runtime::watcher::Event;
use parking_lot::Mutex;

use super::watch::WatchTask;
use super::{Detail, Inbox, Resource, Sight, object_ref};
use crate::api::ObjectRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    AnyChange,
    Deletion,
}

/// One metadata watch per kind, for as long as any object of the kind is of interest.
pub struct Signals {
    client: kube::Client,
    watches: Mutex<HashMap<Resource, Weak<Shared>>>,
}

type Listeners = HashMap<ObjectRef, Vec<Arc<Listener>>>;

struct Shared {
    listeners: Arc<Mutex<Listeners>>,
    task: WatchTask,
}

struct Listener {
    trigger: Trigger,
    inbox: Arc<Inbox>,
}

/// While this is held, the inbox hears of the object.
pub struct Interest {
    shared: Arc<Shared>,
    id: ObjectRef,
    listener: Arc<Listener>,
}

impl Signals {
    pub fn new(client: kube::Client) -> Self {
        Self { client, watches: Mutex::default() }
    }

    /// Changes after this returns are signalled, so read the object afterwards.
    pub fn listen(&self, resource: &Resource, id: ObjectRef, trigger: Trigger, inbox: &Arc<Inbox>) -> Interest {
        let shared = {
            let mut watches = self.watches.lock();
            watches.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| {
                let shared = self.start(resource.clone());
                watches.insert(resource.clone(), Arc::downgrade(&shared));
                shared
            })
        };
        let listener = Arc::new(Listener { trigger, inbox: inbox.clone() });
        shared.listeners.lock().entry(id.clone()).or_default().push(listener.clone());
        Interest { shared, id, listener }
    }

    fn start(&self, resource: Resource) -> Arc<Shared> {
        let listeners = Arc::new(Mutex::new(Listeners::new()));
        let task = WatchTask::start(&self.client, &resource.clone(), "", Detail::Metadata, {
            let listeners = listeners.clone();
            move |event| {
                let listeners = listeners.lock();
                let signal = |id: &ObjectRef, deleted: bool| {
                    let interested = listeners.get(id).into_iter().flatten();
                    for listener in interested.filter(|listener| deleted || listener.trigger == Trigger::AnyChange) {
                        listener.inbox.post(|notices| _ = notices.signalled.insert(id.clone()));
                    }
                };
                match event {
                    Event::Apply(object) => signal(&object_ref(&resource, &object), false),
                    Event::Delete(object) => signal(&object_ref(&resource, &object), true),
                    // Anything may have happened while the watch was down.
                    Event::InitDone => listeners.keys().for_each(|id| signal(id, true)),
                    Event::Init | Event::InitApply(_) => {}
                }
            }
        });
        Arc::new(Shared { listeners, task })
    }
}

impl Interest {
    /// Whether a change would be signalled at once.
    pub fn is_live(&self) -> bool {
        self.shared.task.sight() == Sight::Live
    }

    pub fn id(&self) -> &ObjectRef {
        &self.id
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let mut listeners = self.shared.listeners.lock();
        if let Some(interested) = listeners.get_mut(&self.id) {
            interested.retain(|listener| !Arc::ptr_eq(listener, &self.listener));
            if interested.is_empty() {
                listeners.remove(&self.id);
            }
        }
    }
}
