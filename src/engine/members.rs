//! What is known of the objects that are applied: from watches, and from the requests of the stages.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::desired::{Desired, Wanted};
use super::objects::Task;
use super::scope::Scope;
use super::watches::Watches;
use crate::api::ObjectRef;
use crate::cluster::{Digest, Resource, Seen, Sighting, digest};
use crate::plan::{Doubtful, Health, HealthChecks, Id, Ignored, JobRun, Ledger, Order};

/// Stands for a live object's state together with what was ignored when it was compared.
pub fn stamp(seen: &Seen, ignored: &Ignored) -> Digest {
    digest(&(seen.fingerprint, ignored))
}

/// Reduces an object that a request returned.
pub(super) fn observe(checks: &HealthChecks, resource: &Resource, live: &Value) -> Seen {
    let mut seen = Seen::of(resource, live);
    if checks.covers(&resource.group, &resource.kind) {
        seen.health = tokio::task::block_in_place(|| checks.health(&resource.group, &resource.kind, live));
    }
    seen
}

/// What a request showed of a member.
#[expect(clippy::large_enum_variant, reason = "nearly every value is the large one")]
pub(super) enum Observation {
    Present {
        task: Task,
        seen: Seen,
        equals_manifest: bool,
    },
    Absent(Id, Health),
    /// A Job that ended and expired.
    Expired(Id, crate::plan::Outcome),
    /// The rollout did not create this Job, because it has run with the same spec.
    HasRun(Arc<Wanted>),
    /// The account may no longer read it.
    Unreadable(Id),
    /// Another owner has it by right.
    Disowned(Id),
    /// It is not applied yet, and has been fenced against these already.
    Fenced(Id, Vec<crate::plan::Predecessor>),
}

impl Observation {
    /// Adds what only a watch knows.
    pub fn complete(&mut self, watches: &Watches) {
        if let Self::Present { task, seen, .. } = self
            && let Some(watch) = task.wanted.resource().and_then(|kind| watches.of(kind))
        {
            watch.complete(&task.wanted.id, seen);
        }
    }
}

/// The state of an object when it was last compared with its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Compared {
    Never,
    Absent,
    At(Digest),
}

pub(super) struct Member {
    /// The manifest that was last applied. It stays in force while a newer one cannot be applied.
    pub wanted: Arc<Wanted>,
    pub compared: Compared,
    /// `None` until a watch or a request has shown the object.
    pub health: Option<Health>,
    /// A watch saw the deletion, and with it the object's last state.
    pub seen_deleted: bool,
    /// The newest resourceVersion that a request has shown.
    version: u64,
}

#[derive(Default)]
pub(super) struct Members {
    by_id: HashMap<Id, Member>,
    /// Those that are not known to be healthy, the unobserved among them.
    doubtful: BTreeSet<Id>,
    unobserved: BTreeSet<Id>,
    /// Those whose manifest or live object asks not to be corrected.
    exempt: BTreeSet<Id>,
}

/// What [`Members`] needs in order to take in news.
pub(super) struct Intake<'a> {
    pub scope: &'a Scope,
    pub desired: &'a Desired,
    pub ledger: &'a mut Ledger,
}

