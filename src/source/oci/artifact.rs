//! Which artifact a request means, pulled once for all who hold it.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hash;
use std::io::{self, Write};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::cosign::verify;
use super::manifest::Manifest;
use super::repository::highest_tag;
use super::tree::Tree;
use super::unpack::Unpacker;
use super::{Address, Key, Repository};
use crate::net::Deadline;
use crate::source::downloads::{self, Downloads};
use crate::source::error::quote;
use crate::source::request::parse_range;
use crate::source::scratch::{Scratch, Share};
use crate::source::sharing::{Caller, Slots, take_turn};
use crate::source::{Digest, Error, ErrorKind, Reference};

/// Bytes of one artifact, packed or unpacked.
const SIZE_LIMIT: u64 = 256 << 20;
/// How many unusable artifacts of one repository are remembered, so that polls do not pull them again.
const REFUSALS_KEPT: usize = 64;

/// All repositories of one process.
pub struct Registries {
    scratch: Arc<Scratch>,
    /// Manifests and layers. Some registries delete them once their tag moves, while a sync still needs them.
    downloads: Arc<Downloads>,
    shelves: Slots<(Caller, Address), Shelf>,
}

/// What has been pulled from one repository.
struct Shelf {
    caller: Caller,
    downloads: Arc<Downloads>,
    repository: Arc<Repository>,
    pulled: Mutex<HashMap<Digest, Result<Weak<Contents>, Error>>>,
    /// Polls run side by side, but artifacts arrive and are verified one at a time.
    pulling: Mutex<()>,
}

/// An artifact under the name that it was asked for.
pub struct Artifact {
    /// `v1@sha256:<hex>`, or `sha256:<hex>`.
    pub revision: String,
    pub digest: Digest,
    pub contents: Arc<Contents>,
    shelf: Arc<Shelf>,
    timeout: Duration,
}

pub struct Contents {
    pub tree: Tree,
    pub origin: Origin,
    _share: Share,
}

/// What an artifact says that it was made from. Whoever pushed it wrote this; nothing has checked it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// `org.opencontainers.image.source`: the URL of a git repository.
    pub url: Option<String>,
    /// `org.opencontainers.image.revision`, such as `main@sha1:<hex>`.
    pub revision: Option<String>,
}

impl Origin {
    /// The commit id that ends the revision: `main@sha1:<hex>`, `main/<hex>` or `<hex>`.
    pub fn commit(&self) -> Option<&str> {
        let id = self.revision.as_ref()?.rsplit([':', '/', '@']).next()?;
        (id.len() == 40 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(id)
    }
}

impl Registries {
    pub fn new(scratch: Arc<Scratch>) -> Self {
        let downloads = Arc::new(Downloads::new(scratch.root.join("artifacts"), scratch.limits.downloads()));
        Self { scratch, downloads, shelves: Slots::default() }
    }

    pub fn repository(&self, caller: &Caller, address: &Address) -> Arc<Repository> {
        self.shelf(caller, address).repository.clone()
    }

    pub fn verify(
        &self,
        caller: &Caller,
        address: &Address,
        digest: Digest,
        keys: &[Key],
        deadline: Deadline,
    ) -> Result<(), Error> {
        self.shelf(caller, address).verify(digest, keys, deadline)
    }

    fn shelf(&self, caller: &Caller, address: &Address) -> Arc<Shelf> {
        self.shelves.get((caller.clone(), address.clone()), || Shelf {
            caller: caller.clone(),
            downloads: self.downloads.clone(),
            repository: Arc::new(Repository::new(caller.clone(), address.clone())),
            pulled: Mutex::default(),
            pulling: Mutex::default(),
        })
    }

    pub fn fetch(
        &self,
        caller: &Caller,
        url: &str,
        reference: &Reference,
        deadline: Deadline,
    ) -> Result<Artifact, Error> {
        let address = Address::parse(url)?;
        let shelf = self.shelf(caller, &address);
        let fetched = shelf.resolve(reference, deadline).and_then(|(revision, digest)| {
            let contents = shelf.contents(digest, &self.scratch, deadline)?;
            Ok(Artifact { revision, digest, contents, shelf, timeout: deadline.timeout() })
        });
        fetched.map_err(|error| error.context(format!("cannot fetch {address}")))
    }

