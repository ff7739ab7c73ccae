//! Pools of kept HTTP connections, which dial only what their route allows.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use http::{Response, Uri};
use parking_lot::Mutex;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, NextTimeout, TcpConnector};
use ureq::{Agent, Body};

use super::address::Reach;
use super::deadline::SILENCE;
use super::{Certificates, Deadline, Error, Request, proxy, tls};

/// A pool for each route, and when it was last used.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<Route, (Agent, Instant)>>);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub certificates: Certificates,
    pub proxy: Option<String>,
    /// Part of the key, so that a tenant is never handed a connection that the operator's sync opened.
    pub reach: Reach,
}

impl Connections {
    pub fn tidy(&self, idle: Duration) {
        self.0.lock().retain(|_, (_, used)| used.elapsed() < idle);
    }

    pub fn send(&self, route: Route, request: &Request<'_>, deadline: Deadline) -> Result<super::Response, Error> {
        let agent = self.agent(route)?;
        let timeout = deadline.remaining()?;
        let response = match request.body {
            Some(body) => run(&agent, request.head().body(body), timeout),
            None => run(&agent, request.head().body(()), timeout),
        };
        Ok(super::Response::new(request, response.map_err(|error| explain(error, deadline))?, deadline))
    }

    fn agent(&self, route: Route) -> Result<Agent, Error> {
        let mut agents = self.0.lock();
        let agent = match agents.get(&route) {
            Some((agent, _)) => agent.clone(),
            None => new_agent(&route)?,
        };
        agents.insert(route, (agent.clone(), Instant::now()));
        Ok(agent)
    }
}

fn new_agent(route: &Route) -> Result<Agent, Error> {
    let config = Agent::config_builder()
        .proxy(route.proxy.as_deref().map(proxy::parse).transpose()?)
        .http_status_as_error(false)
        .max_redirects(0)
        .input_buffer_size(64 << 10)
        .output_buffer_size(32 << 10)
        .max_idle_age(Duration::from_secs(90))
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
        .timeout_per_write(Some(SILENCE))
        .build();
    let connector =
        ConnectProxyConnector::default().chain(TcpConnector::default()).chain(tls::Tls::new(&route.certificates));
    Ok(Agent::with_parts(config, connector, CheckedResolver(route.reach)))
}

fn run(
    agent: &Agent,
    request: http::Result<http::Request<impl ureq::AsSendBody>>,
    timeout: Duration,
) -> Result<Response<Body>, ureq::Error> {
    agent.run(agent.configure_request(request?).timeout_global(Some(timeout)).build())
}

pub fn explain(error: ureq::Error, deadline: Deadline) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};

    match error {
        ureq::Error::Timeout(_) => deadline.missed(),
        ureq::Error::Io(error) => match error.get_ref() {
            Some(cause) if cause.is::<Error>() => error.into(),
            Some(cause) if let Some(cause) = cause.downcast_ref() => tls::explain(cause),
            _ if matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof) => {
                error.into()
            }
            _ => Error::network(format!("cannot reach the server: {error}")),
        },
        ureq::Error::ConnectProxyFailed(cause) => Error::network(format!("the proxy refused to connect: {cause}")),
        ureq::Error::Http(_) | ureq::Error::BadUri(_) => {
            Error::invalid("the URL or a header cannot be used in an HTTP request")
        }
        ureq::Error::Protocol(_) => Error::network("the server's answer is not valid HTTP"),
        other => Error::network(format!("cannot reach the server: {other}")),
    }
}

/// Hands out only addresses that the route allows.
#[derive(Debug)]
struct CheckedResolver(Reach);

impl Resolver for CheckedResolver {
    fn resolve(
        &self,
        uri: &Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        let host = uri.host().unwrap_or_default();
        addresses.iter().try_for_each(|address| self.0.admit(host, address.ip())).map_err(io::Error::from)?;
        Ok(addresses)
    }
}
