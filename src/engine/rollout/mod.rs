//! The stage that applies what a build changes.
//!
//! It starts each write by itself, so a new target or a suspension takes effect between two writes.

mod attempt;
mod prepare;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::attempt::{Answer, Attempt, Course, Problems};
use self::prepare::Prefetched;
use super::desired::Wanted;
use super::failure::Failure;
use super::jobs::{Job, Requests};
use super::members::{Members, Observation};
use super::namespace;
use super::objects::{Mode, Problem, explain};
use super::outcome::{Action, Outcome, Progress};
use super::scope::Scope;
use super::view::View;
use crate::api::{ObjectRef, Reason};
use crate::backoff::{Backoff, Schedule};
use crate::cluster::Notices;
use crate::plan::{self, Id, Stage, Wave};

/// Each object that failed adds this to the longest pause, which bounds the rate of requests that fail again.
const PAUSE_PER_PROBLEM: Duration = Duration::from_millis(100);

#[derive(Default)]
enum Phase {
    /// What is pending is worked out once the requests of an earlier attempt have ended.
    #[default]
    Planning,
    /// The first of these waits for the ledger, the watches or an earlier wave.
    Gated(Vec<Arc<Wanted>>),
    /// A kind was missing or has gone, so the engine asks discovery again.
    Rediscovering,
    Preparing(Box<Attempt>, Job<Prefetched>),
    Running(Box<Attempt>),
    /// The last attempt had problems.
    Stopped,
    Done,
}

/// Whether the pending objects must be dry-run before any is written.
enum DryRuns {
    /// Nothing was ever applied, so objects are created without them until one exists already or fails.
    Deferred,
    /// A retry leaves out those that passed, or a rare fault among thousands of dry runs would never let all pass.
    Needed {
        passed: HashSet<Id>,
    },
    Passed,
}

/// What came of a write that succeeded.
pub(super) struct Write {
    pub id: Id,
    pub observation: Observation,
    /// The write does not show everything about the member.
    pub needs_check: bool,
}

pub(super) struct Rollout {
    phase: Phase,
    dry_runs: DryRuns,
    requests: Requests<Answer>,
    /// What stopped the last attempt. It stands until the next one has ended.
    problems: Problems,
    /// When to try again despite the problems.
    retry: Schedule,
    distrusts_discovery: bool,
    /// What was written and has not been told yet.
    written: Vec<(Id, Action)>,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            phase: Phase::Planning,
            dry_runs: DryRuns::Deferred,
            requests: Requests::default(),
            problems: Problems::new(),
            retry: Schedule::default(),
            distrusts_discovery: false,
            written: Vec::new(),
        }
    }
}

impl Rollout {
    /// Starts over for a new build. Requests under way go on, and what they did is still reported.
    pub fn restart(&mut self, is_first: bool) {
        *self = Self {
            dry_runs: if is_first { DryRuns::Deferred } else { DryRuns::Needed { passed: HashSet::new() } },
            requests: std::mem::take(&mut self.requests),
            written: std::mem::take(&mut self.written),
            ..Self::default()
        };
    }

    /// Works out again what is pending, as soon as the attempt under way has ended.
    pub fn reconsider(&mut self) {
        self.retry.now();
    }

    pub fn needs_discovery(&self) -> bool {
        matches!(self.phase, Phase::Rediscovering)
    }

    pub fn rediscovered(&mut self) {
        self.distrusts_discovery = false;
        self.phase = Phase::Planning;
    }

    /// A change to an object that could not be written, or to its owner, may be what it was waiting for.
    pub fn notice(&mut self, notices: &Notices) {
        let is_news = |(wanted, problem): &(Arc<Wanted>, Problem)| match problem {
            Problem::Owned(Some(owner)) if notices.signalled.contains(owner) => true,
            // A refused write can itself have changed the managed fields, so only a deletion counts as news for it.
            Problem::Refused(_) | Problem::Immutable { .. } => {
                notices.members.get(&wanted.id).is_some_and(|it| it.gone)
            }
            _ => notices.members.contains_key(&wanted.id),
        };
        if self.problems.iter().any(is_news) {
            self.retry.now();
        }
    }

