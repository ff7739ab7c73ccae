//! A set cannot wipe a fleet.

use kusync::api::keys;
use serde_json::json;

use crate::support::{World, eventually};
use crate::{TestSet, commit_apps};

#[test]
fn a_failure_removes_nothing_and_removing_most_syncs_needs_approval() {
    let world = World::new();
    commit_apps(&world, &["a", "b", "c", "d"]);
    let set = TestSet::new(&world, json!({"template": {"spec": {"deletionPolicy": "Delete"}}}));
    set.wait_ready_with(&["a", "b", "c", "d"]);

    world.repo.set_down(true);
    set.wait_for_reason("Ready", "FetchFailed");
    assert_eq!(set.syncs().len(), 4);
    world.repo.set_down(false);

    world.repo.remove("apps/d").commit();
    set.reconcile();
    set.wait_ready_with(&["a", "b", "c"]);
    assert!(!world.exists("ConfigMap", "d"));

    world.repo.remove("apps/b").remove("apps/c");
    let commit = commit_apps(&world, &["x", "y", "z"]);
    assert!(set.wait_for_reason("PruneHeld", "ApprovalRequired").contains("kubectl annotate kss apps"));
    world.controller.restart();
    set.reconcile();
    assert_eq!(set.syncs(), ["a", "b", "c", "x", "y", "z"]);
    assert_eq!(set.status()["heldAtCommit"], commit);

    set.annotate(keys::APPROVE_PRUNE, &commit);
    set.wait_ready_with(&["a", "x", "y", "z"]);
    eventually("the objects to go", || !world.exists("ConfigMap", "b"));
}
