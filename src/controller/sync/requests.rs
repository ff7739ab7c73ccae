//! What asks a sync to look again: two annotations, and the clock.

use std::time::Duration;

use tokio::time::Instant;

/// How often everything is checked although no watch has reported anything.
const FULL_CHECK: Duration = Duration::from_secs(3600);

pub struct Requests {
    /// The value of `kusync.dev/reconcile-at` that is being answered, or was last.
    pub reconcile: Option<String>,
    /// The last value of `kusync.dev/fetch-at`.
    fetch: Option<String>,
    pub next_full_check: Instant,
}

impl Requests {
    /// `handled` is the request that the status has answered already.
    pub fn new(handled: Option<&str>) -> Self {
        Self { reconcile: handled.map(Into::into), fetch: None, next_full_check: next_full_check() }
    }

    /// Whether to fetch, build and check everything now.
    pub fn take_full_check(&mut self, annotation: Option<&str>) -> bool {
        let is_requested = annotation.is_some() && annotation != self.reconcile.as_deref();
        if is_requested {
            self.reconcile = annotation.map(Into::into);
        }
        let is_due = is_requested || self.next_full_check <= Instant::now();
        if is_due {
            self.next_full_check = next_full_check();
        }
        is_due
    }

    /// Whether to fetch now.
    pub fn take_fetch(&mut self, annotation: Option<&str>) -> bool {
        let is_new = annotation != self.fetch.as_deref();
        if is_new {
            self.fetch = annotation.map(Into::into);
        }
        is_new
    }
}

/// Spread out, so that syncs that started together do not check together.
fn next_full_check() -> Instant {
    Instant::now() + FULL_CHECK.mul_f64(0.75 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn everything_is_checked_once_in_about_an_hour() {
        let mut requests = Requests::new(None);
        for _ in 0..10 {
            let mut minutes = 0;
            while !requests.take_full_check(None) {
                tokio::time::advance(MINUTE).await;
                minutes += 1;
            }
            assert!((45..=75).contains(&minutes), "{minutes}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_request_counts_once_and_puts_the_hourly_check_off() {
        let mut requests = Requests::new(Some("answered"));
        assert!(!requests.take_full_check(Some("answered")));
        tokio::time::advance(MINUTE * 44).await;
        assert!(requests.take_full_check(Some("new")));
        tokio::time::advance(MINUTE * 44).await;
        assert!(!requests.take_full_check(Some("new")));
    }
}
