//! Remote bases and remote files.

use kusync::render::ErrorKind;
use kusync::source::Credentials;
use serde_json::json;

use crate::fixture::{Fixture, assert_contains, data, objects, repo};
use crate::support::{Repo, config_map};
use crate::tools::{WebServer, assert_builds_as_kustomize};

/// A repository with a base at its root and in `deploy/base`, whose value is `old` at the commit that is given, the
/// tag `v1` and the branch `stable/1`, and `new` on `main`.
fn library() -> (Repo, String) {
    let library = repo();
    library.write("kustomization.yaml", "{resources: [deploy/base], nameSuffix: -root}");
    library.write("deploy/base/kustomization.yaml", "resources: [../common]");
    library.write("deploy/common/kustomization.yaml", "resources: [a.yaml]");
    library.write("deploy/extra/kustomization.yaml", "{kind: Component, commonAnnotations: {extra: 'true'}}");
    let old = library.write("deploy/common/a.yaml", config_map("a", "old")).commit();
    library.tag("v1");
    library.git(&["branch", "stable/1"]);
    library.write("deploy/common/a.yaml", config_map("a", "new")).commit();
    (library, old)
}

#[test]
fn every_url_form_builds_as_in_kustomize() {
    let ((library, old), app) = (library(), repo());
    let (url, dir) = (&library.url, library.dir.display());
    for (resource, value) in [
        (url.clone(), "new"),
        (format!("{url}//deploy/base"), "new"),
        (format!("{url}/deploy/base?ref=v1"), "old"),
        (format!("git::{url}//deploy/base?version=stable/1"), "old"),
        (format!("{url}//deploy/base?ref={old}&timeout=2m&submodules=false"), "old"),
        (format!("{url}?ref=refs/tags/v1"), "old"),
        (format!("file://{dir}//deploy/base?ref=v1"), "old"),
    ] {
        let components = [format!("{url}//deploy/extra")];
        app.write("kustomization.yaml", json!({"resources": [resource], "components": components, "namePrefix": "p-"}));
        assert_contains(assert_builds_as_kustomize(&app.dir, &[]), &[value, "extra"]);
    }
    assert_contains(assert_builds_as_kustomize(&app.dir, &[&format!("{url}//deploy/base?ref=v1")]), &["old"]);
}

#[test]
fn remote_files_build_as_in_kustomize_and_make_a_render_volatile() {
    let (server, fixture) = (WebServer::start(), Fixture::new());
    let kustomization = json!({
        "resources": [server.put("a.yaml", config_map("a", "one"))],
        "patches": [{"path": server.put("patch.yaml", config_map("a", "patched"))}],
        "configMapGenerator": [{"name": "g", "files": [format!("key={}", server.put("text", "downloaded"))]}],
    });
    fixture.repo.write("kustomization.yaml", kustomization);
    assert_contains(assert_builds_as_kustomize(&fixture.repo.dir, &[]), &["patched", "downloaded"]);
    assert!(fixture.render(json!({})).unwrap().read_set.is_volatile());
}

#[test]
fn a_base_on_a_branch_is_followed() {
    let ((library, _), fixture) = (library(), Fixture::new());
    fixture.repo.write("kustomization.yaml", json!({"resources": [format!("{}//deploy/base?ref=main", library.url)]}));
    let read_set = fixture.render(json!({})).unwrap().read_set;
    let [followed] = read_set.remotes() else { panic!("{read_set:?}") };
    assert_eq!(fixture.fetch(&followed.request).revision(), followed.revision);
    library.commit();
    assert_ne!(fixture.fetch(&followed.request).revision(), followed.revision);
    assert!(!read_set.is_volatile());
}

#[test]
fn a_base_at_a_commit_is_fetched_once() {
    let ((library, old), fixture) = (library(), Fixture::new());
    fixture.repo.write("kustomization.yaml", json!({"resources": [format!("{}//deploy/base?ref={old}", library.url)]}));
    assert_eq!(fixture.render(json!({})).unwrap().read_set.remotes(), []);
    library.set_down(true);
    assert_eq!(objects(&fixture.render(json!({})).unwrap()), [config_map("a", "old")]);
}

#[test]
fn a_base_that_is_down_is_retried_and_a_missing_branch_is_watched_for() {
    let ((library, _), fixture) = (library(), Fixture::new());
    fixture.repo.write("kustomization.yaml", json!({"resources": [format!("{}//deploy/base?ref=next", library.url)]}));
    let error = fixture.render(json!({})).unwrap_err();
    assert_contains(&error, &["kustomization.yaml", "next"]);
    assert_eq!((error.kind(), error.is_transient(), error.read_set().remotes().len()), (ErrorKind::Fetch, false, 1));
    library.set_down(true);
    assert!(fixture.render(json!({})).unwrap_err().is_transient());
}

#[test]
fn a_sync_cannot_use_a_local_repository_or_a_host_that_is_not_allowed() {
    let ((library, _), server) = (library(), WebServer::start());
    let fixture = Fixture::allowing(&["git.example.com"]);
    let file = server.put("a.yaml", config_map("a", ""));
    for resource in [format!("file://{}", library.dir.display()), library.url.clone(), file] {
        fixture.repo.write("kustomization.yaml", json!({"resources": [resource]}));
        assert!(!fixture.render_files(json!({})).unwrap_err().is_transient());
    }
    assert_eq!((library.requests(), server.requests()), (vec![], vec![]));
}

#[test]
fn credentials_go_only_to_the_host_they_were_given_for() {
    let (own, other, mut fixture) = (WebServer::start(), WebServer::start(), Fixture::new());
    fixture.credentials = Credentials::from_secret(&data(&[("bearerToken", "marker")]).unwrap()).unwrap();
    let files = [own.put("a.yaml", config_map("a", "")), other.put("b.yaml", config_map("b", ""))];
    let resources = [&files[..], &[format!("{}/team/repo.git", other.url)]].concat();
    fixture.repo.write("kustomization.yaml", json!({"resources": resources}));
    assert!(fixture.render_files(json!({"source": {"url": format!("{}/app.git", own.url)}})).is_err());
    assert_contains(own.requests().concat(), &["marker"]);
    let seen = other.requests().concat();
    assert!(seen.contains("b.yaml") && seen.contains("info/refs") && !seen.contains("marker"), "{seen}");
}
