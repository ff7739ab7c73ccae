//! The calls of the OCI distribution API that pull.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Arc;

use dialect::range::{Range, tag_version};
use serde::Deserialize;

use super::Address;
use super::address::is_tag;
use super::manifest::{Descriptor, MANIFEST_TYPES, Manifest};
use super::session::Session;
use crate::net::{Deadline, Method, Response, StatusCode};
use crate::source::error::quote;
use crate::source::sharing::{Caller, Poll};
use crate::source::{Digest, Error, ErrorKind};

/// What the distribution spec expects registries to accept.
const MANIFEST_LIMIT: u64 = 4 << 20;
/// Of all pages of a list together.
const LIST_LIMIT: u64 = 8 << 20;
const PAGE_LIMIT: usize = 2000;

/// One repository, as one caller sees it.
pub struct Repository {
    pub address: Address,
    session: Session,
    version_tags: Poll<Arc<[String]>>,
}

impl Repository {
    pub(super) fn new(caller: Caller, address: Address) -> Self {
        Self { session: Session::new(caller, address.clone()), address, version_tags: Poll::default() }
    }

    /// What a tag points to now. It asks with HEAD, which registries do not count as a pull.
    pub fn resolve(&self, tag: &str, deadline: Deadline) -> Result<Digest, Error> {
        if !is_tag(tag) {
            return Err(Error::invalid(format!("{:?} is not a valid tag", quote(tag))));
        }
        let response = self.session.send(Method::HEAD, &format!("manifests/{tag}"), MANIFEST_TYPES, deadline)?;
        if response.status() != StatusCode::METHOD_NOT_ALLOWED
            && let response = response.success(&format!("tag {tag}"))?
            && let Some(digest) = response.header("docker-content-digest").and_then(Digest::parse)
        {
            return Ok(digest);
        }
        // Early versions of the spec did not require that header.
        Ok(Digest::of(&self.manifest_bytes(tag, deadline)?))
    }

    pub fn manifest(&self, digest: Digest, deadline: Deadline) -> Result<Manifest, Error> {
        Manifest::parse(&self.manifest_json(digest, deadline)?)
    }

    pub(super) fn manifest_json(&self, digest: Digest, deadline: Deadline) -> Result<Vec<u8>, Error> {
        let json = self.manifest_bytes(&digest.to_string(), deadline)?;
        Digest::of(&json).must_be(digest, "manifest").map(|()| json)
    }

    /// The manifest at a tag that may well not exist.
    pub(super) fn tagged(&self, tag: &str, deadline: Deadline) -> Result<Option<Manifest>, Error> {
        match self.manifest_bytes(tag, deadline) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => Manifest::parse(&json?).map(Some),
        }
    }

    fn manifest_bytes(&self, reference: &str, deadline: Deadline) -> Result<Vec<u8>, Error> {
        let response = self.session.send(Method::GET, &format!("manifests/{reference}"), MANIFEST_TYPES, deadline)?;
        Ok(response.success(&format!("manifest {reference}"))?.bytes("manifest", MANIFEST_LIMIT)?)
    }

    /// Writes a layer to `sink`, which is of no use unless this succeeds.
    pub fn layer(&self, layer: &Descriptor, limit: u64, sink: impl Write, deadline: Deadline) -> Result<(), Error> {
        if layer.size > limit {
            return Err(Error::too_large("a layer", limit));
        }
        let response = self.session.send(Method::GET, &format!("blobs/{}", layer.digest), "*/*", deadline)?;
        let (digest, _) = Digest::copy(response.success("layer")?.reader("layer", layer.size), sink)?;
        digest.must_be(layer.digest, "layer")
    }

    /// The tags that are versions.
    pub fn version_tags(&self, deadline: Deadline) -> Result<Arc<[String]>, Error> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }

        self.version_tags.get(deadline, |_| {
            let mut tags = BTreeSet::new();
            self.pages("tags/list", "application/json", "repository", deadline, |json| {
                let page: Page = serde_json::from_slice(json)
                    .map_err(|_| Error::invalid("the answer is not a registry's list of tags; check the URL"))?;
                let known = tags.len();
                tags.extend(page.tags.into_iter().flatten());
                // Gitea links to a next page even from the last.
                Ok(tags.len() > known)
            })?;
            Ok(tags.into_iter().filter(|tag| version_of(tag).is_some()).collect())
        })
    }

    /// The manifests that name `subject` as theirs.
    pub(super) fn referrers(&self, subject: Digest, deadline: Deadline) -> Result<Vec<Descriptor>, Error> {
        let mut found = Vec::new();
        let listed =
            self.pages(&format!("referrers/{subject}"), MANIFEST_TYPES, "list of signatures", deadline, |json| {
                found.extend_from_slice(Manifest::parse(json)?.manifests());
                Ok(true)
            });
        match listed {
            Ok(()) => Ok(found),
            Err(error) if error.is_transient() => Err(error),
            // A registry without that API should answer 404, but 400, 401 and 406 occur too. Its clients keep the
            // list under a tag.
            Err(_) => {
                let index = self.tagged(&format!("sha256-{}", subject.hex()), deadline)?;
                Ok(index.map(|index| index.manifests().to_vec()).unwrap_or_default())
            }
        }
    }

    /// Hands each page to `read` while there is a next one and `read` says to go on.
    fn pages(
        &self,
        path: &str,
        accept: &str,
        what: &str,
        deadline: Deadline,
        mut read: impl FnMut(&[u8]) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let mut query = String::new();
        let mut total = 0;
        for _ in 0..PAGE_LIMIT {
            let response =
                self.session.send(Method::GET, &format!("{path}{query}"), accept, deadline)?.success(what)?;
            let next = next_query(&response).filter(|next| *next != query);
            let json = response.bytes("registry's list", LIST_LIMIT)?;
            total += json.len() as u64;
            if total > LIST_LIMIT {
                return Err(Error::too_large("the registry's list", LIST_LIMIT));
            }
            match (read(&json)?, next) {
                (true, Some(next)) => query = next,
                _ => return Ok(()),
            }
        }
        Err(Error::new(ErrorKind::TooLarge, format!("the registry's list has more than {PAGE_LIMIT} pages")))
    }
}

/// Of the link to the next page only the query is used, so that no link leads our token elsewhere.
fn next_query(response: &Response) -> Option<String> {
    let links = response.headers("link").flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (url, _) = links.into_iter().find(|(_, parameters)| parameters.contains("next"))?;
    Some(format!("?{}", url.split_once('?')?.1))
}

/// A tag cannot hold a `+`, so Helm and Flux write `_` for it.
fn version_of(tag: &str) -> Option<semver::Version> {
    tag_version(&tag.replace('_', "+"))
}

pub fn highest_tag<'a>(tags: &'a [String], range: &Range) -> Option<&'a str> {
    let versions = tags.iter().filter_map(|tag| Some((version_of(tag)?, tag.as_str())));
    versions.filter(|(version, _)| range.contains(version)).max().map(|(_, tag)| tag)
}
