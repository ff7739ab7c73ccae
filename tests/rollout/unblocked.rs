//! Nothing that is slow holds up anything else.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::RwLock;
use serde_json::json;

use crate::manifests::*;
use crate::steps::*;
use crate::support::{Admission, World, eventually, eventually_eq};

#[test]
fn drift_a_revert_and_a_suspension_take_effect_between_two_writes() {
    const OBJECTS: usize = 100;
    let world = World::new();
    let many = |value: &'static str| (0..OBJECTS).map(move |number| config_map(&format!("n{number:03}"), value));
    let sync = start(&world, json!({"interval": "1h"}), many("one"));
    let gate = Arc::new(RwLock::new(()));
    let started = Arc::new(AtomicUsize::new(0));
    let _webhook = Admission::start(&world, &["configmaps"], {
        let (gate, started) = (gate.clone(), started.clone());
        move |review| {
            if !review.dry_run && review.object["data"]["key"] == "slow" {
                started.fetch_add(1, Relaxed);
                drop(gate.read());
            }
            Ok(())
        }
    });
    let begin_slow_rollout = || {
        let closed = gate.write();
        started.store(0, Relaxed);
        write(&world, ".", many("slow"));
        push(&world, &sync);
        eventually("the writes to hang", || started.load(Relaxed) > 0);
        closed
    };

    let closed = begin_slow_rollout();
    world.patch("ConfigMap", "n099", json!({"data": {"key": "edited"}}));
    eventually_eq("drift to be corrected", "one", || value(&world, "n099"));
    write(&world, ".", many("one"));
    let revert = push(&world, &sync);
    eventually("the revert to be seen", || sync.status()["lastAttemptedRevision"].to_string().contains(&revert));
    drop(closed);
    sync.wait_applied(&revert);
    assert!(started.load(Relaxed) < OBJECTS / 2);
    assert!(world.list("ConfigMap").iter().all(|map| map["data"]["key"] != "slow"));

    let closed = begin_slow_rollout();
    sync.patch(json!({"suspend": true}));
    wait_for_message(&sync, "Ready", "Stopping");
    drop(closed);
    sync.wait_for_reason("Ready", "Suspended");
    assert!(started.load(Relaxed) < OBJECTS / 2);
}

#[test]
fn syncs_that_hang_on_a_remote_base_delay_no_commit_and_no_drift_and_a_prune_names_them() {
    const HANGING: usize = 20;
    let world = World::new();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    write(&world, "app", [config_map("staying", "one"), config_map("leaving", "one")]);
    for number in 0..HANGING {
        let remote = format!("http://{}/base-{number}.git//app?ref=main&timeout=3600", silent.local_addr().unwrap());
        world.repo.write(&format!("slow-{number}/kustomization.yaml"), json!({"resources": [remote]}));
    }
    let commit = world.repo.commit();
    let sync = world.sync(json!({"path": "app", "interval": "1h"}));
    sync.wait_applied(&commit);
    let slow = |number| {
        let name = format!("slow-{number}");
        world.sync_named(&name, json!({"path": name, "timeout": "1h", "interval": "1h"}))
    };
    let slow: Vec<_> = (0..HANGING).map(slow).collect();
    let connections: Vec<_> = slow.iter().map(|_| eventually("a build to connect", || silent.accept().ok())).collect();

    write(&world, "app", [config_map("staying", "two")]);
    world.repo.remove("app/leaving.yaml");
    push(&world, &sync);
    wait_for_message(&sync, "Ready", &format!("waiting for the build of the sync {}/slow-", world.name));
    assert!(value(&world, "staying") == "two" && world.exists("ConfigMap", "leaving"));
    world.patch("ConfigMap", "staying", json!({"data": {"key": "edited"}}));
    eventually_eq("drift to be corrected", "two", || value(&world, "staying"));

    // They fail now, and never built before, so they have no claim.
    drop((connections, silent));
    wait_deleted(&world, "ConfigMap", "leaving");
}

#[test]
fn a_stream_of_commits_starves_no_prune_and_costs_the_other_syncs_few_writes() {
    const SYNCS: usize = 40;
    const COMMITS: usize = 12;
    let world = World::new();
    world.apply(object("v1", "Secret", "git").with(json!({"stringData": {"username": "a", "password": "b"}})));
    (0..SYNCS).for_each(|number| write(&world, &format!("s{number}"), [config_map(&format!("s{number}"), "one")]));
    write(&world, "s0", (0..COMMITS).map(|number| config_map(&format!("leaving-{number}"), "one")));
    let mut commit = world.repo.commit();
    let spec = |name: &str| json!({"path": name, "interval": "1h", "source": {"secretRef": {"name": "git"}}});
    let syncs: Vec<_> =
        (0..SYNCS).map(|it| format!("s{it}")).map(|name| world.sync_named(&name, spec(&name))).collect();
    syncs.iter().for_each(|sync| sync.wait_applied(&commit));

    let mark = world.mark();
    for number in 0..COMMITS {
        world.repo.remove(&format!("s0/leaving-{number}.yaml"));
        commit = push(&world, &syncs[0]);
        wait_deleted(&world, "ConfigMap", &format!("leaving-{number}"));
    }
    syncs.iter().for_each(|sync| sync.wait_applied(&commit));
    let requests = world.requests_since(mark);
    // The prunes read what the others have published, and none of their Secrets.
    assert_eq!(requests.iter().filter(|request| request.verb == "get" && request.name == "git").count(), 0);
    let status_writes = requests.iter().filter(|request| request.resource.ends_with("/status")).count();
    assert!(status_writes < SYNCS * COMMITS, "{status_writes} status writes");
}

#[test]
fn a_member_that_nobody_has_observed_opens_no_wave() {
    let world = World::new();
    write(&world, ".", [deployment("first", "app:1"), config_map("second", "one").in_wave(1)]);
    world.repo.commit();
    let sync = world.sync(json!({}));
    wait_for_message(&sync, "Ready", "Then comes wave 1");
    sync.patch(json!({"suspend": true}));
    sync.wait_for_reason("Ready", "Suspended");
    world.delete("Deployment", "first");
    sync.patch(json!({"suspend": false}));
    eventually("the Deployment to be back", || world.exists("Deployment", "first"));
    sync.reconcile();
    assert!(!world.exists("ConfigMap", "second"));
}
