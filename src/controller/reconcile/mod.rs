//! One pass over one sync: take in what happened, do what is due, and report.

mod dependencies;
mod drift;
mod members;
mod parent;
mod pruning;
mod publish;
mod rollout;
mod state;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use members::stamp;
pub use state::{Rules, State};

use self::parent::Parent;
use self::publish::Journal;
use self::state::{Target, Work};
use super::ledgers::{Stored, Unsaved};
use super::run::Runtime;
use super::services::{applied_commit, id_of, owner_of};
use super::source::{BuildInputs, Built, Delivery, TrackerContext};
use super::status::Progress;
use crate::api::{DeletionPolicy, KustomizationSync, Reason, keys};
use crate::cluster::{Inbox, Lane, Notices};
use crate::engine::desired::Desired;
use crate::engine::failure::{Backoff, Failure};
use crate::engine::objects::Writer;
use crate::server::SyncMetrics;

/// How long a fetch or a build may take before the status says so. Most finish sooner, which saves a write.
const GRACE: Duration = Duration::from_secs(3);

/// Runs a pass, and returns when the next one is due if nothing happens before.
pub async fn run(runtime: &Runtime, sync: Arc<KustomizationSync>, state: &mut State) -> Option<Instant> {
    let began = Instant::now();
    state.parent.learn(&sync.metadata);
    let progress = make_progress(runtime, &sync, state).await;
    let progress = match progress {
        Ok(progress) => {
            state.retry.rest();
            progress
        }
        Err(failure) => {
            state.retry.retry(Backoff::LONGEST);
            Some(Progress::Failed(failure))
        }
    };
    let postponed = publish::publish(runtime, &sync, state, progress).await;
    // What was due before this pass and is still due awaits an event, not a time.
    let due = state.work.iter().flat_map(|work| work.due_times(&sync)).chain(state.retry.at()).chain(postponed);
    due.filter(|at| *at > began).min()
}

/// `None` means that there is nothing to say yet.
async fn make_progress(
    runtime: &Runtime,
    sync: &Arc<KustomizationSync>,
    state: &mut State,
) -> Result<Option<Progress>, Failure> {
    let services = &runtime.services;
    let deleting = sync.metadata.deletion_timestamp.is_some();
    let deletes_members = sync.spec.deletion_policy == DeletionPolicy::Delete;
    if !deleting || !deletes_members {
        state.parent.set_finalizer(services, deletes_members).await?;
    }
    if sync.spec.suspend || (deleting && !state.parent.has_finalizer()) {
        state.work = None;
        state.inbox.take();
        return Ok(Some(Progress::Suspended).filter(|_| sync.spec.suspend));
    }
    state.parent.check_tooling()?;
    let work = match &mut state.work {
        Some(work) => work,
        // A parent is stamped before its ledger is first saved. If the stamp was removed, that save fails and we read it.
        idle if sync.status.is_none() && !state.parent.is_stamped(&owner_of(sync)) => {
            idle.insert(Box::new(Work::new(Stored::empty(sync)?)))
        }
        idle => idle.insert(Box::new(Work::new(Stored::load(services, sync).await?))),
    };
    let State { inbox, metrics, parent, journal, published, .. } = state;
    let handled = published.status.last_handled_reconcile_at.as_deref();
    let mut pass = Pass { runtime, sync, inbox, metrics, parent, journal, work, overtaken: false };
    let progress = if deleting { pass.finalize().await } else { pass.synchronise(handled).await };
    if pass.overtaken {
        state.work = None;
        state.inbox.wake();
        return Ok(None);
    }
    progress
}

struct Pass<'a> {
    runtime: &'a Runtime,
    sync: &'a Arc<KustomizationSync>,
    inbox: &'a Arc<Inbox>,
    metrics: &'a SyncMetrics,
    parent: &'a mut Parent,
    journal: &'a mut Journal,
    work: &'a mut Work,
    /// Another process wrote the ledger, so everything in memory must be read again.
    overtaken: bool,
}

