//! Tells the outcome of a pass: status, events, logs and metrics.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use kube::Resource as _;
use serde_json::json;

use super::state::{State, Work};
use crate::api::{
    ConditionType, DriftedObject, HeldObject, KustomizationSync, KustomizationSyncStatus, Reason, UnhealthyObject, keys,
};
use crate::cluster::{Api, Effect, Resource};
use crate::controller::run::Runtime;
use crate::controller::services::{id_of, namespace_of, uid_of};
use crate::controller::status::{
    self, HoldReport, LISTED, LISTED_HOLDS, Listing, MemberReport, Progress, Report, describe_drift,
};
use crate::engine::desired::Wanted;
use crate::engine::failure::Backoff;
use crate::engine::objects::{Problem, explain};
use crate::plan::Health;
use crate::plan::{shorten, summarise};

/// Changes of detail are written at most this often.
const MINOR_CHANGE_GAP: Duration = Duration::from_secs(1);
const EVENT_BYTES: usize = 1024;
const HEALTH_CHARACTERS: usize = 300;

/// The time, to the second, as the API server stores it.
pub fn now() -> Time {
    Time(jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).unwrap_or_default())
}

/// What has happened and has not been told yet.
#[derive(Default)]
pub struct Journal {
    events: Vec<(&'static str, Reason, String)>,
    /// The revision that is applied in full.
    pub applied: Option<String>,
    /// Drift that was left standing.
    pub detected: Vec<String>,
    /// For the next event, and for the next status.
    corrections: (Vec<String>, Vec<DriftedObject>),
    /// A member that could not be checked for want of rights.
    pub forbidden: Option<(Arc<Wanted>, Problem)>,
}

impl Journal {
    pub fn note(&mut self, reason: Reason, note: String) {
        tracing::info!(?reason, "{note}");
        self.events.push(("Normal", reason, note));
    }

    pub fn warn(&mut self, reason: Reason, note: String) {
        tracing::warn!(?reason, "{note}");
        self.events.push(("Warning", reason, note));
    }

    pub fn corrected(&mut self, drift: DriftedObject) {
        let (lines, objects) = &mut self.corrections;
        lines.push(describe_drift(&drift));
        objects.push(drift);
        objects.drain(..objects.len().saturating_sub(LISTED));
    }

    fn summarise_drift(&mut self) {
        let (detected, corrected) = (std::mem::take(&mut self.detected), std::mem::take(&mut self.corrections.0));
        if !detected.is_empty() {
            self.warn(Reason::DriftDetected, summarise(detected.into_iter(), 5));
        }
        if !corrected.is_empty() {
            self.note(Reason::DriftCorrected, format!("Corrected {}", summarise(corrected.into_iter(), 5)));
        }
    }

    /// Notes the failures and holds that the new status is the first to show.
    fn compare(&mut self, before: &KustomizationSyncStatus, after: &KustomizationSyncStatus, failure: Option<Reason>) {
        let changed = |kind| {
            after.condition(kind).filter(|now| before.condition(kind).is_none_or(|then| then.message != now.message))
        };
        let stalled = changed(ConditionType::Stalled).filter(|_| before.condition(ConditionType::Stalled).is_none());
        if let Some((reason, synced)) = failure.zip(changed(ConditionType::Synced)) {
            self.warn(reason, synced.message.clone());
        } else if let Some(stalled) = stalled.filter(|_| failure.is_none()) {
            self.warn(Reason::Unhealthy, stalled.message.clone());
        }
        if let Some(held) = changed(ConditionType::PruneHeld).filter(|held| held.status == "True") {
            self.warn(Reason::ApprovalRequired, held.message.clone());
        }
    }
}

pub struct Published {
    pub status: KustomizationSyncStatus,
    at: Option<Instant>,
    backoff: Backoff,
}

impl Published {
    pub fn new(sync: &KustomizationSync) -> Self {
        Self { status: sync.status.clone().unwrap_or_default(), at: None, backoff: Backoff::default() }
    }
}

/// Returns when to come back, if the status is not written yet.
pub async fn publish(
    runtime: &Runtime,
    sync: &KustomizationSync,
    state: &mut State,
    progress: Option<Progress>,
) -> Option<Instant> {
    let api = &runtime.services.api;
    // Until a sweep has ended, the status could call an object clean that has not been checked.
    let sweeping =
        state.work.as_ref().is_some_and(|work| !work.members.sweep.is_empty()) && state.published.at.is_none();
    let postponed = match progress.filter(|_| !sweeping) {
        Some(progress) => write_status(api, sync, state, progress).await,
        None => None,
    };
    set_gauges(sync, state);
    state.journal.summarise_drift();
    for (kind, reason, note) in std::mem::take(&mut state.journal.events) {
        post_event(api, sync, kind, reason, &note).await;
    }
    postponed
}

async fn write_status(api: &Api, sync: &KustomizationSync, state: &mut State, progress: Progress) -> Option<Instant> {
    let report = report(sync, state, progress);
    let failure = if let Progress::Failed(failure) = &report.progress { Some(failure.reason) } else { None };
    let published = &mut state.published;
    let status = status::next(&published.status, report, &now());
    if status != published.status {
        let earliest = published.at.map(|at| at + MINOR_CHANGE_GAP).filter(|earliest| *earliest > Instant::now());
        if earliest.is_some() && status::is_minor_change(&published.status, &status) {
            return earliest;
        }
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": uid_of(sync)},
            {"op": "add", "path": "/status", "value": status},
        ]);
        match api.patch_status(&Resource::of::<KustomizationSync>(), &id_of(sync), &patch).await {
            Ok(answer) => state.parent.learn_from_answer(answer),
            Err(error) if error.is_not_found() => return None,
            Err(error) => {
                tracing::warn!(%error, "cannot write the status");
                return Some(published.backoff.next(Backoff::LONGEST));
            }
        }
        state.journal.compare(&published.status, &status, failure);
        *published = Published { status, at: Some(Instant::now()), backoff: Backoff::default() };
    }
    state.journal.corrections.1.clear();
    None
}

