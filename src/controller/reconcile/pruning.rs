//! When a prune runs, and what it leaves to wait for.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::Pass;
use super::state::Target;
use crate::api::{ObjectRef, Reason};
use crate::cluster::{self, Catalog, Interest, Lookup, Notices, Resource, Trigger};
use crate::controller::services::{applied_commit, owner_of};
use crate::controller::status::Progress;
use crate::engine::failure::{Backoff, Failure, Schedule};
use crate::engine::objects::binding_advice;
use crate::engine::prune::{Decision, Leftover, PATIENCE, Pruner, RecheckOn, Survey};
use crate::plan::{Fate, Id, Ledger, PruneContext, Verdict, count, summarise};
use crate::server::Phase;

/// Objects that a message or an event names.
const NAMED: usize = 10;
/// How often the patience with git doubles. Drift is not corrected while a survey waits.
const DOUBLINGS: u32 = 4;
/// The longest pause between surveys while nothing has failed, but only time can bring an answer.
const LONGEST_LULL: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Pruning {
    pub schedule: Schedule,
    /// Every member has been healthy since the target was applied, so later ill health holds nothing up.
    settled: bool,
    /// Generated objects that are still referred to, each with a watch on one referrer.
    retained: HashMap<Id, Interest>,
    /// Leftovers whose referrer or occupant may have gone before its watch began.
    unconfirmed: HashSet<Id>,
    /// Held Namespaces and CRDs, each with a watch on one object that lives in it.
    occupied: HashMap<Id, Interest>,
    moving: BTreeMap<Id, ObjectRef>,
    /// The surveys in a row for which git or discovery did not answer.
    unanswered: u32,
    terminating: BTreeSet<Id>,
    undecided: bool,
    failed: BTreeMap<Id, cluster::Error>,
    /// Every kind that the parent lists has been searched, so it need list only the ledger's.
    pub may_narrow_parent: bool,
}

impl Pruning {
    pub fn restart(&mut self) {
        *self = Self {
            retained: std::mem::take(&mut self.retained),
            unconfirmed: std::mem::take(&mut self.unconfirmed),
            ..Self::default()
        };
        self.schedule.now();
    }

    pub fn check_everything(&mut self) {
        self.unconfirmed.extend(self.retained.keys().cloned());
        self.schedule.now();
    }

    pub fn notice(&mut self, notices: &Notices, ledger: &Ledger) {
        let watches = self.retained.iter().chain(&self.occupied);
        let freed = watches.filter(|(_, other)| notices.signalled.contains(other.id())).map(|(id, _)| id);
        let written = notices.members.keys().filter(|id| ledger.get(id).is_some_and(|row| row.leaving.is_some()));
        let affected: Vec<_> = freed.chain(written).cloned().collect();
        if notices.relisted || !affected.is_empty() {
            self.schedule.now();
        }
        self.unconfirmed.extend(affected);
    }

    pub fn reconsider_moves(&mut self) {
        if !self.moving.is_empty() {
            self.schedule.now();
        }
    }

    /// Whether something is still ours to delete or to hand over, once others have done their part.
    pub fn awaits_others(&self) -> bool {
        !self.retained.is_empty() || !self.moving.is_empty()
    }

    fn remark(&self) -> Option<String> {
        let moving = self
            .moving
            .iter()
            .map(|(id, receiver)| format!("{id} stays for the sync {}/{}", receiver.namespace, receiver.name));
        let terminating = self.terminating.iter().map(|id| format!("{id} is being deleted"));
        let retained = (!self.retained.is_empty())
            .then(|| format!("{} still in use", count(self.retained.len(), "older generated object")));
        let remarks: Vec<_> = moving.chain(terminating).chain(retained).collect();
        (!remarks.is_empty()).then(|| summarise(remarks.into_iter(), 3))
    }
}

