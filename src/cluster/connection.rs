//! What all requests to one API server share: the pool of connections and the lanes.

use std::sync::Arc;

use http::{HeaderValue, header};
use parking_lot::Mutex;

use super::Error;
use super::lanes::Lanes;

/// Counts what happens on a connection.
pub trait Observer: Send + Sync {
    /// The code is 0 if no answer came.
    fn request(&self, verb: &str, code: u16);
    /// A watch began to fail, or has ceased to.
    fn watch_failing(&self, kind: &str, failing: bool);
}

pub struct Connection {
    first_client: kube::Client,
    pool: Mutex<Pool>,
    /// What a new pool is made from.
    config: Option<kube::Config>,
    pub(super) lanes: Lanes,
    pub(super) observer: Option<Arc<dyn Observer>>,
}

/// A client with its open connections.
#[derive(Clone)]
pub(super) struct Pool {
    client: kube::Client,
    generation: u64,
}

impl Connection {
    pub fn open(mut config: kube::Config, observer: Option<Arc<dyn Observer>>) -> Result<Arc<Self>, kube::Error> {
        // kube would retry a 503 for minutes, holding a place in a lane all the while.
        config.default_retry = false;
        config.headers.push((header::USER_AGENT, HeaderValue::from_static("kusync")));
        let client = config.clone().try_into()?;
        Ok(Arc::new(Self { config: Some(config), ..Self::over(client, observer) }))
    }

    pub(super) fn over(client: kube::Client, observer: Option<Arc<dyn Observer>>) -> Self {
        let pool = Mutex::new(Pool { client: client.clone(), generation: 0 });
        Self { first_client: client, pool, config: None, lanes: Lanes::default(), observer }
    }

    /// For typed requests, which take no lane and are not retried.
    pub fn client(&self) -> &kube::Client {
        &self.first_client
    }

    pub(super) fn pool(&self) -> Pool {
        self.pool.lock().clone()
    }

    /// Stops using a pool in which a connection went silent. Whatever cut that one off, such as a load balancer that
    /// failed over, has likely cut off the idle ones too, and each would cost a request its whole timeout.
    pub(super) fn abandon(&self, silent: &Pool) {
        let mut pool = self.pool.lock();
        if pool.generation == silent.generation
            && let Some(Ok(client)) = self.config.clone().map(kube::Client::try_from)
        {
            *pool = Pool { client, generation: silent.generation + 1 };
        }
    }
}

impl Pool {
    /// Returns as soon as the head of the answer has come.
    pub async fn send(
        &self,
        request: http::request::Builder,
        body: bytes::Bytes,
    ) -> Result<http::Response<kube::client::Body>, Error> {
        let request = request.body(body.into()).map_err(|error| Error::unanswered(&error))?;
        self.client.send(request).await.map_err(|error| Error::unanswered(&error))
    }
}
