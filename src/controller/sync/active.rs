//! A sync that is at work: it leads builds from its source, past its dependencies, into its engine.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::approval::Approval;
use super::dependencies::{Dependencies, Gate};
use super::journal::Journal;
use super::peers::Peers;
use super::requests::Requests;
use super::status::Progress;
use crate::api::{KustomizationSync, ObjectRef, Reason, Revision, keys};
use crate::cluster::Notices;
use crate::controller::moves::Pruner;
use crate::controller::runtime::Runtime;
use crate::controller::scope::scope_of;
use crate::controller::services::Destination;
use crate::controller::source::{Activity, BuildInputs, Delivery, Tracker, TrackerContext};
use crate::engine::{Build, Engine, Parent, Permit, Policy, Purpose, Spawner, Stored, Target};
use crate::server::SyncMetrics;

/// What one step works with.
pub struct Step<'a> {
    pub runtime: &'a Runtime,
    pub sync: &'a Arc<KustomizationSync>,
    pub parent: &'a Arc<Parent>,
    pub spawner: &'a Spawner,
    pub metrics: &'a SyncMetrics,
    /// The last revision that was applied in full.
    pub applied: Option<&'a Revision>,
}

/// Where the engine's targets come from. It serves one generation of the spec.
#[expect(clippy::large_enum_variant, reason = "nearly every value is the large one")]
enum Course {
    Following {
        tracker: Tracker,
        dependencies: Dependencies,
    },
    /// The sync is being deleted, and its members with it.
    TearingDown,
}

/// What a step has found.
pub struct Finding {
    pub progress: Progress,
    /// Requests are under way whose outcome will soon change `progress`.
    pub is_working: bool,
    /// Nothing is under way at all, so a request to reconcile has been answered.
    pub is_settled: bool,
    /// Another process has asked for a fetch, and may be waiting to see its result.
    pub is_nudged: bool,
}

pub struct Active {
    pub engine: Engine,
    generation: Option<i64>,
    pub destination: Destination,
    course: Course,
    pub requests: Requests,
    approval: Approval,
    peers: Peers,
}

impl Active {
    /// `handled` is the request to reconcile that the status has answered already.
    pub fn new(step: &Step, destination: Destination, policy: Policy, stored: Stored, handled: Option<&str>) -> Self {
        let services = &step.runtime.services;
        let scope = scope_of(services, step.sync, &destination, policy);
        let applied = step.applied.filter(|_| !stored.ledger.has_just_moved());
        let mut engine = Engine::new(scope, services.home.clone(), step.parent.clone(), stored, applied.cloned());
        Self {
            course: Course::new(step, &mut engine),
            engine,
            destination,
            generation: step.sync.metadata.generation,
            requests: Requests::new(handled),
            approval: Approval::default(),
            peers: Peers::default(),
        }
    }

    /// `destination` must be the same cluster as before.
    pub fn follow_spec(&mut self, step: &Step, destination: Destination, policy: &Policy) {
        let has_new_spec = self.generation != step.sync.metadata.generation;
        if has_new_spec || !Arc::ptr_eq(&destination.cluster, &self.destination.cluster) {
            self.engine
                .rescope(scope_of(&step.runtime.services, step.sync, &destination, policy.clone()), step.spawner);
            self.destination = destination;
            if let Course::Following { tracker, .. } = &mut self.course {
                tracker.reconnect();
            }
        }
        if has_new_spec {
            self.generation = step.sync.metadata.generation;
            self.course = Course::new(step, &mut self.engine);
        }
    }

    /// `is_ready` is false while the sync's own object is not as it must be before anything is written.
    pub fn step(&mut self, step: &Step, notices: Notices, is_ready: bool, journal: &mut Journal) -> Finding {
        let is_nudged = self.follow_requests(step);
        if let Course::Following { tracker, .. } = &mut self.course {
            tracker.notice(&notices.signalled);
        }
        self.engine.absorb(notices, step.spawner);
        self.follow_source(step, journal);
        let is_approved = self.approval.take(step.parent, &mut self.engine, journal, step.spawner);
        let gate = self.gate(step);
        let may_go = is_ready && is_approved && matches!(gate, Gate::Open);
        self.engine.advance(if may_go { Permit::Go } else { Permit::Wait }, step.spawner);
        self.enter_outcomes(step, journal);
        let (obstacle, dependency) = match gate {
            Gate::Open => (None, None),
            Gate::Undecided => (Some(Progress::Working(Reason::Progressing, "Fetching and building".into())), None),
            Gate::Closed(progress, dependency) => (Some(progress), dependency),
        };
        let is_undecided = matches!(&obstacle, Some(Progress::Working(Reason::Progressing, _)));
        self.follow_peers(step, dependency);
        let failure = self.approval.failure().or(self.engine.failure()).cloned();
        let activity = self.tracker().map_or(Activity::Idle, Tracker::activity);
        let is_working = is_undecided
            || activity == Activity::Changing
            || (failure.is_none() && (!is_approved || self.engine.is_working()));
        let progress = failure.map(Progress::Failed).or(obstacle).unwrap_or_else(|| self.engine.progress().into());
        Finding { progress, is_working, is_settled: !is_working && activity == Activity::Idle, is_nudged }
    }

    /// Lets the requests under way end. Returns true once nothing more will be written.
    pub fn wind_down(&mut self, step: &Step, notices: Notices, journal: &mut Journal) -> bool {
        self.engine.absorb(notices, step.spawner);
        let is_quiet = self.engine.wind_down(step.spawner);
        self.enter_outcomes(step, journal);
        is_quiet
    }

