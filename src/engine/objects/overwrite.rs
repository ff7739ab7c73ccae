//! Writes an object whole, as `kubectl create` and `replace` do, and then records its fields as applied by us.
//!
//! This takes two writes, so it is kept for what a server-side apply gets wrong: a stale default, a repeated key in a
//! list, an emptied map, a null in a custom kind, and managed fields in a version that a CRD has dropped.

use serde_json::{Value, json};

use super::writer::ATTEMPTS;
use super::{Mode, Problem, Task, Writer};
use crate::api::keys;
use crate::cluster::{self, Effect, with_warnings};
use crate::plan::{self, Defaults, Managers, Stale, Take};

impl Writer {
    /// `live` with the manifest merged in, after the takeover.
    pub(super) fn merged(&self, task: &Task, live: &Value, take: &Take, stale: &Stale) -> Value {
        let body = self.body(task, live);
        Managers::of(&after_takeover(task, &body, live, take)).merge(&body, stale)
    }

    /// Replaces `live` by `merged`, unless it has changed since.
    pub(super) async fn overwrite(
        &self,
        task: &Task,
        live: &Value,
        merged: &Value,
        mode: Mode,
    ) -> Result<Value, Problem> {
        let mut written = self.replace_whole(task, live, merged, mode.effect()).await?;
        // The server drops all managed fields if it cannot bring them up to date.
        if written["metadata"]["managedFields"].is_null() {
            written["metadata"]["managedFields"] = merged["metadata"]["managedFields"].clone();
        }
        self.record_as_applied(task, &self.body(task, live), written, mode).await
    }

    pub(super) async fn create_whole(&self, task: &Task, mode: Mode) -> Result<Value, Problem> {
        let (id, body) = (&task.wanted.id, task.wanted.manifest.body(&task.wanted.id, &self.owner));
        let written = self.api.create_as(keys::FIELD_MANAGER, task.resource()?, &id.namespace, &body, mode.effect());
        self.record_as_applied(task, &body, written.await?, mode).await
    }

    /// By a patch, since an account that may apply need not have the verb `update`.
    async fn replace_whole(&self, task: &Task, live: &Value, new: &Value, effect: Effect) -> Result<Value, Problem> {
        let fields = |object: &Value| object.as_object().cloned().unwrap_or_default().into_iter();
        let pointer = |name: &str| json_patch::jsonptr::PointerBuf::from_tokens([name]).to_string();
        let gone = fields(live).filter(|(name, _)| new.get(name).is_none());
        let removals = gone.map(|(name, _)| json!({"op": "remove", "path": pointer(&name)}));
        // The metadata holds the resourceVersion, which is the precondition.
        let changed = fields(new).filter(|(name, value)| name == "metadata" || live.get(name) != Some(value));
        let additions = changed.map(|(name, value)| json!({"op": "add", "path": pointer(&name), "value": value}));
        let patch = removals.chain(additions).collect();
        Ok(self.api.patch(task.resource()?, &task.wanted.id, &patch, keys::FIELD_MANAGER, effect).await?)
    }

    async fn record_as_applied(
        &self,
        task: &Task,
        body: &Value,
        mut live: Value,
        mode: Mode,
    ) -> Result<Value, Problem> {
        if mode == Mode::DryRun {
            live["metadata"]["managedFields"] = Managers::of(&live).after_apply(body).into();
            return Ok(live);
        }
        let written = live.clone();
        for _ in 0..ATTEMPTS {
            let entries = Managers::of(&live).after_apply(body).into();
            match self.set_managers(task, &live, entries).await {
                // Its controller has been quick to write a status.
                Err(Problem::Refused(error)) if error.is_conflict() => {
                    let now = self.api.get(task.resource()?, &task.wanted.id).await?;
                    live = now.filter(|now| now["metadata"]["uid"] == live["metadata"]["uid"]).ok_or(error)?;
                }
                // An edit in between is not our work. The watch reports it as a change to what was written.
                Ok(recorded) if is_edited(&written, &recorded) => return Ok(written),
                other => return other,
            }
        }
        Err(Problem::Waiting("it changes faster than it can be written"))
    }

