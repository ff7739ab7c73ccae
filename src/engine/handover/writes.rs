//! The writes that change only an object's marks.

use serde_json::{Value, json};

use crate::api::keys;
use crate::cluster::Effect;
use crate::engine::objects::{Finding, Problem, Task, Writer, Written};
use crate::plan::{self, Predecessor, has_our_entry};

impl Writer {
    /// Keeps the tool that deployed a member before us off it, if there was one. Returns the object as it is then.
    pub async fn fence(&self, task: &Task, live: Value) -> Result<Value, Problem> {
        let Some(annotations) = plan::fence(&live, || task.wanted.manifest.object(), &task.row.taken_from) else {
            return Ok(live);
        };
        let (resource, id) = (task.wanted.resource().ok_or(Problem::Unserved)?, &task.wanted.id);
        let patch = json!({"metadata": {"uid": live["metadata"]["uid"], "annotations": annotations}});
        let fenced = self.api.patch(resource, id, &patch, keys::FENCE_MANAGER, Effect::Write).await?;
        // Callers have made sure that nobody else owns `live`, and go on from the version that is returned.
        if plan::labelled(&fenced, &self.owner) != plan::labelled(&live, &self.owner) {
            return Err(Problem::Waiting("its owner has just changed"));
        }
        Ok(fenced)
    }

    /// Fences what a write has left, which may be a new object or have lost an annotation that git used to state.
    pub async fn fence_written(&self, task: &Task, mut written: Written) -> Result<Written, Problem> {
        if let Some(after) = written.after.take() {
            written.after = Some(self.fence(task, after).await?);
        }
        Ok(written)
    }

    /// Fences an object whose dry run has passed, since its wave may be a long way off. Returns what the ledger has yet
    /// to learn of it. After a failure, the write itself tries again.
    pub async fn fence_ahead(&self, task: &Task, dry_run: Option<&Written>) -> Vec<Predecessor> {
        let live = dry_run.and_then(|written| written.before.as_ref());
        let Some(live) = live.filter(|_| task.row.taken_from.is_empty()) else { return Vec::new() };
        self.fence(task, live.clone()).await.map(|fenced| plan::recorded_predecessors(&fenced)).unwrap_or_default()
    }

    /// Checks a member for drift, and mends its fence whatever the drift policy.
    pub async fn inspect_and_fence(&self, task: &Task) -> Result<Finding, Problem> {
        let mut finding = self.inspect(task).await?;
        if let Finding::Clean(live) | Finding::Drifted { live, .. } = &mut finding {
            *live = self.fence(task, live.take()).await?;
        }
        Ok(finding)
    }

    /// Makes an object that exists a member, and leaves its content alone.
    pub async fn label_only(&self, task: &Task, live: &Value, effect: Effect) -> Result<Value, Problem> {
        let (resource, id) = (task.wanted.resource().ok_or(Problem::Unserved)?, &task.wanted.id);
        let stated = task.wanted.manifest.body(id, &self.owner);
        let mut metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"]});
        // Owning the marker lets it go when git drops it.
        let labels = self.owner.labels().map(|(key, _)| ("labels", key));
        for (field, key) in labels.into_iter().chain([("labels", keys::FLUX_APPLY), ("annotations", keys::FLUX_APPLY)])
        {
            if let Some(value) = stated["metadata"][field].get(key) {
                metadata[field][key] = value.clone();
            }
        }
        Ok(if has_our_entry(live) {
            // An apply would remove the fields with which we created it.
            self.api.patch(resource, id, &json!({"metadata": metadata}), keys::FIELD_MANAGER, effect).await?
        } else {
            metadata["name"] = id.name.as_str().into();
            let body = json!({"apiVersion": stated["apiVersion"], "kind": stated["kind"], "metadata": metadata});
            self.api.apply(resource, id, &body, effect).await?
        })
    }
}
