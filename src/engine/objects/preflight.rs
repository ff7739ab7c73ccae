//! Dry-runs what a commit changes, and excuses the errors that the commit itself will cure.

use std::sync::Arc;

use k8s_openapi::api::rbac::v1::{ClusterRole, Role};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Mode, Problem, Task, Writer, Written};
use crate::api::ObjectRef;
use crate::cluster::{self, Api, Resource};
use crate::engine::desired::{Desired, Wanted};
use crate::plan::{ETCD_LIMIT, Stage, Wave, start_of, stored_size};

const RBAC: &str = "rbac.authorization.k8s.io";

/// What a commit brings that can make a request succeed which fails today.
pub struct Preflight {
    /// Changed objects that others can depend on.
    providers: Vec<Arc<Wanted>>,
    /// The namespace that is created before the first write.
    new_namespace: Option<String>,
    /// The lowest wave that changes, apart from CRDs and Namespaces.
    first_wave: Option<Wave>,
    /// The sync has a webhook, whose backend the commit may be about to repair.
    has_webhook: bool,
    /// The commit has a role or a binding that can give the sync's account rights that it lacks.
    grants_rights: OnceCell<bool>,
}

impl Preflight {
    pub fn new(desired: &Desired, pending: &[Arc<Wanted>]) -> Self {
        let waved = pending.iter().filter(|wanted| wanted.order.stage != Stage::Foundation);
        // A hook that runs first may bring what the members need.
        let first_hook = desired.hooks.iter().map(|hook| start_of(&hook.manifest)).min();
        Self {
            providers: pending.iter().filter(|wanted| wanted.order.stage != Stage::Workloads).cloned().collect(),
            new_namespace: desired.namespace_to_create.clone(),
            first_wave: waved.map(|wanted| wanted.order.wave).chain(first_hook).min(),
            has_webhook: desired.objects.iter().any(|wanted| wanted.order.stage == Stage::Admission),
            grants_rights: OnceCell::new(),
        }
    }

    /// Whether a write that failed may succeed once objects that come after it are written, so these must go on.
    pub fn cures_later(&self, wanted: &Wanted, problem: &Problem) -> bool {
        let Some(error) = problem.refusal() else { return false };
        let later = |stage| self.providers.iter().any(|other| other.order.stage == stage && other.order > wanted.order);
        (error.lacks_rights() && later(Stage::Bindings))
            || (error.is_webhook_unreachable() && self.has_webhook)
            || (error.is_denied_by_admission() && later(Stage::Admission))
    }

    /// The API server goes on validating against the old schema for a moment after a CRD has changed.
    pub fn soften(&self, wanted: &Wanted, problem: Problem) -> Problem {
        match problem.is_transient() || !self.redefines(wanted) {
            true => problem,
            false => Problem::Waiting("its CRD has just changed"),
        }
    }

    fn redefines(&self, wanted: &Wanted) -> bool {
        self.providers.iter().any(|provider| wanted.defined_by.as_ref() == Some(&provider.id))
    }

    /// RBAC lets an account grant more than it has only with the verbs `escalate` and `bind`.
    async fn grants_rights(&self, api: &Api) -> bool {
        let ask = async {
            for provider in self.providers.iter().filter(|provider| provider.id.group == RBAC) {
                let (id, object) = (&provider.id, provider.manifest.object());
                let (verb, kind, name) = match (object["roleRef"]["kind"].as_str(), object["roleRef"]["name"].as_str())
                {
                    (Some(kind), Some(name)) => ("bind", kind, name),
                    _ => ("escalate", id.kind.as_str(), id.name.as_str()),
                };
                let roles = if kind == "Role" { Resource::of::<Role>() } else { Resource::of::<ClusterRole>() };
                if api.may(verb, &roles, &ObjectRef::new(RBAC, kind, &id.namespace, name)).await == Ok(true) {
                    return true;
                }
            }
            false
        };
        *self.grants_rights.get_or_init(|| ask).await
    }

    fn changes_namespace_of(&self, wanted: &Wanted) -> bool {
        self.new_namespace.as_ref() == Some(&wanted.id.namespace)
            || self
                .providers
                .iter()
                .any(|provider| provider.id.is("", "Namespace") && provider.id.name == wanted.id.namespace)
    }

