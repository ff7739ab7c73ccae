//! Whether and when a failed request is sent again.

use std::time::Duration;

use tokio::time::Instant;

use super::{Backoff, Error};

/// Enough that thousands of requests get through a server that throttles every other one.
const THROTTLED_RETRIES: u32 = 20;
const THROTTLED_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const FAULT_RETRIES: u32 = 3;
/// A request that takes this long to fail is no passing fault, and its caller should hear of it.
const FAULT_PATIENCE: Duration = Duration::from_secs(5);

/// What a second copy of a request does if the first took effect and only its answer was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repeat {
    /// Nothing, or it is refused.
    Harmless,
    TakesEffectAgain,
}

/// The retries of one request.
pub(super) struct Retries {
    repeat: Repeat,
    began: Instant,
    throttled: u32,
    faults: u32,
    backoff: Backoff,
}

impl Retries {
    pub fn new(repeat: Repeat) -> Self {
        Self { repeat, began: Instant::now(), throttled: 0, faults: 0, backoff: Backoff::default() }
    }

    /// The pause before the next attempt, or `None` if the error stands. `asked` is the server's `Retry-After`.
    pub fn pause_after(&mut self, error: &Error, asked: Option<Duration>) -> Option<Duration> {
        let worth_it = if error.code == 429 {
            // A throttled request was not looked at, so any may be repeated.
            self.throttled += 1;
            self.throttled <= THROTTLED_RETRIES && self.began.elapsed() < THROTTLED_PATIENCE
        } else {
            self.faults += 1;
            self.repeat == Repeat::Harmless
                && may_pass(error)
                && self.faults <= FAULT_RETRIES
                && self.began.elapsed() < FAULT_PATIENCE + Duration::from_secs(self.throttled.into())
        };
        worth_it.then(|| asked.unwrap_or_else(|| self.backoff.pause(Duration::from_secs(1))).min(LONGEST_PAUSE))
    }
}

/// The API server also answers 500 to what is wrong with an object, and for a webhook that is down or says no.
fn may_pass(error: &Error) -> bool {
    matches!(error.code, 0 | 500 | 502 | 503 | 504)
        && !(error.is_malformed() || error.is_webhook_unreachable() || error.is_denied_by_admission())
}

pub(super) fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    headers.get(http::header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;
    use futures::future::join_all;
    use http::{StatusCode, header};
    use k8s_openapi::api::core::v1::ConfigMap;
    use serde_json::{Value, json};

    use super::*;
    use crate::api::ObjectRef;
    use crate::cluster::scripted::scripted;
    use crate::cluster::{Api, Effect, Resource};

    async fn patch(api: &Api, name: &str, patch: Value) -> Result<Value, Error> {
        let id = ObjectRef::new("", "ConfigMap", "shop", name);
        api.patch(&Resource::of::<ConfigMap>(), &id, &patch, "test", Effect::Write).await
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_is_safe_and_could_pass_is_repeated() {
        let cases = [
            (500, "etcdserver: leader changed", json!({}), 4),
            (500, "etcdserver: leader changed", json!([]), 1),
            (500, "failed to create typed patch object", json!({}), 1),
            (500, "failed calling webhook", json!({}), 1),
            (409, "conflict", json!({}), 1),
            (429, "too many requests", json!([]), 21),
        ];
        for (code, message, body, attempts) in cases {
            let (api, log) = scripted(move |_| (StatusCode::from_u16(code).unwrap(), message).into_response());
            assert_eq!(patch(&api, "one", body).await.unwrap_err().code, code);
            assert_eq!(log.lock().len(), attempts, "{message}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_throttled_request_waits_as_told_and_holds_no_place_meanwhile() {
        let began = Instant::now();
        let (api, log) = scripted(move |url| match url.contains("throttled") && began.elapsed().as_secs() < 7 {
            true => (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "7")]).into_response(),
            false => "{}".into_response(),
        });
        let throttled = join_all((0..100).map(|_| patch(&api, "throttled", json!({}))));
        let (throttled, other_took) = tokio::join!(throttled, async {
            patch(&api, "other", json!({})).await.unwrap();
            began.elapsed()
        });
        assert!(throttled.iter().all(Result::is_ok) && other_took.is_zero());
        assert_eq!(log.lock().len(), 201);
    }
}
