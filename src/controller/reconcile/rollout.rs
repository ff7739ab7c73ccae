//! Applies what a commit changes: the preflight, then wave by wave and stage by stage.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;

use super::Pass;
use super::members::{ABSENT, Member, observe};
use crate::api::{ObjectRef, Reason, short_revision};
use crate::cluster::{Lane, Notices, Seen};
use crate::controller::services::{applied_commit, concurrently};
use crate::controller::status::Progress;
use crate::engine::desired::Wanted;
use crate::engine::failure::{Backoff, Failure, Schedule};
use crate::engine::objects::{Commit, Mode, Problem, Task, Writer, explain};
use crate::plan::{Fate, Id, Ledger, Order, Stage, Wave, summarise};
use crate::server::Phase;

/// Objects that an event names.
const NAMED: usize = 10;
/// Each object that failed adds this to the longest pause, which bounds the rate of requests that fail again.
const PAUSE_PER_PROBLEM: Duration = Duration::from_millis(100);

type Problems = Vec<(Arc<Wanted>, Problem)>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Preflight {
    #[default]
    Needed,
    /// Nothing was ever applied, so objects are created without a preflight until one exists already or fails.
    Deferred,
    Passed,
}

#[derive(Default)]
pub struct Rollout {
    /// What is not applied yet, in order.
    pub pending: Vec<Arc<Wanted>>,
    /// What stopped the last attempt.
    problems: Problems,
    /// When to try again despite the problems.
    pub schedule: Schedule,
    preflight: Preflight,
    dependencies_met: bool,
    /// What was written and has not been told in an event yet.
    written: Vec<String>,
}

impl Rollout {
    pub fn restart(&mut self, ledger: &Ledger) {
        let is_first = ledger.rows().all(|(_, row)| row.uid.is_none());
        let preflight = if is_first { Preflight::Deferred } else { Preflight::Needed };
        *self = Self { pending: std::mem::take(&mut self.pending), preflight, ..Self::default() };
        self.schedule.now();
    }

    /// A change to an object that could not be written may be what it was waiting for.
    pub fn notice(&mut self, notices: &Notices) {
        // A refused write can itself have changed the managed fields, so only a deletion counts as news for it.
        let is_news = |(wanted, problem): &(Arc<Wanted>, Problem)| {
            let refused = matches!(problem, Problem::Refused(_) | Problem::Immutable { .. });
            notices.members.get(&wanted.id).is_some_and(|sighting| sighting.gone || !refused)
        };
        if self.problems.iter().any(is_news) {
            self.schedule.now();
        }
    }

    /// Whether git has a manifest of this object that can only be reached by deleting it.
    pub fn awaits_deletion_of(&self, id: &ObjectRef) -> bool {
        self.problems.iter().any(|(wanted, problem)| {
            *wanted.id == *id && matches!(problem, Problem::Immutable { .. } | Problem::Waiting(_))
        })
    }

    /// Queues an object that turns out not to be applied after all.
    pub fn reopen(&mut self, wanted: Arc<Wanted>) {
        if self.pending.iter().all(|pending| pending.id != wanted.id) {
            self.pending.insert(self.pending.partition_point(|pending| pending.order <= wanted.order), wanted);
        }
        self.schedule.now();
    }
}

