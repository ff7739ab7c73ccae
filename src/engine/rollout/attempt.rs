//! One try at everything that is pending: the preflight, then wave by wave and stage by stage.

use std::collections::VecDeque;
use std::sync::Arc;

use prometheus::HistogramTimer;
use tokio::time::Instant;

use super::prepare::Prefetched;
use crate::cluster::{Lane, Seen};
use crate::engine::desired::Wanted;
use crate::engine::jobs::Requests;
use crate::engine::members::observe;
use crate::engine::objects::{Mode, Preflight, Problem, Task, Writer, Written};
use crate::engine::outcome::Action;
use crate::engine::view::View;
use crate::plan::{self, HealthChecks, Order, Stage, Wave};
use crate::server::Phase;

pub type Problems = Vec<(Arc<Wanted>, Problem)>;

/// The end of one request.
#[expect(clippy::large_enum_variant, reason = "nearly every value is the large one")]
pub enum Answer {
    /// A dry run found nothing against the object.
    /// It has been fenced just now against the tools that are listed.
    Accepted(Arc<Wanted>, Vec<plan::Predecessor>),
    Written {
        task: Task,
        seen: Seen,
        action: Action,
        warnings: Vec<String>,
    },
    /// It is a Job that has run with this spec, and has expired.
    HasRun(Arc<Wanted>),
    Refused(Arc<Wanted>, Problem),
}

/// Where an attempt stands after it has started all the requests that it can.
pub enum Course {
    Running,
    Ended,
}

pub struct Attempt {
    pub mode: Mode,
    pub problems: Problems,
    pub began: Instant,
    pub prefetched: Prefetched,
    /// What has no request yet, in order.
    queue: VecDeque<Arc<Wanted>>,
    /// The place of the objects that are being written.
    stage: Option<Order>,
    writer: Arc<Writer>,
    preflight: Arc<Preflight>,
    _timer: Option<HistogramTimer>,
}

impl Attempt {
    pub fn new(pending: &[Arc<Wanted>], view: &View) -> Self {
        Self {
            mode: Mode::DryRun,
            problems: Problems::new(),
            began: Instant::now(),
            prefetched: Prefetched::default(),
            queue: VecDeque::new(),
            stage: None,
            writer: Arc::new(view.scope.writer(Lane::Bulk)),
            preflight: Arc::new(Preflight::new(view.desired, pending)),
            _timer: view.scope.time(Phase::Apply),
        }
    }

    /// Starts a round through these objects.
    pub fn begin(&mut self, mode: Mode, objects: impl Iterator<Item = Arc<Wanted>>) {
        self.mode = mode;
        self.queue = objects.collect();
        self.stage = None;
    }

    pub fn refused(&mut self, wanted: Arc<Wanted>, problem: Problem) {
        let problem = if self.mode == Mode::DryRun { problem } else { self.preflight.soften(&wanted, problem) };
        self.problems.push((wanted, problem));
    }

    /// Starts as many requests as there is room for.
    pub fn advance(&mut self, requests: &mut Requests<Answer>, view: &View) -> Course {
        while let Some(next) = self.queue.front().cloned() {
            if self.mode != Mode::DryRun && self.stage != Some(next.order) {
                if !requests.is_empty() || self.awaits_ledger(next.order.wave, view) {
                    return Course::Running;
                }
                if !self.may_enter(next.order, view) {
                    return Course::Ended;
                }
                self.stage = Some(next.order);
            }
            if !requests.has_room() || view.occupied.contains(&next.id) {
                return Course::Running;
            }
            self.queue.pop_front();
            requests.insert(next.id.clone(), view.spawner.spawn(self.request(&next, view)));
        }
        if requests.is_empty() { Course::Ended } else { Course::Running }
    }

    /// How a wave's Jobs ended is stored before the next wave starts, so that a crash cannot run one twice.
    fn awaits_ledger(&self, wave: Wave, view: &View) -> bool {
        !view.is_recorded && self.stage.is_some_and(|done| done.wave != wave && done.stage != Stage::Foundation)
    }

    fn may_enter(&self, next: Order, view: &View) -> bool {
        let goes_on = |(wanted, problem): &(Arc<Wanted>, Problem)| {
            problem.is_isolated(wanted) || (self.mode == Mode::Write && self.preflight.cures_later(wanted, problem))
        };
        let unwritten = self.problems.iter().map(|(wanted, _)| wanted.order.stage);
        self.problems.iter().all(goes_on)
            && !view.bars(next.wave)
            && (self.stage.is_some_and(|stage| stage.wave == next.wave)
                || plan::may_start_wave(next.wave, unwritten, view.members.doubtful(view.ledger)))
    }

    fn request(&self, wanted: &Arc<Wanted>, view: &View) -> impl Future<Output = Answer> + use<> {
        let task = view.task(wanted);
        let live = self.prefetched.get(wanted, view);
        let checks = view.scope.policy.health.clone();
        let (mode, writer, preflight) = (self.mode, self.writer.clone(), self.preflight.clone());
        async move {
            let result = match live.and_then(|text| serde_json::from_str(&text).ok()) {
                Some(live) => writer.write_over(&task, Some(live), mode).await,
                None => writer.write(&task, mode).await,
            };
            if mode == Mode::DryRun {
                let fenced = writer.fence_ahead(&task, result.as_ref().ok()).await;
                return match writer.excuse(&task, &preflight, result).await {
                    Err(problem) if !problem.is_isolated(&task.wanted) => Answer::Refused(task.wanted, problem),
                    _ => Answer::Accepted(task.wanted, fenced),
                };
            }
            match result {
                Ok(written) => answer(task, written, &checks),
                Err(problem) => Answer::Refused(task.wanted, problem),
            }
        }
    }
}

fn answer(task: Task, written: Written, checks: &HealthChecks) -> Answer {
    let (Some(after), Some(kind)) = (&written.after, task.wanted.resource()) else {
        return Answer::HasRun(task.wanted);
    };
    let action = match (&written.before, written.replaced) {
        (_, true) => Action::Replaced,
        (Some(_), false) => Action::Configured,
        (None, false) => Action::Created,
    };
    Answer::Written { seen: observe(checks, kind, after), task, action, warnings: written.warnings }
}
