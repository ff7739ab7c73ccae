//! Checks the members that someone may have written, and corrects or reports what differs.

mod check;

use std::time::{Duration, Instant};

use futures::StreamExt;

use self::check::{Check, Checked, Response};
use super::Pass;
use super::members::{ABSENT, Drift};
use crate::api::{DriftedObject, Reason};
use crate::cluster::{Lane, Seen};
use crate::controller::services::concurrently;
use crate::controller::status::describe_drift;
use crate::engine::failure::Backoff;
use crate::engine::objects::{Problem, Task};
use crate::plan::Health;
use crate::plan::{Fight, Id, Outcome};
use crate::server::Phase;

/// Members that one pass checks. A long sweep takes many passes, so that fresh drift never waits for it.
const BATCH: usize = 100;
/// While we back off from an object, a write to it is looked at after this long, together with those that follow.
const CHECK_DELAY_IN_FIGHT: Duration = Duration::from_secs(2);

impl Pass<'_> {
    pub(super) async fn correct_drift(&mut self) {
        let (members, now) = (&mut self.work.members, Instant::now());
        members.urgent.extend(members.postponed.iter().filter(|(_, (at, _))| *at <= now).map(|(id, _)| id.clone()));
        let (suspects, lane) = if members.urgent.is_empty() {
            (&mut members.sweep, Lane::Bulk)
        } else {
            (&mut members.urgent, Lane::Urgent)
        };
        let batch: Vec<_> = std::iter::from_fn(|| suspects.pop_first()).take(BATCH).collect();
        let checks: Vec<_> = batch.iter().filter_map(|id| self.prepare_check(id, now)).collect();
        if checks.is_empty() {
            return;
        }
        let _timer = self.runtime.metrics.time(Phase::Drift);
        let (writer, health) = (&self.writer(lane), &self.work.rules.health.clone());
        let mut results = concurrently(checks, |check| async move {
            let checked = check.run(writer, health).await;
            (check.task, checked)
        });
        while let Some((task, checked)) = results.next().await {
            self.note(&task, checked);
        }
        // A wave may have been waiting for what this found.
        if !self.work.rollout.pending.is_empty() {
            self.inbox.wake();
        }
    }

    fn prepare_check(&mut self, id: &Id, now: Instant) -> Option<Check> {
        self.work.members.sweep.remove(id);
        let member = self.work.members.by_id.get(id)?;
        let is_paused = member.drift.as_ref().is_some_and(|drift| drift.paused_until.is_some());
        if let Some((at, _)) = self.work.members.postponed.get_mut(id).filter(|(at, _)| is_paused && *at > now) {
            *at = (now + CHECK_DELAY_IN_FIGHT).min(*at);
            return None;
        }
        let mut task = self.task(&member.wanted);
        let since = member.drift.as_ref().map_or(now, |drift| drift.since);
        let has_ttl = || !task.wanted.manifest.object()["spec"]["ttlSecondsAfterFinished"].is_null();
        let absence = match task.row.job.map(|run| run.outcome) {
            Some(Some(Outcome::Completed)) => Some(Health::Current),
            Some(Some(Outcome::Failed)) if has_ttl() => {
                Some(Health::Failed("it failed and has expired; change its spec to run it again".into()))
            }
            // It finished and expired while nobody was watching. Running it twice is the greater risk.
            Some(None) if has_ttl() && !member.seen_deleted && member.drift.is_none() => Some(Health::Current),
            _ if task.wanted.manifest.ignores_drift => Some(Health::Current),
            _ if self.work.rollout.awaits_deletion_of(id) => {
                Some(Health::waiting("it was deleted, and its new manifest is not applied yet"))
            }
            _ => None,
        };
        // Deleting a Job that failed is how people ask for another run.
        task.row.job = None;
        Some(Check { fight: member.fight.clone().map(|fight| (fight, since)), absence, task })
    }

    fn note(&mut self, task: &Task, checked: Checked) {
        let id = &task.wanted.id;
        let mut backoff = self.work.members.postponed.remove(id).map(|(_, backoff)| backoff).unwrap_or_default();
        let retry = match checked {
            Checked::Clean(seen) => return self.note_checked(task, seen, true),
            Checked::RightlyAbsent(health) => return self.note_absent(id, health, None),
            Checked::Failed(Problem::Owned(_)) => return self.give_up(task),
            Checked::Failed(problem) => {
                tracing::warn!(object = %id, problem = problem.describe(&task.wanted), "cannot check for drift");
                self.note_unchecked(task, &problem);
                Some(backoff.next(Backoff::LONGEST))
            }
            Checked::Drifted { report, seen, response } => {
                let drift = self.note_drift(task, *report, seen);
                self.note_response(task, drift, response, &mut backoff)
            }
        };
        self.work.members.postponed.extend(retry.map(|at| (id.clone(), (at, backoff))));
    }

    /// Another sync has it by right, so the rollout must report that.
    fn give_up(&mut self, task: &Task) {
        let id = &task.wanted.id;
        self.work.members.retain(|member| member != &**id);
        self.work.stored.ledger.edit(id, |row| row.uid = None);
        let desired = self.work.desired.iter().flat_map(|desired| &desired.objects);
        if let Some(wanted) = desired.into_iter().find(|wanted| wanted.id == *id) {
            self.work.rollout.reopen(wanted.clone());
        }
    }

    /// A member that the ServiceAccount may no longer read is not known to be healthy.
    fn note_unchecked(&mut self, task: &Task, problem: &Problem) {
        if let (Problem::Refused(error), Some(member)) = (problem, self.work.members.by_id.get_mut(&task.wanted.id))
            && error.lacks_rights()
        {
            member.checked = 0;
            self.work.stored.ledger.edit(&task.wanted.id, |row| row.verified = 0);
            self.journal.forbidden = Some((task.wanted.clone(), problem.clone()));
        }
    }

    fn note_absent(&mut self, id: &Id, health: Health, drift: Option<Box<Drift>>) {
        let Some(member) = self.work.members.by_id.get_mut(id) else { return };
        let completed = health.is_current() && !member.wanted.manifest.ignores_drift;
        (member.checked, member.health, member.drift) = (ABSENT, health, drift);
        self.work.stored.ledger.edit(id, |row| {
            row.verified = 0;
            row.job.iter_mut().filter(|_| completed).for_each(|run| run.outcome = Some(Outcome::Completed));
        });
    }

    /// Counts the drift unless it is known already, and takes it out of the member.
    fn note_drift(&mut self, task: &Task, report: DriftedObject, seen: Option<Seen>) -> Drift {
        let id = &task.wanted.id;
        let earlier = self.work.members.by_id.get_mut(id).and_then(|member| member.drift.take());
        match seen {
            Some(seen) => self.note_checked(task, seen, false),
            None => self.note_absent(id, Health::waiting("it was deleted"), None),
        }
        let Some(earlier) = earlier else {
            self.metrics.drift_seen.inc();
            return Drift { report, since: Instant::now(), paused_until: None, told: false };
        };
        if (&earlier.report.fields, earlier.report.deleted) != (&report.fields, report.deleted) {
            self.metrics.drift_seen.inc();
        }
        let is_known = |path: &String| earlier.report.fields.iter().any(|field| field.path == *path);
        let told = earlier.told
            && earlier.report.deleted == report.deleted
            && report.fields.iter().all(|field| is_known(&field.path));
        Drift { report: DriftedObject { seen_at: earlier.report.seen_at.clone(), ..report }, told, ..*earlier }
    }

    /// Returns when to check the member again, if that should not wait for someone to write it.
    fn note_response(
        &mut self,
        task: &Task,
        mut drift: Drift,
        response: Response,
        backoff: &mut Backoff,
    ) -> Option<Instant> {
        let (id, mut retry) = (&task.wanted.id, None);
        drift.paused_until = None;
        match response {
            Response::Corrected(seen) => {
                self.note_correction(task, drift, seen);
                return None;
            }
            Response::Reported => {}
            Response::Ineffective => {
                let message =
                    "not corrected: what was added cannot be removed; state it in git, or add it to spec.drift.ignore";
                drift.report.message = Some(message.into());
            }
            Response::Refused(problem) => {
                drift.report.message = Some(format!("not corrected: {}", problem.describe(&task.wanted)));
                retry = problem.is_transient().then(|| backoff.next(Backoff::LONGEST));
            }
            Response::BackedOff { until, advice } => {
                if !std::mem::replace(&mut drift.told, true) {
                    self.journal.warn(Reason::DriftFight, format!("{id}: {advice}"));
                }
                (drift.report.message, drift.paused_until, retry) = (Some(advice), Some(until), Some(until));
            }
        }
        if !std::mem::replace(&mut drift.told, true) {
            self.journal.detected.push(describe_drift(&drift.report));
        }
        self.work.members.by_id.get_mut(id)?.drift = Some(Box::new(drift));
        retry
    }

    fn note_correction(&mut self, task: &Task, mut drift: Drift, seen: Seen) {
        self.note_checked(task, seen, true);
        if let Some(member) = self.work.members.by_id.get_mut(&task.wanted.id) {
            member.fight =
                Some(Fight::after_correction(member.fight.as_ref(), &drift.report, drift.since, Instant::now()));
        }
        drift.report.message = None;
        self.journal.corrected(drift.report);
    }
}
