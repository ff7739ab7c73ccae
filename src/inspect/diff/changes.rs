//! Dry-runs the applies and the prune of one build.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde_json::Value;

use super::masking::{Masking, tidy};
use super::{Change, Effect};
use crate::api::{DriftPolicy, KustomizationSync, ObjectRef, keys};
use crate::cluster::{Api, Catalog, Detail, Resource, Seen, object_ref};
use crate::controller::reconcile::{Rules, stamp};
use crate::controller::services::{Services, concurrently, namespace_of, owner_of};
use crate::controller::source::{BuildInputs, Built};
use crate::engine::desired::{Desired, Wanted};
use crate::engine::failure::Failure;
use crate::engine::objects::{Commit, Finding, Task, Writer};
use crate::engine::prune::{Decision, Leftover, PATIENCE, Pruner, Survey};
use crate::plan::{Contents, Id, Ledger, PruneContext, Verdict, Workload};

/// What the controller knows from its watches.
pub struct Members {
    seen: HashMap<Id, Seen>,
    autoscaled: HashSet<Workload>,
}

pub async fn list_members(services: &Services, sync: &KustomizationSync, catalog: &Catalog) -> Members {
    let mut contents = sync.metadata.annotations.as_ref().map(Contents::from_annotations).unwrap_or_default();
    contents.namespaces.extend(
        [Some(namespace_of(sync)), sync.spec.target_namespace.as_deref()].into_iter().flatten().map(Into::into),
    );
    let (selector, contents) = (&format!("{}={}", keys::PART_OF, owner_of(sync).applyset), &contents);
    let kinds = contents.kinds.iter().filter_map(|(kind, group)| catalog.find(group, kind, None).served());
    let members_of = |kind: Arc<Resource>| async move {
        let detail = if kind.has_health() { Detail::Whole } else { Detail::Metadata };
        list(&services.api, &kind, contents, selector, detail, |live| {
            Some((Arc::new(object_ref(&kind, live)), Seen::of(&kind, live)))
        })
        .await
    };
    let autoscalers = Resource::of::<HorizontalPodAutoscaler>();
    let (seen, autoscaled) = tokio::join!(
        concurrently(kinds.collect(), members_of).concat(),
        list(&services.api, &autoscalers, contents, "", Detail::Whole, |autoscaler| Workload::scaled_by(
            autoscaler, ""
        )),
    );
    Members { seen: seen.into_iter().collect(), autoscaled: autoscaled.into_iter().collect() }
}

/// Lists in all namespaces, or else in each of the sync's. What cannot be listed is dry-run instead.
async fn list<T>(
    api: &Api,
    resource: &Resource,
    contents: &Contents,
    selector: &str,
    detail: Detail,
    reduce: impl Fn(&Value) -> Option<T>,
) -> Vec<T> {
    let mut found = Vec::new();
    let mut visit = |object: Value| {
        found.extend(reduce(&object));
        None::<()>
    };
    if api.find(resource, "", selector, detail, &mut visit).await.is_err() && resource.namespaced {
        for namespace in &contents.namespaces {
            let _ = api.find(resource, namespace, selector, detail, &mut visit).await;
        }
    }
    found
}

impl Members {
    /// For a user who may not read the ledger: what looks applied is taken to be.
    pub fn presumed_ledger(&self, mut ledger: Ledger) -> Ledger {
        for (id, seen) in self.seen.iter().filter(|(_, seen)| seen.has_our_entry) {
            ledger.edit(id, |row| row.uid = Some(seen.uid.clone()));
        }
        ledger
    }
}

pub struct DryRun<'a> {
    pub services: &'a Arc<Services>,
    pub sync: &'a Arc<KustomizationSync>,
    pub rules: Rules,
    pub ledger: Ledger,
    pub desired: Desired,
    pub members: Members,
    pub masking: Masking,
}

