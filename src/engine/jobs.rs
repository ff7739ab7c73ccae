//! Requests that run in the background, and wake their owner when they end.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;

use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::failure::Failure;
use crate::backoff::{Backoff, Schedule};
use crate::cluster::{Api, Inbox};
use crate::plan::Id;

/// Starts the jobs of one owner.
pub struct Spawner {
    pub inbox: Arc<Inbox>,
    /// Each job holds a clone, so the count of references tells how many there are.
    jobs: Arc<()>,
}

/// Work under way. Dropping it cancels the work.
pub struct Job<T> {
    result: oneshot::Receiver<std::thread::Result<T>>,
    _task: AbortOnDropHandle<()>,
    _counted: Arc<()>,
}

impl Spawner {
    pub fn new(inbox: Arc<Inbox>) -> Self {
        Self { inbox, jobs: Arc::default() }
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Job<T> {
        let (sender, result) = oneshot::channel();
        let inbox = self.inbox.clone();
        let task = async move {
            if sender.send(AssertUnwindSafe(work).catch_unwind().await).is_ok() {
                inbox.wake();
            }
        };
        let task = AbortOnDropHandle::new(tokio::spawn(Box::pin(task.in_current_span())));
        Job { result, _task: task, _counted: self.jobs.clone() }
    }

    pub fn is_idle(&self) -> bool {
        Arc::strong_count(&self.jobs) == 1
    }
}

impl<T> Job<T> {
    /// The result, once, if the work has ended. A panic in the work goes on here, so that its owner does not wait for
    /// ever.
    pub fn take(&mut self) -> Option<T> {
        Some(self.result.try_recv().ok()?.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

/// A job that is repeated, with growing pauses, until it succeeds or fails for good.
pub struct Chore<T> {
    job: Option<Job<Result<T, Failure>>>,
    /// It stands until an attempt succeeds.
    failure: Option<Failure>,
    retry: Schedule,
}

impl<T> Default for Chore<T> {
    fn default() -> Self {
        Self { job: None, failure: None, retry: Schedule::default() }
    }
}

impl<T: Send + 'static> Chore<T> {
    /// Starts the work unless it is under way or pausing, and gives its result once it has succeeded. Call this for as
    /// long as the result is needed.
    pub fn run<F>(&mut self, spawner: &Spawner, start: impl FnOnce() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let Some(job) = &mut self.job else {
            if self.failure.is_none() || self.retry.is_due() {
                self.retry.begin();
                self.job = Some(spawner.spawn(start()));
            }
            return None;
        };
        match job.take()? {
            Ok(result) => {
                *self = Self::default();
                Some(result)
            }
            Err(failure) => {
                if failure.transient {
                    self.retry.retry(Backoff::LONGEST);
                }
                self.job = None;
                self.failure = Some(failure);
                None
            }
        }
    }

    pub fn is_working(&self) -> bool {
        self.job.is_some()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.retry.at()
    }
}

/// The requests that one stage has under way, at most one for each object.
pub(super) struct Requests<T>(HashMap<Id, Job<T>>);

impl<T> Default for Requests<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Requests<T> {
    pub fn insert(&mut self, id: Id, job: Job<T>) {
        self.0.insert(id, job);
    }

    pub fn take_finished(&mut self) -> Vec<T> {
        let mut finished = Vec::new();
        self.0.retain(|_, job| job.take().map(|result| finished.push(result)).is_none());
        if self.0.is_empty() {
            self.0.shrink_to_fit();
        }
        finished
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.0.keys()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.len() < Api::CONCURRENCY
    }
}

/// Runs `work` on every item, a bounded number at a time, and yields the results as they come.
pub fn concurrently<T, F: Future>(items: Vec<T>, work: impl FnMut(T) -> F) -> impl Stream<Item = F::Output> {
    futures::stream::iter(items).map(work).buffer_unordered(Api::CONCURRENCY)
}
