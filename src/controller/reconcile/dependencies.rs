//! A sync's dealings with other syncs: waiting for them, and asking them to catch up.

use std::collections::{HashMap, HashSet};

use super::Pass;
use crate::api::{ConditionType, KustomizationSync, ObjectRef, Reason};
use crate::cluster::Resource;
use crate::controller::hooks::request_fetch;
use crate::controller::services::{applied_commit, id_of, namespace_of, shard_of};
use crate::controller::status::Progress;
use crate::engine::failure::Failure;
use crate::engine::objects::binding_advice;
use crate::engine::prune::same_source;
use crate::plan;

#[derive(Default)]
pub struct Others {
    /// The syncs whose changes wake this one, each with its resourceVersion when it was last looked at.
    awaited: HashMap<ObjectRef, Option<String>>,
    /// The syncs that were asked to fetch at our commit, each with the revision that it had then.
    pub nudged: HashMap<ObjectRef, String>,
    /// Dependencies in other namespaces that the ServiceAccount was found to be allowed to read.
    pub readable: HashSet<ObjectRef>,
}

fn dependencies_of(sync: &KustomizationSync) -> Vec<ObjectRef> {
    let dependencies = sync.spec.depends_on.iter();
    dependencies
        .map(|other| ObjectRef::sync(other.namespace.as_deref().unwrap_or(namespace_of(sync)), &other.name))
        .collect()
}

impl Pass<'_> {
    /// Makes the next change of another sync wake this one.
    pub(super) fn await_sync(&mut self, other: &ObjectRef) {
        self.runtime.syncs.wake_on_change(other, self.inbox);
        let version = self.runtime.services.sync(other).and_then(|sync| sync.metadata.resource_version.clone());
        self.work.others.awaited.insert(other.clone(), version);
    }

    pub(super) fn notice_other_syncs(&mut self) {
        let (services, awaited) = (&self.runtime.services, &mut self.work.others.awaited);
        // A relist wakes every waiter, also where nothing changed.
        awaited.keys().for_each(|id| self.runtime.syncs.wake_on_change(id, self.inbox));
        let before = awaited.len();
        awaited.retain(|id, version| {
            services.sync(id).and_then(|sync| sync.metadata.resource_version.clone()) == *version
        });
        if awaited.len() < before {
            self.work.rollout.schedule.now();
            self.work.pruning.reconsider_moves();
        }
    }

    /// Has us and another sync fetch now, if we are at different commits and share no poll. Either may be the one behind.
    pub(super) async fn nudge(&mut self, other: &ObjectRef) {
        let Some(sync) = self.runtime.services.sync(other) else { return };
        let (ours, theirs) = (&self.sync.spec, &sync.spec);
        let shares_poll = shard_of(&sync) == shard_of(self.sync)
            && (&ours.source, ours.timeout) == (&theirs.source, theirs.timeout)
            && (ours.source.secret_ref.is_none() || other.namespace == namespace_of(self.sync));
        let Some(attempted) = sync.status.as_ref().and_then(|status| status.last_attempted_revision.as_deref()) else {
            return;
        };
        if shares_poll || self.work.tracker.revision() == Some(attempted) || !same_source(&sync, self.sync) {
            return;
        }
        if self.work.others.nudged.insert(other.clone(), attempted.into()).as_deref() != Some(attempted) {
            self.work.tracker.hurry();
            request_fetch(&self.runtime.services.api, other).await;
        }
    }

    /// `None` if nothing stands in the way of applying `commit`.
    pub(super) async fn await_dependencies(
        &mut self,
        commit: &str,
        has_work: bool,
    ) -> Result<Option<Progress>, Failure> {
        let (services, us) = (&self.runtime.services, id_of(self.sync));
        let dependencies = dependencies_of(self.sync);
        for dependency in &dependencies {
            self.check_readable(dependency).await?;
            self.await_sync(dependency);
        }
        if let Some(cycle) =
            plan::cycle(&us, |id| services.sync(id).map(|sync| dependencies_of(&sync)).unwrap_or_default())
        {
            let name = |id: &ObjectRef| match id.namespace == us.namespace {
                true => id.name.clone(),
                false if dependencies.contains(id) => format!("{}/{}", id.namespace, id.name),
                false => "(a sync in another namespace)".into(),
            };
            let chain = cycle.iter().map(name).collect::<Vec<_>>().join(" -> ");
            let message = format!("dependsOn forms a cycle: {chain}; remove one of these dependencies");
            return Ok(Some(Progress::Failed(Failure::lasting(Reason::DependencyCycle, message))));
        }
        for dependency in dependencies.iter().filter(|_| has_work) {
            let state = match services.sync(dependency) {
                None => "does not exist",
                Some(sync) if !sync.is(ConditionType::Ready) => "is not Ready",
                // Ready at an older commit says nothing about what this commit needs from it.
                Some(sync) if same_source(&sync, self.sync) && applied_commit(&sync) != Some(commit) => {
                    "has not applied this commit"
                }
                Some(_) => continue,
            };
            self.nudge(dependency).await;
            let message = format!("Waiting for the sync {}/{}, which {state}", dependency.namespace, dependency.name);
            return Ok(Some(Progress::Working(Reason::DependencyNotReady, message)));
        }
        Ok(None)
    }

    async fn check_readable(&mut self, dependency: &ObjectRef) -> Result<(), Failure> {
        if dependency.namespace == namespace_of(self.sync) || self.work.others.readable.contains(dependency) {
            return Ok(());
        }
        let api = self.runtime.services.acting_for(self.sync);
        let allowed = api.may("get", &Resource::of::<KustomizationSync>(), dependency).await;
        if !allowed.map_err(|error| Failure::request("check access to a dependency", &error))? {
            let advice = binding_advice(&self.sync.account(), dependency, "view");
            return Err(Failure::transient(
                Reason::Forbidden,
                format!("cannot read the dependency {dependency}. {advice}"),
            ));
        }
        self.work.others.readable.insert(dependency.clone());
        Ok(())
    }
}
