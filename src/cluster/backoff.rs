//! Pauses between attempts.

use std::time::Duration;

/// Pauses that double with each failure in a row. Each is shortened at random, so that what failed together does not
/// come back together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(200);

    /// Counts a failure, and gives the pause before the next attempt.
    pub fn pause(&mut self, longest: Duration) -> Duration {
        let pause = (Self::FIRST * (1 << self.failures.min(16))).min(longest);
        self.failures = self.failures.saturating_add(1);
        pause.mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}
