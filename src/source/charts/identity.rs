//! Which chart is meant, and who asks for it.

use url::Url;

use crate::source::downloads::Key;
use crate::source::error::quote;
use crate::source::location::Location;
use crate::source::oci::{self, Address};
use crate::source::sharing::Caller;
use crate::source::{Digest, Error};

/// A chart in all its versions, as one caller sees it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    pub caller: Caller,
    pub home: Home,
    pub name: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Home {
    Repository(Url),
    Registry(Address),
}

impl Identity {
    pub fn new(caller: Caller, repository: &str, name: &str) -> Result<Self, Error> {
        if name.is_empty() {
            return Err(Error::invalid("the chart has no name"));
        }
        let home = if oci::is_oci(repository) {
            Home::Registry(Address::parse(&format!("{}/{name}", repository.trim().trim_end_matches('/')))?)
        } else if let Location::Http(mut url) = Location::parse_public(repository)? {
            let path = url.path().trim_end_matches('/').to_owned();
            url.set_path(&path);
            Home::Repository(url)
        } else {
            return Err(Error::invalid("a chart repository's URL must start with https://, http:// or oci://"));
        };
        Ok(Self { caller, home, name: name.into() })
    }

    /// The caller, with no more of their credentials than a server that the index names may have.
    pub fn caller_at(&self, url: &str) -> Caller {
        match &self.home {
            Home::Repository(home) => {
                Caller { credentials: self.caller.credentials.for_url(home.as_str(), url), ..self.caller.clone() }
            }
            Home::Registry(_) => self.caller.clone(),
        }
    }

    pub fn context(&self, error: Error) -> Error {
        error.context(match &self.home {
            Home::Repository(url) => {
                format!("cannot pull chart {} from {}", quote(&self.name), Location::Http(url.clone()))
            }
            Home::Registry(address) => format!("cannot pull chart {address}"),
        })
    }

    pub fn check_host(&self) -> Result<(), Error> {
        let (Home::Repository(url) | Home::Registry(Address { registry: url, .. })) = &self.home;
        self.caller.check_host(url).map_err(|error| self.context(error))
    }

    /// `label` is a version or a digest.
    pub fn record_key(&self, label: &str) -> Key {
        Key::of(("record", self, label))
    }

    pub fn archive_key(&self, archive: Digest) -> Key {
        Key::of(("archive", self, archive))
    }
}
