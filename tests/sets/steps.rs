//! `rollout.steps`.

use serde_json::json;

use crate::support::{World, config_map, deployment, eventually, eventually_eq};
use crate::{SYNC, TestSet, commit_apps, wait_for_value};

fn stepped<'a>(world: &'a World, steps: serde_json::Value) -> TestSet<'a> {
    TestSet::new(
        world,
        json!({"template": {"metadata": {"labels": {"env": "{{ .name }}"}}}, "rollout": {"steps": steps}}),
    )
}

#[test]
fn a_step_is_done_when_it_is_healthy_at_the_commit_and_a_failure_stops_the_later_ones() {
    let world = World::new();
    commit_apps(&world, &["dev", "prod"]);
    let set = stepped(&world, json!([{"selector": {"matchLabels": {"env": "dev"}}}, {"maxConcurrent": "25%"}]));
    set.wait_ready_with(&["dev", "prod"]);
    assert_eq!(set.status()["step"], "2/2");

    world.repo.write("apps/prod/settings.yaml", config_map("prod", "two"));
    world.repo.write("apps/dev/web.yaml", "kind: [").commit();
    assert!(set.wait_for_reason("Ready", "Unhealthy").contains("Then comes step 2 of 2"));
    assert_eq!(set.status()["step"], "1/2");

    // With `wait: false` the sync is Ready at once, but it is not healthy.
    let commit = world.repo.write("apps/dev/web.yaml", deployment("web", "web:1")).commit();
    eventually_eq("the revision", format!("sha1:{commit}"), || world.field(SYNC, "dev", "/status/lastAppliedRevision"));
    world.controller.restart();
    set.reconcile();
    assert_eq!(world.field("ConfigMap", "prod", "/data/key"), "one");

    eventually("the second step", || {
        world.make_pods_ready();
        world.field("ConfigMap", "prod", "/data/key") == "two"
    });
    set.wait_ready_with(&["dev", "prod"]);
    eventually_eq("the revision", format!("main@sha1:{commit}"), || set.status()["lastAppliedRevision"].take());
}

#[test]
fn a_soak_holds_the_next_sync_back_until_it_has_passed() {
    let world = World::new();
    commit_apps(&world, &["a", "b"]);
    let set = stepped(&world, json!([{"maxConcurrent": 1, "soak": "1h"}]));
    eventually("the soak", || set.status()["conditions"].to_string().contains("Step 1 of 1 soaks until"));
    assert_eq!(set.syncs(), ["a"]);
    set.patch(json!({"rollout": {"steps": [{"maxConcurrent": 1, "soak": "2s"}]}}));
    set.wait_ready_with(&["a", "b"]);
    world.repo.write("apps/b/settings.yaml", config_map("b", "two")).commit();
    wait_for_value(&world, "b", "two");
}
