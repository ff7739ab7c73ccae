//! What leaves git together: an operator and its objects, or a child sync and its directory.

use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{World, eventually_eq};

#[test]
fn a_wave_is_gone_before_the_next_one_is_deleted() {
    let world = World::new();
    let managed = config_map("managed", "one").in_wave(1).with(json!({"metadata": {"finalizers": ["example.com/op"]}}));
    let sync =
        start(&world, json!({}), [managed, config_map("operator", "one"), config_map("first", "one").in_wave(-1)]);
    world.repo.remove("managed.yaml").remove("operator.yaml").remove("first.yaml");
    land(&world, &sync);
    world.controller.restart();
    sync.reconcile();
    assert!(wait_for_message(&sync, "Ready", "is deleted once").contains("managed has gone"));
    assert!(is_alive(&world, "ConfigMap", "operator") && is_alive(&world, "ConfigMap", "first"));

    world.patch("ConfigMap", "managed", json!({"metadata": {"finalizers": null}}));
    wait_deleted(&world, "ConfigMap", "operator");
    wait_deleted(&world, "ConfigMap", "first");
}

#[test]
fn a_child_sync_that_leaves_with_its_directory_is_pruned() {
    let world = World::new();
    write(&world, "root", [world.sync_manifest("child", json!({"path": "child"}))]);
    write(&world, "root", [config_map("staying", "one"), config_map("leaving", "one")]);
    write(&world, "child", [config_map("childs", "one")]);
    world.repo.commit();
    let root = world.sync_named("root", json!({"path": "root", "wait": true}));
    root.wait_ready();
    world.repo.remove("root/child.yaml").remove("root/leaving.yaml").remove("child");
    push(&world, &root);
    wait_deleted(&world, "KustomizationSync", "child");
    wait_deleted(&world, "ConfigMap", "leaving");
    eventually_eq("the message", "Applied 1 object", || root.condition("Ready")["message"].take());
    assert!(world.exists("ConfigMap", "childs"));
}
