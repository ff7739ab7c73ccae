//! Handovers from Flux.

use kusync::api::keys;
use serde_json::{Value, json};

use crate::rules::{Flux, NAME};
use crate::support::{TestSync, World, config_map, deployment, eventually, eventually_eq, kusync_binary};
use crate::{annotated, assert_no_trace_of_ours, import, merged};

fn claim() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
}

fn commit(world: &World, objects: &[Value]) -> String {
    world.repo.write("all.yaml", objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>()).commit()
}

/// The uid of each object, unless it is gone or going.
fn uids(world: &World, objects: &[Value]) -> Vec<Option<Value>> {
    let uid = |object: &Value| {
        let live = world.find(object["kind"].as_str()?, object["metadata"]["name"].as_str()?)?;
        live["metadata"]["deletionTimestamp"].is_null().then(|| live["metadata"]["uid"].clone())
    };
    objects.iter().map(uid).collect()
}

fn is_fenced(world: &World, kind: &str, name: &str) -> bool {
    world.find(kind, name).is_some_and(|live| live["metadata"]["annotations"][keys::FLUX_RECONCILE] == "disabled")
}

#[test]
fn a_running_flux_neither_writes_nor_deletes_what_was_adopted_while_we_still_correct_and_prune_it() {
    let world = World::new();
    let objects = [config_map("settings", "one"), claim(), config_map("spare", "one")];
    let flux = Flux::new(&world);
    let first = commit(&world, &objects);
    flux.apply(&objects);
    let before = uids(&world, &objects);
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);

    let adopted = world.get("ConfigMap", "settings");
    flux.apply(&objects);
    sync.reconcile();
    assert_eq!(world.get("ConfigMap", "settings"), adopted, "neither Flux nor we write it again");

    let edit = json!({"data": {"key": "edited"}, "metadata": {"annotations": {keys::FLUX_RECONCILE: null}}});
    world.patch_as("kubectl-edit", "ConfigMap", "settings", edit);
    eventually_eq("the correction", "one", || world.field("ConfigMap", "settings", "/data/key"));
    eventually("the fence to be back", || is_fenced(&world, "ConfigMap", "settings"));
    world.delete("ConfigMap", "spare");
    eventually("a fence on the new object", || is_fenced(&world, "ConfigMap", "spare"));

    flux.apply(&objects);
    flux.parent_applies(&[]);
    assert_eq!(uids(&world, &objects[..2]), before[..2]);
    commit(&world, &objects[..2]);
    eventually("the prune", || !world.exists("ConfigMap", "spare"));
}

#[test]
fn an_object_that_waits_for_its_wave_is_fenced_already() {
    let world = World::new();
    let late = annotated(claim(), keys::ARGO_WAVE, "1");
    let flux = Flux::new(&world);
    commit(&world, &[config_map("settings", "one"), deployment("web", "web:1"), late.clone()]);
    flux.apply(&[config_map("settings", "one"), late]);
    let sync = world.sync(json!({"wait": true}));
    eventually("the first wave", || world.exists("Deployment", "web"));
    assert!(is_fenced(&world, "PersistentVolumeClaim", "data"));
    sync.delete();
    assert_no_trace_of_ours(&world.get("PersistentVolumeClaim", "data"));
}

#[test]
fn a_member_is_fenced_once_flux_turns_up_even_if_drift_is_only_reported() {
    let world = World::new();
    let objects = [config_map("settings", "one")];
    let flux = Flux::new(&world);
    let first = commit(&world, &objects);
    let sync = world.sync(json!({"drift": {"policy": "Report"}}));
    sync.wait_applied(&first);
    flux.apply(&objects);
    eventually("the fence", || is_fenced(&world, "ConfigMap", "settings"));
    sync.reconcile();
    assert_eq!(sync.condition("Drifted")["status"], "False");
    sync.delete();
    assert_no_trace_of_ours(&world.get("ConfigMap", "settings"));
}

#[test]
fn what_import_gives_can_take_the_kustomizations_place_in_one_commit() {
    let world = World::idle();
    let objects = [config_map("settings", "one"), claim()];
    let flux = Flux::new(&world);
    let first = commit(&world, &objects);
    flux.apply(&objects);
    let before = uids(&world, &objects);
    let manifests = import(&world, &["flux", NAME]);

    // Flux wins the race, since no controller runs yet.
    flux.parent_applies(&manifests);
    assert_eq!(uids(&world, &objects), before);
    world.controller.start();
    TestSync { name: NAME.into(), api: world.clone() }.wait_applied(&first);
    flux.parent_applies(&manifests[..1]);
    assert_eq!(uids(&world, &objects), before);
}

#[test]
fn what_flux_lists_and_we_do_not_build_is_named_by_diff_and_the_status() {
    let world = World::new();
    let objects = [config_map("settings", "one"), config_map("forgotten", "one")];
    Flux::new(&world).apply(&objects);
    let first = commit(&world, &objects[..1]);
    let file = world.cluster.dir.join(format!("{}.json", world.name));
    std::fs::write(&file, world.sync_manifest("app", json!({})).to_string()).unwrap();
    let preview = world.command(kusync_binary()).args(["diff", "-f"]).arg(file).output().unwrap();
    let preview = String::from_utf8(preview.stdout).unwrap();
    assert!(preview.contains("/forgotten") && preview.contains("Flux's Kustomization"), "{preview}");

    let sync = world.sync(json!({}));
    sync.wait_applied(&first);
    eventually_eq("the status", "forgotten", || sync.status()["leftBehind"][0]["name"].clone());
    assert!(sync.condition("Ready")["message"].as_str().unwrap().contains("/forgotten"));
    world.delete("ConfigMap", "forgotten");
    sync.reconcile();
    eventually_eq("the status", Value::Null, || sync.status()["leftBehind"].clone());
}

#[test]
fn deleting_the_sync_hands_everything_back_and_keeps_the_users_own_markers() {
    let world = World::new();
    let wide = merged(config_map("settings", "one"), json!({"data": {"spare": "x"}}));
    let objects = [wide, config_map("released", "one"), config_map("paused", "one")];
    let flux = Flux::new(&world);
    flux.apply(&objects);
    world.patch("ConfigMap", "paused", annotated(json!({}), keys::FLUX_RECONCILE, "disabled"));
    world.patch("ConfigMap", "released", annotated(json!({}), keys::FLUX_PRUNE, "disabled"));
    let first = commit(&world, &objects);
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);
    sync.wait_applied(&commit(&world, &[objects[0].clone(), objects[2].clone(), config_map("new", "one")]));
    sync.delete();

    for name in ["settings", "released", "new"] {
        assert_no_trace_of_ours(&world.get("ConfigMap", name));
    }
    assert_eq!(world.field("ConfigMap", "paused", "/metadata/annotations"), json!({keys::FLUX_RECONCILE: "disabled"}));
    flux.apply(&[config_map("settings", "two")]);
    assert_eq!(world.field("ConfigMap", "settings", "/data"), json!({"key": "two"}));
}

#[test]
fn a_member_that_was_adopted_without_a_fence_gets_one_after_a_restart() {
    let world = World::new();
    let objects = [config_map("settings", "one")];
    let flux = Flux::new(&world);
    let first = commit(&world, &objects);
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);
    world.controller.terminate();
    flux.apply(&objects);
    world.controller.start();
    eventually("the fence", || is_fenced(&world, "ConfigMap", "settings"));
    eventually_eq("the finalizer", json!([keys::FINALIZER]), || sync.get()["metadata"]["finalizers"].clone());
}
