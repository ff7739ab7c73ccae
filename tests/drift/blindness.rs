//! A watch that fails, goes silent or follows a restored etcd hides no drift.

use std::process::Command;

use http::StatusCode;
use serde_json::{Value, json};

use crate::manifests::{definition, object};
use crate::scene::Scene;
use crate::support::{ClusterOptions, Proxy, World, config_map, eventually, eventually_eq, run};

fn behind_proxy() -> (World, Proxy) {
    let world = World::idle();
    let proxy = Proxy::before(&world.controller, &world);
    (world, proxy)
}

fn edit(scene: &Scene, name: &str) {
    scene.patch("ConfigMap", name, json!({"data": {"key": "hand"}}));
}

#[track_caller]
fn await_value(scene: &Scene, name: &str, value: &str) {
    eventually_eq(name, value, || scene.field("ConfigMap", name, "/data/key"));
}

#[test]
fn a_watch_that_keeps_failing_is_reported_and_its_members_are_polled() {
    let (world, proxy) = behind_proxy();
    world.controller.start();
    let scene = Scene::within(world, &[config_map("settings", "git")], json!({}));
    let failing = || scene.controller.metric("kusync_failing_watches", &[("kind", "ConfigMap")]);

    proxy.refuse_lists("configmaps", StatusCode::FORBIDDEN);
    let drifted = scene.sync.wait_for("Drifted", "Unknown");
    assert!(drifted["message"].as_str().unwrap().contains("ConfigMap"), "{drifted}");
    assert_eq!(failing(), Some(1.0));
    assert_eq!(scene.controller.log().matches("cannot watch a kind").count(), 1);
    edit(&scene, "settings");
    await_value(&scene, "settings", "git");

    proxy.heal();
    scene.sync.wait_for("Drifted", "False");
    eventually_eq("the failing watches", Some(0.0), failing);
}

#[test]
fn syncs_are_applied_although_autoscalers_cannot_be_listed() {
    let (world, proxy) = behind_proxy();
    proxy.refuse_lists("horizontalpodautoscalers", StatusCode::FORBIDDEN);
    world.controller.start();
    let scene = Scene::within(world, &[config_map("settings", "git")], json!({}));
    edit(&scene, "settings");
    await_value(&scene, "settings", "git");
}

#[test]
fn watches_that_go_silent_are_replaced() {
    let (world, proxy) = behind_proxy();
    world.controller.start();
    let scene = Scene::within(world, &[config_map("settings", "git")], json!({}));
    scene.sync.reconcile();
    proxy.silence_watches();
    edit(&scene, "settings");
    // It is asked for through an annotation, which only the watch on syncs can show.
    scene.commit(&[config_map("later", "git")]);
    await_value(&scene, "settings", "git");
}

#[test]
fn after_etcd_is_restored_the_cluster_equals_git_again() {
    let options = ClusterOptions { controller_manager: false, fsync: true, ..ClusterOptions::default() };
    let world = World::private(options);
    world.controller.start();
    let scene = Scene::within(world, &[config_map("changed", "old"), config_map("edited", "git")], json!({}));
    let while_stopped = |script: &str| {
        ["kube-apiserver", "etcd"].iter().for_each(|part| scene.cluster.stop(part));
        run(Command::new("sh").args(["-c", script]).current_dir(&scene.cluster.dir));
        ["etcd", "kube-apiserver"].iter().for_each(|part| scene.cluster.start(part));
    };
    while_stopped("cp -a etcd backup");
    for count in 0..200 {
        scene.apply(config_map("noise", &count.to_string()));
    }
    scene.commit(&[config_map("changed", "new"), config_map("added", "git")]);
    edit(&scene, "edited");
    await_value(&scene, "edited", "git");
    let revision = scene.sync.status()["lastAppliedRevision"].clone();

    while_stopped("rm -r etcd && mv backup etcd");
    await_value(&scene, "changed", "new");
    await_value(&scene, "added", "git");
    eventually_eq("the status", revision, || scene.sync.status()["lastAppliedRevision"].clone());
    // These have lower versions than the controller has seen before.
    edit(&scene, "edited");
    await_value(&scene, "edited", "git");
    scene.repo.remove(&crate::scene::file_of(&config_map("added", "git")));
    scene.commit(&[config_map("changed", "newer")]);
    eventually("the prune", || !scene.exists("ConfigMap", "added"));
}

#[test]
fn an_edit_is_seen_however_deep_the_object_is_nested() {
    let world = World::new();
    let group = format!("{}.example.com", world.name);
    let kind = format!("Widget.{group}");
    world.apply(definition(&group, "Widget"));
    world.list(&kind);
    let widget = object(&format!("{group}/v1"), "Widget", "one", json!({"spec": {"size": 1}}));
    let scene = Scene::within(world, &[widget], json!({}));

    // The harness could not read such an object either, so kubectl does.
    let nest = (0..200).fold(Value::Null, |inner, _| json!([inner]));
    let name = format!("widgets.{group}/one");
    scene.kubectl(&[
        "patch",
        &name,
        "--subresource=status",
        "--type=merge",
        "-p",
        &json!({"status": {"nest": nest}}).to_string(),
    ]);
    scene.kubectl(&["patch", &name, "--type=merge", "-p", r#"{"spec": {"size": 2}}"#]);
    assert_eq!(scene.corrected("spec.size")["live"], "2");
}
