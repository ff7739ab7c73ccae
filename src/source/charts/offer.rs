//! Finds the wanted version in an index, or among a registry's tags.

use url::Url;

use super::Wanted;
use super::index::{Index, Release};
use super::version::choose;
use crate::net::Deadline;
use crate::source::oci::{Address, Repository};
use crate::source::{Digest, Error, ErrorKind};

/// A version that a server offers.
pub enum Offer {
    File { version: String, url: Url, digest: Option<Digest> },
    Manifest { version: Option<String>, address: Address, digest: Digest },
}

pub fn find_release<'a>(index: &'a Index, name: &str, wanted: &Wanted) -> Result<&'a Release, Error> {
    let missing = || Error::new(ErrorKind::NotFound, "the repository's index.yaml does not list it");
    let releases = index.releases(name).ok_or_else(missing)?;
    match wanted {
        Wanted::Exact(text) | Wanted::Range(text) | Wanted::Revision { version: Some(text), .. } => {
            choose(text, releases, |release| &release.version)
        }
        Wanted::Revision { version: None, digest } => {
            releases.iter().find(|release| release.digest == Some(*digest)).ok_or_else(|| gone(*digest))
        }
    }
}

pub fn find_tag(repository: &Repository, wanted: &Wanted, deadline: Deadline) -> Result<Offer, Error> {
    let offer = |version: Option<&String>, digest| Offer::Manifest {
        version: version.cloned(),
        address: repository.address.clone(),
        digest,
    };
    let tagged = |version: &String| Ok(offer(Some(version), repository.resolve(&version.replace('+', "_"), deadline)?));
    let text = match wanted {
        Wanted::Revision { version, digest } => return Ok(offer(version.as_ref(), *digest)),
        Wanted::Range(text) => text,
        Wanted::Exact(version) => match tagged(version) {
            // The tag may have a `v` or build metadata.
            Err::<_, Error>(error) if error.kind() == ErrorKind::NotFound => version,
            outcome => return outcome,
        },
    };
    let versions: Vec<String> = repository.version_tags(deadline)?.iter().map(|tag| tag.replace('_', "+")).collect();
    tagged(choose(text, &versions, String::as_str)?)
}

pub fn gone(digest: Digest) -> Error {
    Error::new(ErrorKind::NotFound, format!("the repository does not have it with the digest {digest}"))
}
