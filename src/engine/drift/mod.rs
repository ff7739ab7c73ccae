//! The stage that checks the members that someone may have written, and corrects or reports what differs.

mod check;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::check::{Absence, Check, Checked, Response};
use super::desired::Wanted;
use super::jobs::Requests;
use super::members::{Compared, Member, Observation};
use super::objects::{Problem, Task};
use super::outcome::Outcome;
use super::view::View;
use super::watches::BLINK;
use crate::api::{DriftedObject, ObjectRef};
use crate::backoff::Backoff;
use crate::cluster::{Api, Lane, Seen};
use crate::plan::{self, Fight, Health, Id};
use crate::server::Phase;

/// Routine checks leave room for the urgent ones.
const ROUTINE_AT_ONCE: usize = Api::CONCURRENCY * 2 / 3;
/// While we back off from an object, a write to it is looked at after this long, together with those that follow.
const CHECK_DELAY_IN_FIGHT: Duration = Duration::from_secs(2);

/// Why a member is checked, least pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Suspicion {
    /// Its watch fails. It is read, and compared only if it has changed.
    Unwatched,
    /// No watch vouches that it is unchanged, or the hourly check has come.
    Unconfirmed,
    /// A watch saw someone write it.
    Written,
}

/// A member that differs from its manifest.
struct Drifted {
    report: DriftedObject,
    since: Instant,
    /// An outcome has told of it.
    told: bool,
}

/// A check that is repeated later.
struct Postponed {
    until: Instant,
    backoff: Backoff,
    cause: Cause,
}

enum Cause {
    /// Something keeps rewriting the member.
    Fight,
    /// The correction was refused.
    Refusal,
    /// The check itself failed, so nothing is known.
    Failure { since: Instant, wanted: Arc<Wanted>, problem: Problem },
}

#[derive(Default)]
pub(super) struct Drift {
    urgent: BTreeSet<Id>,
    routine: BTreeMap<Id, Suspicion>,
    postponed: HashMap<Id, Postponed>,
    requests: Requests<(Task, Checked)>,
    drifted: BTreeMap<Id, Drifted>,
    /// Recent corrections, which tell a fight from a single edit.
    fights: HashMap<Id, Fight>,
}

impl Drift {
    pub fn suspect(&mut self, id: Id, suspicion: Suspicion) {
        if suspicion == Suspicion::Written {
            self.routine.remove(&id);
            self.urgent.insert(id);
        } else if !self.urgent.contains(&id) {
            self.routine.entry(id).and_modify(|known| *known = suspicion.max(*known)).or_insert(suspicion);
        }
    }

    /// The rules have changed, so what was left standing may be corrected or ignored now.
    pub fn reconsider(&mut self) {
        for id in self.drifted.keys() {
            self.fights.remove(id);
            self.postponed.remove(id);
            self.urgent.insert(id.clone());
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&ObjectRef) -> bool) {
        self.urgent.retain(|id| keep(id));
        self.routine.retain(|id, _| keep(id));
        self.postponed.retain(|id, _| keep(id));
        self.drifted.retain(|id, _| keep(id));
        self.fights.retain(|id, _| keep(id));
    }

    /// The rollout has just written the member, so what was known of its drift is out of date.
    pub fn overwritten(&mut self, id: &ObjectRef) {
        self.drifted.remove(id);
        self.postponed.remove(id);
    }

    /// Starts as many checks as there is room for. `awaits_deletion` tells which members the rollout needs gone.
    pub fn advance(&mut self, view: &View, awaits_deletion: impl Fn(&ObjectRef) -> bool) {
        let now = Instant::now();
        let due = self.postponed.iter().filter(|(id, it)| it.until <= now && !view.occupied.contains(*id));
        self.urgent.extend(due.map(|(id, _)| id.clone()));
        while let Some((id, suspicion)) = self.next_suspect(view) {
            let Some(member) = view.members.get(&id) else {
                self.postponed.remove(&id);
                continue;
            };
            if let Some(fight) =
                self.postponed.get_mut(&id).filter(|it| matches!(it.cause, Cause::Fight) && it.until > now)
            {
                fight.until = fight.until.min(now + CHECK_DELAY_IN_FIGHT);
                continue;
            }
            let check = self.prepare(member, suspicion, view, awaits_deletion(&id));
            let lane = if suspicion == Suspicion::Written { Lane::Urgent } else { Lane::Bulk };
            let (scope, namespace) = (view.scope.clone(), view.desired.namespace_to_create.clone());
            let job = view.spawner.spawn(async move {
                let _timer = scope.time(Phase::Drift);
                let checked = check.run(&scope, &scope.writer(lane), namespace.as_deref()).await;
                (check.task, checked)
            });
            self.requests.insert(id, job);
        }
    }

