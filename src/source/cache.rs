//! The calls that others make, over everything that one process has fetched.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::charts::Charts;
use super::git::Mirrors;
use super::location::Location;
use super::oci::{Registries, is_oci};
use super::scratch::Scratch;
use super::sharing::Caller;
use super::snapshot::Kind;
use super::{Chart, Credentials, Error, Reference, Request, Snapshot};
use crate::net::{self, Access, Deadline, Network, Policy};

pub struct Config {
    /// Mirrors are made in here, and a later process takes them over. Several processes may share it.
    pub cache_dir: PathBuf,
    pub policy: Policy,
    pub limits: Limits,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Bytes of one fetch, as the server packs them.
    pub repository: u64,
    /// Bytes of all mirrors together.
    pub cache: u64,
    /// Bytes of one downloaded file.
    pub download: u64,
    /// How long a connection, artifact or chart that nothing uses is kept.
    pub idle: Duration,
    /// How long a mirror that nothing uses is kept, if there is room.
    pub unused: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            repository: 1 << 30,
            cache: 3 << 30,
            download: 64 << 20,
            idle: Duration::from_hours(1),
            unused: Duration::from_hours(7 * 24),
        }
    }
}

impl Limits {
    /// For a cache volume of `bytes`. A quarter is left for indexes and charts, since an overfull one evicts the Pod.
    pub fn for_volume(bytes: u64) -> Self {
        let usual = Self::default();
        Self { cache: bytes / 4 * 3, repository: usual.repository.max(bytes / 4), ..usual }
    }
}

#[derive(Clone)]
pub struct Sources {
    network: Network,
    limits: Limits,
    git: Mirrors,
    registries: Arc<Registries>,
    charts: Arc<Charts>,
}

impl Sources {
    pub fn open(config: Config) -> Result<Self, Error> {
        let network = Network::new(config.policy);
        let scratch = Arc::new(Scratch::new(config.cache_dir.clone(), config.limits));
        let registries = Arc::new(Registries::new(scratch.clone()));
        let charts = Arc::new(Charts::new(scratch, registries.clone()));
        let git = Mirrors::open(config.cache_dir, config.limits, &network)?;
        Ok(Self { network, limits: config.limits, git, registries, charts })
    }

    /// Keeps pulled charts below `directory`, which may outlast the rest of the cache.
    #[must_use]
    pub fn keeping_charts_in(self, directory: PathBuf) -> Self {
        let charts = Charts::new(Arc::new(Scratch::new(directory, self.limits)), self.registries.clone());
        Self { charts: Arc::new(charts), ..self }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// What `request` means now. If that is unchanged and still held, it is the same snapshot as before.
    pub fn fetch(&self, request: &Request, timeout: Duration) -> Result<Snapshot, Error> {
        let Request { url, reference, credentials, rights, .. } = request;
        let caller = Caller { access: rights.access(&self.network), credentials: credentials.clone() };
        let deadline = Deadline::after(timeout);
        Ok(Snapshot(match reference {
            Reference::Chart { name, version } => {
                Kind::Chart(Chart::fetch(&self.charts, caller, url, name, version, deadline)?.into())
            }
            _ if is_oci(url) => Kind::Artifact(self.registries.fetch(&caller, url, reference, deadline)?.into()),
            _ => Kind::Commit(self.git.fetch(request, timeout)?),
        }))
    }

    /// Like [`Self::fetch`], for a request from [`Request::chart`].
    pub fn chart(&self, request: &Request, timeout: Duration) -> Result<Arc<Chart>, Error> {
        match self.fetch(request, timeout)?.0 {
            Kind::Chart(chart) => Ok(chart),
            _ => Err(Error::invalid("the request names no chart")),
        }
    }

    /// The content of an HTTP or HTTPS URL.
    pub fn download(
        &self,
        access: &Access,
        url: &str,
        credentials: &Credentials,
        timeout: Duration,
    ) -> Result<Vec<u8>, Error> {
        let Location::Http(url) = Location::parse_public(url)? else {
            return Err(Error::invalid("only https:// and http:// URLs can be downloaded"));
        };
        let response = access.send(credentials.sign(net::Request::get(url)), Deadline::after(timeout))?;
        Ok(response.success("file")?.bytes("file", self.limits.download)?)
    }

    /// Names the commits that syncs have last applied, which the cache gives up last. Other ids are passed over.
    pub fn keep<'a>(&self, commits: impl IntoIterator<Item = &'a str>) {
        self.git.keep(&commits.into_iter().filter_map(super::ObjectId::parse).collect());
    }

    /// Lets go of what has been idle, or takes room that is needed.
    pub fn tidy(&self) {
        self.git.tidy();
        self.registries.tidy(self.limits.idle);
        self.charts.tidy(self.limits.idle);
        self.network.tidy(self.limits.idle);
    }
}
