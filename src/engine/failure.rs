//! Why a sync is not making progress, and when to try again.

use std::fmt;
use std::time::{Duration, Instant};

use crate::api::Reason;
use crate::{cluster, render, source};

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// A retry could succeed with the same commit and spec.
    pub transient: bool,
}

impl Failure {
    pub fn transient(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), transient: true }
    }

    pub fn lasting(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), transient: false }
    }

    /// A failed request of the controller's own.
    pub fn request(doing: &str, error: &cluster::Error) -> Self {
        Self::transient(Reason::ApplyFailed, format!("cannot {doing}: {error}"))
    }
}

impl From<source::Error> for Failure {
    fn from(error: source::Error) -> Self {
        let reason =
            if error.kind() == source::ErrorKind::Signature { Reason::VerificationFailed } else { Reason::FetchFailed };
        Self { reason, message: error.to_string(), transient: error.is_transient() }
    }
}

impl From<&render::Error> for Failure {
    fn from(error: &render::Error) -> Self {
        // Nothing polls a remote base that was never reached, so only a retry can find it.
        match error.kind() {
            render::ErrorKind::Fetch => Self::transient(Reason::FetchFailed, error.to_string()),
            _ => Self { reason: Reason::BuildFailed, message: error.to_string(), transient: error.is_transient() },
        }
    }
}

impl From<tokio::task::JoinError> for Failure {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::lasting(Reason::BuildFailed, "internal error while reading the repository; see the controller's log")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Pauses that double with each failure in a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(200);
    /// Short enough that a RoleBinding added by hand is noticed while its author is still watching.
    pub const LONGEST: Duration = Duration::from_secs(20);

    /// Counts a failure, and gives the time of the next attempt.
    pub fn next(&mut self, longest: Duration) -> Instant {
        let pause = (Self::FIRST * (1 << self.failures.min(16))).min(longest);
        self.failures = self.failures.saturating_add(1);
        Instant::now() + pause.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}

/// When some work should next be done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    at: Option<Instant>,
    backoff: Backoff,
}

impl Schedule {
    pub fn now(&mut self) {
        self.at = Some(Instant::now());
    }

    pub fn retry(&mut self, longest: Duration) {
        self.at = Some(self.backoff.next(longest));
    }

    /// The work is under way. The count of failures stays, in case it fails again.
    pub fn begin(&mut self) {
        self.at = None;
    }

    /// Nothing is due until something changes.
    pub fn rest(&mut self) {
        *self = Self::default();
    }

    pub fn is_due(&self) -> bool {
        self.at.is_some_and(|at| at <= Instant::now())
    }

    pub fn at(&self) -> Option<Instant> {
        self.at
    }
}
