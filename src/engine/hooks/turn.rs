//! One hook whose turn has come: when it is visited, and what comes of each visit.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::visit::{Report, Visit};
use crate::api::{ObjectRef, Reason};
use crate::backoff::Schedule;
use crate::cluster::{Notices, Sighting};
use crate::engine::desired::Wanted;
use crate::engine::failure::Failure;
use crate::engine::jobs::Job;
use crate::engine::objects::{Problem, explain};
use crate::engine::outcome::{Outcome, Progress};
use crate::engine::view::View;
use crate::plan::{DeletePolicy, Health, HookLog, HookState, HookStep, Occasion, shorten};

/// The watch tells when a hook ends. Visits in between find what its Pods say, and cover a watch that fails.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long the watch may take to tell how a Job ended that a visit has found gone.
const WATCH_DELAY: Duration = Duration::from_secs(5);
const CAUSE_CHARACTERS: usize = 700;

pub(super) struct Turn {
    /// The identity of its object, once it has been visited.
    id: Option<ObjectRef>,
    job: Option<Job<Report>>,
    schedule: Schedule,
    last_seen: Option<Sighting>,
    gone_since: Option<Instant>,
    pub progress: Progress,
}

impl Turn {
    pub fn new(step: &HookStep) -> Self {
        let progress = Progress::Working(format!("Starting the hook {}", step.id));
        Self { id: None, job: None, schedule: Schedule::due(), last_seen: None, gone_since: None, progress }
    }

    pub fn notice(&mut self, notices: &Notices) {
        let sighting = self.id.as_ref().and_then(|id| notices.members.get(id));
        if sighting.is_some() || notices.relisted {
            self.schedule.now();
        }
        self.last_seen = sighting.cloned().or(self.last_seen.take());
    }

    /// Takes in a visit that has ended, and starts the next if it is due. `is_recorded` is false while the log that is
    /// stored lacks something.
    pub fn advance(&mut self, step: &HookStep, log: &mut HookLog, is_recorded: bool, view: &View) -> Option<Outcome> {
        let wanted = view.desired.hooks.get(step.index)?;
        if let Some(job) = &mut self.job {
            let report = job.take()?;
            self.job = None;
            let before = log.state(&step.key).cloned();
            self.enter(report, step, wanted, log, view);
            view.spawner.inbox.wake();
            let id = Arc::new(self.id.clone()?);
            return match log.state(&step.key).filter(|now| Some(*now) != before.as_ref())? {
                HookState::Started => None,
                HookState::Succeeded => Some(Outcome::HookSucceeded(id)),
                HookState::Failed(cause) => Some(Outcome::HookFailed(id, cause.clone())),
            };
        }
        if self.schedule.is_due() && is_recorded {
            self.schedule.begin();
            let visit = Visit {
                scope: view.scope.clone(),
                wanted: wanted.clone(),
                step: step.clone(),
                run: log.runs,
                mark: format!("{:016x}", view.ledger.hash(&format!("{}/{}", log.runs, step.key))),
                has_started: log.state(&step.key).is_some(),
                previous: log.objects.get(&step.object_key).cloned(),
                is_member: view.desired.contains(&step.id),
                namespace_to_create: view.desired.namespace_to_create.clone(),
            };
            self.id = Some(visit.id());
            self.job = Some(view.spawner.spawn(visit.make()));
        }
        None
    }

