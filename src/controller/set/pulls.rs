//! The generator `pullRequests`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use crate::api::{KustomizationSync, KustomizationSyncSet, PullRequestGenerator, Reason, VariableKind, keys};
use crate::cluster::Api;
use crate::controller::source::{Referenced, read_data};
use crate::engine::Failure;
use crate::forge::{Forge, PullRequest};
use crate::net::{self, Deadline, Network};
use crate::plan::set::{Origin, Part};
use crate::source::{Credentials, repository_key};

const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone, Default, PartialEq)]
pub struct Pulls {
    pub open: Vec<Part>,
    /// Those that the server itself has said to be closed, or that no longer qualify.
    pub closed: BTreeSet<u64>,
}

/// Why there is no answer, and how long the server wants to be left alone.
pub struct Unanswered(pub Failure, pub Option<Duration>);

pub struct Asker {
    forge: Forge,
    generator: PullRequestGenerator,
    /// The requests are of the set's own repository.
    is_of_source: bool,
}

/// The credentials for the API. `api` is the set's account, and `source` what its source refers to.
pub async fn login(api: &Api, set: &KustomizationSyncSet, source: Option<&Referenced>) -> Result<Credentials, Failure> {
    let Some(generator) = set.spec.pull_requests() else { return Ok(Credentials::default()) };
    let Some(secret) = &generator.secret_ref else {
        let Some(request) = source.map(|source| &source.request) else { return Ok(Credentials::default()) };
        return Ok(match &generator.url {
            Some(url) => request.credentials.for_url(&request.url, url),
            None => request.credentials.clone(),
        });
    };
    let unusable = |why: String| {
        Failure::lasting(
            Reason::SecretUnavailable,
            format!("pullRequests.secretRef names the Secret {}: {why}", secret.name),
        )
    };
    let data = read_data(api, &set.as_sync(), VariableKind::Secret, &secret.name).await?;
    let data = data.ok_or_else(|| unusable("it does not exist; create it".into()))?;
    Credentials::from_secret(&data).map_err(|error| unusable(error.to_string()))
}

/// The pull requests that these syncs were made for.
pub fn numbers(syncs: &[Arc<KustomizationSync>]) -> BTreeSet<u64> {
    syncs.iter().filter_map(|sync| sync.label(keys::PULL_REQUEST)?.parse().ok()).collect()
}

impl Asker {
    /// `None` if the set has no such generator.
    pub fn new(
        set: &KustomizationSyncSet,
        login: Credentials,
        network: &Network,
    ) -> Result<Option<Arc<Self>>, Failure> {
        let Some(generator) = set.spec.pull_requests().cloned() else { return Ok(None) };
        let source = set.spec.source.as_ref().map_or("", |source| &source.url);
        let url = generator.url.as_deref().unwrap_or(source);
        let access = network.access(&set.id().namespace);
        let forge = Forge::new(url, generator.provider, generator.api.as_deref(), login, access);
        let forge = forge.map_err(|error| Failure::lasting(Reason::InvalidSpec, format!("pullRequests: {error}")))?;
        let is_of_source = repository_key(url) == repository_key(source);
        Ok(Some(Arc::new(Self { forge, generator, is_of_source })))
    }

    /// Each of the `known` requests that the list lacks is asked for by itself before it counts as closed.
    pub async fn ask(self: Arc<Self>, known: BTreeSet<u64>) -> Result<Pulls, Unanswered> {
        let asked = tokio::task::spawn_blocking(move || self.list(&known)).await;
        asked.map_err(|panic| Unanswered(panic.into(), None))?.map_err(|error| {
            let failure = Failure::transient(Reason::FetchFailed, format!("cannot list the pull requests: {error}"));
            Unanswered(failure, error.retry_after())
        })
    }

    fn list(&self, known: &BTreeSet<u64>) -> Result<Pulls, net::Error> {
        let deadline = Deadline::after(TIMEOUT);
        let mut requests = self.forge.open_pull_requests(deadline)?;
        for number in known {
            if !requests.contains_key(number) {
                requests.extend(self.forge.pull_request(*number, deadline)?.map(|request| (*number, request)));
            }
        }
        let (open, others): (Vec<_>, Vec<_>) = requests.into_values().partition(|request| self.admits(request));
        Ok(Pulls {
            open: open.into_iter().map(|request| self.part(request)).collect(),
            closed: others.iter().map(|request| request.number).filter(|number| known.contains(number)).collect(),
        })
    }

    fn admits(&self, request: &PullRequest) -> bool {
        let PullRequestGenerator { labels, target_branch, forks, .. } = &self.generator;
        request.is_open
            && (*forks || !request.is_fork)
            && labels.iter().all(|label| request.labels.contains(label))
            && target_branch.as_ref().is_none_or(|branch| *branch == request.target_branch)
    }

    fn part(&self, request: PullRequest) -> Part {
        let PullRequest { number, title, author, branch, target_branch, commit, labels, .. } = request;
        let key = format!("pull request {number}");
        let origin = Origin::PullRequest { number, commit: commit.clone().filter(|_| self.is_of_source) };
        if commit.is_none() {
            return Part { key, values: Err("the server names no commit for it yet".into()), origin };
        }
        let values = json!({
            "number": number, "title": title, "author": author, "labels": labels,
            "branch": branch, "targetBranch": target_branch, "commit": commit,
        });
        Part::new(key, json!({"pullRequest": values}), origin)
    }
}
