//! A question that is asked again and again, of which the last answer counts.

use std::time::Duration;

use tokio::time::Instant;

use crate::backoff::{Backoff, Schedule};
use crate::engine::{Failure, Job, Spawner};

/// An answer, and when to ask again. Without a time, a failure that may pass is retried and all else stands.
pub type Reply<T> = (Result<T, Failure>, Option<Duration>);

pub struct Inquiry<T> {
    pub schedule: Schedule,
    again: Option<Instant>,
    job: Option<Job<Reply<T>>>,
    pub last: Option<Result<T, Failure>>,
}

impl<T: Send + 'static> Inquiry<T> {
    pub fn due() -> Self {
        Self { schedule: Schedule::due(), again: None, job: None, last: None }
    }

    /// Takes in an answer that has come, and gives the one that it replaces.
    pub fn collect(&mut self) -> Option<Option<Result<T, Failure>>> {
        let (answer, pause) = self.job.as_mut()?.take()?;
        self.job = None;
        self.again = pause.and_then(|pause| Instant::now().checked_add(pause));
        match &answer {
            Err(failure) if failure.transient && pause.is_none() => self.schedule.retry(Backoff::LONGEST),
            _ => self.schedule.rest(),
        }
        Some(self.last.replace(answer))
    }

    /// Asks, if that is due.
    pub fn advance<F: Future<Output = Reply<T>> + Send + 'static>(
        &mut self,
        spawner: &Spawner,
        ask: impl FnOnce() -> F,
    ) {
        if self.job.is_none() && (self.schedule.is_due() || self.again.is_some_and(|at| at <= Instant::now())) {
            self.schedule.begin();
            self.again = None;
            self.job = Some(spawner.spawn(ask()));
        }
    }

    pub fn answer(&self) -> Option<&T> {
        self.last.as_ref()?.as_ref().ok()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.last.as_ref()?.as_ref().err()
    }

    pub fn is_asking(&self) -> bool {
        self.job.is_some()
    }

    pub fn due_times(&self) -> impl Iterator<Item = Instant> + use<T> {
        self.schedule.at().into_iter().chain(self.again)
    }
}
