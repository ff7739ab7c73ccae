//! Deletes and releases what a survey decided on, in the reverse of the order of applying.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::leftover::{Decision, Found, Leftover};
use super::survey::Survey;
use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Effect};
use crate::engine::jobs::Requests;
use crate::engine::view::View;
use crate::plan::{self, Order, Verdict};

/// How often a delete is tried again because the object changed after it was judged.
const ATTEMPTS: usize = 5;

/// The end of one request.
pub struct Removed {
    pub leftover: Leftover,
    /// A delete was accepted just now.
    pub deleted: bool,
}

pub struct Removal {
    survey: Arc<Survey>,
    queue: VecDeque<Leftover>,
    /// The place of the objects that are being removed.
    stage: Option<Order>,
    /// What needs no more requests.
    pub done: Vec<Leftover>,
}

impl Removal {
    pub fn new(survey: Arc<Survey>, leftovers: Vec<Leftover>) -> Self {
        Self { survey, queue: leftovers.into(), stage: None, done: Vec::new() }
    }

    /// Starts as many requests as there is room for. Returns whether all have ended.
    pub fn advance(&mut self, requests: &mut Requests<Removed>, view: &View) -> bool {
        while let Some(next) = self.queue.front() {
            let is_next_stage = self.stage != Some(next.order);
            if (is_next_stage && !requests.is_empty()) || !requests.has_room() || view.occupied.contains(&next.id) {
                return false;
            }
            if is_next_stage {
                self.enter(next.order, view);
            }
            let Some(leftover) = self.queue.pop_front() else { break };
            if leftover.is(&Verdict::Delete) || leftover.is(&Verdict::Release) {
                requests.insert(leftover.id.clone(), view.spawner.spawn(remove(self.survey.clone(), leftover)));
            } else {
                self.done.push(leftover);
            }
        }
        requests.is_empty()
    }

    /// Keeps back the deletions of a stage that must wait for what came of the stages before.
    fn enter(&mut self, stage: Order, view: &View) {
        self.stage = Some(stage);
        let lingering = self.done.iter().filter(|it| it.lingers()).map(|it| (it.order.wave, it.id.clone()));
        let hook = view.barrier.as_ref().filter(|barrier| stage.wave < barrier.wave).map(|it| it.hook.clone());
        let blocker = hook.or(plan::deletion_blocker(stage.wave, stage.stage, lingering));
        let of_stage = self.queue.iter_mut().take_while(|leftover| leftover.order == stage);
        for leftover in of_stage.filter(|leftover| leftover.is(&Verdict::Delete)) {
            let kept_back = match &blocker {
                Some(blocker) => Some(Decision::Behind(blocker.clone())),
                None if leftover.is_container() => unsettled_within(&leftover.id, &self.done),
                None => None,
            };
            if let Some(decision) = kept_back {
                leftover.decision = decision;
            }
        }
    }
}

/// A Namespace or CRD was found vacant on the assumption that our objects in it would be gone by now. If one is not,
/// this is what becomes of the container.
fn unsettled_within(container: &ObjectRef, done: &[Leftover]) -> Option<Decision> {
    done.iter().filter(|other| other.is_within(container)).find_map(|other| match &other.decision {
        Decision::Undecided | Decision::Failed(_) => Some(Decision::Undecided),
        Decision::Behind(blocker) => Some(Decision::Behind(blocker.clone())),
        _ => None,
    })
}

async fn remove(survey: Arc<Survey>, mut leftover: Leftover) -> Removed {
    for _ in 0..ATTEMPTS {
        let (Some(found), Decision::Judged(verdict)) = (&leftover.found, &leftover.decision) else { break };
        // The version makes sure that it has not been protected or handed over since it was judged.
        let unchanged = json!({"uid": found.uid, "resourceVersion": found.version});
        let deletes = *verdict == Verdict::Delete;
        let result = match deletes {
            true => survey.scope.api.delete(&found.resource, &leftover.id, unchanged).await,
            false => release(&survey, found, &leftover.id, unchanged).await.map(|_| true),
        };
        match result {
            Ok(gone) => {
                leftover.decision = Decision::Judged(if gone { Verdict::Forget } else { Verdict::Terminating });
                return Removed { leftover, deleted: deletes };
            }
            Err(error) if error.is_conflict() => {
                let again = survey.look_at(leftover.id.clone(), &survey.context()).await;
                // The inquiries were made for this uid and this verdict only.
                if again.uid() != leftover.uid() || !again.is(verdict) {
                    break;
                }
                leftover = again;
            }
            Err(error) => {
                leftover.decision = Decision::Failed(error);
                return Removed { leftover, deleted: false };
            }
        }
    }
    leftover.decision = Decision::Undecided;
    Removed { leftover, deleted: false }
}

async fn release(survey: &Survey, found: &Found, id: &ObjectRef, mut metadata: Value) -> Result<Value, cluster::Error> {
    let labels = survey.scope.owner.labels().into_iter();
    let labels = labels.filter(|(key, _)| !(id.is_sync() && *key == keys::SHARD));
    metadata["labels"] = labels.map(|(key, _)| (key.to_owned(), Value::Null)).collect::<Map<_, _>>().into();
    let (api, patch) = (&survey.scope.api, json!({"metadata": metadata}));
    let released = api.patch(&found.resource, id, &patch, keys::FIELD_MANAGER, Effect::Write).await?;
    if let Some(predecessor) = plan::recorded_predecessors(&released).first() {
        crate::engine::handover::give_back(api, &found.resource, id, &survey.scope.owner, predecessor.tool).await?;
    }
    Ok(released)
}
