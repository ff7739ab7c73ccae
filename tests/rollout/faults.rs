//! A rollout through an API server that fails some requests, or is slow for some syncs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use http::StatusCode;
use parking_lot::RwLock;
use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::Mishap::{LoseAnswer, Refuse};
use crate::support::{Admission, Proxy, World, eventually};

/// Writes the ConfigMaps `PREFIX-0` and so on into the directory `PREFIX`.
fn write_many(world: &World, prefix: &str, count: usize, value: &str) {
    let documents: Vec<_> =
        (0..count).map(|number| config_map(&format!("{prefix}-{number}"), value).to_string()).collect();
    world.repo.write(&format!("{prefix}/all.yaml"), documents.join("\n---\n"));
}

#[test]
fn failed_and_throttled_requests_cost_only_their_own_retries() {
    const OBJECTS: usize = 1000;
    let world = World::idle();
    let proxy = Proxy::before(&world.controller, &world);
    world.controller.start();
    write_many(&world, "many", OBJECTS, "one");
    let sync = start(&world, json!({"interval": "1h"}), []);
    let assert_lands = |value: &str, objects: usize| {
        let requests = proxy.requests();
        let mishaps = proxy.mishaps();
        let map =
            |number| config_map(&format!("many-{number}"), if number < objects { value } else { "two" }).to_string();
        world.repo.write("many/all.yaml", (0..OBJECTS).map(map).collect::<Vec<_>>().join("\n---\n"));
        land(&world, &sync);
        let mishaps = proxy.mishaps() - mishaps;
        let served = proxy.requests() - requests;
        assert!(mishaps > 0 && served < objects * 5 / 2, "{served} requests reached the server");
        assert_eq!(world.list("ConfigMap").iter().filter(|map| map["data"]["key"] == value).count(), objects);
    };

    const ERROR: StatusCode = StatusCode::INTERNAL_SERVER_ERROR;
    proxy.trouble_writes(0.01, &[Refuse(ERROR), LoseAnswer(ERROR)], fastrand::Rng::with_seed(1));
    assert_lands("two", OBJECTS);
    proxy.trouble_writes(0.5, &[Refuse(StatusCode::TOO_MANY_REQUESTS)], fastrand::Rng::with_seed(1));
    // Each refusal asks for a pause of a second, so fewer objects change.
    assert_lands("three", OBJECTS / 4);
}

#[test]
fn two_syncs_whose_writes_hang_hold_up_no_third() {
    let world = World::new();
    let gate = Arc::new(RwLock::new(()));
    let hanging = Arc::new(AtomicUsize::new(0));
    let released = Arc::new(AtomicUsize::new(0));
    let _webhook = Admission::start(&world, &["configmaps"], {
        let (gate, hanging, released) = (gate.clone(), hanging.clone(), released.clone());
        move |review| {
            if review.name.starts_with("slow") {
                hanging.fetch_add(1, Relaxed);
                drop(gate.read());
                released.fetch_add(1, Relaxed);
            }
            Ok(())
        }
    });
    let closed = gate.write();
    ["slow-a", "slow-b", "quick"].iter().for_each(|name| write_many(&world, name, 40, "one"));
    let commit = world.repo.commit();
    let slow = ["slow-a", "slow-b"].map(|name| world.sync_named(name, json!({"path": name})));
    eventually("both to be writing", || hanging.load(Relaxed) > 24);
    world.sync_named("quick", json!({"path": "quick"})).wait_applied(&commit);
    // A place that came free by a timeout would have gone to another hanging write.
    assert!(hanging.load(Relaxed) <= 32 && released.load(Relaxed) == 0);
    drop(closed);
    slow.iter().for_each(|sync| sync.wait_applied(&commit));
}
