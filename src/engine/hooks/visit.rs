//! The requests for one hook. A visit can be repeated at any point, since the object bears the mark of its run.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use crate::api::{ObjectRef, keys};
use crate::cluster::{self, Detail, Effect, Resource, pod_trouble};
use crate::engine::desired::Wanted;
use crate::engine::namespace;
use crate::engine::objects::Problem;
use crate::engine::scope::Scope;
use crate::plan::{self, DeletePolicy, Health, HookObject, HookStep, Labelled, hook_health, runs_to_an_end};

/// A Job's name goes into a label.
const LONGEST_NAME: usize = 63;
const SUFFIX_LENGTH: usize = 6;

pub(super) struct Visit {
    pub scope: Arc<Scope>,
    pub wanted: Arc<Wanted>,
    pub step: HookStep,
    pub run: u32,
    /// Stands for this step of this run.
    pub mark: String,
    pub has_started: bool,
    /// What the hook created last, in this run or an earlier one.
    pub previous: Option<HookObject>,
    /// A member has the same name, so the hook must leave an object that exists alone.
    pub is_member: bool,
    pub namespace_to_create: Option<String>,
}

pub(super) enum Report {
    Present {
        object: HookObject,
        health: Health,
        /// It is older than the sync's timeout.
        is_overdue: bool,
    },
    /// It had started, and no longer exists.
    Gone,
    /// It cannot start yet, for this reason.
    Blocked(String),
    /// Something else has its name.
    Taken,
    Refused(Problem),
}

impl Visit {
    /// The identity of the object.
    pub fn id(&self) -> ObjectRef {
        let mut id = (*self.wanted.id).clone();
        if self.wanted.manifest.generates_name {
            id.name.truncate(id.name.floor_char_boundary(LONGEST_NAME - SUFFIX_LENGTH));
            id.name.extend(self.mark.chars().take(SUFFIX_LENGTH));
        }
        id
    }

    pub async fn make(self) -> Report {
        self.try_to_make().await.unwrap_or_else(Report::Refused)
    }

    async fn try_to_make(&self) -> Result<Report, Problem> {
        let kind = &self.kind().await?;
        let (api, id) = (&self.scope.api, &self.id());
        let live = api.get(kind, id).await?;
        let is_previous = |live: &Value| self.previous.as_ref().is_some_and(|it| live["metadata"]["uid"] == *it.uid);
        match live {
            Some(live) if live["metadata"]["annotations"][keys::HOOK_RUN] == *self.mark => Ok(self.report(&live).await),
            Some(live) if self.is_member || (self.has_started && is_previous(&live)) => Ok(self.report(&live).await),
            _ if self.has_started => Ok(Report::Gone),
            Some(live) if !plan::is_hook(&live) && plan::labelled(&live, &self.scope.owner) != Labelled::Us => {
                Ok(Report::Taken)
            }
            Some(live) if self.is_kept(&live) => {
                let patched = api.patch(kind, id, &self.body(), keys::FIELD_MANAGER, Effect::Write).await?;
                Ok(self.report(&patched).await)
            }
            Some(live) => match self.clear(kind, id, &live, true).await? {
                Some(obstacle) => Ok(obstacle),
                None => self.create(kind).await,
            },
            None => match self.clear_generated(kind).await? {
                Some(obstacle) => Ok(obstacle),
                None => self.create(kind).await,
            },
        }
    }

    /// An earlier hook, or the build's own CRD, may have brought the kind only just now.
    async fn kind(&self) -> Result<Arc<Resource>, Problem> {
        if let Some(kind) = self.wanted.resource() {
            return Ok(kind.clone());
        }
        let (id, catalog) = (&self.wanted.id, self.scope.cluster.discovery.fresh().await?);
        catalog.find(&id.group, &id.kind, Some(&self.wanted.manifest.version)).served().ok_or(Problem::Unserved)
    }

    fn body(&self) -> Value {
        let id = self.id();
        let mut body = self.wanted.manifest.body(&id, &self.scope.owner);
        let metadata = &mut body["metadata"];
        metadata["name"] = id.name.into();
        metadata["annotations"][keys::HOOK_RUN] = self.mark.as_str().into();
        metadata.as_object_mut().map(|fields| fields.remove("generateName"));
        body
    }

    /// Not by an apply, which would make the object look like a member.
    async fn create(&self, kind: &Resource) -> Result<Report, Problem> {
        if let Some(name) = &self.namespace_to_create {
            namespace::ensure(&self.scope, name).await;
        }
        let (namespace, body) = (&self.wanted.id.namespace, self.body());
        match self.scope.api.create_as(keys::FIELD_MANAGER, kind, namespace, &body, Effect::Write).await {
            Err(error) if error.is_conflict() => Ok(Report::Blocked("an object of its name has yet to go".into())),
            created => Ok(self.report(&created?).await),
        }
    }

