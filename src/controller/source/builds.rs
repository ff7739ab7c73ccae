//! The builds of one sync: which to start, and which result counts.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::builder::{Attempt, BuildInputs, Builder};
use super::claims::Publisher;
use super::site::Surroundings;
use crate::api::Reason;
use crate::backoff::{Backoff, Schedule};
use crate::engine::{Job, Spawner};

/// A build that has run for this long may be stuck, so a newer commit no longer waits for it.
const HEAD_START: Duration = Duration::from_secs(1);
/// A stuck build keeps a thread until its timeout.
const MOST_AT_ONCE: usize = 3;

struct Running {
    inputs: BuildInputs,
    began: Instant,
    job: Job<Arc<Attempt>>,
}

pub struct Builds {
    publisher: Arc<Publisher>,
    /// Oldest first.
    running: Vec<Running>,
    pub last: Option<Arc<Attempt>>,
    /// When to build the same inputs again.
    again: Schedule,
    /// The next build must read everything itself, because something that no commit shows may have changed.
    distrusts_last: bool,
}

fn same(one: &BuildInputs, other: &BuildInputs) -> bool {
    one.snapshot == other.snapshot && one.refers_to_same(other)
}

impl Builds {
    pub fn new(publisher: Publisher) -> Self {
        let publisher = Arc::new(publisher);
        Self { publisher, running: Vec::new(), last: None, again: Schedule::default(), distrusts_last: false }
    }

    /// Checks the signature again, and with `from_scratch` builds again too.
    pub fn repeat(&mut self, from_scratch: bool) {
        self.again.now();
        self.distrusts_last |= from_scratch;
    }

    /// The newest build that has ended since the last call. Older ones that still run are given up.
    pub fn collect(&mut self) -> Option<Arc<Attempt>> {
        let mut newest_first = self.running.iter_mut().enumerate().rev();
        let (position, attempt) = newest_first.find_map(|(position, running)| Some((position, running.job.take()?)))?;
        self.running.drain(..=position);
        if attempt.is_transient() {
            self.again.retry(Duration::from(attempt.inputs.sync.spec.interval).max(Backoff::LONGEST));
        } else {
            self.again.rest();
        }
        self.last = Some(attempt.clone());
        Some(attempt)
    }

    /// Starts to build `inputs`, unless that is done or under way.
    pub fn advance(
        &mut self,
        inputs: &BuildInputs,
        builder: &Arc<Builder>,
        surroundings: impl FnOnce() -> Surroundings,
        spawner: &Spawner,
    ) {
        let may_start = match self.running.last() {
            None => !self.has_built(inputs) || self.again.is_due(),
            Some(newest) => {
                !same(&newest.inputs, inputs)
                    && newest.began.elapsed() >= HEAD_START
                    && self.running.len() < MOST_AT_ONCE
            }
        };
        if !may_start {
            return;
        }
        self.again.begin();
        let is_trusted = !std::mem::take(&mut self.distrusts_last);
        // A signature that was refused says nothing about the files.
        let is_of_files =
            |last: &Arc<Attempt>| !last.result.as_ref().is_err_and(|it| it.reason == Reason::VerificationFailed);
        let earlier = self.last.clone().filter(|last| is_trusted && is_of_files(last));
        let (publisher, builder, built) = (self.publisher.clone(), builder.clone(), inputs.clone());
        let surroundings = surroundings();
        let job = spawner.spawn(async move {
            match Builder::verify(&built).await {
                Ok(()) => publisher.build(&builder, built, earlier, surroundings).await,
                Err(failure) => Attempt::failed(built, failure),
            }
        });
        self.running.push(Running { inputs: inputs.clone(), began: Instant::now(), job });
    }

    pub fn has_built(&self, inputs: &BuildInputs) -> bool {
        self.last.as_ref().is_some_and(|last| same(&last.inputs, inputs))
    }

    pub fn is_working(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn due_times(&self) -> impl Iterator<Item = Instant> + use<> {
        self.again.at().into_iter().chain(self.running.last().map(|newest| newest.began + HEAD_START))
    }
}
