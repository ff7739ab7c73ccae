//! Watches that break miss no drift and cause no busy loop.

use serde_json::json;

use crate::manifests::{definition, object};
use crate::scene::Scene;
use crate::support::{ClusterOptions, Signal, World, config_map, eventually, eventually_eq};

#[test]
fn drift_is_found_after_the_api_server_restarts_and_after_the_watch_expires() {
    let world = World::private(ClusterOptions { controller_manager: false, ..ClusterOptions::default() });
    world.controller.start();
    let scene = Scene::within(world, &[config_map("changed", "git"), config_map("deleted", "git")], json!({}));
    let edit = || _ = scene.patch("ConfigMap", "changed", json!({"data": {"key": "hand"}}));
    let await_correction = || eventually_eq("the key", "git", || scene.field("ConfigMap", "changed", "/data/key"));

    // A restarted API server has no history, so a watch from before these edits cannot resume.
    scene.controller.signal(Signal::STOP);
    scene.cluster.stop("kube-apiserver");
    scene.cluster.start("kube-apiserver");
    edit();
    scene.delete("ConfigMap", "deleted");
    scene.cluster.restart("kube-apiserver");
    let mark = scene.mark();
    scene.controller.signal(Signal::CONT);
    await_correction();
    eventually("the deleted object to be back", || scene.exists("ConfigMap", "deleted"));

    edit();
    await_correction();
    let mut requests = scene.requests_since(mark);
    requests.retain(|request| request.resource == "configmaps");
    assert!(requests.len() < 30, "{requests:#?}");
}

#[test]
fn a_deleted_definition_is_waited_for_patiently_and_its_objects_come_back() {
    let world = World::new();
    let group = format!("{}.example.com", world.name);
    let (crd, kind) = (definition(&group, "Widget"), format!("Widget.{group}"));
    world.apply(crd.clone());
    world.list(&kind);
    let widget = object(&format!("{group}/v1"), "Widget", "one", json!({"spec": {"size": 1}}));
    let scene = Scene::within(world, &[widget, config_map("settings", "git")], json!({}));

    let mark = scene.mark();
    let name = format!("widgets.{group}");
    scene.delete("CustomResourceDefinition", &name);
    assert_eq!(scene.first_with("drift", "deleted")["name"], "one");
    eventually("the definition to go", || !scene.exists("CustomResourceDefinition", &name));
    scene.patch("ConfigMap", "settings", json!({"data": {"key": "hand"}}));
    scene.corrected("data.key");
    // Pauses double, so the count grows only with the logarithm of the time that this took.
    assert!(scene.requests_since(mark).iter().filter(|request| request.uri.contains(&group)).count() < 60);

    scene.apply(crd);
    scene.sync.wait_for("Drifted", "False");
    scene.patch(&kind, "one", json!({"spec": {"size": 2}}));
    assert_eq!(scene.corrected("spec.size")["live"], "2");
}