    /// The same for the object of an earlier run that has another name.
    async fn clear_generated(&self, kind: &Resource) -> Result<Option<Report>, Problem> {
        let Some(previous) = self.previous.as_ref().filter(|it| it.id != self.id()) else { return Ok(None) };
        let live = self.scope.api.get(kind, &previous.id).await?;
        let Some(live) = live.filter(|live| live["metadata"]["uid"] == *previous.uid) else { return Ok(None) };
        let deletes = self.step.deletes(DeletePolicy::BeforeCreation) && !previous.is_kept;
        self.clear(kind, &previous.id, &live, deletes).await
    }

    /// Lets the object of an earlier run end, unless it is stuck, and deletes it if asked to. Gives what is in the way.
    async fn clear(
        &self,
        kind: &Resource,
        id: &ObjectRef,
        live: &Value,
        deletes: bool,
    ) -> Result<Option<Report>, Problem> {
        let api = &self.scope.api;
        let is_running = runs_to_an_end(id) && matches!(hook_health(id, live), Health::InProgress(_));
        if is_running && !self.is_overdue(live) && pod_trouble(api, id, live).await.is_none() {
            return Ok(Some(Report::Blocked(format!("{id}, of an earlier release, has not finished"))));
        }
        // One that is stuck could come to life beside its successor.
        let is_gone = !(deletes || is_running) || api.delete(kind, id, json!({"uid": live["metadata"]["uid"]})).await?;
        Ok((!is_gone).then(|| Report::Blocked(format!("{id}, of an earlier release, is being deleted"))))
    }

    fn is_kept(&self, live: &Value) -> bool {
        let (wanted, scope) = (&self.wanted, &self.scope);
        let is_irreplaceable =
            || plan::is_irreplaceable(&wanted.id, &wanted.manifest, live, &scope.owner, &scope.controller_namespace);
        self.is_member || (!runs_to_an_end(&wanted.id) && is_irreplaceable())
    }

    fn is_overdue(&self, live: &Value) -> bool {
        let created = live["metadata"]["creationTimestamp"].as_str().and_then(|text| text.parse().ok());
        let age = created.and_then(|at| std::time::Duration::try_from(jiff::Timestamp::now().duration_since(at)).ok());
        age.is_some_and(|age| age > self.scope.policy.timeout)
    }

    async fn report(&self, live: &Value) -> Report {
        let id = self.id();
        let health = if runs_to_an_end(&id) {
            self.explain(&id, live, hook_health(&id, live)).await
        } else if self.step.is_argo || id.is_definition() {
            tokio::task::block_in_place(|| self.scope.policy.health.health(&id.group, &id.kind, live))
        } else {
            Health::Current
        };
        // A claim may be bound only once the next hook mounts it.
        let health = if id.is("", "PersistentVolumeClaim") { Health::Current } else { health };
        let uid = live["metadata"]["uid"].as_str().unwrap_or("").into();
        let object =
            HookObject { hook: (*self.wanted.id).clone(), id, uid, run: self.run, is_kept: self.is_kept(live) };
        Report::Present { object, health, is_overdue: self.is_overdue(live) }
    }

    /// Adds what the Pods say.
    async fn explain(&self, id: &ObjectRef, live: &Value, health: Health) -> Health {
        let api = &self.scope.api;
        match health {
            Health::Failed(why) => match self.exit_code(id, live).await {
                Some(cause) => Health::Failed(format!("{why}; {cause}").into()),
                None => Health::Failed(why),
            },
            Health::InProgress(why) if self.has_started => {
                Health::InProgress(pod_trouble(api, id, live).await.map_or(why, Into::into))
            }
            other => other,
        }
    }

    async fn exit_code(&self, id: &ObjectRef, live: &Value) -> Option<String> {
        let of_pod = |pod: Value| {
            let lists = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
            lists.into_iter().flatten().flatten().find_map(|container| {
                let code = container["state"]["terminated"]["exitCode"].as_i64().filter(|code| *code != 0)?;
                let (name, pod) = (container["name"].as_str()?, pod["metadata"]["name"].as_str()?);
                Some(format!("container {name} of the Pod {pod} exited with code {code}"))
            })
        };
        if id.is("", "Pod") {
            return of_pod(live.clone());
        }
        let selector = format!("batch.kubernetes.io/controller-uid={}", live["metadata"]["uid"].as_str()?);
        self.scope.api.find(&Resource::of::<Pod>(), &id.namespace, &selector, Detail::Whole, of_pod).await.ok()?
    }
}

/// Deletes what hooks have created, unless something else has taken its place.
pub(super) async fn sweep(scope: &Scope, objects: &[HookObject]) -> Result<(), (ObjectRef, cluster::Error)> {
    for object in objects {
        let id = &object.id;
        let delete = async {
            let Some(kind) = scope.cluster.discovery.cached().await?.find(&id.group, &id.kind, None).served() else {
                return Ok(true);
            };
            scope.api.delete(&kind, id, json!({"uid": object.uid})).await
        };
        match delete.await {
            Err(error) if !error.is_conflict() => return Err((id.clone(), error)),
            _ => {}
        }
    }
    Ok(())
}
