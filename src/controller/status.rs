//! Turns what a pass found into the status. This is the only place that sets conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::api::{
    AppliedRevision, ConditionType, DriftedObject, HeldObject, KustomizationSyncStatus, ObjectRef, Reason,
    UnhealthyObject, keys, short_revision,
};
use crate::engine::failure::Failure;
use crate::plan::{count, shorten, summarise};

/// The most objects that a list in the status holds.
pub const LISTED: usize = 20;
/// An approval covers every held object, so more of those are shown.
pub const LISTED_HOLDS: usize = 200;
const CORRECTIONS: usize = 5;
const REVISIONS: usize = 10;
/// Objects that a condition's message names.
const NAMED: usize = 3;
const MESSAGE_CHARACTERS: usize = 16_000;

pub enum Progress {
    Suspended,
    Failed(Failure),
    Working(Reason, String),
    /// This step starts once the members before it are healthy.
    AwaitingHealth(String),
    /// Applied and pruned, with a remark on what is still on its way out.
    Done(Option<String>),
}

/// The first of some objects, and how many there are.
pub struct Listing<T> {
    pub first: Vec<T>,
    pub total: usize,
}

pub struct MemberReport {
    pub managed: usize,
    pub drift: Listing<DriftedObject>,
    pub unhealthy: Listing<UnhealthyObject>,
    /// `Progressing`, `Unhealthy` if a member has failed, or `HealthTimeout`.
    pub health_reason: Reason,
}

pub struct HoldReport {
    pub held: Listing<HeldObject>,
    pub commit: Option<String>,
}

/// What a pass found. Where a part is `None`, the status keeps what it said.
pub struct Report {
    pub sync: ObjectRef,
    pub generation: Option<i64>,
    pub waits_for_health: bool,
    pub progress: Progress,
    pub attempted: Option<String>,
    pub applied: Option<String>,
    pub handled_request: Option<String>,
    pub members: Option<MemberReport>,
    /// Oldest first.
    pub corrected: Vec<DriftedObject>,
    pub holds: Option<HoldReport>,
}

/// A condition before it gets its times.
#[derive(Clone)]
struct Finding {
    holds: Option<bool>,
    reason: Reason,
    message: String,
}

fn finding(holds: bool, reason: Reason, message: impl Into<String>) -> Finding {
    Finding { holds: Some(holds), reason, message: message.into() }
}

pub fn next(previous: &KustomizationSyncStatus, report: Report, now: &Time) -> KustomizationSyncStatus {
    let mut status = previous.clone();
    status.observed_generation = report.generation;
    for (kind, finding) in conditions(&report).into_iter().chain(unguarded(previous, &report)) {
        set_condition(&mut status.conditions, kind, finding, report.generation, now);
    }
    status.last_attempted_revision = report.attempted.or(status.last_attempted_revision);
    status.last_handled_reconcile_at = report.handled_request.or(status.last_handled_reconcile_at);
    if let Some(revision) = report.applied.filter(|revision| previous.last_applied_revision.as_ref() != Some(revision))
    {
        status.short_revision = Some(short_revision(&revision));
        status.history.insert(0, AppliedRevision { revision: revision.clone(), applied_at: now.clone() });
        status.history.truncate(REVISIONS);
        status.last_applied_revision = Some(revision);
    }
    for corrected in report.corrected {
        status.last_corrected_drift.retain(|earlier| earlier.object != corrected.object);
        status.last_corrected_drift.insert(0, corrected);
        status.last_corrected_drift.truncate(CORRECTIONS);
    }
    let number = |total: usize| i32::try_from(total).unwrap_or(i32::MAX);
    if let Some(members) = report.members {
        let counts = status.objects.get_or_insert_default();
        (counts.managed, counts.drifted, counts.unhealthy) =
            (number(members.managed), number(members.drift.total), number(members.unhealthy.total));
        (status.drift, status.unhealthy) = (members.drift.first, members.unhealthy.first);
        // Drift that outlasts a restart keeps its age.
        for drift in &mut status.drift {
            if let Some(earlier) =
                previous.drift.iter().find(|earlier| earlier.object == drift.object && earlier.fields == drift.fields)
            {
                drift.seen_at = earlier.seen_at.clone();
            }
        }
    }
    if let Some(holds) = report.holds {
        status.objects.get_or_insert_default().held = number(holds.held.total);
        (status.held, status.held_at_commit) = (holds.held.first, holds.commit.filter(|_| holds.held.total > 0));
    }
    status
}

