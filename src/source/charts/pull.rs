//! Finds the wanted version of a chart, and pulls it once for all who share the right to it.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Wanted;
use super::identity::{Home, Identity};
use super::index::{Index, locate};
use super::offer::{Offer, find_release, find_tag, gone};
use super::version::is_version;
use crate::net::{Deadline, Request};
use crate::source::downloads::Downloads;
use crate::source::oci::{self, Address, CHART_LAYER, Registries, Repository};
use crate::source::scratch::Scratch;
use crate::source::sharing::{Caller, Poll, Slots, take_turn};
use crate::source::{Digest, Error, ErrorKind};

/// All chart repositories of one process.
pub struct Charts {
    scratch: Arc<Scratch>,
    registries: Arc<Registries>,
    cache: Downloads,
    indexes: Slots<(Caller, Url), Poll<Index>>,
    polls: Slots<(Identity, Wanted), Poll<Pulled>>,
    /// Held while a version of the chart is downloaded, so that other callers wait for that.
    turns: Slots<Identity, Mutex<()>>,
}

/// What is known of a chart whose archive is in the cache.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pulled {
    pub version: String,
    /// That of the manifest in a registry, and that of the archive otherwise.
    pub digest: Digest,
    archive: Digest,
    /// The `oci://` URL that it came from.
    registry: Option<String>,
}

impl Charts {
    pub fn new(scratch: Arc<Scratch>, registries: Arc<Registries>) -> Self {
        let cache = Downloads::new(scratch.root.join("chart-archives"), scratch.limits.downloads());
        Self { scratch, registries, cache, indexes: Slots::default(), polls: Slots::default(), turns: Slots::default() }
    }

    pub fn tidy(&self, idle: Duration) {
        self.indexes.tidy(idle);
        self.polls.tidy(Duration::ZERO);
        self.turns.tidy(Duration::ZERO);
    }

    /// A pinned version that the cache has needs no network.
    pub(super) fn resolve(&self, chart: &Identity, wanted: &Wanted, deadline: Deadline) -> Result<Pulled, Error> {
        chart.check_host()?;
        let label = match wanted {
            Wanted::Exact(version) => Some(version.clone()),
            Wanted::Revision { digest, .. } => Some(digest.to_string()),
            Wanted::Range(_) => None,
        };
        let pinned = || self.cached(chart, label.as_ref()?);
        if let Some(pulled) = pinned() {
            return Ok(pulled);
        }
        let ask = |_: Option<&Pulled>| {
            if let Some(pulled) = pinned() {
                return Ok(pulled);
            }
            let pulled = self.pull(chart, &self.find(chart, wanted, deadline)?, deadline)?;
            match wanted {
                Wanted::Exact(version) => self.record(chart, version, &pulled)?,
                Wanted::Revision { digest, .. } if *digest != pulled.digest => return Err(gone(*digest)),
                _ => {}
            }
            Ok(pulled)
        };
        self.polls
            .get((chart.clone(), wanted.clone()), Poll::default)
            .get(deadline, ask)
            .map_err(|error| chart.context(error))
    }

    /// The bytes of the archive, pulled again if the cache has lost or damaged them.
    pub(super) fn archive(&self, chart: &Identity, pulled: &Pulled, deadline: Deadline) -> Result<Vec<u8>, Error> {
        let key = chart.archive_key(pulled.archive);
        let is_whole = |bytes: &Vec<u8>| Digest::of(bytes) == pulled.archive;
        match self.cache.read(&key) {
            Some(bytes) if is_whole(&bytes) => return Ok(bytes),
            Some(_) => self.cache.remove(&key),
            None => {}
        }
        self.resolve(
            chart,
            &Wanted::Revision { version: Some(pulled.version.clone()), digest: pulled.digest },
            deadline,
        )?;
        self.cache
            .read(&key)
            .filter(is_whole)
            .ok_or_else(|| chart.context(Error::new(ErrorKind::CacheFull, "the cache has no room for it")))
    }

    pub(super) fn verify(
        &self,
        chart: &Identity,
        pulled: &Pulled,
        keys: &[oci::Key],
        deadline: Deadline,
    ) -> Result<(), Error> {
        let Some(registry) = &pulled.registry else {
            let message =
                "only a chart in an OCI registry can have a cosign signature; use an oci:// repo or remove verify";
            return Err(Error::new(ErrorKind::Signature, message));
        };
        self.registries.verify(&chart.caller_at(registry), &Address::parse(registry)?, pulled.digest, keys, deadline)
    }

    fn repository(&self, chart: &Identity, address: &Address) -> Arc<Repository> {
        self.registries.repository(&chart.caller_at(&address.to_string()), address)
    }

