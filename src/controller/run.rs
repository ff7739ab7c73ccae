//! The process: its endpoints, leadership, the kube-runtime loop and shutdown.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::runtime::controller::{Action, Controller};
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::reconcile::{self, State};
use super::services::{Services, id_of, shard_of, uid_of};
use super::source::{Builds, Polls};
use super::syncs::{self, Syncs, Wakeups};
use super::{hooks, leader, ledgers};
use crate::api::{KustomizationSync, ObjectRef};
use crate::cluster::{Api, Autoscalers, Connection, Discovery, MemberWatches, Signals};
use crate::render::Helm;
use crate::server::{self, Metrics, Probes, webhook};
use crate::source::Sources;

/// How long passes may go on after SIGTERM. Whatever they leave undone, the ledger lets the next leader finish.
const DRAIN: Duration = Duration::from_secs(1);
const TIDY_INTERVAL: Duration = Duration::from_secs(60);

type Error = Box<dyn std::error::Error + Send + Sync>;

pub struct Settings {
    pub config: kube::Config,
    /// Where the ledgers and the Lease are.
    pub namespace: String,
    pub shard: Option<String>,
    pub leader_elect: bool,
    pub metrics_address: SocketAddr,
    pub webhook_address: Option<SocketAddr>,
    pub sources: Sources,
    pub helm: Option<Helm>,
}

/// What all passes share. It exists only in the process that leads.
pub struct Runtime {
    pub services: Arc<Services>,
    pub metrics: Arc<Metrics>,
    pub syncs: Syncs,
    pub polls: Polls,
    pub signals: Signals,
    pub watches: Arc<MemberWatches>,
    pub autoscalers: Autoscalers,
    shard: Option<String>,
    states: Mutex<HashMap<ObjectRef, Arc<tokio::sync::Mutex<Option<State>>>>>,
}

/// Runs until SIGTERM or SIGINT. It fails if it loses its Lease, and must then exit at once.
pub async fn run(settings: Settings) -> Result<(), Error> {
    let stop = on_termination()?;
    let (metrics, probes) = (Metrics::new()?, Arc::new(Probes::default()));
    let api = Api::new(Connection::open(settings.config, Some(metrics.clone()))?);
    let store = Writer::default();
    let services = Arc::new(Services {
        impersonates: true,
        namespace: settings.namespace,
        discovery: Discovery::new(api.clone()),
        builds: Builds::new(settings.sources, settings.helm, Some(metrics.clone())),
        syncs: store.as_reader(),
        api,
    });
    server::serve("metrics", settings.metrics_address, server::observability(metrics.clone(), probes.clone())).await?;
    if let Some(address) = settings.webhook_address {
        server::serve("webhook", address, webhook::router(Arc::new(hooks::Receiver::new(services.clone())))).await?;
    }
    let leading = OnceLock::new();
    let process = Process { services: &services, metrics: &metrics, shard: settings.shard, leading: &leading, stop };
    tokio::select! {
        ended = process.lead(settings.leader_elect) => ended,
        () = process.follow_syncs(store, &probes) => Err("the watch on syncs ended".into()),
        never = probes.beat() => match never {},
    }
}

fn on_termination() -> std::io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping");
        drop(guard);
    });
    Ok(stop)
}

struct Process<'a> {
    services: &'a Arc<Services>,
    metrics: &'a Arc<Metrics>,
    shard: Option<String>,
    leading: &'a OnceLock<Arc<Runtime>>,
    stop: CancellationToken,
}

