//! What is remembered of a sync between passes. All of it can be rebuilt from the ledger, git and the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::GRACE;
use super::dependencies::Others;
use super::members::Members;
use super::parent::Parent;
use super::pruning::Pruning;
use super::publish::{Journal, Published};
use super::rollout::Rollout;
use crate::api::{KustomizationSync, KustomizationSyncSpec, Reason};
use crate::cluster::Inbox;
use crate::controller::ledgers::Stored;
use crate::controller::services::{id_of, uid_of};
use crate::controller::source::{BuildInputs, Built, Delivery, Tracker};
use crate::engine::desired::Desired;
use crate::engine::failure::{Failure, Schedule};
use crate::plan::HealthChecks;
use crate::plan::IgnoreRules;
use crate::server::{Metrics, SyncMetrics};

/// How often everything is checked although no watch has reported anything.
const FULL_CHECK: Duration = Duration::from_secs(3600);

pub struct State {
    pub uid: String,
    pub(super) inbox: Arc<Inbox>,
    pub(super) metrics: SyncMetrics,
    pub(super) parent: Parent,
    pub(super) published: Published,
    pub(super) journal: Journal,
    /// After a failure of the controller's own bookkeeping.
    pub(super) retry: Schedule,
    /// Absent while the sync is suspended.
    pub(super) work: Option<Box<Work>>,
}

impl State {
    pub fn new(sync: &KustomizationSync, inbox: Arc<Inbox>, metrics: &Arc<Metrics>) -> Self {
        let id = id_of(sync);
        Self {
            uid: uid_of(sync).into(),
            inbox,
            metrics: metrics.of_sync(&id.namespace, &id.name),
            parent: Parent::new(sync),
            published: Published::new(sync),
            journal: Journal::default(),
            retry: Schedule::default(),
            work: None,
        }
    }
}

/// The parts of a spec that are compiled.
#[derive(Clone, Default)]
pub struct Rules {
    pub ignore: IgnoreRules,
    pub health: HealthChecks,
}

impl Rules {
    pub fn compile(spec: &KustomizationSyncSpec) -> Result<Self, Failure> {
        let invalid = |message: String| Failure::lasting(Reason::InvalidSpec, message);
        Ok(Self {
            ignore: IgnoreRules::compile(&spec.drift.ignore).map_err(invalid)?,
            health: HealthChecks::compile(&spec.health_checks).map_err(invalid)?,
        })
    }
}

/// The latest good build, and the commit that it stands for.
pub(super) struct Target {
    pub recipe: BuildInputs,
    pub built: Arc<Built>,
}

impl Target {
    pub fn commit(&self) -> String {
        self.recipe.snapshot.commit().to_string()
    }
}

pub(super) struct Work {
    pub stored: Stored,
    /// The sync as it was when `rules` and `tracker` were made.
    pub spec: Option<Arc<KustomizationSync>>,
    pub rules: Rules,
    pub tracker: Tracker,
    pub busy_since: Option<Instant>,
    pub delivery: Option<Delivery>,
    pub target: Option<Target>,
    /// Of the target, or without one, of the last applied commit.
    pub desired: Option<Arc<Desired>>,
    pub members: Members,
    pub rollout: Rollout,
    pub pruning: Pruning,
    pub others: Others,
    /// The ledger may have kinds or namespaces that the parent does not list yet.
    pub widen_parent: bool,
    pub finalizing: bool,
    /// The value of `kusync.dev/reconcile-at` that is being answered.
    pub request: Option<String>,
    /// The last value of `kusync.dev/fetch-at`.
    pub fetch_request: Option<String>,
    pub next_full_check: Instant,
}

impl Work {
    pub fn new(stored: Stored) -> Self {
        Self {
            stored,
            spec: None,
            rules: Rules::default(),
            tracker: Tracker::default(),
            busy_since: None,
            delivery: None,
            target: None,
            desired: None,
            members: Members::default(),
            rollout: Rollout::default(),
            pruning: Pruning::default(),
            others: Others::default(),
            widen_parent: false,
            finalizing: false,
            request: None,
            fetch_request: None,
            next_full_check: next_full_check(),
        }
    }

    pub fn begin_generation(&mut self) {
        (self.tracker, self.busy_since, self.delivery) = (Tracker::default(), None, None);
        self.others.readable.clear();
        self.rollout.schedule.now();
        self.pruning.schedule.now();
    }

    pub fn begin_rollout(&mut self) {
        self.rollout.restart(&self.stored.ledger);
        self.pruning.restart();
        self.members.unhealthy_since = None;
    }

    pub fn begin_finalizing(&mut self) {
        (self.tracker, self.target, self.desired, self.delivery) = (Tracker::default(), None, None, None);
        (self.rollout, self.finalizing) = (Rollout::default(), true);
        self.members.retain(|_| false);
        self.pruning.restart();
    }

    pub fn check_everything(&mut self) {
        self.tracker.refresh();
        self.members.suspect_all();
        self.rollout.schedule.now();
        self.pruning.check_everything();
        self.next_full_check = next_full_check();
    }

    pub fn due_times(&self, sync: &KustomizationSync) -> impl Iterator<Item = Instant> {
        let timeout = Duration::from(sync.spec.timeout);
        let times = [
            self.tracker.next_due(),
            self.busy_since.map(|since| since + GRACE),
            self.rollout.schedule.at(),
            self.pruning.schedule.at(),
            self.members.next_due(),
            self.members.unhealthy_since.and_then(|since| since.checked_add(timeout)),
            Some(self.next_full_check),
        ];
        times.into_iter().flatten()
    }
}

/// Spread out, so that syncs that started together do not check together.
fn next_full_check() -> Instant {
    Instant::now() + FULL_CHECK.mul_f64(0.75 + fastrand::f64() / 2.0)
}