    fn enter_outcomes(&mut self, step: &Step, journal: &mut Journal) {
        for outcome in self.engine.take_outcomes() {
            journal.enter(outcome, self.engine.revision(), step.metrics);
        }
    }

    /// Returns whether another process has asked for a fetch.
    fn follow_requests(&mut self, step: &Step) -> bool {
        let full_check = self.requests.take_full_check(step.sync.annotation(keys::RECONCILE_AT));
        let fetch = self.requests.take_fetch(step.sync.annotation(keys::FETCH_AT));
        if full_check {
            self.engine.check_everything();
        }
        match &mut self.course {
            Course::Following { tracker, .. } if full_check => tracker.refresh(),
            Course::Following { tracker, .. } if fetch => tracker.hurry(),
            Course::Following { .. } | Course::TearingDown => {}
        }
        fetch
    }

    fn follow_source(&mut self, step: &Step, journal: &mut Journal) {
        let Course::Following { tracker, .. } = &mut self.course else { return };
        if let Some(failure) = self.engine.take_rejection() {
            tracker.reject(failure);
        }
        let fallback = step.applied.filter(|_| !self.engine.is_guarding());
        let (inputs, build, purpose) = match tracker.advance(&tracker_context(step, fallback)) {
            Some(Delivery::Latest(inputs, build)) => (inputs, build, Purpose::Release),
            Some(Delivery::Fallback(inputs, build)) => (inputs, build, Purpose::Guard),
            None => return,
        };
        let observed = step.sync.status.as_ref().and_then(|status| status.observed_generation);
        let was_told = self.engine.target().is_some_and(|target| Arc::ptr_eq(&target.build, &build))
            || (step.applied == Some(&inputs.revision()) && observed == step.sync.metadata.generation);
        if purpose == Purpose::Release && !was_told && !build.warnings.is_empty() {
            journal.warn(Reason::BuildWarning, build.warnings.join("; "));
        }
        self.engine.aim(target(step, inputs.revision(), Some(inputs), build, purpose), step.spawner);
    }

    /// Whether the engine's target may go out.
    fn gate(&mut self, step: &Step) -> Gate {
        let Course::Following { tracker, dependencies } = &mut self.course else { return Gate::Open };
        match (tracker.failure(), tracker.activity()) {
            (Some(failure), _) => Gate::Closed(Progress::Failed(failure.clone()), None),
            (None, Activity::Changing) => Gate::Undecided,
            (None, Activity::Idle | Activity::Rechecking) => {
                let us = step.runtime.services.syncs.get(&step.sync.id());
                dependencies.gate(us.as_ref().unwrap_or(step.sync), &self.engine, &step.runtime.services, step.spawner)
            }
        }
    }

    fn follow_peers(&mut self, step: &Step, dependency: Option<ObjectRef>) {
        let services = &step.runtime.services;
        let awaited: BTreeSet<_> = self.engine.awaited().into_iter().chain(dependency).collect();
        let Course::Following { tracker, dependencies } = &self.course else {
            return self.peers.listen_to(&awaited, services, step.spawner);
        };
        self.peers.listen_to(&awaited.iter().chain(&dependencies.ids).cloned().collect(), services, step.spawner);
        let Some(revision) = tracker.revision().filter(|_| !awaited.is_empty()) else { return };
        let us = services.syncs.get(&step.sync.id());
        for id in &awaited {
            if self.peers.nudge(id, us.as_ref().unwrap_or(step.sync), &revision, services) {
                tracker.hurry();
            }
        }
    }

    pub fn tracker(&self) -> Option<&Tracker> {
        if let Course::Following { tracker, .. } = &self.course { Some(tracker) } else { None }
    }

    pub fn due_times(&self) -> Vec<Instant> {
        let mut times: Vec<_> = self.engine.due_times().chain(self.approval.next_due()).collect();
        times.push(self.requests.next_full_check);
        if let Course::Following { tracker, dependencies } = &self.course {
            times.extend(tracker.due_times().into_iter().chain(dependencies.next_due()));
        }
        times
    }
}

impl Course {
    fn new(step: &Step, engine: &mut Engine) -> Self {
        if step.sync.metadata.deletion_timestamp.is_none() {
            let tracker = Tracker::new(&tracker_context(step, None));
            return Self::Following { tracker, dependencies: Dependencies::new(step.sync) };
        }
        let revision = step.applied.cloned().unwrap_or_else(Revision::none);
        engine.aim(target(step, revision, None, Arc::default(), Purpose::Teardown), step.spawner);
        Self::TearingDown
    }
}

fn target(step: &Step, revision: Revision, inputs: Option<BuildInputs>, build: Arc<Build>, purpose: Purpose) -> Target {
    let pruner =
        Pruner { services: step.runtime.services.clone(), sync: step.sync.clone(), inputs, build: build.clone() };
    Target { build, revision, purpose, moves: Arc::new(pruner) }
}

fn tracker_context<'a>(step: &Step<'a>, fallback: Option<&'a Revision>) -> TrackerContext<'a> {
    let (services, sync) = (&step.runtime.services, step.sync);
    TrackerContext {
        sync: step.sync,
        api: services.home_api(step.sync),
        signals: &services.home.signals,
        polls: &step.runtime.polls,
        builder: &services.builder,
        claims: &services.claims,
        surroundings: Box::new(move |stakes| services.surroundings(sync, stakes)),
        spawner: step.spawner,
        last_fetch: &step.metrics.last_fetch,
        fallback,
    }
}