    fn next_suspect(&mut self, view: &View) -> Option<(Id, Suspicion)> {
        let is_free = |id: &&Id| !view.occupied.contains(*id);
        if let Some(id) = self.urgent.iter().find(is_free).filter(|_| self.requests.has_room()).cloned() {
            self.urgent.remove(&id);
            self.routine.remove(&id);
            return Some((id, Suspicion::Written));
        }
        let id = self.routine.keys().find(is_free).filter(|_| self.requests.len() < ROUTINE_AT_ONCE)?.clone();
        self.routine.remove_entry(&id)
    }

    fn prepare(&self, member: &Member, suspicion: Suspicion, view: &View, awaits_deletion: bool) -> Check {
        let mut task = view.task(&member.wanted);
        let id = &member.wanted.id;
        let drifted = self.drifted.get(id);
        let expires = || !member.wanted.manifest.object()["spec"]["ttlSecondsAfterFinished"].is_null();
        let absence = match task.row.job.map(|run| run.outcome) {
            Some(Some(outcome)) if outcome == plan::Outcome::Completed || expires() => Absence::Expired(outcome),
            // It ended and expired while nobody was watching. Running it twice is the greater risk.
            Some(None) if expires() && !member.seen_deleted && drifted.is_none() => {
                Absence::Expired(plan::Outcome::Unknown)
            }
            _ if member.wanted.manifest.ignores_drift
                && member.wanted.manifest.markers.apply != plan::Apply::IfNotPresent =>
            {
                Absence::Allowed(Health::Current)
            }
            _ if awaits_deletion => {
                Absence::Allowed(Health::waiting("it was deleted, and its new manifest is not applied yet"))
            }
            _ => Absence::Drift,
        };
        // Deleting a Job that failed is how people ask for another run.
        task.row.job = None;
        let since = drifted.map_or_else(Instant::now, |drifted| drifted.since);
        let unless_at = match member.compared {
            Compared::At(stamp) if suspicion == Suspicion::Unwatched && drifted.is_none() => Some(stamp),
            _ => None,
        };
        Check { task, fight: self.fights.get(id).map(|fight| (fight.clone(), since)), absence, unless_at }
    }

    /// Takes in the checks that have ended. `is_member` leaves out what left git meanwhile.
    pub fn collect(&mut self, outcomes: &mut Vec<Outcome>, is_member: impl Fn(&ObjectRef) -> bool) -> Vec<Observation> {
        let finished = self.requests.take_finished();
        let any_left = finished.iter().any(|(task, _)| !is_member(&task.wanted.id));
        let observations =
            finished.into_iter().filter_map(|(task, checked)| self.note(task, checked, outcomes)).collect();
        if any_left {
            self.retain(is_member);
        }
        observations
    }

    fn note(&mut self, task: Task, checked: Checked, outcomes: &mut Vec<Outcome>) -> Option<Observation> {
        let id = task.wanted.id.clone();
        let earlier = self.postponed.remove(&id);
        let observation = match checked {
            Checked::Clean(seen) => Observation::Present { task, seen, equals_manifest: true },
            Checked::Absent(health) => Observation::Absent(id.clone(), health),
            Checked::Expired(outcome) => Observation::Expired(id.clone(), outcome),
            Checked::Failed(Problem::Owned(_)) => Observation::Disowned(id.clone()),
            Checked::Failed(problem) => return self.note_failure(task.wanted, problem, earlier),
            Checked::Drifted { report, seen, response } => {
                let drifted = self.count(&id, *report, outcomes);
                let backoff = earlier.map(|earlier| earlier.backoff).unwrap_or_default();
                let corrected = self.note_response(&task, drifted, response, backoff, outcomes);
                let equals_manifest = corrected.is_some();
                return Some(match corrected.or(seen) {
                    Some(seen) => Observation::Present { task, seen, equals_manifest },
                    None => Observation::Absent(id, Health::waiting("it was deleted")),
                });
            }
        };
        self.drifted.remove(&id);
        Some(observation)
    }

    fn note_failure(
        &mut self,
        wanted: Arc<Wanted>,
        problem: Problem,
        earlier: Option<Postponed>,
    ) -> Option<Observation> {
        let id = wanted.id.clone();
        tracing::warn!(object = %id, problem = problem.describe(&wanted), "cannot check for drift");
        let is_unreadable = lacks_rights(&problem);
        let (since, mut backoff) = match earlier {
            Some(Postponed { cause: Cause::Failure { since, .. }, backoff, .. }) => (since, backoff),
            _ => (Instant::now(), Backoff::default()),
        };
        let until = backoff.next(Backoff::LONGEST);
        self.postponed
            .insert(id.clone(), Postponed { until, backoff, cause: Cause::Failure { since, wanted, problem } });
        is_unreadable.then_some(Observation::Unreadable(id))
    }