/// The conditions to set, and with `None` those to remove.
fn conditions(report: &Report) -> Vec<(ConditionType, Option<Finding>)> {
    let healthy = report.members.as_ref().map(healthy);
    let unhealthy = healthy.clone().filter(|healthy| healthy.holds == Some(false));
    let synced = synced(report, unhealthy.as_ref());
    let ready = match (&report.progress, unhealthy) {
        (Progress::Done(_), Some(unhealthy)) if report.waits_for_health => unhealthy,
        _ => synced.clone(),
    };
    let stalled = match &report.progress {
        Progress::Failed(failure) => !failure.transient,
        _ => matches!(ready.reason, Reason::Unhealthy | Reason::HealthTimeout),
    };
    let as_true = || Finding { holds: Some(true), ..ready.clone() };
    let mut conditions = vec![
        (ConditionType::Ready, Some(ready.clone())),
        (ConditionType::Synced, Some(synced)),
        (ConditionType::Reconciling, (ready.holds == Some(false) && !stalled).then(as_true)),
        (ConditionType::Stalled, stalled.then(as_true)),
    ];
    conditions.extend(healthy.map(|healthy| (ConditionType::Healthy, Some(healthy))));
    conditions.extend(report.members.as_ref().map(|members| (ConditionType::Drifted, Some(drifted(&members.drift)))));
    conditions
        .extend(report.holds.as_ref().map(|holds| (ConditionType::PruneHeld, Some(prune_held(&report.sync, holds)))));
    conditions
}

/// What was last said of the members no longer holds while nothing watches them.
fn unguarded(previous: &KustomizationSyncStatus, report: &Report) -> Vec<(ConditionType, Option<Finding>)> {
    let (reason, message) = match (&report.members, &report.progress) {
        (None, Progress::Suspended) => (Reason::Suspended, "Not checked while the sync is suspended"),
        (None, Progress::Failed(failure)) => {
            (failure.reason, "Not checked until the spec is valid and a commit can be built")
        }
        _ => return Vec::new(),
    };
    let said =
        [ConditionType::Healthy, ConditionType::Drifted].into_iter().filter(|kind| previous.condition(*kind).is_some());
    said.map(|kind| (kind, Some(Finding { holds: None, reason, message: message.into() }))).collect()
}

fn synced(report: &Report, unhealthy: Option<&Finding>) -> Finding {
    match &report.progress {
        Progress::Suspended => Finding { holds: None, reason: Reason::Suspended, message: "Suspended".into() },
        Progress::Failed(failure) => finding(false, failure.reason, &failure.message),
        Progress::Working(reason, message) => finding(false, *reason, message),
        Progress::AwaitingHealth(step) => match unhealthy {
            Some(unhealthy) => finding(false, unhealthy.reason, format!("{}. Then comes {step}", unhealthy.message)),
            None => finding(false, Reason::Progressing, format!("Starting {step}")),
        },
        Progress::Done(remark) => {
            let applied = count(report.members.as_ref().map_or(0, |members| members.managed), "object");
            finding(
                true,
                Reason::Applied,
                remark.iter().fold(format!("Applied {applied}"), |text, remark| format!("{text}; {remark}")),
            )
        }
    }
}

