//! Runs the syncs of one shard on kube-runtime's queue, and keeps the state of each between reconciles.

use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc;
use kube::runtime::controller::Action;
use kube::runtime::reflector::ObjectRef as StoreKey;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::ledgers;
use super::queue::{Alarm, Pause};
use super::runtime::Runtime;
use super::sync::State;
use super::syncs::store_key;
use super::unhandled::{Unhandled, has_left};
use crate::api::{KustomizationSync, ObjectRef};
use crate::backoff::Backoff;
use crate::cluster::Inbox;

const TIDY_INTERVAL: Duration = Duration::from_secs(60);

pub type Wakeups = mpsc::UnboundedReceiver<StoreKey<KustomizationSync>>;

pub struct Reconciler {
    runtime: Runtime,
    queue: mpsc::UnboundedSender<StoreKey<KustomizationSync>>,
    slots: Mutex<HashMap<ObjectRef, Arc<Slot>>>,
    unhandled: Unhandled,
}

/// The place of one sync.
struct Slot {
    alarm: Arc<Alarm>,
    inbox: Arc<Inbox>,
    /// It is locked for one step at a time, and a step never waits.
    state: Mutex<Option<State>>,
}

impl Reconciler {
    pub fn new(runtime: Runtime) -> (Arc<Self>, Wakeups) {
        let (queue, wakeups) = mpsc::unbounded();
        (Arc::new(Self { runtime, queue, slots: Mutex::default(), unhandled: Unhandled::default() }), wakeups)
    }

    pub async fn reconcile(sync: Arc<KustomizationSync>, this: Arc<Self>) -> Result<Action, Infallible> {
        if has_left(&sync, this.runtime.shard.as_deref()) {
            return Ok(this.unhandled.reconcile(&this.runtime, &sync).await);
        }
        let id = sync.id();
        let Some(slot) = this.slots.lock().get(&id).cloned() else { return Ok(Action::await_change()) };
        let span = tracing::info_span!("sync", namespace = id.namespace, name = id.name);
        Ok(slot.alarm.work(|| span.in_scope(|| this.step(&id, &slot))).await)
    }

    fn step(&self, id: &ObjectRef, slot: &Arc<Slot>) -> Pause {
        let mut state = slot.state.lock();
        let is_current = self.slots.lock().get(id).is_some_and(|current| Arc::ptr_eq(current, slot));
        let Some(sync) = self.handled(id).filter(|_| is_current) else { return Pause { until: None, has_jobs: false } };
        // A sync that was made again under the same name starts afresh, and takes over the old one's metric series.
        if let Some(old) = state.take_if(|state| state.uid() != sync.uid()) {
            self.delete_ledgers(Some(old.uid()));
        }
        let step =
            || state.get_or_insert_with(|| State::new(&self.runtime, &sync, &slot.inbox)).step(&self.runtime, &sync);
        catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| {
            tracing::error!("internal error; this sync starts over from its ledger");
            *state = None;
            slot.inbox.take();
            Pause { until: Some(Instant::now() + Backoff::LONGEST), has_jobs: false }
        })
    }

    fn handled(&self, id: &ObjectRef) -> Option<Arc<KustomizationSync>> {
        self.runtime.services.syncs.stored(id).filter(|sync| sync.shard() == self.runtime.shard.as_deref())
    }

    /// A sync was created, changed or deleted.
    pub fn notice(&self, id: &ObjectRef) {
        match self.runtime.services.syncs.stored(id) {
            // The queue closes only when the process is ending.
            Some(sync) if has_left(&sync, self.runtime.shard.as_deref()) => {
                _ = self.queue.unbounded_send(store_key(id))
            }
            _ => self.unhandled.forget(&self.runtime, id),
        }
        if self.handled(id).is_some() {
            let slot = self.slots.lock().entry(id.clone()).or_insert_with(|| self.slot(id)).clone();
            return slot.inbox.wake();
        }
        // It was deleted or moved to another shard. Dropping its state ends its requests.
        let Some(slot) = self.slots.lock().remove(id) else { return };
        if let Some(state) = slot.state.lock().take() {
            self.delete_ledgers(Some(state.uid()));
        }
        slot.inbox.wake();
    }

    /// The syncs were listed, so any of them may have changed.
    pub fn notice_all(&self) {
        let slots: Vec<_> = self.slots.lock().iter().map(|(id, slot)| (id.clone(), slot.clone())).collect();
        for (id, slot) in &slots {
            // After a restore of etcd, what is in memory describes a future that has not happened.
            slot.state.lock().take_if(|state| self.handled(id).is_some_and(|sync| state.is_ahead_of(&sync)));
        }
        let listed = self.runtime.services.syncs.store.state().into_iter().map(|sync| sync.id());
        listed.chain(slots.into_iter().map(|(id, _)| id)).chain(self.unhandled.ids()).for_each(|id| self.notice(&id));
        self.delete_ledgers(None);
    }

    fn slot(&self, id: &ObjectRef) -> Arc<Slot> {
        let (alarm, queue, key) = (Arc::new(Alarm::default()), self.queue.clone(), store_key(id));
        let inbox = alarm.inbox(move || _ = queue.unbounded_send(key.clone()));
        Arc::new(Slot { alarm, inbox, state: Mutex::default() })
    }

    /// Ends every request, so that nothing is written after the Lease has been given up.
    pub fn stop(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        slots.values().for_each(|slot| _ = slot.state.lock().take());
    }

    /// Deletes a sync's ledger, or every ledger, if its sync no longer exists. The next start catches what this misses.
    fn delete_ledgers(&self, uid: Option<String>) {
        let services = self.runtime.services.clone();
        tokio::spawn(async move {
            if let Err(error) = ledgers::sweep(&services, uid.as_deref()).await {
                tracing::warn!(%error, "cannot delete the ledgers of deleted syncs");
            }
        });
    }

    /// Lets go of what is no longer used, now and then.
    pub async fn tidy(&self) -> Infallible {
        let services = &self.runtime.services;
        loop {
            tokio::time::sleep(TIDY_INTERVAL).await;
            self.runtime.polls.tidy();
            services.claims.tidy();
            services.remotes.tidy();
            let (sources, syncs) = (services.builder.sources.clone(), services.syncs.store.state());
            let tidy = move || {
                sources.keep(syncs.iter().filter_map(|sync| Some(sync.applied_revision()?.id())));
                sources.tidy();
            };
            let _ = tokio::task::spawn_blocking(tidy).await;
        }
    }
}
