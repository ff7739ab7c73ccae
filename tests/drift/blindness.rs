//! A watch that fails, goes silent or follows a restored etcd hides no drift.

use http::StatusCode;
use serde_json::{Value, json};

use crate::manifests::{definition, object};
use crate::scene::Scene;
use crate::support::{Proxy, World, config_map, eventually_eq};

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
fn syncs_are_applied_although_autoscalers_cannot_be_listed() {
    let (world, proxy) = behind_proxy();
    proxy.refuse_lists("horizontalpodautoscalers", StatusCode::FORBIDDEN);
    world.controller.start();
    let scene = Scene::within(world, &[config_map("settings", "git")], json!({}));
    edit(&scene, "settings");
    await_value(&scene, "settings", "git");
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
