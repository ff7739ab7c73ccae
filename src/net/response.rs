//! A server's answer: its status, headers, and a body that is read within a limit.

use std::io::{self, Read};
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use ureq::{Body, BodyReader};
use url::Url;

use super::connections::explain;
use super::{Deadline, Error, ErrorKind, Request};

/// No server puts us off for longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60 * 60);

pub struct Response {
    url: Url,
    anonymous: bool,
    inner: http::Response<Body>,
    deadline: Deadline,
}

impl Response {
    pub(super) fn new(request: &Request<'_>, inner: http::Response<Body>, deadline: Deadline) -> Self {
        Self { url: request.url().clone(), anonymous: request.is_anonymous(), inner, deadline }
    }

    /// Who answered, after redirects.
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers(name).next()
    }

    /// Every value of a header that may be repeated, such as `www-authenticate` or `link`.
    pub fn headers(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.inner.headers().get_all(name).into_iter().filter_map(|value| value.to_str().ok())
    }

    /// Whether the server wants credentials and got none.
    pub fn asks_for_credentials(&self) -> bool {
        self.status() == StatusCode::UNAUTHORIZED && self.anonymous
    }

    pub fn retry_after(&self) -> Option<Duration> {
        pause(self.header("retry-after")?, Timestamp::now())
    }

    /// Turns any status but 2xx into an error about `what`, such as "repository". The body of a failure is not
    /// shown: it may echo our request, or come from a service that the author of the URL has no business reading.
    pub fn success(self, what: &str) -> Result<Self, Error> {
        let retry_after = self.retry_after();
        let (kind, cause) = match self.status().as_u16() {
            200..=299 => return Ok(self),
            401 if self.anonymous => (
                ErrorKind::Authentication,
                format!(
                    "authentication is required at {}, or the {what} does not exist; \
                     check the URL, or name a Secret with credentials for that host in secretRef",
                    self.url.origin().ascii_serialization()
                ),
            ),
            401 => (
                ErrorKind::Authentication,
                "authentication failed; check the username and password, or the bearerToken".into(),
            ),
            // GitHub limits rates with a 403 too.
            status @ (403 | 429) if status == 429 || retry_after.is_some() => {
                (ErrorKind::Network, "the server is limiting the rate of requests".into())
            }
            403 => {
                (ErrorKind::Authentication, format!("access is denied; check that the credentials may use the {what}"))
            }
            404 | 410 => (ErrorKind::NotFound, format!("the {what} was not found; check the URL and the credentials")),
            407 => (ErrorKind::Authentication, "the proxy wants credentials; put them in its URL".into()),
            408 | 500.. => (ErrorKind::Network, "the server failed".into()),
            300..=399 => (ErrorKind::Invalid, "the server redirects the request; use the address it leads to".into()),
            _ => (ErrorKind::Invalid, "the server refused the request".into()),
        };
        Err(Error::new(kind, format!("{cause} (HTTP {})", self.status())).with_retry_after(retry_after))
    }

    /// The body as a stream, which fails past `limit` bytes or the deadline. `Error::from` unpacks its errors.
    pub fn reader(self, what: &str, limit: u64) -> impl Read + Send + use<> {
        let reader = self.inner.into_body().into_reader();
        Stream {
            reader,
            deadline: self.deadline,
            left: limit,
            too_large: Error::too_large(&format!("the {what}"), limit),
        }
    }

    pub fn bytes(self, what: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let mut content = Vec::new();
        self.reader(what, limit).read_to_end(&mut content)?;
        Ok(content)
    }
}

/// `Retry-After` holds seconds or a date.
fn pause(value: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Duration::try_from(date.duration_since(now)).ok()
    };
    Some(value.trim().parse().ok().map(Duration::from_secs).or_else(until_date)?.min(LONGEST_PAUSE))
}

struct Stream {
    reader: BodyReader<'static>,
    deadline: Deadline,
    left: u64,
    too_large: Error,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A build that downloads pays for what it has gathered.
        memory::reserve(0).map_err(io::Error::other)?;
        let count = self.reader.read(buffer).map_err(|error| explain(error.into(), self.deadline))?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(|| self.too_large.clone())?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_given_in_seconds_or_as_a_date_and_lasts_an_hour_at_most() {
        let seconds = |value| pause(value, "2026-10-21T07:28:00Z".parse().unwrap()).map(|pause| pause.as_secs());
        assert_eq!(seconds("120"), Some(120));
        assert_eq!(seconds("Wed, 21 Oct 2026 07:29:30 GMT"), Some(90));
        assert_eq!(seconds("99999999999"), Some(3600));
        assert_eq!(seconds("Wed, 21 Oct 2026 07:00:00 GMT"), None);
        assert_eq!(seconds("-1"), None);
    }
}