fn report(sync: &KustomizationSync, state: &mut State, mut progress: Progress) -> Report {
    let (work, journal) = (state.work.as_deref(), &mut state.journal);
    journal.forbidden.take_if(|(wanted, _)| work.is_none_or(|work| !work.members.postponed.contains_key(&wanted.id)));
    if let (Progress::Done(_), Some(failure)) = (&progress, explain(&sync.account(), journal.forbidden.as_slice())) {
        progress = Progress::Failed(failure);
    }
    let has_applied = journal.applied.is_some() || state.published.status.last_applied_revision.is_some();
    let current = work
        .filter(|work| work.spec.as_ref().is_some_and(|known| known.metadata.generation == sync.metadata.generation));
    let handled_request = match current {
        Some(work) if !work.finalizing => {
            work.request.clone().filter(|_| !work.tracker.is_busy() && !work.members.has_suspects())
        }
        // Nothing can be done for the request, and this status says why.
        _ => sync.metadata.annotations.as_ref().and_then(|annotations| annotations.get(keys::RECONCILE_AT).cloned()),
    };
    let guarding = current.filter(|work| work.desired.is_some() && (has_applied || !work.members.by_id.is_empty()));
    Report {
        sync: id_of(sync),
        generation: sync.metadata.generation,
        waits_for_health: sync.spec.wait,
        progress,
        attempted: work.and_then(|work| work.tracker.revision()).map(Into::into),
        applied: journal.applied.clone(),
        handled_request,
        members: guarding.map(|work| report_members(sync, work)),
        corrected: journal.corrections.1.clone(),
        holds: work.filter(|work| has_applied || work.finalizing).map(report_holds),
    }
}

fn report_members(sync: &KustomizationSync, work: &Work) -> MemberReport {
    let members = &work.members;
    let mut drift: Vec<_> = members.by_id.values().filter_map(|member| Some(&member.drift.as_ref()?.report)).collect();
    drift.sort_by_key(|drift| &drift.object);
    let mut unhealthy: Vec<_> = members.by_id.values().filter(|member| !member.health.is_current()).collect();
    let failed = |health: &Health| matches!(health, Health::Failed(_));
    unhealthy.sort_unstable_by_key(|member| (!failed(&member.health), member.wanted.order.wave, &member.wanted.id));
    let health_reason = if unhealthy.first().is_some_and(|member| failed(&member.health)) {
        Reason::Unhealthy
    } else if members.unhealthy_since.is_some_and(|since| since.elapsed() >= Duration::from(sync.spec.timeout)) {
        Reason::HealthTimeout
    } else {
        Reason::Progressing
    };
    let first_unhealthy = unhealthy.iter().take(LISTED).map(|member| UnhealthyObject {
        object: (*member.wanted.id).clone(),
        message: shorten(&member.wanted.secrets.redact(member.health.message().unwrap_or("")), HEALTH_CHARACTERS),
    });
    MemberReport {
        managed: work.desired.as_ref().map_or(0, |desired| desired.objects.len()),
        drift: Listing { first: drift.iter().take(LISTED).map(|drift| (*drift).clone()).collect(), total: drift.len() },
        unhealthy: Listing { first: first_unhealthy.collect(), total: unhealthy.len() },
        health_reason,
    }
}

fn report_holds(work: &Work) -> HoldReport {
    let ledger = &work.stored.ledger;
    let held: Vec<_> = ledger.held().collect();
    let first = held
        .iter()
        .take(LISTED_HOLDS)
        .map(|(id, hold)| HeldObject { object: (***id).clone(), reason: hold.to_string() });
    HoldReport { held: Listing { first: first.collect(), total: held.len() }, commit: ledger.held_at().map(Into::into) }
}

fn set_gauges(sync: &KustomizationSync, state: &State) {
    let (metrics, status) = (&state.metrics, &state.published.status);
    let counts = status.objects.unwrap_or_default();
    metrics.ready.set(status.condition(ConditionType::Ready).is_some_and(|ready| ready.status == "True").into());
    metrics.suspended.set(sync.spec.suspend.into());
    metrics.interval.set(Duration::from(sync.spec.interval).as_secs().try_into().unwrap_or(i64::MAX));
    metrics.managed.set(counts.managed.into());
    metrics.drifted.set(counts.drifted.into());
    metrics.held.set(counts.held.into());
}

/// kube's recorder is not used: it merges events of one reason and keeps the first one's text.
async fn post_event(api: &Api, sync: &KustomizationSync, kind: &str, reason: Reason, note: &str) {
    let note = note.replace(char::is_control, " ");
    let event = json!({
        "metadata": {"generateName": format!("{}-", id_of(sync).name)},
        "eventTime": MicroTime(jiff::Timestamp::now()),
        "reportingController": "kusync.dev/controller",
        "reportingInstance": keys::FIELD_MANAGER,
        "action": "Reconcile",
        "type": kind,
        "reason": format!("{reason:?}"),
        "note": note[..note.floor_char_boundary(EVENT_BYTES)],
        "regarding": sync.object_ref(&()),
    });
    if let Err(error) = api.create(&Resource::of::<Event>(), namespace_of(sync), &event, Effect::Write).await {
        tracing::debug!(%error, "cannot record an event");
    }
}
