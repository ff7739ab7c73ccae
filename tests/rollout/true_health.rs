//! What is meant to wait is healthy, what has not reported is not, and what is stuck says why.

use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{World, eventually};

#[test]
fn a_suspended_job_and_a_paused_deployment_hold_up_nothing_and_the_job_has_not_run() {
    let world = World::new();
    let suspended = job("later", "app:1").with(json!({"spec": {"suspend": true}}));
    let sync = start(&world, json!({"wait": true}), [suspended, deployment("web", "app:1"), config_map("old", "one")]);
    run_pods(&world, &sync);
    write(&world, ".", [deployment("web", "app:1").with(json!({"spec": {"paused": true}}))]);
    world.repo.remove("old.yaml");
    land(&world, &sync);
    eventually("the pause", || world.field("Deployment", "web", "/status").to_string().contains("DeploymentPaused"));
    sync.reconcile();
    sync.wait_ready();
    wait_deleted(&world, "ConfigMap", "old");

    // A completed Job would stay away.
    let first = uid(&world, "Job", "later");
    world.kubectl(&["delete", "job", "later", "--wait=false"]);
    eventually("the Job to be back", || world.find("Job", "later").is_some_and(|job| job["metadata"]["uid"] != *first));
}

#[test]
fn a_claim_that_awaits_its_first_consumer_lets_that_consumer_come() {
    let world = World::new();
    let class = object("storage.k8s.io/v1", "StorageClass", &world.name)
        .with(json!({"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}));
    write(
        &world,
        ".",
        [claim("data").with(json!({"spec": {"storageClassName": world.name}})), config_map("next", "one").in_wave(1)],
    );
    world.repo.commit();
    let sync = world.sync(json!({"wait": true}));
    wait_for_message(&sync, "Ready", "not bound");
    assert!(!world.exists("ConfigMap", "next"));
    world.apply(class);
    sync.wait_ready();
    assert!(world.exists("ConfigMap", "next"));

    // The scheduler has found it a consumer, so now a volume is due.
    let selected = json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "node"}}});
    world.patch("PersistentVolumeClaim", "data", selected);
    wait_for_message(&sync, "Ready", "not bound");
}

#[test]
fn a_child_sync_that_has_not_reported_keeps_the_next_wave_waiting() {
    let world = World::new();
    write(&world, "child", [config_map("inner", "one")]);
    let child = world.sync_manifest("child", json!({"path": "child"}));
    let stuck = world.sync_manifest("child", json!({"path": "missing"}));
    write(&world, "root", [stuck, config_map("next", "one").in_wave(1)]);
    world.repo.commit();
    let root = world.sync(json!({"path": "root", "wait": true}));
    wait_for_message(&root, "Ready", "missing");
    assert!(!world.exists("ConfigMap", "next"));
    write(&world, "root", [child]);
    land(&world, &root);
    assert!(world.exists("ConfigMap", "inner") && world.exists("ConfigMap", "next"));
}

#[test]
fn a_stuck_rollout_names_the_cause_that_its_pods_show() {
    let world = World::new();
    let sync = start(&world, json!({"wait": true, "timeout": "5s"}), [deployment("web", "example.com/shop:typo")]);
    let pod = eventually("a Pod", || world.list("Pod").pop());
    let container = json!({
        "name": "app", "image": "example.com/shop:typo", "imageID": "", "ready": false, "restartCount": 0,
        "state": {"waiting": {"reason": "ImagePullBackOff"}},
    });
    world.set_status("Pod", pod["metadata"]["name"].as_str().unwrap(), json!({"containerStatuses": [container]}));
    assert!(wait_for_message(&sync, "Healthy", "ImagePullBackOff").contains("example.com/shop:typo"));
}

#[test]
fn a_check_that_doubles_a_value_fails_its_own_sync_and_takes_little_memory() {
    let world = World::new();
    let current = format!("['text']{}.size() > 0", ".map(a,a+a)".repeat(26));
    let check = json!({"apiVersion": "v1", "kind": "ConfigMap", "current": current});
    write(&world, ".", [config_map("checked", "one")]);
    world.repo.commit();
    let sync = world.sync(json!({"wait": true, "healthChecks": [check]}));
    assert!(sync.wait_for_reason("Stalled", "Unhealthy").contains("spec.healthChecks"));
    assert!(world.controller.memory("VmHWM") < 200.0);
}
