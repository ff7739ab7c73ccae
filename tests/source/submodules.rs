//! Submodules are fetched when a path leads into them, under the same rules as their parent.

use std::fs;
use std::path::Path;

use kustomize::Files;
use kusync::source::{Limits, Policy, Request, Snapshot};

use crate::fixtures::{Client, Fault, HttpHost, TIMEOUT, read, request};
use crate::support::Repo;

/// Commits `commit` of the repository at `url` as the submodule `path`.
pub fn link(repo: &Repo, path: &str, url: &str, commit: &str) -> String {
    repo.git(&["config", "--file=.gitmodules", &format!("submodule.{path}.path"), path]);
    repo.git(&["config", "--file=.gitmodules", &format!("submodule.{path}.url"), url]);
    repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
    fs::create_dir_all(repo.dir.join(path)).unwrap();
    repo.commit()
}

#[track_caller]
fn failure(snapshot: &Snapshot, path: &str) -> String {
    snapshot.resolve(Path::new(path)).unwrap_err().to_string()
}

#[test]
fn nested_submodules_are_read_at_their_recorded_commits() {
    let (host, client) = (HttpHost::plain(), Client::controller());
    let [app, library, inner] = ["team/app", "team/library", "inner"].map(|name| host.repo(name));
    let recorded = link(library.write("a", "recorded"), "deep/inner", &inner.url, &inner.write("b", "inner").commit());
    library.write("a", "later").commit();
    link(app.write("top", "top"), "vendor/library", "../library.git", &recorded);

    let snapshot = client.head(&app.url).unwrap();
    assert_eq!(snapshot.id(Path::new("/vendor/library")).unwrap().to_string(), recorded);
    assert!(host.take_seen().iter().all(|seen| seen.target.starts_with("/team/app.git/")));
    assert_eq!(read(&snapshot, "/vendor/library/a"), "recorded");
    assert_eq!(read(&snapshot, "/vendor/library/deep/inner/b"), "inner");
    assert_eq!(read(&snapshot, "/vendor/library/deep/../../../top"), "top");

    let without = client.fetch(&Request { submodules: false, ..request(&app.url) }, TIMEOUT).unwrap();
    assert!(without.list(Path::new("/vendor/library")).unwrap().is_empty());
}

#[test]
fn a_submodule_gets_the_credentials_on_the_same_host_only() {
    let (host, other, client) = (HttpHost::plain(), HttpHost::plain(), Client::controller());
    let (app, near, far) = (host.repo("app"), host.repo("near"), other.repo("far"));
    link(&app, "near", &near.url, &near.write("a", "near").commit());
    link(&app, "far", &far.url, &far.write("a", "far").commit());
    host.require_password("me", "right");
    other.require_password("me", "right");
    let login = [("username", "me"), ("password", "right")];
    let _mirrored = client.head_with(&far.url, &login).unwrap();
    other.take_seen();

    let snapshot = client.head_with(&app.url, &login).unwrap();
    assert_eq!(read(&snapshot, "/near/a"), "near");
    let message = failure(&snapshot, "/far/a");
    assert!(message.starts_with("submodule \"far\"") && message.contains("authentication is required"), "{message}");
    assert!(other.take_seen().iter().all(|seen| seen.authorization.is_none()));
}

#[test]
fn a_submodule_that_was_unreachable_is_tried_again_after_the_next_poll() {
    let (host, other, client) = (HttpHost::plain(), HttpHost::plain(), Client::controller());
    let (app, library) = (host.repo("app"), other.repo("library"));
    link(app.write("top", "top"), "library", &library.url, &library.write("a", "library").commit());
    other.fail(Some(Fault::Status(503)));
    let first = client.head(&app.url).unwrap();
    assert!(failure(&first, "/library/a").contains("HTTP 503") && first.is_damaged());
    assert_eq!(read(&first, "/top"), "top");

    other.fail(None);
    let second = client.head(&app.url).unwrap();
    assert_ne!(second, first);
    assert_eq!(read(&second, "/library/a"), "library");
}

#[test]
fn a_submodule_cannot_name_a_local_path_or_a_host_that_is_not_allowed() {
    let (host, other) = (HttpHost::plain(), HttpHost::plain());
    let (app, library) = (host.repo("app"), other.repo("library"));
    let commit = library.write("a", "library").commit();
    link(&app, "path", library.dir.to_str().unwrap(), &commit);
    link(&app, "file", &format!("file://{}", library.dir.display()), &commit);
    link(&app, "elsewhere", &library.url, &commit);

    let client = Client::with(Policy::controller(vec![host.url.replace("http://", "")]), Limits::default());
    let snapshot = client.head(&app.url).unwrap();
    for (path, words) in [("/path/a", "local path"), ("/file/a", "file://"), ("/elsewhere/a", "--allowed-hosts")] {
        assert!(failure(&snapshot, path).contains(words), "{path}");
    }
    assert!(other.take_seen().is_empty() && !snapshot.is_damaged());
}