impl Pass<'_> {
    /// `Done` means that nothing is pending.
    pub(super) async fn roll_out(&mut self) -> Result<Progress, Failure> {
        let Some(target) = &self.work.target else {
            return Ok(Progress::Working(Reason::Progressing, "Building".into()));
        };
        let (commit, revision) = (target.commit(), target.recipe.snapshot.revision().to_owned());
        let is_new = |leaving: &crate::plan::Leaving| leaving.fate == Fate::Undecided;
        let has_work = !self.work.rollout.dependencies_met
            && (!self.work.rollout.pending.is_empty()
                || self.work.stored.ledger.leaving().any(|(_, row)| row.leaving.as_deref().is_some_and(is_new)));
        if let Some(waiting) = self.await_dependencies(&commit, has_work).await? {
            return Ok(waiting);
        }
        self.work.rollout.dependencies_met = true;

        let rollout = &self.work.rollout;
        if rollout.schedule.is_due() || (rollout.problems.is_empty() && !rollout.pending.is_empty()) {
            self.attempt(&commit).await?;
        }
        let rollout = &mut self.work.rollout;
        if !rollout.written.is_empty() {
            let written = summarise(std::mem::take(&mut rollout.written).into_iter(), NAMED);
            self.journal.note(Reason::Applied, format!("{}: {written}", short_revision(&revision)));
        }
        Ok(
            match (explain(&self.sync.account(), &rollout.problems), rollout.problems.first(), rollout.pending.first())
            {
                (Some(failure), ..) => Progress::Failed(failure),
                (None, Some((wanted, problem)), _) => Progress::Working(
                    Reason::Progressing,
                    format!("Waiting for {}: {}", wanted.id, problem.describe(wanted)),
                ),
                (None, None, Some(next)) => Progress::AwaitingHealth(format!("wave {}", next.order.wave.0)),
                (None, None, None) => {
                    self.journal.applied = Some(revision);
                    Progress::Done(None)
                }
            },
        )
    }

    async fn attempt(&mut self, commit: &str) -> Result<(), Failure> {
        if self.work.rollout.problems.is_empty()
            && self.work.rollout.pending.first().is_some_and(|next| !self.may_start(next.order.wave, &[]))
        {
            return Ok(());
        }
        self.rediscover(commit).await?;
        self.record().await?;
        let timeout = Duration::from(self.sync.spec.timeout);
        let problems = tokio::time::timeout(timeout, Box::pin(self.apply_pending())).await;
        let (rollout, ledger) = (&mut self.work.rollout, &self.work.stored.ledger);
        rollout.pending.retain(|wanted| wanted.is_pending(ledger));
        rollout.problems = problems.map_err(|_| {
            Failure::transient(Reason::ApplyFailed, format!("applying took longer than spec.timeout ({timeout:?})"))
        })?;

        let unresolved = self.work.desired.as_ref().is_some_and(|desired| !desired.is_resolved());
        // A changed CRD takes effect a little later, and nothing tells when.
        if unresolved
            || rollout.problems.iter().any(|(wanted, problem)| problem.is_transient() || wanted.defined_by.is_some())
        {
            let problems = u32::try_from(rollout.problems.len()).unwrap_or(u32::MAX);
            rollout.schedule.retry(Backoff::LONGEST + PAUSE_PER_PROBLEM * problems);
        } else {
            rollout.schedule.rest();
        }
        let owner =
            |(_, problem): &(_, Problem)| if let Problem::Owned(owner) = problem { owner.clone() } else { None };
        for owner in rollout.problems.iter().filter_map(owner).collect::<HashSet<_>>() {
            self.await_sync(&owner);
            self.nudge(&owner).await;
        }
        Ok(())
    }

    /// Asks discovery again if a kind was missing, or has gone since.
    async fn rediscover(&mut self, commit: &str) -> Result<(), Failure> {
        let work = &self.work;
        let gone = work
            .rollout
            .problems
            .iter()
            .any(|(_, problem)| matches!(problem, Problem::Refused(error) if error.is_unserved()));
        match (&work.target, &work.desired) {
            (Some(target), Some(desired)) if gone || !desired.is_resolved() => {
                self.resolve(&target.built.clone(), Some(commit), gone).await
            }
            _ => Ok(()),
        }
    }

    async fn apply_pending(&mut self) -> Problems {
        if self.work.rollout.pending.is_empty() {
            return Vec::new();
        }
        let _timer = self.runtime.metrics.time(Phase::Apply);
        let writer = self.writer(Lane::Bulk);
        // A ledger without uids is also what a lost one looks like, or one whose objects have all come back to git.
        if self.work.rollout.preflight == Preflight::Deferred && applied_commit(self.sync).is_some() {
            self.work.rollout.preflight = Preflight::Needed;
        }
        if self.work.rollout.preflight == Preflight::Deferred {
            let problems = self.apply_waves(&writer, Mode::CreateOnly).await;
            if problems.iter().all(|(wanted, problem)| problem.is_waiting(wanted)) {
                return problems;
            }
            let (rollout, ledger) = (&mut self.work.rollout, &self.work.stored.ledger);
            rollout.pending.retain(|wanted| wanted.is_pending(ledger));
            rollout.preflight = Preflight::Needed;
        }
        // A single write succeeds or fails as a whole.
        if self.work.rollout.preflight == Preflight::Needed && self.work.rollout.pending.len() > 1 {
            let problems = self.preflight(&writer).await;
            if !problems.is_empty() {
                return problems;
            }
        }
        self.work.rollout.preflight = Preflight::Passed;
        self.apply_waves(&writer, Mode::Write).await
    }

    async fn preflight(&mut self, writer: &Writer) -> Problems {
        let pending = self.work.rollout.pending.clone();
        // Deleting an object by hand is one cure for a refusal, and only a watch would notice it.
        self.watch(pending.iter().filter_map(|wanted| wanted.resource().cloned()).collect()).await;
        let commit = &Commit::new(&self.work.desired.clone().unwrap_or_default(), &pending);
        let dry_run = |task: Task| async move {
            let problem =
                writer.dry_run(&task, commit).await.err().filter(|problem| !problem.is_isolated(&task.wanted));
            problem.map(|problem| (task.wanted, problem))
        };
        let tasks = pending.iter().map(|wanted| self.task(wanted)).collect();
        in_order(concurrently(tasks, dry_run).collect::<Vec<_>>().await.into_iter().flatten().collect())
    }

    async fn apply_waves(&mut self, writer: &Writer, mode: Mode) -> Problems {
        let pending = self.work.rollout.pending.clone();
        let commit = Commit::new(&self.work.desired.clone().unwrap_or_default(), &pending);
        let mut problems = Problems::new();
        for wave in pending.chunk_by(|one, other| one.order.wave == other.order.wave) {
            if !self.may_start(wave[0].order.wave, &problems) {
                break;
            }
            self.watch(wave.iter().filter_map(|wanted| wanted.resource().cloned()).collect()).await;
            for stage in wave.chunk_by(|one, other| one.order == other.order) {
                let failed = self.apply_stage(writer, stage, mode).await.into_iter();
                problems.extend(failed.map(|(wanted, problem)| (wanted.clone(), commit.soften(&wanted, problem))));
                let goes_on = |(wanted, problem): &(Arc<Wanted>, Problem)| {
                    problem.is_isolated(wanted) || (mode == Mode::Write && commit.cures_later(wanted, problem))
                };
                if !problems.iter().all(goes_on) {
                    return in_order(problems);
                }
            }
        }
        in_order(problems)
    }

    /// A wave starts when all before it are applied and healthy. A Namespace or CRD that another sync owns is there.
    fn may_start(&self, wave: Wave, problems: &[(Arc<Wanted>, Problem)]) -> bool {
        let members = &self.work.members;
        problems.iter().all(|(wanted, _)| wanted.order.stage == Stage::Foundation)
            && members.by_id.values().all(|member| {
                member.wanted.order.wave >= wave
                    || members.is_known_healthy(member)
                    || self.is_pending_from(member, wave)
            })
    }

    /// A member that git has moved to this wave or a later one no longer holds it up.
    fn is_pending_from(&self, member: &Member, wave: Wave) -> bool {
        self.work
            .stored
            .ledger
            .get(&member.wanted.id)
            .is_some_and(|row| Order::new(&member.wanted.id, row.wave).wave >= wave)
    }

    async fn apply_stage(&mut self, writer: &Writer, stage: &[Arc<Wanted>], mode: Mode) -> Problems {
        let checks = &self.work.rules.health.clone();
        let write = |task: Task| async move {
            let outcome = writer.write(&task, mode).await.map(|written| {
                let verb = match (&written.before, written.replaced) {
                    (_, true) => "replaced",
                    (Some(_), _) => "configured",
                    (None, _) => "created",
                };
                let after = written.after.as_ref().zip(task.wanted.resource());
                after.map(|(after, resource)| (observe(checks, resource, after), verb))
            });
            (task, outcome)
        };
        let mut outcomes = concurrently(stage.iter().map(|wanted| self.task(wanted)).collect(), write);
        let mut problems = Problems::new();
        while let Some((task, outcome)) = outcomes.next().await {
            match outcome {
                Ok(Some((seen, verb))) => self.note_written(&task, seen, verb),
                Ok(None) => self.note_job_has_run(task.wanted),
                Err(problem) => problems.push((task.wanted, problem)),
            }
        }
        problems
    }

    fn note_written(&mut self, task: &Task, seen: Seen, verb: &str) {
        let id: &Id = &task.wanted.id;
        tracing::debug!(object = %id, verb, "applied");
        self.work.rollout.written.push(format!("{verb} {id}"));
        self.note_checked(task, seen, true);
        // Under `Report`, what people added is still there.
        if verb == "configured" && !task.corrects {
            self.work.members.urgent.insert(id.clone());
        }
    }

    fn note_job_has_run(&mut self, wanted: Arc<Wanted>) {
        self.work
            .stored
            .ledger
            .edit(&wanted.id, |row| (row.manifest, row.uid) = (wanted.hash, Some(row.uid.take().unwrap_or_default())));
        self.work.members.urgent.insert(wanted.id.clone());
        self.work.members.by_id.insert(wanted.id.clone(), Member::new(wanted, ABSENT));
    }
}

/// So that the same faults always give the same message.
fn in_order(mut problems: Problems) -> Problems {
    problems.sort_by(|(one, _), (other, _)| one.id.cmp(&other.id));
    problems
}
