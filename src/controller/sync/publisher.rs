//! Stores a sync's status and posts its events, each as soon as it is worth a request.

use std::sync::Arc;
use std::time::Duration;

use kube::Resource as _;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use super::journal::Journal;
use super::status::{self, Change, Progress, Report};
use crate::api::{KustomizationSync, KustomizationSyncStatus, ObjectRef, now};
use crate::backoff::{Backoff, Schedule};
use crate::cluster::{Api, Digest, Lane, Resource, digest};
use crate::controller::syncs::Syncs;
use crate::engine::{Job, Parent, Spawner};

/// Changes of detail are stored at most this often.
const DETAIL_GAP: Duration = Duration::from_secs(1);
/// A commit that changes nothing for a sync still moves its revision. That is stored at most once in this time for each
/// sync that shares its poll, so that a busy repository costs a bounded number of writes however many syncs it has.
const BOOKKEEPING_GAP_PER_SYNC: Duration = Duration::from_millis(60);
const LONGEST_BOOKKEEPING_GAP: Duration = Duration::from_secs(60);
/// And only after this long, so that the sync for which the commit does change something goes first.
const BOOKKEEPING_DELAY: Duration = Duration::from_millis(300);

pub struct Publisher {
    id: ObjectRef,
    api: Api,
    syncs: Arc<Syncs>,
    /// The status as it should be.
    pub latest: Arc<KustomizationSyncStatus>,
    /// The status that was last stored.
    pub stored: Arc<KustomizationSyncStatus>,
    /// The digest of what the API server made of it. Another one means that someone else has written the status.
    echo: Digest,
    /// The resourceVersion of the sync at the last step.
    version: Option<String>,
    job: Option<Job<Sent>>,
    pacing: Pacing,
}

enum Sent {
    OnlyEvents,
    Stored(Arc<KustomizationSyncStatus>, Digest),
    Failed,
}

/// When the status may next be stored.
#[derive(Default)]
struct Pacing {
    last_write: Option<Instant>,
    last_bookkeeping: Option<Instant>,
    /// Since when `latest` has differed from `stored`.
    stale_since: Option<Instant>,
    retry: Schedule,
    postponed_until: Option<Instant>,
}

impl Pacing {
    /// `sharers` is the number of syncs that a commit moves together.
    fn earliest(&mut self, change: Change, sharers: usize) -> Option<Instant> {
        let stale_since = *self.stale_since.get_or_insert_with(Instant::now);
        let by_change = match change {
            Change::News => None,
            Change::Detail => self.last_write.map(|last| last + DETAIL_GAP),
            Change::Revision => {
                let others = u32::try_from(sharers.saturating_sub(1)).unwrap_or(u32::MAX);
                let gap = BOOKKEEPING_GAP_PER_SYNC.saturating_mul(others).min(LONGEST_BOOKKEEPING_GAP);
                self.last_bookkeeping.map(|last| last + gap).max(Some(stale_since + gap.min(BOOKKEEPING_DELAY)))
            }
        };
        by_change.max(self.retry.at())
    }

    /// Whether to store a change now. If not, `postponed_until` says when.
    fn admits(&mut self, change: Change, sharers: usize) -> bool {
        self.postponed_until = self.earliest(change, sharers).filter(|at| *at > Instant::now());
        if self.postponed_until.is_some() {
            return false;
        }
        self.retry.begin();
        self.stale_since = None;
        self.last_write = Some(Instant::now());
        if change == Change::Revision {
            self.last_bookkeeping = self.last_write;
        }
        true
    }
}

impl Publisher {
    pub fn new(sync: &KustomizationSync, api: &Api, syncs: Arc<Syncs>) -> Self {
        let stored = Arc::new(sync.status.clone().unwrap_or_default());
        Self {
            id: sync.id(),
            api: api.clone(),
            syncs,
            latest: stored.clone(),
            stored,
            echo: digest(&sync.status),
            version: sync.metadata.resource_version.clone(),
            job: None,
            pacing: Pacing::default(),
        }
    }

    /// Takes in a write that has ended, and a status that someone else has written.
    pub fn absorb(&mut self, sync: &KustomizationSync, parent: &Parent) {
        if let Some(sent) = self.job.as_mut().and_then(Job::take) {
            self.job = None;
            match sent {
                Sent::OnlyEvents => {}
                Sent::Failed => self.pacing.retry.retry(Backoff::LONGEST),
                Sent::Stored(status, echo) => {
                    self.stored = status;
                    self.echo = echo;
                    self.pacing.retry.rest();
                }
            }
        }
        if self.version == sync.metadata.resource_version {
            return;
        }
        if self.job.is_none() {
            self.version.clone_from(&sync.metadata.resource_version);
            if !parent.is_ahead_of(&sync.metadata) && self.is_foreign(sync) {
                self.stored = Arc::new(sync.status.clone().unwrap_or_default());
                self.latest = self.stored.clone();
                self.echo = digest(&sync.status);
            }
        }
        self.share(sync);
    }