impl Pass<'_> {
    /// Runs once everything is applied. `Done` means that nothing more can be deleted now.
    pub(super) async fn prune(&mut self) -> Result<Progress, Failure> {
        if !self.sync.spec.prune && !self.work.finalizing {
            self.keep_everything();
            return Ok(Progress::Done(None));
        }
        if self.work.pruning.schedule.is_due() {
            let (candidates, searched_all) = self.candidates().await?;
            let (pruning, ledger) = (&mut self.work.pruning, &self.work.stored.ledger);
            pruning.settled |=
                !self.sync.spec.wait || (self.work.members.all_healthy() && !self.work.members.has_suspects());
            let awaits_health = |id: &Id| match ledger.get(id).and_then(|row| Some(&row.leaving.as_ref()?.fate)) {
                None | Some(Fate::Undecided) => true,
                Some(Fate::Held(hold)) => hold.can_lapse(),
                Some(Fate::Approved) => false,
            };
            if !pruning.settled && candidates.iter().any(awaits_health) {
                return Ok(Progress::AwaitingHealth("the prune".into()));
            }
            self.prune_now(candidates).await?;
            self.work.pruning.may_narrow_parent =
                searched_all && self.work.pruning.failed.is_empty() && !self.work.pruning.undecided;
            self.drop_unused_watches();
        }
        let pruning = &self.work.pruning;
        let failures = pruning.failed.iter().map(|(id, error)| format!("cannot prune {id}: {}", self.quotable(error)));
        Ok(match pruning.failed.iter().find(|(_, error)| error.lacks_rights()) {
            Some((id, _)) => {
                let message =
                    format!("{}. {}", summarise(failures, 3), binding_advice(&self.sync.account(), id, "admin"));
                Progress::Failed(Failure::transient(Reason::Forbidden, message))
            }
            None if !pruning.failed.is_empty() => {
                Progress::Failed(Failure::transient(Reason::PruneFailed, summarise(failures, NAMED)))
            }
            None if pruning.undecided => {
                Progress::Working(Reason::Progressing, "Checking that what left git is safe to delete".into())
            }
            None => Progress::Done(pruning.remark()),
        })
    }

    /// Admission may quote the object, whose secret values the latest build no longer knows.
    fn quotable<'e>(&self, error: &'e cluster::Error) -> &'e str {
        let has_secrets = self.sync.spec.has_secret_inputs();
        if has_secrets && error.is_denied_by_admission() {
            "an admission webhook or policy denied the request (its reason could quote a secret and is withheld)"
        } else {
            &error.message
        }
    }

    /// What left git stays in the ledger, so that turning `prune` on later deletes it.
    fn keep_everything(&mut self) {
        if self.work.pruning.schedule.is_due() {
            let ledger = &mut self.work.stored.ledger;
            for id in ledger.leaving().map(|(id, _)| id.clone()).collect::<Vec<_>>() {
                ledger.edit(&id, |row| row.leaving.get_or_insert_default().fate = Fate::Undecided);
            }
            self.work.pruning = Pruning::default();
        }
    }

    /// What the ledger says has left, and what only its label and managed fields say is ours. The flag tells whether
    /// every kind could be searched.
    async fn candidates(&mut self) -> Result<(Vec<Id>, bool), Failure> {
        let catalog = self.catalog(false).await?;
        let ledger = &self.work.stored.ledger;
        let mut contents = self.parent.contents();
        contents.add(ledger.leaving().map(|(id, _)| &**id));
        let kinds: Vec<_> =
            contents.kinds.iter().map(|(kind, group)| self.watched_kind(&catalog, group, kind)).collect();
        let mut searched_all = !kinds.iter().any(|kind| matches!(kind, Lookup::Unknown));
        let kinds: Vec<_> = kinds.into_iter().filter_map(Lookup::served).filter(|kind| kind.stored).collect();
        self.watch(kinds.clone()).await;

        let (work, ledger) = (&self.work, &self.work.stored.ledger);
        let waits = |id: &Id| work.pruning.retained.contains_key(id) && !work.pruning.unconfirmed.contains(id);
        let mut candidates: Vec<_> = ledger.leaving().map(|(id, _)| id).filter(|id| !waits(id)).cloned().collect();
        for kind in &kinds {
            match work.members.watch(kind, &work.rules.health).and_then(|watch| watch.applied()) {
                Some(labelled) => candidates.extend(labelled.into_iter().filter(|id| ledger.get(id).is_none())),
                None => searched_all = false,
            }
        }
        Ok((candidates, searched_all))
    }

    /// The version of a kind that is watched already, if one is.
    fn watched_kind(&self, catalog: &Catalog, group: &str, kind: &str) -> Lookup {
        self.work.members.watched(group, kind).map_or_else(|| catalog.find(group, kind, None), Lookup::Served)
    }

    async fn catalog(&self, fresh: bool) -> Result<Arc<Catalog>, Failure> {
        let discovery = &self.runtime.services.discovery;
        let catalog = if fresh { discovery.fresh().await } else { discovery.cached().await };
        catalog.map_err(|error| Failure::request("discover the cluster's kinds", &error))
    }

    async fn prune_now(&mut self, candidates: Vec<Id>) -> Result<(), Failure> {
        let outcomes = if candidates.is_empty() { Vec::new() } else { self.survey_and_delete(candidates).await? };
        let (pruning, ledger) = (&mut self.work.pruning, &self.work.stored.ledger);
        pruning.retained.retain(|id, _| ledger.get(id).is_some_and(|row| row.leaving.is_some()));
        (pruning.moving, pruning.terminating, pruning.failed, pruning.unconfirmed) = Default::default();
        pruning.undecided = false;
        let deleted: Vec<_> =
            outcomes.iter().filter(|(_, deleted)| *deleted).map(|(leftover, _)| leftover.id.to_string()).collect();
        if !deleted.is_empty() {
            self.metrics.pruned.inc_by(deleted.len() as u64);
            self.journal.note(Reason::Pruned, format!("Deleted {}", summarise(deleted.into_iter(), NAMED)));
        }
        let unanswered = outcomes.iter().any(|(leftover, _)| matches!(leftover.recheck_on, Some(RecheckOn::Time)));
        let (mut occupied, mut awaited) = (std::mem::take(&mut self.work.pruning.occupied), BTreeSet::new());
        for (mut leftover, _) in outcomes {
            match leftover.recheck_on.take() {
                Some(RecheckOn::Departure(resource, occupant)) => {
                    let interest = self.listen(&leftover.id, &resource, occupant, occupied.remove(&leftover.id)).await;
                    self.work.pruning.occupied.insert(leftover.id.clone(), interest);
                }
                Some(RecheckOn::Declarer(sync)) => _ = awaited.insert(sync),
                Some(RecheckOn::Time) | None => {}
            }
            self.note_leftover(leftover).await;
        }
        awaited.extend(self.work.pruning.moving.values().cloned());
        for sync in awaited {
            self.await_sync(&sync);
            self.nudge(&sync).await;
        }
        let pruning = &mut self.work.pruning;
        pruning.unanswered = if unanswered { (pruning.unanswered + 1).min(DOUBLINGS) } else { 0 };
        if pruning.undecided || !pruning.failed.is_empty() {
            pruning.schedule.retry(Backoff::LONGEST);
        } else if unanswered || !pruning.unconfirmed.is_empty() {
            pruning.schedule.retry(LONGEST_LULL);
        } else {
            pruning.schedule.rest();
        }
        Ok(())
    }

    /// Returns what became of each candidate, and whether it was deleted just now.
    async fn survey_and_delete(&mut self, candidates: Vec<Id>) -> Result<Vec<(Leftover, bool)>, Failure> {
        let _timer = self.runtime.metrics.time(Phase::Prune);
        // Only a fresh answer can say that a kind is gone, or that a Namespace holds nothing.
        let catalog = self.catalog(true).await?;
        self.record().await?;
        let (services, ledger, target, owner) =
            (&self.runtime.services, &self.work.stored.ledger, &self.work.target, owner_of(self.sync));
        let uid = |id: &Id| ledger.get(id)?.uid.as_deref().map(str::to_owned);
        let survey = Survey {
            services,
            api: services.acting_for(self.sync),
            catalog: &catalog,
            ledger,
            context: PruneContext::new(&owner, &services.namespace, ledger, !self.work.finalizing),
            pruner: Pruner {
                sync: self.sync,
                recipe: target.as_ref().map(|target| &target.recipe),
                built: target.as_ref().map(|target| &target.built),
            },
            retained: self.work.pruning.retained.keys().filter_map(uid).collect(),
        };
        let leftovers = survey.decide(candidates, PATIENCE * (1 << self.work.pruning.unanswered)).await;
        Ok(survey.carry_out(leftovers).await)
    }

    async fn note_leftover(&mut self, leftover: Leftover) {
        let commit = self.work.target.as_ref().map(Target::commit).or(applied_commit(self.sync).map(Into::into));
        let commit = commit.unwrap_or_else(|| "0".repeat(40));
        let (pruning, ledger, id) = (&mut self.work.pruning, &mut self.work.stored.ledger, leftover.id.clone());
        let watched = pruning.retained.remove(&id);
        let mut lift_hold = || {
            if ledger
                .get(&id)
                .and_then(|row| row.leaving.as_ref())
                .is_some_and(|leaving| matches!(leaving.fate, Fate::Held(_)))
            {
                ledger.set_fate(&id, leftover.uid(), Fate::Undecided, &commit);
            }
        };
        match leftover.decision.clone() {
            Decision::Judged(Verdict::Forget) => ledger.forget(&id),
            Decision::Judged(Verdict::Hold(hold)) => ledger.set_fate(&id, leftover.uid(), Fate::Held(hold), &commit),
            Decision::Judged(Verdict::Terminating) => {
                lift_hold();
                pruning.terminating.insert(id);
            }
            Decision::Moving(receiver) => {
                lift_hold();
                pruning.moving.insert(id, receiver);
            }
            Decision::InUse(resource, referrer) => {
                lift_hold();
                let interest = self.listen(&id, &resource, referrer, watched).await;
                self.work.pruning.retained.insert(id, interest);
            }
            Decision::Failed(error) => _ = pruning.failed.insert(id, error),
            Decision::Undecided | Decision::Judged(Verdict::Delete | Verdict::Release) => pruning.undecided = true,
        }
    }

    /// A watch on the `other` object that keeps a leftover, which is `watched` if that is on the same one.
    async fn listen(&mut self, id: &Id, resource: &Resource, other: ObjectRef, watched: Option<Interest>) -> Interest {
        if let Some(interest) = watched.filter(|interest| *interest.id() == other) {
            return interest;
        }
        self.work.pruning.unconfirmed.insert(id.clone());
        // The templates of the other referrers never change.
        let trigger = if other.is("batch", "CronJob") { Trigger::AnyChange } else { Trigger::Deletion };
        self.runtime.signals.listen(resource, other, trigger, self.inbox)
    }

    fn drop_unused_watches(&mut self) {
        let kinds: HashSet<_> =
            self.work.stored.ledger.rows().map(|(id, _)| (id.group.as_str(), id.kind.as_str())).collect();
        self.work
            .members
            .retain_watches(&self.work.rules.health, |resource| kinds.contains(&(&resource.group, &resource.kind)));
    }
}
