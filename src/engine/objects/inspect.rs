//! Whether one live object has drifted from its manifest.

use serde_json::{Value, json};

use super::overwrite::ready_to_overwrite;
use super::{Mode, Problem, Task, Writer};
use crate::api::keys;
use crate::cluster::{self, Effect};
use crate::plan::{self, Difference, FieldPath, Managers, Stale};

pub enum Finding {
    Clean(Value),
    Absent,
    /// A finalizer is all that keeps it.
    Terminating(Value),
    Drifted {
        live: Value,
        /// Never empty.
        differences: Vec<Difference>,
        /// The edit is such that git's manifest cannot simply be applied over it.
        refusal: Option<cluster::Error>,
    },
}

impl Writer {
    pub async fn inspect(&self, task: &Task) -> Result<Finding, Problem> {
        let (resource, id) = (task.resource()?, &task.wanted.id);
        let live = match self.api.get(resource, id).await {
            Ok(Some(live)) => live,
            // A CRD takes its objects with it.
            Ok(None) => return Ok(Finding::Absent),
            Err(error) if error.is_unserved() => return Ok(Finding::Absent),
            Err(error) => return Err(error.into()),
        };
        if !live["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Finding::Terminating(live));
        }
        self.claim(task, &live).await?;
        if task.wanted.manifest.ignores_drift || plan::ignores_drift(&live) {
            return Ok(Finding::Clean(live));
        }
        let body = self.body(task, &live);
        let (applied, refusal) = match self.try_applying(task, &body, &live).await? {
            Ok(applied) => (Some(applied), None),
            Err(error) if error.refuses_dry_runs() || error.is_webhook_unreachable() => (None, None),
            Err(error) if error.is_verdict() => (None, Some(error)),
            Err(error) => return Err(error.into()),
        };
        let mut differences = plan::differences(&body, &live, applied.as_ref());
        if refusal.is_some() {
            // We may be on record for a field that git leaves null, and that was filled in for good on creation.
            let stated = task.wanted.manifest.object();
            differences.retain(|found| found.path.get(&stated) != Some(&Value::Null));
        }
        self.excuse_creation(task, &body, &live, &mut differences).await;
        let mut additions = self.removals(task, &live, true).await;
        additions.retain(|path| differences.iter().all(|known| known.path != *path));
        differences.extend(additions.into_iter().map(|path| Difference::at(path, &body, &live)));
        Ok(if differences.is_empty() { Finding::Clean(live) } else { Finding::Drifted { live, differences, refusal } })
    }

    /// What applying `body` would make of the object, or why the API server would refuse that.
    async fn try_applying(
        &self,
        task: &Task,
        body: &Value,
        live: &Value,
    ) -> Result<Result<Value, cluster::Error>, Problem> {
        let error = match self.api.apply(task.resource()?, &task.wanted.id, body, Effect::DryRun).await {
            Ok(applied) => return Ok(Ok(applied)),
            Err(error) => error,
        };
        let Some(live) = ready_to_overwrite(live, &error) else { return Ok(Err(error)) };
        let merged = Managers::of(&live).merge(body, &Stale::default());
        match Box::pin(self.overwrite(task, &live, &merged, Mode::DryRun)).await {
            Err(Problem::Refused(whole)) => Ok(Err(if whole.is_undecodable() { error } else { whole })),
            other => other.map(Ok),
        }
    }

    /// Drops what a webhook that acts only on creation did. Such a value is on record as ours, but so is an edit made
    /// under our manager's name; dry-running the creation of a twin tells them apart.
    async fn excuse_creation(&self, task: &Task, body: &Value, live: &Value, differences: &mut Vec<Difference>) {
        let (Ok(resource), false) = (task.resource(), differences.is_empty()) else { return };
        let managers = Managers::of(live);
        if !differences.iter().any(|found| managers.is_ours_alone(&found.path)) {
            return;
        }
        let mut twin = body.clone();
        twin["metadata"]["generateName"] = twin["metadata"]["name"].take();
        if let Ok(twin) = self.api.create(resource, &task.wanted.id.namespace, &twin, Effect::DryRun).await {
            differences.retain(|found| found.path.get(&twin) != found.path.get(live));
        }
    }

    /// What a write would remove that a dry run does not show: what an earlier tool left, and if the write `corrects`,
    /// what people added. They also come to own defaults, so what would come back by itself does not count.
    pub async fn removals(&self, task: &Task, live: &Value, corrects: bool) -> Vec<FieldPath> {
        if task.wanted.manifest.markers.apply == plan::Apply::IfNotPresent {
            return Vec::new();
        }
        let take = task.wanted.take(live, corrects);
        let mut added = Managers::of(live).removals(&self.body(task, live), &task.ignored, &take);
        let (Ok(resource), false) = (task.resource(), added.is_empty()) else { return added };
        let mut rest = live.clone();
        let removals: Vec<_> = added
            .iter()
            .filter_map(|path| path.remove(&mut rest))
            .map(|at| json!({"op": "remove", "path": at}))
            .collect();
        if let Ok(without) =
            self.api.patch(resource, &task.wanted.id, &removals.into(), keys::FIELD_MANAGER, Effect::DryRun).await
        {
            added.retain(|path| path.get(&without) != path.get(live));
        }
        added
    }
}
