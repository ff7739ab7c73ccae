//! Which commits need a rebuild.

use serde_json::json;

use crate::fixture::Fixture;
use crate::support::{Repo, config_map};

/// Whether the render of `path`, good or bad, still holds after `change`.
fn survives(path: &str, change: impl FnOnce(&Repo) -> &Repo) -> bool {
    let fixture = Fixture::new();
    let repo = &fixture.repo;
    repo.write("base/kustomization.yaml", "resources: [a.yaml]").write("base/a.yaml", config_map("a", "one"));
    repo.write("base/notes/old.md", "").write("other/kustomization.yaml", "resources: [../base]");
    repo.write("prod/kustomization.yaml", "resources: [../current]");
    repo.write("broken/kustomization.yaml", "resources: [missing.yaml]").write("plain/sub/b.yaml", config_map("b", ""));
    link(repo, "base");
    let outcome = fixture.render(json!({"path": path}));
    assert_eq!(outcome.is_err(), path == "broken");
    let read_set = outcome.map_or_else(|error| error.read_set().clone(), |render| render.read_set);
    change(repo);
    read_set.holds_in(&fixture.snapshot())
}

fn link<'a>(repo: &'a Repo, target: &str) -> &'a Repo {
    let _ = std::fs::remove_file(repo.dir.join("current"));
    std::os::unix::fs::symlink(target, repo.dir.join("current")).unwrap();
    repo
}

#[test]
fn a_change_to_what_was_not_read_needs_no_rebuild() {
    assert!(survives("prod", |repo| repo.write("other/kustomization.yaml", "resources: []")));
    assert!(survives("prod", |repo| repo.write("README.md", "new").write("base/notes/old.md", "changed")));
    assert!(survives("plain", |repo| repo.write("base/a.yaml", config_map("a", "two"))));
    assert!(survives("broken", |repo| repo.write("base/a.yaml", config_map("a", "two"))));
}

#[test]
fn a_change_to_a_file_that_was_read_does() {
    assert!(!survives("prod", |repo| repo.write("base/a.yaml", config_map("a", "two"))));
    assert!(!survives("prod", |repo| repo.remove("base/a.yaml")));
}

#[test]
fn so_does_a_symlink_that_leads_elsewhere() {
    assert!(!survives("prod", |repo| link(repo, "other")));
}

#[test]
fn so_does_a_file_that_was_looked_for_and_absent() {
    assert!(!survives("prod", |repo| repo.write("base/kustomization.yml", "resources: []")));
    assert!(!survives("plain", |repo| repo.write("plain/kustomization.yaml", "resources: []")));
    assert!(!survives("broken", |repo| repo.write("broken/missing.yaml", config_map("m", ""))));
}

#[test]
fn so_does_a_new_manifest_in_a_plain_directory() {
    assert!(!survives("plain", |repo| repo.write("plain/sub/c.yaml", config_map("c", ""))));
}

#[test]
fn a_render_of_a_working_tree_holds_in_no_commit() {
    let fixture = Fixture::new();
    fixture.repo.write("a.yaml", config_map("a", ""));
    assert!(!fixture.render_files(json!({})).unwrap().read_set.holds_in(&fixture.snapshot()));
}
