//! An API server in memory, for testing timers on a paused clock.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use parking_lot::Mutex;

use super::{Api, Connection};

/// The URLs that were asked for.
pub type Log = Arc<Mutex<Vec<String>>>;

/// `answer` is told the URL.
pub fn scripted(answer: impl FnMut(&str) -> Response + Send + 'static) -> (Api, Log) {
    let log = Log::default();
    let answer = Arc::new(Mutex::new(answer));
    let router = axum::Router::new().fallback({
        let log = log.clone();
        move |request: Request| {
            let url = request.uri().to_string();
            let response = answer.lock()(&url);
            log.lock().push(url);
            std::future::ready(response)
        }
    });
    (Api::new(Arc::new(Connection::over(kube::Client::new(router, "default"), None))), log)
}
