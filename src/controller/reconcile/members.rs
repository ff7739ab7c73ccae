//! The objects that are applied and guarded: what watches say of them, and which need a closer look.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use serde_json::Value;

use super::Pass;
use crate::api::{DriftedObject, ObjectRef};
use crate::cluster::{Digest, MemberWatch, Notices, Resource, Seen, digest};
use crate::controller::services::{id_of, owner_of};
use crate::engine::desired::{Desired, Wanted};
use crate::engine::failure::Backoff;
use crate::engine::objects::Task;
use crate::plan::{Fight, Id, Ignored, JobRun, Outcome};
use crate::plan::{Health, HealthChecks};

/// The `checked` of a member that was found to be absent.
pub const ABSENT: Digest = 1;

/// Stands for a live object's state together with what was ignored when it was compared.
pub fn stamp(seen: &Seen, ignored: &Ignored) -> Digest {
    digest(&(seen.fingerprint, ignored))
}

/// Reduces an object that a request returned.
pub fn observe(checks: &HealthChecks, resource: &Resource, live: &Value) -> Seen {
    let mut seen = Seen::of(resource, live);
    if checks.covers(&resource.group, &resource.kind) {
        seen.health = checks.health(&resource.group, &resource.kind, live);
    }
    seen
}

pub struct Member {
    /// The manifest that was last applied. It stays in force while a newer one cannot be applied.
    pub wanted: Arc<Wanted>,
    /// The newest resourceVersion that a request has shown.
    pub version: u64,
    /// The [`stamp`] of the state that was last compared.
    pub checked: Digest,
    pub health: Health,
    pub drift: Option<Box<Drift>>,
    pub fight: Option<Fight>,
    /// A watch saw it go before it had finished, if it is a Job.
    pub seen_deleted: bool,
}

pub struct Drift {
    pub report: DriftedObject,
    pub since: Instant,
    /// It is not corrected before this time, because something keeps rewriting it.
    pub paused_until: Option<Instant>,
    /// An event has told of it.
    pub told: bool,
}

#[derive(Default)]
pub struct Members {
    pub by_id: HashMap<Id, Member>,
    /// By kind, and whether whole objects are kept.
    watches: HashMap<(Arc<Resource>, bool), MemberWatch>,
    /// Someone wrote these.
    pub urgent: BTreeSet<Id>,
    /// These are checked for want of proof that nobody did.
    pub sweep: BTreeSet<Id>,
    /// Checks that are repeated later.
    pub postponed: HashMap<Id, (Instant, Backoff)>,
    pub unhealthy_since: Option<Instant>,
}

impl Members {
    pub fn retain(&mut self, keep: impl Fn(&ObjectRef) -> bool) {
        self.by_id.retain(|id, _| keep(id));
        self.urgent.retain(|id| keep(id));
        self.sweep.retain(|id| keep(id));
        self.postponed.retain(|id, _| keep(id));
    }

    pub fn suspect_all(&mut self) {
        self.sweep = self.by_id.keys().cloned().collect();
    }

    pub fn suspect_drifted(&mut self) {
        for (id, member) in &mut self.by_id {
            if let Some(drift) = &mut member.drift {
                (drift.paused_until, member.fight) = (None, None);
                self.urgent.insert(id.clone());
            }
        }
    }

    pub fn has_suspects(&self) -> bool {
        !self.urgent.is_empty() || !self.sweep.is_empty()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.postponed.values().map(|(at, _)| *at).min()
    }

    /// A Job that no watch shows may have failed and expired, which only its check finds out.
    pub fn is_known_healthy(&self, member: &Member) -> bool {
        let id = &member.wanted.id;
        let unchecked = self.urgent.contains(id) || self.sweep.contains(id) || self.postponed.contains_key(id);
        member.health.is_current() && !(unchecked && member.wanted.job_spec.is_some())
    }

    pub fn all_healthy(&self) -> bool {
        self.by_id.values().all(|member| member.health.is_current())
    }

    pub fn watch(&self, resource: &Arc<Resource>, checks: &HealthChecks) -> Option<&MemberWatch> {
        self.watches.get(&watch_key(resource, checks))
    }

    pub fn watched(&self, group: &str, kind: &str) -> Option<Arc<Resource>> {
        self.watches.keys().map(|(resource, _)| resource).find(|resource| resource.is(group, kind)).cloned()
    }

    /// Ends the watches of kinds that `needed` does not name.
    pub fn retain_watches(&mut self, checks: &HealthChecks, needed: impl Fn(&Resource) -> bool) {
        self.watches.retain(|key, _| needed(&key.0) && *key == watch_key(&key.0, checks));
    }
}

fn watch_key(resource: &Arc<Resource>, checks: &HealthChecks) -> (Arc<Resource>, bool) {
    (resource.clone(), checks.covers(&resource.group, &resource.kind))
}

