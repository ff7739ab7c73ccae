//! Deletes and releases what a survey decided on.

use futures::StreamExt;
use serde_json::{Map, Value, json};

use super::survey::Found;
use super::{Decision, Leftover, Survey};
use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Effect};
use crate::controller::services::concurrently;
use crate::plan::Verdict;

/// How often a delete is tried again because the object changed after it was judged.
const ATTEMPTS: usize = 5;

impl Survey<'_> {
    /// Goes through the leftovers stage by stage. Returns what became of each, and whether it was deleted just now.
    pub async fn carry_out(&self, leftovers: Vec<Leftover>) -> Vec<(Leftover, bool)> {
        let (mut leftovers, mut outcomes) = (leftovers.into_iter().peekable(), Vec::<(Leftover, bool)>::new());
        while let Some(order) = leftovers.peek().map(|next| self.order(&next.id)) {
            let mut stage: Vec<_> =
                std::iter::from_fn(|| leftovers.next_if(|next| self.order(&next.id) == order)).collect();
            // A Namespace or CRD was found vacant on the assumption that our objects in it would be gone by now.
            for container in
                stage.iter_mut().filter(|leftover| leftover.is(&Verdict::Delete) && leftover.is_container())
            {
                if outcomes.iter().any(|(other, _)| other.is_unsettled() && other.is_within(&container.id)) {
                    container.decision = Decision::Undecided;
                }
            }
            outcomes.extend(concurrently(stage, |leftover| self.remove(leftover)).collect::<Vec<_>>().await);
        }
        outcomes
    }

    async fn remove(&self, mut leftover: Leftover) -> (Leftover, bool) {
        for _ in 0..ATTEMPTS {
            let (Some(found), Decision::Judged(verdict)) = (&leftover.found, &leftover.decision) else { break };
            // The version makes sure that it has not been protected or handed over since it was judged.
            let unchanged = json!({"uid": found.uid, "resourceVersion": found.version});
            let deletes = *verdict == Verdict::Delete;
            let result = match verdict {
                Verdict::Delete => self.api.delete(&found.resource, &leftover.id, unchanged).await,
                Verdict::Release => self.release(found, &leftover.id, unchanged).await.map(|_| true),
                _ => break,
            };
            match result {
                Ok(gone) => {
                    leftover.decision = Decision::Judged(if gone { Verdict::Forget } else { Verdict::Terminating });
                    return (leftover, deletes);
                }
                Err(error) if error.is_conflict() => {
                    let again = self.look_at(leftover.id.clone()).await;
                    // The inquiries were made for this uid and this verdict only.
                    if again.uid() != leftover.uid() || !again.is(verdict) {
                        break;
                    }
                    leftover = again;
                }
                Err(error) => leftover.decision = Decision::Failed(error),
            }
        }
        if leftover.is(&Verdict::Delete) || leftover.is(&Verdict::Release) {
            leftover.decision = Decision::Undecided;
        }
        (leftover, false)
    }

    async fn release(&self, found: &Found, id: &ObjectRef, mut metadata: Value) -> Result<Value, cluster::Error> {
        let labels = self.context.owner.labels().into_iter();
        let labels = labels.filter(|(key, _)| !(id.is_sync() && *key == keys::SHARD));
        metadata["labels"] = labels.map(|(key, _)| (key.to_owned(), Value::Null)).collect::<Map<_, _>>().into();
        self.api.patch(&found.resource, id, &json!({"metadata": metadata}), keys::FIELD_MANAGER, Effect::Write).await
    }
}