fn healthy(members: &MemberReport) -> Finding {
    let lead = match members.health_reason {
        _ if members.unhealthy.total == 0 => return finding(true, Reason::Healthy, "Every member has rolled out"),
        Reason::HealthTimeout => "Timed out waiting for",
        Reason::Unhealthy => "Failed:",
        _ => "Waiting for",
    };
    let names = name(&members.unhealthy, |unhealthy| format!("{}: {}", unhealthy.object, unhealthy.message));
    finding(false, members.health_reason, format!("{lead} {names}"))
}

fn drifted(drift: &Listing<DriftedObject>) -> Finding {
    match drift.total {
        0 => finding(false, Reason::NoDrift, "Every member equals git"),
        _ => finding(true, Reason::DriftDetected, name(drift, describe_drift)),
    }
}

fn prune_held(ObjectRef { namespace, name: sync, .. }: &ObjectRef, holds: &HoldReport) -> Finding {
    if holds.held.total == 0 {
        return finding(false, Reason::NothingHeld, "Nothing awaits approval");
    }
    let (names, commit) =
        (name(&holds.held, |held| format!("{} ({})", held.object, held.reason)), holds.commit.as_deref().unwrap_or(""));
    let command = format!("kubectl annotate ksync {sync} -n {namespace} {}={commit} --overwrite", keys::APPROVE_PRUNE);
    finding(true, Reason::ApprovalRequired, format!("Kept {names}. To delete what is held, run: {command}"))
}

/// One line on an object's drift, without values.
pub fn describe_drift(drift: &DriftedObject) -> String {
    let fields = drift.fields.iter().map(|field| match &field.manager {
        Some(manager) => format!("{} (by {manager})", field.path),
        None => field.path.clone(),
    });
    let what = if drift.deleted { "deleted".into() } else { summarise(fields, NAMED).replace(';', ",") };
    let parts: Vec<_> =
        [Some(what), drift.message.clone()].into_iter().flatten().filter(|part| !part.is_empty()).collect();
    format!("{}: {}", drift.object, parts.join(": "))
}

fn name<T>(listing: &Listing<T>, describe: impl Fn(&T) -> String) -> String {
    summarise((0..listing.total).map(|index| listing.first.get(index).map(&describe).unwrap_or_default()), NAMED)
}

fn set_condition(
    conditions: &mut Vec<Condition>,
    kind: ConditionType,
    finding: Option<Finding>,
    generation: Option<i64>,
    now: &Time,
) {
    let kind = format!("{kind:?}");
    let Some(finding) = finding else { return conditions.retain(|condition| condition.type_ != kind) };
    let mut condition = Condition {
        status: finding.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" }).into(),
        reason: format!("{:?}", finding.reason),
        // kubectl prints this on a terminal.
        message: shorten(&finding.message, MESSAGE_CHARACTERS).replace(char::is_control, " "),
        observed_generation: generation,
        last_transition_time: now.clone(),
        type_: kind,
    };
    match conditions.iter_mut().find(|earlier| earlier.type_ == condition.type_) {
        Some(earlier) => {
            if earlier.status == condition.status {
                condition.last_transition_time = earlier.last_transition_time.clone();
            }
            *earlier = condition;
        }
        None => conditions.push(condition),
    }
}

/// Whether two statuses differ only in detail that can wait a moment, such as which members are still rolling out.
pub fn is_minor_change(previous: &KustomizationSyncStatus, next: &KustomizationSyncStatus) -> bool {
    fn outline(status: &KustomizationSyncStatus) -> impl PartialEq {
        let conditions: Vec<_> =
            status.conditions.iter().map(|found| (&found.type_, &found.status, &found.reason)).collect();
        let revisions = (&status.last_applied_revision, &status.last_attempted_revision, &status.held_at_commit);
        (conditions, revisions, status.observed_generation, &status.last_handled_reconcile_at, &status.held)
    }
    outline(previous) == outline(next)
}
