//! Why an object was not written, in words that name the remedy.

use std::sync::Arc;

use super::mismatch::mismatches;
use super::rights::{escalation_advice, granting_command, remote_advice, to_allow_it};
use crate::api::{ObjectRef, Reason, keys};
use crate::cluster::{self, Lookup};
use crate::engine::desired::Wanted;
use crate::engine::failure::Failure;
use crate::plan::{ETCD_LIMIT, shorten, summarise};

/// Objects that a message lists.
const LISTED: usize = 20;
/// One missing binding refuses every object in the same words.
const LISTED_WHEN_FORBIDDEN: usize = 3;
const CHARACTERS_EACH: usize = 700;

#[derive(Clone, Debug)]
pub enum Problem {
    Refused(cluster::Error),
    /// The API server takes the manifest as a new object, but not as an update.
    /// `protected` is true if recreating it is not an option.
    Immutable {
        error: cluster::Error,
        protected: bool,
    },
    /// It belongs to this sync, or to another tool's ApplySet.
    Owned(Option<ObjectRef>),
    /// The cluster does not serve its kind.
    Unserved,
    /// It would take this many bytes in etcd, which is more than etcd takes by default.
    TooLarge(usize),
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

    /// The error of a refusal that something other than the manifest could lift.
    pub(super) fn refusal(&self) -> Option<&cluster::Error> {
        match self {
            Self::Refused(error) => Some(error),
            Self::Immutable { error, .. } if !error.is_invalid() => Some(error),
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        match self {
            Self::Refused(error) => error.is_already_allocated() || !(error.is_invalid() || error.is_malformed()),
            // A policy can change.
            Self::Immutable { error, .. } => !error.is_invalid(),
            Self::TooLarge(_) => false,
            _ => true,
        }
    }

    pub fn describe(&self, wanted: &Wanted) -> String {
        let (id, version) = (&wanted.id, &wanted.manifest.version);
        match self {
            Self::Refused(error) => reason(wanted, error),
            Self::Immutable { error, protected } => immutable(wanted, error, *protected),
            Self::TooLarge(bytes) => format!(
                "it would take {} KiB in etcd, which stores at most {} KiB; split it or make it smaller. If this cluster's \
                 etcd takes more, commit the object by itself",
                bytes / 1024,
                ETCD_LIMIT / 1024
            ),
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

/// The API server's reason, without secret values.
fn reason(wanted: &Wanted, error: &cluster::Error) -> String {
    let mismatches = if error.is_malformed() { mismatches(&error.message) } else { Vec::new() };
    let text = match mismatches.is_empty() {
        true => error.message.clone(),
        false => {
            // The server lists them in another order each time.
            let mut faults: Vec<_> = mismatches.iter().map(|found| found.describe(wanted)).collect();
            faults.sort();
            faults.join("; ")
        }
    };
    shorten(&wanted.secrets.redact(&text), CHARACTERS_EACH)
}

fn immutable(wanted: &Wanted, error: &cluster::Error, protected: bool) -> String {
    let mut fields: Vec<_> =
        error.causes.iter().map(|cause| cause.field.as_str()).filter(|field| *field != "<nil>").collect();
    fields.dedup();
    let reason = shorten(&reason(wanted, error), CHARACTERS_EACH / 2);
    let mut message = match fields.is_empty() {
        true => format!("it cannot be changed in this way ({reason})"),
        false => format!("{} is immutable ({reason})", wanted.secrets.redact(&fields.join(" and "))),
    };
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

/// How to grant what RBAC has refused, for the first few kinds and namespaces; `None` if it has refused nothing.
fn advice_on_rights(account: &ObjectRef, faults: &[&(Arc<Wanted>, Problem)]) -> Option<String> {
    let mut commands = Vec::new();
    let mut escalation = None;
    for (wanted, problem) in faults {
        match problem {
            Problem::Refused(error) if error.is_escalation() => escalation = escalation.or(Some(&wanted.id)),
            Problem::Refused(error) if error.lacks_rights() && commands.len() < LISTED_WHEN_FORBIDDEN => {
                let next = granting_command(account, &wanted.id, "admin");
                commands.extend(Some(next).filter(|next| !commands.contains(next)));
            }
            _ => {}
        }
    }
    if let Some(advice) = remote_advice(account) {
        return (escalation.is_some() || !commands.is_empty()).then_some(advice);
    }
    match commands.is_empty() {
        true => escalation.map(|id| escalation_advice(account, id)),
        false => Some(to_allow_it(&commands.join("; "))),
    }
}

/// One failure for all the problems of a rollout, or `None` if they only need patience.
pub fn explain(account: &ObjectRef, problems: &[(Arc<Wanted>, Problem)]) -> Option<Failure> {
    let faults: Vec<_> = problems.iter().filter(|(wanted, problem)| !problem.is_waiting(wanted)).collect();
    faults.first()?;
    let advice = advice_on_rights(account, &faults);
    let lines = faults
        .iter()
        .map(|(wanted, problem)| format!("{} ({}): {}", wanted.id, wanted.source, problem.describe(wanted)));
    let message = summarise(lines, if advice.is_none() { LISTED } else { LISTED_WHEN_FORBIDDEN });
    let transient = faults.iter().all(|(_, problem)| problem.is_transient());
    Some(if let Some(advice) = advice {
        Failure::transient(Reason::Forbidden, format!("{message}. {advice}"))
    } else if faults.iter().all(|(_, problem)| matches!(problem, Problem::Owned(_))) {
        Failure::transient(Reason::OwnedByAnother, message)
    } else {
        Failure { reason: Reason::ApplyFailed, message, transient }
    })
}
