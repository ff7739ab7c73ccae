//! An object that left git, and what was decided about it.

use std::sync::Arc;

use serde_json::Value;

use crate::api::ObjectRef;
use crate::cluster::{self, Resource};
use crate::plan::{self, Id, Inquiry, Order, Verdict};

#[derive(Clone, Debug)]
pub enum Decision {
    Judged(Verdict),
    /// It is generated, and this object still refers to it.
    InUse(Arc<Resource>, ObjectRef),
    /// This owner wants it, or may once it builds again.
    Moving(ObjectRef),
    /// This object of a later wave must go first.
    Behind(Id),
    /// Something that the decision rests on has changed.
    Undecided,
    Failed(cluster::Error),
}

/// What can change a decision without a commit or a write to the object itself.
#[derive(Clone, Debug)]
pub enum RecheckOn {
    /// This object, which would go with the leftover, is deleted.
    Departure(Arc<Resource>, ObjectRef),
    /// This owner changes, and with it perhaps the receiver that it declares.
    Declarer(ObjectRef),
    /// Git or discovery did not answer, and nothing will tell when it does.
    Time,
}

pub struct Leftover {
    pub id: Id,
    pub order: Order,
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
    /// It has a finalizer that is not Kubernetes' own, so an operator must be running when it is deleted.
    pub(super) needs_operator: bool,
}

impl Found {
    pub(super) fn new(resource: Arc<Resource>, live: &Value) -> Self {
        let text = |field: &str| live["metadata"][field].as_str().unwrap_or("").to_owned();
        let mut finalizers = live["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let needs_operator = finalizers.any(|finalizer| !finalizer.starts_with("kubernetes.io/"));
        Self { resource, uid: text("uid"), version: text("resourceVersion"), needs_operator }
    }
}

impl Leftover {
    pub fn uid(&self) -> &str {
        self.found.as_ref().map_or("", |found| &found.uid)
    }

    pub(super) fn is(&self, verdict: &Verdict) -> bool {
        matches!(&self.decision, Decision::Judged(judged) if judged == verdict)
    }

    /// Whether it is a Namespace or a CRD.
    pub(super) fn is_container(&self) -> bool {
        plan::inquiry(&self.id) == Some(Inquiry::Occupants)
    }

    /// Whether deleting this Namespace or CRD would delete the leftover.
    pub(super) fn is_within(&self, container: &ObjectRef) -> bool {
        let definition = |found: &Found| format!("{}.{}", found.resource.plural, found.resource.group);
        match container.is_definition() {
            true => self.found.as_ref().is_some_and(|found| definition(found) == container.name),
            false => self.id.namespace == container.name,
        }
    }

    /// Whether it is on its way out but still there, so that earlier waves must stay.
    pub(super) fn lingers(&self) -> bool {
        match &self.decision {
            Decision::Judged(Verdict::Terminating) | Decision::Undecided | Decision::Failed(_) => true,
            Decision::Judged(Verdict::Hold(_)) => self.found.as_ref().is_some_and(|found| found.needs_operator),
            Decision::Judged(_) | Decision::InUse(..) | Decision::Moving(_) | Decision::Behind(_) => false,
        }
    }
}
