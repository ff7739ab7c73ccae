//! Keeps the state of each object of one kind between reconciles.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::channel::mpsc;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef as StoreKey;
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::ledgers;
use super::queue::{Alarm, Pause};
use super::runtime::Runtime;
use crate::api::{ObjectRef, keys};
use crate::backoff::Backoff;
use crate::cluster::Inbox;

pub type Wakeups<K> = mpsc::UnboundedReceiver<StoreKey<K>>;

/// What is remembered of one object.
pub trait Stepper: Sized {
    type Object: Resource<DynamicType = ()>;

    fn stored(runtime: &Runtime, id: &ObjectRef) -> Option<Arc<Self::Object>>;
    fn start(runtime: &Runtime, object: &Self::Object, inbox: &Arc<Inbox>) -> Self;
    fn uid(&self) -> String;
    /// Whether an object that was just listed lacks what this process has seen or stored of it.
    fn is_ahead_of(&self, object: &Self::Object) -> bool;
    /// Takes in what has happened, starts what is due, and reports.
    fn step(&mut self, runtime: &Runtime, object: &Arc<Self::Object>) -> Pause;
}

pub struct Slots<S: Stepper> {
    runtime: Arc<Runtime>,
    queue: mpsc::UnboundedSender<StoreKey<S::Object>>,
    slots: Mutex<HashMap<ObjectRef, Arc<Slot<S>>>>,
}

/// The place of one object.
struct Slot<S> {
    alarm: Arc<Alarm>,
    inbox: Arc<Inbox>,
    /// It is locked for one step at a time, and a step never waits.
    state: Mutex<Option<S>>,
}

impl<S: Stepper<Object: 'static>> Slots<S> {
    pub fn new(runtime: &Arc<Runtime>) -> (Self, Wakeups<S::Object>) {
        let (queue, wakeups) = mpsc::unbounded();
        (Self { runtime: runtime.clone(), queue, slots: Mutex::default() }, wakeups)
    }

    pub async fn reconcile(&self, id: &ObjectRef, span: tracing::Span) -> Action {
        let Some(slot) = self.slots.lock().get(id).cloned() else { return Action::await_change() };
        slot.alarm.work(|| span.in_scope(|| self.step(id, &slot))).await
    }

    fn step(&self, id: &ObjectRef, slot: &Arc<Slot<S>>) -> Pause {
        let mut state = slot.state.lock();
        let is_current = self.slots.lock().get(id).is_some_and(|current| Arc::ptr_eq(current, slot));
        let Some(object) = self.handled(id).filter(|_| is_current) else {
            return Pause { until: None, has_jobs: false };
        };
        // One that was made again under the same name starts afresh, and takes over the old one's metric series.
        if let Some(old) = state.take_if(|state| Some(state.uid()) != object.uid()) {
            ledgers::delete_orphans(&self.runtime.services, Some(old.uid()));
        }
        let runtime = &self.runtime;
        let step = || state.get_or_insert_with(|| S::start(runtime, &object, &slot.inbox)).step(runtime, &object);
        catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| {
            tracing::error!("internal error; this starts over from its ledger");
            *state = None;
            slot.inbox.take();
            Pause { until: Some(Instant::now() + Backoff::LONGEST), has_jobs: false }
        })
    }

    fn handled(&self, id: &ObjectRef) -> Option<Arc<S::Object>> {
        S::stored(&self.runtime, id).filter(|object| object.labels().get(keys::SHARD) == self.runtime.shard.as_ref())
    }

    /// Asks the queue for a reconcile. It closes only when the process is ending.
    pub fn enqueue(&self, id: &ObjectRef) {
        let _ = self.queue.unbounded_send(StoreKey::new(&id.name).within(&id.namespace));
    }

    /// An object was created, changed or deleted.
    pub fn notice(&self, id: &ObjectRef) {
        if self.handled(id).is_some() {
            let slot = self.slots.lock().entry(id.clone()).or_insert_with(|| self.slot(id)).clone();
            return slot.inbox.wake();
        }
        // It was deleted or moved to another shard. Dropping its state ends its requests.
        let Some(slot) = self.slots.lock().remove(id) else { return };
        if let Some(state) = slot.state.lock().take() {
            ledgers::delete_orphans(&self.runtime.services, Some(state.uid()));
        }
        slot.inbox.wake();
    }

    /// The objects were listed. Gives those that have a slot.
    pub fn relisted(&self) -> Vec<ObjectRef> {
        let slots: Vec<_> = self.slots.lock().iter().map(|(id, slot)| (id.clone(), slot.clone())).collect();
        for (id, slot) in &slots {
            // After a restore of etcd, what is in memory describes a future that has not happened.
            slot.state.lock().take_if(|state| self.handled(id).is_some_and(|object| state.is_ahead_of(&object)));
        }
        slots.into_iter().map(|(id, _)| id).collect()
    }

    fn slot(&self, id: &ObjectRef) -> Arc<Slot<S>> {
        let (alarm, queue) = (Arc::new(Alarm::default()), self.queue.clone());
        let key = StoreKey::new(&id.name).within(&id.namespace);
        let inbox = alarm.inbox(move || _ = queue.unbounded_send(key.clone()));
        Arc::new(Slot { alarm, inbox, state: Mutex::default() })
    }

    /// Ends every request, so that nothing is written after the Lease has been given up.
    pub fn stop(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        slots.values().for_each(|slot| _ = slot.state.lock().take());
    }
}
