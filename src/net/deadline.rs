//! The time that one request, or one fetch of many requests, may take.

use std::time::{Duration, Instant};

use super::Error;

/// How long a server may say nothing. While git prepares a pack, it sends a sign of life every five seconds.
pub const SILENCE: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    end: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { end: Instant::now() + timeout.min(LONGEST), timeout }
    }

    pub fn timeout(self) -> Duration {
        self.timeout
    }

    /// The same deadline, or an earlier one that is `limit` from now.
    pub fn within(self, limit: Duration) -> Self {
        Self { end: self.end.min(Instant::now() + limit), ..self }
    }

    pub fn remaining(self) -> Result<Duration, Error> {
        let left = self.end.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(self.missed()) } else { Ok(left) }
    }

    /// How long to wait for the server's next bytes.
    pub fn patience(self) -> Result<Duration, Error> {
        Ok(self.remaining()?.min(SILENCE))
    }

    /// The error for a wait that ran out.
    pub fn missed(self) -> Error {
        // Socket timeouts may fire a tick early.
        if Instant::now() + Duration::from_secs(1) < self.end {
            Error::network(format!("timed out: the server was silent for {SILENCE:?}"))
        } else {
            Error::network(format!("timed out: the server did not finish within {:.0?}", self.timeout))
        }
    }
}