    fn cached(&self, chart: &Identity, label: &str) -> Option<Pulled> {
        let pulled: Pulled = serde_json::from_slice(&self.cache.read(&chart.record_key(label))?).ok()?;
        self.cache.touch(&chart.archive_key(pulled.archive)).then_some(pulled)
    }

    fn record(&self, chart: &Identity, label: &str, pulled: &Pulled) -> Result<(), Error> {
        self.cache.write(&chart.record_key(label), &serde_json::to_vec(pulled).map_err(Error::cache)?)
    }

    fn find(&self, chart: &Identity, wanted: &Wanted, deadline: Deadline) -> Result<Offer, Error> {
        let url = match &chart.home {
            Home::Registry(address) => return find_tag(&self.repository(chart, address), wanted, deadline),
            Home::Repository(url) => url,
        };
        let poll = self.indexes.get((chart.caller.clone(), url.clone()), Poll::default);
        let index = poll.get(deadline, |last| Index::fetch(&chart.caller, url, last, &self.scratch, deadline))?;
        let release = find_release(&index, &chart.name, wanted)?;
        let version = release.version.to_string();
        if !oci::is_oci(&release.url) {
            return Ok(Offer::File { version, url: locate(url, &release.url)?, digest: release.digest });
        }
        let (address, suffix) = Address::parse_tagged(&release.url)?;
        let digest = match suffix.as_deref().and_then(Digest::parse) {
            Some(digest) => digest,
            None => self
                .repository(chart, &address)
                .resolve(&suffix.as_ref().unwrap_or(&version).replace('+', "_"), deadline)?,
        };
        Ok(Offer::Manifest { version: Some(version), address, digest })
    }

    fn pull(&self, chart: &Identity, offer: &Offer, deadline: Deadline) -> Result<Pulled, Error> {
        let cached = || {
            let (label, version) = match offer {
                Offer::File { version, digest, .. } => (digest.map_or(version.clone(), String::from), Some(version)),
                Offer::Manifest { version, digest, .. } => (digest.to_string(), version.as_ref()),
            };
            let pulled = self.cached(chart, &label)?;
            Some(Pulled { version: version.unwrap_or(&pulled.version).clone(), ..pulled })
        };
        if let Some(pulled) = cached() {
            return Ok(pulled);
        }
        let turn = self.turns.get(chart.clone(), Mutex::default);
        let _turn = take_turn(&turn, deadline)?;
        if let Some(pulled) = cached() {
            return Ok(pulled);
        }
        let mut file = self.cache.draft()?;
        let pulled = self.download(chart, offer, file.as_file_mut(), deadline)?;
        self.cache.keep(&chart.archive_key(pulled.archive), file)?;
        self.record(chart, &pulled.digest.to_string(), &pulled)?;
        // A version that is pinned already stays what it was, whatever a range or a digest finds under its name.
        let is_listed = !matches!(offer, Offer::Manifest { version: None, .. });
        if is_listed && self.cached(chart, &pulled.version).is_none() {
            self.record(chart, &pulled.version, &pulled)?;
        }
        self.cache.evict().map_err(Error::cache)?;
        Ok(pulled)
    }

    fn download(&self, chart: &Identity, offer: &Offer, file: &mut File, deadline: Deadline) -> Result<Pulled, Error> {
        let limit = self.scratch.limits.download;
        match offer {
            Offer::File { version, url, digest } => {
                let caller = chart.caller_at(url.as_str());
                let response = caller.access.send(caller.sign(Request::get(url.clone())), deadline)?;
                let (archive, _) = Digest::copy(response.success("chart's archive")?.reader("chart", limit), &*file)?;
                archive.must_be(digest.unwrap_or(archive), "archive")?;
                if !oci::is_gzip(file) {
                    return Err(Error::invalid("the chart's URL in index.yaml does not lead to an archive"));
                }
                Ok(Pulled { version: version.clone(), digest: archive, archive, registry: None })
            }
            Offer::Manifest { version, address, digest } => {
                let repository = self.repository(chart, address);
                let manifest = repository.manifest(*digest, deadline)?;
                let layer = manifest.layers().iter().find(|layer| CHART_LAYER.contains(&layer.media_type.as_str()));
                let layer =
                    layer.ok_or_else(|| Error::invalid("the artifact is not a chart; push it with helm push"))?;
                repository.layer(layer, limit, file, deadline)?;
                let stated = manifest.annotation("org.opencontainers.image.version").filter(|text| is_version(text));
                let version = version.as_deref().or(stated).unwrap_or_default().to_owned();
                Ok(Pulled { version, digest: *digest, archive: layer.digest, registry: Some(address.to_string()) })
            }
        }
    }
}
