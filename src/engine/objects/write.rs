//! Makes one live object equal to its manifest, or dry-runs that.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Problem;
use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Api, Effect, Resource};
use crate::engine::Neighbours;
use crate::engine::desired::Wanted;
use crate::plan::{self, Claim, Ignored, Labelled, Ledger, Managers, Owner, Row, Take};
use crate::plan::{Health, health};

/// How often a write starts over because the object changed under it.
const ATTEMPTS: usize = 8;
const WARNING_CHARACTERS: usize = 700;
/// No stored object has this resourceVersion, and an apply creates an absent object whatever it states. So an apply that
/// states it can only create, and needs no read before it.
const CREATE_ONLY: &str = "1";

/// One object to write or check.
pub struct Task {
    pub wanted: Arc<Wanted>,
    pub row: Row,
    pub ignored: Ignored,
    /// Remove what people added with kubectl.
    pub corrects: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Write,
    CreateOnly,
    DryRun,
}

impl Mode {
    fn effect(self) -> Effect {
        if self == Self::DryRun { Effect::DryRun } else { Effect::Write }
    }
}

pub struct Written {
    pub before: Option<Value>,
    /// Absent for a Job that has run and is gone.
    pub after: Option<Value>,
    /// It was, or would be, deleted and created again.
    pub replaced: bool,
    /// What the API server warned of, with secret values masked.
    pub warnings: Vec<String>,
}

impl Written {
    fn new(before: Option<Value>, after: Option<Value>, replaced: bool) -> Self {
        Self { before, after, replaced, warnings: Vec::new() }
    }
}

/// What gets an apply past a validation error that is not the commit's fault.
enum Cure {
    Replace,
    /// Nobody owns the `rollingUpdate` that the server defaulted, so no apply can remove it.
    DropRollingUpdate,
    /// Someone's edit and our manifest merge into an invalid object.
    TakeOver(Take),
}

/// Writes as one sync.
pub struct Writer {
    neighbours: Arc<dyn Neighbours>,
    controller_namespace: String,
    pub api: Api,
    pub owner: Owner,
    /// The ledgers of other syncs whose labels were met.
    rivals: Mutex<HashMap<ObjectRef, Arc<Ledger>>>,
}

impl Task {
    pub fn new(wanted: &Arc<Wanted>, corrects: bool, ledger: &Ledger, ignored: Ignored) -> Self {
        let row = ledger.get(&wanted.id).cloned().unwrap_or_default();
        Self { wanted: wanted.clone(), row, ignored, corrects }
    }

    pub(super) fn resource(&self) -> Result<&Arc<Resource>, Problem> {
        self.wanted.resource().ok_or(Problem::Unserved)
    }

    /// It is a Job that failed with another spec. The server may accept the change, but would not run it again.
    fn retries_job(&self) -> bool {
        self.row
            .job
            .is_some_and(|run| Some(run.spec) != self.wanted.job_spec && run.outcome == Some(plan::Outcome::Failed))
    }

    /// It is a Job that has run with this very spec.
    pub fn has_run(&self) -> bool {
        self.row.job.is_some_and(|run| Some(run.spec) == self.wanted.job_spec && run.outcome.is_some())
    }
}

impl Writer {
    pub fn new(api: Api, owner: Owner, neighbours: Arc<dyn Neighbours>, controller_namespace: &str) -> Self {
        Self { api, owner, neighbours, controller_namespace: controller_namespace.into(), rivals: Mutex::default() }
    }

    pub async fn write(&self, task: &Task, mode: Mode) -> Result<Written, Problem> {
        let expected = task.row.uid.is_some() || task.row.job.is_some();
        let live = if expected { self.api.get(task.resource()?, &task.wanted.id).await? } else { None };
        self.write_over(task, live, mode).await
    }

    /// `live` is what the object is believed to be. Every request has a precondition that holds it to that.
    pub async fn write_over(&self, task: &Task, live: Option<Value>, mode: Mode) -> Result<Written, Problem> {
        let (written, warnings) = cluster::with_warnings(self.write_until_current(task, live, mode)).await;
        let shown = |warning: &String| plan::shorten(&task.wanted.secrets.redact(warning), WARNING_CHARACTERS);
        Ok(Written { warnings: warnings.iter().map(shown).collect(), ..written? })
    }

