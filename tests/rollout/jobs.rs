//! A Job runs once for each spec.

use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{World, eventually};

#[test]
fn a_job_that_expired_is_no_drift_and_runs_again_only_with_a_new_spec() {
    let world = World::new();
    let expiring = |image| job("once", image).with(json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    let sync = start(&world, json!({"wait": true}), [expiring("app:1")]);
    wait_for_message(&sync, "Ready", "not complete");
    let mark = world.mark();
    finish_job(&world, "once", "Succeeded");
    eventually("the Job to expire", || !world.exists("Job", "once"));
    sync.wait_ready();
    sync.reconcile();
    assert_eq!(world.metric("kusync_drift_total", &sync), Some(0.0));

    world.controller.restart();
    sync.reconcile();
    write(&world, ".", [expiring("app:1").annotated("note", "only the metadata changes")]);
    land(&world, &sync);
    sync.wait_ready();
    assert_eq!(sync.condition("Drifted")["status"], "False");
    assert_eq!(written(&world, mark, "patch"), [""; 0]);

    write(&world, ".", [expiring("app:2")]);
    land(&world, &sync);
    assert!(world.exists("Job", "once"));

    // This one ends and expires while no controller is watching.
    world.controller.kill();
    finish_job(&world, "once", "Succeeded");
    eventually("the Job to expire", || !world.exists("Job", "once"));
    world.controller.start();
    let message = sync.wait_for_reason("Ready", "Unhealthy");
    assert!(message.contains("may have failed; change its spec to run it again"), "{message}");
    write(&world, ".", [config_map("later", "one").in_wave(1)]);
    push(&world, &sync);
    wait_for_message(&sync, "Ready", "Then comes wave 1");
    assert!(!world.exists("Job", "once") && !world.exists("ConfigMap", "later"));

    write(&world, ".", [expiring("app:3")]);
    let commit = push(&world, &sync);
    finish_job(&world, "once", "Succeeded");
    sync.wait_applied(&commit);
}

#[test]
fn a_changed_job_is_replaced_once_the_old_one_has_finished() {
    let world = World::new();
    let sync = start(&world, json!({}), [job("work", "app:1")]);
    let old = uid(&world, "Job", "work");
    write(&world, ".", [job("work", "app:2"), config_map("anchor", "two")]);
    let commit = push(&world, &sync);
    wait_for_message(&sync, "Ready", "has not finished");
    assert_eq!(uid(&world, "Job", "work"), old);

    finish_job(&world, "work", "Succeeded");
    sync.wait_applied(&commit);
    assert_eq!(world.field("Job", "work", "/spec/template/spec/containers/0/image"), "app:2");
    assert_eq!(sync.condition("Healthy")["status"], "False");
}

#[test]
fn deleting_a_running_job_starts_its_successor_and_never_the_old_spec() {
    let world = World::new();
    let sync = start(&world, json!({}), [job("work", "app:1")]);
    write(&world, ".", [job("work", "app:2")]);
    let commit = push(&world, &sync);
    wait_for_message(&sync, "Ready", "has not finished");
    world.delete("Job", "work");
    sync.wait_applied(&commit);
    assert_eq!(world.field("Job", "work", "/spec/template/spec/containers/0/image"), "app:2");
}

#[test]
fn a_failed_job_runs_again_when_it_is_deleted_or_its_spec_changes_at_all() {
    let world = World::new();
    let sync = start(&world, json!({"wait": true}), [job("work", "app:1")]);
    finish_job(&world, "work", "Failed");
    sync.wait_for_reason("Ready", "Unhealthy");
    world.delete("Job", "work");
    wait_for_message(&sync, "Ready", "not complete");
    finish_job(&world, "work", "Failed");
    sync.wait_for_reason("Ready", "Unhealthy");
    write(&world, ".", [job("work", "app:1").with(json!({"spec": {"activeDeadlineSeconds": 3600}}))]);
    land(&world, &sync);
    finish_job(&world, "work", "Succeeded");
    sync.wait_ready();
}
