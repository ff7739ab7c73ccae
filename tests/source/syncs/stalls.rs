//! A git host or a cache that fails under a running controller.

use std::fs;

use serde_json::json;

use super::{assert_drift_is_corrected, value, wait_for_failure};
use crate::fixtures::{Fault, HttpHost};
use crate::support::{World, config_map, eventually};

#[test]
fn a_stalled_host_costs_only_its_own_sync_whose_drift_is_still_corrected() {
    let (world, host) = (World::new(), HttpHost::plain());
    let repo = host.repo("app");
    let first = repo.write("a.yaml", config_map("a", "one")).commit();
    let stalled = world.sync_named("stalled", json!({"source": {"url": repo.url}, "timeout": "1h"}));
    stalled.wait_applied(&first);

    host.fail(Some(Fault::StallInPack));
    host.take_seen();
    let second = repo.write("a.yaml", config_map("a", "two")).commit();
    eventually("the fetch to hang", || host.take_seen().iter().any(|seen| seen.pack.is_some()));
    let commit = world.repo.write("b.yaml", config_map("b", "one")).commit();
    world.sync_named("healthy", json!({})).wait_applied(&commit);
    assert_drift_is_corrected(&world, "b", "one");
    assert_drift_is_corrected(&world, "a", "one");

    let impatient = world.sync_named("impatient", json!({"source": {"url": repo.url}, "timeout": "1s"}));
    wait_for_failure(&impatient, "FetchFailed", "timed out");
    impatient.delete();
    host.fail(None);
    stalled.wait_applied(&second);

    host.fail(Some(Fault::Status(429)));
    wait_for_failure(&stalled, "FetchFailed", "limiting the rate");
    assert_drift_is_corrected(&world, "a", "two");
    host.fail(None);
    stalled.wait_ready();
}

#[test]
fn a_cache_that_is_emptied_under_the_controller_is_filled_again() {
    let world = World::new();
    let first = world.repo.write("a.yaml", config_map("a", "one")).write("b.yaml", config_map("b", "one")).commit();
    let sync = world.sync(json!({}));
    sync.wait_applied(&first);

    fs::rename(&world.controller.cache_dir, world.controller.cache_dir.with_extension("gone")).unwrap();
    sync.wait_applied(&world.repo.write("a.yaml", config_map("a", "two")).commit());
    assert_eq!((value(&world, "a"), value(&world, "b")), (json!("two"), json!("one")));
}

#[test]
fn after_a_restart_with_git_down_drift_is_corrected_from_the_applied_commit() {
    let (world, host) = (World::new(), HttpHost::plain());
    let repo = host.repo("app");
    let commit = repo.write("a.yaml", config_map("a", "one")).commit();
    let sync = world.sync(json!({"source": {"url": repo.url}}));
    sync.wait_applied(&commit);

    world.controller.kill();
    host.fail(Some(Fault::RetryAfter(3600)));
    host.take_seen();
    world.patch("ConfigMap", "a", json!({"data": {"key": "edited"}}));
    world.controller.start();
    wait_for_failure(&sync, "FetchFailed", "limiting the rate");
    eventually("the edit to be undone", || value(&world, "a") == "one");
    assert_drift_is_corrected(&world, "a", "one");
    sync.reconcile();
    assert_eq!(host.take_seen().len(), 1);
}