    /// Counts the drift unless it is known already.
    fn count(&mut self, id: &Id, report: DriftedObject, outcomes: &mut Vec<Outcome>) -> Drifted {
        let Some(earlier) = self.drifted.remove(id) else {
            outcomes.push(Outcome::DriftSeen);
            return Drifted { report, since: Instant::now(), told: false };
        };
        let same_fate = earlier.report.deleted == report.deleted;
        if !same_fate || earlier.report.fields != report.fields {
            outcomes.push(Outcome::DriftSeen);
        }
        let is_known = |path: &String| earlier.report.fields.iter().any(|field| field.path == *path);
        let told = earlier.told && same_fate && report.fields.iter().all(|field| is_known(&field.path));
        Drifted { report: DriftedObject { seen_at: earlier.report.seen_at, ..report }, since: earlier.since, told }
    }

    /// Returns the member's state after the correction, if there was one.
    fn note_response(
        &mut self,
        task: &Task,
        mut drifted: Drifted,
        response: Response,
        mut backoff: Backoff,
        outcomes: &mut Vec<Outcome>,
    ) -> Option<Seen> {
        let id = &task.wanted.id;
        match response {
            Response::Corrected(seen) => {
                let (since, now) = (drifted.since.into_std(), Instant::now().into_std());
                self.fights
                    .insert(id.clone(), Fight::after_correction(self.fights.get(id), &drifted.report, since, now));
                outcomes.push(Outcome::DriftCorrected(DriftedObject { message: None, ..drifted.report }));
                return Some(seen);
            }
            Response::Reported => {}
            Response::Ineffective => {
                let message =
                    "not corrected: what was added cannot be removed; state it in git, or add it to spec.drift.ignore";
                drifted.report.message = Some(message.into());
            }
            Response::Refused(problem) => {
                drifted.report.message = Some(format!("not corrected: {}", problem.describe(&task.wanted)));
                if problem.is_transient() {
                    let until = backoff.next(Backoff::LONGEST);
                    self.postponed.insert(id.clone(), Postponed { until, backoff, cause: Cause::Refusal });
                }
            }
            Response::BackedOff { until, advice } => {
                if !std::mem::replace(&mut drifted.told, true) {
                    outcomes.push(Outcome::DriftFight(id.clone(), advice.clone()));
                }
                drifted.report.message = Some(advice);
                self.postponed.insert(id.clone(), Postponed { until, backoff, cause: Cause::Fight });
            }
        }
        if !std::mem::replace(&mut drifted.told, true) {
            outcomes.push(Outcome::DriftLeft(drifted.report.clone()));
        }
        self.drifted.insert(id.clone(), drifted);
        None
    }

    /// Whether checks are queued, under way, or have only just failed and are about to be tried again.
    pub fn is_working(&self) -> bool {
        let is_retrying = || self.first_failure(|since, problem| !is_reported(since, problem)).is_some();
        !self.urgent.is_empty() || !self.routine.is_empty() || !self.requests.is_empty() || is_retrying()
    }

    pub fn occupied(&self) -> impl Iterator<Item = &Id> {
        self.requests.ids()
    }

    pub fn due_times(&self) -> impl Iterator<Item = Instant> {
        self.postponed.values().map(|postponed| postponed.until)
    }

    /// The members that differ now, in order.
    pub fn reports(&self) -> impl ExactSizeIterator<Item = &DriftedObject> {
        self.drifted.values().map(|drifted| &drifted.report)
    }

    /// The first member that could not be checked for want of rights.
    pub fn forbidden(&self) -> Option<(Arc<Wanted>, Problem)> {
        self.first_failure(|_, problem| lacks_rights(problem))
    }

    /// The first member whose check has been failing for longer than a blink.
    pub fn unchecked(&self) -> Option<(Arc<Wanted>, Problem)> {
        self.first_failure(is_reported)
    }

    fn first_failure(&self, counts: impl Fn(Instant, &Problem) -> bool) -> Option<(Arc<Wanted>, Problem)> {
        let failures = self.postponed.values().filter_map(|postponed| match &postponed.cause {
            Cause::Failure { since, wanted, problem } if counts(*since, problem) => Some((wanted, problem)),
            _ => None,
        });
        failures.min_by_key(|(wanted, _)| &wanted.id).map(|(wanted, problem)| (wanted.clone(), problem.clone()))
    }
}

fn is_reported(since: Instant, problem: &Problem) -> bool {
    lacks_rights(problem) || since.elapsed() >= BLINK
}

fn lacks_rights(problem: &Problem) -> bool {
    matches!(problem, Problem::Refused(error) if error.lacks_rights())
}
