//! What to fetch.

use std::fmt;

use dialect::range::Range;

use super::charts::Wanted;
use super::error::quote;
use super::location::Location;
use super::{Credentials, Error, ObjectId, oci};
use crate::api::Revision;
use crate::net::{Access, Network};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Request {
    /// A git repository, an `oci://` repository, or a chart repository if `reference` is a chart.
    pub url: String,
    pub reference: Reference,
    pub credentials: Credentials,
    /// Whether a path that leads into a submodule fetches it. Otherwise a submodule is an empty directory.
    pub submodules: bool,
    pub rights: Rights,
}

/// Which addresses a request to a registry or a chart repository may reach. Git's do not depend on who asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rights {
    /// What every tenant may reach.
    #[default]
    Least,
    /// What a sync may reach. It is equal for namespaces with the same rights, so that they share a poll.
    Granted(Access),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reference {
    /// The server's default branch, or a registry's tag `latest`.
    #[default]
    Head,
    Branch(String),
    Tag(String),
    /// The highest tag in a version range.
    Semver(String),
    Commit(String),
    /// Whatever `git fetch` makes of the name: a commit id, a full ref, a tag or a branch.
    Named(String),
    /// `sha256:<hex>`, of a manifest in a registry.
    Digest(String),
    /// The highest version of a chart that `version` allows: a version, a range, a revision or a digest. If it is
    /// empty, any version that is no pre-release.
    Chart {
        name: String,
        version: String,
    },
}

impl Request {
    /// For a chart of the repository at `https://…` or `oci://…`; see [`Reference::Chart`].
    pub fn chart(repository: &str, name: &str, version: &str, credentials: Credentials, access: Access) -> Self {
        let reference = Reference::Chart { name: name.into(), version: version.into() };
        Self { url: repository.into(), reference, credentials, submodules: false, rights: Rights::Granted(access) }
    }

    /// The same source and credentials at one revision, which may be given by its digest or its id alone.
    pub fn at(&self, revision: &str) -> Self {
        let revision = Revision::from(revision);
        let digest = format!("sha256:{}", revision.id());
        let reference = match &self.reference {
            Reference::Chart { name, .. } => {
                Reference::Chart { name: name.clone(), version: Revision::new(revision.name(), &digest).to_string() }
            }
            _ if oci::is_oci(&self.url) => Reference::Digest(digest),
            _ => Reference::Commit(revision.id().into()),
        };
        Self { reference, ..self.clone() }
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = oci::web_url(&self.url).unwrap_or_else(|| self.url.clone());
        let url = Location::parse(&url).map(|location| location.to_string()).unwrap_or_default();
        f.debug_struct("Request").field("url", &url).field("reference", &self.reference).finish_non_exhaustive()
    }
}

impl Rights {
    /// For the `source.url` of a sync with this access. All namespaces share the poll of a git repository.
    pub fn for_source(url: &str, access: Access) -> Self {
        if oci::is_oci(url) { Self::Granted(access) } else { Self::Least }
    }

    pub(super) fn access(&self, network: &Network) -> Access {
        match self {
            Self::Least => network.access(""),
            Self::Granted(access) => access.clone(),
        }
    }
}

impl Reference {
    /// Whether this names one revision for good, so that there is nothing to poll.
    pub fn is_pinned(&self) -> bool {
        match self {
            Self::Commit(id) | Self::Named(id) => ObjectId::parse(id).is_some(),
            Self::Digest(_) => true,
            Self::Chart { version, .. } => Wanted::parse(version).is_ok_and(|wanted| wanted.is_pinned()),
            Self::Head | Self::Branch(_) | Self::Tag(_) | Self::Semver(_) => false,
        }
    }
}

pub(super) fn parse_range(text: &str) -> Result<Range, Error> {
    Range::parse(text).ok_or_else(|| {
        Error::invalid(format!("{:?} is not a version range such as 1.x or >=1.2.0 <2.0.0", quote(text)))
    })
}
