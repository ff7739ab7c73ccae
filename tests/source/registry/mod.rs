//! OCI artifacts and charts, against Gitea with the real flux, oras, helm and cosign.

mod archives;
mod artifacts;
mod charts;
mod cosign;
mod indexes;
mod protocol;
mod publisher;
mod stand_in;

use std::sync::Arc;

use kusync::source::{Chart, Config, Credentials, Error, Limits, Reference, Request, Rights, Snapshot, Sources};
pub use publisher::{Format, Publisher};

use crate::fixtures::{Client, TIMEOUT, secret};

/// What a Secret holds. Nothing stands for no Secret.
type Data<'a> = &'a [(&'a str, &'a str)];

fn credentials(data: Data) -> Credentials {
    if data.is_empty() { Credentials::default() } else { Credentials::from_secret(&secret(data)).unwrap() }
}

fn artifact(sources: &Sources, url: &str, reference: Reference, data: Data) -> Result<Snapshot, Error> {
    let rights = Rights::Granted(sources.network().trusted_access());
    sources.fetch(
        &Request { url: url.into(), reference, credentials: credentials(data), rights, ..Request::default() },
        TIMEOUT,
    )
}

/// Another process, as it were, with the same cache directory.
fn restart(client: &Client) -> Sources {
    let policy = client.network().policy().clone();
    Sources::open(Config { cache_dir: client.cache.path().into(), policy, limits: Limits::default() }).unwrap()
}

fn tag(name: &str) -> Reference {
    Reference::Tag(name.into())
}

/// For the chart `shop`.
fn chart_request(sources: &Sources, repository: &str, version: &str, data: Data) -> Request {
    Request::chart(repository, "shop", version, credentials(data), sources.network().trusted_access())
}

fn chart(sources: &Sources, repository: &str, version: &str, data: Data) -> Result<Arc<Chart>, Error> {
    sources.chart(&chart_request(sources, repository, version, data), TIMEOUT)
}
