//! One poll of git for all syncs with the same URL, ref and credentials.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::builder::Builder;
use crate::backoff::Backoff;
use crate::cluster::{Inbox, SharedTasks};
use crate::engine::Failure;
use crate::server::{Metrics, Phase};
use crate::source::{Request, Snapshot};

/// Requests for a fetch that come closer together than this are merged.
const SHORTEST_GAP: Duration = Duration::from_millis(50);
/// The bounds of the longest pause between failed fetches, which is otherwise the interval.
const RETRY_BOUNDS: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(300));

/// The timeout is part of it, so that one sync's short or long timeout is not imposed on another.
type Key = (Request, Duration);

pub struct Polls {
    builder: Arc<Builder>,
    metrics: Arc<Metrics>,
    polls: SharedTasks<Key, Poll>,
}

struct Poll {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    hurry: Notify,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    started: u64,
    finished: u64,
    result: Option<Result<Snapshot, Failure>>,
    subscribers: HashMap<u64, Subscriber>,
    next_subscriber: u64,
}

pub struct Subscriber {
    pub inbox: Arc<Inbox>,
    pub interval: Duration,
    /// Set to the time of each successful fetch.
    pub last_fetch: Option<IntGauge>,
    /// The number of the first fetch whose result is of use.
    pub(super) awaits: u64,
}

/// The poll ends with its last subscription.
pub struct Subscription {
    poll: Arc<Poll>,
    number: u64,
}

impl Subscriber {
    pub fn new(inbox: Arc<Inbox>, interval: Duration, last_fetch: Option<IntGauge>) -> Self {
        Self { inbox, interval, last_fetch, awaits: 0 }
    }
}

impl Polls {
    pub fn new(builder: Arc<Builder>, metrics: Arc<Metrics>) -> Self {
        Self { builder, metrics, polls: SharedTasks::default() }
    }

    /// Subscribes and fetches now: whoever has just made or changed a sync expects what they pushed before that.
    pub fn subscribe(&self, request: &Request, timeout: Duration, subscriber: Subscriber) -> Subscription {
        let key = (request.clone(), timeout);
        let poll = self.polls.share(&key, || {
            let shared = Arc::new(Shared::default());
            let task = tokio::spawn(poll(self.builder.clone(), self.metrics.clone(), key.clone(), shared.clone()));
            Poll { shared, _task: AbortOnDropHandle::new(task) }
        });
        let number = {
            let mut state = poll.shared.state.lock();
            state.next_subscriber += 1;
            let number = state.next_subscriber;
            state.subscribers.insert(number, subscriber);
            number
        };
        let subscription = Subscription { poll, number };
        subscription.refresh();
        subscription
    }

    /// Forgets the polls that have ended, and with them their credentials.
    pub fn tidy(&self) {
        self.polls.tidy();
    }
}

impl Subscription {
    /// How many share the poll, this one included.
    pub fn subscribers(&self) -> usize {
        self.poll.shared.state.lock().subscribers.len()
    }

    /// Fetches as soon as possible. A fetch that is under way may have missed a push, so another follows it.
    pub fn hurry(&self) {
        self.poll.shared.hurry.notify_one();
    }

    /// Fetches as soon as possible, and gives no result until then.
    pub fn refresh(&self) {
        let mut state = self.poll.shared.state.lock();
        let next = state.started + 1;
        if let Some(subscriber) = state.subscribers.get_mut(&self.number) {
            subscriber.awaits = next;
        }
        self.hurry();
    }

    pub fn latest(&self) -> Option<Result<Snapshot, Failure>> {
        let state = self.poll.shared.state.lock();
        state
            .result
            .clone()
            .filter(|_| state.subscribers.get(&self.number).is_some_and(|us| us.awaits <= state.finished))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.poll.shared.state.lock().subscribers.remove(&self.number);
    }
}

async fn poll(builder: Arc<Builder>, metrics: Arc<Metrics>, (request, timeout): Key, shared: Arc<Shared>) {
    let mut backoff = Backoff::default();
    // The first subscriber's own request starts the first fetch.
    shared.hurry.notified().await;
    loop {
        let began = Instant::now();
        shared.state.lock().started += 1;
        let timer = metrics.time(Phase::Fetch);
        let (sources, request) = (builder.sources.clone(), request.clone());
        let fetched = tokio::task::spawn_blocking(move || sources.fetch(&request, timeout)).await;
        let pause = fetched.as_ref().ok().and_then(|fetched| fetched.as_ref().err()?.retry_after());
        let result = fetched.map_err(Failure::from).and_then(|fetched| Ok(fetched?));
        timer.observe_duration();
        let retries = result.as_ref().is_err_and(|failure| failure.transient);
        let interval = shared.state.lock().finish(result);
        let next = if retries {
            backoff.next(interval.clamp(RETRY_BOUNDS.0, RETRY_BOUNDS.1))
        } else {
            backoff = Backoff::default();
            Instant::now() + interval
        };
        let next = next.max(Instant::now() + pause.unwrap_or_default());
        tokio::time::sleep_until(began + SHORTEST_GAP).await;
        let _ = tokio::time::timeout_at(next, shared.hurry.notified()).await;
    }
}

impl State {
    /// Wakes those for whom the result is news, and returns the shortest interval.
    fn finish(&mut self, result: Result<Snapshot, Failure>) -> Duration {
        self.finished = self.started;
        let changed = self.result.as_ref() != Some(&result);
        let now = jiff::Timestamp::now().as_second();
        for subscriber in self.subscribers.values() {
            if let (Ok(_), Some(gauge)) = (&result, &subscriber.last_fetch) {
                gauge.set(now);
            }
            if changed || subscriber.awaits == self.finished {
                subscriber.inbox.wake();
            }
        }
        self.result = Some(result);
        self.subscribers.values().map(|subscriber| subscriber.interval).min().unwrap_or(RETRY_BOUNDS.1)
    }
}