impl Pass<'_> {
    /// Subscribes to these kinds, and waits until what exists of them is known.
    pub(super) async fn watch(&mut self, mut resources: Vec<Arc<Resource>>) {
        resources.dedup();
        let (watches, applyset) = (&mut self.work.members.watches, owner_of(self.sync).applyset);
        for resource in &resources {
            let key = watch_key(resource, &self.work.rules.health);
            watches
                .entry(key)
                .or_insert_with_key(|key| self.runtime.watches.subscribe(resource, key.1, &applyset, self.inbox));
        }
        join_all(watches.values().map(MemberWatch::tried)).await;
    }

    pub(super) async fn watch_members(&mut self) {
        let members = self.work.members.by_id.values();
        self.watch(members.filter_map(|member| member.wanted.resource().cloned()).collect()).await;
    }

    /// Guards every object of `desired` whose manifest is the one that was last applied, and no object outside it.
    pub(super) async fn enforce(&mut self, desired: Arc<Desired>) {
        let (members, ledger) = (&mut self.work.members, &self.work.stored.ledger);
        members.retain(|id| desired.contains(id));
        for wanted in desired.objects.iter().filter(|wanted| wanted.resource().is_some() && !wanted.is_pending(ledger))
        {
            let Some(row) = ledger.get(&wanted.id).filter(|row| row.leaving.is_none()) else { continue };
            members
                .by_id
                .entry(wanted.id.clone())
                .or_insert_with(|| Member::new(wanted.clone(), row.verified))
                .wanted = wanted.clone();
        }
        self.work.desired = Some(desired);
        self.watch_members().await;
        self.reassess_all();
    }

    pub(super) fn notice_members(&mut self, notices: Notices) {
        for (id, sighting) in notices.members {
            let Some(member) = self.work.members.by_id.get_mut(&id) else { continue };
            if sighting.seen.is_older_than(member.version) {
                continue;
            }
            member.seen_deleted = sighting.gone && sighting.seen.version != 0;
            if self.take_in(&id, &sighting.seen) || sighting.gone {
                self.work.members.urgent.insert(id);
            }
        }
        for id in notices.autoscaled {
            self.reassess(&id);
        }
        if notices.relisted {
            // A restored etcd counts resourceVersions from an earlier point.
            self.work.members.by_id.values_mut().for_each(|member| member.version = 0);
            self.reassess_all();
        }
    }

    pub(super) fn reassess_all(&mut self) {
        let ids: Vec<_> = self.work.members.by_id.keys().cloned().collect();
        ids.iter().for_each(|id| self.reassess(id));
    }

    /// Compares what the watch has with what was last checked. This makes no request.
    fn reassess(&mut self, id: &Id) {
        let (members, checks) = (&self.work.members, &self.work.rules.health);
        let Some(member) = members.by_id.get(id) else { return };
        let seen = member.wanted.resource().and_then(|resource| members.watch(resource, checks)?.get(id));
        let suspect = match seen {
            Some(seen) => !seen.is_older_than(member.version) && self.take_in(id, &seen),
            None => member.checked != ABSENT,
        };
        if suspect {
            self.work.members.sweep.insert(id.clone());
        }
    }

    /// Takes a member's health from a watch, and returns whether the member needs a check.
    fn take_in(&mut self, id: &Id, seen: &Seen) -> bool {
        // A watch tells a sync only about the uids that it applied.
        if self.work.stored.ledger.get(id).is_none_or(|row| row.uid.as_ref() != Some(&seen.uid)) {
            return true;
        }
        let whole = seen.body.as_ref().and_then(|body| serde_json::from_str(body).ok());
        let health = whole
            .map_or_else(|| seen.health.clone(), |whole| self.work.rules.health.health(&id.group, &id.kind, &whole));
        self.set_health(id, health);
        self.work
            .members
            .by_id
            .get(id)
            .is_some_and(|member| member.checked != stamp(seen, &self.ignored(&member.wanted)))
    }

    fn set_health(&mut self, id: &Id, health: Health) {
        let outcome = match health {
            Health::Current => Some(Outcome::Completed),
            Health::Failed(_) => Some(Outcome::Failed),
            Health::InProgress(_) | Health::Dormant(_) => None,
        };
        let Some(member) = self.work.members.by_id.get_mut(id) else { return };
        // A sync that manages itself cannot wait for its own readiness.
        member.health = if id.is_sync() && **id == id_of(self.sync) { Health::Current } else { health };
        if let Some(spec) = member.wanted.job_spec {
            self.work.stored.ledger.edit(id, |row| row.job = Some(JobRun { spec, outcome }));
        }
    }

    /// Notes what a request showed of a member, and whether it then equalled its manifest.
    pub(super) fn note_checked(&mut self, task: &Task, seen: Seen, equals_manifest: bool) {
        let (id, stamp) = (&task.wanted.id, stamp(&seen, &task.ignored));
        let member =
            self.work.members.by_id.entry(id.clone()).or_insert_with(|| Member::new(task.wanted.clone(), stamp));
        (member.wanted, member.version, member.checked, member.seen_deleted) =
            (task.wanted.clone(), seen.version, stamp, false);
        if equals_manifest {
            member.drift = None;
        }
        self.work.stored.ledger.edit(id, |row| {
            (row.uid, row.manifest, row.verified) =
                (Some(seen.uid), task.wanted.hash, if equals_manifest { stamp } else { 0 });
        });
        self.set_health(id, seen.health);
    }

    /// Starts or stops the clock that `spec.timeout` limits. It runs only while something waits for health.
    pub(super) fn time_health(&mut self) {
        let matters = self.sync.spec.wait || !self.work.rollout.pending.is_empty();
        let members = &mut self.work.members;
        members.unhealthy_since =
            (matters && !members.all_healthy()).then(|| members.unhealthy_since.unwrap_or_else(Instant::now));
    }

    fn ignored(&self, wanted: &Wanted) -> Ignored {
        let declared = self.work.desired.as_ref().is_some_and(|desired| desired.autoscales(&wanted.id));
        self.work.rules.ignore.on(
            &wanted.id,
            &wanted.manifest,
            declared || self.runtime.autoscalers.targets(&wanted.id),
        )
    }

    pub(super) fn task(&self, wanted: &Arc<Wanted>) -> Task {
        Task::new(
            wanted,
            self.sync.spec.drift.policy == crate::api::DriftPolicy::Correct,
            &self.work.stored.ledger,
            self.ignored(wanted),
        )
    }
}

impl Member {
    pub fn new(wanted: Arc<Wanted>, checked: Digest) -> Self {
        Self { wanted, version: 0, checked, health: Health::Current, drift: None, fight: None, seen_deleted: false }
    }
}
