//! Pull requests on stand-ins for GitHub and GitLab, which answer as the documentation of their APIs says.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use kusync::api::Provider::{self, GitHub, GitLab};
use kusync::forge::Forge;
use kusync::net::{Deadline, Network, Policy};
use kusync::source::Credentials;
use serde_json::{Value, json};

use crate::TestSet;
use crate::support::{World, config_map, eventually_eq};

const TOKEN: &str = "secret-token";
/// The one request that is from a fork.
const FORK: u64 = 7;

#[derive(Default)]
struct State {
    open: BTreeSet<u64>,
    /// Open, but missed by the list, as when paging meets a change.
    unlisted: BTreeSet<u64>,
    is_limited: bool,
    is_in_maintenance: bool,
}

/// Serves the repository `team/shop` for as long as it is held.
struct StandIn {
    url: String,
    state: Arc<Mutex<State>>,
    _runtime: tokio::runtime::Runtime,
}

impl StandIn {
    fn start(provider: Provider, open: impl IntoIterator<Item = u64>) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/team/shop.git", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { open: open.into_iter().collect(), ..State::default() }));
        let shared = state.clone();
        let handle = move |uri: Uri, headers: HeaderMap| {
            std::future::ready(answer(provider, &shared.lock().unwrap(), &uri, &headers))
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self { url, state, _runtime: runtime }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock().unwrap());
    }
}

fn answer(provider: Provider, state: &State, uri: &Uri, headers: &HeaderMap) -> Response {
    let collection = match provider {
        GitLab => "/api/v4/projects/team%2Fshop/merge_requests",
        _ => "/api/v3/repos/team/shop/pulls",
    };
    let Some(rest) = uri.path().strip_prefix(collection) else { return StatusCode::NOT_FOUND.into_response() };
    let reset = (jiff::Timestamp::now().as_second() + 600).to_string();
    if headers.get("authorization").is_none_or(|value| *value != format!("Bearer {TOKEN}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    } else if state.is_in_maintenance {
        return "<html>Back soon</html>".into_response();
    } else if state.is_limited && provider == GitLab {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "600")]).into_response();
    } else if state.is_limited {
        let limits = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", reset.as_str())];
        return (StatusCode::FORBIDDEN, limits).into_response();
    } else if let Some(number) = rest.strip_prefix('/') {
        return describe(provider, number.parse().unwrap(), state).to_string().into_response();
    }
    let query: HashMap<_, _> = url::form_urlencoded::parse(uri.query().unwrap().as_bytes()).collect();
    assert_eq!(query["state"], if provider == GitLab { "opened" } else { "open" });
    let (page, size): (usize, usize) = (query["page"].parse().unwrap(), query["per_page"].parse().unwrap());
    let listed: Vec<_> = state.open.difference(&state.unlisted).map(|it| describe(provider, *it, state)).collect();
    let relation = if listed.len() > page * size { "next" } else { "first" };
    let link = format!("<{collection}?page={}>; rel=\"{relation}\"", if relation == "next" { page + 1 } else { 1 });
    ([("link", link)], json!(listed.chunks(size).nth(page - 1).unwrap_or_default()).to_string()).into_response()
}

fn describe(provider: Provider, number: u64, state: &State) -> Value {
    let (is_open, commit, project) = (state.open.contains(&number), "a".repeat(40), if number == FORK { 2 } else { 1 });
    match provider {
        GitLab => json!({
            "id": 1000 + number, "iid": number, "title": "A change", "state": if is_open { "opened" } else { "merged" },
            "author": {"username": "author"}, "labels": ["preview"], "sha": commit,
            "source_branch": "feature", "target_branch": "main", "source_project_id": project, "target_project_id": 1,
        }),
        _ => json!({
            "id": 1000 + number, "number": number, "title": "A change", "state": if is_open { "open" } else { "closed" },
            "user": {"login": "author"}, "labels": [{"name": "preview"}],
            "head": {"ref": "feature", "sha": commit, "repo": {"id": project}},
            "base": {"ref": "main", "sha": commit, "repo": {"id": 1}},
        }),
    }
}

#[test]
fn every_page_is_read_and_a_rate_limit_says_how_long_to_wait() {
    for provider in [GitHub, GitLab] {
        let server = StandIn::start(provider, 1..=250);
        let login = Credentials::from_secret(&[("password".into(), TOKEN.into())].into()).unwrap();
        let access = Network::new(Policy::controller(Vec::new())).trusted_access();
        let forge = Forge::new(&server.url, None, None, login, access).unwrap();
        let list = || forge.open_pull_requests(Deadline::after(Duration::from_secs(60)));
        let open = list().unwrap();
        assert_eq!(open.len(), 250);
        assert_eq!(open.values().filter(|it| it.is_fork).map(|it| it.number).collect::<Vec<_>>(), [FORK]);
        server.change(|state| state.is_limited = true);
        assert!(list().unwrap_err().retry_after().unwrap() > Duration::from_secs(300));
    }
}

#[test]
fn only_a_pull_request_that_the_server_calls_closed_loses_its_sync() {
    let (server, world) = (StandIn::start(GitHub, [1, 2, 3, FORK]), World::idle());
    world.controller.args(&["--private-hosts", "127.0.0.1"]).start();
    world.repo.write("settings.yaml", config_map("settings", "one")).commit();
    world.secret("api", &[("bearerToken", TOKEN)]);
    let name = "pr-{{ .pullRequest.number }}";
    let set = TestSet::new(
        &world,
        json!({
            "generators": [{"pullRequests": {"url": server.url, "secretRef": {"name": "api"}}}],
            "template": {"metadata": {"name": name}, "spec": {"path": null, "nameSuffix": format!("-{name}")}},
        }),
    );
    set.wait_ready_with(&["pr-1", "pr-2", "pr-3"]);

    server.change(|state| state.is_in_maintenance = true);
    set.wait_for_reason("Ready", "FetchFailed");
    assert_eq!(set.syncs().len(), 3);
    server.change(|state| *state = State { open: [1].into(), unlisted: [1].into(), ..State::default() });
    eventually_eq("the syncs", ["pr-1"], || set.syncs());
    set.wait_for_reason("PruneHeld", "NothingHeld");
}