impl Pass<'_> {
    async fn synchronise(&mut self, handled_request: Option<&str>) -> Result<Option<Progress>, Failure> {
        self.follow_spec().await?;
        self.follow_requests(handled_request);
        self.absorb(self.inbox.take());
        // Whatever else fails, drift is corrected.
        let converged = Box::pin(self.converge()).await;
        Box::pin(self.correct_drift()).await;
        if self.work.members.has_suspects() {
            self.inbox.wake();
        }
        let progress = match converged? {
            Some(Progress::Done(_)) => Some(Box::pin(self.prune()).await?),
            other => other,
        };
        self.record().await?;
        self.time_health();
        Ok(progress)
    }

    /// Takes the latest commit as far as it can go. `Done` means that all of it is applied.
    async fn converge(&mut self) -> Result<Option<Progress>, Failure> {
        self.follow_shard().await?;
        self.take_approval().await?;
        self.follow_source().await?;
        let work = &mut *self.work;
        let failure = work.tracker.failure().cloned();
        if !work.tracker.is_busy() {
            work.busy_since = None;
        } else if work.busy_since.get_or_insert_with(Instant::now).elapsed() < GRACE {
            return Ok(None);
        } else if failure.is_none() {
            return Ok(Some(Progress::Working(Reason::Progressing, "Fetching and building".into())));
        }
        match failure {
            Some(failure) => Ok(Some(Progress::Failed(failure))),
            None => self.roll_out().await.map(Some),
        }
    }

    /// Deletes the members of a sync that is being deleted, with the same care as any prune.
    async fn finalize(&mut self) -> Result<Option<Progress>, Failure> {
        if !self.work.finalizing {
            self.work.begin_finalizing();
            self.work.stored.ledger.want(std::iter::empty(), applied_commit(self.sync));
        }
        self.absorb(self.inbox.take());
        self.take_approval().await?;
        self.record().await?;
        let progress = Box::pin(self.prune()).await?;
        self.record().await?;
        let remaining = match progress {
            Progress::Done(_) if self.work.stored.ledger.held().next().is_some() => "some objects are held".into(),
            Progress::Done(Some(remark)) if self.work.pruning.awaits_others() => remark,
            Progress::Done(_) => return self.parent.set_finalizer(&self.runtime.services, false).await.map(|()| None),
            Progress::Failed(failure) => failure.message,
            other => return Ok(Some(other)),
        };
        let message =
            format!("Deleting its objects: {remaining}. To leave the rest in place, set deletionPolicy: Orphan");
        Ok(Some(Progress::Working(Reason::Deleting, message)))
    }

    async fn follow_spec(&mut self) -> Result<(), Failure> {
        if self.work.spec.as_ref().is_some_and(|known| known.metadata.generation == self.sync.metadata.generation) {
            return Ok(());
        }
        self.work.rules = Rules::compile(&self.sync.spec)?;
        let earlier = self.work.spec.replace(self.sync.clone());
        self.work.begin_generation();
        self.watch_members().await;
        self.reassess_all();
        self.work.members.suspect_drifted();
        if earlier.is_some_and(|earlier| earlier.spec.service_account_name != self.sync.spec.service_account_name) {
            self.work.members.suspect_all();
        }
        Ok(())
    }

    fn follow_requests(&mut self, handled: Option<&str>) {
        let annotation = |key: &str| self.sync.metadata.annotations.as_ref()?.get(key);
        let work = &mut *self.work;
        let request = annotation(keys::RECONCILE_AT).filter(|value| Some(value.as_str()) != handled);
        if (request.is_some() && request != work.request.as_ref()) || work.next_full_check <= Instant::now() {
            work.request = request.cloned();
            work.check_everything();
        }
        if annotation(keys::FETCH_AT) != work.fetch_request.as_ref() {
            work.fetch_request = annotation(keys::FETCH_AT).cloned();
            work.tracker.hurry();
        }
    }

    fn absorb(&mut self, notices: Notices) {
        self.work.tracker.notice(&notices.signalled);
        self.work.pruning.notice(&notices, &self.work.stored.ledger);
        self.work.rollout.notice(&notices);
        self.notice_other_syncs();
        self.notice_members(notices);
    }

    async fn follow_source(&mut self) -> Result<(), Failure> {
        let around = TrackerContext {
            sync: self.sync,
            services: &self.runtime.services,
            polls: &self.runtime.polls,
            signals: &self.runtime.signals,
            inbox: self.inbox,
            last_fetch: &self.metrics.last_fetch,
        };
        if let Some(delivery) = self.work.tracker.advance(&around, self.work.desired.is_some()).await {
            self.work.delivery = Some(delivery);
        }
        // The delivery stays until it has been taken in, so that a failure of discovery does not lose it.
        match self.work.delivery.clone() {
            Some(Delivery::Latest(recipe, built)) => match self.aim_at(*recipe, built).await {
                Err(failure) if !failure.transient => {
                    self.work.tracker.reject(failure);
                    self.inbox.wake();
                }
                aimed => aimed?,
            },
            Some(Delivery::LastGood(built)) => {
                let desired =
                    Desired::resolve(&built, &self.runtime.services.discovery, &self.work.stored.ledger, false).await?;
                self.enforce(Arc::new(desired)).await;
            }
            None => {}
        }
        self.work.delivery = None;
        Ok(())
    }

    async fn aim_at(&mut self, recipe: BuildInputs, built: Arc<Built>) -> Result<(), Failure> {
        let previous = self.work.target.as_ref().map(Target::commit).or(applied_commit(self.sync).map(Into::into));
        if self.work.target.as_ref().is_none_or(|target| !Arc::ptr_eq(&target.built, &built)) {
            self.resolve(&built, previous.as_deref(), false).await?;
            self.work.begin_rollout();
            let status = self.sync.status.as_ref();
            let is_known = status.is_some_and(|status| {
                status.last_applied_revision.as_deref() == Some(recipe.snapshot.revision())
                    && status.observed_generation == self.sync.metadata.generation
            });
            if !is_known && !built.warnings.is_empty() {
                self.journal.warn(Reason::BuildWarning, built.warnings.join("; "));
            }
        }
        if previous != Some(recipe.snapshot.commit().to_string()) {
            self.work.pruning.schedule.now();
            self.work.others.nudged.clear();
        }
        self.work.target = Some(Target { recipe, built });
        Ok(())
    }

    /// Works out what a build wants, notes that in the ledger, and starts to guard what is applied already.
    async fn resolve(
        &mut self,
        built: &Built,
        previous_commit: Option<&str>,
        distrust_discovery: bool,
    ) -> Result<(), Failure> {
        let ledger = &mut self.work.stored.ledger;
        let desired = Desired::resolve(built, &self.runtime.services.discovery, ledger, distrust_discovery).await?;
        ledger.want(desired.manifests(), previous_commit);
        self.work.rollout.pending =
            desired.objects.iter().filter(|wanted| wanted.is_pending(ledger)).cloned().collect();
        self.work.widen_parent = true;
        self.enforce(Arc::new(desired)).await;
        Ok(())
    }

    /// Saves the ApplySet's contents and the ledger. Nothing is applied before they name it.
    async fn record(&mut self) -> Result<(), Failure> {
        let services = &self.runtime.services;
        let narrow = self.work.pruning.may_narrow_parent;
        if self.work.widen_parent
            || narrow
            || (self.work.desired.is_some() && !self.parent.is_stamped(&owner_of(self.sync)))
        {
            self.parent.record(services, &owner_of(self.sync), &self.work.stored.ledger, narrow).await?;
            (self.work.widen_parent, self.work.pruning.may_narrow_parent) = (false, false);
        }
        match self.work.stored.save(services, self.sync).await {
            Ok(()) => Ok(()),
            Err(Unsaved::Failed(failure)) => Err(failure),
            Err(Unsaved::Overtaken) => {
                tracing::info!(sync = %id_of(self.sync), "the ledger changed; reading it again");
                self.overtaken = true;
                Err(Failure::transient(Reason::ApplyFailed, "the ledger was written by another process"))
            }
        }
    }

    fn writer(&self, lane: Lane) -> Writer {
        let services = &self.runtime.services;
        Writer::new(
            services.acting_for(self.sync).in_lane(lane),
            owner_of(self.sync),
            services.clone(),
            &services.namespace,
        )
    }
}