    /// Whether the sync's status is not the one that this process last stored or found.
    pub fn is_foreign(&self, sync: &KustomizationSync) -> bool {
        digest(&sync.status) != self.echo
    }

    /// Works out the status that tells what a step found.
    pub fn report(&mut self, sync: &KustomizationSync, report: Report, journal: &mut Journal) {
        let failure = if let Progress::Failed(failure) = &report.progress { Some(failure.reason) } else { None };
        let status = status::next(&self.latest, report, &now());
        if status != *self.latest {
            journal.compare(&self.latest, &status, failure);
            self.latest = Arc::new(status);
            self.share(sync);
        }
    }

    /// Lets the syncs that wait for this one see its status before it is stored.
    fn share(&self, sync: &KustomizationSync) {
        let is_ahead = sync.status.as_ref() != Some(&self.latest);
        let ahead = is_ahead.then(|| KustomizationSync { status: Some((*self.latest).clone()), ..sync.clone() });
        self.syncs.set_ahead(&self.id, ahead);
    }

    /// Sends what is due. With `is_awaited`, someone is known to be waiting for the status.
    pub fn advance(
        &mut self,
        sync: &KustomizationSync,
        parent: &Arc<Parent>,
        journal: &mut Journal,
        (sharers, is_awaited): (usize, bool),
        spawner: &Spawner,
    ) {
        if self.job.is_some() {
            return;
        }
        let change = match status::change(&self.stored, &self.latest) {
            Some(Change::Revision) if is_awaited || journal.has_changed_members => Some(Change::News),
            other => other,
        };
        let status = change.filter(|change| self.pacing.admits(*change, sharers)).map(|_| self.latest.clone());
        journal.has_changed_members &= status.is_none();
        let events = journal.take_events();
        if status.is_none() && events.is_empty() {
            return;
        }
        // The end of a rollout is what people and other tools wait for.
        let lane = if change == Some(Change::News) { Lane::Bulk } else { Lane::Bookkeeping };
        let (api, parent, regarding) = (self.api.clone(), parent.clone(), sync.object_ref(&()));
        self.job = Some(spawner.spawn(async move {
            let sent = match status {
                Some(status) => store(&api.in_lane(lane), &parent, status).await,
                None => Sent::OnlyEvents,
            };
            for event in events {
                event.post(&api.in_lane(Lane::Bookkeeping), &regarding).await;
            }
            sent
        }));
    }

    /// Whether this process has stored a status of the sync yet.
    pub fn has_written(&self) -> bool {
        self.pacing.last_write.is_some()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.pacing.postponed_until.or(self.pacing.retry.at())
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        self.syncs.set_ahead(&self.id, None);
    }
}

async fn store(api: &Api, parent: &Parent, status: Arc<KustomizationSyncStatus>) -> Sent {
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": parent.uid()},
        {"op": "add", "path": "/status", "value": *status},
    ]);
    match api.patch_status(&Resource::of::<KustomizationSync>(), parent.id(), &patch).await {
        Ok(answer) => {
            let echo = digest(&KustomizationSyncStatus::deserialize(&answer["status"]).ok());
            parent.learn_from_answer(answer);
            Sent::Stored(status, echo)
        }
        Err(error) => {
            if !error.is_not_found() {
                tracing::warn!(%error, "cannot write the status");
            }
            Sent::Failed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often one of `sharers` syncs stores its status, if this change comes every second for a minute.
    async fn writes_in_a_minute(change: Change, sharers: usize) -> usize {
        let mut pacing = Pacing::default();
        let mut writes = 0;
        let mut is_stale = false;
        for tenth in 0..1200 {
            is_stale |= tenth < 600 && tenth % 10 == 0;
            if is_stale && pacing.admits(change, sharers) {
                is_stale = false;
                writes += 1;
            }
            tokio::time::advance(Duration::from_millis(100)).await;
        }
        assert!(!is_stale, "the last change was never stored");
        writes
    }

    #[tokio::test(start_paused = true)]
    async fn a_commit_every_second_costs_three_hundred_syncs_fewer_than_two_thousand_writes() {
        assert!(writes_in_a_minute(Change::Revision, 300).await * 300 < 2000);
    }

    #[tokio::test(start_paused = true)]
    async fn news_and_the_revision_of_a_lone_sync_are_never_put_off() {
        assert_eq!(writes_in_a_minute(Change::News, 300).await, 60);
        assert_eq!(writes_in_a_minute(Change::Revision, 1).await, 60);
    }
}