    /// Takes in the requests that have ended.
    pub fn collect(&mut self, outcomes: &mut Vec<Outcome>) -> Vec<Write> {
        let mut writes = Vec::new();
        for answer in self.requests.take_finished() {
            if let Answer::Accepted(wanted, fenced) = &answer
                && !fenced.is_empty()
            {
                let observation = Observation::Fenced(wanted.id.clone(), fenced.clone());
                writes.push(Write { id: wanted.id.clone(), observation, needs_check: false });
            }
            match (answer, &mut self.phase) {
                (Answer::Written { task, seen, action, warnings }, _) => {
                    let id = task.wanted.id.clone();
                    tracing::debug!(object = %id, verb = %action, "applied");
                    outcomes.extend(warnings.into_iter().map(|warning| Outcome::Warned(id.clone(), warning)));
                    self.written.push((id.clone(), action));
                    // Unless drift is corrected, what people added is still there.
                    let needs_check = action == Action::Configured && !task.corrects;
                    let observation = Observation::Present { task, seen, equals_manifest: true };
                    writes.push(Write { id, observation, needs_check });
                }
                (Answer::HasRun(wanted), _) => {
                    writes.push(Write {
                        id: wanted.id.clone(),
                        observation: Observation::HasRun(wanted),
                        needs_check: true,
                    });
                }
                (Answer::Refused(wanted, problem), Phase::Running(attempt)) => attempt.refused(wanted, problem),
                (Answer::Accepted(wanted, _), Phase::Running(_)) => {
                    if let DryRuns::Needed { passed } = &mut self.dry_runs {
                        passed.insert(wanted.id.clone());
                    }
                }
                // These answer an attempt at an earlier build.
                (Answer::Refused(..) | Answer::Accepted(..), _) => {}
            }
        }
        writes
    }

    /// Goes as far as it can without waiting.
    pub fn advance(&mut self, view: &View, outcomes: &mut Vec<Outcome>) {
        loop {
            let before = std::mem::discriminant(&self.phase);
            let phase = std::mem::take(&mut self.phase);
            self.phase = self.step(phase, view);
            if std::mem::discriminant(&self.phase) == before {
                break;
            }
        }
        if !self.written.is_empty() && !self.is_working() {
            outcomes.push(Outcome::Applied(std::mem::take(&mut self.written)));
        }
    }

    fn step(&mut self, phase: Phase, view: &View) -> Phase {
        match phase {
            Phase::Planning if self.requests.is_empty() => self.plan(view),
            Phase::Gated(_) | Phase::Stopped | Phase::Done if self.retry.is_due() => Phase::Planning,
            Phase::Gated(pending) => self.pass_gate(pending, view),
            Phase::Preparing(mut attempt, mut job) => match job.take() {
                Some(prefetched) => {
                    attempt.prefetched = prefetched;
                    self.begin_round(attempt, view)
                }
                None => Phase::Preparing(attempt, job),
            },
            Phase::Running(attempt) => self.run(attempt, view),
            waiting => waiting,
        }
    }

    fn plan(&mut self, view: &View) -> Phase {
        self.retry.begin();
        let pending = pending(view);
        if !pending.is_empty() {
            return Phase::Gated(pending);
        }
        if self.distrusts_discovery {
            return Phase::Rediscovering;
        }
        self.end(Problems::new(), view);
        Phase::Done
    }

    fn pass_gate(&mut self, pending: Vec<Arc<Wanted>>, view: &View) -> Phase {
        let may_start = |next: &Arc<Wanted>| {
            // The dry runs come before the hooks, so that no migration runs for a commit that would be refused.
            (!view.bars(next.order.wave) || matches!(self.dry_runs, DryRuns::Needed { .. }))
                && plan::may_start_wave(next.order.wave, std::iter::empty(), view.members.doubtful(view.ledger))
        };
        if !pending.first().is_some_and(may_start) {
            self.problems.clear();
            return Phase::Gated(pending);
        }
        if self.distrusts_discovery {
            return Phase::Rediscovering;
        }
        // A write whose watch has not started would be taken for a deletion when the first list lacks it.
        if !view.is_recorded || !view.watches.have_started() {
            return Phase::Gated(pending);
        }
        let attempt = Box::new(Attempt::new(&pending, view));
        let kinds = prepare::worth_listing(&pending, view);
        let namespace = view.desired.namespace_to_create.clone();
        if kinds.is_empty() && namespace.is_none() {
            return self.begin_round(attempt, view);
        }
        let scope = view.scope.clone();
        let job = view.spawner.spawn(async move {
            if let Some(namespace) = namespace {
                namespace::ensure(&scope, &namespace).await;
            }
            prepare::prefetch(&scope, kinds).await
        });
        Phase::Preparing(attempt, job)
    }

    fn begin_round(&mut self, mut attempt: Box<Attempt>, view: &View) -> Phase {
        let pending = pending(view);
        match &self.dry_runs {
            DryRuns::Deferred => attempt.begin(Mode::CreateOnly, pending.into_iter()),
            // A single write succeeds or fails as a whole, and the members of a roster do so each by itself.
            DryRuns::Needed { passed }
                if (pending.len() > 1 && view.target.build.roster.is_none()) || view.barrier.is_some() =>
            {
                attempt.begin(Mode::DryRun, pending.into_iter().filter(|wanted| !passed.contains(&wanted.id)));
            }
            DryRuns::Needed { .. } | DryRuns::Passed => {
                self.dry_runs = DryRuns::Passed;
                attempt.begin(Mode::Write, pending.into_iter());
            }
        }
        self.run(attempt, view)
    }