    pub fn tidy(&self, idle: Duration) {
        self.shelves.tidy(idle);
    }
}

impl Shelf {
    /// The revision and the digest that `reference` means now.
    fn resolve(&self, reference: &Reference, deadline: Deadline) -> Result<(String, Digest), Error> {
        self.caller.check_host(&self.repository.address.registry)?;
        let tag = match reference {
            Reference::Head => "latest".to_owned(),
            Reference::Tag(tag) | Reference::Named(tag) => tag.clone(),
            Reference::Semver(text) => {
                let range = parse_range(text)?;
                let tags = self.repository.version_tags(deadline)?;
                let missing = || Error::new(ErrorKind::NotFound, format!("no tag is a version in the range {text:?}"));
                highest_tag(&tags, &range).ok_or_else(missing)?.to_owned()
            }
            Reference::Digest(text) => {
                return Digest::try_from(text.clone()).map(|digest| (digest.to_string(), digest));
            }
            Reference::Branch(_) | Reference::Commit(_) | Reference::Chart { .. } => {
                return Err(Error::invalid(
                    "a registry has no branches or commits; use ref.tag, ref.semver or ref.digest",
                ));
            }
        };
        let digest = self.repository.resolve(&tag, deadline)?;
        Ok((format!("{tag}@{digest}"), digest))
    }

    fn key(&self, content: impl Hash) -> downloads::Key {
        downloads::Key::of((&self.caller, &self.repository.address, content))
    }

    /// A good verdict is kept, so that a pinned version needs no network for it either.
    fn verify(&self, digest: Digest, keys: &[Key], deadline: Deadline) -> Result<(), Error> {
        let verdict = self.key((digest, "is signed by one of", keys));
        if self.downloads.touch(&verdict) {
            return Ok(());
        }
        let _turn = take_turn(&self.pulling, deadline)?;
        if !self.downloads.touch(&verdict) {
            verify(&self.repository, digest, keys, deadline)?;
            self.downloads.write(&verdict, b"")?;
        }
        Ok(())
    }

    fn find(&self, digest: Digest) -> Option<Result<Arc<Contents>, Error>> {
        self.pulled.lock().get(&digest)?.clone().map(|contents| contents.upgrade()).transpose()
    }

    fn contents(&self, digest: Digest, scratch: &Arc<Scratch>, deadline: Deadline) -> Result<Arc<Contents>, Error> {
        if let Some(known) = self.find(digest) {
            return known;
        }
        let _turn = take_turn(&self.pulling, deadline)?;
        if let Some(known) = self.find(digest) {
            return known;
        }
        let json = self.downloads.open(&self.key(digest), digest, |mut file| {
            file.write_all(&self.repository.manifest_json(digest, deadline)?).map_err(Error::cache)
        })?;
        let manifest = Manifest::parse(io::read_to_string(json).unwrap_or_default().as_bytes());
        let outcome = manifest.and_then(|manifest| self.pull(&manifest, scratch, deadline));
        self.downloads.evict().map_err(Error::cache)?;
        let contents = outcome?.map(Arc::new);
        let mut pulled = self.pulled.lock();
        let keeps_refusals = pulled.len() < REFUSALS_KEPT;
        pulled.retain(|_, known| known.as_ref().map_or(keeps_refusals, |contents| contents.strong_count() > 0));
        pulled.insert(digest, contents.as_ref().map(Arc::downgrade).map_err(Clone::clone));
        contents
    }

    /// The inner error is a fault of the artifact itself, which pulling it again cannot mend.
    fn pull(
        &self,
        manifest: &Manifest,
        scratch: &Arc<Scratch>,
        deadline: Deadline,
    ) -> Result<Result<Contents, Error>, Error> {
        let limit = SIZE_LIMIT.min(scratch.limits.repository);
        let layers = match manifest.contents() {
            Ok(layers) => layers,
            Err(error) => return Ok(Err(error)),
        };
        if layers.iter().fold(0, |sum, (layer, _)| layer.size.saturating_add(sum)) > limit {
            return Ok(Err(Error::too_large("the artifact", limit)));
        }
        let mut unpacker = Unpacker::new(scratch.file()?, limit);
        for (layer, content) in layers {
            // Nothing is unpacked before its digest has been checked.
            let download = |file: &File| self.repository.layer(layer, limit, file, deadline);
            let file = self.downloads.open(&self.key(layer.digest), layer.digest, download)?;
            match unpacker.add(&content, file, layer.size) {
                Err(error) if !error.is_transient() => return Ok(Err(error)),
                outcome => outcome?,
            }
        }
        let annotation = |name| manifest.annotation(&format!("org.opencontainers.image.{name}")).map(quote);
        let origin = Origin { url: annotation("source"), revision: annotation("revision") };
        Ok(Ok(Contents { tree: unpacker.tree, origin, _share: scratch.share(unpacker.size)? }))
    }
}

impl Artifact {
    pub fn verify(&self, keys: &[Key]) -> Result<(), Error> {
        self.shelf.verify(self.digest, keys, Deadline::after(self.timeout))
    }
}
