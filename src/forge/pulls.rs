//! Pull requests, which GitLab calls merge requests, as each API describes them.

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub author: String,
    pub branch: String,
    pub target_branch: String,
    /// Absent while the server is still preparing the request.
    pub commit: Option<String>,
    pub labels: Vec<String>,
    /// Its commits may be from someone who cannot push to the repository.
    pub is_fork: bool,
    pub is_open: bool,
}

/// GitHub's form, which Gitea follows.
#[derive(Deserialize)]
pub(super) struct Pull {
    number: u64,
    title: String,
    state: String,
    user: Option<User>,
    labels: Option<Vec<Label>>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: Option<String>,
    /// Absent for a fork that was deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: u64,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
pub(super) struct MergeRequest {
    iid: u64,
    title: String,
    state: String,
    author: Option<Author>,
    labels: Vec<String>,
    source_branch: String,
    target_branch: String,
    sha: Option<String>,
    source_project_id: Option<u64>,
    target_project_id: u64,
}

#[derive(Deserialize)]
struct Author {
    username: String,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        // In Gitea anyone who may read can push a request with no branch and no fork.
        let has_branch = !pull.head.branch.starts_with("refs/");
        Self {
            is_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo || !has_branch,
            is_open: pull.state != "closed",
            number: pull.number,
            title: pull.title,
            author: pull.user.map(|user| user.login).unwrap_or_default(),
            branch: pull.head.branch,
            target_branch: pull.base.branch,
            commit: pull.head.sha.filter(|commit| !commit.is_empty()),
            labels: pull.labels.into_iter().flatten().map(|label| label.name).collect(),
        }
    }
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        Self {
            is_fork: request.source_project_id != Some(request.target_project_id),
            is_open: !matches!(request.state.as_str(), "closed" | "merged"),
            number: request.iid,
            title: request.title,
            author: request.author.map(|author| author.username).unwrap_or_default(),
            branch: request.source_branch,
            target_branch: request.target_branch,
            commit: request.sha,
            labels: request.labels,
        }
    }
}
