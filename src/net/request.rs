//! An HTTP request, and what becomes of it at a redirect.

use http::{Method, StatusCode};
use url::{Position, Url};

use super::{Certificates, Error, Response};

const USER_AGENT: &str = concat!("kusync/", env!("CARGO_PKG_VERSION"));
/// The headers that follow a redirect to another host. Any other may be a credential, as GitLab's `private-token` is.
const HARMLESS_HEADERS: [&str; 7] =
    ["accept", "accept-encoding", "git-protocol", "if-modified-since", "if-none-match", "range", "user-agent"];

/// It has no `Debug`, since its URL, headers and body may all be secret.
#[derive(Clone)]
pub struct Request<'a> {
    method: Method,
    url: Url,
    /// Names are in lower case.
    headers: Vec<(String, String)>,
    pub(super) body: Option<&'a [u8]>,
    pub(super) certificates: Certificates,
}

impl<'a> Request<'a> {
    /// A user and password in `url` are not sent; credentials go in a header.
    pub fn new(method: Method, url: Url) -> Self {
        let headers = vec![("user-agent".into(), USER_AGENT.into())];
        Self { method, url, headers, body: None, certificates: Certificates::default() }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post(url: Url, content_type: &str, body: &'a [u8]) -> Self {
        Self::new(Method::POST, url).body(content_type, body)
    }

    pub fn body(self, content_type: &str, body: &'a [u8]) -> Self {
        Self { body: Some(body), ..self.header("content-type", content_type) }
    }

    /// Replaces an earlier header of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        let name = name.to_ascii_lowercase();
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.into()));
        self
    }

    pub fn certificates(self, certificates: Certificates) -> Self {
        Self { certificates, ..self }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub(super) fn is_anonymous(&self) -> bool {
        self.headers.iter().all(|(name, _)| name == "content-type" || HARMLESS_HEADERS.contains(&name.as_str()))
    }

    pub(super) fn head(&self) -> http::request::Builder {
        let uri = self.url.origin().ascii_serialization() + &self.url[Position::BeforePath..Position::AfterQuery];
        let head = http::Request::builder().method(self.method.clone()).uri(uri);
        self.headers.iter().fold(head, |head, (name, value)| head.header(name, value))
    }

    /// The request that `response` sends us on to, if any. One that writes is repeated only as it is, and only to
    /// the same server.
    pub(super) fn redirected(&self, response: &Response) -> Result<Option<Self>, Error> {
        let Some(destination) = response.header("location").filter(|_| response.status().is_redirection()) else {
            return Ok(None);
        };
        let url = self.url.join(destination);
        let url = url.map_err(|cause| Error::invalid(format!("the server redirects to a malformed URL: {cause}")))?;
        if url.scheme() != "https" && url.scheme() != self.url.scheme() {
            return Err(Error::refused("a redirect to an address without TLS is not followed"));
        }
        let same_server = shares_credentials(&self.url, &url);
        let repeats = matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let follows = self.method.is_safe() || (same_server && repeats);
        if !follows {
            return Ok(None);
        }
        let mut next = Self { url, ..self.clone() };
        if !same_server {
            next.headers.retain(|(name, _)| HARMLESS_HEADERS.contains(&name.as_str()));
            next.certificates.client = None;
            next.body = None;
        }
        Ok(Some(next))
    }
}

/// Whether credentials that were given for `from` may go to `to`: the same origin, or its upgrade to HTTPS.
pub fn shares_credentials(from: &Url, to: &Url) -> bool {
    let upgrade = to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    upgrade || from.origin() == to.origin()
}

/// The host comes without the brackets of an IPv6 address.
pub(super) fn host_and_port(url: &Url) -> Result<(&str, u16), Error> {
    let host = url.host_str().map(|host| host.trim_matches(['[', ']']));
    host.zip(url.port_or_known_default()).ok_or_else(|| Error::invalid("the URL names no host and port"))
}
