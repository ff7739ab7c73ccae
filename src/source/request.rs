//! What to fetch.

use std::fmt;

use super::location::Location;
use super::{Credentials, ObjectId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub url: String,
    pub reference: Reference,
    pub credentials: Credentials,
    /// Whether a path that leads into a submodule fetches it. Otherwise a submodule is an empty directory.
    pub submodules: bool,
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let url = Location::parse(&self.url).map(|location| location.to_string()).unwrap_or_default();
        f.debug_struct("Request").field("url", &url).field("reference", &self.reference).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reference {
    /// The server's default branch.
    #[default]
    Head,
    Branch(String),
    Tag(String),
    /// The highest tag in a version range.
    Semver(String),
    Commit(String),
    /// Whatever `git fetch` makes of the name: a commit id, a full ref, a tag or a branch.
    Named(String),
}

impl Reference {
    /// Whether this names one commit for good, so that there is nothing to poll.
    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Commit(id) | Self::Named(id) if ObjectId::parse(id).is_some())
    }
}