    async fn write_until_current(&self, task: &Task, mut live: Option<Value>, mode: Mode) -> Result<Written, Problem> {
        for _ in 0..ATTEMPTS {
            let creates = live.is_none();
            let result = match live {
                Some(_) if mode == Mode::CreateOnly => return Err(Problem::Exists),
                Some(live) => Box::pin(self.update(task, live, mode)).await,
                None if task.has_run() => Ok(Written::new(None, None, false)),
                None => self.create(task, mode).await.map(|after| Written::new(None, Some(after), false)),
            };
            match result {
                Err(Problem::Refused(error)) if error.is_conflict() && mode == Mode::CreateOnly => {
                    return Err(Problem::Exists);
                }
                Err(Problem::Refused(error)) if error.is_conflict() => {
                    live = self.api.get(task.resource()?, &task.wanted.id).await?
                }
                // Mutating webhooks come before the precondition, so this may be a verdict on an update we never meant.
                Err(Problem::Refused(error)) if creates && error.is_denied_by_admission() => {
                    live = Some(self.api.get(task.resource()?, &task.wanted.id).await?.ok_or(error)?);
                }
                Ok(written) if mode != Mode::DryRun => return self.fence_written(task, written).await,
                other => return other,
            }
        }
        Err(Problem::Waiting("it changes faster than it can be written"))
    }

    async fn create(&self, task: &Task, mode: Mode) -> Result<Value, Problem> {
        let mut body = task.wanted.manifest.body(&task.wanted.id, &self.owner);
        body["metadata"]["resourceVersion"] = CREATE_ONLY.into();
        Ok(self.api.apply(task.resource()?, &task.wanted.id, &body, mode.effect()).await?)
    }

    async fn update(&self, task: &Task, before: Value, mode: Mode) -> Result<Written, Problem> {
        self.claim(task, &before).await?;
        if !before["metadata"]["deletionTimestamp"].is_null() {
            return Err(Problem::Waiting("it is being deleted, and will be created again once it has gone"));
        }
        let before = if mode == Mode::Write { self.fence(task, before).await? } else { before };
        if task.wanted.manifest.markers.apply == plan::Apply::IfNotPresent {
            let after = self.label_only(task, &before, mode.effect()).await?;
            return Ok(Written::new(Some(before), Some(after), false));
        }
        if task.retries_job() && !self.is_protected(task, &before) {
            self.validate_alone(task, &task.wanted.id.namespace).await?;
            let after = self.cure(task, before.clone(), Cure::Replace, mode).await?;
            return Ok(Written::new(Some(before), Some(after), true));
        }
        let take = Take::over(&task.wanted.manifest, &before, task.corrects);
        let mut live = before.clone();
        let mut result = self.apply(task, &mut live, &take, mode).await;
        if mode == Mode::Write && matches!(&result, Err(Problem::Refused(error)) if error.is_immutable()) {
            // What cannot change may be something that was only added, and can stay.
            result = self.apply(task, &mut live, &Take::default(), mode).await;
        }
        let (after, replaced) = match result {
            Err(Problem::Refused(error)) if error.is_invalid() && !error.is_conflict() => {
                let cure = self.diagnose(task, &live, error, take).await?;
                let replaced = matches!(cure, Cure::Replace);
                (self.cure(task, live, cure, mode).await?, replaced)
            }
            other => (other?, false),
        };
        Ok(Written::new(Some(before), Some(after), replaced))
    }

    /// Fails if the object is someone else's.
    pub(super) async fn claim(&self, task: &Task, live: &Value) -> Result<(), Problem> {
        let uid = live["metadata"]["uid"].as_str().unwrap_or("");
        let rival = match plan::labelled(live, &self.owner) {
            Labelled::Nobody | Labelled::Us => return Ok(()),
            Labelled::Stranger if task.row.uid.as_deref() == Some(uid) => return Ok(()),
            Labelled::Stranger => return Err(Problem::Owned(None)),
            Labelled::Sync(rival) => rival.id(),
        };
        let mut rivals = self.rivals.lock().await;
        if !rivals.contains_key(&rival) {
            let ledger = self.neighbours.ledger_of(&rival).await.map_err(|_| Problem::Owned(Some(rival.clone())))?;
            // What a deleted sync left behind is free.
            let Some(ledger) = ledger else { return Ok(()) };
            rivals.insert(rival.clone(), Arc::new(ledger));
        }
        match plan::claim(uid, Some(&task.row), rivals.get(&rival).and_then(|ledger| ledger.get(&task.wanted.id))) {
            Claim::Granted => Ok(()),
            Claim::Refused => Err(Problem::Owned(Some(rival))),
        }
    }

    /// The manifest as it is applied over `live`.
    pub(super) fn body(&self, task: &Task, live: &Value) -> Value {
        let mut body = task.wanted.manifest.body(&task.wanted.id, &self.owner);
        task.ignored.preserve_ignored(&mut body, live);
        body
    }

