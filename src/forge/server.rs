//! Requests to the server of one repository.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::endpoint::Endpoint;
use super::pulls::{MergeRequest, Pull, PullRequest};
use crate::api::Provider;
use crate::net::{Access, Deadline, Error, ErrorKind, Request, Response};
use crate::source::Credentials;

const LARGEST_ANSWER: u64 = 16 << 20;
const MOST_PAGES: usize = 100;
/// The most that Gitea puts on a page. The others allow twice as many.
const PAGE_SIZE: usize = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct Forge {
    access: Access,
    credentials: Credentials,
    candidates: Vec<Endpoint>,
    /// The candidate that has answered.
    found: OnceLock<Endpoint>,
}

impl Forge {
    /// `url` is what git clones. This makes no request.
    pub fn new(
        url: &str,
        provider: Option<Provider>,
        api: Option<&str>,
        credentials: Credentials,
        access: Access,
    ) -> Result<Self, Error> {
        Ok(Self { access, credentials, candidates: Endpoint::candidates(url, provider, api)?, found: OnceLock::new() })
    }

    /// By number. One that moves to an earlier page meanwhile is missed, so absence from this proves nothing.
    pub fn open_pull_requests(&self, deadline: Deadline) -> Result<BTreeMap<u64, PullRequest>, Error> {
        if let Some(endpoint) = self.found.get() {
            return self.list(endpoint, deadline);
        }
        let mut errors = Vec::new();
        for endpoint in &self.candidates {
            match self.list(endpoint, deadline) {
                Ok(open) => {
                    self.found.get_or_init(|| endpoint.clone());
                    return Ok(open);
                }
                Err(error) if error.kind() == ErrorKind::Network => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        // The APIs that the server lacks say "not found", which tells least.
        let telling = errors.into_iter().min_by_key(|error| error.kind() == ErrorKind::NotFound);
        Err(telling.unwrap_or_else(unknown_server))
    }

    /// `None` if the server has no such request. Call this after [`Self::open_pull_requests`].
    pub fn pull_request(&self, number: u64, deadline: Deadline) -> Result<Option<PullRequest>, Error> {
        let endpoint = self.found.get().ok_or_else(unknown_server)?;
        let get = |collection| self.get(endpoint, &format!("{collection}/{number}"), deadline);
        let found = match endpoint.provider {
            Provider::GitLab => get("merge_requests").and_then(decode::<MergeRequest>).map(Into::into),
            Provider::GitHub | Provider::Gitea => get("pulls").and_then(decode::<Pull>).map(Into::into),
        };
        match found {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Oldest first, so that a new request moves none to another page.
    fn list(&self, endpoint: &Endpoint, deadline: Deadline) -> Result<BTreeMap<u64, PullRequest>, Error> {
        let path = match endpoint.provider {
            Provider::GitHub => "pulls?state=open&sort=created&direction=asc&per_page=100",
            Provider::GitLab => "merge_requests?state=opened&order_by=created_at&sort=asc&per_page=100",
            Provider::Gitea => "pulls?state=open&sort=oldest&limit=50",
        };
        let mut open = BTreeMap::new();
        for number in 1..=MOST_PAGES {
            let response = self.get(endpoint, &format!("{path}&page={number}"), deadline)?;
            let has_links = response.header("link").is_some();
            let has_next = response.headers("link").any(|link| link.contains("rel=\"next\""));
            let page: Vec<PullRequest> = match endpoint.provider {
                Provider::GitLab => decode::<Vec<MergeRequest>>(response)?.into_iter().map(Into::into).collect(),
                _ => decode::<Vec<Pull>>(response)?.into_iter().map(Into::into).collect(),
            };
            // A proxy may drop the links, so without any a long page is not taken for the last.
            let is_last = if has_links { !has_next } else { page.len() < PAGE_SIZE };
            open.extend(page.into_iter().map(|request| (request.number, request)));
            if is_last {
                return Ok(open);
            }
        }
        Err(Error::new(ErrorKind::TooLarge, format!("the open pull requests fill more than {MOST_PAGES} pages")))
    }

    fn get(&self, endpoint: &Endpoint, path: &str, deadline: Deadline) -> Result<Response, Error> {
        // Only Gitea's API takes a user's password, and it takes a token in its place too.
        let credentials = self.credentials.for_api(endpoint.provider != Provider::Gitea);
        let request = credentials.sign(Request::get(endpoint.url(path)?).header("accept", "application/json"));
        let response = self.access.send(request, deadline)?;
        match exhausted_for(&response) {
            Some(pause) => {
                let error = Error::network("the server's limit on requests is used up; raise interval, or use a token");
                Err(error.with_retry_after(Some(pause)))
            }
            None => response.success("repository"),
        }
    }
}

/// GitHub tells when its hourly limit ends only in headers of its own.
fn exhausted_for(response: &Response) -> Option<Duration> {
    let is_exhausted = !response.status().is_success() && response.header("x-ratelimit-remaining") == Some("0");
    let reset: i64 = response.header("x-ratelimit-reset").filter(|_| is_exhausted)?.parse().ok()?;
    let seconds = reset.saturating_sub(jiff::Timestamp::now().as_second()).max(1);
    Some(Duration::from_secs(seconds.unsigned_abs()).min(LONGEST_PAUSE))
}

/// The error does not quote the answer, which may be of a service that the author of the URL may not read.
fn decode<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    serde_json::from_slice(&response.bytes("answer", LARGEST_ANSWER)?).map_err(|_| unknown_server())
}

fn unknown_server() -> Error {
    Error::invalid("the answer is not that of GitHub, GitLab or Gitea; if the server is up, check provider and api")
}