impl Members {
    pub fn get(&self, id: &ObjectRef) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.by_id.values()
    }

    pub fn ids(&self) -> Vec<Id> {
        self.by_id.keys().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn all_healthy(&self) -> bool {
        self.doubtful.is_empty()
    }

    pub fn all_observed(&self) -> bool {
        self.unobserved.is_empty()
    }

    /// The members that are not known to be healthy.
    pub fn unhealthy(&self) -> impl Iterator<Item = &Member> {
        self.doubtful.iter().filter_map(|id| self.by_id.get(id))
    }

    pub fn exempt(&self) -> &BTreeSet<Id> {
        &self.exempt
    }

    /// The same, as the wave gate sees them.
    pub fn doubtful<'a>(&'a self, ledger: &'a Ledger) -> impl Iterator<Item = Doubtful> + 'a {
        self.unhealthy().map(|member| {
            let (id, applied_in) = (&member.wanted.id, member.wanted.order.wave);
            Doubtful { applied_in, wanted_in: ledger.get(id).map_or(applied_in, |row| Order::new(id, row.wave).wave) }
        })
    }

    /// Guards every object of `desired` whose manifest is the one that was last applied, and no object outside it.
    pub fn enforce(&mut self, desired: &Desired, ledger: &Ledger) {
        for id in self.ids().iter().filter(|id| !desired.contains(id)) {
            self.remove(id);
        }
        for wanted in desired.objects.iter().filter(|wanted| !wanted.is_pending(ledger)) {
            let Some(row) = ledger.get(&wanted.id).filter(|row| row.leaving.is_none()) else { continue };
            match self.by_id.get_mut(&wanted.id) {
                // Its API group does not answer discovery just now. The kind that was found before still serves.
                Some(_) if wanted.resource().is_none() => {}
                Some(member) => member.wanted = wanted.clone(),
                None if row.verified == 0 => self.add(wanted.clone(), Compared::Never),
                None => self.add(wanted.clone(), Compared::At(row.verified)),
            }
        }
    }

    /// Takes in what a watch reports, and returns whether the member needs a check.
    pub fn notice(&mut self, id: &Id, sighting: &Sighting, intake: &mut Intake) -> bool {
        let Some(member) = self.by_id.get_mut(id).filter(|member| !sighting.seen.is_older_than(member.version)) else {
            return false;
        };
        member.seen_deleted = sighting.gone && sighting.seen.version != 0;
        let is_job = member.wanted.job_spec.is_some();
        let changed = self.take_in(id, &sighting.seen, intake);
        // How a Job ended still counts once it has expired.
        if sighting.gone && !is_job {
            self.set_health(id, None, intake.scope);
        }
        changed || sighting.gone
    }

    /// Compares what the watch has with what was last checked, and returns whether the member needs a check.
    pub fn reassess(&mut self, id: &Id, watches: &Watches, intake: &mut Intake) -> bool {
        let Some(member) = self.by_id.get(id) else { return false };
        let Some(kind) = member.wanted.resource().filter(|kind| watches.has_started(kind)) else { return false };
        match watches.get(kind, id) {
            Some(seen) => !seen.is_older_than(member.version) && self.take_in(id, &seen, intake),
            None => member.compared != Compared::Absent,
        }
    }

    pub fn learn(&mut self, observation: Observation, intake: &mut Intake) {
        match observation {
            Observation::Present { task, seen, equals_manifest } => {
                self.learn_presence(&task, seen, equals_manifest, intake);
            }
            Observation::Absent(id, health) => self.learn_absence(&id, health, intake),
            Observation::Expired(id, outcome) => {
                intake.ledger.edit_known(&id, |row| row.job.iter_mut().for_each(|run| run.outcome = Some(outcome)));
                self.learn_absence(&id, outcome.health_once_expired(), intake);
            }
            Observation::HasRun(wanted) => {
                intake.ledger.edit_known(&wanted.id, |row| {
                    row.manifest = wanted.hash;
                    row.uid.get_or_insert_default();
                });
                if intake.desired.contains(&wanted.id) {
                    self.add(wanted, Compared::Absent);
                }
            }
            Observation::Fenced(id, taken_from) => intake.ledger.edit_known(&id, |row| row.taken_from = taken_from),
            Observation::Unreadable(id) => {
                self.by_id.entry(id.clone()).and_modify(|member| member.compared = Compared::Never);
                intake.ledger.edit_known(&id, |row| row.verified = 0);
            }
            Observation::Disowned(id) => {
                self.remove(&id);
                intake.ledger.edit_known(&id, |row| row.uid = None);
            }
        }
    }

    fn learn_presence(&mut self, task: &Task, seen: Seen, equals_manifest: bool, intake: &mut Intake) {
        let id = &task.wanted.id;
        let stamp = stamp(&seen, &task.ignored);
        intake.ledger.edit(id, |row| {
            row.uid = Some(seen.uid.clone());
            row.manifest = task.wanted.hash;
            if !seen.taken_from.is_empty() {
                row.taken_from = seen.taken_from.clone();
            }
            row.verified = if equals_manifest { stamp } else { 0 };
        });
        // It left git while the request was under way.
        if !intake.desired.contains(id) {
            return;
        }
        let (wanted, compared) = (task.wanted.clone(), Compared::At(stamp));
        self.by_id
            .insert(id.clone(), Member { wanted, compared, health: None, seen_deleted: false, version: seen.version });
        self.take_state(id, &seen, seen.health.clone(), intake);
    }

    fn learn_absence(&mut self, id: &Id, health: Health, intake: &mut Intake) {
        self.by_id.entry(id.clone()).and_modify(|member| member.compared = Compared::Absent);
        self.set_health(id, Some(health), intake.scope);
        intake.ledger.edit_known(id, |row| row.verified = 0);
    }

    /// Takes a member's state from a watch, and returns whether it differs from the one that was last compared.
    fn take_in(&mut self, id: &Id, seen: &Seen, intake: &mut Intake) -> bool {
        // A watch tells an owner only about the uids that it applied.
        if intake.ledger.get(id).is_none_or(|row| row.uid.as_ref() != Some(&seen.uid)) {
            if self.by_id.get(id).is_some_and(|member| member.wanted.job_spec.is_none()) {
                self.set_health(id, None, intake.scope);
            }
            return true;
        }
        let scope = intake.scope;
        let health = match seen.body.as_ref().and_then(|body| serde_json::from_str(body).ok()) {
            Some(whole) => scope.policy.health.health(&id.group, &id.kind, &whole),
            None => seen.health.clone(),
        };
        self.take_state(id, seen, health, intake);
        self.by_id.get(id).is_some_and(|member| {
            let ignored = scope.ignored(&member.wanted, intake.desired, scope.cluster.autoscalers().may_target(id));
            member.compared != Compared::At(stamp(seen, &ignored))
        })
    }

    fn take_state(&mut self, id: &Id, seen: &Seen, health: Health, intake: &mut Intake) {
        let Some(wanted) = self.by_id.get(id).map(|member| &member.wanted) else { return };
        if let Some(spec) = wanted.job_spec {
            intake.ledger.edit(id, |row| row.job = Some(JobRun { spec, outcome: health.job_outcome() }));
        }
        include(&mut self.exempt, id, seen.ignores_drift || wanted.manifest.ignores_drift);
        self.set_health(id, Some(health), intake.scope);
    }

    fn set_health(&mut self, id: &Id, health: Option<Health>, scope: &Scope) {
        let Some(member) = self.by_id.get_mut(id) else { return };
        // An owner that manages itself cannot wait for its own readiness.
        let is_owner = id.name == scope.owner.name && **id == scope.owner.id();
        member.health = if is_owner { Some(Health::Current) } else { health };
        include(&mut self.doubtful, id, !member.health.as_ref().is_some_and(Health::is_current));
        include(&mut self.unobserved, id, member.health.is_none());
    }

    fn add(&mut self, wanted: Arc<Wanted>, compared: Compared) {
        let id = wanted.id.clone();
        self.doubtful.insert(id.clone());
        self.unobserved.insert(id.clone());
        self.by_id.insert(id, Member { wanted, compared, health: None, seen_deleted: false, version: 0 });
    }

    fn remove(&mut self, id: &Id) {
        self.by_id.remove(id);
        for set in [&mut self.doubtful, &mut self.unobserved, &mut self.exempt] {
            set.remove(id);
        }
    }
}

fn include(set: &mut BTreeSet<Id>, id: &Id, included: bool) {
    if included {
        set.insert(id.clone());
    } else {
        set.remove(id);
    }
}