    async fn excuses(&self, api: &Api, wanted: &Wanted, problem: &Problem) -> bool {
        let follows_a_wave = self.first_wave.is_some_and(|first| first < wanted.order.wave);
        match problem.refusal() {
            _ if problem.is_waiting(wanted) || problem.is_isolated(wanted) || self.redefines(wanted) => true,
            None => matches!(problem, Problem::Unserved) && follows_a_wave,
            Some(error) if error.is_invalid() || error.is_malformed() => false,
            Some(error) if error.lacks_rights() => self.narrows_role_of(wanted, error) || self.grants_rights(api).await,
            Some(error) => error.refuses_dry_runs() || self.cures(wanted, error, follows_a_wave),
        }
    }

    /// A binding is checked against its role as it is today.
    fn narrows_role_of(&self, wanted: &Wanted, error: &cluster::Error) -> bool {
        let role = wanted.manifest.object()["roleRef"].take();
        let is_role = |other: &Arc<Wanted>| role["kind"] == *other.id.kind && role["name"] == *other.id.name;
        error.is_escalation() && self.providers.iter().any(is_role)
    }

    fn cures(&self, wanted: &Wanted, error: &cluster::Error, follows_a_wave: bool) -> bool {
        let earlier = || self.providers.iter().filter(|provider| provider.order < wanted.order);
        if error.is_webhook_unreachable() {
            self.has_webhook || follows_a_wave
        } else if error.is_denied_by_admission() {
            follows_a_wave || self.providers.iter().any(|provider| provider.order.stage == Stage::Admission)
        } else {
            // Admission names what it misses: a Namespace, a ServiceAccount, a Role, a PriorityClass, a quota.
            let is_named =
                |provider: &Arc<Wanted>| provider.id.kind == "LimitRange" || error.message.contains(&provider.id.name);
            matches!(error.code, 403 | 404)
                && (follows_a_wave || self.changes_namespace_of(wanted) || earlier().any(is_named))
        }
    }
}

impl Writer {
    /// What writing would do; `None` if that cannot be known until the commit's earlier objects exist.
    pub async fn dry_run(&self, task: &Task, preflight: &Preflight) -> Result<Option<Written>, Problem> {
        self.excuse(task, preflight, self.write(task, Mode::DryRun).await).await
    }

    /// The same, from the result of the dry run.
    pub async fn excuse(
        &self,
        task: &Task,
        preflight: &Preflight,
        result: Result<Written, Problem>,
    ) -> Result<Option<Written>, Problem> {
        let problem = match result {
            Ok(written) => {
                return check_size(task, written.before.as_ref(), written.after.as_ref()).map(|()| Some(written));
            }
            Err(problem @ Problem::Owned(_)) => return Err(problem),
            Err(problem) if preflight.excuses(&self.api, &task.wanted, &problem).await => problem,
            Err(problem) => return Err(problem),
        };
        // An object in a Namespace that does not exist yet can still be validated, in one that does.
        if matches!(&problem, Problem::Refused(error) if error.is_not_found())
            && preflight.changes_namespace_of(&task.wanted)
            && let Err(invalid) = self.validate_alone(task, &self.owner.namespace, None).await
            && !invalid.is_transient()
            && !preflight.excuses(&self.api, &task.wanted, &invalid).await
        {
            return Err(invalid);
        }
        // One that is stored already may prove a higher limit, but could not be read.
        if task.row.uid.is_none() && task.wanted.manifest.json().len() > ETCD_LIMIT {
            check_size(task, None, Some(&task.wanted.manifest.object()))?;
        }
        Ok(None)
    }
}

/// A dry run never reaches etcd. An object that is over the limit already shows that the limit has been raised.
fn check_size(task: &Task, before: Option<&Value>, after: Option<&Value>) -> Result<(), Problem> {
    let excess = |object| Some(stored_size(&task.wanted.id, object)).filter(|size| *size > ETCD_LIMIT);
    match after.and_then(excess) {
        Some(size) if before.and_then(excess).is_none() => Err(Problem::TooLarge(size)),
        _ => Ok(()),
    }
}