impl Process<'_> {
    /// A standby follows the syncs too: it answers webhooks, and can take over without listing them.
    async fn follow_syncs(&self, store: Writer<KustomizationSync>, probes: &Probes) {
        let mut events = pin!(syncs::watch(self.services.api.client().clone(), store));
        while let Some(event) = events.next().await {
            if matches!(event, Event::InitDone) {
                probes.set_ready();
            }
            let Some(runtime) = self.leading.get() else { continue };
            match event {
                Event::Apply(sync) | Event::Delete(sync) => runtime.notice(&sync),
                Event::InitDone => runtime.notice_all(),
                Event::Init | Event::InitApply(_) => {}
            }
        }
    }

    async fn lead(&self, elect: bool) -> Result<(), Error> {
        if !elect {
            self.reconcile().await;
            return Ok(());
        }
        let lease = self.shard.as_ref().map_or("kusync".into(), |shard| format!("kusync-{shard}"));
        let acquire = leader::acquire(self.services.api.client().clone(), &self.services.namespace, &lease);
        let Some(leadership) = self.stop.run_until_cancelled(acquire).await else { return Ok(()) };
        tokio::select! {
            () = leadership.lost() => return Err("lost the Lease, so another replica may be leading".into()),
            () = self.reconcile() => {}
        }
        leadership.release().await;
        Ok(())
    }

    /// Returns once it has been told to stop and no pass is running.
    async fn reconcile(&self) {
        let Some((runtime, wakeups)) = self.stop.run_until_cancelled(self.start()).await else { return };
        let passes = Controller::for_stream(futures::stream::pending(), self.services.syncs.clone())
            .reconcile_on(wakeups)
            .graceful_shutdown_on(self.stop.clone().cancelled_owned())
            .run(reconcile, |_, never, _| match *never {}, runtime.clone())
            .for_each(async |_| ());
        let drained = async {
            self.stop.cancelled().await;
            tokio::time::sleep(DRAIN).await;
        };
        // Dropping the stream aborts the passes that are still running.
        tokio::select! { () = passes => {}, () = drained => {}, never = runtime.tidy() => match never {} }
    }

    async fn start(&self) -> (Arc<Runtime>, Wakeups) {
        let services = self.services.clone();
        let api = &self.services.api;
        let _ = services.syncs.wait_until_ready().await;
        let (watches, (syncs, wakeups)) = (Arc::new(MemberWatches::new(api, self.shard.as_deref())), Syncs::new());
        let runtime = Arc::new(Runtime {
            metrics: self.metrics.clone(),
            polls: Polls::new(services.builds.clone(), self.metrics.clone()),
            signals: Signals::new(api),
            autoscalers: Autoscalers::watch(api, watches.clone()),
            shard: self.shard.clone(),
            states: Mutex::default(),
            services,
            syncs,
            watches,
        });
        runtime.autoscalers.listed().await;
        self.leading.get_or_init(|| runtime.clone()).notice_all();
        self.metrics.leader.set(1);
        tracing::info!(version = env!("CARGO_PKG_VERSION"), shard = self.shard, "reconciling");
        (runtime, wakeups)
    }
}

async fn reconcile(sync: Arc<KustomizationSync>, runtime: Arc<Runtime>) -> Result<Action, Infallible> {
    let id = id_of(&sync);
    if !runtime.handles(&id) {
        return Ok(Action::await_change());
    }
    let slot = runtime.states.lock().entry(id.clone()).or_default().clone();
    let mut slot = slot.lock().await;
    // A sync that was made again under the same name starts afresh, and takes over the old one's metric series.
    if let Some(old) = slot.take_if(|state| state.uid != uid_of(&sync)) {
        runtime.delete_ledgers(Some(old.uid.clone()));
    }
    let state = slot.get_or_insert_with(|| State::new(&sync, runtime.syncs.inbox(&id), &runtime.metrics));
    let span = tracing::info_span!("sync", namespace = id.namespace, name = id.name);
    let due = reconcile::run(&runtime, sync, state).instrument(span).await;
    Ok(due.map_or_else(Action::await_change, |due| Action::requeue(due.saturating_duration_since(Instant::now()))))
}

impl Runtime {
    fn handles(&self, id: &ObjectRef) -> bool {
        self.services.sync(id).is_some_and(|sync| shard_of(&sync) == self.shard.as_deref())
    }

    fn notice(self: &Arc<Self>, sync: &KustomizationSync) {
        self.syncs.announce_change(sync);
        self.wake_or_drop(id_of(sync));
    }

    fn notice_all(self: &Arc<Self>) {
        self.services.syncs.state().iter().for_each(|sync| self.notice(sync));
        let known: Vec<_> = self.states.lock().keys().cloned().collect();
        known.into_iter().for_each(|id| self.wake_or_drop(id));
        self.delete_ledgers(None);
    }

    /// Drops the state of a sync that was deleted or moved to another shard, once its last pass has ended.
    fn wake_or_drop(self: &Arc<Self>, id: ObjectRef) {
        if self.handles(&id) {
            return self.syncs.wake(&id);
        }
        let (runtime, Some(slot)) = (self.clone(), self.states.lock().get(&id).cloned()) else { return };
        tokio::spawn(async move {
            let mut state = slot.lock().await;
            if let Some(state) = state.take_if(|_| !runtime.handles(&id)) {
                runtime.delete_ledgers(Some(state.uid));
            }
        });
    }

    /// Deletes a sync's ledger, or every ledger, if its sync no longer exists. The next start catches what this misses.
    fn delete_ledgers(&self, uid: Option<String>) {
        let services = self.services.clone();
        tokio::spawn(async move {
            if let Err(error) = ledgers::sweep(&services, uid.as_deref()).await {
                tracing::warn!(%error, "cannot delete the ledgers of deleted syncs");
            }
        });
    }

    async fn tidy(&self) -> Infallible {
        loop {
            tokio::time::sleep(TIDY_INTERVAL).await;
            self.states
                .lock()
                .retain(|_, slot| Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|state| state.is_some()));
            self.syncs.tidy();
            self.polls.tidy();
            self.services.builds.tidy(|id| self.handles(id));
            let sources = self.services.builds.sources.clone();
            let syncs = self.services.syncs.state();
            let tidy = move || {
                sources.keep(syncs.iter().filter_map(|sync| super::services::applied_commit(sync)));
                sources.tidy();
            };
            let _ = tokio::task::spawn_blocking(tidy).await;
        }
    }
}
