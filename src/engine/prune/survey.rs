//! The decision about each object that left git.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::dependents::{Occupancy, occupancy, referrers};
use super::{Pruner, moves};
use crate::api::ObjectRef;
use crate::cluster::{self, Api, Catalog, Detail, Lookup, Resource};
use crate::controller::services::{Services, concurrently};
use crate::plan::{self, Hold, Id, Inquiry, Ledger, Order, PruneContext, Verdict};

/// How long a survey waits at first for the repository's other syncs to be built. They go on in the background.
pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub enum Decision {
    Judged(Verdict),
    /// It is generated, and this object still refers to it.
    InUse(Arc<Resource>, ObjectRef),
    /// This sync wants it, or may once it builds again.
    Moving(ObjectRef),
    /// Something that the decision rests on has not finished, or has changed.
    Undecided,
    Failed(cluster::Error),
}

/// What can change a decision without a commit or a write to the object itself.
#[derive(Clone, Debug)]
pub enum RecheckOn {
    /// This object leaves the Namespace or CRD.
    Departure(Arc<Resource>, ObjectRef),
    /// This sync creates or changes the receiver.
    Declarer(ObjectRef),
    /// Git or discovery did not answer in time, and nothing will tell when it does.
    Time,
}

pub struct Leftover {
    pub id: Id,
    pub decision: Decision,
    /// Where it was found, if it was.
    pub found: Option<Found>,
    pub recheck_on: Option<RecheckOn>,
}

#[derive(Clone)]
pub struct Found {
    pub resource: Arc<Resource>,
    pub uid: String,
    pub(super) version: String,
}

pub struct Survey<'a> {
    pub services: &'a Services,
    pub api: Api,
    pub catalog: &'a Catalog,
    pub ledger: &'a Ledger,
    pub context: PruneContext<'a>,
    pub pruner: Pruner<'a>,
    /// The uids of leftovers that are not surveyed this time because they are still in use.
    pub retained: HashSet<String>,
}

impl Leftover {
    pub fn uid(&self) -> &str {
        self.found.as_ref().map_or("", |found| &found.uid)
    }

    pub(super) fn is_container(&self) -> bool {
        plan::inquiry(&self.id) == Some(Inquiry::Occupants)
    }

    pub(super) fn is_unsettled(&self) -> bool {
        matches!(self.decision, Decision::Undecided | Decision::Failed(_))
    }

    /// Whether deleting this Namespace or CRD would delete the leftover.
    pub(super) fn is_within(&self, container: &ObjectRef) -> bool {
        let definition = |found: &Found| format!("{}.{}", found.resource.plural, found.resource.group);
        match container.is_definition() {
            true => self.found.as_ref().is_some_and(|found| definition(found) == container.name),
            false => self.id.namespace == container.name,
        }
    }

    pub(super) fn is(&self, verdict: &Verdict) -> bool {
        matches!(&self.decision, Decision::Judged(judged) if judged == verdict)
    }
}