impl DryRun<'_> {
    pub async fn applies(&self) -> Vec<Change> {
        let pending: Vec<_> =
            self.desired.objects.iter().filter(|wanted| wanted.is_pending(&self.ledger)).cloned().collect();
        let commit = &Commit::new(&self.desired, &pending);
        let writer = &Writer::new(
            self.services.acting_for(self.sync),
            owner_of(self.sync),
            self.services.clone(),
            &self.services.namespace,
        );
        let tasks = self.desired.objects.iter().map(|wanted| self.task(wanted));
        let verified = |task: &Task| {
            self.members.seen.get(&task.wanted.id).is_some_and(|seen| stamp(seen, &task.ignored) == task.row.verified)
        };
        let doubtful = tasks.filter(|task| task.wanted.is_pending(&self.ledger) || !verified(task)).collect();
        let changes = concurrently(doubtful, |task| async move { self.dry_run(writer, commit, &task).await });
        changes.collect::<Vec<_>>().await.into_iter().flatten().collect()
    }

    fn task(&self, wanted: &Arc<Wanted>) -> Task {
        let autoscaled =
            self.desired.autoscales(&wanted.id) || self.members.autoscaled.contains(&Workload::of(&wanted.id));
        Task::new(
            wanted,
            self.sync.spec.drift.policy == crate::api::DriftPolicy::Correct,
            &self.ledger,
            self.rules.ignore.on(&wanted.id, &wanted.manifest, autoscaled),
        )
    }

    async fn dry_run(&self, writer: &Writer, commit: &Commit, task: &Task) -> Option<Change> {
        let (wanted, pending) = (&task.wanted, task.wanted.is_pending(&self.ledger));
        if !pending && (wanted.manifest.ignores_drift || matches!(writer.inspect(task).await, Ok(Finding::Clean(_)))) {
            return None;
        }
        let (mut effect, before, mut after) = match writer.dry_run(task, commit).await {
            Ok(Some(written)) => {
                (if written.replaced { Effect::Replace } else { Effect::Update }, written.before, written.after?)
            }
            // It depends on something that the commit brings, so only git's own manifest can be shown.
            Ok(None) => {
                let live = if let Some(kind) = wanted.resource() {
                    writer.api.get(kind, &wanted.id).await.ok().flatten()
                } else {
                    None
                };
                (Effect::Update, live, wanted.manifest.body(&wanted.id, &writer.owner))
            }
            Err(problem) => {
                let effect = Effect::Refused(format!("{} ({})", problem.describe(wanted), wanted.source));
                return Some(Change { object: (*wanted.id).clone(), effect, before: None, after: None });
            }
        };
        if let Some(live) = &before {
            let removals = writer.removals(task, live, task.corrects || !pending).await;
            removals.iter().for_each(|path| _ = path.remove(&mut after));
        }
        if !pending && self.sync.spec.drift.policy == DriftPolicy::Report {
            effect = Effect::Drift;
        } else if before.is_none() {
            effect = Effect::Create;
        }
        let (before, after) = (before.map(tidy), Some(tidy(after)));
        (before != after).then(|| self.change(&wanted.id, effect, before, after))
    }

    fn change(&self, id: &ObjectRef, effect: Effect, mut before: Option<Value>, mut after: Option<Value>) -> Change {
        self.masking.mask(id, &mut before, &mut after);
        Change { object: id.clone(), effect, before, after }
    }

    pub async fn prunes(&self, recipe: Option<&BuildInputs>, built: &Arc<Built>) -> Result<Vec<Change>, Failure> {
        let strays = self.members.seen.iter().filter(|(id, seen)| seen.has_our_entry && self.ledger.get(id).is_none());
        let candidates: Vec<_> =
            self.ledger.leaving().map(|(id, _)| id).chain(strays.map(|(id, _)| id)).cloned().collect();
        if candidates.is_empty() || !self.sync.spec.prune {
            return Ok(Vec::new());
        }
        let catalog = self
            .services
            .discovery
            .cached()
            .await
            .map_err(|error| Failure::request("discover the cluster's kinds", &error))?;
        let (api, owner) = (self.services.acting_for(self.sync), owner_of(self.sync));
        let survey = Survey {
            services: self.services,
            api: api.clone(),
            catalog: &catalog,
            ledger: &self.ledger,
            context: PruneContext::new(&owner, &self.services.namespace, &self.ledger, true),
            pruner: Pruner { sync: self.sync, recipe, built: Some(built) },
            retained: HashSet::new(),
        };
        let api = &api;
        let describe = |leftover: Leftover| async move {
            let effect = effect_of(leftover.decision)?;
            let live = if let Some(found) = leftover.found {
                api.get(&found.resource, &leftover.id).await.ok().flatten()
            } else {
                None
            };
            Some(self.change(&leftover.id, effect, live.map(tidy), None))
        };
        Ok(concurrently(survey.decide(candidates, PATIENCE * 12).await, describe)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .flatten()
            .collect())
    }
}

fn effect_of(decision: Decision) -> Option<Effect> {
    Some(match decision {
        Decision::Judged(Verdict::Forget | Verdict::Terminating) => return None,
        Decision::Judged(Verdict::Delete) => Effect::Prune,
        Decision::Judged(Verdict::Hold(hold)) => Effect::Hold(hold.to_string()),
        Decision::Judged(Verdict::Release) => Effect::Keep("pruning is disabled for it, so it is released".into()),
        Decision::InUse(_, referrer) => Effect::Keep(format!("{referrer} still refers to it")),
        Decision::Moving(receiver) => {
            Effect::Keep(format!("it stays for the sync {}/{}", receiver.namespace, receiver.name))
        }
        Decision::Undecided => Effect::Refused("the repository's other syncs took too long to build; try again".into()),
        Decision::Failed(error) => Effect::Refused(error.message),
    })
}