    /// The defaults of the earlier manifest that the new one would not get. The API server is asked what it makes of
    /// each, so this holds for any kind and for what webhooks derive.
    pub(super) async fn stale_defaults(&self, task: &Task, live: &Value, take: &Take) -> Stale {
        let find = async {
            let body = self.body(task, live);
            let taken = after_takeover(task, &body, live, take);
            let mut defaults = Defaults::at_risk(&Managers::of(&taken), &body, &task.ignored)?;
            let name = twin_name(&task.wanted.id.name);
            let (trial, fresh) = match self.try_out(task, &body, &Trial::Twin(&name)).await {
                Some(fresh) => (Trial::Twin(&name), fresh),
                None => (Trial::Over(live), self.try_out(task, &body, &Trial::Over(live)).await?),
            };
            defaults.keep_unlike(&body, &fresh).then_some(())?;
            let earlier = self.try_out(task, &defaults.earlier_manifest(&body), &trial).await?;
            Some(defaults.stale(&earlier, fresh))
        };
        // The warnings would be about objects that are never written.
        with_warnings(find).await.0.unwrap_or_default()
    }

    /// Whether `kubectl replace` would make the change, dropping what others have set.
    pub(super) async fn could_replace_in_place(&self, task: &Task, live: &Value) -> bool {
        let body = task.wanted.manifest.body(&task.wanted.id, &self.owner);
        with_warnings(self.try_out(task, &body, &Trial::Over(live))).await.0.is_some()
    }

    async fn try_out(&self, task: &Task, manifest: &Value, trial: &Trial<'_>) -> Option<Value> {
        let mut object = manifest.clone();
        match trial {
            Trial::Twin(name) => {
                object["metadata"]["name"] = (*name).into();
                self.api.create(task.resource().ok()?, &task.wanted.id.namespace, &object, Effect::DryRun).await.ok()
            }
            Trial::Over(live) => {
                object["metadata"] = live["metadata"].clone();
                self.replace_whole(task, live, &object, Effect::DryRun).await.ok()
            }
        }
    }
}

/// How to see what the API server makes of a manifest by itself.
enum Trial<'a> {
    /// Dry-run its creation under this name.
    Twin(&'a str),
    /// Dry-run replacing this object by it, where a quota or the kind allows no twin.
    Over(&'a Value),
}

/// Another name that is as long, since kinds limit the length differently.
fn twin_name(name: &str) -> String {
    let kept = name.chars().count().saturating_sub(8);
    let random = std::iter::repeat_with(fastrand::lowercase).take(8);
    name.chars().take(kept).chain(random).collect()
}

fn after_takeover(task: &Task, body: &Value, live: &Value, take: &Take) -> Value {
    let mut taken = live.clone();
    if let Some(entries) = Managers::of(live).take_over(body, &task.ignored, take) {
        taken["metadata"]["managedFields"] = entries.into();
    }
    taken
}

/// If the error may be the fault of the server's merge, the object over which to write the manifest whole.
pub(super) fn ready_to_overwrite(live: &Value, error: &cluster::Error) -> Option<Value> {
    let names_a_version =
        error.code == 500 && plan::other_versions(live).any(|version| error.message.contains(version));
    let mut live = (names_a_version || error.may_be_of_the_merge()).then(|| live.clone())?;
    if names_a_version {
        plan::restate_in_own_version(&mut live);
    }
    Some(live)
}

fn is_edited(before: &Value, after: &Value) -> bool {
    let fields = [before, after].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    before["metadata"]["labels"] != after["metadata"]["labels"]
        || fields.filter(|field| plan::is_content(field)).any(|field| before[field] != after[field])
}