    fn run(&mut self, mut attempt: Box<Attempt>, view: &View) -> Phase {
        if let Course::Running = attempt.advance(&mut self.requests, view) {
            return Phase::Running(attempt);
        }
        let only_waits = attempt.problems.iter().all(|(wanted, problem)| problem.is_waiting(wanted));
        match attempt.mode {
            Mode::DryRun if attempt.problems.is_empty() => self.dry_runs = DryRuns::Passed,
            Mode::CreateOnly if !only_waits => self.dry_runs = DryRuns::Needed { passed: HashSet::new() },
            _ => {
                self.end(attempt.problems, view);
                return match pending(view) {
                    _ if !self.problems.is_empty() => Phase::Stopped,
                    pending if pending.is_empty() => Phase::Done,
                    pending => Phase::Gated(pending),
                };
            }
        }
        attempt.problems.clear();
        self.begin_round(attempt, view)
    }

    fn end(&mut self, mut problems: Problems, view: &View) {
        // So that the same faults always give the same message.
        problems.sort_by(|(one, _), (other, _)| one.id.cmp(&other.id));
        let has_gone = |problem: &Problem| matches!(problem, Problem::Refused(error) if error.is_unserved());
        self.distrusts_discovery = !view.desired.is_resolved() || problems.iter().any(|(_, it)| has_gone(it));
        // A changed CRD takes effect a little later, and nothing tells when.
        let may_pass = problems.iter().any(|(wanted, problem)| problem.is_transient() || wanted.defined_by.is_some());
        if self.distrusts_discovery || may_pass {
            let count = u32::try_from(problems.len()).unwrap_or(u32::MAX);
            self.retry.retry(Backoff::LONGEST + PAUSE_PER_PROBLEM * count);
        } else {
            self.retry.rest();
        }
        self.problems = problems;
    }

    /// Whether nothing is pending.
    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    /// Whether the dry runs have passed and every wave below this one is written. A Namespace or CRD that another
    /// owner has exists all the same.
    pub fn has_written_below(&self, wave: Wave, view: &View) -> bool {
        let is_shared = |(wanted, problem): &(Arc<Wanted>, Problem)| {
            wanted.order.stage == Stage::Foundation && problem.is_isolated(wanted)
        };
        let is_unwritten = |wanted: &Arc<Wanted>| {
            wanted.is_pending(view.ledger) && !self.problems.iter().any(|(other, _)| other.id == wanted.id)
        };
        let is_checked = self.is_done() || !matches!(self.dry_runs, DryRuns::Needed { .. });
        let mut below = view.desired.objects.iter().take_while(|wanted| wanted.order.wave < wave);
        is_checked && !self.is_working() && self.problems.iter().all(is_shared) && !below.any(is_unwritten)
    }

    /// Whether the build has been refused in a way that no retry cures.
    pub fn has_failed(&self, view: &View) -> bool {
        explain(&view.scope.account, &self.problems).is_some_and(|failure| !failure.transient)
    }

    /// Whether the last attempt had problems, and the next has not begun.
    pub fn has_stopped(&self) -> bool {
        matches!(self.phase, Phase::Stopped)
    }

    /// Whether requests are under way, or about to be.
    pub fn is_working(&self) -> bool {
        !self.requests.is_empty() || matches!(self.phase, Phase::Preparing(..) | Phase::Running(_))
    }

    pub fn occupied(&self) -> impl Iterator<Item = &Id> {
        self.requests.ids()
    }

    /// Whether git has a manifest of this object that can only be reached by deleting it.
    pub fn awaits_deletion_of(&self, id: &ObjectRef) -> bool {
        self.problems.iter().any(|(wanted, problem)| {
            *wanted.id == *id && matches!(problem, Problem::Immutable { .. } | Problem::Waiting(_))
        })
    }

    /// The owners that have an object which this one wants.
    pub fn rivals(&self) -> BTreeSet<ObjectRef> {
        let owner =
            |(_, problem): &(_, Problem)| if let Problem::Owned(owner) = problem { owner.clone() } else { None };
        self.problems.iter().filter_map(owner).collect()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.retry.at()
    }

    pub fn progress(&self, scope: &Scope, members: &Members) -> Progress {
        if let Some(failure) = explain(&scope.account, &self.problems) {
            return Progress::Failed(failure);
        }
        if let Some((wanted, problem)) = self.problems.first() {
            return Progress::Working(format!("Waiting for {}: {}", wanted.id, problem.describe(wanted)));
        }
        let timeout = scope.policy.timeout;
        match &self.phase {
            Phase::Done => Progress::Done(None),
            Phase::Gated(pending) if !members.all_healthy() => {
                Progress::AwaitingHealth(format!("wave {}", pending.first().map_or(0, |next| next.order.wave.0)))
            }
            Phase::Running(attempt) if attempt.began.elapsed() > timeout => Progress::Failed(Failure::transient(
                Reason::ApplyFailed,
                format!("applying takes longer than spec.timeout ({timeout:?}), and goes on"),
            )),
            _ => Progress::Working("Applying".into()),
        }
    }
}

/// What is not applied yet, in order.
fn pending(view: &View) -> Vec<Arc<Wanted>> {
    view.desired.objects.iter().filter(|wanted| wanted.is_pending(view.ledger)).cloned().collect()
}
