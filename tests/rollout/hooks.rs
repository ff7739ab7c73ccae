//! Helm's and Argo CD's hooks run once for each release that changes something.

use kusync::api::keys;
use serde_json::{Value, json};

use crate::manifests::*;
use crate::steps::*;
use crate::support::{TestSync, World, eventually, kusync_binary};

fn helm(object: Value, phases: &str) -> Value {
    object.annotated(keys::HELM_HOOK, phases)
}

fn argo(object: Value, phases: &str) -> Value {
    object.annotated(keys::ARGO_HOOK, phases)
}

fn commit_and_sync(world: &World, spec: Value, objects: impl IntoIterator<Item = Value>) -> TestSync {
    write(world, ".", objects.into_iter().chain([config_map("anchor", "one")]));
    world.repo.commit();
    world.sync(spec)
}

/// Waits until the sync waits for this Job, and ends it.
#[track_caller]
fn finish_hook(world: &World, sync: &TestSync, name: &str, phase: &str) {
    wait_for_message(sync, "Synced", &format!("Waiting for the hook Job/{}/{name}", world.name));
    finish_job(world, name, phase);
}

fn diff(world: &World) -> String {
    String::from_utf8(world.command(kusync_binary()).args(["diff", "app"]).output().unwrap().stdout).unwrap()
}

#[test]
fn helms_hooks_tell_an_install_from_an_upgrade_and_run_for_nothing_else() {
    let world = World::new();
    let account = helm(object("v1", "ServiceAccount", "migrator"), "pre-install,pre-upgrade");
    let hooks = [
        account.annotated(keys::HELM_HOOK_DELETE_POLICY, "hook-succeeded"),
        helm(job("migrate", "app:1"), "pre-install,pre-upgrade"),
        helm(config_map("early", "one"), "pre-install").annotated(keys::HELM_HOOK_WEIGHT, "-1"),
        helm(config_map("installed", "one"), "post-install"),
        helm(config_map("upgraded", "one"), "post-upgrade"),
    ];
    let sync = commit_and_sync(&world, json!({}), hooks);
    wait_for_message(&sync, "Synced", "Waiting for the hook Job/");
    assert!(world.exists("ConfigMap", "early") && world.exists("ServiceAccount", "migrator"));
    assert!(!world.exists("ConfigMap", "anchor"));
    let (first, installed) = (uid(&world, "Job", "migrate"), || uid(&world, "ConfigMap", "installed"));
    world.controller.restart();
    finish_job(&world, "migrate", "Succeeded");
    sync.wait_ready();
    let install = installed();
    assert!(!world.exists("ConfigMap", "upgraded") && !world.exists("ServiceAccount", "migrator"));
    assert_eq!(sync.status()["objects"]["managed"], 1);

    world.delete("ConfigMap", "early");
    world.delete("ConfigMap", "anchor");
    eventually("the correction", || world.exists("ConfigMap", "anchor"));
    world.controller.restart();
    world.repo.write("README.md", "another overlay");
    land(&world, &sync);
    sync.reconcile();
    assert_eq!(uid(&world, "Job", "migrate"), first);
    assert_eq!(sync.condition("PruneHeld")["status"], "False");
    assert!(diff(&world).contains("no difference"));

    sync.patch(json!({"suspend": true}));
    sync.wait_for_reason("Synced", "Suspended");
    write(&world, ".", [config_map("anchor", "two")]);
    let commit = world.repo.commit();
    let shown = diff(&world);
    assert!(shown.contains("3 to run") && shown.contains("before the upgrade") && !shown.contains("early"), "{shown}");
    sync.patch(json!({"suspend": false}));
    wait_for_message(&sync, "Synced", "Waiting for the hook Job/");
    assert_ne!(uid(&world, "Job", "migrate"), first);
    assert_eq!(value(&world, "anchor"), "one");
    finish_job(&world, "migrate", "Succeeded");
    sync.wait_applied(&commit);
    assert!(world.exists("ConfigMap", "upgraded") && !world.exists("ConfigMap", "early"));
    assert_eq!(installed(), install);
}

#[test]
fn a_failed_hook_stops_the_rollout_until_it_is_deleted_or_the_next_commit_comes() {
    let world = World::new();
    let sync = start(&world, json!({}), [config_map("old", "one")]);
    let migration =
        |image| argo(job("migrate", image), "PreSync").annotated(keys::ARGO_HOOK_DELETE_POLICY, "HookSucceeded");
    write(&world, ".", [migration("app:1"), argo(config_map("alarm", "one"), "SyncFail"), config_map("anchor", "two")]);
    world.repo.remove("old.yaml");
    push(&world, &sync);
    finish_hook(&world, &sync, "migrate", "Failed");
    let message = sync.wait_for_reason("Synced", "HookFailed");
    assert!(message.contains("migrate.yaml") && message.contains("backoff limit"), "{message}");
    eventually("the hook for a failure", || world.exists("ConfigMap", "alarm"));
    let failed = uid(&world, "Job", "migrate");
    world.controller.restart();
    sync.reconcile();
    assert_eq!(sync.condition("Synced")["reason"], "HookFailed");
    assert_eq!(uid(&world, "Job", "migrate"), failed);
    assert!(value(&world, "anchor") == "one" && world.exists("ConfigMap", "old"));

    world.delete("Job", "migrate");
    finish_hook(&world, &sync, "migrate", "Failed");
    sync.wait_for_reason("Synced", "HookFailed");

    write(&world, ".", [migration("app:2")]);
    let commit = push(&world, &sync);
    finish_hook(&world, &sync, "migrate", "Succeeded");
    sync.wait_applied(&commit);
    assert!(value(&world, "anchor") == "two" && !world.exists("ConfigMap", "old") && !world.exists("Job", "migrate"));
}

