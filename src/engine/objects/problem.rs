//! Why an object was not written, in words that name the remedy.

use std::sync::Arc;

use crate::api::{ObjectRef, Reason, keys};
use crate::cluster::{self, Lookup};
use crate::engine::desired::Wanted;
use crate::engine::failure::Failure;
use crate::plan::{shorten, summarise};

/// Objects that a message lists.
const LISTED: usize = 20;
const CHARACTERS_EACH: usize = 700;

#[derive(Clone, Debug)]
pub enum Problem {
    Refused(cluster::Error),
    /// Fields that cannot change would change. `protected` is true if recreating it is not an option.
    Immutable {
        error: cluster::Error,
        protected: bool,
    },
    /// It belongs to this sync, or to another tool's ApplySet.
    Owned(Option<ObjectRef>),
    /// The cluster does not serve its kind.
    Unserved,
    /// It exists, although only creating was allowed.
    Exists,
    /// It can be written once something has happened by itself.
    Waiting(&'static str),
}

impl From<cluster::Error> for Problem {
    fn from(error: cluster::Error) -> Self {
        Self::Refused(error)
    }
}

impl Problem {
    pub fn is_waiting(&self, wanted: &Wanted) -> bool {
        match self {
            Self::Waiting(_) => true,
            // Discovery and the endpoint lag a little behind a CRD that is established.
            Self::Unserved => wanted.defined_by.is_some(),
            Self::Refused(error) => error.is_unserved() && wanted.defined_by.is_some(),
            _ => false,
        }
    }

    /// Whether the objects after it may go on. They may if it says nothing against the commit.
    pub fn is_isolated(&self, wanted: &Wanted) -> bool {
        match self {
            Self::Owned(_) => true,
            Self::Unserved => matches!(wanted.kind, Lookup::Unknown),
            Self::Refused(error) => error.code == 503,
            _ => false,
        }
    }

    pub fn is_transient(&self) -> bool {
        match self {
            // Another Service has the port or the address, and may give it up.
            Self::Refused(error) if error.message.contains("already allocated") => true,
            Self::Refused(error) => !(error.is_invalid() || error.is_malformed()),
            Self::Immutable { .. } => false,
            _ => true,
        }
    }

    pub fn describe(&self, wanted: &Wanted) -> String {
        let (id, version) = (&wanted.id, &wanted.manifest.version);
        match self {
            Self::Refused(error) => shorten(&wanted.secrets.redact(&error.message), CHARACTERS_EACH),
            Self::Immutable { error, protected } => immutable(error, *protected),
            Self::Owned(Some(owner)) => {
                format!("it belongs to the sync {}/{}; remove it from one of the two", owner.namespace, owner.name)
            }
            Self::Owned(None) => {
                format!("it belongs to another ApplySet; remove its label {} to let this sync adopt it", keys::PART_OF)
            }
            Self::Unserved if matches!(wanted.kind, Lookup::Unknown) => {
                format!("the API group {} does not answer discovery", id.group)
            }
            Self::Unserved if wanted.defined_by.is_some() => "its CRD is not served yet".into(),
            Self::Unserved => {
                let api_version =
                    if id.group.is_empty() { version.to_string() } else { format!("{}/{version}", id.group) };
                format!(
                    "the cluster has no kind {} in {api_version}; check apiVersion and kind, or install its CRD",
                    id.kind
                )
            }
            Self::Exists => "it exists already".into(),
            Self::Waiting(why) => (*why).into(),
        }
    }
}

fn immutable(error: &cluster::Error, protected: bool) -> String {
    let fields: Vec<_> = error.causes.iter().map(|cause| cause.field.as_str()).collect();
    let mut message = format!("{} is immutable", fields.join(" and "));
    if fields.iter().any(|field| field.starts_with("spec.selector")) {
        message +=
            " (commonLabels, and labels with includeSelectors, change selectors; use labels without includeSelectors)";
    }
    match protected {
        true => {
            message
                + "; undo the change or give the object a new name, since kusync never recreates what a prune would keep"
        }
        false => format!(
            "{message}; undo the change, or annotate the object with {}: enabled to delete and recreate it",
            keys::RECREATE
        ),
    }
}

/// How to give a ServiceAccount the right to an object.
pub fn binding_advice(account: &ObjectRef, id: &ObjectRef, role: &str) -> String {
    let (namespace, account) = (&account.namespace, &account.name);
    let subject = format!("--serviceaccount={namespace}:{account}");
    match id.namespace.as_str() {
        "" => format!(
            "To allow it, choose a ClusterRole that covers {} and run: kubectl create clusterrolebinding {namespace}-{account} --clusterrole=ROLE {subject}",
            id.kind
        ),
        place => format!(
            "To allow it, run: kubectl create rolebinding {namespace}-{account} --clusterrole={role} {subject} -n {place}"
        ),
    }
}

/// One failure for all the problems of a rollout, or `None` if they only need patience.
pub fn explain(account: &ObjectRef, problems: &[(Arc<Wanted>, Problem)]) -> Option<Failure> {
    let faults: Vec<_> = problems.iter().filter(|(wanted, problem)| !problem.is_waiting(wanted)).collect();
    faults.first()?;
    let forbidden =
        faults.iter().find(|(_, problem)| matches!(problem, Problem::Refused(error) if error.lacks_rights()));
    let lines = faults
        .iter()
        .map(|(wanted, problem)| format!("{} ({}): {}", wanted.id, wanted.source, problem.describe(wanted)));
    // One missing binding refuses every object in the same words.
    let message = summarise(lines, if forbidden.is_some() { 3 } else { LISTED });
    let transient = faults.iter().all(|(_, problem)| problem.is_transient());
    Some(match forbidden {
        Some((wanted, _)) => Failure::transient(
            Reason::Forbidden,
            format!("{message}. {}", binding_advice(account, &wanted.id, "admin")),
        ),
        None if faults.iter().all(|(_, problem)| matches!(problem, Problem::Owned(_))) => {
            Failure::transient(Reason::OwnedByAnother, message)
        }
        None => Failure { reason: Reason::ApplyFailed, message, transient },
    })
}
