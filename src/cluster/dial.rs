//! Connections to an API server whose address a sync has given. They go only where that sync may go.

use std::net::SocketAddr;
use std::time::Duration;

use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};
use url::Url;

use crate::net::{self, Access};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Checks what can be known before dialling. Only a proxy's addresses need a lookup, since we dial those of others.
pub(super) async fn admit(server: &Url, access: &Access) -> Result<(), String> {
    let (host, port) = host_and_port(server);
    let (url, access) = (server.clone(), access.clone());
    let checked = match net::proxy_for(server) {
        None => access.check_host(&host, port),
        Some(_) => tokio::task::spawn_blocking(move || access.check_url(&url)).await.map_err(|it| it.to_string())?,
    };
    checked.map_err(|refusal| without_host(&refusal, &host))
}

/// kube's own client would look the host up again after we have checked it, and could then get another address.
pub(super) fn client(mut config: kube::Config, server: &Url, access: &Access) -> Result<kube::Client, kube::Error> {
    if let Some(proxy) = net::proxy_for(server) {
        config.proxy_url = Some(proxy.parse().map_err(|error| kube::Error::Service(Box::new(error)))?);
        return config.try_into();
    }
    let (server, access) = (server.clone(), access.clone());
    let resolver = tower::service_fn(move |_: Name| resolve(server.clone(), access.clone()));
    let mut plain = HttpConnector::new_with_resolver(resolver);
    plain.enforce_http(false);
    plain.set_nodelay(true);
    plain.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = config.rustls_https_connector_with_connector(plain)?;
    let client: Client<_, Body> = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(client);
    Ok(kube::Client::new(service, config.default_namespace))
}

async fn resolve(server: Url, access: Access) -> Result<std::vec::IntoIter<SocketAddr>, BoxError> {
    let (host, port) = host_and_port(&server);
    let addresses: Vec<_> = tokio::net::lookup_host((host.as_str(), port)).await?.collect();
    for address in &addresses {
        access.check_address(&host, port, address.ip()).map_err(|refusal| without_host(&refusal, &host))?;
    }
    Ok(addresses.into_iter())
}

fn host_and_port(server: &Url) -> (String, u16) {
    let host = server.host_str().unwrap_or_default().trim_matches(['[', ']']);
    (host.into(), server.port_or_known_default().unwrap_or_default())
}

/// The host is a value of the Secret.
fn without_host(refusal: &net::Error, host: &str) -> String {
    let message = refusal.to_string();
    let rest = message.split_once(&format!("{host} is ")).map_or("not allowed", |(_, rest)| rest);
    format!("its server is {rest}")
}
