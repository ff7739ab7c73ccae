//! What to do when the API server refuses to update an object: write it another way, replace it, or give up.

use serde_json::{Value, json};

use super::overwrite::ready_to_overwrite;
use super::{Mode, Problem, Task, Writer};
use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Effect};
use crate::plan::{Health, Stale, Take, health};

/// The object after a write.
pub(super) enum Outcome {
    Updated(Value),
    Replaced(Value),
}

/// An update that was refused.
pub(super) struct Refusal {
    pub live: Value,
    pub take: Take,
    pub stale: Stale,
    pub error: cluster::Error,
}

impl Writer {
    pub(super) async fn overcome(&self, task: &Task, mut refusal: Refusal, mode: Mode) -> Result<Outcome, Problem> {
        if let Some(after) = self.write_another_way(task, &mut refusal, mode).await? {
            return Ok(Outcome::Updated(after));
        }
        let Refusal { live, error, stale, .. } = refusal;
        let protected =
            self.is_protected(task, &live) || (task.wanted.manifest.recreate && self.owns_data(task, &live).await?);
        let may_replace = !protected && (task.wanted.manifest.recreate || task.wanted.job_spec.is_some());
        if !self.is_against_the_change(task, &error).await {
            return Err(error.into());
        }
        match self.validate_alone(task, &task.wanted.id.namespace, Some(&live)).await {
            // A field that is ignored or someone else's is in the way, which is no reason to delete the object.
            Ok(()) if stale.defaults.is_empty() && self.could_replace_in_place(task, &live).await => Err(error.into()),
            Ok(()) if may_replace => self.replace(task, &live, mode).await.map(Outcome::Replaced),
            Ok(()) => Err(Problem::Immutable { error, protected }),
            Err(Problem::Refused(alone)) if !may_replace && !alone.is_invalid() => Err(error.into()),
            Err(problem) => Err(problem),
        }
    }

    /// Writes the object whole: as it was meant, then leaving what others added, which may be unable to change, and
    /// then without what others set around the fields at fault. If all fail, `refusal` has the most telling error.
    async fn write_another_way(
        &self,
        task: &Task,
        refusal: &mut Refusal,
        mode: Mode,
    ) -> Result<Option<Value>, Problem> {
        let Some(live) = ready_to_overwrite(&refusal.live, &refusal.error) else { return Ok(None) };
        let mut tried = Vec::new();
        for attempt in [Attempt::AsMeant, Attempt::LeavingAdditions, Attempt::ClearingTheWay] {
            let take = match attempt {
                Attempt::AsMeant => refusal.take.clone(),
                Attempt::LeavingAdditions => Take::default(),
                Attempt::ClearingTheWay => {
                    refusal.stale.refused = refusal.error.causes.iter().map(|cause| cause.field.clone()).collect();
                    Take { around: refusal.stale.refused.clone(), ..refusal.take.clone() }
                }
            };
            let merged = self.merged(task, &live, &take, &refusal.stale);
            if tried.contains(&merged) {
                continue;
            }
            match self.overwrite(task, &live, &merged, mode).await {
                Ok(after) => return Ok(Some(after)),
                // An apply says better which field does not fit the schema.
                Err(Problem::Refused(error)) if error.is_undecodable() => break,
                Err(Problem::Refused(error)) if error.is_verdict() => {
                    if attempt != Attempt::ClearingTheWay {
                        refusal.error = error;
                    }
                }
                Err(problem) => return Err(problem),
            }
            tried.push(merged);
        }
        Ok(None)
    }

    /// Whether the server objects to this change, as opposed to the manifest's form or to any update of the object.
    async fn is_against_the_change(&self, task: &Task, error: &cluster::Error) -> bool {
        let Ok(resource) = task.resource() else { return false };
        if !error.is_verdict() || error.is_already_allocated() || (error.is_malformed() && error.code != 400) {
            return false;
        }
        // Validation judges the change alone. Admission may also judge who makes it, and when.
        (error.is_invalid() && !error.is_denied_by_admission())
            || self.api.patch(resource, &task.wanted.id, &json!({}), keys::FIELD_MANAGER, Effect::DryRun).await.is_ok()
    }

    /// Whether the manifest would be valid as a new object in `namespace`, once `live` is gone. The server validates a
    /// create before it notices that the name is taken.
    pub(super) async fn validate_alone(
        &self,
        task: &Task,
        namespace: &str,
        live: Option<&Value>,
    ) -> Result<(), Problem> {
        let place = ObjectRef { namespace: namespace.into(), ..(*task.wanted.id).clone() };
        let body = task.wanted.manifest.body(&place, &self.owner);
        let is_its_own =
            |cause: &cluster::Cause| cause.is_already_allocated() && live.is_none_or(|live| holds(live, cause));
        let taken_by_itself =
            |error: &cluster::Error| error.is_conflict() || (error.is_invalid() && error.causes.iter().all(is_its_own));
        match self.api.create_as(keys::FIELD_MANAGER, task.resource()?, namespace, &body, Effect::DryRun).await {
            Err(error) if !taken_by_itself(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Deletes the object and creates it again.
    pub(super) async fn replace(&self, task: &Task, live: &Value, mode: Mode) -> Result<Value, Problem> {
        if mode == Mode::DryRun {
            return Ok(self.body(task, live));
        }
        if task.wanted.job_spec.is_some() && is_running(live) {
            return Err(Problem::Waiting("the previous Job has not finished; delete it to start the new one now"));
        }
        self.api.delete(task.resource()?, &task.wanted.id, json!({"uid": live["metadata"]["uid"]})).await?;
        // Without a precondition, the create would be applied to the old object while a finalizer keeps it.
        if !task.resource()?.is_local && self.api.get(task.resource()?, &task.wanted.id).await?.is_some() {
            return Err(Problem::Waiting(super::writer::TERMINATING));
        }
        self.create(task, mode).await
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    AsMeant,
    LeavingAdditions,
    ClearingTheWay,
}

/// Whether the port or address that the cause quotes is one of this Service's.
fn holds(service: &Value, cause: &cluster::Cause) -> bool {
    let spec = &service["spec"];
    let ports = spec["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
    let held: Vec<_> = ports
        .chain([&spec["healthCheckNodePort"]])
        .chain(spec["clusterIPs"].as_array().into_iter().flatten())
        .collect();
    let mut words = cause.message.split([' ', '"', ',', '[', ']']).map(|word| word.trim_end_matches(':'));
    words.any(|word| {
        held.iter().any(|value| {
            **value == word || (value.is_number() && word.parse::<Value>().is_ok_and(|word| word == **value))
        })
    })
}

fn is_running(job: &Value) -> bool {
    matches!(health("batch", "Job", job), Health::InProgress(_)) && job["spec"]["suspend"] != true
}