    fn enter(&mut self, report: Report, step: &HookStep, wanted: &Arc<Wanted>, log: &mut HookLog, view: &View) {
        let id = self.id.clone().unwrap_or_default();
        let has_failed = matches!(log.state(&step.key), Some(HookState::Failed(_)));
        let shown = |text: &str| shorten(&wanted.secrets.redact(text), CAUSE_CHARACTERS);
        let ended = match report {
            Report::Present { health: Health::Failed(_), .. } if has_failed => return,
            Report::Present { object, health, is_overdue } => {
                log.objects.insert(step.object_key.clone(), object);
                log.set_state(&step.key, Some(HookState::Started));
                self.progress = running(&id, &shown(health.message().unwrap_or("")), is_overdue, view);
                health
            }
            Report::Gone => match self.after_deletion(step, wanted, log, has_failed) {
                Some(health) => health,
                None => return,
            },
            Report::Blocked(why) => {
                self.progress = Progress::Working(format!("Waiting to start the hook {id}: {why}"));
                Health::waiting(why)
            }
            Report::Taken => {
                let message = format!("cannot start the hook {id}: an object that is no hook has its name; rename one");
                self.progress = Progress::Failed(Failure::transient(Reason::HookFailed, message));
                Health::waiting("")
            }
            Report::Refused(problem) => self.after_refusal(problem, wanted, log, view),
        };
        match ended {
            Health::Current | Health::Dormant(_) => log.set_state(&step.key, Some(HookState::Succeeded)),
            Health::Failed(cause) => log.set_state(&step.key, Some(HookState::Failed(shown(&cause)))),
            Health::InProgress(_) => self.schedule.retry(LONGEST_PAUSE),
        }
    }

    /// What it means that the object has gone, or `None` if that leaves nothing to wait for.
    fn after_deletion(
        &mut self,
        step: &HookStep,
        wanted: &Wanted,
        log: &mut HookLog,
        has_failed: bool,
    ) -> Option<Health> {
        let uid = step.object(log).map(|object| object.uid.as_str());
        let last = self.last_seen.as_ref().filter(|last| Some(&*last.seen.uid) == uid);
        let outcome =
            last.map(|last| &last.seen.health).filter(|it| wanted.job_spec.is_some() && it.job_outcome().is_some());
        let has_waited = self.gone_since.get_or_insert_with(Instant::now).elapsed() >= WATCH_DELAY;
        match outcome {
            _ if has_failed && !is_repeatable(step, wanted, log) => return None,
            _ if has_failed => {}
            Some(health) => return Some(health.clone()),
            None if !has_waited && !last.is_some_and(|last| last.gone) => return Some(Health::waiting("it has gone")),
            None if expires(wanted) => {
                return Some(Health::Failed("it ended and expired unseen, so it may have failed".into()));
            }
            None => {}
        }
        // Someone has deleted it in order to have it run again.
        log.set_state(&step.key, None);
        *self = Self { id: self.id.take(), ..Self::new(step) };
        None
    }

    fn after_refusal(&mut self, problem: Problem, wanted: &Arc<Wanted>, log: &HookLog, view: &View) -> Health {
        // The secret values of a hook that comes from the ledger are no longer known, so they could not be masked.
        let is_opaque = log.occasion() == Some(Occasion::Delete) && view.scope.policy.has_secrets;
        let problem = match problem {
            Problem::Refused(mut error) if is_opaque && error.is_verdict() => {
                error.message = "it was refused (the reason could quote a secret and is withheld)".into();
                Problem::Refused(error)
            }
            other => other,
        };
        if !problem.is_transient() {
            return Health::Failed(problem.describe(wanted).into());
        }
        if let Some(failure) = explain(&view.scope.account, &[(wanted.clone(), problem)]) {
            self.progress = Progress::Failed(Failure { message: format!("cannot run the hook {failure}"), ..failure });
        }
        Health::waiting("it was refused")
    }

    pub fn is_working(&self) -> bool {
        self.job.is_some()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.schedule.at()
    }
}

fn running(id: &ObjectRef, state: &str, is_overdue: bool, view: &View) -> Progress {
    if !is_overdue {
        return Progress::Working(format!("Waiting for the hook {id}: {state}"));
    }
    let message = format!("the hook {id} has not ended within spec.timeout ({:?}): {state}", view.scope.policy.timeout);
    Progress::Failed(Failure::transient(Reason::HookFailed, message))
}

fn expires(hook: &Wanted) -> bool {
    let spec = &hook.manifest.object()["spec"];
    !spec["ttlSecondsAfterFinished"].is_null() || !spec["ttlStrategy"].is_null()
}

/// Whether a person can have a failed hook run again by deleting its object, which nothing else would delete.
pub(super) fn is_repeatable(step: &HookStep, wanted: &Wanted, log: &HookLog) -> bool {
    step.object(log).is_some() && !step.deletes(DeletePolicy::Failed) && !expires(wanted)
}
