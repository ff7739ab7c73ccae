//! `POST /hook/<namespace>/<name>`: a git host says that something was pushed.
//!
//! The payload is never parsed. A verified delivery only makes the sync fetch, as its next poll would.

pub mod proof;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::routing::post;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use proof::{Check, Proof};

/// The most that GitHub sends. The body is hashed as it arrives, and not kept.
const BODY_LIMIT: u64 = 25 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Answer = (StatusCode, &'static str);

const ACCEPTED: Answer = (StatusCode::ACCEPTED, "fetching\n");
const UNSIGNED: Answer = (
    StatusCode::UNAUTHORIZED,
    "the request has no token or signature; set the webhook's secret to the token in source.webhook.secretRef\n",
);
const REJECTED: Answer =
    (StatusCode::UNAUTHORIZED, "the token or signature is wrong, or no such sync has source.webhook set\n");
const TOO_LARGE: Answer = (StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than the limit of 25 MiB\n");
const INCOMPLETE: Answer = (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in full\n");

/// What the endpoint needs from the controller.
pub trait Hooks: Send + Sync + 'static {
    /// The sync's token, if there is such a sync and it has one. Anyone can cause this call, so it must be cheap.
    fn token(&self, namespace: &str, name: &str) -> impl Future<Output = Option<Vec<u8>>> + Send;

    fn trigger(&self, namespace: &str, name: &str);
}

pub fn router<H: Hooks>(hooks: Arc<H>) -> Router {
    Router::new().route("/hook/{namespace}/{name}", post(deliver::<H>)).with_state(hooks)
}

async fn deliver<H: Hooks>(
    State(hooks): State<Arc<H>>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Answer, Answer> {
    if body.size_hint().lower() > BODY_LIMIT {
        return Err(TOO_LARGE);
    }
    let proofs = Proof::all_in(&headers, jiff::Timestamp::now());
    if proofs.is_empty() {
        return Err(UNSIGNED);
    }
    // Without a token the same work is done with an empty one, so the answer does not tell which syncs exist.
    let token = hooks.token(&namespace, &name).await.unwrap_or_default();
    let token = token.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&token).trim_ascii();
    let mut checks: Vec<Check> = proofs.into_iter().filter_map(|proof| proof.start(token)).collect();
    tokio::time::timeout(BODY_TIMEOUT, read(body, &mut checks)).await.map_err(|_| INCOMPLETE)??;
    if !checks.into_iter().any(Check::passes) || token.is_empty() {
        tracing::debug!(?namespace, ?name, "rejected a webhook");
        return Err(REJECTED);
    }
    hooks.trigger(&namespace, &name);
    Ok(ACCEPTED)
}

async fn read(mut body: Body, checks: &mut [Check]) -> Result<(), Answer> {
    let mut length = 0;
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| INCOMPLETE)?.into_data().unwrap_or_default();
        length += data.len() as u64;
        if length > BODY_LIMIT {
            return Err(TOO_LARGE);
        }
        checks.iter_mut().for_each(|check| check.update(&data));
    }
    Ok(())
}
