//! A label on a sync chooses the controller that handles it.

use serde_json::json;

use crate::support::{World, config_map, eventually_eq};

#[test]
fn moving_a_sync_to_another_shard_recreates_and_rewrites_nothing() {
    let (world, other) = (World::new(), World::new());
    let mut left_alone = config_map("left-alone", "one");
    left_alone["metadata"]["annotations"] = json!({"kusync.dev/drift": "ignore"});
    world
        .repo
        .write("a.yaml", config_map("a", "one"))
        .write("b.yaml", config_map("b", "one"))
        .write("c.yaml", left_alone)
        .commit();
    let sync = world.sync(json!({}));
    sync.wait_ready();
    let uid = world.field("ConfigMap", "a", "/metadata/uid");
    world.patch("ConfigMap", "left-alone", json!({"data": {"key": "by hand"}}));

    world.patch("KustomizationSync", "app", json!({"metadata": {"labels": {"kusync.dev/shard": other.name}}}));
    eventually_eq("the old shard to let go", None, || world.metric("kusync_ready", &sync));
    world.controller.kill();
    sync.reconcile();
    assert_eq!(world.field("ConfigMap", "a", "/metadata/labels/kusync.dev~1shard"), *other.name);
    assert_eq!(world.field("ConfigMap", "a", "/metadata/uid"), uid);
    assert_eq!(world.field("ConfigMap", "left-alone", "/data/key"), "by hand");
    assert_eq!(other.metric("kusync_drift_total", &sync), Some(0.0));

    world.patch("ConfigMap", "a", json!({"data": {"key": "edited"}}));
    eventually_eq("the new shard to correct drift", "one", || world.field("ConfigMap", "a", "/data/key"));
    sync.wait_applied(&world.repo.remove("b.yaml").commit());
    assert!(!world.exists("ConfigMap", "b"));
}

#[test]
fn a_sync_cannot_take_an_object_from_another_shard() {
    let (world, other) = (World::new(), World::new());
    world.repo.write("a.yaml", config_map("a", "first")).commit();
    world.sync(json!({})).wait_ready();

    other.repo.write("a.yaml", config_map("a", "second")).commit();
    let second = other.sync(json!({"targetNamespace": world.name}));
    assert!(second.wait_for_reason("Ready", "OwnedByAnother").contains(&format!("{}/app", world.name)));
    assert_eq!(world.field("ConfigMap", "a", "/data/key"), "first");
}

#[test]
fn a_sync_whose_shard_nobody_runs_says_so_until_someone_does() {
    let (world, other) = (World::new(), World::idle());
    world.repo.write("a.yaml", config_map("a", "one")).commit();
    let sync = world.sync(json!({}));
    sync.wait_ready();
    world.patch("KustomizationSync", "app", json!({"metadata": {"labels": {"kusync.dev/shard": other.name}}}));
    assert!(sync.wait_for_reason("Ready", "NoController").contains(&format!("--shard {}", other.name)));
    assert_eq!(sync.condition("Drifted")["status"], "Unknown");
    let waiting = || world.controller.metric("kusync_unhandled_syncs", &[("shard", &other.name)]);
    assert_eq!(waiting(), Some(1.0));

    other.controller.start();
    sync.wait_ready();
    eventually_eq("the count of those that wait", None, waiting);
}
