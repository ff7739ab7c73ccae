//! Keeps the list of what the old tool has left behind up to date.

use super::left_behind::{LeftBehind, left_behind};
use crate::engine::jobs::Job;
use crate::engine::members::Observation;
use crate::engine::view::View;

/// It looks after a new build, a full check or a new fence, and makes no request for a sync that took nothing over.
#[derive(Default)]
pub struct Lookout {
    is_due: bool,
    job: Option<Job<Vec<LeftBehind>>>,
    found: Vec<LeftBehind>,
}

impl Lookout {
    pub fn look_again(&mut self) {
        self.is_due = true;
    }

    pub(in crate::engine) fn notice(&mut self, observation: &Observation) {
        self.is_due |= match observation {
            Observation::Present { task, seen, .. } => task.row.taken_from != seen.taken_from,
            Observation::Fenced(..) => true,
            _ => false,
        };
    }

    /// While the rollout is working, more predecessors may turn up, so the look waits.
    pub(in crate::engine) fn advance(&mut self, view: &View, rollout_is_working: bool) {
        if let Some(found) = self.job.as_mut().and_then(Job::take) {
            self.found = found;
            self.job = None;
        }
        if !self.is_due || self.job.is_some() || rollout_is_working {
            return;
        }
        self.is_due = false;
        let predecessors: Vec<_> = view.ledger.predecessors().into_iter().cloned().collect();
        if predecessors.is_empty() {
            return self.found.clear();
        }
        let (api, desired) = (view.scope.api.clone(), std::sync::Arc::clone(view.desired));
        let look = async move { left_behind(&api, &desired.catalog, &predecessors, |id| desired.builds(id)).await };
        self.job = Some(view.spawner.spawn(look));
    }

    pub fn is_working(&self) -> bool {
        self.job.is_some()
    }

    pub fn found(&self) -> &[LeftBehind] {
        &self.found
    }
}