impl Survey<'_> {
    /// Decides about each candidate, and returns them in the order in which to delete.
    pub async fn decide(&self, candidates: Vec<Id>, patience: Duration) -> Vec<Leftover> {
        let mut leftovers: Vec<_> = concurrently(candidates, |id| self.look_at(id)).collect().await;
        leftovers.sort_by_cached_key(|leftover| (std::cmp::Reverse(self.order(&leftover.id)), leftover.id.clone()));
        self.find_referrers(&mut leftovers).await;
        self.find_receivers(&mut leftovers, patience).await;
        self.find_occupants(&mut leftovers).await;
        leftovers
    }

    pub(super) fn order(&self, id: &ObjectRef) -> Order {
        Order::new(id, self.ledger.get(id).map(|row| row.wave).unwrap_or_default())
    }

    pub(super) async fn look_at(&self, id: Id) -> Leftover {
        let seen = match self.catalog.find(&id.group, &id.kind, None) {
            // Its scope was a guess while its CRD was missing, so nothing ever existed under this identity.
            Lookup::Served(resource) if resource.namespaced == id.namespace.is_empty() => Ok(None),
            Lookup::Served(resource) => {
                self.api.get(&resource, &id).await.map(|live| live.map(|live| (resource, live)))
            }
            Lookup::Unknown => {
                Err(cluster::Error::other(format!("the API group {} does not answer discovery", id.group)))
            }
            Lookup::Absent => self.confirm_undefined(&id).await.map(|()| None),
        };
        let row = self.ledger.get(&id);
        let (decision, found) = match seen {
            // It is not known to have been applied, and a sync learns nothing of what it may not read.
            Err(error) if row.is_none_or(|row| row.uid.is_none()) && error.lacks_rights() => {
                (Decision::Judged(Verdict::Forget), None)
            }
            Err(error) => (Decision::Failed(error), None),
            Ok(seen) => {
                let verdict = plan::judge(&id, row, seen.as_ref().map(|(_, live)| live), &self.context);
                let text = |live: &Value, field: &str| live["metadata"][field].as_str().unwrap_or("").to_owned();
                let found = seen.map(|(resource, live)| Found {
                    resource,
                    uid: text(&live, "uid"),
                    version: text(&live, "resourceVersion"),
                });
                (Decision::Judged(verdict), found)
            }
        };
        Leftover { id, decision, found, recheck_on: None }
    }

    /// A CRD that serves no version hides its objects from discovery, but they come back with the next version.
    async fn confirm_undefined(&self, id: &ObjectRef) -> Result<(), cluster::Error> {
        let (definitions, api) = (Resource::of::<CustomResourceDefinition>(), &self.services.api);
        let mut of_group = Vec::new();
        let visit = |definition: Value| {
            let found = cluster::object_ref(&definitions, &definition);
            of_group.extend(found.name.split_once('.').is_some_and(|(_, group)| group == id.group).then_some(found));
            None::<()>
        };
        api.find(&definitions, "", "", Detail::Metadata, visit).await?;
        for definition in of_group {
            if api.get(&definitions, &definition).await?.is_some_and(|found| found["spec"]["names"]["kind"] == *id.kind)
            {
                return Err(cluster::Error::other(format!("{definition} serves no version")));
            }
        }
        Ok(())
    }

    fn is_approved(&self, leftover: &Leftover) -> bool {
        plan::is_approved(self.ledger.get(&leftover.id), leftover.uid())
    }

    async fn find_referrers(&self, leftovers: &mut [Leftover]) {
        let mut by_namespace: HashMap<String, Vec<&mut Leftover>> = HashMap::new();
        for leftover in leftovers {
            if leftover.is(&Verdict::Delete) && plan::inquiry(&leftover.id) == Some(Inquiry::Referrers) {
                by_namespace.entry(leftover.id.namespace.clone()).or_default().push(leftover);
            }
        }
        for (namespace, generated) in by_namespace {
            let names = generated.iter().map(|leftover| leftover.id.name.clone()).collect();
            let found = referrers(&self.api, self.catalog, &namespace, names).await;
            for leftover in generated {
                leftover.decision = match found.as_ref().map(|found| found.get(&leftover.id.name)) {
                    Ok(Some((resource, referrer))) => Decision::InUse(resource.clone(), referrer.clone()),
                    Ok(None) => continue,
                    Err(error) if error.code == 403 && self.is_approved(leftover) => continue,
                    Err(error) => blind(error),
                };
            }
        }
    }

    async fn find_receivers(&self, leftovers: &mut [Leftover], patience: Duration) {
        let stays_or_goes = |leftover: &&mut Leftover| {
            matches!(leftover.decision, Decision::Judged(Verdict::Delete | Verdict::Hold(_) | Verdict::Release))
        };
        let open: Vec<_> = leftovers.iter_mut().filter(stays_or_goes).collect();
        let offer = |leftover: &&mut Leftover| {
            let after = self.ledger.get(&leftover.id).and_then(|row| row.leaving.as_ref()?.after.clone());
            Some(moves::Candidate {
                id: leftover.id.clone(),
                resource: leftover.found.as_ref()?.resource.clone(),
                after,
            })
        };
        let offers: Vec<_> = open.iter().filter_map(offer).collect();
        let search = moves::find(self.services, &self.pruner, &offers, patience);
        let found = tokio::time::timeout(patience, search).await;
        for leftover in open {
            (leftover.decision, leftover.recheck_on) = match &found {
                Ok(Ok(receivers)) => match receivers.get(&leftover.id) {
                    Some(receiver) => (Decision::Moving(receiver.sync.clone()), receiver.recheck_on.clone()),
                    None => continue,
                },
                Ok(Err(error)) => (Decision::Failed(error.clone()), Some(RecheckOn::Time)),
                Err(_) => (Decision::Undecided, Some(RecheckOn::Time)),
            };
        }
    }

    async fn find_occupants(&self, leftovers: &mut [Leftover]) {
        let uids = |keep: fn(&Decision) -> bool| {
            let kept = leftovers.iter().filter(move |leftover| keep(&leftover.decision));
            kept.map(|leftover| leftover.uid().to_owned())
        };
        let goes = uids(|decision| matches!(decision, Decision::Judged(Verdict::Delete) | Decision::InUse(..)));
        let doomed: HashSet<_> = goes.chain(self.retained.iter().cloned()).collect();
        let held = uids(|decision| matches!(decision, Decision::Judged(Verdict::Hold(_))));
        let listed: HashSet<_> = held.chain(doomed.iter().cloned()).collect();
        for container in leftovers.iter_mut().filter(|leftover| leftover.is_container()) {
            let spared = match &container.decision {
                Decision::Judged(Verdict::Delete) if !self.is_approved(container) => &doomed,
                // Whoever approves must be told of anything that would go and is not on the list.
                Decision::Judged(Verdict::Hold(Hold::EmptyRender | Hold::Unconfirmed | Hold::Controlled)) => &listed,
                _ => continue,
            };
            let hold = |hold| Decision::Judged(Verdict::Hold(hold));
            (container.decision, container.recheck_on) =
                match occupancy(&self.api, self.catalog, &container.id, spared).await {
                    Ok(Occupancy::Vacant) => continue,
                    Ok(Occupancy::Occupied(resource, id)) => {
                        (hold(Hold::Occupied(id.to_string())), Some(RecheckOn::Departure(resource, id)))
                    }
                    Ok(Occupancy::Unknown(why)) => (hold(Hold::Opaque(why)), Some(RecheckOn::Time)),
                    Err(error) => (blind(&error), None),
                };
        }
    }
}

/// What may not be seen is held; what could not be seen this time is tried again.
fn blind(error: &cluster::Error) -> Decision {
    match error.code {
        403 => Decision::Judged(Verdict::Hold(Hold::Opaque(error.message.clone()))),
        _ => Decision::Failed(error.clone()),
    }
}