    /// Takes fields over and applies. If the result is invalid, the fields are given back.
    async fn apply(&self, task: &Task, live: &mut Value, take: &Take, mode: Mode) -> Result<Value, Problem> {
        let (resource, id) = (task.resource()?, &task.wanted.id);
        let mut body = self.body(task, live);
        let taken = Managers::of(live).take_over(&body, &task.ignored, take).filter(|_| mode == Mode::Write);
        let original = taken.as_ref().map(|_| live["metadata"]["managedFields"].clone());
        if let Some(entries) = taken {
            *live = self.set_managers(task, live, entries.into()).await?;
            body = self.body(task, live);
        }
        body["metadata"]["uid"] = live["metadata"]["uid"].clone();
        // The claim, and the values of ignored fields, were read from this version.
        if !task.ignored.is_empty() || plan::labelled(live, &self.owner) != Labelled::Us {
            body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        }
        let result = self.api.apply(resource, id, &body, mode.effect()).await;
        if let (Err(error), Some(original)) = (&result, original)
            && error.is_invalid()
        {
            *live = self.set_managers(task, live, original).await?;
        }
        Ok(result?)
    }

    async fn set_managers(&self, task: &Task, live: &Value, entries: Value) -> Result<Value, Problem> {
        // Replacing the resourceVersion gives a clear 409 when it is stale; testing it gives a vague 422.
        let patch = json!([
            {"op": "replace", "path": "/metadata/managedFields", "value": entries},
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]},
        ]);
        Ok(self.api.patch(task.resource()?, &task.wanted.id, &patch, keys::FIELD_MANAGER, Effect::Write).await?)
    }

    fn is_protected(&self, task: &Task, live: &Value) -> bool {
        plan::is_irreplaceable(&task.wanted.id, &task.wanted.manifest, live, &self.owner, &self.controller_namespace)
    }

    async fn diagnose(&self, task: &Task, live: &Value, error: cluster::Error, take: Take) -> Result<Cure, Problem> {
        let (wanted, body) = (&task.wanted, self.body(task, live));
        let protected = self.is_protected(task, live);
        let cure = if error.is_immutable() {
            if protected || !(wanted.manifest.recreate || wanted.job_spec.is_some()) {
                return Err(Problem::Immutable { error, protected });
            }
            Cure::Replace
        } else if body["spec"]["strategy"]["type"] == "Recreate"
            && error.causes.iter().all(|cause| cause.field == "spec.strategy.rollingUpdate")
        {
            Cure::DropRollingUpdate
        } else {
            let wider = Take { around: error.causes.iter().map(|cause| cause.field.clone()).collect(), ..take };
            let managers = Managers::of(live);
            let taken = |take: &Take| managers.take_over(&body, &task.ignored, take);
            if error.causes.iter().any(cluster::Cause::is_immutable) || taken(&wider) == taken(&Take::default()) {
                return Err(error.into());
            }
            Cure::TakeOver(wider)
        };
        self.validate_alone(task, &wanted.id.namespace).await?;
        Ok(cure)
    }

    /// Whether the manifest would be valid as a new object in `namespace`. The server validates a create before it notices
    /// that the name is taken.
    pub(super) async fn validate_alone(&self, task: &Task, namespace: &str) -> Result<(), Problem> {
        let place = ObjectRef { namespace: namespace.into(), ..(*task.wanted.id).clone() };
        let body = task.wanted.manifest.body(&place, &self.owner);
        let taken_by_itself = |error: &cluster::Error| {
            error.is_conflict()
                || (error.is_invalid() && error.causes.iter().all(|cause| cause.message.contains("already allocated")))
        };
        match self.api.create(task.resource()?, namespace, &body, Effect::DryRun).await {
            Err(error) if !taken_by_itself(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn cure(&self, task: &Task, mut live: Value, cure: Cure, mode: Mode) -> Result<Value, Problem> {
        let (resource, id) = (task.resource()?, &task.wanted.id);
        if mode == Mode::DryRun {
            return Ok(self.body(task, &live));
        }
        match cure {
            Cure::Replace if task.wanted.job_spec.is_some() && is_running(&live) => {
                Err(Problem::Waiting("the previous Job has not finished; delete it to start the new one now"))
            }
            Cure::Replace => {
                self.api.delete(resource, id, json!({"uid": live["metadata"]["uid"]})).await?;
                self.create(task, mode).await
            }
            Cure::DropRollingUpdate => {
                let uid = &live["metadata"]["uid"];
                let patch = json!({"metadata": {"uid": uid}, "spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
                live = self.api.patch(resource, id, &patch, keys::FIELD_MANAGER, Effect::Write).await?;
                self.apply(task, &mut live, &Take { additions: task.corrects, ..Take::default() }, mode).await
            }
            Cure::TakeOver(take) => self.apply(task, &mut live, &take, mode).await,
        }
    }
}

fn is_running(job: &Value) -> bool {
    matches!(health("batch", "Job", job), Health::InProgress(_)) && job["spec"]["suspend"] != true
}
