//! What version 0.1.0 stored opens whole.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use hmac::{KeyInit, Mac};
use kusync::plan::Owner;
use serde_json::{Value, json};

use crate::support::{SYSTEM_NAMESPACE, World, config_map, eventually};

const KEY: &str = "00ff";

/// A keyed hash as format 1 has them: the first eight bytes of the HMAC of compact JSON with sorted keys.
fn hash(value: &Value) -> u64 {
    let mac = hmac::Hmac::<sha2::Sha256>::new_from_slice(KEY.as_bytes()).unwrap().chain_update(value.to_string());
    u64::from_be_bytes(mac.finalize().into_bytes()[..8].try_into().unwrap())
}

/// Applies an object as that version did, and gives its uid.
fn applied(world: &World, mut object: Value) -> Value {
    let owner = Owner::new(&world.name, "app", Some(&world.name));
    object["metadata"]["labels"] = owner.labels().into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
    world.try_apply_as("kusync", object).unwrap()["metadata"]["uid"].take()
}

#[test]
fn a_ledger_with_a_hold_and_a_finished_job_opens_and_no_member_is_written() {
    let world = World::idle();
    let settings = config_map("settings", "one");
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app:1"}]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"},
        "spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}},
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    let commit = world.repo.write("settings.yaml", &settings).write("job.yaml", &job).commit();
    let id = |kind: &str, name: &str| json!({"kind": kind, "namespace": world.name, "name": name});
    let job_id = json!({"group": "batch", "kind": "Job", "namespace": world.name, "name": "migrate"});
    let ledger = json!({
        "format": 1,
        "head": {"key": KEY, "parts": 1, "shard": world.name, "held_at": commit},
        "rows": [
            [id("ConfigMap", "settings"), {"uid": applied(&world, settings.clone()), "form": hash(&settings)}],
            [job_id, {"uid": "expired", "form": hash(&job), "job": {"spec": hash(&job["spec"]), "outcome": "Completed"}}],
            [
                id("PersistentVolumeClaim", "data"),
                {"uid": applied(&world, claim), "form": 7, "leaving": {"after": "0123abc", "stray": false, "fate": {"Held": "Volume"}}},
            ],
        ],
    });
    let sync = world.sync(json!({"wait": true}));
    let uid = sync.get()["metadata"]["uid"].as_str().unwrap().to_owned();
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(ledger.to_string().as_bytes()).unwrap();
    world.within(SYSTEM_NAMESPACE).apply(json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kusync.dev/ledger",
        "metadata": {
            "name": format!("kusync-ledger-{uid}-0"),
            "labels": {"kusync.dev/ledger": uid},
            "annotations": {"kusync.dev/sync": format!("{}/app", world.name)},
        },
        "data": {"ledger.json.gz": BASE64_STANDARD.encode(packed.finish().unwrap())},
    }));

    let mark = world.mark();
    world.controller.start();
    sync.wait_ready();
    sync.reconcile();
    assert_eq!(world.member_writes_since(mark).iter().map(|write| &write.uri).collect::<Vec<_>>(), [""; 0]);
    assert!(!world.exists("Job", "migrate"));
    assert_eq!(sync.status()["held"][0]["name"], "data");
    sync.annotate("kusync.dev/approve-prune", &commit);
    eventually("the approval to work", || !world.exists("PersistentVolumeClaim", "data"));
}