#[test]
fn argos_hooks_take_their_places_among_the_waves_and_may_generate_their_names() {
    let world = World::new();
    let unnamed = |phase| {
        let hook = argo(job("", "app:1"), phase).with(json!({"metadata": {"name": null, "generateName": "step-"}}));
        hook.with(json!({"spec": {"ttlSecondsAfterFinished": 0}}))
    };
    world.repo.write("before.yaml", unnamed("PreSync")).write("after.yaml", unnamed("PostSync"));
    let between = argo(job("between", "app:1"), "Sync").annotated(keys::ARGO_WAVE, "1");
    let sync = commit_and_sync(&world, json!({}), [between, deployment("web", "app:1").in_wave(2)]);
    let generated = |other_than: &str| {
        let names = || world.list("Job").into_iter().map(|job| job["metadata"]["name"].as_str().unwrap().to_owned());
        eventually("a generated name", || names().find(|name| name.starts_with("step-") && name != other_than))
    };
    let before = generated("");
    assert!(!world.exists("ConfigMap", "anchor"));
    finish_hook(&world, &sync, &before, "Succeeded");
    eventually("the hook of wave 1", || world.exists("Job", "between"));
    assert!(world.exists("ConfigMap", "anchor") && !world.exists("Deployment", "web"));
    finish_hook(&world, &sync, "between", "Succeeded");
    wait_for_message(&sync, "Synced", "Then comes the hook");
    eventually("the last hook", || {
        world.make_pods_ready();
        sync.condition("Synced")["message"].as_str().is_some_and(|it| it.contains("Waiting for the hook"))
    });
    finish_hook(&world, &sync, &generated(&before), "Succeeded");
    sync.wait_ready();
}

#[test]
fn an_adoption_runs_hooks_only_if_it_changes_something_and_a_refused_commit_runs_none() {
    let world = World::new();
    world.apply(config_map("anchor", "one"));
    let hooks =
        [helm(config_map("installed", "one"), "pre-install"), helm(config_map("upgraded", "one"), "pre-upgrade")];
    let sync = start(&world, json!({}), hooks);
    write(&world, ".", [service("broken", &[0])]);
    push(&world, &sync);
    sync.wait_for_reason("Synced", "ApplyFailed");
    world.repo.remove("broken.yaml");
    land(&world, &sync);
    assert!(!world.exists("ConfigMap", "installed") && !world.exists("ConfigMap", "upgraded"));

    sync.delete();
    let sync = start(&world, json!({}), [config_map("added", "one")]);
    assert!(!world.exists("ConfigMap", "installed") && world.exists("ConfigMap", "upgraded"));

    world.apply(config_map("foreign", "theirs"));
    write(&world, ".", [helm(config_map("foreign", "ours"), "pre-upgrade")]);
    push(&world, &sync);
    wait_for_message(&sync, "Synced", "an object that is no hook has its name");
    assert_eq!(value(&world, "foreign"), "theirs");
}

#[test]
fn delete_hooks_run_around_a_deletion_once_nothing_is_held_even_without_the_source() {
    let world = World::new();
    let objects = [
        claim("data"),
        helm(config_map("leftover", "one"), "pre-install"),
        helm(job("backup", "app:1"), "pre-delete"),
        argo(config_map("farewell", "one"), "PostDelete"),
    ];
    start(&world, json!({}), objects).delete();
    assert!(!world.exists("Job", "backup"), "a sync that leaves its members runs none");

    let sync = start(&world, json!({"deletionPolicy": "Delete"}), []);
    write(&world, ".", [helm(config_map("leftover", "one"), "pre-upgrade")]);
    let commit = land(&world, &sync);
    world.repo.set_down(true);
    world.controller.restart();
    world.delete("KustomizationSync", "app");
    wait_held(&sync, &["PersistentVolumeClaim/data"]);
    assert!(!world.exists("Job", "backup") && is_alive(&world, "ConfigMap", "anchor"));

    approve(&sync, &commit);
    eventually("the hook before the deletion", || world.exists("Job", "backup"));
    assert!(is_alive(&world, "PersistentVolumeClaim", "data") && !world.exists("ConfigMap", "farewell"));
    finish_job(&world, "backup", "Succeeded");
    eventually("the sync to go", || !world.exists("KustomizationSync", "app"));
    assert!(world.exists("ConfigMap", "farewell"));
    assert!(!world.exists("ConfigMap", "anchor") && !world.exists("ConfigMap", "leftover"));
}
