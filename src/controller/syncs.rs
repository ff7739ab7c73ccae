//! The watch on syncs, and the queue of those that have something to do.

use std::collections::HashMap;
use std::sync::Arc;

use futures::channel::mpsc;
use futures::{Stream, StreamExt};
use kube::core::DeserializeGuard;
use kube::runtime::reflector::ObjectRef as StoreKey;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;

use super::services::{id_of, store_key};
use crate::api::{KustomizationSync, ObjectRef};
use crate::cluster::{Inbox, with_backoff};

pub type Wakeups = mpsc::UnboundedReceiver<StoreKey<KustomizationSync>>;

pub struct Syncs {
    queue: mpsc::UnboundedSender<StoreKey<KustomizationSync>>,
    /// Who is woken, once, by the next change of a sync.
    waiting: Mutex<HashMap<ObjectRef, Vec<Arc<Inbox>>>>,
}

impl Syncs {
    pub fn new() -> (Self, Wakeups) {
        let (queue, wakeups) = mpsc::unbounded();
        (Self { queue, waiting: Mutex::default() }, wakeups)
    }

    /// Asks for a pass. Requests for one sync are merged.
    pub fn wake(&self, id: &ObjectRef) {
        // The queue closes only when the process is ending.
        let _ = self.queue.unbounded_send(store_key(id));
    }

    pub fn inbox(&self, id: &ObjectRef) -> Arc<Inbox> {
        let (queue, key) = (self.queue.clone(), store_key(id));
        Inbox::new(move || _ = queue.unbounded_send(key.clone()))
    }

    pub fn wake_on_change(&self, other: &ObjectRef, inbox: &Arc<Inbox>) {
        let mut waiting = self.waiting.lock();
        let inboxes = waiting.entry(other.clone()).or_default();
        if !inboxes.iter().any(|known| Arc::ptr_eq(known, inbox)) {
            inboxes.push(inbox.clone());
        }
    }

    pub fn announce_change(&self, sync: &KustomizationSync) {
        self.waiting.lock().remove(&id_of(sync)).into_iter().flatten().for_each(|inbox| inbox.wake());
    }

    /// Forgets the inboxes of syncs that have gone.
    pub fn tidy(&self) {
        self.waiting.lock().retain(|_, inboxes| {
            inboxes.retain(|inbox| Arc::strong_count(inbox) > 1);
            !inboxes.is_empty()
        });
    }
}

/// Keeps the store up to date, and yields each event once the store has it.
pub fn watch(
    client: kube::Client,
    mut store: Writer<KustomizationSync>,
) -> impl Stream<Item = Event<KustomizationSync>> {
    let api = kube::Api::<DeserializeGuard<KustomizationSync>>::all(client);
    let events = watcher::watcher(api, watcher::Config::default().page_size(100));
    let report =
        |status| tracing::warn!(status, "cannot watch KustomizationSyncs; is the API server up and the CRD installed?");
    with_backoff(events, report).filter_map(move |event| {
        let event = match event {
            Event::Init => Some(Event::Init),
            Event::InitApply(sync) => readable(sync).map(Event::InitApply),
            Event::InitDone => Some(Event::InitDone),
            Event::Apply(sync) => readable(sync).map(Event::Apply),
            Event::Delete(sync) => readable(sync).map(Event::Delete),
        };
        event.iter().for_each(|event| store.apply_watcher_event(event));
        std::future::ready(event)
    })
}

/// One sync that cannot be decoded must not stop the watch for all.
fn readable(sync: DeserializeGuard<KustomizationSync>) -> Option<KustomizationSync> {
    let report = |invalid: &kube::core::error_boundary::InvalidObject| {
        let metadata = &invalid.metadata;
        tracing::error!(
            namespace = metadata.namespace,
            name = metadata.name,
            "cannot decode a sync; is the CRD of this release?"
        );
    };
    let mut sync = sync.0.inspect_err(report).ok()?;
    sync.metadata.managed_fields = None;
    sync.metadata.annotations.iter_mut().for_each(|annotations| _ = annotations.remove(crate::api::keys::LAST_APPLIED));
    Some(sync)
}
