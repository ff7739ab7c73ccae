//! When to try again. All times are tokio's, so that tests can pause the clock.

use std::time::Duration;

use tokio::time::Instant;

/// Pauses that double with each failure in a row. Each is shortened at random, so that what failed together does not
/// come back together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    const FIRST: Duration = Duration::from_millis(200);
    /// Short enough that a RoleBinding added by hand is noticed while its author is still watching.
    pub const LONGEST: Duration = Duration::from_secs(20);

    /// Counts a failure, and gives the pause before the next attempt.
    pub fn pause(&mut self, longest: Duration) -> Duration {
        let pause = (Self::FIRST * (1 << self.failures.min(16))).min(longest);
        self.failures = self.failures.saturating_add(1);
        pause.mul_f64(1.0 - fastrand::f64() / 4.0)
    }

    /// The same, as the time of the next attempt.
    pub fn next(&mut self, longest: Duration) -> Instant {
        Instant::now() + self.pause(longest)
    }
}

/// When some work should next be done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schedule {
    at: Option<Instant>,
    backoff: Backoff,
}

impl Schedule {
    /// Work that is due at once.
    pub fn due() -> Self {
        Self { at: Some(Instant::now()), backoff: Backoff::default() }
    }

    pub fn now(&mut self) {
        self.at = Some(Instant::now());
    }

    /// The work has failed. If news came while it ran, it stays due.
    pub fn retry(&mut self, longest: Duration) {
        let next = self.backoff.next(longest);
        self.at.get_or_insert(next);
    }

    /// The work is under way. The count of failures stays, in case it fails again.
    pub fn begin(&mut self) {
        self.at = None;
    }

    /// The work has succeeded. If news came while it ran, it stays due.
    pub fn rest(&mut self) {
        self.backoff = Backoff::default();
    }

    pub fn is_due(&self) -> bool {
        self.at.is_some_and(|at| at <= Instant::now())
    }

    pub fn at(&self) -> Option<Instant> {
        self.at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_double_up_to_the_longest_and_start_over_after_a_success() {
        let mut schedule = Schedule::default();
        let fail = |schedule: &mut Schedule| {
            schedule.begin();
            schedule.retry(Duration::from_secs(1));
            (schedule.at().unwrap() - Instant::now()).as_millis()
        };
        for longest in [200, 400, 800, 1000, 1000] {
            assert!((longest * 3 / 4..=longest).contains(&fail(&mut schedule)));
        }
        schedule.rest();
        assert!(fail(&mut schedule) <= 200);
    }

    #[tokio::test(start_paused = true)]
    async fn news_that_comes_while_the_work_runs_is_not_lost() {
        for end in [Schedule::rest, |schedule: &mut Schedule| schedule.retry(Backoff::LONGEST)] {
            let mut schedule = Schedule::due();
            schedule.begin();
            schedule.now();
            end(&mut schedule);
            assert!(schedule.is_due());
        }
    }
}
